//! What expressions see of a node that has ended: `nodes.ID`.

use std::collections::HashSet;

use serde_json::json;
use zuno_schema::config::fields::*;
use zuno_schema::event::Status;
use zuno_schema::expression::{Field, Presence, Type};
use zuno_schema::json::Object;

use crate::cursor::At;
use crate::nodes::{Node, NodeKind};

/// The output of one instance of a node that completed.
#[derive(Clone)]
pub(super) struct Output {
    pub kind: Type,
    /// Whether it can be absent all the same, as a group's is if its last node was omitted.
    pub may_lack: bool,
}

impl From<Type> for Output {
    fn from(kind: Type) -> Self {
        Self { kind, may_lack: false }
    }
}

impl Output {
    /// The output of a group or a workflow whose last node has the type `last`.
    pub(super) fn of_last(last: &Type) -> Self {
        match last {
            Type::Object(shape) if let Some(output) = shape.fields.get("output") => {
                Self { kind: output.kind.clone(), may_lack: output.presence != Presence::Always }
            }
            _ => Type::Never.into(),
        }
    }

    /// As a variable or a field, which is also absent under the statuses `without`.
    pub(super) fn field(&self, without: Vec<Status>) -> Field {
        let presence = if self.may_lack { Presence::Maybe } else { unless(without) };
        Field::new(self.kind.clone(), presence)
    }
}

fn unless(statuses: Vec<Status>) -> Presence {
    if statuses.is_empty() { Presence::Always } else { Presence::Unless(statuses) }
}

/// The type that the schema at `at` gives, if one is written there.
pub(super) fn schema_type(at: At<'_, Object>) -> Option<Type> {
    if at.is_wholly_faulty() {
        return Some(Type::Never);
    }
    Some(Type::of_schema(at.node()?.to_json()?.as_object()?))
}

/// The output of an agent, a command or an approval.
pub(super) fn own_output(node: Node<'_>) -> Type {
    match node.node_kind() {
        Some(NodeKind::Agent) => schema_type(node.output()).unwrap_or(Type::Prose),
        Some(NodeKind::Command) if node.has_lines() => Type::list(Type::String),
        Some(NodeKind::Command) => schema_type(node.output()).unwrap_or(Type::String),
        Some(NodeKind::Approval) => Type::object([("comment", always_present(Type::String))]),
        _ => Type::Never,
    }
}

/// Whether it is a command whose output is its text, which it keeps when it fails.
pub(super) fn is_text_command(node: Node<'_>) -> bool {
    node.run().is_set() && !node.output().is_set()
}

/// The ids of those of `nodes` that can be omitted. `outer` has those around them that can.
pub(super) fn omittable<'a>(nodes: &[Node<'a>], outer: &HashSet<&'a str>) -> HashSet<&'a str> {
    let mut ids = outer.clone();
    ids.retain(|id| nodes.iter().all(|node| node.name() != *id));
    loop {
        let count = ids.len();
        for node in nodes {
            let mut dependencies = node.depends_on().texts();
            let follows =
                node.depends_on().has_items() && dependencies.all(|(id, _)| ids.contains(id));
            if node.when().is_set() || follows {
                ids.insert(node.name());
            }
        }
        if ids.len() == count {
            return ids;
        }
    }
}

/// The type of `nodes.ID`. Under `forEach`, its items have the type `item`.
pub(super) fn node_type(node: Node<'_>, output: &Output, item: Type, can_be_omitted: bool) -> Type {
    let omitted = if can_be_omitted { vec![Status::Omitted] } else { Vec::new() };
    let failed = if node.continues_on_error() { vec![Status::Failed] } else { Vec::new() };
    if !node.for_each().is_set() {
        return Type::object(instance_fields(node, output, failed, omitted));
    }
    let mut of_item = instance_fields(node, output, failed, Vec::new());
    of_item.insert(0, ("item", always_present(item)));
    let list = |kind| Field::new(Type::list(kind), unless(omitted.clone()));
    Type::object([
        ("status", status(&omitted)),
        ("output", list(output.kind.clone())),
        ("items", list(Type::object(of_item))),
        ("denials", always_present(Type::Int)),
    ])
}

/// The fields of one instance. `failed` and `omitted` each hold that one status if a reader can see
/// it, and are otherwise empty.
fn instance_fields(
    node: Node<'_>,
    output: &Output,
    failed: Vec<Status>,
    omitted: Vec<Status>,
) -> Vec<(&'static str, Field)> {
    let both = [failed, omitted.clone()].concat();
    let without_output = if is_text_command(node) { omitted.clone() } else { both.clone() };
    let mut fields = vec![
        ("status", status(&both)),
        ("output", output.field(without_output)),
        ("denials", always_present(Type::Int)),
    ];
    if node.run().is_set() {
        fields.push(("exitCode", Field::new(Type::Int, unless(omitted))));
    }
    fields
}

fn status(others: &[Status]) -> Field {
    always_present(Type::OneOf(
        [Status::Completed].iter().chain(others).map(|status| json!(status)).collect(),
    ))
}

pub(super) fn always_present(kind: Type) -> Field {
    Field::new(kind, Presence::Always)
}
