//! Lowers the options of a provider, a model, an agent and a reasoning level to wire fields.

use serde_json::{Value, json};
use zuno_schema::Bounded;
use zuno_schema::config::ProviderOptions;
use zuno_schema::config::fields::*;
use zuno_schema::json::{Object, nested, object};
use zuno_schema::plan::{Api, Route};

use super::agent::Agent;
use super::dialect::cap_field;
use super::reasoning::{self, ReasoningRequest};
use crate::catalog::{Connection, Model};
use crate::cursor::At;
use crate::dialect::{Maker, Sampling};
use crate::request_options::{EXTRA_BODY, MAX_TOKENS, REQUEST_OPTIONS};
use crate::written::Written;

/// Every written option that can end up in a request body, with its name.
pub(crate) fn written_options(written: &Written) -> Vec<(&str, At<'_, Value>)> {
    let mut options = Vec::new();
    for agent in written.root().agents().values() {
        options.extend(agent.other_members().chain(agent.options().members()));
    }
    for provider in written.root().provider().values() {
        for model in provider.models().values() {
            options.extend(model.variants().values().flat_map(At::other_members));
            options.extend(model.options().members());
        }
        options.push((EXTRA_BODY, provider.options().extra_body().untyped()));
    }
    options
}

/// The route to `model` for `agent`, which is absent for side work. A level that the model cannot
/// do is left out.
pub(crate) fn route(
    model: &Model,
    agent: Option<&Agent>,
    request: Option<&ReasoningRequest>,
) -> Route {
    let cap = output_cap(model, agent);
    let mut options = options(model, agent);
    let mut reasoning_name = None;
    if let Some(reasoning) = request.and_then(|request| reasoning::resolve(model, request, cap)) {
        override_with(&mut options, reasoning.options);
        reasoning_name = Some(reasoning.name);
    }
    options.retain(|_, value| !value.is_null());
    options.entry(MAX_TOKENS).or_insert(cap.into());
    keep_sampling_that_is_taken(model, &mut options);
    let mut parameters =
        model.connection().map(|connection| lower(options, model, connection)).unwrap_or_default();
    // The digest ignores key order, so the plan's text must not depend on it either.
    parameters.sort_keys();
    for value in parameters.values_mut() {
        value.sort_all_objects();
    }
    Route { model: model.id.clone(), reasoning: reasoning_name, parameters }
}

/// A model refuses the whole request for a sampling option that it does not take.
fn keep_sampling_that_is_taken(model: &Model, options: &mut Object) {
    if !model.takes_temperature() {
        options.remove("temperature");
    }
    let refused: &[&str] = match model.sampling() {
        Sampling::Fixed => &["topP", "top_p", "topK", "top_k"],
        Sampling::TemperatureOrTopP if options.contains_key("temperature") => &["topP", "top_p"],
        Sampling::TemperatureOrTopP | Sampling::Any => &[],
    };
    options.retain(|key, _| !refused.contains(&key.as_str()));
}

/// The output token cap: the agent's or the model's `maxTokens`, else the provider's, else the
/// model's limit. See "Per-model catalog fields" in the Zuno model routing guide.
pub(crate) fn output_cap(model: &Model, agent: Option<&Agent>) -> u64 {
    let written = own_options(model, agent).filter_map(|options| options.get(MAX_TOKENS));
    let cap = match written.filter(|value| !value.is_null()).last() {
        Some(value) => value.as_u64(),
        None => model.options().and_then(|provider| provider.max_tokens).map(Bounded::get),
    };
    cap.unwrap_or(model.output_limit())
}

/// The free-form options of the model and then of the agent.
fn own_options<'a>(model: &'a Model, agent: Option<&'a Agent>) -> impl Iterator<Item = &'a Object> {
    let of_agent = agent
        .into_iter()
        .flat_map(|agent| agent.config.options.iter().chain([&agent.config.other_options]));
    model.entry.options.iter().chain(of_agent)
}

/// From lowest to highest: the provider, the model, the agent.
fn options(model: &Model, agent: Option<&Agent>) -> Object {
    let mut options = Object::new();
    if let Some(provider) = model.options() {
        override_with(&mut options, provider_defaults(provider));
    }
    for own in own_options(model, agent) {
        override_with(&mut options, own.clone());
    }
    if let Some(Agent { config, .. }) = agent {
        for (name, value) in [("temperature", config.temperature), ("topP", config.top_p)] {
            if let Some(value) = value {
                options.insert(name.into(), value.into());
            }
        }
    }
    options
}

/// The request options among a provider's options. The others configure the connection.
fn provider_defaults(provider: &ProviderOptions) -> Object {
    let known = provider.other.iter().filter(|(key, _)| REQUEST_OPTIONS.contains(&key.as_str()));
    let mut defaults: Object = known.map(|(key, value)| (key.clone(), value.clone())).collect();
    defaults.insert(MAX_TOKENS.into(), provider.max_tokens.map(Bounded::get).into());
    defaults.insert(EXTRA_BODY.into(), provider.extra_body.clone().into());
    defaults
}

/// Each option of `higher` replaces the one of its name as a whole, since two thinking modes cannot
/// be merged. Only `extraBody` adds up. A `null` removes an option, except for these two.
fn override_with(options: &mut Object, higher: Object) {
    for (key, value) in higher {
        match (key.as_str(), options.get_mut(&key), value) {
            (MAX_TOKENS | EXTRA_BODY, _, Value::Null) => {}
            (EXTRA_BODY, Some(Value::Object(lower)), Value::Object(more)) => merge(lower, more),
            (_, _, value) => {
                options.insert(key, value);
            }
        }
    }
}

/// Like [`zuno_schema::json::merge`], but it moves the values, which can be large.
fn merge(base: &mut Object, over: Object) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(lower)), Value::Object(more)) => merge(lower, more),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

/// The fields of a request body that `options` stand for on this connection.
fn lower(mut options: Object, model: &Model, connection: &Connection) -> Object {
    let extra = options.remove(EXTRA_BODY).map(object).unwrap_or_default();
    let mut body = Object::new();
    for (key, value) in connection.dialect.server.body {
        body.insert((*key).to_owned(), (*value).into());
    }
    for (key, value) in options {
        let value = wire_value(&key, value, connection.api);
        let field = match wire_path(&key, connection) {
            _ if key == MAX_TOKENS => nested(&cap_field(model, connection), value),
            Some("") => continue,
            Some(path) => nested(path, value),
            None => Object::from_iter([(key, value)]),
        };
        merge(&mut body, field);
    }
    // Claude refuses all sampling options while it thinks, behind a gateway too.
    let is_claude = connection.api == Api::Messages || model.family().maker == Maker::Anthropic;
    if is_claude && asks_to_think(&body) {
        body.retain(|key, _| !["temperature", "top_p", "top_k"].contains(&key.as_str()));
    }
    merge(&mut body, extra);
    body.retain(|_, value| !value.is_null());
    body
}

fn asks_to_think(body: &Object) -> bool {
    let is_on = |reasoning: &Value| reasoning["effort"] != "none" && reasoning["enabled"] != false;
    body.get("thinking").is_some_and(|thinking| thinking["type"] != "disabled")
        || body.get("reasoning").is_some_and(is_on)
        || body.get("reasoning_effort").is_some_and(|effort| effort != "none")
}

/// An option's value as `api` spells it.
fn wire_value(option: &str, value: Value, api: Api) -> Value {
    match (option, api, value) {
        ("thinking", _, Value::Object(mut thinking)) => {
            if let Some(tokens) = thinking.remove("budgetTokens") {
                thinking.insert("budget_tokens".to_owned(), tokens);
            }
            thinking.into()
        }
        ("toolChoice", Api::Messages, Value::String(mode)) => {
            json!({ "type": if mode == "required" { "any" } else { &mode } })
        }
        ("toolChoice", Api::Gemini, Value::String(mode)) if mode == "required" => "ANY".into(),
        ("toolChoice", Api::Gemini, Value::String(mode)) => mode.to_uppercase().into(),
        (_, _, value) => value,
    }
}

/// Where a known option goes, as a dotted path. It is empty where the API has no such field.
fn wire_path(option: &str, connection: &Connection) -> Option<&'static str> {
    Some(match (option, connection.api) {
        ("temperature", Api::Gemini) => "generationConfig.temperature",
        ("topP" | "top_p", Api::Gemini) => "generationConfig.topP",
        ("topP", _) => "top_p",
        ("topK" | "top_k", Api::Gemini) => "generationConfig.topK",
        ("topK", _) => "top_k",
        ("toolChoice", Api::Gemini) => "toolConfig.functionCallingConfig.mode",
        ("toolChoice", _) => "tool_choice",
        ("reasoningEffort", Api::Chat) => connection.dialect.server.effort_field,
        ("reasoningEffort", Api::Responses) => "reasoning.effort",
        ("reasoningEffort" | "effort", Api::Messages) => "output_config.effort",
        ("reasoningEffort" | "thinkingLevel", Api::Gemini) => {
            "generationConfig.thinkingConfig.thinkingLevel"
        }
        ("thinkingBudget", Api::Gemini) => "generationConfig.thinkingConfig.thinkingBudget",
        ("includeThoughts", Api::Gemini) => "generationConfig.thinkingConfig.includeThoughts",
        ("reasoningSummary", Api::Responses) => "reasoning.summary",
        ("textVerbosity", Api::Responses) => "text.verbosity",
        ("textVerbosity", Api::Chat) => "verbosity",
        ("reasoningSummary" | "textVerbosity", _) => "",
        ("thinkingConfig", Api::Gemini) => "generationConfig.thinkingConfig",
        _ => return None,
    })
}
