//! Checks a test's file against its published schema.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde::Deserialize;
use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, suggest};
use zuno_schema::test::TestFile;

use super::violations::{Problem, explain};
use crate::findings::MAX_FINDINGS;
use crate::raised::{invalid_value, unknown_key};
use crate::tree::{Node, joined};

#[jsonschema::validator(
    path = "../schema/json/test.schema.json",
    methods = { validate = false, iter_errors = false, evaluate = false }
)]
struct Precompiled;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../schema/json/test.schema.json"))
        .expect("the test schema is JSON")
});

static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).expect("the test schema is valid"));

/// The test that `tree` holds, unless it has a fault of form.
pub(crate) fn validate_test(tree: &Node, out: &mut Vec<Diagnostic>) -> Option<TestFile> {
    let json = tree.to_json()?;
    if !json.is_object() {
        let finding = invalid_value::RULE.report("a test must be an object");
        out.push(finding.at(tree.short_span(), "here").help("put each test in a file of its own"));
        return None;
    }
    if Precompiled::is_valid(&json) {
        let unreadable = |error: serde_json::Error| {
            out.push(invalid_value::RULE.report(error.to_string()).at(tree.short_span(), "here"));
        };
        return TestFile::deserialize(json).map_err(unreadable).ok();
    }
    let mut problems = Vec::new();
    for error in VALIDATOR.iter_errors(&json).take(MAX_FINDINGS) {
        explain(&SCHEMA, &error, &mut problems);
    }
    for (path, problem) in problems {
        match problem {
            Problem::Invalid(expected) => {
                out.extend(
                    tree.get(&path).map(|node| invalid_value::report(&path, node, &expected)),
                );
            }
            Problem::UnknownKeys { written, known } => {
                for key in written.iter().take(MAX_FINDINGS) {
                    out.extend(unknown(tree, &path, key, &known));
                }
            }
        }
    }
    None
}

fn unknown(tree: &Node, object: &[String], key: &str, known: &[&str]) -> Option<Diagnostic> {
    let span = tree.get(&joined(object, &[key]))?.key_span;
    let is_vacant = |name: &&str| tree.get(&joined(object, &[name])).is_none();
    let finding =
        unknown_key::RULE.report(format!("unknown key `{key}`")).at(span, "not a known key");
    let meant = suggest(key, known.iter().copied().filter(is_vacant));
    Some(finding.help(format!("the keys here are {}", quoted(known))).did_you_mean(key, meant))
}
