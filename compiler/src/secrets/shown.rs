//! Shows a setting to a person who decides whether to trust it.
//!
//! It masks less than an excerpt does, since a mask must not hide what a command would do.

use serde_json::Value;
use zuno_schema::template::has_reference;

use super::in_text::PASSWORD;
use super::literals::KEY_SHAPE;
use super::purpose::Purpose;
use crate::written::MASK;

/// The value at `path` as JSON, without the credentials that it spells out.
pub(crate) fn shown(path: &[&str], value: &Value) -> String {
    masked(path, value).to_string()
}

/// `text` without the passwords of its addresses, and the words that are shaped like a key.
pub(crate) fn shown_text(text: &str) -> String {
    let text = PASSWORD.replace_all(text, format!("://{MASK}@"));
    KEY_SHAPE.replace_all(&text, MASK).into_owned()
}

fn masked(path: &[&str], value: &Value) -> Value {
    match value {
        Value::String(text) => {
            let is_one_word = !has_reference(text) && !text.contains(char::is_whitespace);
            let is_credential = is_one_word && Purpose::of(path) == Purpose::Credential;
            if is_credential { MASK.into() } else { shown_text(text).into() }
        }
        Value::Array(items) => items.iter().map(|item| masked(path, item)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.clone(), masked(&[path, &[key]].concat(), member)))
            .collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}
