//! A tool's schema and its parser both come from one Rust type, whose doc comment describes it.

use std::cell::RefCell;
use std::collections::HashMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
use zuno_schema::json::{self, MAX_VALUES, Object};
use zuno_schema::json_schema::unwrap_description;
use zuno_schema::tool::Tool;

use zuno_providers::ToolSpec;

pub(super) trait Arguments: DeserializeOwned + JsonSchema {}

impl<T: DeserializeOwned + JsonSchema> Arguments for T {}

pub(super) fn spec<T: Arguments>(tool: Tool) -> ToolSpec {
    thread_local! {
        static SPECS: RefCell<HashMap<Tool, ToolSpec>> = RefCell::default();
    }
    let generate = || {
        let mut parameters = schema::<T>();
        let description = parameters.remove("description");
        let description =
            description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        ToolSpec::new(
            tool.name(),
            zuno_schema::tool::Definition::new(description, json::object(parameters.to_value())),
        )
    };
    SPECS.with_borrow_mut(|specs| specs.entry(tool).or_insert_with(generate).clone())
}

/// The plain subset of JSON Schema that every provider reads: no references, no unions with null.
fn schema<T: Arguments>() -> Schema {
    let simplify = |schema: &mut Schema| {
        unwrap_description(schema);
        for key in ["title", "format", "default"] {
            schema.remove(key);
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
            *kind = kind[0].take();
        }
    };
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>()
}

pub(super) fn object(text: &str) -> Result<Object, String> {
    match text.trim() {
        "" => Ok(Object::new()),
        text => json::parse(text, MAX_VALUES)
            .map_err(|error| format!("Invalid arguments: they must be one JSON object ({error}).")),
    }
}

/// The error names each missing field with what the schema says of it.
pub(super) fn parse<T: Arguments>(text: &str) -> Result<T, String> {
    let given = object(text)?;
    serde_path_to_error::deserialize(&given).map_err(|error| {
        let schema = schema::<T>().to_value();
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let missing = required.filter(|field| !given.contains_key(*field)).map(|field| {
            format!(
                "\n`{field}` is required: {}",
                schema["properties"][field]["description"].as_str().unwrap_or_default()
            )
        });
        format!("Invalid arguments: {error}.{}", String::from_iter(missing))
    })
}
