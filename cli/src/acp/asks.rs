//! An ask as a request to the client, and the client's response as its answer.

use serde_json::{Value, json};
use zuno_executor::state::{PRIMARY, RunState};
use zuno_executor::{Answer, Ask};
use zuno_schema::json::Object;

use super::calls;
use crate::asking::Asking;

const ONCE: &str = "once";
const ALWAYS: &str = "always";

/// The method and the parameters, apart from the session's id. `number` is new with each request.
pub(super) fn request(
    asking: &Asking,
    state: Option<&RunState>,
    number: u64,
) -> (&'static str, Value) {
    let ask = &asking.ask;
    let id = match &ask.call {
        Some(call) => calls::id(&call.session, call.number),
        None => format!("ask-{number}"),
    };
    if !ask.questions.is_empty() {
        return ("elicitation/create", form(ask, &id));
    }
    let mut content = Vec::from_iter(ask.edits.iter().map(|edit| {
        let (path, new) = (edit.path.to_string_lossy(), edit.new.as_deref().unwrap_or_default());
        json!({ "type": "diff", "path": path, "oldText": edit.old, "newText": new })
    }));
    if content.is_empty() {
        let lines = Vec::from_iter(asking.body(state).into_iter().map(|(_, line)| line));
        if !lines.is_empty() {
            content.push(calls::output(&lines.join("\n")));
        }
    }
    let option = |id, name: &str, kind| json!({ "optionId": id, "name": name, "kind": kind });
    let mut options = vec![option(ONCE, "Allow once", "allow_once")];
    if let Some(grant) = &ask.always {
        options.push(option(
            ALWAYS,
            &format!("Always for this run: {}", grant.scope),
            "allow_always",
        ));
    }
    options.push(option("reject", "Reject", "reject_once"));
    let kind = calls::kind(ask.tool.parse().ok());
    let mut params = json!({
        "toolCall": { "toolCallId": id, "title": asking.question(), "kind": kind, "content": content },
        "options": options,
    });
    if let Some(call) = ask.call.as_ref().filter(|call| call.session.as_str() != PRIMARY) {
        params["_meta"] = json!({ "zuno": { "childSessionId": call.session } });
    }
    ("session/request_permission", params)
}

/// Each question has a field for its options, and one for a person's own words.
fn form(ask: &Ask, call: &str) -> Value {
    let mut fields = Object::new();
    for (index, inquiry) in ask.questions.iter().enumerate() {
        let mut own_words = json!({ "type": "string", "title": inquiry.question });
        if !inquiry.options.is_empty() {
            let labels = Vec::from_iter(inquiry.options.iter().map(|option| &option.label));
            let mut field = match inquiry.multiple {
                Some(true) => {
                    json!({ "type": "array", "items": { "type": "string", "enum": labels } })
                }
                _ => json!({ "type": "string", "enum": labels }),
            };
            let meanings = inquiry.options.iter().filter(|option| !option.description.is_empty());
            let meanings =
                meanings.map(|option| format!("{}: {}", option.label, option.description));
            field["description"] = Vec::from_iter(meanings).join("\n").into();
            field["title"] = std::mem::replace(&mut own_words["title"], "Another answer".into());
            fields.insert(format!("choice{}", index + 1), field);
        }
        fields.insert(format!("text{}", index + 1), own_words);
    }
    json!({
        "mode": "form",
        "toolCallId": call,
        "message": format!("`{}` has a question.", ask.agent),
        "requestedSchema": { "type": "object", "properties": fields },
    })
}

/// Reads the client's response. Anything unexpected denies. `None` means that the turn is cancelled.
pub(super) fn answer(ask: &Ask, result: &Value) -> Option<Answer> {
    if result["action"] == "accept" && !ask.questions.is_empty() {
        let reply = |number| {
            let given =
                ["choice", "text"].map(|field| &result["content"][format!("{field}{number}")]);
            let values = given.into_iter().flat_map(|value| {
                value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
            });
            values
                .filter_map(Value::as_str)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
                .collect()
        };
        return Some(Answer::Replies((1..=ask.questions.len()).map(reply).collect()));
    }
    let outcome = &result["outcome"];
    match (outcome["outcome"].as_str(), outcome["optionId"].as_str()) {
        (Some("cancelled"), _) => None,
        (Some("selected"), Some(ONCE)) => Some(Answer::Allow),
        (Some("selected"), Some(ALWAYS)) => Some(Answer::AllowAlways),
        // The client failed, so no person has said anything.
        _ if result.is_null() => Some(Answer::Unattended),
        _ => Some(Answer::Deny(None)),
    }
}
