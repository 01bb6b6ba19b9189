//! Anthropic Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{DeltaKind, Media, ToolCall, Turn};
use zuno_schema::json::{Object, object};
use zuno_schema::plan::Model;

use super::decoder::{Decoder, Deltas, Step, Stop};
use super::history::{arguments_of, push_turn};
use super::output_schema;
use crate::conversation::{Conversation, Message};
use crate::fault::Fault;
use crate::json::{append, count, list_or_null, record, text};
use crate::reply::{Reply, Tokens};

/// The later version rejects `temperature` and `top_p` on every model.
pub(crate) const VERSION: &str = "2023-06-01";

pub(crate) const MAX_IMAGE_BYTES: usize = 5 << 20;

pub(crate) fn request(model: &Model, conversation: Conversation<'_>) -> Value {
    let mut messages = Vec::new();
    for message in conversation.messages {
        let (role, blocks) = match message {
            Message::User(input) => ("user", content(&input.text(), &input.media)),
            Message::Assistant(turn) => ("assistant", assistant(turn)),
            Message::Results(results) => {
                let blocks = results.iter().map(|(call, result)| {
                    let content: Value = if result.media.is_empty() {
                        result.text.as_str().into()
                    } else {
                        content(&result.text, &result.media).into()
                    };
                    record([
                        ("type", "tool_result".into()),
                        ("tool_use_id", call.id.as_str().into()),
                        ("content", content),
                        ("is_error", result.is_error.into()),
                    ])
                });
                ("user", blocks.collect())
            }
        };
        push_turn(&mut messages, role, "content", blocks);
    }
    // One breakpoint after the tools and system prompt, and one that moves with the conversation.
    let cache = json!({ "type": "ephemeral" });
    let last = messages.last_mut().filter(|message| message["role"] == "user");
    if let Some(block) = last.and_then(|message| message["content"].as_array_mut()?.last_mut()) {
        block["cache_control"] = cache.clone();
    }
    let system = match conversation.system {
        "" => Value::Null,
        text => json!([{ "type": "text", "text": text, "cache_control": cache }]),
    };
    let tools = conversation.tools.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
    });
    let schema = conversation.output.and_then(output_schema::for_anthropic);
    let format =
        schema.map(|schema| json!({ "format": { "type": "json_schema", "schema": schema } }));
    record([
        ("model", model.wire_id.as_str().into()),
        ("stream", true.into()),
        ("system", system),
        ("messages", messages.into()),
        ("tools", list_or_null(tools)),
        ("output_config", format.into()),
    ])
}

/// An empty text block is a bad request.
fn content(text: &str, media: &[Media]) -> Vec<Value> {
    let attached = media.iter().map(|media| {
        let kind = if media.modality() == Modality::Pdf { "document" } else { "image" };
        json!({ "type": kind, "source": { "type": "base64", "media_type": media.mime, "data": media.base64 } })
    });
    let mut blocks = Vec::from_iter(attached);
    if !text.trim().is_empty() {
        blocks.push(json!({ "type": "text", "text": text }));
    }
    blocks
}

fn assistant(turn: &Turn) -> Vec<Value> {
    if let Value::Array(raw) = &turn.raw {
        let is_blank =
            |block: &&Value| block["type"] == "text" && text(&block["text"]).trim().is_empty();
        return raw.iter().filter(|block| !is_blank(block)).cloned().collect();
    }
    let calls = turn.calls.iter().map(|call| {
        json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call) })
    });
    content(&turn.text, &[]).into_iter().chain(calls).collect()
}

#[derive(Default)]
pub(crate) struct Stream {
    /// By index, each with its `partial_json`. llama.cpp keeps several open at once.
    blocks: BTreeMap<u64, (Object, String)>,
    /// Later counts are cumulative, so they overwrite.
    usage: Object,
    /// The `delta` that holds the stop reason.
    ending: Value,
}

impl Decoder for Stream {
    fn event(&mut self, mut event: Value, deltas: &mut Deltas) -> Result<Step, Fault> {
        let index = count(&event["index"]);
        let usage = match text(&event["type"]) {
            "error" => return Err(Fault::from_body(None, &event)),
            "" if !event["error"].is_null() => return Err(Fault::from_body(None, &event)),
            "message_stop" => return Ok(Step::Done),
            "content_block_start" => {
                let size = event["content_block"].to_string().len();
                deltas.push(DeltaKind::Text, text(&event["content_block"]["text"]));
                self.blocks.insert(index, (object(event["content_block"].take()), String::new()));
                return Ok(Step::Grew(size));
            }
            "content_block_delta" => return Ok(self.add_delta(index, &event["delta"], deltas)),
            "message_start" => &event["message"]["usage"],
            "message_delta" => {
                if event["delta"]["stop_reason"].is_string() {
                    self.ending = event["delta"].clone();
                }
                &event["usage"]
            }
            _ => return Ok(Step::Idle),
        };
        let counts = usage.as_object().into_iter().flatten().filter(|(_, value)| value.is_u64());
        self.usage.extend(counts.map(|(key, value)| (key.clone(), value.clone())));
        Ok(Step::Grew(1))
    }

    fn finish(self: Box<Self>) -> (Reply, Option<Stop>) {
        let mut reply = Reply { tokens: tokens(&self.usage.into()), ..Reply::default() };
        let mut raw = Vec::new();
        for (block, partial_json) in self.blocks.into_values() {
            let mut block = Value::from(block);
            match text(&block["type"]) {
                "text" => reply.text += text(&block["text"]),
                "tool_use" => {
                    let given = block["input"].as_object().cloned().unwrap_or_default();
                    let call = ToolCall {
                        id: text(&block["id"]).to_owned(),
                        name: text(&block["name"]).to_owned(),
                        arguments: if partial_json.is_empty() {
                            Value::from(given).to_string()
                        } else {
                            partial_json
                        },
                    };
                    block["input"] = arguments_of(&call);
                    reply.calls.push(call);
                }
                _ => {}
            }
            raw.push(block);
        }
        reply.raw = raw.into();
        reply.paused = self.ending["stop_reason"] == "pause_turn";
        let stop = self.ending["stop_reason"].as_str().map(|reason| match reason {
            "end_turn" | "tool_use" | "stop_sequence" | "pause_turn" => Stop::Finished,
            "max_tokens" | "model_context_window_exceeded" => Stop::Truncated,
            "refusal" => Stop::Refused(
                self.ending["stop_details"]["explanation"].as_str().unwrap_or(reason).to_owned(),
            ),
            _ => Stop::Other(reason.to_owned()),
        });
        (reply, stop)
    }
}

impl Stream {
    fn add_delta(&mut self, index: u64, delta: &Value, deltas: &mut Deltas) -> Step {
        let Some((block, partial_json)) = self.blocks.get_mut(&index) else { return Step::Idle };
        let grown = match text(&delta["type"]) {
            "input_json_delta" => {
                *partial_json += text(&delta["partial_json"]);
                text(&delta["partial_json"]).len()
            }
            "text_delta" => {
                deltas.push(DeltaKind::Text, text(&delta["text"]));
                append(block, "text", text(&delta["text"]))
            }
            "thinking_delta" => {
                deltas.push(DeltaKind::Reasoning, text(&delta["thinking"]));
                append(block, "thinking", text(&delta["thinking"]))
            }
            "signature_delta" => append(block, "signature", text(&delta["signature"])),
            _ => 0,
        };
        Step::adding(grown)
    }
}

/// Here `input_tokens` leaves out what was read from or written to the cache.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cache_read = count(&usage["cache_read_input_tokens"]);
    let cache_write = count(&usage["cache_creation_input_tokens"]);
    Some(Tokens {
        input: usage["input_tokens"]
            .as_u64()?
            .saturating_add(cache_read)
            .saturating_add(cache_write),
        output: usage["output_tokens"].as_u64()?,
        cache_read,
        cache_write,
        reported_cost: None,
    })
}
