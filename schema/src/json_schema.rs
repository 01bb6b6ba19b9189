//! The JSON Schemas of the published formats.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::config::Config;
use crate::event::{Delta, Record};
use crate::plan::Sealed;
use crate::test::TestFile;
use crate::tidy::tidy;
pub use crate::tidy::unwrap_description;

/// Describes one layer, so no key is required.
pub fn config() -> Value {
    let mut schema = generate::<Config>();
    // Editors built on the VS Code JSON service read these two.
    schema["allowComments"] = true.into();
    schema["allowTrailingCommas"] = true.into();
    schema
}

/// Describes a plan file.
pub fn plan() -> Value {
    generate::<Sealed>()
}

/// Describes a file of `.zuno/test/`.
pub fn test() -> Value {
    generate::<TestFile>()
}

/// Describes one line of a run's JSON output: a record, or a delta.
pub fn event() -> Value {
    let mut schema = generate::<Record>();
    let is_delta = json!({ "type": "string", "const": "delta" });
    let inline = settings().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut delta = inline.into_generator().into_root_schema_for::<Delta>().to_value();
    delta["properties"]["type"] = is_delta.clone();
    if let Some(events) = schema["oneOf"].as_array_mut() {
        events.push(delta);
    }
    // Only records have `seq` and `time`.
    schema["else"] = json!({ "required": schema["required"].take() });
    schema["if"] = json!({ "properties": { "type": is_delta } });
    schema["required"] = json!(["type"]);
    schema
}

fn generate<T: JsonSchema>() -> Value {
    settings().into_generator().into_root_schema_for::<T>().to_value()
}

fn settings() -> SchemaSettings {
    SchemaSettings::draft07().with_transform(RecursiveTransform(tidy))
}
