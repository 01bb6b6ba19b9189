//! Checks a value against its JSON Schema, in time that no value can blow up.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};
use zuno_schema::abridge;
use zuno_schema::json::{self, MAX_VALUES, Object};

/// How many of a value's problems are told.
const MAX_PROBLEMS: usize = 8;
/// Of a longer text, only the first problem is looked for.
const MAX_EXAMINED_BYTES: usize = 64 << 10;

/// How a value differs from its schema, in words for a person or a model.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Mismatch(Vec<String>);

/// The JSON in `text`, if it matches `schema`. A problem of the whole is said of `subject`.
pub fn parse(schema: Object, text: &str, subject: &str) -> Result<Value, Mismatch> {
    let value = json::parse(text, MAX_VALUES)
        .map_err(|error| Mismatch(vec![format!("it is not JSON ({error})")]))?;
    check(schema, &value, subject, text.len() <= MAX_EXAMINED_BYTES)?;
    Ok(value)
}

/// Finds the first problem of `value`, or with `wants_all` several.
pub(crate) fn check(
    schema: Object,
    value: &Value,
    subject: &str,
    wants_all: bool,
) -> Result<(), Mismatch> {
    let schema = Value::from(schema);
    let validator = validator_for(&schema).map_err(|error| Mismatch(vec![error.to_string()]))?;
    if validator.is_valid(value) {
        return Ok(());
    }
    // The library builds every error before it yields one. Through references, their number can
    // double with each level of the value.
    if wants_all && !has_references(&schema) {
        let errors = validator.iter_errors(value).take(MAX_PROBLEMS);
        return Err(Mismatch(errors.map(|error| describe(error, subject)).collect()));
    }
    let problem = first_problem(schema, value, subject);
    Err(Mismatch(vec![problem.unwrap_or_else(|| format!("{subject} is not valid"))]))
}

/// Whether values can be checked against `schema`.
pub fn is_schema(schema: &Object) -> bool {
    validator_for(&schema.clone().into()).is_ok()
}

/// The library enforces `format` only under the older drafts, unless it is told to.
fn validator_for(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().should_validate_formats(true).build(schema)
}

fn has_references(schema: &Value) -> bool {
    let text = schema.to_string();
    ["\"$ref\"", "\"$dynamicRef\"", "\"$recursiveRef\""]
        .iter()
        .any(|keyword| text.contains(keyword))
}

fn first_problem(schema: Value, value: &Value, subject: &str) -> Option<String> {
    let mut schema = Schema::try_from(schema).ok()?;
    silence_unions(&mut schema);
    validator_for(schema.as_value())
        .ok()?
        .validate(value)
        .err()
        .map(|error| describe(error, subject))
}

/// Moves each `anyOf` and `oneOf` under an `if`, where it is only tested. Otherwise its error would
/// hold every error of every branch.
fn silence_unions(schema: &mut Schema) {
    transform_subschemas(&mut silence_unions, schema);
    for keyword in ["anyOf", "oneOf"] {
        let Some(branches) = schema.remove(keyword) else { continue };
        if let Value::Array(conditions) = schema.ensure_object().entry("allOf").or_insert(json!([]))
        {
            conditions.push(json!({ "if": { keyword: branches }, "else": false }));
        }
    }
}

fn describe(error: ValidationError<'_>, subject: &str) -> String {
    let path = error.instance_path().as_str();
    let place = if path.is_empty() { subject } else { path };
    if matches!(error.kind(), ValidationErrorKind::FalseSchema) {
        return abridge(&format!("{place} has none of the forms that are allowed there"));
    }
    abridge(&error.masked_with(place.to_owned()).to_string())
}

/// Models like to put JSON in a Markdown code fence.
pub fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    fenced.unwrap_or(text)
}
