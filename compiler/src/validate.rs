//! Checks one layer against the published schema, and neutralises what fails.
//!
//! Afterwards the layer deserializes, and each reported fault is marked so that it does not echo.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use jsonschema::error::{TypeKind, ValidationErrorKind as Violation};
use jsonschema::{JsonType, ValidationError, Validator};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Suggestion, suggest};

use crate::rules::invalid_value::{self, Expected};
use crate::rules::{has_room, legacy_key, unknown_key};
use crate::tree::{Kind, Node};

/// Building a validator takes longer than checking a sound config, so this one is built with zuno.
#[jsonschema::validator(
    path = "../schema/json/config.schema.json",
    methods = { validate = false, iter_errors = false, evaluate = false }
)]
struct Precompiled;

const SCHEMA_TEXT: &str = include_str!("../../schema/json/config.schema.json");
static SCHEMA: LazyLock<Value> = LazyLock::new(parsed_schema);
/// For a layer that has faults. Its errors tell which branch of a choice failed, and how.
static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).expect("the config schema is valid"));

fn parsed_schema<T: Deserialize<'static>>() -> T {
    serde_json::from_str(SCHEMA_TEXT).expect("the config schema is JSON")
}

/// The keys that the schema lists for one of its definitions.
pub(crate) fn keys_of(definition: &str) -> impl Iterator<Item = &'static str> + use<> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Outline {
        properties: IndexMap<String, IgnoredAny>,
        definitions: HashMap<String, Outline>,
    }
    static OUTLINE: LazyLock<Outline> = LazyLock::new(parsed_schema);
    OUTLINE
        .definitions
        .get(definition)
        .into_iter()
        .flat_map(|it| it.properties.keys())
        .map(String::as_str)
}

fn properties(schema: &'static Value) -> impl Iterator<Item = &'static str> {
    schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys()).map(String::as_str)
}

type Path = Vec<String>;

enum Fault {
    UnknownKeys { written: Vec<String>, known: Vec<&'static str> },
    Invalid(Expected),
}

pub(crate) fn validate(layer: &mut Node) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    neutralise(layer, &mut findings);
    findings
}

fn neutralise(layer: &mut Node, out: &mut Vec<Diagnostic>) {
    // A misspelt key is read as the key that it resembles, so that faults below it are found in
    // the same run. If its value does not fit that key, the guess was wrong and is dropped quietly.
    let mut guessed: Vec<Path> = Vec::new();
    loop {
        legacy_key::replace(layer, out);
        layer.drop_faulty_items();
        let Some(json) = layer.to_json().filter(|json| !Precompiled::is_valid(json)) else {
            return;
        };
        let mut faults = Vec::new();
        VALIDATOR.iter_errors(&json).for_each(|error| explain(&error, &mut faults));
        if faults.is_empty() {
            return;
        }
        for (path, fault) in faults {
            let Some(node) = layer.get_mut(&path) else { continue };
            match fault {
                Fault::Invalid(_) if matches!(node.kind, Kind::Faulty) => {}
                Fault::Invalid(expected) => {
                    if !guessed.contains(&path) {
                        out.push(invalid_value::report(&path, node, &expected));
                    }
                    node.kind = Kind::Faulty;
                }
                Fault::UnknownKeys { written, known } => {
                    for key in written {
                        let meant = remove_unknown(node, &path, &key, &known, out);
                        guessed.extend(meant.map(|meant| [path.clone(), vec![meant]].concat()));
                    }
                }
            }
        }
    }
}

/// Returns the key under which the value was kept, if any.
fn remove_unknown(
    object: &mut Node,
    path: &[String],
    key: &str,
    known: &[&'static str],
    out: &mut Vec<Diagnostic>,
) -> Option<String> {
    let members = object.members_mut()?;
    let value = members.swap_remove(key)?;
    if !has_room(out) {
        return None;
    }
    let vacant = suggest(key, known.iter().copied().filter(|known| !members.contains_key(*known)));
    let taken =
        || suggest(key, known.iter().copied()).map(|it| Suggestion { certain: false, ..it });
    let meant = vacant.or_else(taken);
    out.push(unknown_key::report(path, key, value.key_span, known, meant));
    let name = vacant?.name.to_owned();
    members.insert(name.clone(), value);
    Some(name)
}

pub(crate) fn path_of(error: &ValidationError<'_>) -> Path {
    let steps = error.instance_path().as_str().split('/').skip(1);
    steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

fn explain(error: &ValidationError<'_>, faults: &mut Vec<(Path, Fault)>) {
    let expected = match error.kind() {
        Violation::AnyOf { context } | Violation::OneOfNotValid { context } => {
            // The branch that has the right type is the one that the writer meant.
            let meant = context.iter().find(|branch| wrong_types(branch, error).is_none());
            match meant {
                Some(branch) => return branch.iter().for_each(|inner| explain(inner, faults)),
                None => Expected::Types(
                    wrong_types(std::slice::from_ref(error), error).unwrap_or_default(),
                ),
            }
        }
        Violation::AdditionalProperties { unexpected } => {
            let fault = Fault::UnknownKeys {
                written: unexpected.clone(),
                known: properties(enclosing_schema(error)).collect(),
            };
            return faults.push((path_of(error), fault));
        }
        Violation::Type { kind } => Expected::Types(types(kind)),
        Violation::Enum { options } => {
            let names = options.as_array().into_iter().flatten().filter_map(Value::as_str);
            Expected::OneOf(names.map(str::to_owned).collect())
        }
        Violation::Minimum { .. } | Violation::Maximum { .. } => {
            let schema = enclosing_schema(error);
            Expected::Range { least: schema["minimum"].as_f64(), most: schema["maximum"].as_f64() }
        }
        _ => {
            Expected::Described(enclosing_schema(error)["description"].as_str().unwrap_or_default())
        }
    };
    faults.push((path_of(error), Fault::Invalid(expected)));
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
