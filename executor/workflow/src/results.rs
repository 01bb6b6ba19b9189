//! The results of nodes as expressions see them. The compiler gives them the same types.

use std::sync::Arc;

use serde_json::Value;
use zuno_schema::event::{NodeResult, Status};
use zuno_schema::expression::{Datum, Type};
use zuno_schema::json::MAX_VALUES;
use zuno_schema::plan::{Action, Node, Plan};

/// The `exitCode` of a command that did not exit by itself.
pub const NO_EXIT: i32 = -1;
/// What a journal can read back.
const MAX_DEPTH: usize = 127;
const MAX_TEXT_BYTES: usize = 64 << 20;

/// A value is past one of the limits of a journal.
#[derive(Debug, thiserror::Error)]
#[error(
    "is too large: a value may have {} MiB of text, {MAX_VALUES} parts and {MAX_DEPTH} levels",
    MAX_TEXT_BYTES >> 20
)]
pub(crate) struct TooLarge;

pub(crate) fn check_size(value: &Value) -> Result<(), TooLarge> {
    fn add(
        value: &Value,
        depth: usize,
        parts: &mut usize,
        bytes: &mut usize,
    ) -> Result<(), TooLarge> {
        // An empty list or object is counted twice where a journal is read.
        *parts += if value.is_array() || value.is_object() { 2 } else { 1 };
        *bytes += value.as_str().map_or(0, str::len);
        if depth >= MAX_DEPTH || *parts > MAX_VALUES || *bytes > MAX_TEXT_BYTES {
            return Err(TooLarge);
        }
        for item in value.as_array().into_iter().flatten() {
            add(item, depth + 1, parts, bytes)?;
        }
        for (key, member) in value.as_object().into_iter().flatten() {
            *bytes += key.len();
            add(member, depth + 1, parts, bytes)?;
        }
        Ok(())
    }
    add(value, 0, &mut 0, &mut 0)
}

/// The type of the output of one instance, as far as it tells integers from other numbers. The
/// value of an expression shows that by itself.
pub(crate) fn output_type(plan: &Plan, node: &Node) -> Type {
    if let Some(Action::Workflow(name)) = &node.action
        && plan.workflows[name].output.is_some()
    {
        return Type::Unknown;
    }
    match plan.nodes_inside(node).last() {
        Some(last) if last.for_each.is_some() => Type::list(output_type(plan, last)),
        Some(last) => output_type(plan, last),
        None => node.output.as_ref().map_or(Type::Unknown, Type::of_schema),
    }
}

/// The `output` of an instance, if it has one.
pub(crate) fn output(result: &NodeResult, kind: &Type) -> Option<Datum> {
    result.has_output().then(|| Datum::typed(result.outcome.shared_value(), kind.clone()))
}

/// `nodes.ID`. Under `forEach`, `items` has each item with its result.
pub(crate) fn node(
    plan: &Plan,
    node: &Node,
    result: &NodeResult,
    items: Vec<(Arc<Value>, NodeResult)>,
) -> Datum {
    let kind = output_type(plan, node);
    if node.for_each.is_none() {
        return Datum::object(fields(result, &kind, node.command().is_some()));
    }
    let of_item = |(item, result): (_, NodeResult)| {
        let mut fields = fields(&result, &kind, node.command().is_some());
        fields.push(("item", Datum::typed(item, Type::Unknown)));
        Datum::object(fields)
    };
    let items = Datum::list(items.into_iter().map(of_item).collect());
    let mut fields = fields(result, &Type::list(kind), false);
    if result.outcome.status != Status::Omitted {
        fields.push(("items", items));
    }
    Datum::object(fields)
}

fn fields(result: &NodeResult, kind: &Type, is_command: bool) -> Vec<(&'static str, Datum)> {
    let status = result.outcome.status;
    let mut fields = vec![
        ("status", Datum::plain(status.to_string())),
        ("denials", Datum::plain(result.denials)),
    ];
    fields.extend(output(result, kind).map(|output| ("output", output)));
    if is_command && status != Status::Omitted {
        fields.push(("exitCode", Datum::plain(result.exit_code.unwrap_or(NO_EXIT))));
    }
    fields
}
