//! The Gemini API: `streamGenerateContent`.

use serde_json::{Value, json};
use zuno_schema::event::{DeltaKind, Media, ToolCall, Turn};
use zuno_schema::plan::{CallIds, Dialect, Model};

use super::decoder::{Decoder, Deltas, Step, Stop};
use super::history::{arguments_of, push_turn, when_closing};
use super::output_schema;
use crate::conversation::{Conversation, Message};
use crate::fault::Fault;
use crate::json::{count, items, list_or_null, record, text};
use crate::reply::{Reply, Tokens};

/// Stands in for the signature of a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) fn request(model: &Model, conversation: Conversation<'_>) -> Value {
    let (mut contents, ids) = (Vec::new(), model.dialect.call_ids);
    for message in conversation.messages {
        let (role, mut parts) = match message {
            Message::User(input) => {
                let said = json!({ "text": input.text() });
                ("user", [said].into_iter().chain(input.media.iter().map(inline)).collect())
            }
            Message::Assistant(turn) => ("model", assistant(turn)),
            Message::Results(results) => {
                let responses = results.iter().map(|(call, result)| {
                    let key = if result.is_error { "error" } else { "output" };
                    json!({ "functionResponse": function_part(call, "response", json!({ key: result.text })) })
                });
                let media = results.iter().flat_map(|(_, result)| &result.media);
                ("user", responses.chain(media.map(inline)).collect())
            }
        };
        if ids == CallIds::Omitted {
            parts.iter_mut().for_each(remove_call_id);
        }
        push_turn(&mut contents, role, "parts", parts);
    }
    let declarations = list_or_null(conversation.tools.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters })
    }));
    let tools = declarations.is_array().then(|| json!([{ "functionDeclarations": declarations }]));
    let system = (!conversation.system.is_empty())
        .then(|| json!({ "parts": [{ "text": conversation.system }] }));
    let schema =
        conversation.output.and_then(|schema| output_schema::reduced(schema, model.dialect.schema));
    let no_calls = json!({ "functionCallingConfig": { "mode": "NONE" } });
    let format = schema.map(
        |schema| json!({ "responseMimeType": "application/json", "responseJsonSchema": schema }),
    );
    record([
        ("systemInstruction", system.into()),
        ("contents", contents.into()),
        ("tools", tools.into()),
        ("toolConfig", when_closing(conversation, no_calls)),
        ("generationConfig", format.into()),
    ])
}

fn remove_call_id(part: &mut Value) {
    for key in ["functionCall", "functionResponse"] {
        if let Some(Value::Object(call)) = part.get_mut(key) {
            call.shift_remove("id");
        }
    }
}

fn inline(media: &Media) -> Value {
    json!({ "inlineData": { "mimeType": media.mime, "data": media.base64 } })
}

/// A call or its response. Only a call that came with an id gets one back.
fn function_part(call: &ToolCall, key: &str, value: Value) -> Value {
    let mut function_part = record([("name", call.name.as_str().into()), (key, value)]);
    if !call.id.is_empty() {
        function_part["id"] = call.id.as_str().into();
    }
    function_part
}

fn assistant(turn: &Turn) -> Vec<Value> {
    if let Value::Array(raw) = &turn.raw {
        return raw.clone();
    }
    let mut parts = Vec::new();
    if !turn.text.is_empty() {
        parts.push(json!({ "text": turn.text }));
    }
    for call in &turn.calls {
        let call = function_part(call, "args", arguments_of(call));
        parts.push(json!({ "functionCall": call, "thoughtSignature": FOREIGN_SIGNATURE }));
    }
    parts
}

#[derive(Default)]
pub(crate) struct Stream {
    counts_reasoning_apart: bool,
    parts: Vec<Value>,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

impl Decoder for Stream {
    fn event(&mut self, chunk: Value, deltas: &mut Deltas) -> Result<Step, Fault> {
        if !chunk["error"].is_null() {
            return Err(Fault::from_body(None, &chunk));
        }
        self.tokens = tokens(&chunk["usageMetadata"], self.counts_reasoning_apart).or(self.tokens);
        let candidate = &chunk["candidates"][0];
        let mut grown = 0;
        for part in items(&candidate["content"]["parts"]) {
            let kind = if part["thought"] == true { DeltaKind::Reasoning } else { DeltaKind::Text };
            deltas.push(kind, text(&part["text"]));
            deltas.count(part.get("functionCall").map_or(0, |call| call.to_string().len()));
            grown += self.add_part(part);
        }
        if let Some(reason) = chunk["promptFeedback"]["blockReason"].as_str() {
            self.stop = Some(Stop::Refused(format!("the prompt was blocked ({reason})")));
        }
        if let Some(reason) = candidate["finishReason"].as_str() {
            self.stop = Some(match reason.trim_start_matches("IMAGE_") {
                "STOP" => Stop::Finished,
                "MAX_TOKENS" | "CONTINUATION" => Stop::Truncated,
                "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
                    Stop::Refused(reason.to_owned())
                }
                _ => Stop::Other(reason.to_owned()),
            });
        }
        Ok(Step::adding(grown))
    }

    fn tokens(&self) -> Option<Tokens> {
        self.tokens
    }

    fn finish(self: Box<Self>) -> (Reply, Option<Stop>) {
        let spoken = self.parts.iter().filter(|part| part["thought"] != true);
        let calls =
            self.parts.iter().filter_map(|part| part.get("functionCall")).map(|call| ToolCall {
                id: text(&call["id"]).to_owned(),
                name: text(&call["name"]).to_owned(),
                arguments: call.get("args").map_or_else(|| "{}".to_owned(), Value::to_string),
            });
        let (text, calls) = (spoken.map(|part| text(&part["text"])).collect(), calls.collect());
        (
            Reply { text, calls, raw: self.parts.into(), tokens: self.tokens, paused: false },
            self.stop,
        )
    }
}

impl Stream {
    pub(crate) fn new(dialect: &Dialect) -> Self {
        Self { counts_reasoning_apart: dialect.counts_reasoning_apart, ..Self::default() }
    }

    /// Plain text joins the text before it. A part with a signature is kept exactly as it came.
    fn add_part(&mut self, part: &Value) -> usize {
        let is_plain =
            |part: &Value| part["text"].is_string() && part.get("thoughtSignature").is_none();
        if !is_plain(part) {
            self.parts.push(part.clone());
            return part.to_string().len();
        }
        let more = text(&part["text"]);
        let last = self
            .parts
            .last_mut()
            .filter(|last| is_plain(last) && last["thought"] == part["thought"]);
        match last.map(|last| &mut last["text"]) {
            Some(Value::String(earlier)) => earlier.push_str(more),
            _ if more.is_empty() => {}
            _ => self.parts.push(part.clone()),
        }
        more.len()
    }
}

fn tokens(usage: &Value, counts_reasoning_apart: bool) -> Option<Tokens> {
    let (output, reasoning) =
        (count(&usage["candidatesTokenCount"]), count(&usage["thoughtsTokenCount"]));
    Some(Tokens {
        input: usage["promptTokenCount"].as_u64()?,
        output: if counts_reasoning_apart { output.saturating_add(reasoning) } else { output },
        reasoning,
        cache_read: count(&usage["cachedContentTokenCount"]),
        ..Tokens::default()
    })
}
