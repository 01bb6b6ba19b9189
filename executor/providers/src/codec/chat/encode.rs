//! Encodes a conversation for Chat Completions.

use serde_json::{Value, json};
use zuno_schema::config::Modality;
use zuno_schema::event::{Media, ToolCall, Turn};
use zuno_schema::json::{MAX_VALUES, Object, parse};
use zuno_schema::plan::{Dialect, Model, SchemaSubset};

use crate::codec::call_ids::on_the_wire;
use crate::codec::history::{arguments_of, mark_for_caching, when_closing};
use crate::codec::output_schema;
use crate::conversation::{Conversation, Message};
use crate::json::{list_or_null, record, text};

/// Where servers put reasoning as text.
pub(super) const REASONING_FIELDS: [&str; 2] = ["reasoning", "reasoning_content"];

pub(crate) fn defaults(dialect: &Dialect) -> Value {
    if dialect.asks_for_usage {
        json!({ "stream_options": { "include_usage": true } })
    } else {
        json!({})
    }
}

pub(crate) fn request(model: &Model, conversation: Conversation<'_>) -> Value {
    let tools =
        conversation.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    let format = conversation.output.and_then(|schema| format(schema, model.dialect.schema));
    record([
        ("model", model.wire_id.as_str().into()),
        ("stream", true.into()),
        ("messages", messages(&model.dialect, conversation).into()),
        ("tools", list_or_null(tools)),
        ("tool_choice", when_closing(conversation, "none".into())),
        ("response_format", format.into()),
    ])
}

fn format(schema: &Object, subset: SchemaSubset) -> Option<Value> {
    if subset == SchemaSubset::AnyObject && *schema.get("type")? == "object" {
        return Some(json!({ "type": "json_object" }));
    }
    Some(json!({ "type": "json_schema", "json_schema": output_schema::named(schema, subset)? }))
}

fn messages(dialect: &Dialect, conversation: Conversation<'_>) -> Vec<Value> {
    let sentences = conversation.sentences;
    let add_user = |messages: &mut Vec<Value>, said: Value| {
        if !dialect.user_after_tool && messages.last().is_some_and(|last| last["role"] == "tool") {
            let between = message(sentences.results_received.as_str(), Vec::new());
            messages.push(with_reasoning_field(between, dialect));
        }
        messages.push(said);
    };
    let mut messages = vec![json!({ "role": "system", "content": conversation.system })];
    for message in conversation.messages {
        match message {
            Message::User(input) => {
                add_user(&mut messages, user(input.text(), &Vec::from_iter(&input.media)));
            }
            Message::Assistant(turn) => messages.push(assistant(turn, dialect)),
            Message::Results(results) => {
                messages.extend(results.iter().map(|(call, result)| {
                    let id = on_the_wire(&call.id, dialect.call_ids);
                    json!({ "role": "tool", "tool_call_id": id, "content": result.text })
                }));
                // A tool message can hold only text.
                let media: Vec<_> = results.iter().flat_map(|(_, result)| &result.media).collect();
                if !media.is_empty() {
                    add_user(&mut messages, user(sentences.files_read.as_str().to_owned(), &media));
                }
            }
        }
    }
    if dialect.cache_marks {
        // One mark after the tools and system prompt, and one that moves with the conversation.
        for position in [0, messages.len() - 1] {
            if messages[position]["content"] != "" {
                mark_end(&mut messages[position]);
            }
        }
    }
    messages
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

fn assistant(turn: &Turn, dialect: &Dialect) -> Value {
    let mut said = match &turn.raw {
        Value::Object(raw) => raw.clone(),
        _ => message(
            &turn.text,
            turn.calls.iter().map(|call| wire_call(call, Value::Null)).collect(),
        ),
    };
    let calls = said.get_mut("tool_calls").and_then(Value::as_array_mut);
    for id in calls.into_iter().flatten().filter_map(|call| call.get_mut("id")) {
        *id = on_the_wire(text(id), dialect.call_ids).into();
    }
    with_reasoning_field(said, dialect)
}

/// Moves a turn's reasoning to the field that the dialect names. Where there was none, a space
/// stands in, since an empty field counts as missing.
fn with_reasoning_field(mut said: Object, dialect: &Dialect) -> Value {
    if let Some(field) = &dialect.reasoning_field {
        let given = REASONING_FIELDS.map(|name| said.shift_remove(name));
        let reasoning = given.into_iter().flatten().find(|value| !text(value).is_empty());
        said.entry(field).or_insert(reasoning.unwrap_or_else(|| " ".into()));
    }
    said.into()
}

/// Puts a cache mark on a message. Only a content part can carry one, so a plain string is turned
/// into a part first.
fn mark_end(message: &mut Value) {
    let content = &mut message["content"];
    if content.is_string() {
        *content = Value::Array(vec![record([("type", "text".into()), ("text", content.take())])]);
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        mark_for_caching(part);
    }
}

pub(super) fn message(text: &str, calls: Vec<Value>) -> Object {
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

pub(super) fn wire_call(call: &ToolCall, extra_content: Value) -> Value {
    let is_sound = parse::<Object>(&call.arguments, MAX_VALUES).is_ok();
    let arguments = if is_sound { call.arguments.clone() } else { arguments_of(call).to_string() };
    let mut wire = json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } });
    if !extra_content.is_null() {
        wire["extra_content"] = extra_content;
    }
    wire
}
