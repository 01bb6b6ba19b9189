//! Compares workflows, node by node.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::json::Object;
use zuno_schema::plan::{Node, Plan, Workflow};

use super::agents::has_more_tools;
use super::differences::{Difference, Differences, Widens, show};
use super::report::Entry;

/// `plan` is the new plan, whose agents say what a node can do.
pub(super) fn workflow(out: &mut Differences, plan: &Plan, entry: Entry<'_, Workflow>) {
    let (old, new) = match entry {
        Entry::Added(new) => {
            let ids = Vec::from_iter(new.nodes.iter().map(|node| &node.id));
            return out.push(Difference::new(format!("is added, with nodes {}", show(&ids))));
        }
        Entry::Removed(_) => return out.removed(),
        Entry::Changed(old, new) => (old, new),
    };
    let Workflow { max_parallel, nodes } = old;
    out.value("max_parallel", max_parallel, &new.max_parallel);

    let (before, after) = (by_id(nodes), by_id(&new.nodes));
    for (id, old) in &before {
        match after.get(id) {
            Some(new) => node(out, plan, old, new),
            None => out.push(Difference::new(format!("loses node {id}"))),
        }
    }
    for new in after.values().filter(|new| !before.contains_key(&new.id)) {
        let (id, agent, dependencies) = (&new.id, show(&new.agent), show(&new.depends_on));
        let is_wider = has_more_tools(plan, &new.agent, nodes.iter().map(|old| &old.agent));
        let summary = format!("gains node {id}, run by {agent}, after {dependencies}");
        out.push(Difference::new(summary).wider_if(is_wider));
    }
    let kept_before = before.keys().filter(|id| after.contains_key(*id));
    if kept_before.ne(after.keys().filter(|id| before.contains_key(*id))) {
        out.value("order", &Vec::from_iter(before.keys()), &Vec::from_iter(after.keys()));
    }
}

fn by_id(nodes: &[Node]) -> IndexMap<&NodeId, &Node> {
    nodes.iter().map(|node| (&node.id, node)).collect()
}

fn node(out: &mut Differences, plan: &Plan, old: &Node, new: &Node) {
    let Node { id, agent, category, description, prompt, depends_on, output, timeout_ms } = old;
    let label = |field: &str| format!("nodes.{id}.{field}");
    out.value_wider_if(
        &label("agent"),
        agent,
        &new.agent,
        has_more_tools(plan, &new.agent, [agent]),
    );
    out.value(&label("category"), category, &new.category);
    out.value(&label("description"), description, &new.description);
    let (before, after) = (prompt.as_deref(), new.prompt.as_deref());
    out.text(&label("prompt"), before.unwrap_or_default(), after.unwrap_or_default());
    out.set(&format!("dependency of {id} on"), depends_on, &new.depends_on, Widens::Never);
    match (output, &new.output) {
        (Some(old), Some(new)) => schemas(out, &label("output"), old, new),
        (old, new) => out.value(&label("output"), old, new),
    }
    out.value(&label("timeout_ms"), timeout_ms, &new.timeout_ms);
}

/// Compares two JSON Schemas keyword by keyword. A schema shapes an answer and grants nothing.
fn schemas(out: &mut Differences, label: &str, old: &Object, new: &Object) {
    let empty = Object::new();
    for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
        let (before, after) = (old.get(key), new.get(key));
        if before == after {
            continue;
        }
        let label = format!("{label}.{key}");
        match (before, after) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => schemas(out, &label, old, new),
            (Some(Value::Object(old)), None) if !old.is_empty() => {
                schemas(out, &label, old, &empty)
            }
            (None, Some(Value::Object(new))) if !new.is_empty() => {
                schemas(out, &label, &empty, new)
            }
            // `null` is a value here, as in `"default": null`, so it is not shown as `none`.
            (None, Some(Value::Null)) => out.value(&label, &"none", &"null"),
            (Some(Value::Null), None) => out.value(&label, &"null", &"none"),
            _ => out.value(&label, &before, &after),
        }
    }
}
