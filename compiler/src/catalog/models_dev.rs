//! Reads a models.dev file into the shape of declared providers, one provider at a time.
//!
//! The keys here are those of models.dev. Config spells them alike, and a test holds it to that.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use zuno_schema::config::{self, Modality, ModelStatus, ReasoningOption, Transport};
use zuno_schema::json::{Object, object, parse};
use zuno_schema::secret::is_secret_name;

use crate::dialect::{Family, Maker, Package};

/// This variable holds the path of a private key file, so it must not be sent as an API key.
const KEY_FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const MAX_VALUES: usize = 1_000_000;

/// A models.dev file. A provider is parsed only when it is asked for.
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

/// How many models a models.dev file holds. It is an error if one of them does not load.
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
        parse(text, MAX_VALUES).map(Self)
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
        let package = npm.as_deref().and_then(Package::named);
        // `env` also lists the variables of the address, and those are no credentials.
        let resource = env.iter().find(|variable| !is_secret_name(variable));
        let resource = format!("{{env:{}}}", resource.map_or("", String::as_str));
        let usual = package.and_then(|package| package.address);
        let api =
            api.as_deref().map(address).or(usual.map(|url| url.replace("{resource}", &resource)));
        env.retain(|variable| is_secret_name(variable) && variable != KEY_FILE_VARIABLE);
        let models = models.into_iter().map(|(key, mut entry)| {
            set_connection(&key, &mut entry, package);
            (key, model(entry).into())
        });
        Ok(Some(object(json!({
            "name": name,
            "transport": package.map(|package| package.transport.to_string()),
            "api": api,
            "env": env,
            "models": Object::from_iter(models),
        }))))
    }
}

/// Rewrites how the model `key` is reached, where that differs from its provider's `package`.
fn set_connection(key: &str, entry: &mut Object, package: Option<&Package>) {
    let own = entry.remove("provider").unwrap_or_default();
    let api = own["api"].as_str().map(address);
    let mut transport = own["npm"].as_str().and_then(Package::named).map(|own| own.transport);
    if api.is_none() && package.is_some_and(|package| package.address.is_some()) {
        // The package's fixed address speaks only the package's protocol.
        transport = None;
    }
    if package.is_some_and(|package| package.hosts_other_makers)
        && Family::of(key).maker != Maker::Openai
        && transport != Some(Transport::Anthropic)
    {
        transport = Some(Transport::OpenaiCompatible);
    }
    if transport.is_some() || api.is_some() {
        let transport = transport.map(|transport| transport.to_string());
        let own = json!({ "transport": transport, "api": api });
        entry.insert("provider".to_owned(), own);
    }
}

/// An address with its `${NAME}` written as `{env:NAME}`.
fn address(api: &str) -> String {
    // The endpoint follows from the location, and is not among the provider's variables.
    api.replace("${GOOGLE_VERTEX_ENDPOINT}", "${GOOGLE_VERTEX_LOCATION}-aiplatform.googleapis.com")
        .replace("${", "{env:")
}

/// A model as config would declare it.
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
    if let Some(limit) = entry.get_mut("limit") {
        let tokens =
            |key: &str| limit[key].as_f64().map(|count| count as u64).filter(|count| *count > 0);
        let (context, input) = (tokens("context"), tokens("input"));
        // An output limit as large as the context would leave no room for the prompt.
        let output = match (tokens("output"), context) {
            (Some(output), Some(context)) if output >= context => Some((context / 4).min(32_000)),
            (output, _) => output,
        };
        *limit = json!({ "context": context, "input": input, "output": output });
    }
    entry
}

#[cfg(test)]
mod tests {
    use zuno_schema::config::Keys;

    use super::*;

    #[track_caller]
    fn assert_keys_are_read<T: Keys>(object: &Value) {
        for key in object.as_object().unwrap().keys() {
            assert!(T::KEYS.contains(&key.as_str()), "config has no key `{key}` here");
        }
    }

    /// Most of these objects accept unknown keys, so a renamed one would be dropped silently.
    #[test]
    fn every_key_that_is_taken_from_the_catalog_is_a_key_of_the_config() {
        let rates = json!({ "input": 1, "output": 2, "cache_read": 3, "cache_write": 4 });
        let mut cost = rates.clone();
        cost["reasoning"] = 5.into();
        cost["tiers"] =
            json!([{ "input": 1, "output": 2, "tier": { "type": "context", "size": 9 } }]);
        cost["context_over_200k"] = rates;
        let entry = json!({
            "id": "m", "name": "M", "family": "f", "release_date": "2025-01-01", "status": "beta",
            "attachment": true, "reasoning": true, "tool_call": true, "temperature": true,
            "structured_output": true, "cost": cost, "limit": { "context": 8, "output": 2 },
            "modalities": { "input": ["image"], "output": ["text"] },
            "reasoning_options": [{ "type": "effort", "values": ["low"], "min": 1, "max": 2 }],
            "provider": { "npm": "@ai-sdk/anthropic", "api": "https://m.example" },
            "experimental": {}, "options": {}, "variants": {}, "headers": {},
        });
        let text =
            json!({ "p": { "npm": "@ai-sdk/google", "models": { "m": entry } } }).to_string();
        let provider = Value::from(ModelsDev::parse(&text).unwrap().provider("p").unwrap());
        let model = &provider["models"]["m"];
        assert_keys_are_read::<config::Provider>(&provider);
        assert_keys_are_read::<config::Model>(model);
        assert_keys_are_read::<config::Cost>(&model["cost"]);
        assert_keys_are_read::<config::Cost>(&model["cost"]["tiers"][0]);
        assert_keys_are_read::<config::TierSize>(&model["cost"]["tiers"][0]["tier"]);
        assert_keys_are_read::<config::Limit>(&model["limit"]);
        assert_keys_are_read::<config::Modalities>(&model["modalities"]);
        assert_keys_are_read::<config::ModelProvider>(&model["provider"]);
        assert_keys_are_read::<ReasoningOption>(&model["reasoning_options"][0]);

        let provider = config::Provider::deserialize(provider).unwrap();
        assert_eq!(provider.transport, Some(Transport::Google));
    }
}
