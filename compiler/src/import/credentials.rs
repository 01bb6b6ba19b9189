//! Keeps credentials out of the new config. It is likely to be committed, though the old one may
//! not have been.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use zuno_schema::template::has_reference;

use super::reader::Reader;
use crate::names::is_variable_name;
use crate::{parse, secrets};

/// A credential within a longer value, such as a connection string, or an address that is one.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)bearer \S{8}|(password|pwd|secret|token|key)=\S|hooks\.slack\.com|/webhooks?/")
        .expect("the pattern is valid")
});

/// `config`, which is to be written to `file`, with a variable in place of each credential.
pub(super) fn replaced(reader: &mut Reader<'_>, file: &str, mut config: Value) -> Value {
    let mut variables = Vec::new();
    let servers = config
        .get_mut("mcp")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut());
    for (name, value) in
        servers.filter_map(|server| server.get_mut("environment")?.as_object_mut()).flatten()
    {
        let is_secret =
            value.as_str().is_some_and(|text| !has_reference(text) && EMBEDDED.is_match(text));
        if is_secret && is_variable_name(name) {
            *value = format!("{{env:{name}}}").into();
            variables.push(name.clone());
        }
    }
    let sources = &mut reader.disk.sources;
    let text = sources.add(file.to_owned(), None, config.to_string());
    let Some(mut tree) = parse::json(text, sources.text(text), &mut Vec::new()) else {
        return json!({});
    };
    variables.extend(secrets::extract(&mut tree).into_keys());
    for variable in variables {
        reader.note(file, format!("a value with a credential is not copied; put all of it in the variable `{variable}`"));
    }
    tree.to_json().unwrap_or_default()
}
