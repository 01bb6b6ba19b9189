//! Operations on free-form JSON.

use serde::de::{Deserialize, Error};
use serde_json::Value;

pub type Object = serde_json::Map<String, Value>;

/// Parsed, a value takes up to a hundred times its text, so a limit on bytes is not enough.
pub const MAX_VALUES: usize = 4_000_000;

/// The earlier name of [`MAX_VALUES`].
#[deprecated = "use `MAX_VALUES`"]
pub const MOST_VALUES: usize = MAX_VALUES;

/// Parses JSON that someone else wrote, unless it holds more than `most_values`.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str, most_values: usize) -> serde_json::Result<T> {
    let (mut in_string, mut escaped) = (false, false);
    let starts_value = |byte: &u8| {
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    if text.len() > 2 * most_values && text.bytes().filter(starts_value).nth(most_values).is_some()
    {
        return Err(Error::custom(format!("it holds more than the limit of {most_values} values")));
    }
    serde_json::from_str(text)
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
