//! Adjusts the JSON Schemas that are generated from Rust types.

use schemars::Schema;
use serde_json::Value;

/// Undoes what doc comments do to a schema, apart from describing it.
pub(crate) fn tidy(schema: &mut Schema) {
    unwrap_description(schema);
    list_choices(schema);
}

/// An enum whose variants have doc comments becomes a `oneOf` of constants. A plain `enum` gives
/// better errors, and every provider reads it.
fn list_choices(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let names: Option<Vec<Value>> =
        variants.iter().map(|variant| variant.get("const").cloned()).collect();
    if let Some(names) = names {
        schema.ensure_object().shift_remove("oneOf");
        schema.insert("type".to_owned(), "string".into());
        schema.insert("enum".to_owned(), names.into());
    }
}

/// Doc comments are wrapped for source code; a tooltip wraps by itself.
pub fn unwrap_description(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
