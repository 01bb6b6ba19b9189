//! Checks a value against the published schema.

use std::sync::LazyLock;

use jsonschema::error::{TypeKind, ValidationErrorKind as Violation};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;

use crate::outline::SCHEMA;
use crate::raised::invalid_value::Expected;

/// A validator that is generated at build time, because building one at run time takes longer than
/// checking a valid config. It says only yes or no.
#[jsonschema::validator(
    path = "../schema/json/config.schema.json",
    methods = { validate = false, iter_errors = false, evaluate = false }
)]
struct Precompiled;

/// For a layer that has problems. Its errors tell which branch of a choice failed, and how.
static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).expect("the config schema is valid"));

/// Keys, and positions in lists.
pub(super) type Path = Vec<String>;

/// What is wrong with one value.
pub(super) enum Problem {
    UnknownKeys { written: Vec<String>, known: Vec<&'static str> },
    Invalid(Expected),
}

pub(super) fn is_valid(layer: &Value) -> bool {
    Precompiled::is_valid(layer)
}

pub(super) fn problems(layer: &Value) -> Vec<(Path, Problem)> {
    let mut problems = Vec::new();
    if !is_valid(layer) {
        for error in VALIDATOR.iter_errors(layer) {
            explain(&SCHEMA, &error, &mut problems);
        }
    }
    problems
}

fn properties(schema: &'static Value) -> impl Iterator<Item = &'static str> {
    schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str)
}

/// Where in the checked value `error` is.
pub(crate) fn path_of(error: &ValidationError<'_>) -> Path {
    let steps = error.instance_path().as_str().split('/').skip(1);
    steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

/// Turns an error of the validator of `root` into problems that can be worded for people.
pub(super) fn explain(
    root: &'static Value,
    error: &ValidationError<'_>,
    problems: &mut Vec<(Path, Problem)>,
) {
    let expected = match error.kind() {
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } => {
            // The branch that has the right type is the one that the writer meant.
            let meant = context.iter().find(|branch| wrong_types(branch, error).is_none());
            if let Some(branch) = meant {
                for inner in branch {
                    explain(root, inner, problems);
                }
                return;
            }
            Expected::Types(wrong_types(std::slice::from_ref(error), error).unwrap_or_default())
        }
        Violation::AdditionalProperties { unexpected } => {
            let problem = Problem::UnknownKeys {
                written: unexpected.clone(),
                known: properties(enclosing_schema(root, error)).collect(),
            };
            problems.push((path_of(error), problem));
            return;
        }
        Violation::Type { kind } => Expected::Types(types(kind)),
        Violation::Enum { options } => {
            let names = options.as_array().into_iter().flatten().filter_map(Value::as_str);
            Expected::OneOf(names.map(str::to_owned).collect())
        }
        Violation::Minimum { .. } | Violation::Maximum { .. } => {
            let schema = enclosing_schema(root, error);
            Expected::Range { min: schema["minimum"].as_f64(), max: schema["maximum"].as_f64() }
        }
        _ => Expected::Described(
            enclosing_schema(root, error)["description"].as_str().unwrap_or_default(),
        ),
    };
    problems.push((path_of(error), Problem::Invalid(expected)));
}

/// The types that `errors` would have accepted, if they reject the type of `parent`'s value.
fn wrong_types(
    errors: &[ValidationError<'_>],
    parent: &ValidationError<'_>,
) -> Option<Vec<JsonType>> {
    let mut here = errors.iter().filter(|error| error.instance_path() == parent.instance_path());
    here.find_map(|error| match error.kind() {
        Violation::Type { kind } => Some(types(kind)),
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } => {
            let branches = context.iter().map(|branch| wrong_types(branch, parent));
            Some(branches.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    })
}

fn types(kind: &TypeKind) -> Vec<JsonType> {
    match kind {
        TypeKind::Single(only) => vec![*only],
        TypeKind::Multiple(several) => several.iter().collect(),
    }
}

/// The schema that holds the keyword which failed.
fn enclosing_schema(root: &'static Value, error: &ValidationError<'_>) -> &'static Value {
    let pointer = error.schema_path().as_str().rsplit_once('/').map_or("", |(above, _)| above);
    root.pointer(pointer).unwrap_or(&Value::Null)
}
