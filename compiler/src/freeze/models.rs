//! Freezes providers and models.

use zuno_schema::Bounded;
use zuno_schema::config::Timeout;
use zuno_schema::plan::{self, Api, StructuredOutput};
use zuno_schema::template::Template;

use crate::catalog::Model;
use crate::resolve::Team;
use crate::resolve::reasoning::takes_budget;

/// The provider of `model`.
pub(super) fn provider(model: &Model) -> plan::Provider {
    let options = model.options().cloned().unwrap_or_default();
    let retry = model.provider.retry.clone().unwrap_or_default();
    let timeout = |written, default| match written {
        Some(Timeout::Millis(millis)) => Some(millis),
        Some(Timeout::Enabled(false)) => None,
        Some(Timeout::Enabled(true)) | None => Some(Bounded::nearest(default)),
    };
    let variables = model.provider.env.iter().flatten();
    plan::Provider {
        credentials: match options.api_key {
            Some(key) if key.is_empty() => Vec::new(),
            Some(key) => vec![Template(key)],
            None => variables.map(|name| Template(format!("{{env:{name}}}"))).collect(),
        },
        concurrency: model.provider.concurrency,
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

pub(super) fn model(team: &Team, model: &Model) -> Option<plan::Model> {
    let connection = model.connection().ok()?;
    let in_options = model.options().and_then(|options| options.headers.as_ref());
    let headers = [in_options, model.provider.headers.as_ref(), model.entry.headers.as_ref()];
    Some(plan::Model {
        provider: model.provider_id.clone(),
        api: connection.api,
        base_url: Template(connection.base_url.trim().to_owned()),
        wire_id: model.entry.id.clone().unwrap_or_else(|| model.key.clone()),
        headers: (headers.into_iter().flatten().flatten())
            .map(|(name, value)| (name.to_ascii_lowercase(), Template(value.clone())))
            .collect(),
        context: model.context().map(Bounded::nearest),
        inputs: model.inputs(),
        tool_call: model.calls_tools(),
        structured_output: match model.entry.structured_output {
            Some(false) => StructuredOutput::Never,
            // Before Gemini 3, a JSON response type and function calling exclude each other.
            _ if connection.api == Api::Gemini && takes_budget(model, Api::Gemini) => {
                StructuredOutput::WithoutTools
            }
            _ => StructuredOutput::Always,
        },
        cache_key: model.options().is_some_and(|options| options.set_cache_key == Some(true)),
        price: model.price(),
        skill_budget: team.skill_budget(model),
    })
}
