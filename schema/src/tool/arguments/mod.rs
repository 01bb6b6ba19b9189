//! The arguments of each native tool.
//!
//! A tool's definition and its parser both come from one of these types, so they cannot drift.
//! Models read the doc comments: changing one changes every plan's digest.

mod delegation;
mod people;
mod workspace;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub use self::delegation::*;
pub use self::people::*;
pub use self::workspace::*;
use super::{Definition, Tool};
use crate::tidy::tidy;

/// How this version of zuno describes `tool` to a model. A run uses the copy in its plan.
pub(crate) fn definition(tool: Tool) -> Definition {
    let mut parameters = match tool {
        Tool::Read => schema::<Read>(),
        Tool::Glob => schema::<Glob>(),
        Tool::Grep => schema::<Grep>(),
        Tool::Write => schema::<Write>(),
        Tool::Edit => schema::<Edit>(),
        Tool::Shell => schema::<Shell>(),
        Tool::Webfetch => schema::<Webfetch>(),
        Tool::Skill => schema::<Skill>(),
        Tool::Task => schema::<Task>(),
        Tool::Workflow => schema::<Workflow>(),
        Tool::CouncilRun => schema::<CouncilRun>(),
        Tool::Job => schema::<Job>(),
        Tool::JobCancel => schema::<JobCancel>(),
        Tool::ApplyPatch => schema::<ApplyPatch>(),
        Tool::PlanGet => schema::<PlanGet>(),
        Tool::PlanUpdate => schema::<PlanUpdate>(),
        Tool::TodoGet => schema::<TodoGet>(),
        Tool::TodoUpdate => schema::<TodoUpdate>(),
        Tool::Question => schema::<Questions>(),
        Tool::Bg => schema::<Bg>(),
        Tool::Lsp => schema::<Lsp>(),
        Tool::WebSearch => schema::<WebSearch>(),
    };
    // OpenAI refuses an object without `properties`.
    parameters.ensure_object().entry("properties").or_insert_with(|| json!({}));
    let description = parameters.remove("description").unwrap_or_default();
    let description = description.as_str().unwrap_or_default();
    Definition::new(description, crate::json::object(parameters.to_value()))
}

fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    generator.into_root_schema_for::<T>()
}

/// Keeps to the subset of JSON Schema that every provider reads: no references, no unions.
fn simplify(schema: &mut Schema) {
    // An optional enum is a union of the enum and null.
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf")
        && let Some(Value::Object(choice)) = choices.first_mut().map(Value::take)
    {
        for (key, value) in choice {
            schema.ensure_object().entry(key).or_insert(value);
        }
    }
    tidy(schema);
    for key in ["title", "format", "default"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
        *kind = kind[0].take();
    }
}
