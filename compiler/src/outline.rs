//! Reads the published schema, to say what may be written at a place in the config.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::Value;

const SCHEMA_TEXT: &str = include_str!("../../schema/json/config.schema.json");

/// A config without faults is checked without it, and so never pays for parsing it.
pub(crate) static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(SCHEMA_TEXT).expect("the config schema is JSON"));

/// Every key that some object of the format has.
pub(crate) static ALL_KEYS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let types = SCHEMA["definitions"].as_object().into_iter().flat_map(|types| types.values());
    let fields = types.chain([&*SCHEMA]).flat_map(|schema| Outline(schema).fields());
    fields.map(|(key, _)| key).collect()
});

/// The part of the schema that describes one place.
#[derive(Clone, Copy)]
pub(crate) struct Outline(&'static Value);

impl Outline {
    /// The place that these keys and list positions lead to, unless it is within free-form JSON.
    pub(crate) fn at(path: &[String]) -> Option<Self> {
        path.iter().try_fold(Self(&SCHEMA), |outline, step| {
            outline.field(step).or_else(|| outline.entry()).or_else(|| outline.item())
        })
    }

    /// The keys that the format gives an object here.
    pub(crate) fn fields(self) -> Vec<(&'static str, Self)> {
        let fields = self.forms().into_iter().filter_map(|form| form["properties"].as_object());
        fields.flatten().map(|(key, field)| (key.as_str(), Self(field))).collect()
    }

    pub(crate) fn field(self, key: &str) -> Option<Self> {
        self.forms().into_iter().find_map(|form| form["properties"].get(key)).map(Self)
    }

    /// The values of a map whose keys the user chooses.
    pub(crate) fn entry(self) -> Option<Self> {
        self.below("additionalProperties")
    }

    pub(crate) fn item(self) -> Option<Self> {
        self.below("items")
    }

    pub(crate) fn description(self) -> &'static str {
        self.forms().into_iter().find_map(|form| form["description"].as_str()).unwrap_or_default()
    }

    /// The fixed words that may be written here.
    pub(crate) fn words(self) -> Vec<&'static str> {
        let lists = self.forms().into_iter().filter_map(|form| form["enum"].as_array());
        lists.flatten().filter_map(Value::as_str).collect()
    }

    /// Whether a value of the JSON Schema type `name` may be written here.
    pub(crate) fn takes(self, name: &str) -> bool {
        self.forms().into_iter().any(|form| match &form["type"] {
            Value::Array(types) => types.iter().any(|kind| kind == name),
            only => only == name,
        })
    }

    /// Whether the schema says nothing about what is written here, or only that it is an object.
    pub(crate) fn is_free_form(self) -> bool {
        let has_parts = !self.fields().is_empty() || self.entry().is_some();
        let others = ["string", "boolean", "integer", "number", "array"];
        !has_parts && !others.into_iter().any(|kind| self.takes(kind))
    }

    fn below(self, keyword: &str) -> Option<Self> {
        self.forms()
            .into_iter()
            .map(|form| &form[keyword])
            .find(|inner| inner.is_object())
            .map(Self)
    }

    /// This schema, and each that it refers to or offers as a choice.
    fn forms(self) -> Vec<&'static Value> {
        let target = self.0["$ref"].as_str().and_then(|name| SCHEMA.pointer(&name[1..]));
        let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| self.0[keyword].as_array());
        let inner = lists.into_iter().flatten().flatten().chain(target);
        let mut forms = vec![self.0];
        forms.extend(inner.flat_map(|form| Self(form).forms()));
        forms
    }
}
