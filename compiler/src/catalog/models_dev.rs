//! Reads a models.dev file into the shape of declared providers, one provider at a time.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use zuno_schema::config::{self, Modality, ModelStatus, ReasoningOption};
use zuno_schema::json::{Object, object, parse};

const MOST_VALUES: usize = 1_000_000;

pub(crate) struct ModelsDev<'a>(BTreeMap<String, &'a RawValue>);

#[derive(Deserialize)]
struct Provider {
    name: Option<String>,
    npm: Option<String>,
    api: Option<String>,
    #[serde(default)]
    env: Vec<String>,
    models: BTreeMap<String, Object>,
}

/// How many models a models.dev file holds, if all of them load.
pub fn count_catalog_models(text: &str) -> serde_json::Result<usize> {
    let published = ModelsDev::parse(text)?;
    let count = |id| {
        let provider = config::Provider::deserialize(published.provider(id)?.unwrap_or_default())?;
        Ok(provider.models.map_or(0, |models| models.len()))
    };
    published.provider_ids().map(count).sum()
}

impl<'a> ModelsDev<'a> {
    pub(crate) fn parse(text: &'a str) -> serde_json::Result<Self> {
        parse(text, MOST_VALUES).map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn provider_ids(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The provider as config would declare it.
    pub(super) fn provider(&self, id: &str) -> serde_json::Result<Option<Object>> {
        let Some(raw) = self.0.get(id) else { return Ok(None) };
        let Provider { name, npm, api, mut env, models } = serde_json::from_str(raw.get())?;
        // `env` also lists the variables of the address, and those are no credentials.
        env.retain(|variable| zuno_schema::secret::is_secret_name(variable));
        let models: Object = models.into_iter().map(|(key, it)| (key, model(it).into())).collect();
        Ok(Some(object(json!({
            "name": name,
            "transport": npm.as_deref().and_then(transport),
            "api": api.as_deref().map(address),
            "env": env,
            "models": models,
        }))))
    }
}

fn transport(package: &str) -> Option<&'static str> {
    Some(match package {
        "@ai-sdk/openai" => "openai",
        "@ai-sdk/openai-compatible" => "openai-compatible",
        "@openrouter/ai-sdk-provider" => "openrouter",
        "@ai-sdk/anthropic" => "anthropic",
        "@ai-sdk/google" => "google",
        "@ai-sdk/google-vertex" => "google-vertex",
        "@ai-sdk/google-vertex/anthropic" => "google-vertex-anthropic",
        "@ai-sdk/amazon-bedrock" => "bedrock",
        _ => return None,
    })
}

fn address(api: &str) -> String {
    api.replace("${", "{env:")
}

fn model(mut entry: Object) -> Object {
    // These keys mean something else here than in config.
    for key in ["experimental", "options", "variants", "headers"] {
        entry.remove(key);
    }
    // The catalog's enums keep growing; a value that we do not know is left out.
    if entry.get("status").is_some_and(|status| ModelStatus::deserialize(status).is_err()) {
        entry.remove("status");
    }
    if let Some(Value::Array(options)) = entry.get_mut("reasoning_options") {
        options.retain(|option| ReasoningOption::deserialize(option).is_ok());
    }
    if let Some(Value::Object(modalities)) = entry.get_mut("modalities") {
        for kinds in modalities.values_mut().filter_map(Value::as_array_mut) {
            kinds.retain(|kind| Modality::deserialize(kind).is_ok());
        }
    }
    if let Some(own) = entry.get_mut("provider") {
        *own = json!({
            "transport": own["npm"].as_str().and_then(transport),
            "api": own["api"].as_str().map(address),
        });
    }
    if let Some(limit) = entry.get_mut("limit") {
        let tokens = |key: &str| limit[key].as_f64().map(|it| it as u64).filter(|it| *it > 0);
        let (context, input) = (tokens("context"), tokens("input"));
        let output = match (tokens("output"), context) {
            (Some(output), Some(context)) if output >= context => Some((context / 4).min(32_000)),
            (output, _) => output,
        };
        *limit = json!({ "context": context, "input": input, "output": output });
    }
    entry
}
