use serde_json::Value;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use super::invalid_output_schema::{check_required, problem_of};
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-input-schema",
    severity: Severity::Error,
    summary: "A workflow's input is not a valid JSON Schema, or its `default` does not match it.",
    explanation: "\
        Each input is described by a self-contained JSON Schema. An input without a `default` is \
        required, so do not write `required: true`. An input's name cannot contain `=`, because \
        that character ends the name in `--input NAME=VALUE`.",
};

const HELP: &str =
    r#"write it like `{"type": "string", "default": "main"}`; one without a `default` is required"#;

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let inputs = team.root().workflows().values().flat_map(|workflow| workflow.inputs().entries());
    for (name, schema) in inputs {
        let default = schema.untyped().member::<Value>("default");
        if name.trim().is_empty() || name.contains('=') {
            let finding = RULE.report(format!("an input cannot be called `{name}`"));
            out.push(finding.at(schema.key_span(), "here").help("use letters, digits and `_`"));
        } else if let Some((problem, span)) = problem_of(schema) {
            let finding =
                RULE.report(format!("input `{name}` is not a valid JSON Schema: {problem}"));
            out.push(finding.at(span, "here").help(HELP));
        } else if let Some(value) = default.node().and_then(|written| written.to_json())
            && let Some(schema) = schema.node().and_then(|written| written.to_json())
            && let Ok(validator) =
                jsonschema::options().should_validate_formats(true).build(&schema)
            && let Err(error) = validator.validate(&value)
        {
            let finding = RULE.report(format!("the default of input `{name}` is invalid: {error}"));
            out.push(finding.at(default.span(), "does not match").help("change it, or the schema"));
        } else {
            check_required(&RULE, schema, out);
        }
    }
}
