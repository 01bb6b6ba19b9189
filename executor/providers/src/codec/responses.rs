//! The Responses API.

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{DeltaKind, Media, ToolCall, Turn};
use zuno_schema::plan::{Model, Route};

use super::call_ids::DistinctIds;
use super::decoder::{Decoder, Deltas, Step, Stop};
use super::history::{arguments_of, when_closing};
use super::output_schema;
use crate::conversation::{Conversation, Message};
use crate::fault::Fault;
use crate::json::{count, items, list_or_null, record, text};
use crate::reply::{Reply, Tokens};

/// Nothing is stored at the provider, so reasoning has to travel with the conversation.
pub(crate) fn defaults(route: &Route) -> Value {
    if route.parameters.contains_key("reasoning") {
        json!({ "store": false, "include": ["reasoning.encrypted_content"] })
    } else {
        json!({ "store": false })
    }
}

pub(crate) fn request(model: &Model, conversation: Conversation<'_>) -> Value {
    let mut input = Vec::new();
    for message in conversation.messages {
        match message {
            Message::User(said) => input.push(user(&said.text(), &said.media)),
            Message::Assistant(turn) => input.extend(assistant(turn)),
            Message::Results(results) => {
                input.extend(results.iter().map(|(call, result)| {
                    json!({ "type": "function_call_output", "call_id": call.id, "output": result.text })
                }));
                for (_, result) in results.iter().filter(|(_, result)| !result.media.is_empty()) {
                    input.push(user(conversation.sentences.file_read.as_str(), &result.media));
                }
            }
        }
    }
    let tools = conversation.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    });
    let schema =
        conversation.output.and_then(|schema| output_schema::named(schema, model.dialect.schema));
    let format = schema.map(|mut format| {
        format["type"] = "json_schema".into();
        json!({ "format": format })
    });
    record([
        ("model", model.wire_id.as_str().into()),
        ("stream", true.into()),
        ("instructions", conversation.system.into()),
        ("input", input.into()),
        ("tools", list_or_null(tools)),
        ("tool_choice", when_closing(conversation, "none".into())),
        ("text", format.into()),
    ])
}

fn user(text: &str, media: &[Media]) -> Value {
    let attached = media.iter().map(|media| match media.modality() {
        Modality::Pdf => {
            json!({ "type": "input_file", "filename": media.name, "file_data": media.data_url() })
        }
        _ => json!({ "type": "input_image", "image_url": media.data_url(), "detail": "auto" }),
    });
    let content = [json!({ "type": "input_text", "text": text })].into_iter().chain(attached);
    record([("role", "user".into()), ("content", content.collect())])
}

fn assistant(turn: &Turn) -> Vec<Value> {
    // A reasoning item without content is only an id, which the server cannot look up, since
    // nothing is stored. The API also refuses the items after it if it is dropped and they keep
    // their ids. So such a turn is rebuilt from its text and calls.
    let is_bare = |item: &Value| {
        item["type"] == "reasoning"
            && text(&item["encrypted_content"]).is_empty()
            && items(&item["content"]).is_empty()
    };
    if let Some(raw) = turn.raw.as_array().filter(|raw| !raw.iter().any(is_bare)) {
        return raw.clone();
    }
    let mut rebuilt = Vec::new();
    if !turn.text.is_empty() {
        rebuilt.push(json!({ "role": "assistant", "content": turn.text }));
    }
    for call in &turn.calls {
        let arguments = arguments_of(call).to_string();
        rebuilt.push(json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments }));
    }
    rebuilt
}

#[derive(Default)]
pub(crate) struct Stream {
    /// From `output_item.done`, since the copy in `.added` may be partial.
    items: Vec<Value>,
    /// Stands in for the items where a server sends none.
    streamed_text: String,
    /// Of all deltas since the last item was done.
    streamed_bytes: usize,
    /// The item that has been added and is not done.
    open: Open,
    /// The `response` of the terminal event.
    ending: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Open {
    Reasoning,
    Commentary,
    #[default]
    Other,
}

/// Only `final_answer`, or no phase, is the answer. See `lib/_parsing/_responses.py` in the SDK.
fn is_commentary(item: &Value) -> bool {
    !matches!(text(&item["phase"]), "" | "final_answer")
}

impl Decoder for Stream {
    fn event(&mut self, mut event: Value, deltas: &mut Deltas) -> Result<Step, Fault> {
        match text(&event["type"]) {
            "error" => Err(Fault::from_body(None, &event)),
            "" if !event["error"].is_null() => Err(Fault::from_body(None, &event)),
            "response.failed" => {
                let tokens = tokens(&event["response"]["usage"]);
                Err(Fault::from_body(None, &event["response"]).counting(tokens))
            }
            kind @ ("response.completed" | "response.incomplete") => {
                let status = kind.trim_start_matches("response.").into();
                let mut response = zuno_schema::json::object(event["response"].take());
                response.entry("status").or_insert(status);
                if !self.items.is_empty() {
                    // It repeats the items, which may be large.
                    response.remove("output");
                }
                self.ending = Some(response.into());
                Ok(Step::Done)
            }
            "response.output_item.added" => {
                self.open = match &event["item"] {
                    item if item["type"] == "reasoning" => Open::Reasoning,
                    item if is_commentary(item) => Open::Commentary,
                    _ => Open::Other,
                };
                Ok(Step::Grew(1))
            }
            "response.output_item.done" => {
                self.open = Open::Other;
                self.streamed_text.clear();
                // What arrived as deltas has been counted.
                let streamed = std::mem::take(&mut self.streamed_bytes);
                let size =
                    event["item"].to_string().len().saturating_sub(streamed) + size_of::<Value>();
                self.items.push(event["item"].take());
                Ok(Step::Grew(size))
            }
            kind => {
                let delta = text(&event["delta"]);
                match kind {
                    "response.output_text.delta" => {
                        self.streamed_text += delta;
                        let is_answer = self.open != Open::Commentary;
                        let kind = if is_answer { DeltaKind::Text } else { DeltaKind::Reasoning };
                        deltas.push(kind, delta);
                    }
                    "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                        deltas.push(DeltaKind::Reasoning, delta);
                    }
                    _ => deltas.count(delta.len()),
                }
                self.streamed_bytes += delta.len();
                Ok(Step::adding(delta.len()))
            }
        }
    }

    fn is_thinking(&self) -> bool {
        self.open == Open::Reasoning
    }

    fn tokens(&self) -> Option<Tokens> {
        tokens(&self.ending.as_ref()?["usage"])
    }

    fn finish(mut self: Box<Self>) -> (Reply, Option<Stop>) {
        let Some(ending) = self.ending else { return (Reply::default(), None) };
        if self.items.is_empty() {
            self.items = items(&ending["output"]).to_vec();
        }
        let mut reply = Reply { tokens: tokens(&ending["usage"]), ..Reply::default() };
        let (mut refusal, mut ids) = (String::new(), DistinctIds::default());
        for item in &mut self.items {
            if item["type"] == "function_call" {
                let id = ids.next(text(&item["call_id"]));
                item["call_id"] = id.as_str().into();
                let (name, arguments) =
                    (text(&item["name"]).into(), text(&item["arguments"]).into());
                reply.calls.push(ToolCall { id, name, arguments });
            } else if item["type"] == "message" {
                for part in items(&item["content"]) {
                    refusal += text(&part["refusal"]);
                    if !is_commentary(item) {
                        reply.text += text(&part["text"]);
                    }
                }
            }
        }
        let stop = match (text(&ending["status"]), text(&ending["incomplete_details"]["reason"])) {
            _ if !refusal.is_empty() => Stop::Refused(refusal),
            ("completed", _) => Stop::Finished,
            (_, "max_output_tokens") => Stop::Truncated,
            (_, reason @ "content_filter") => Stop::Refused(reason.to_owned()),
            (reason, "") | (_, reason) => Stop::Other(reason.to_owned()),
        };
        if self.items.is_empty() {
            reply.text = self.streamed_text;
        } else {
            reply.raw = self.items.into();
        }
        (reply, Some(stop))
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    Some(Tokens {
        input: usage["input_tokens"].as_u64()?,
        output: usage["output_tokens"].as_u64()?,
        reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        reported_cost: None,
    })
}
