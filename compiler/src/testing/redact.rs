//! Takes what looks like a credential out of a value that is going into a test.

use serde_json::Value;
use zuno_schema::mask::{Mask, WITHHELD};
use zuno_schema::secret::is_secret_name;

use crate::secrets::find_in_text;

/// A tool refuses to write the journal's own mark, so a test has another.
const MARK: &str = "[masked]";

/// A shorter word under a name such as `key` is more likely an id or a choice.
const MIN_SECRET_BYTES: usize = 8;

/// Masks the credentials that `known` has, those that have a well-known shape, and the values of
/// names such as `token`. Returns how many texts that changed.
pub fn redact(value: &mut Value, known: &Mask) -> usize {
    match value {
        Value::String(text) => usize::from(redact_text(text, known)),
        Value::Array(items) => items.iter_mut().map(|item| redact(item, known)).sum(),
        Value::Object(members) => {
            let redact_member = |(name, member): (&String, &mut Value)| {
                if is_secret_name(name) && member.as_str().is_some_and(could_be_a_secret) {
                    *member = MARK.into();
                    return 1;
                }
                redact(member, known)
            };
            members.iter_mut().map(redact_member).sum()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

fn could_be_a_secret(text: &str) -> bool {
    text.len() >= MIN_SECRET_BYTES && !text.contains(' ')
}

fn redact_text(text: &mut String, known: &Mask) -> bool {
    let mut masked = text.clone();
    known.text(&mut masked);
    let masked = masked.replace(WITHHELD, MARK);
    let mut ranges = find_in_text(&masked);
    ranges.sort_by_key(|range| range.start);
    let (mut result, mut end) = (String::new(), 0);
    for range in ranges {
        if range.start >= end {
            result += &masked[end..range.start];
            result += MARK;
        }
        end = end.max(range.end);
    }
    result += &masked[end..];
    std::mem::replace(text, result) != *text
}
