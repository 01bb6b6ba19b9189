//! Holds a value of a test to the schema that a real run would hold it to.

use serde_json::Value;
use zuno_diagnostics::Span;
use zuno_schema::abridge;
use zuno_schema::json::Object;

use crate::cursor::At;
use crate::validate::path_of;

/// How `value`, which is written at `at`, differs from `schema`, and where.
pub(super) fn mismatch(
    schema: &Object,
    value: &Value,
    at: At<'_, Value>,
) -> Option<(String, Span)> {
    let schema = Value::from(schema.clone());
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).ok()?;
    let error = validator.validate(value).err()?;
    Some((abridge(&error.to_string()), at.follow(&path_of(&error)).short_span()))
}
