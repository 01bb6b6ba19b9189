//! Operations on free-form JSON.

use serde::de::{Deserialize, Error};
use serde_json::Value;

/// A JSON object, with its keys in written order.
pub type Object = serde_json::Map<String, Value>;

/// Parsed, a value takes up to a hundred times its text, so a limit on bytes is not enough.
pub const MAX_VALUES: usize = 4_000_000;

/// The earlier name of [`MAX_VALUES`].
#[deprecated = "use `MAX_VALUES`"]
pub const MOST_VALUES: usize = MAX_VALUES;

/// Parses JSON that someone else wrote, unless it holds more than `max_values`.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str, max_values: usize) -> serde_json::Result<T> {
    // A value and its separator take two bytes at least, so a short text needs no count.
    if text.len() > 2 * max_values && punctuation(text).filter(starts_value).count() > max_values {
        return Err(Error::custom(format!("it holds more than the limit of {max_values} values")));
    }
    serde_json::from_str(text)
}

/// How deeply the arrays and objects of a JSON text are nested.
pub fn depth(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for byte in punctuation(text) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn starts_value(byte: &u8) -> bool {
    matches!(byte, b',' | b'[' | b'{')
}

/// The bytes of a JSON text that are outside its strings.
fn punctuation(text: &str) -> impl Iterator<Item = u8> {
    let (mut in_string, mut escaped) = (false, false);
    text.bytes().filter(move |&byte| {
        if byte == b'"' && !escaped {
            in_string = !in_string;
        }
        escaped = byte == b'\\' && !escaped;
        !in_string
    })
}

/// Calls `visit` on each string within `value`, in written order. Keys are not visited.
pub fn for_each_string<'a>(value: &'a mut Value, visit: &mut impl FnMut(&'a mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| for_each_string(member, visit));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Lays `over` on `base`: objects merge deeply, everything else replaces.
pub fn merge(base: &mut Object, over: &Object) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            _ => {
                base.insert(key.clone(), value.clone());
            }
        }
    }
}

/// Whether a double holds `integer` exactly. RFC 8785 rounds any other, so two would share a digest.
pub fn is_exact(integer: i128) -> bool {
    integer as f64 as i128 == integer
}

/// An object that holds `value` at a dotted `path`.
pub fn nested(path: &str, value: Value) -> Object {
    let wrap = |inner, key: &str| Object::from_iter([(key.to_owned(), inner)]).into();
    object(path.rsplit('.').fold(value, wrap))
}

/// The members of `value`, or none if it is not an object.
pub fn object(value: Value) -> Object {
    match value {
        Value::Object(members) => members,
        _ => Object::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_text_does_not() {
        assert!(parse::<Value>("[1, 2, 3]", 3).is_ok() && parse::<Value>("[1, 2, 3]", 2).is_err());
        assert!(parse::<Value>(r#"["a\",[{,\\", "b,,,"]"#, 2).is_ok());
    }
}
