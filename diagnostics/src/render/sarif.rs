//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::message::message_with_help;
use crate::{Diagnostic, Label, Sources};

/// Renders a log of one run. Files under `root`, the top of the checkout, get relative addresses.
pub fn sarif(diagnostics: &[Diagnostic], sources: &Sources, root: &Path) -> String {
    let rules: BTreeMap<_, _> =
        diagnostics.iter().map(|Diagnostic { rule, .. }| (rule.id, *rule)).collect();
    let rules = rules.values().map(|rule| {
        json!({
            "id": rule.id,
            "shortDescription": { "text": escape(rule.summary) },
            "help": { "text": escape(rule.explanation) },
            "defaultConfiguration": { "level": rule.severity.name() },
        })
    });
    let results = diagnostics.iter().map(|diagnostic| {
        let locate = |(id, label)| location(id, label, sources, root);
        let mut locations = diagnostic.labels.iter().enumerate().map(locate);
        json!({
            "ruleId": diagnostic.rule.id,
            "level": diagnostic.severity.name(),
            "message": { "text": escape(&message_with_help(diagnostic, "\n")) },
            "locations": [locations.next().unwrap_or_else(|| whole_config(sources, root))],
            "relatedLocations": Vec::from_iter(locations),
        })
    });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "zuno",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            } },
            "columnKind": "unicodeCodePoints",
            "results": Vec::from_iter(results),
        }],
    });
    format!("{log:#}\n")
}

/// Code scanning refuses a whole log if one result has no location. So a finding that marks nothing
/// goes to the top of the project's first file, or to the file that the project lacks.
fn whole_config(sources: &Sources, root: &Path) -> Value {
    let first = sources.files().find_map(|(_, path)| path.starts_with(root).then_some(path));
    let uri = uri(&first.map_or_else(|| root.join("zuno.json"), Path::to_owned), root);
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 1 } } })
}

fn uri(path: &Path, root: &Path) -> String {
    let address = Url::from_file_path(path).map(String::from).unwrap_or_default();
    let base = Url::from_directory_path(root).map(String::from).unwrap_or_default();
    // A colon in a relative address would read as the end of a scheme.
    address.strip_prefix(&base).map_or(address.clone(), |rest| rest.replace(':', "%3A"))
}

fn location(id: usize, label: &Label, sources: &Sources, root: &Path) -> Value {
    let (start, end) = (sources.start(label.span), sources.end(label.span));
    let path = sources.path(label.span.file).map_or_else(|| root.join(&start.file), Path::to_owned);
    let uri = uri(&path, root);
    json!({
        "id": id,
        "message": { "text": escape(&label.message) },
        "physicalLocation": {
            "artifactLocation": { "uri": uri },
            "region": {
                "startLine": start.line,
                "startColumn": start.column,
                "endLine": end.line,
                "endColumn": end.column,
            },
        },
    })
}

/// In a SARIF message, braces are placeholders and brackets are links.
fn escape(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")
}
