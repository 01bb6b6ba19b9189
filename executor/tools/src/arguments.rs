//! Parses a call's arguments, with errors that a model can act on.

use serde::de::DeserializeOwned;
use serde_json::Value;
use zuno_schema::json::{self, MAX_VALUES, Object};
use zuno_schema::tool::Definition;

use crate::call::Stop;

/// The text of a call's arguments as an object. Some models send no text for no arguments.
pub fn object(text: &str) -> Result<Object, Stop> {
    match text.trim() {
        "" => Ok(Object::new()),
        text => json::parse(text, MAX_VALUES)
            .map_err(|error| invalid(format!("they must be one JSON object ({error})"))),
    }
}

/// The arguments as their type. The error names each missing field with what `definition` says
/// of it.
pub fn parse<T: DeserializeOwned>(given: Object, definition: &Definition) -> Result<T, Stop> {
    let schema = &definition.parameters;
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    let missing: Vec<&str> =
        required.filter_map(Value::as_str).filter(|field| !given.contains_key(*field)).collect();
    serde_path_to_error::deserialize(Value::Object(given)).map_err(|error| {
        let mut message = format!("Invalid arguments: {error}.");
        for field in missing {
            let about = schema.get("properties").and_then(|all| all[field]["description"].as_str());
            message += &format!("\n`{field}` is required: {}", about.unwrap_or_default());
        }
        Stop::Rejected(message)
    })
}

/// Tells the model what is wrong with its arguments.
pub fn invalid(problem: impl std::fmt::Display) -> Stop {
    Stop::Rejected(format!("Invalid arguments: {problem}."))
}
