use jsonschema::error::ValidationErrorKind as Violation;
use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::NodeExt;
use crate::validate::path_of;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-output-schema",
    severity: Severity::Error,
    summary: "A node's `output` is not a valid JSON Schema.",
    explanation: "\
        The schema is sent to the model and checked against its answer, so it must be valid and \
        complete in itself: a `$ref` cannot name a file or an address.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (node, at) in team.nodes() {
        let Some(schema) = &node.output else { continue };
        if let Err(error) = jsonschema::validator_for(&schema.clone().into()) {
            let path = path_of(&error);
            let problem = match (error.kind(), path.last()) {
                (Violation::AnyOf { .. } | Violation::OneOfNotValid { .. }, Some(key)) => {
                    format!("`{key}` cannot be {}", error.instance())
                }
                _ => error.to_string(),
            };
            out.push(
                RULE.report(format!("the `output` of node `{}` is not a valid JSON Schema: {problem}", node.id()))
                    .at(at.key("output").path(&path).span(), "here")
                    .help(r#"write it like `{"type": "object", "properties": {"ok": {"type": "boolean"}}}`"#),
            );
        }
    }
}
