//! Reads providers' JSON leniently: a field that is missing or of the wrong type is empty.

use serde_json::Value;
use zuno_schema::json::Object;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends to the string at `key`, and returns how many bytes that added.
pub(crate) fn append(target: &mut Object, key: &str, more: &str) -> usize {
    if let Some(Value::String(text)) = target.get_mut(key) {
        text.push_str(more);
    } else {
        target.insert(key.to_owned(), more.into());
    }
    more.len()
}

/// `null` for an empty list, which leaves the field out of a request.
pub(crate) fn list_or_null(values: impl Iterator<Item = Value>) -> Value {
    let list = Vec::from_iter(values);
    if list.is_empty() { Value::Null } else { list.into() }
}

/// Like `json!` for an object, but it moves its values instead of copying them.
pub(crate) fn record<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The value at a dotted path.
pub(crate) fn at<'a>(object: &'a Object, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = object.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}
