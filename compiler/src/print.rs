//! Spells values as a person would write them into a config file.

use serde_json::Value;

/// JSON on one line, with a space after each comma and colon.
pub(crate) fn json_line(value: &Value) -> String {
    line(value, |text| Value::from(text).to_string())
}

/// YAML on one line.
pub(crate) fn yaml_line(value: &Value) -> String {
    line(value, |text| if is_plain(text) { text.to_owned() } else { json_line(&text.into()) })
}

/// What follows the colon of a YAML key on a line with this `indent`. An object becomes a block.
pub(crate) fn yaml_after_key(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(members) if !members.is_empty() => {
            let margin = " ".repeat(indent + 2);
            let member = |(key, value): (&String, &Value)| {
                let key = yaml_line(&key.as_str().into());
                format!("\n{margin}{key}:{}", yaml_after_key(value, indent + 2))
            };
            members.iter().map(member).collect()
        }
        other => format!(" {}", yaml_line(other)),
    }
}

/// The same, on one line if that is short, and otherwise as a block, a list too.
pub(crate) fn yaml_block(value: &Value, indent: usize) -> String {
    const MAX_COLUMNS: usize = 72;
    let (short, margin) = (yaml_line(value), " ".repeat(indent + 2));
    match value {
        _ if short.len() <= MAX_COLUMNS => format!(" {short}"),
        Value::Array(items) => {
            let item = |item| format!("\n{margin}- {}", yaml_block(item, indent + 2).trim_start());
            items.iter().map(item).collect()
        }
        Value::Object(members) => {
            let member = |(key, value): (&String, &Value)| {
                format!(
                    "\n{margin}{}:{}",
                    yaml_line(&key.as_str().into()),
                    yaml_block(value, indent + 2)
                )
            };
            members.iter().map(member).collect()
        }
        _ => format!(" {short}"),
    }
}

fn line(value: &Value, string: fn(&str) -> String) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|item| line(item, string))).join(", "))
        }
        Value::Object(members) if !members.is_empty() => {
            let member = |(key, value): (&String, &Value)| {
                format!("{}: {}", string(key), line(value, string))
            };
            format!("{{ {} }}", Vec::from_iter(members.iter().map(member)).join(", "))
        }
        other => other.to_string(),
    }
}

/// Whether YAML reads `text` without quotes as that same string, in a block and in braces.
pub(crate) fn is_plain(text: &str) -> bool {
    const NO_STRINGS: [&str; 3] = ["true", "false", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || " _-./*".contains(letter))
        && !NO_STRINGS.contains(&text.to_lowercase().as_str())
        && text.parse::<f64>().is_err()
}
