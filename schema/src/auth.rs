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

/// The key of each entry of type `api`. Entries of other types are sign-ins, which zuno cannot use.
pub fn api_keys(text: &str) -> Result<BTreeMap<String, String>, Malformed> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let entries: Object = serde_json::from_str(text)
        .map_err(|error| Malformed { line: error.line(), column: error.column() })?;
    let mut keys = BTreeMap::new();
    for (provider, entry) in entries {
        if entry["type"] == "api"
            && let Value::String(key) = &entry["key"]
            && !key.trim().is_empty()
        {
            keys.insert(provider, key.trim().to_owned());
        }
    }
    Ok(keys)
}
