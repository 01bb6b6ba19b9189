//! Prompts, outputs and the texts of errors. They reach a span only through here.

use serde_json::{Value, json};
use zuno_diagnostics::text::shorten;
use zuno_schema::event::{Failure, Input, ToolCall, ToolResult};

use super::otlp::Span;

#[derive(Clone, Copy)]
pub(super) enum Capture {
    Nothing,
    /// So many characters of each text.
    UpTo(usize),
}

impl Capture {
    fn text(self, text: &str) -> Option<String> {
        match self {
            Self::Nothing => None,
            Self::UpTo(limit) => Some(shorten(text, limit)),
        }
    }

    /// An error's message may quote a prompt or an output.
    pub(super) fn fail(self, span: &mut Span, failure: &Failure) {
        let kind = failure.kind.to_string();
        span.fail(&kind, self.text(&failure.message).unwrap_or(kind.clone()));
    }

    pub(super) fn set(self, span: &mut Span, key: &str, text: &str) {
        span.set_if_known(key, self.text(text));
    }

    pub(super) fn input(self, input: &Input) -> Option<Value> {
        if let Self::Nothing = self {
            return None;
        }
        Some(json!({ "role": "user", "parts": [self.part(&input.text())?] }))
    }

    pub(super) fn result(self, call: &ToolCall, result: &ToolResult) -> Option<Value> {
        let response = self.text(&result.text)?;
        let part = json!({ "type": "tool_call_response", "id": call.id, "response": response });
        Some(json!({ "role": "tool", "parts": [part] }))
    }

    pub(super) fn answer(self, text: &str, calls: &[ToolCall], reason: &str) -> Option<Value> {
        let mut parts = vec![self.part(text)?];
        if text.is_empty() {
            parts.clear();
        }
        for ToolCall { id, name, arguments } in calls {
            let text = self.text(arguments)?;
            let arguments = serde_json::from_str(&text).unwrap_or(Value::from(text));
            parts.push(
                json!({ "type": "tool_call", "id": id, "name": name, "arguments": arguments }),
            );
        }
        Some(json!({ "role": "assistant", "parts": parts, "finish_reason": reason }))
    }

    fn part(self, text: &str) -> Option<Value> {
        Some(json!({ "type": "text", "content": self.text(text)? }))
    }
}

/// As JSON text, which every receiver takes.
pub(super) fn set_messages(span: &mut Span, key: &str, messages: impl IntoIterator<Item = Value>) {
    let messages = Vec::from_iter(messages);
    if !messages.is_empty() {
        span.set(key, Value::from(messages).to_string());
    }
}
