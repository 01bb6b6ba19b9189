use serde_json::Value;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "const-in-output",
    severity: Severity::Warning,
    summary: "An agent's `output` schema allows only one answer.",
    explanation: "\
        The model sees the schema, and is asked to repair an answer that does not match it. So \
        `\"const\": true` does not test the answer. It tells the model to change an honest `false` \
        to `true`. Let the schema allow both values, and test the value with `assert`, which no \
        model sees. This rule does not report a `const` that distinguishes the branches of a \
        `oneOf`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes().filter(|node| node.runner().is_some()) {
        check_schema(node.output().untyped(), "output", out);
    }
}

/// `path` is the expression for the value that `schema` describes.
fn check_schema(schema: At<'_, Value>, path: &str, out: &mut Findings<'_>) {
    let (constant, choices) =
        (schema.member::<Value>("const"), schema.member::<Vec<Value>>("enum"));
    let only = match Vec::from_iter(choices.items())[..] {
        [only] => only,
        _ => constant,
    };
    if let Some(value) = only.node().and_then(|written| written.to_json()) {
        out.push(
            RULE.report(format!("the schema makes the model say that `{path}` is {value}"))
                .at(only.span(), "the only answer that is accepted")
                .help(format!("allow every honest answer, and add `assert: {path} == {value}`")),
        );
    }
    for (name, property) in schema.member::<Value>("properties").members() {
        check_schema(property, &format!("{path}.{name}"), out);
    }
    if schema.member::<Value>("items").is_object() {
        check_schema(schema.member("items"), &format!("{path}[0]"), out);
    }
}
