//! The four model APIs behind one interface: a conversation goes in, a turn comes out.

mod chat;
mod fault;
mod gemini;
mod http;
mod limiter;
mod messages;
mod output_schema;
mod responses;
mod stream;
#[cfg(test)]
mod tests;
mod tries;

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{FailureKind, Media, ToolCall};
use zuno_schema::json::{MAX_VALUES, Object, merge, object, parse};
use zuno_schema::plan::{Api, Model, Route, StructuredOutput};

pub(crate) use self::fault::{Fault, Recovery};
pub(crate) use self::http::{Endpoint, Http, client_builder, describe};
pub(crate) use self::limiter::Limiter;
pub(crate) use self::tries::Tries;
use crate::state::Message;

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub(crate) struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Copy)]
pub(crate) struct Conversation<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// The JSON Schema that the answer must match.
    pub output: Option<&'a Object>,
    /// The same for all requests that share a prefix.
    pub cache_key: &'a str,
}

/// Token counts in one convention: `input` includes the cached, `output` the reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// What the provider says that it charged, in US dollars.
    pub reported_cost: Option<f64>,
}

/// A whole answer that ended in good order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub raw: Value,
    pub tokens: Option<Tokens>,
    /// The model stopped midway and wants the same conversation back.
    pub paused: bool,
}

/// Why a model stopped.
#[derive(Clone, Debug, PartialEq)]
enum Stop {
    Finished,
    Truncated,
    Refused(String),
    /// A reason that we do not know is never success.
    Other(String),
}

/// What one stream event amounted to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// A keep-alive, or something that we do not use.
    Idle,
    /// Progress, which added this many bytes to the answer.
    Grew(usize),
    Done,
}

trait Decoder {
    fn event(&mut self, event: Value) -> Result<Step, Fault>;

    /// What has arrived, and the stop reason if one has.
    fn finish(self: Box<Self>) -> (Reply, Option<Stop>);
}

/// Where requests go. A dry run and the clock tests put something else behind it.
pub(crate) trait Backend {
    fn send<'a>(
        &'a self,
        route: &'a Route,
        body: Vec<u8>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>>;
}

fn decoder(api: Api) -> Box<dyn Decoder> {
    match api {
        Api::Chat => Box::<chat::Stream>::default(),
        Api::Responses => Box::<responses::Stream>::default(),
        Api::Messages => Box::<messages::Stream>::default(),
        Api::Gemini => Box::<gemini::Stream>::default(),
    }
}

/// The address of `model`'s streaming call. A query on the base address is kept.
pub(crate) fn url(base: &str, model: &Model) -> String {
    let (base, query) = base.split_once('?').map_or((base, None), |(base, it)| (base, Some(it)));
    let base = base.trim_end_matches('/');
    let is_bare_host = base.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    let (version, path, own_query) = match model.api {
        Api::Chat => ("", "/chat/completions".to_owned(), None),
        Api::Responses => ("", "/responses".to_owned(), None),
        Api::Messages => ("/v1", "/messages".to_owned(), None),
        Api::Gemini => {
            let id = model.wire_id.trim_start_matches("models/");
            ("/v1beta", format!("/models/{id}:streamGenerateContent"), Some("alt=sse"))
        }
    };
    let version = if is_bare_host { version } else { "" };
    let url = format!("{}{version}{path}", base.strip_suffix(&path).unwrap_or(base));
    match Vec::from_iter(own_query.into_iter().chain(query)).join("&") {
        none if none.is_empty() => url,
        query => format!("{url}?{query}"),
    }
}

/// The route's frozen parameters, with the conversation laid over them.
pub(crate) fn body(model: &Model, route: &Route, conversation: Conversation<'_>) -> Value {
    let tools = if model.tool_call { conversation.tools } else { &[] };
    let output = conversation.output.filter(|_| match model.structured_output {
        StructuredOutput::Never => false,
        StructuredOutput::WithoutTools => tools.is_empty(),
        StructuredOutput::Always => true,
    });
    let conversation = Conversation { tools, output, ..conversation };
    let (defaults, own) = match model.api {
        Api::Chat => (
            json!({ "stream_options": { "include_usage": true } }),
            chat::request(model, conversation),
        ),
        Api::Responses => (responses::defaults(route), responses::request(model, conversation)),
        Api::Messages => (json!({}), messages::request(model, conversation)),
        Api::Gemini => (json!({}), gemini::request(conversation)),
    };
    let mut body = object(defaults);
    merge(&mut body, &route.parameters);
    if tools.is_empty() {
        body.retain(|key, _| {
            !["tool_choice", "parallel_tool_calls", "toolConfig"].contains(&key.as_str())
        });
    }
    if model.cache_key && matches!(model.api, Api::Chat | Api::Responses) {
        body.entry("prompt_cache_key").or_insert(conversation.cache_key.into());
    }
    for (key, value) in object(own) {
        match (body.get_mut(&key), value) {
            (_, Value::Null) => {}
            (Some(Value::Object(frozen)), Value::Object(more)) => frozen.extend(more),
            (_, value) => drop(body.insert(key, value)),
        }
    }
    body.into()
}

/// Why `model` would refuse a request that holds `media`, if it would.
pub(crate) fn unfit(model: &Model, media: &Media) -> Option<String> {
    let kind = media.modality();
    if !model.inputs.contains(&kind) {
        return Some(format!("the model takes no {kind} input"));
    }
    let is_too_large = (model.api, kind) == (Api::Messages, Modality::Image)
        && media.base64.len() > messages::LARGEST_IMAGE;
    is_too_large.then(|| "the model takes no image above 5 MiB in base64".to_owned())
}

/// The most tokens that a request on `route` can generate.
pub(crate) fn output_cap(route: &Route) -> u64 {
    let top = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    let gemini = route.parameters.get("generationConfig").map(|config| &config["maxOutputTokens"]);
    let caps = top.iter().filter_map(|key| route.parameters.get(*key)).chain(gemini);
    caps.filter_map(Value::as_u64).max().unwrap_or(32_000)
}

/// A cut, refused or empty answer is never success.
fn conclude(reply: Reply, stop: Stop) -> Result<Reply, Fault> {
    let fault = match stop {
        Stop::Finished
            if reply.paused || !reply.calls.is_empty() || !reply.text.trim().is_empty() =>
        {
            return Ok(reply);
        }
        Stop::Finished => Fault::passing(FailureKind::EmptyAnswer, "the answer was empty"),
        Stop::Truncated => {
            Fault::lasting(FailureKind::Truncated, "the answer was cut off at the token limit")
        }
        Stop::Refused(reason) => {
            Fault::lasting(FailureKind::Refused, format!("the model refused: {reason}"))
        }
        Stop::Other(reason) => {
            Fault::passing(FailureKind::Provider, format!("the model stopped with `{reason}`"))
        }
    };
    Err(fault.after(reply))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends to the string at `key`, and returns how many bytes that added.
fn append(target: &mut Object, key: &str, more: &str) -> usize {
    match target.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(target.insert(key.to_owned(), more.into())),
    }
    more.len()
}

/// `null` for an empty list, which leaves the field out of a request.
fn list_or_null(values: impl Iterator<Item = Value>) -> Value {
    Some(Vec::from_iter(values)).filter(|list| !list.is_empty()).into()
}

/// A call's arguments for replay. Servers refuse a history that holds malformed ones.
fn arguments_of(call: &ToolCall) -> Value {
    parse::<Object>(&call.arguments, MAX_VALUES).unwrap_or_default().into()
}

/// Adds `parts` to the last turn if it has the same role, since roles must alternate.
fn push_turn(turns: &mut Vec<Value>, role: &str, key: &str, parts: Vec<Value>) {
    let same_role = turns.last_mut().filter(|last| last["role"] == role);
    match same_role.and_then(|last| last[key].as_array_mut()) {
        Some(earlier) => earlier.extend(parts),
        None => turns.push(record([("role", role.into()), (key, parts.into())])),
    }
}

/// Like `json!` for an object, but it moves its values instead of copying them.
fn record<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
