//! Freezes workflows.

use std::collections::HashMap;

use serde_json::Value;
use zuno_schema::json::Object;
use zuno_schema::{Bounded, config, plan};

use crate::resolve::Team;
use crate::resolve::workflows::{NodeExt, Workflow};

pub(super) fn workflow(team: &Team, workflow: &Workflow) -> plan::Workflow {
    plan::Workflow {
        max_parallel: Bounded::nearest(workflow.max_parallel.min(team.max_delegations())),
        nodes: workflow.nodes.iter().map(node).collect(),
    }
}

fn node(node: &config::Node) -> plan::Node {
    let mut output = node.output.clone();
    if let Some(schema) = &mut output {
        order_keys(schema);
    }
    plan::Node {
        id: node.id().into(),
        agent: node.runner().unwrap_or_default().into(),
        category: node.category.clone(),
        description: node.description.clone(),
        prompt: node.prompt.clone(),
        depends_on: node.depends_on.clone().unwrap_or_default(),
        output,
        timeout_ms: node.timeout_ms,
    }
}

/// Sorts the keys of a JSON Schema, except that `properties` follow the order of `required`.
///
/// A model writes properties in the schema's order, so that order has an effect. The digest ignores
/// the order of keys but covers that of a list, so the order is taken from the list.
fn order_keys(schema: &mut Object) {
    schema.sort_keys();
    for value in schema.values_mut() {
        match value {
            Value::Object(inner) => order_keys(inner),
            Value::Array(items) => {
                for inner in items.iter_mut().filter_map(Value::as_object_mut) {
                    order_keys(inner);
                }
            }
            _ => {}
        }
    }
    let mut positions = HashMap::new();
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    for (position, name) in required.filter_map(Value::as_str).enumerate() {
        positions.entry(name.to_owned()).or_insert(position);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let mut sorted = Vec::from_iter(std::mem::take(properties));
        sorted.sort_by_key(|(name, _)| positions.get(name).copied().unwrap_or(usize::MAX));
        properties.extend(sorted);
    }
}
