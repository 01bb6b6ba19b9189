//! Reduces a node's `output` schema to a dialect's subset. The whole schema is always checked
//! afterwards, so a constraint that is left out here is not lost.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};
use zuno_schema::json::Object;
use zuno_schema::plan::SchemaSubset;

use crate::json::items;

/// These say nothing about the answer, and some servers stumble over them.
const ANNOTATIONS: [&str; 3] = ["$schema", "$id", "$comment"];

/// The keywords that both strict mode and a closed schema take.
const BASIC: [&str; 9] = [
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

/// The formats that a closed schema takes. See `lib/_parse/_transform.py` in Anthropic's SDK.
const FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// Leaving these out of a closed schema would forbid answers that the whole one allows.
const UNCLOSABLE_KEYWORDS: [&str; 7] = [
    "$ref",
    "allOf",
    "if",
    "dependentSchemas",
    "patternProperties",
    "prefixItems",
    "additionalItems",
];

/// What is sent of `schema`, or `None` if the subset cannot express it.
pub(super) fn reduced(schema: &Object, subset: SchemaSubset) -> Option<Value> {
    match subset {
        SchemaSubset::Whole => Some(each_subschema(schema, |_| {})),
        SchemaSubset::StrictObject => Some(each_subschema(schema, |part| {
            if has_type(part, "array") {
                part.entry("items").or_insert_with(|| json!({}));
            }
        })),
        SchemaSubset::Closed => closed(schema),
        _ => None,
    }
}

/// The `json_schema` of Chat Completions and Responses, whose root must be an object.
pub(super) fn named(schema: &Object, subset: SchemaSubset) -> Option<Value> {
    let schema = reduced(schema, subset).filter(|schema| schema["type"] == "object")?;
    let mut strict = true;
    each_subschema(schema.as_object()?, |part| strict &= is_strict(part));
    Some(json!({ "name": "output", "schema": schema, "strict": strict }))
}

/// Strict mode needs every part typed, and every object closed and complete.
fn is_strict(part: &Object) -> bool {
    let keys = part.get("properties").and_then(Value::as_object);
    let required = part.get("required").map_or(&[][..], items);
    let is_complete = part.get("additionalProperties") == Some(&Value::Bool(false))
        && keys.is_some_and(|keys| keys.keys().all(|key| required.iter().any(|name| name == key)));
    part.keys().all(|key| BASIC.contains(&key.as_str()))
        && (part.contains_key("type") || part.contains_key("anyOf"))
        && !has_boolean_subschema(part)
        && (is_complete || !has_type(part, "object"))
}

fn closed(schema: &Object) -> Option<Value> {
    let mut fits = true;
    let schema = each_subschema(schema, |part| {
        fits &= !UNCLOSABLE_KEYWORDS.iter().any(|key| part.contains_key(*key))
            && !has_boolean_subschema(part);
        if let Some(choices) = part.shift_remove("oneOf") {
            part.entry("anyOf").or_insert(choices);
        }
        part.retain(|key, value| match key.as_str() {
            "format" => FORMATS.iter().any(|format| value == format),
            "minItems" => value.as_u64().is_some_and(|count| count <= 1),
            "const" => is_primitive(value),
            "enum" => items(value).iter().all(is_primitive),
            key => BASIC.contains(&key),
        });
        fits &= ["type", "anyOf", "enum", "const"].iter().any(|key| part.contains_key(*key));
        if has_type(part, "object") {
            // Closing a map, or an object with more members than it lists, would forbid the answer.
            let listed = part.get("properties").unwrap_or(&Value::Null);
            let mut required = part.get("required").map_or(&[][..], items).iter();
            fits &= listed.is_object()
                && required
                    .all(|name| name.as_str().is_some_and(|name| listed.get(name).is_some()))
                && !part.contains_key("anyOf");
            part.insert("additionalProperties".into(), false.into());
        }
    });
    if fits { Some(schema) } else { None }
}

fn is_primitive(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}

fn has_boolean_subschema(part: &Object) -> bool {
    let members =
        part.get("properties").and_then(Value::as_object).into_iter().flat_map(Object::values);
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| part.get(key)).flat_map(items);
    members.chain(choices).chain(part.get("items")).any(|schema| !schema.is_object())
}

fn has_type(part: &Object, name: &str) -> bool {
    part.get("type").is_some_and(|kind| kind == name || items(kind).iter().any(|kind| kind == name))
}

/// A copy of `schema` without its annotations, in which `visit` has changed each part.
fn each_subschema(schema: &Object, mut visit: impl FnMut(&mut Object)) -> Value {
    let mut schema = Schema::from(schema.clone());
    RecursiveTransform(|part: &mut Schema| {
        if let Some(part) = part.as_object_mut() {
            part.retain(|key, _| !ANNOTATIONS.contains(&key.as_str()));
            visit(part);
        }
    })
    .transform(&mut schema);
    schema.to_value()
}
