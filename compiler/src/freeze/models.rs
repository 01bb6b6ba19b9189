//! Freezes providers and models.

use std::collections::BTreeMap;

use zuno_schema::config::{self, Timeout};
use zuno_schema::plan::{self, Api, StructuredOutput};
use zuno_schema::template::Template;
use zuno_schema::{Bounded, ProviderId};

use crate::catalog::Model;
use crate::resolve::Team;
use crate::resolve::reasoning::takes_budget;

/// The providers of `models`.
pub(crate) fn providers(models: &[&Model]) -> BTreeMap<ProviderId, plan::Provider> {
    let distinct: BTreeMap<_, _> =
        models.iter().map(|model| (&model.provider_id, &model.provider)).collect();
    distinct.into_iter().map(|(id, config)| (id.clone(), provider(config))).collect()
}

fn provider(config: &config::Provider) -> plan::Provider {
    let no_options = config::ProviderOptions::default();
    let options = config.options.as_ref().unwrap_or(&no_options);
    let retry = config.retry.clone().unwrap_or_default();
    let variables = config.env.iter().flatten();
    plan::Provider {
        credentials: match &options.api_key {
            Some(key) if key.is_empty() => Vec::new(),
            Some(key) => vec![Template(key.clone())],
            None => variables.map(|name| Template(format!("{{env:{name}}}"))).collect(),
        },
        concurrency: config.concurrency,
        timeouts: plan::Timeouts {
            header_ms: timeout(options.header_timeout, 330_000),
            idle_ms: timeout(options.chunk_timeout, 120_000),
            total_ms: timeout(options.timeout, 3_600_000),
        },
        retry: plan::Retry {
            max_attempts: retry.max_attempts.unwrap_or(Bounded::nearest(3)),
            initial_delay_ms: retry.initial_delay_ms.unwrap_or(Bounded::nearest(2000)),
            max_delay_ms: retry.max_delay_ms.unwrap_or(Bounded::nearest(30_000)),
            jitter_percent: retry.jitter_percent.unwrap_or(Bounded::nearest(20)),
            recovery_window_ms: retry.recovery_window_ms.unwrap_or(Bounded::nearest(180_000)),
        },
    }
}

fn timeout(written: Option<Timeout>, default_ms: u64) -> Option<Bounded<1>> {
    match written {
        Some(Timeout::Millis(millis)) => Some(millis),
        Some(Timeout::Enabled(false)) => None,
        Some(Timeout::Enabled(true)) | None => Some(Bounded::nearest(default_ms)),
    }
}

/// Returns `None` for a model that cannot be called, which a rule reports as an error.
pub(crate) fn model(team: &Team, model: &Model) -> Option<plan::Model> {
    let connection = model.connection().ok()?;
    Some(plan::Model {
        provider: model.provider_id.clone(),
        api: connection.api,
        base_url: Template(connection.base_url.trim().to_owned()),
        wire_id: model.wire_id().to_owned(),
        headers: headers(model),
        context: model.context().map(Bounded::nearest),
        inputs: model.inputs(),
        tool_call: model.calls_tools(),
        structured_output: structured_output(model, connection.api),
        cache_key: model.options().is_some_and(|options| options.set_cache_key == Some(true)),
        price: model.price(),
        skill_budget: team.skill_budget(model),
    })
}

/// From lowest to highest: the provider's `options.headers`, its `headers`, and the model's.
fn headers(model: &Model) -> BTreeMap<String, Template> {
    let in_options = model.options().and_then(|options| options.headers.as_ref());
    let maps = [in_options, model.provider.headers.as_ref(), model.entry.headers.as_ref()];
    let all = maps.into_iter().flatten().flatten();
    all.map(|(name, value)| (name.to_ascii_lowercase(), Template(value.clone()))).collect()
}

fn structured_output(model: &Model, api: Api) -> StructuredOutput {
    if model.entry.structured_output == Some(false) {
        StructuredOutput::Never
    } else if api == Api::Gemini && takes_budget(model, api) {
        // Before Gemini 3, a JSON response type and function calling exclude each other.
        StructuredOutput::WithoutTools
    } else {
        StructuredOutput::Always
    }
}
