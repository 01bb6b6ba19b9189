//! OpenAI Chat Completions, and the servers that imitate it.

use std::collections::HashMap;

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{DeltaKind, Media, ToolCall, Turn};
use zuno_schema::json::{MAX_VALUES, Object, parse};
use zuno_schema::plan::Model;

use super::decoder::{Decoder, Deltas, Step, Stop};
use super::history::arguments_of;
use super::output_schema;
use crate::conversation::{Conversation, Message};
use crate::fault::Fault;
use crate::json::{append, count, items, list_or_null, record, text};
use crate::reply::{Reply, Tokens};

/// OpenAI refuses a request with more.
pub(crate) const MAX_TOOLS: usize = 128;

pub(crate) fn defaults() -> Value {
    json!({ "stream_options": { "include_usage": true } })
}

pub(crate) fn request(model: &Model, conversation: Conversation<'_>) -> Value {
    let mut messages = vec![json!({ "role": "system", "content": conversation.system })];
    for message in conversation.messages {
        match message {
            Message::User(input) => {
                messages.push(user(input.text(), &Vec::from_iter(&input.media)))
            }
            Message::Assistant(turn) => messages.push(assistant(turn)),
            Message::Results(results) => {
                messages.extend(results.iter().map(|(call, result)| {
                    json!({ "role": "tool", "tool_call_id": call.id, "content": result.text })
                }));
                // A tool message can hold only text.
                let media: Vec<_> = results.iter().flat_map(|(_, result)| &result.media).collect();
                if !media.is_empty() {
                    let text = conversation.sentences.files_read.as_str();
                    messages.push(user(text.to_owned(), &media));
                }
            }
        }
    }
    let tools =
        conversation.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    let format = conversation.output.and_then(output_schema::for_openai);
    record([
        ("model", model.wire_id.as_str().into()),
        ("stream", true.into()),
        ("messages", messages.into()),
        ("tools", list_or_null(tools)),
        (
            "response_format",
            format.map(|schema| json!({ "type": "json_schema", "json_schema": schema })).into(),
        ),
    ])
}

fn user(text: String, media: &[&Media]) -> Value {
    if media.is_empty() {
        return record([("role", "user".into()), ("content", text.into())]);
    }
    let attached = media.iter().map(|media| match media.modality() {
        Modality::Pdf => json!({ "type": "file", "file": { "filename": media.name, "file_data": media.data_url() } }),
        _ => json!({ "type": "image_url", "image_url": { "url": media.data_url() } }),
    });
    let content = [json!({ "type": "text", "text": text })].into_iter().chain(attached);
    record([("role", "user".into()), ("content", content.collect())])
}

fn assistant(turn: &Turn) -> Value {
    if turn.raw.is_object() {
        return turn.raw.clone();
    }
    message(&turn.text, turn.calls.iter().map(|call| wire_call(call, Value::Null)).collect()).into()
}

fn message(text: &str, calls: Vec<Value>) -> Object {
    let content = if text.is_empty() && !calls.is_empty() { None } else { Some(text) };
    let mut message = Object::from_iter([
        ("role".into(), "assistant".into()),
        ("content".into(), content.into()),
    ]);
    if !calls.is_empty() {
        message.insert("tool_calls".into(), calls.into());
    }
    message
}

fn wire_call(call: &ToolCall, extra_content: Value) -> Value {
    let is_sound = parse::<Object>(&call.arguments, MAX_VALUES).is_ok();
    let arguments = if is_sound { call.arguments.clone() } else { arguments_of(call).to_string() };
    let mut wire = json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } });
    if !extra_content.is_null() {
        wire["extra_content"] = extra_content;
    }
    wire
}

#[derive(Default)]
pub(crate) struct Stream {
    text: String,
    refusal: String,
    /// `reasoning` and `reasoning_content`, to be replayed under the name that they came in.
    reasoning: Object,
    reasoning_details: Vec<Object>,
    /// Each with its `extra_content`, where Gemini's OpenAI layer puts a thought signature.
    calls: Vec<(ToolCall, Value)>,
    /// From a delta's `index` to a position in `calls`.
    open_calls: HashMap<Option<u64>, usize>,
    finish_reason: Option<String>,
    tokens: Option<Tokens>,
}

impl Decoder for Stream {
    fn event(&mut self, chunk: Value, deltas: &mut Deltas) -> Result<Step, Fault> {
        let choice = &chunk["choices"][0];
        if let Some(failed) = [&chunk, choice].into_iter().find(|part| !part["error"].is_null()) {
            return Err(Fault::from_body(None, failed));
        }
        self.tokens = tokens(&chunk["usage"]).or(self.tokens);
        let delta = &choice["delta"];
        // A server that sends both fields sends the same text in each.
        let thought = [&delta["reasoning"], &delta["reasoning_content"]].map(text);
        let thought = thought.into_iter().find(|text| !text.is_empty());
        deltas.push(DeltaKind::Reasoning, thought.unwrap_or_default());
        let mut grown = text(&delta["refusal"]).len();
        // Some servers send a list of parts, with their thinking among them.
        let parts = items(&delta["content"]);
        for said in parts.iter().map(|part| &part["text"]).chain([&delta["content"]]).map(text) {
            self.text += said;
            deltas.push(DeltaKind::Text, said);
            grown += said.len();
        }
        grown += parts.len();
        self.refusal += text(&delta["refusal"]);
        for key in ["reasoning", "reasoning_content"] {
            grown += delta[key].as_str().map_or(0, |more| append(&mut self.reasoning, key, more));
        }
        for detail in items(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            grown += self.add_detail(detail);
        }
        for fragment in items(&delta["tool_calls"]) {
            grown += self.add_fragment(fragment);
        }
        let reason = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty());
        if reason.is_some() && self.finish_reason.as_deref() != reason {
            self.finish_reason = reason.map(str::to_owned);
            grown += 1;
        }
        Ok(Step::adding(grown))
    }

    fn finish(mut self: Box<Self>) -> (Reply, Option<Stop>) {
        for (position, (call, _)) in self.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{position}");
            }
        }
        let wire_calls = self.calls.iter().map(|(call, extra)| wire_call(call, extra.clone()));
        let mut raw = message(&self.text, wire_calls.collect());
        raw.extend(self.reasoning);
        if !self.reasoning_details.is_empty() {
            raw.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        let (refusal, has_calls) = (self.refusal, !self.calls.is_empty());
        let stop = self.finish_reason.map(|reason| match reason.as_str() {
            _ if !refusal.is_empty() => Stop::Refused(refusal),
            "stop" => Stop::Finished,
            "tool_calls" if has_calls => Stop::Finished,
            "length" => Stop::Truncated,
            "content_filter" => Stop::Refused(reason),
            _ => Stop::Other(reason),
        });
        let calls = self.calls.into_iter().map(|(call, _)| call).collect();
        (
            Reply { text: self.text, calls, raw: raw.into(), tokens: self.tokens, paused: false },
            stop,
        )
    }
}

impl Stream {
    fn add_fragment(&mut self, fragment: &Value) -> usize {
        let (index, id) = (fragment["index"].as_u64(), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        // Some servers give every call index 0, and some give every fragment a fresh id.
        let continues = |position: &usize| {
            let (open, _) = &self.calls[*position];
            let is_whole = || parse::<Object>(&open.arguments, MAX_VALUES).is_ok();
            name.is_empty()
                || open.name.is_empty()
                || if id.is_empty() { !is_whole() } else { id == open.id }
        };
        let position =
            self.open_calls.get(&index).copied().filter(continues).unwrap_or(self.calls.len());
        let mut grown = 0;
        if position == self.calls.len() {
            self.calls.push(Default::default());
            self.open_calls.insert(index, position);
            grown += size_of::<(ToolCall, Value)>() + id.len() + name.len();
        }
        let (call, extra) = &mut self.calls[position];
        for (kept, new) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                kept.push_str(new);
            }
        }
        if !fragment["extra_content"].is_null() {
            *extra = fragment["extra_content"].clone();
        }
        let before = call.arguments.len();
        match &fragment["function"]["arguments"] {
            Value::String(more) => call.arguments += more,
            Value::Null => {}
            whole => call.arguments += &whole.to_string(),
        }
        grown + call.arguments.len() - before
    }

    /// OpenRouter streams one block as many fragments with the same type and index.
    fn add_detail(&mut self, detail: &Object) -> usize {
        let continues = |last: &&mut Object| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && !detail.contains_key("data")
        };
        match self.reasoning_details.last_mut().filter(continues) {
            Some(last) => {
                for (key, value) in
                    detail.iter().filter(|(_, value)| !value.is_null() && **value != "")
                {
                    if key == "text" || key == "summary" {
                        append(last, key, text(value));
                    } else {
                        last.insert(key.clone(), value.clone());
                    }
                }
            }
            None => self.reasoning_details.push(detail.clone()),
        }
        detail.values().map(|value| text(value).len()).sum()
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let details = &usage["prompt_tokens_details"];
    Some(Tokens {
        input: usage["prompt_tokens"].as_u64()?,
        output: usage["completion_tokens"].as_u64()?,
        cache_read: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write: count(&details["cache_write_tokens"]),
        reported_cost: usage["cost"].as_f64(),
    })
}
