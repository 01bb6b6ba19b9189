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
pub fn parse<T: DeserializeOwned>(mut given: Object, definition: &Definition) -> Result<T, Stop> {
    let schema = &definition.parameters;
    unquote_members(&mut given, schema);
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

/// Small models quote numbers, booleans and whole lists. Reads each such member as what `schema`
/// wants it to be.
pub fn unquote_members(given: &mut Object, schema: &Object) {
    let Some(properties) = schema.get("properties") else { return };
    for (key, value) in given {
        if let Value::Object(schema) = &properties[key] {
            unquote(value, schema);
        }
    }
}

/// Like [`unquote_members`], for one value. Text stays text wherever `schema` could take text.
pub fn unquote(value: &mut Value, schema: &Object) {
    if let Value::String(text) = value
        && let Some(meant) = meaning(text, &types(schema))
    {
        *value = meant;
    }
    match (value, schema.get("items")) {
        (Value::Object(members), _) => unquote_members(members, schema),
        (Value::Array(items), Some(Value::Object(schema))) => {
            items.iter_mut().for_each(|item| unquote(item, schema));
        }
        _ => {}
    }
}

/// The types that `schema` allows. One that it leaves open counts as `string`.
fn types(schema: &Object) -> Vec<&str> {
    match (schema.get("type"), schema.get("anyOf").or(schema.get("oneOf"))) {
        (Some(Value::String(name)), _) => vec![name],
        (Some(Value::Array(names)), _) => names.iter().filter_map(Value::as_str).collect(),
        (_, Some(Value::Array(choices))) => choices
            .iter()
            .flat_map(|choice| choice.as_object().map_or(vec!["string"], types))
            .collect(),
        _ => vec!["string"],
    }
}

fn meaning(text: &str, types: &[&str]) -> Option<Value> {
    if types.contains(&"string") {
        return None;
    }
    // Chat templates that are written in Python capitalise these.
    let json = match text.trim() {
        "True" => "true",
        "False" => "false",
        json => json,
    };
    let value: Value = json::parse(json, MAX_VALUES).ok()?;
    let kinds: &[&str] = match &value {
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
        Value::Null | Value::String(_) => &[],
    };
    if kinds.iter().any(|kind| types.contains(kind)) { Some(value) } else { None }
}

/// Tells the model what is wrong with its arguments.
pub fn invalid(problem: impl std::fmt::Display) -> Stop {
    Stop::Rejected(format!("Invalid arguments: {problem}."))
}
