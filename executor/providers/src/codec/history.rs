//! Steps that several APIs share when they encode a history.

use serde_json::{Value, json};
use zuno_schema::event::ToolCall;
use zuno_schema::json::{MAX_VALUES, Object, parse};

use crate::conversation::Conversation;
use crate::json::record;

/// A call's arguments for replay. Servers refuse a history that holds malformed ones.
pub(super) fn arguments_of(call: &ToolCall) -> Value {
    parse::<Object>(&call.arguments, MAX_VALUES).unwrap_or_default().into()
}

/// Adds `parts` to the last turn if it has the same role, since roles must alternate.
pub(super) fn push_turn(turns: &mut Vec<Value>, role: &str, key: &str, parts: Vec<Value>) {
    let same_role = turns.last_mut().filter(|last| last["role"] == role);
    match same_role.and_then(|last| last[key].as_array_mut()) {
        Some(earlier) => earlier.extend(parts),
        None => turns.push(record([("role", role.into()), (key, parts.into())])),
    }
}

/// Marks a block as the end of a prefix to cache.
pub(super) fn mark_for_caching(block: &mut Value) {
    block["cache_control"] = json!({ "type": "ephemeral" });
}

/// `choice` if the request lists tools that may not be called, and otherwise `null`.
pub(super) fn when_closing(conversation: Conversation<'_>, choice: Value) -> Value {
    if conversation.is_closing && !conversation.tools.is_empty() { choice } else { Value::Null }
}
