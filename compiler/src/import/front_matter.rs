//! Front matter as other programs take it, which is often not quite YAML.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_diagnostics::{Diagnostic, FileId};
use zuno_schema::json::Object;

use crate::parse;
use crate::raised::invalid_value;

const DESCRIPTION: &str = "description";

/// The words that start a line of an example in a description, and look like keys.
const SPEAKERS: [&str; 6] = ["assistant", "commentary", "context", "example", "examples", "user"];

/// Each key costs a parse of its own.
const MAX_KEYS: usize = 200;

/// The keys and the body, or why they cannot be told.
pub(super) fn read(file: FileId, text: &str) -> Result<(Object, String), Box<Diagnostic>> {
    let mut faults = Vec::new();
    let strict = parse::markdown(file, text, &mut faults);
    if let Some(markdown) = strict
        && faults.is_empty()
        && let Some(Value::Object(keys)) = markdown.front.to_json()
        && !keys.keys().any(|key| is_speaker(key) && key != "context")
    {
        return Ok((keys, markdown.body));
    }
    let cause = || {
        let no_keys = || invalid_value::RULE.report("its front matter has no keys");
        Box::new(faults.into_iter().next().unwrap_or_else(no_keys))
    };
    let mut lines = text.trim_start().lines();
    let is_fence = |line: &&str| line.trim_end() == "---";
    if !lines.next().as_ref().is_some_and(is_fence) || !lines.clone().any(|line| is_fence(&line)) {
        return Err(cause());
    }
    let entries = entries(lines.by_ref().take_while(|line| !is_fence(line))).ok_or_else(cause)?;
    let keys =
        entries.into_iter().map(|(key, written)| (key.to_owned(), value_of(file, key, &written)));
    Ok((keys.collect(), Vec::from_iter(lines).join("\n").trim().to_owned()))
}

/// Each key at the margin, with all that follows its colon. It is `None` if a key comes twice, or
/// a line belongs to none.
fn entries<'a>(lines: impl Iterator<Item = &'a str>) -> Option<IndexMap<&'a str, String>> {
    let mut entries: IndexMap<&str, String> = IndexMap::new();
    for line in lines.filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let in_description = entries.last().is_some_and(|(key, _)| *key == DESCRIPTION);
        let entry = line
            .split_once(':')
            .map(|(key, rest)| (key.trim_end().trim_matches(['"', '\'']), rest));
        match entry {
            Some((key, rest)) if is_key(key) && !(in_description && is_speaker(key)) => {
                if entries.insert(key, rest.to_owned()).is_some() || entries.len() > MAX_KEYS {
                    return None;
                }
            }
            _ => entries.last_mut()?.1.extend(["\n", line]),
        }
    }
    Some(entries)
}

fn is_key(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

fn is_speaker(key: &str) -> bool {
    SPEAKERS.contains(&key.to_lowercase().as_str())
}

/// Parses the value of one key as YAML, or else takes it as plain text.
fn value_of(file: FileId, key: &str, written: &str) -> Value {
    let (entry, mut faults) = (format!("{key}:{written}"), Vec::new());
    let parsed =
        parse::yaml(file, &entry, 0..entry.len(), &mut faults).and_then(|tree| tree.to_json());
    match parsed {
        Some(Value::Object(mut only)) if faults.is_empty() && only.len() == 1 => {
            only.shift_remove(key).unwrap_or_default()
        }
        _ => written.trim().into(),
    }
}
