//! Fits a node's `output` schema to what each API accepts. The whole schema is always checked
//! afterwards, so a constraint that is left out here is not lost.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};
use zuno_schema::json::Object;

use crate::json::items;

const BOUNDS: [&str; 12] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// The keywords that strict mode is known to take.
const STRICT: [&str; 9] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "description",
    "title",
];

/// The root must be an object, and strict mode needs every object closed and complete.
pub(super) fn for_openai(schema: &Object) -> Option<Value> {
    let mut strict = true;
    let schema = each_subschema(schema, |part| {
        let keys = part.get("properties").and_then(Value::as_object);
        let required = part.get("required").map_or(&[][..], items);
        let is_closed = part.get("additionalProperties") == Some(&Value::Bool(false))
            && keys
                .is_some_and(|keys| keys.keys().all(|key| required.iter().any(|name| name == key)));
        strict &= part.keys().all(|key| STRICT.contains(&key.as_str()))
            && (part.contains_key("type") || part.contains_key("anyOf"))
            && (is_closed || !is_object(part));
    });
    (schema["type"] == "object")
        .then(|| json!({ "name": "output", "schema": schema, "strict": strict }))
}

/// Objects must be closed, and there may be no bounds and no recursion.
pub(super) fn for_anthropic(schema: &Object) -> Option<Value> {
    let mut fits = true;
    let schema = each_subschema(schema, |part| {
        part.retain(|key, _| !BOUNDS.contains(&key.as_str()));
        fits &= ["$ref", "oneOf", "not", "if", "patternProperties"]
            .iter()
            .all(|key| !part.contains_key(*key));
        if is_object(part) {
            // Closing a map would leave the model nothing to say.
            fits &= part.contains_key("properties");
            part.insert("additionalProperties".into(), false.into());
        }
    });
    fits.then_some(schema)
}

fn is_object(part: &Object) -> bool {
    part.get("type")
        .is_some_and(|kind| kind == "object" || items(kind).iter().any(|kind| kind == "object"))
}

fn each_subschema(schema: &Object, mut visit: impl FnMut(&mut Object)) -> Value {
    let mut schema = Schema::from(schema.clone());
    RecursiveTransform(|part: &mut Schema| part.as_object_mut().into_iter().for_each(&mut visit))
        .transform(&mut schema);
    schema.to_value()
}
