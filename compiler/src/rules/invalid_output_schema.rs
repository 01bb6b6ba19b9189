use jsonschema::error::ValidationErrorKind as Violation;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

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
        let output = node.output();
        if output.is_object()
            && let Some(schema) = output.node().and_then(|schema| schema.to_json())
            && let Err(error) = jsonschema::validator_for(&schema)
        {
            let path = path_of(&error);
            let problem = match (error.kind(), path.last()) {
                (Violation::AnyOf { .. } | Violation::OneOfNotValid { .. }, Some(key)) => {
                    format!("`{key}` cannot be {}", error.instance())
                }
                _ => error.to_string(),
            };
            let id = node.id().text().unwrap_or_default();
            let message =
                format!("the `output` of node `{id}` is not a valid JSON Schema: {problem}");
            let span = output.untyped().follow(&path).span();
            out.push(RULE.report(message).at(span, "here").help(HELP));
        }
    }
}
