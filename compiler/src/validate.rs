//! Checks one layer against the published schema, and marks what fails as faulty.
//!
//! Afterwards the layer deserializes, and no later rule reports the same fault again.

use std::collections::HashSet;
use std::sync::LazyLock;

use jsonschema::error::{TypeKind, ValidationErrorKind as Violation};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Suggestion, suggest};

use crate::findings::MAX_FINDINGS;
use crate::raised::invalid_value::{self, Expected};
use crate::raised::{legacy_key, unknown_key};
use crate::tree::{Kind, Node};

/// A validator that is generated at build time, because building one at run time takes longer than
/// checking a valid config. It says only yes or no.
#[jsonschema::validator(
    path = "../schema/json/config.schema.json",
    methods = { validate = false, iter_errors = false, evaluate = false }
)]
struct Precompiled;

const SCHEMA_TEXT: &str = include_str!("../../schema/json/config.schema.json");
static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(SCHEMA_TEXT).expect("the config schema is JSON"));
/// For a layer that has problems. Its errors tell which branch of a choice failed, and how.
static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).expect("the config schema is valid"));

fn properties(schema: &'static Value) -> impl Iterator<Item = &'static str> {
    schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str)
}

/// Keys, and positions in lists.
type Path = Vec<String>;

/// What is wrong with one value.
enum Problem {
    UnknownKeys { written: Vec<String>, known: Vec<&'static str> },
    Invalid(Expected),
}

/// Reports and removes faults until what is left of `layer` is valid.
pub(crate) fn validate(layer: &mut Node) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    // A misspelt key is read as the key that it resembles, so that faults below it are found in
    // the same run. If its value does not fit that key, the guess was wrong and is dropped quietly.
    let mut guessed: HashSet<Path> = HashSet::new();
    loop {
        legacy_key::replace(layer, &mut findings);
        layer.drop_faulty_items();
        let Some(json) = layer.to_json().filter(|json| !Precompiled::is_valid(json)) else {
            return findings;
        };
        let mut problems = Vec::new();
        for error in VALIDATOR.iter_errors(&json) {
            explain(&error, &mut problems);
        }
        if problems.is_empty() {
            return findings;
        }
        for (path, problem) in problems {
            let Some(node) = layer.get_mut(&path) else { continue };
            match problem {
                Problem::Invalid(_) if matches!(node.kind, Kind::Faulty) => {}
                Problem::Invalid(expected) => {
                    if !guessed.contains(&path) {
                        findings.push(invalid_value::report(&path, node, &expected));
                    }
                    node.kind = Kind::Faulty;
                }
                Problem::UnknownKeys { written, known } => {
                    for key in written {
                        if let Some(meant) =
                            remove_unknown(node, &path, &key, &known, &mut findings)
                        {
                            guessed.insert([path.clone(), vec![meant]].concat());
                        }
                    }
                }
            }
        }
    }
}

/// Takes the unknown `key` out of `object`. If it resembles a known key that the object lacks, the
/// value moves there, and that key is returned.
fn remove_unknown(
    object: &mut Node,
    path: &[String],
    key: &str,
    known: &[&'static str],
    out: &mut Vec<Diagnostic>,
) -> Option<String> {
    let members = object.members_mut()?;
    let value = members.swap_remove(key)?;
    if out.len() > MAX_FINDINGS {
        return None;
    }
    let vacant = suggest(key, known.iter().copied().filter(|known| !members.contains_key(*known)));
    let taken =
        || suggest(key, known.iter().copied()).map(|meant| Suggestion { certain: false, ..meant });
    let meant = vacant.or_else(taken);
    out.push(unknown_key::report(path, key, value.key_span, known, meant));
    let name = vacant?.name.to_owned();
    members.insert(name.clone(), value);
    Some(name)
}

/// Where in the checked value `error` is.
pub(crate) fn path_of(error: &ValidationError<'_>) -> Path {
    let steps = error.instance_path().as_str().split('/').skip(1);
    steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

/// Turns a validator's error into problems that can be worded for people.
fn explain(error: &ValidationError<'_>, problems: &mut Vec<(Path, Problem)>) {
    let expected = match error.kind() {
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } => {
            // The branch that has the right type is the one that the writer meant.
            let meant = context.iter().find(|branch| wrong_types(branch, error).is_none());
            if let Some(branch) = meant {
                for inner in branch {
                    explain(inner, problems);
                }
                return;
            }
            Expected::Types(wrong_types(std::slice::from_ref(error), error).unwrap_or_default())
        }
        Violation::AdditionalProperties { unexpected } => {
            let problem = Problem::UnknownKeys {
                written: unexpected.clone(),
                known: properties(enclosing_schema(error)).collect(),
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
            let schema = enclosing_schema(error);
            Expected::Range { min: schema["minimum"].as_f64(), max: schema["maximum"].as_f64() }
        }
        _ => {
            Expected::Described(enclosing_schema(error)["description"].as_str().unwrap_or_default())
        }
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
fn enclosing_schema(error: &ValidationError<'_>) -> &'static Value {
    let pointer = error.schema_path().as_str().rsplit_once('/').map_or("", |(above, _)| above);
    SCHEMA.pointer(pointer).unwrap_or(&Value::Null)
}
