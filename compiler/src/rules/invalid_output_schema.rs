use jsonschema::error::ValidationErrorKind as Violation;
use serde_json::Value;
use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::json::Object;

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::validate::path_of;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-output-schema",
    severity: Severity::Error,
    summary: "A node's `output` is not a valid JSON Schema.",
    explanation: "\
        The schema is sent to the model and checked against its answer, so it must be valid and \
        complete in itself: a `$ref` cannot name a file or an address.",
};

const HELP: &str =
    r#"write it like `{"type": "object", "properties": {"ok": {"type": "boolean"}}}`"#;

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes() {
        if let Some((problem, span)) = problem_of(node.output()) {
            let message = format!(
                "the `output` of node `{}` is not a valid JSON Schema: {problem}",
                node.name()
            );
            out.push(RULE.report(message).at(span, "here").help(HELP));
        }
    }
}

/// Why the object at `at` is no valid JSON Schema, and where.
pub(super) fn problem_of(at: At<'_, Object>) -> Option<(String, Span)> {
    let schema = at.node()?.to_json().filter(Value::is_object)?;
    let error = jsonschema::validator_for(&schema).err()?;
    let path = path_of(&error);
    let problem = match (error.kind(), path.last()) {
        (Violation::AnyOf { .. } | Violation::OneOfNotValid { .. }, Some(key)) => {
            format!("`{key}` cannot be {}", error.instance())
        }
        _ => error.to_string(),
    };
    Some((problem, at.untyped().follow(&path).span()))
}
