use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind as Violation;
use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, Span, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::json::Object;

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::validate::{for_each_schema, path_of};

pub(crate) static RULE: Rule = Rule {
    id: "invalid-output-schema",
    severity: Severity::Error,
    summary: "A node's `output` is not a valid JSON Schema.",
    explanation: "\
        zuno sends the schema to the model, and checks the model's answer against it. The schema \
        must therefore be valid and self-contained, so a `$ref` cannot name a file or a URL. Each \
        name in `required` must be one of the `properties` of the same object.",
};

/// How many properties a name is compared with. It keeps the search linear.
const MAX_COMPARED: usize = 256;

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
        } else {
            check_required(&RULE, node.output(), out);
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
    Some((problem, at.untyped().follow(&path).short_span()))
}

/// Reports under `rule` each name in a `required` that the `properties` beside it lack.
pub(super) fn check_required(rule: &'static Rule, at: At<'_, Object>, out: &mut Findings<'_>) {
    let Some(top) = at.node() else { return };
    for_each_schema(top, &mut |path, schema| {
        let schema = At::<Value>::root(schema);
        let properties = schema.member::<Object>("properties");
        // These keywords declare properties too.
        let others = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"];
        let is_complete = !others.iter().any(|keyword| schema.member::<Value>(keyword).is_set());
        // A branch may require what the schema around it declares.
        let branches = ["allOf", "anyOf", "oneOf", "if", "then", "else", "not"];
        let last_key = path.iter().rfind(|step| step.parse::<usize>().is_err());
        let is_branch = last_key.is_some_and(|key| branches.contains(&key.as_str()));
        let has_free_keys = schema.member::<Value>("additionalProperties").is_object();
        if !properties.is_object() || !is_complete || is_branch || has_free_keys {
            return;
        }
        let required = schema.member::<Vec<String>>("required");
        let declared = || properties.members().map(|(name, _)| name);
        let listed = HashSet::<&str>::from_iter(required.texts().map(|(name, _)| name));
        for (name, span) in required.texts() {
            if properties.untyped().member::<Value>(name).is_set() || !out.has_room() {
                continue;
            }
            let optional = declared().filter(|name| !listed.contains(name));
            let meant = suggest(name, optional.take(MAX_COMPARED));
            let is_closed = schema.member::<bool>("additionalProperties").get() == Some(false);
            let severity =
                if meant.is_some() || is_closed { Severity::Error } else { Severity::Warning };
            out.push(
                rule.report(format!("`{name}` is required, and is not one of the `properties`"))
                    .severity(severity)
                    .at(span, "not declared")
                    .help(format!("the properties are {}", quoted(declared())))
                    .did_you_mean(name, meant),
            );
        }
    });
}
