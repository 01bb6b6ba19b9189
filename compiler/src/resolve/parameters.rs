//! Lowers the options of a provider, a model, an agent and a reasoning level to wire fields.

use serde_json::{Value, json};
use zuno_schema::config::Transport;
use zuno_schema::config::fields::*;
use zuno_schema::json::{Object, merge, object};
use zuno_schema::plan::{Api, Route, Routing};

use super::Agent;
use super::reasoning::{self, Request};
use super::routes::Resolved;
use crate::catalog::{Connection, Model};
use crate::cursor::At;
use crate::written::Written;

/// The option whose members go into the request body as they are.
pub(crate) const EXTRA_BODY: &str = "extraBody";

/// The options that are translated for each API. Any other is sent under its own name.
pub(crate) const REQUEST_OPTIONS: [&str; 12] = [
    "effort",
    "extraBody",
    "maxTokens",
    "reasoningEffort",
    "reasoningSummary",
    "temperature",
    "textVerbosity",
    "thinking",
    "thinkingConfig",
    "toolChoice",
    "topK",
    "topP",
];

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

pub(crate) fn routing(resolved: Resolved<'_>, agent: Option<&Agent>) -> Routing {
    let of = |it: Resolved<'_>| route(it.model, agent, it.request());
    Routing { route: of(resolved), fallback: resolved.with_fallbacks().skip(1).map(of).collect() }
}

/// A level that the model cannot do is left out. `agent` is absent for side work.
pub(crate) fn route(model: &Model, agent: Option<&Agent>, request: Option<&Request>) -> Route {
    let mut options = options(model, agent);
    let cap = options.get("maxTokens").and_then(Value::as_u64).unwrap_or(model.output_limit());
    let reasoning = request.and_then(|request| reasoning::resolve(model, request, cap));
    if let Some(reasoning) = &reasoning {
        lay(&mut options, &reasoning.options);
    }
    options.retain(|_, value| !value.is_null());
    options.entry("maxTokens").or_insert(cap.into());
    if !model.takes_temperature() {
        options.remove("temperature");
    }
    let mut parameters =
        model.connection().map(|connection| lower(options, connection)).unwrap_or_default();
    // The digest ignores key order, so the plan's text must not depend on it either.
    parameters.sort_keys();
    parameters.values_mut().for_each(Value::sort_all_objects);
    Route { model: model.id.clone(), reasoning: reasoning.map(|it| it.name), parameters }
}

/// From lowest to highest: the role's temperature, the provider, the model, the agent.
fn options(model: &Model, agent: Option<&Agent>) -> Object {
    let mut options = Object::new();
    if let Some(role) = agent.and_then(|agent| agent.role) {
        options.insert("temperature".into(), role.temperature.into());
    }
    let provider = model.options();
    if let Some(provider) = provider {
        let mut known = provider.other.clone();
        known.retain(|key, _| REQUEST_OPTIONS.contains(&key.as_str()));
        known.insert("maxTokens".into(), json!(provider.max_tokens));
        known.insert("extraBody".into(), json!(provider.extra_body));
        lay(&mut options, &known);
    }
    model.entry.options.iter().for_each(|own| lay(&mut options, own));
    if let Some(config) = agent.map(|agent| &agent.config) {
        config.options.iter().chain([&config.other_options]).for_each(|it| lay(&mut options, it));
        let mut sampling =
            object(json!({ "temperature": config.temperature, "topP": config.top_p }));
        sampling.retain(|_, value| !value.is_null());
        lay(&mut options, &sampling);
    }
    options
}

/// Each option replaces its namesake whole, since half of one thinking mode and half of another
/// is neither. Only `extraBody` adds up.
fn lay(options: &mut Object, higher: &Object) {
    for (key, value) in higher {
        match (key.as_str(), options.get_mut(key), value) {
            ("maxTokens" | "extraBody", _, Value::Null) => {}
            ("extraBody", Some(Value::Object(lower)), Value::Object(more)) => merge(lower, more),
            _ => drop(options.insert(key.clone(), value.clone())),
        }
    }
}

fn lower(mut options: Object, connection: Connection<'_>) -> Object {
    let extra = options.remove("extraBody").map(object).unwrap_or_default();
    let mut body = Object::new();
    for (key, value) in options {
        let value = match (key.as_str(), connection.api, value) {
            ("thinking", _, Value::Object(mut thinking)) => {
                let budget = thinking.remove("budgetTokens");
                thinking.extend(budget.map(|tokens| ("budget_tokens".to_owned(), tokens)));
                thinking.into()
            }
            ("toolChoice", Api::Messages, Value::String(mode)) => {
                json!({ "type": if mode == "required" { "any" } else { &mode } })
            }
            ("toolChoice", Api::Gemini, Value::String(mode)) => {
                if mode == "required" {
                    "ANY".into()
                } else {
                    mode.to_uppercase().into()
                }
            }
            (_, _, value) => value,
        };
        let path = wire_path(&key, connection)
            .map_or(vec![key.as_str()], |it| it.split_terminator('.').collect());
        let nested = path.iter().rev().fold(value, |inner, key| json!({ *key: inner }));
        if !path.is_empty() {
            merge(&mut body, &object(nested));
        }
    }
    // Anthropic refuses a temperature while the model thinks.
    let thinks = body.get("thinking").is_some_and(|thinking| thinking["type"] != "disabled");
    if connection.api == Api::Messages && thinks {
        body.remove("temperature");
    }
    merge(&mut body, &extra);
    body.retain(|_, value| !value.is_null());
    body
}

/// Where an option goes, as a dotted path; empty where the API has no such field.
fn wire_path(
    option: &str,
    Connection { api, transport, .. }: Connection<'_>,
) -> Option<&'static str> {
    Some(match (option, api) {
        ("maxTokens", Api::Chat) if transport == Transport::Openai => "max_completion_tokens",
        ("maxTokens", Api::Chat | Api::Messages) => "max_tokens",
        ("maxTokens", Api::Responses) => "max_output_tokens",
        ("maxTokens", Api::Gemini) => "generationConfig.maxOutputTokens",
        ("temperature", Api::Gemini) => "generationConfig.temperature",
        ("topP" | "top_p", Api::Gemini) => "generationConfig.topP",
        ("topP", _) => "top_p",
        ("topK" | "top_k", Api::Gemini) => "generationConfig.topK",
        ("topK", _) => "top_k",
        ("toolChoice", Api::Gemini) => "toolConfig.functionCallingConfig.mode",
        ("toolChoice", _) => "tool_choice",
        ("reasoningEffort", Api::Chat) if transport != Transport::Openrouter => "reasoning_effort",
        ("reasoningEffort", Api::Chat | Api::Responses) => "reasoning.effort",
        ("reasoningEffort" | "effort", Api::Messages) => "output_config.effort",
        ("reasoningEffort", Api::Gemini) => "generationConfig.thinkingConfig.thinkingLevel",
        ("reasoningSummary", Api::Responses) => "reasoning.summary",
        ("textVerbosity", Api::Responses) => "text.verbosity",
        ("textVerbosity", Api::Chat) => "verbosity",
        ("reasoningSummary" | "textVerbosity", _) => "",
        ("thinkingConfig", Api::Gemini) => "generationConfig.thinkingConfig",
        _ => return None,
    })
}
