//! Freezes providers and models.

use std::collections::BTreeMap;
use std::rc::Rc;

use zuno_schema::config::{self, Timeout};
use zuno_schema::plan;
use zuno_schema::template::Template;
use zuno_schema::{Bounded, ProviderId};

use crate::catalog::Model;
use crate::resolve::Team;
use crate::resolve::dialect::{dialect, structured_output};

/// The providers of `models`.
pub(crate) fn providers(team: &Team, models: &[&Model]) -> BTreeMap<ProviderId, plan::Provider> {
    let distinct: BTreeMap<_, _> =
        models.iter().map(|model| (&model.provider_id, &model.provider)).collect();
    let freeze = |(id, config): (&ProviderId, &Rc<config::Provider>)| {
        (id.clone(), provider(config, !team.catalog.denied_stored_keys.contains(id)))
    };
    distinct.into_iter().map(freeze).collect()
}

fn provider(config: &config::Provider, may_use_stored_key: bool) -> plan::Provider {
    let no_options = config::ProviderOptions::default();
    let options = config.options.as_ref().unwrap_or(&no_options);
    let retry = config.retry.clone().unwrap_or_default();
    let variables = config.env.iter().flatten();
    // From highest to lowest: `apiKey`, even if empty, the command, a stored key, the variables.
    let (mut credentials, mut credential_command) = (Vec::new(), Vec::new());
    match (&options.api_key, &options.api_key_command) {
        (Some(key), _) if key.is_empty() => {}
        (Some(key), _) => credentials.push(Template(key.clone())),
        (None, Some(command)) => credential_command.extend(command.iter().cloned().map(Template)),
        (None, None) => {
            credentials.extend(variables.map(|name| Template(format!("{{env:{name}}}"))))
        }
    }
    plan::Provider {
        credentials,
        credential_command,
        stored_credential: may_use_stored_key
            && options.api_key.is_none()
            && options.api_key_command.is_none(),
        concurrency: config.concurrency,
        requests_per_minute: config.requests_per_minute,
        tokens_per_minute: config.tokens_per_minute,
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
    let dialect = dialect(model, connection);
    Some(plan::Model {
        provider: model.provider_id.clone(),
        api: connection.api,
        base_url: Template(dialect.unaliased(&connection.base_url)),
        dialect,
        wire_id: model.wire_id().to_owned(),
        headers: headers(model),
        context: model.context().map(Bounded::nearest),
        inputs: model.inputs(),
        tool_call: model.calls_tools(),
        structured_output: structured_output(model, connection),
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
