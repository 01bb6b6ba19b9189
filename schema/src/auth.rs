//! `auth.json`: the keys that a person has stored, by provider.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::Environment;
use crate::json::Object;

/// The variable whose value stands in for the file.
pub const CONTENT_VARIABLE: &str = "ZUNO_AUTH_CONTENT";

/// Where the file is.
pub fn path(environment: &Environment) -> Option<PathBuf> {
    Some(environment.xdg_folder("XDG_DATA_HOME", ".local/share")?.join("auth.json"))
}

/// The text is no JSON object. serde's own message is left out, since it may quote a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not a JSON object (line {line}, column {column})")]
#[non_exhaustive]
pub struct Malformed {
    line: usize,
    column: usize,
}

/// What is stored for one provider.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// An entry of type `api`.
    Key(String),
    /// One of type `oauth` or `wellknown`, which zuno cannot use.
    SignIn,
    /// Anything else.
    Invalid,
}

/// The entries, by provider.
pub fn entries(text: &str) -> Result<BTreeMap<String, Entry>, Malformed> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let entries: Object = serde_json::from_str(text)
        .map_err(|error| Malformed { line: error.line(), column: error.column() })?;
    Ok(entries.into_iter().map(|(provider, entry)| (provider, read_entry(&entry))).collect())
}

fn read_entry(entry: &Value) -> Entry {
    match (entry["type"].as_str(), entry["key"].as_str().map(str::trim)) {
        (Some("api"), Some(key)) if !key.is_empty() => Entry::Key(key.to_owned()),
        (Some("oauth" | "wellknown"), _) => Entry::SignIn,
        _ => Entry::Invalid,
    }
}
