//! The Messages API.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{DeltaKind, Media, ToolCall, Turn};
use zuno_schema::json::{Object, object};
use zuno_schema::plan::Model;

use super::call_ids::DistinctIds;
use super::decoder::{Decoder, Deltas, Step, Stop};
use super::history::{arguments_of, mark_for_caching, push_turn, when_closing};
use super::output_schema;
use crate::conversation::{Conversation, Message};
use crate::fault::Fault;
use crate::json::{append, count, list_or_null, record, text};
use crate::reply::{Reply, Tokens};

/// The later version rejects `temperature` and `top_p` on every model.
pub(crate) const VERSION: &str = "2023-06-01";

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
    let mut system = content(conversation.system, &[]);
    if model.dialect.cache_marks {
        // One mark after the tools and system prompt, and one that moves with the conversation.
        let last = messages.last_mut().filter(|message| message["role"] == "user");
        let last = last.and_then(|message| message["content"].as_array_mut()?.last_mut());
        for block in system.last_mut().into_iter().chain(last) {
            mark_for_caching(block);
        }
    }
    let tools = conversation.tools.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
    });
    let schema =
        conversation.output.and_then(|schema| output_schema::reduced(schema, model.dialect.schema));
    let format =
        schema.map(|schema| json!({ "format": { "type": "json_schema", "schema": schema } }));
    record([
        ("model", model.wire_id.as_str().into()),
        ("stream", true.into()),
        ("system", list_or_null(system.into_iter())),
        ("messages", messages.into()),
        ("tools", list_or_null(tools)),
        ("tool_choice", when_closing(conversation, json!({ "type": "none" }))),
        ("output_config", format.into()),
    ])
}

/// Turns thinking off while the current run of tool calls was begun by another model. With a
/// thinking budget, the API requires such a run to begin with a thinking block, which that turn
/// lacks. Thinking is back after the next user message.
pub(crate) fn skip_thinking_in_a_foreign_loop(body: &mut Object, conversation: Conversation<'_>) {
    let mut messages = conversation.messages;
    // A message straight after results is sent with them, and so does not end the run of calls.
    while let [.., Message::Results(_) | Message::User(_), Message::User(_)] = messages {
        messages = &messages[..messages.len() - 1];
    }
    let current = messages.iter().rev().take_while(|message| !matches!(message, Message::User(_)));
    let is_foreign = matches!(current.last(), Some(Message::Assistant(turn)) if turn.raw.is_null());
    if is_foreign && body.get("thinking").is_some_and(|thinking| thinking["type"] == "enabled") {
        body.shift_remove("thinking");
    }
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
    /// By index, each with its `partial_json`. Some servers keep several open at once.
    blocks: BTreeMap<u64, (Object, String)>,
    /// Later counts are cumulative, so they overwrite.
    usage: Object,
    /// The index of a block of thinking that has not ended.
    thinking: Option<u64>,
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
                let is_thinking = event["content_block"]["type"] == "thinking";
                self.thinking = if is_thinking { Some(index) } else { None };
                let size = event["content_block"].to_string().len();
                deltas.push(DeltaKind::Text, text(&event["content_block"]["text"]));
                self.blocks.insert(index, (object(event["content_block"].take()), String::new()));
                return Ok(Step::Grew(size));
            }
            "content_block_delta" => return Ok(self.add_delta(index, &event["delta"], deltas)),
            "content_block_stop" => {
                self.thinking.take_if(|open| *open == index);
                return Ok(Step::Idle);
            }
            "message_start" => &event["message"]["usage"],
            "message_delta" => {
                if event["delta"]["stop_reason"].is_string() {
                    self.ending = event["delta"].clone();
                    self.thinking = None;
                }
                &event["usage"]
            }
            _ => return Ok(Step::Idle),
        };
        let counts = usage.as_object().into_iter().flatten().filter(|(_, value)| value.is_u64());
        self.usage.extend(counts.map(|(key, value)| (key.clone(), value.clone())));
        Ok(Step::Grew(1))
    }

    fn is_thinking(&self) -> bool {
        self.thinking.is_some()
    }

    /// Here `input_tokens` leaves out what was read from or written to the cache.
    fn tokens(&self) -> Option<Tokens> {
        let count = |key: &str| self.usage.get(key).and_then(Value::as_u64);
        let cache_read = count("cache_read_input_tokens").unwrap_or(0);
        let cache_write = count("cache_creation_input_tokens").unwrap_or(0);
        Some(Tokens {
            input: count("input_tokens")?.saturating_add(cache_read).saturating_add(cache_write),
            output: count("output_tokens")?,
            cache_read,
            cache_write,
            ..Tokens::default()
        })
    }

    fn finish(self: Box<Self>) -> (Reply, Option<Stop>) {
        let mut reply = Reply { tokens: self.tokens(), ..Reply::default() };
        let (mut raw, mut ids) = (Vec::new(), DistinctIds::default());
        for (block, partial_json) in self.blocks.into_values() {
            let mut block = Value::from(block);
            match text(&block["type"]) {
                "text" => reply.text += text(&block["text"]),
                "tool_use" => {
                    let given = block["input"].as_object().cloned().unwrap_or_default();
                    let call = ToolCall {
                        id: ids.next(text(&block["id"])),
                        name: text(&block["name"]).to_owned(),
                        arguments: if partial_json.is_empty() {
                            Value::from(given).to_string()
                        } else {
                            partial_json
                        },
                    };
                    block["id"] = call.id.as_str().into();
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
            "max_tokens" => Stop::Truncated,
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
                deltas.count(text(&delta["partial_json"]).len());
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
