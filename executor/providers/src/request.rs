//! Builds a request: its address, its body, and what it may hold.

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::Media;
use zuno_schema::json::{merge, object};
use zuno_schema::plan::{Api, Model, Route, StructuredOutput};

use crate::codec::{chat, gemini, messages, responses};
use crate::conversation::Conversation;

/// Parameters that are an error in a request without tools.
const TOOL_PARAMETERS: [&str; 3] = ["tool_choice", "parallel_tool_calls", "toolConfig"];

/// The address of `model`'s streaming call. A query on the base address is kept.
pub fn url(base: &str, model: &Model) -> String {
    let (base, base_query) = match base.split_once('?') {
        Some((base, query)) => (base, Some(query)),
        None => (base, None),
    };
    let base = base.trim_end_matches('/');
    let (version, path, own_query) = match model.api {
        Api::Chat => ("", "/chat/completions".to_owned(), None),
        Api::Responses => ("", "/responses".to_owned(), None),
        Api::Messages => ("/v1", "/messages".to_owned(), None),
        Api::Gemini => {
            let id = model.wire_id.trim_start_matches("models/");
            ("/v1beta", format!("/models/{id}:streamGenerateContent"), Some("alt=sse"))
        }
    };
    let is_bare_host = base.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    let version = if is_bare_host { version } else { "" };
    let url = format!("{}{version}{path}", base.strip_suffix(&path).unwrap_or(base));
    let query = Vec::from_iter(own_query.into_iter().chain(base_query)).join("&");
    if query.is_empty() { url } else { format!("{url}?{query}") }
}

/// The route's frozen parameters, with the conversation laid over them.
pub fn body(model: &Model, route: &Route, mut conversation: Conversation<'_>) -> Value {
    if !model.tool_call {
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
        Api::Chat => (chat::defaults(), chat::request(model, conversation)),
        Api::Responses => (responses::defaults(route), responses::request(model, conversation)),
        Api::Messages => (json!({}), messages::request(model, conversation)),
        Api::Gemini => (json!({}), gemini::request(conversation)),
    };

    let mut body = object(defaults);
    merge(&mut body, &route.parameters);
    if conversation.tools.is_empty() {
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
    body.into()
}

/// The most tools that a request to `model` may offer, if its API has a limit.
pub fn max_tools(model: &Model) -> Option<usize> {
    match model.api {
        Api::Chat => Some(chat::MAX_TOOLS),
        Api::Responses | Api::Messages | Api::Gemini => None,
    }
}

/// Why a model would refuse a request that holds some file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnsupportedMedia {
    /// It takes no file of this kind.
    #[error("the model takes no {0} input")]
    Kind(Modality),
    /// The file is past its API's limit.
    #[error("the model takes no image above {} MiB in base64", messages::MAX_IMAGE_BYTES >> 20)]
    TooLarge,
}

/// Checks that `model` can be shown `media`.
pub fn check_media(model: &Model, media: &Media) -> Result<(), UnsupportedMedia> {
    let kind = media.modality();
    if !model.inputs.contains(&kind) {
        return Err(UnsupportedMedia::Kind(kind));
    }
    if model.api == Api::Messages
        && kind == Modality::Image
        && media.base64.len() > messages::MAX_IMAGE_BYTES
    {
        return Err(UnsupportedMedia::TooLarge);
    }
    Ok(())
}
