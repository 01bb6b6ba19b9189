//! The view of the merged config, and the masking of credentials in any view.

use serde_json::Value;
use zuno_diagnostics::Sources;
use zuno_schema::config::fields::*;
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::has_reference;

use super::views::{ConfigView, Setting};
use crate::key_path::KeyPath;
use crate::names::is_variable_name;
use crate::tree::Node;
use crate::written::{MASK, Written};

pub(super) fn view(written: &Written, sources: &Sources) -> ConfigView {
    let files = written.layers.iter().map(|layer| layer.origin.file);
    // The layer of the flags is always there, even when none was given.
    let used = files.filter(|file| *file != written.flags_file || !sources.text(*file).is_empty());
    let mut values = Vec::new();
    add_settings(written, sources, &mut Vec::new(), &written.tree, &mut values);
    ConfigView { layers: used.map(|file| sources.name(file).to_owned()).collect(), values }
}

/// Adds a setting for each scalar, list and empty object at or below `node`.
fn add_settings<'a>(
    written: &Written,
    sources: &Sources,
    path: &mut Vec<&'a str>,
    node: &'a Node,
    settings: &mut Vec<Setting>,
) {
    if let Some(members) = node.members()
        && !members.is_empty()
    {
        for (key, member) in members {
            path.push(key);
            add_settings(written, sources, path, member, settings);
            path.pop();
        }
    } else if let (Some(key), Some(mut value)) = (path.last(), node.to_json()) {
        mask(written, key, &mut value);
        settings.push(Setting {
            key: path.join("."),
            value,
            origin: sources.start(node.span),
            shadowed: node.shadowed.iter().map(|span| sources.start(*span)).collect(),
        });
    }
}

/// Hides the credentials in `value`, which is written under `key`.
pub(super) fn mask(written: &Written, key: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_credential(key, text) => *text = MASK.to_owned(),
        Value::String(text) => *text = written.inlined.mask(std::mem::take(text)),
        Value::Array(items) => {
            for item in items {
                mask(written, key, item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                mask(written, key, member);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn is_credential(key: &str, text: &str) -> bool {
    let replaces_a_literal = text.contains("{env:ZUNO_SECRET_");
    // `env` takes the names of variables, so anything else there is probably the key itself.
    let is_misplaced = key == KeyPath::ROOT.provider().any().env().key() && !is_variable_name(text);
    replaces_a_literal || is_misplaced || (is_secret_name(key) && !has_reference(text))
}
