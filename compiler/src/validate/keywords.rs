//! Checks the keywords of the JSON Schemas in a workflow.
//!
//! JSON Schema ignores a keyword that it does not know, so a misspelt one checks nothing.

use zuno_diagnostics::{Change, Diagnostic, Severity, Suggestion, suggest};

use super::violations::Path;
use crate::raised::near_miss_key::Outcome;
use crate::raised::unknown_key;
use crate::tree::{Node, joined};

/// Those of JSON Schema from draft 7 to 2020-12.
pub(crate) const KEYWORDS: [&str; 62] = [
    "$anchor",
    "$comment",
    "$defs",
    "$dynamicAnchor",
    "$dynamicRef",
    "$id",
    "$recursiveAnchor",
    "$recursiveRef",
    "$ref",
    "$schema",
    "$vocabulary",
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "contains",
    "contentEncoding",
    "contentMediaType",
    "contentSchema",
    "default",
    "definitions",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "deprecated",
    "description",
    "else",
    "enum",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "if",
    "items",
    "maxContains",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minContains",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "patternProperties",
    "prefixItems",
    "properties",
    "propertyNames",
    "readOnly",
    "required",
    "then",
    "title",
    "type",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
    "writeOnly",
];

/// The values of `type`, other than `null`.
pub(crate) const TYPES: [&str; 6] = ["string", "integer", "number", "boolean", "array", "object"];

const PROPERTIES: &str = "properties";

/// The keywords that hold schemas by name.
const MAPS: [&str; 5] =
    [PROPERTIES, "patternProperties", "$defs", "definitions", "dependentSchemas"];

/// The keywords that hold one schema, or a list of them.
const NESTED: [&str; 12] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
];

/// What a schema describes.
#[derive(Clone, Copy)]
pub(super) enum SchemaOwner {
    Input,
    Output,
}

/// Calls `visit` on `schema` and on each schema within it, with the path that leads there.
pub(crate) fn for_each_schema<'a>(schema: &'a Node, visit: &mut impl FnMut(&[String], &'a Node)) {
    walk(schema, &mut Vec::new(), visit);
}

fn walk<'a>(schema: &'a Node, path: &mut Path, visit: &mut impl FnMut(&[String], &'a Node)) {
    for (position, item) in schema.items().iter().enumerate() {
        path.push(position.to_string());
        walk(item, path, visit);
        path.pop();
    }
    let Some(members) = schema.members() else { return };
    visit(path, schema);
    for (key, value) in members {
        path.push(key.clone());
        if NESTED.contains(&key.as_str()) {
            walk(value, path, visit);
        } else if MAPS.contains(&key.as_str()) {
            for (name, inner) in value.members().into_iter().flatten() {
                path.push(name.clone());
                walk(inner, path, visit);
                path.pop();
            }
        }
        path.pop();
    }
}

/// The paths of the keys that are no keywords, and of the keywords among the properties.
pub(super) fn strays(top: &Node) -> Vec<Path> {
    let mut found = Vec::new();
    for_each_schema(top, &mut |path, schema| {
        for (key, value) in schema.members().into_iter().flatten() {
            let is_unknown = !KEYWORDS.contains(&key.as_str()) && !is_extension(key);
            if is_unknown || other_type(schema, key).is_some() {
                found.push(joined(path, &[key]));
            }
            if key == PROPERTIES {
                let properties = value.members().into_iter().flatten();
                let keywords = properties.filter(|(name, value)| is_keyword_in_use(name, value));
                found.extend(keywords.map(|(name, _)| joined(path, &[key, name])));
            }
        }
    });
    found
}

/// Those of OpenAPI and of providers, and any that says that it is the writer's own.
fn is_extension(key: &str) -> bool {
    key.starts_with("x-") || ["nullable", "example", "propertyOrdering", "strict"].contains(&key)
}

/// The `type` of `schema`, if its keyword `key` is for values of another type.
fn other_type<'a>(schema: &'a Node, key: &str) -> Option<&'a str> {
    let members = schema.members()?;
    let needed = match key {
        // `required: true` has a finding of its own.
        "required" if members.get(key)?.scalar().is_some() => return None,
        PROPERTIES | "required" | "additionalProperties" => "object",
        "items" => "array",
        _ => return None,
    };
    members.get("type")?.as_str().filter(|kind| TYPES.contains(kind) && *kind != needed)
}

/// A property may be called `type`, but its value is then a schema.
fn is_keyword_in_use(name: &str, value: &Node) -> bool {
    let is_flag = value.scalar().is_some_and(|value| value.is_boolean());
    let is_schema = value.members().is_some() || (is_flag && name != "additionalProperties");
    KEYWORDS.contains(&name) && !is_schema
}

/// Reports one of the [`strays`].
pub(super) fn judge(
    layer: &Node,
    path: &[String],
    owner: SchemaOwner,
) -> Option<(Diagnostic, Outcome)> {
    let (key, object) = path.split_last()?;
    let (value, siblings) = (layer.get(path)?, layer.get(object)?.members()?);
    let noun = match owner {
        SchemaOwner::Input => "an input",
        SchemaOwner::Output => "an output",
    };
    let moved = |to: Path, message: String| {
        let finding = unknown_key::RULE.report(message).at(value.key_span, "in the wrong place");
        (finding.change(Change::Move { from: path.to_vec(), to: to.clone() }), Outcome::MoveTo(to))
    };
    if let Some(kind) = other_type(layer.get(object)?, key) {
        let finding =
            unknown_key::RULE.report(format!("`{key}` does not apply to the type `{kind}`"));
        let finding = finding.severity(Severity::Warning).at(value.key_span, "checks nothing");
        return Some((finding.help("move it to the schema that it is meant for"), Outcome::Keep));
    }
    let above = &object[..object.len() - 1];
    if KEYWORDS.contains(&key.as_str()) {
        let home = joined(above, &[key]);
        let (finding, outcome) = moved(home, format!("`{key}` is a keyword, and no property"));
        return Some((finding.help("move it out of `properties`"), outcome));
    }
    // `note` is no typo of `not`, nor `id` of `if`.
    let meant = suggest(key, KEYWORDS.into_iter().filter(|keyword| keyword.len() > 3));
    let is_schema = value.members().is_some_and(|members| members.contains_key("type"));
    let home = if siblings.contains_key(PROPERTIES) {
        Some(joined(object, &[PROPERTIES, key]))
    } else {
        above.last().is_some_and(|name| name == PROPERTIES).then(|| joined(above, &[key]))
    };
    if is_schema
        && !meant.is_some_and(|meant| meant.certain)
        && let Some(home) = home
    {
        let (finding, outcome) = moved(home, format!("`{key}` is a property, and no keyword"));
        return Some((finding.help("move it into `properties`"), outcome));
    }
    let finding =
        unknown_key::RULE.report(format!("unknown keyword `{key}` in the schema of {noun}"));
    let finding = finding.at(value.key_span, "checks nothing");
    let Some(meant) = meant else {
        let help = format!("remove it, or call it `x-{key}` if it is a note of your own");
        return Some((finding.severity(Severity::Warning).help(help), Outcome::Keep));
    };
    let certain = meant.certain && !siblings.contains_key(meant.name);
    let finding = finding.did_you_mean(key, Some(Suggestion { certain, ..meant }));
    Some((finding, Outcome::ReadAs(meant.name)))
}
