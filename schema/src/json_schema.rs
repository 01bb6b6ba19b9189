//! The JSON Schemas of the published formats.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::config::Config;
use crate::event::Record;
use crate::plan::Sealed;

/// Describes one layer, so no key is required.
pub fn config() -> Value {
    let mut schema = generate::<Config>();
    // Editors built on the VS Code JSON service read these two.
    schema["allowComments"] = true.into();
    schema["allowTrailingCommas"] = true.into();
    schema
}

pub fn plan() -> Value {
    generate::<Sealed>()
}

pub fn event() -> Value {
    generate::<Record>()
}

fn generate<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(tidy));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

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
