//! `--format json`. These types are the published contract; `Diagnostic` is not.

use serde::Serialize;
use serde_json::Value;

use crate::{Diagnostic, Location, Severity, Sources};

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    severity: Severity,
    message: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    help: Option<&'a str>,
    related: Vec<Related<'a>>,
}

#[derive(Serialize)]
struct Related<'a> {
    message: &'a str,
    #[serde(flatten)]
    location: Location,
}

/// Renders the document `{"diagnostics": [...]}`.
pub fn json(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    format!("{:#}\n", serde_json::json!({ "diagnostics": json_list(diagnostics, sources) }))
}

/// The list in that document, for another document to hold.
pub fn json_list(diagnostics: &[Diagnostic], sources: &Sources) -> Value {
    let findings = diagnostics.iter().map(|diagnostic| {
        let start = diagnostic.span().map(|span| sources.start(span));
        let related = diagnostic.labels.iter().skip(1);
        Finding {
            rule: diagnostic.rule.id,
            severity: diagnostic.severity,
            message: &diagnostic.message,
            file: diagnostic.span().map(|span| sources.name(span.file)),
            line: start.as_ref().map(|start| start.line),
            column: start.as_ref().map(|start| start.column),
            help: diagnostic.help.as_deref(),
            related: related
                .map(|label| Related {
                    message: &label.message,
                    location: sources.start(label.span),
                })
                .collect(),
        }
    });
    serde_json::json!(Vec::from_iter(findings))
}
