//! Builds a request's body. Also re-exports the functions for its URL and for checking attachments.

use serde_json::{Value, json};
use zuno_schema::json::{Object, merge, nested, object};
use zuno_schema::plan::{Api, Dialect, Model, Route, StructuredOutput};

pub use crate::address::url;
use crate::codec::{chat, gemini, messages, responses};
use crate::conversation::Conversation;
use crate::json::at;
pub use crate::media::{UnsupportedMedia, check_media};

/// Parameters that are an error in a request without tools.
const TOOL_PARAMETERS: [&str; 3] = ["tool_choice", "parallel_tool_calls", "toolConfig"];

/// The smallest thinking budget that every API takes.
const MIN_BUDGET: u64 = 1024;

/// With less room than this, it is better that the server reports an overflow.
const MIN_CAP: u64 = 256;

/// The route's frozen parameters, with the conversation laid over them.
pub fn body(model: &Model, route: &Route, mut conversation: Conversation<'_>) -> Value {
    let dialect = &model.dialect;
    if !model.tool_call || (conversation.is_closing && !dialect.keeps_tools) {
        conversation.tools = &[];
    }
    let takes_schema = match model.structured_output {
        StructuredOutput::Never => false,
        StructuredOutput::WithoutTools => conversation.tools.is_empty(),
        StructuredOutput::Always => true,
    };
    if !takes_schema {
        conversation.output = None;
    }
    let (defaults, encoded) = match model.api {
        Api::Chat => (chat::defaults(dialect), chat::request(model, conversation)),
        Api::Responses => (responses::defaults(route), responses::request(model, conversation)),
        Api::Messages => (json!({}), messages::request(model, conversation)),
        Api::Gemini => (json!({}), gemini::request(model, conversation)),
    };

    let mut body = object(defaults);
    merge(&mut body, &route.parameters);
    if conversation.tools.is_empty() || conversation.is_closing {
        body.retain(|key, _| !TOOL_PARAMETERS.contains(&key.as_str()));
    }
    if model.cache_key && matches!(model.api, Api::Chat | Api::Responses) {
        body.entry("prompt_cache_key").or_insert(conversation.cache_key.into());
    }
    for (key, value) in object(encoded) {
        match (body.get_mut(&key), value) {
            (_, Value::Null) => {}
            (Some(Value::Object(frozen)), Value::Object(more)) => frozen.extend(more),
            (_, value) => {
                body.insert(key, value);
            }
        }
    }
    if dialect.path.contains("{model}") {
        body.shift_remove("model");
    }
    if model.api == Api::Messages {
        messages::skip_thinking_in_a_foreign_loop(&mut body, conversation);
    }
    fit_cap(&mut body, dialect, conversation.prompt_tokens);
    body.into()
}

/// Lowers the output cap, and a thinking budget with it, until it fits beside the prompt.
fn fit_cap(body: &mut Object, dialect: &Dialect, prompt_tokens: u64) {
    let count = |body: &Object, path: &str| at(body, path).and_then(Value::as_u64);
    let (Some(window), Some(cap)) = (dialect.window, count(body, &dialect.cap_field)) else {
        return;
    };
    // The prompt's size is an estimate, and code takes up to a third more tokens than prose. Near
    // the end of the window that margin would leave nothing, so half of what is left is kept.
    let left = window.saturating_sub(prompt_tokens);
    let mut room = left.saturating_sub(prompt_tokens / 3 + MIN_CAP).max(left / 2).max(MIN_CAP);
    if room >= cap {
        return;
    }
    if let Some(path) = &dialect.budget_field
        && let Some(budget) = count(body, path)
    {
        room = room.max(2 * MIN_BUDGET).min(cap);
        merge(body, &nested(path, budget.min((room / 2).max(MIN_BUDGET)).into()));
    }
    merge(body, &nested(&dialect.cap_field, room.into()));
}
