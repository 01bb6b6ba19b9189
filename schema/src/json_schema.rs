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
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(unwrap_description));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Doc comments are wrapped for source code; a tooltip wraps by itself.
pub fn unwrap_description(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
