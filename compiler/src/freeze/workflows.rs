//! Freezes workflows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Network};
use zuno_schema::json::Object;
use zuno_schema::plan::{self, Action};
use zuno_schema::{Bounded, WorkflowName};

use crate::cursor::At;
use crate::nodes::{Node, NodeKind};
use crate::resolve::Team;
use crate::resolve::workflows::Workflow;

/// Freezes every workflow, without its faulty parts, so that rules can call this too.
pub(crate) fn workflows(team: &Team) -> BTreeMap<WorkflowName, plan::Workflow> {
    team.workflows.iter().map(|each| (each.name.clone(), workflow(team, each))).collect()
}

fn workflow(team: &Team, workflow: &Workflow) -> plan::Workflow {
    let entry = team.workflow_entry(workflow);
    let inputs = entry.inputs().entries();
    plan::Workflow {
        max_parallel: Bounded::nearest(workflow.max_parallel.min(team.max_delegations())),
        inputs: inputs.filter_map(|(name, at)| Some((name.to_owned(), schema(at)?))).collect(),
        nodes: nodes(team, entry.nodes()),
        output: team.expressions.get(entry.output()).cloned(),
    }
}

fn nodes(team: &Team, list: At<'_, Vec<config::Node>>) -> Vec<plan::Node> {
    list.items().map(|each| node(team, each)).collect()
}

fn node(team: &Team, node: Node<'_>) -> plan::Node {
    let expression = |site| team.expressions.get(site).cloned();
    let with = node.with().entries();
    let (each, repeat) = (node.for_each(), node.repeat());
    let (each, repeat) = (
        expression(each.list()).zip(each.max().get()),
        expression(repeat.until()).zip(repeat.max().get()),
    );
    plan::Node {
        id: node.name().into(),
        agent: node.runner().unwrap_or_default().into(),
        action: action(team, node),
        category: node.category().text().map(Into::into),
        description: node.description().text().map(Into::into),
        prompt: node.prompt().text().map(Into::into),
        depends_on: node.depends_on().texts().map(|(id, _)| id.into()).collect(),
        output: schema(node.output()),
        timeout_ms: node.timeout_ms().get(),
        with: with.filter_map(|(name, site)| Some((name.to_owned(), expression(site)?))).collect(),
        when: expression(node.when()),
        for_each: each.map(|(list, max)| plan::ForEach::new(list, max)),
        repeat: repeat.map(|(until, max)| plan::Repeat::new(until, max)),
        assert: expression(node.assert()),
        continue_on_error: node.continues_on_error(),
        without_attachments: node.attachments().get() == Some(false),
        isolation: node.isolation().get(),
    }
}

fn action(team: &Team, node: Node<'_>) -> Option<Action> {
    Some(match node.node_kind()? {
        NodeKind::Agent => return None,
        NodeKind::Command => Action::Run(Box::new(command(team, node)?)),
        NodeKind::Approval => Action::Approval(node.approval().text()?.to_owned()),
        NodeKind::Group => Action::Nodes(nodes(team, node.nodes())),
        NodeKind::Workflow => Action::Workflow(node.workflow().text()?.into()),
    })
}

pub(crate) fn command(team: &Team, node: Node<'_>) -> Option<plan::Command> {
    let mut command = plan::Command::new(node.command_line()?);
    command.stdin = team.expressions.get(node.stdin()).cloned();
    command.lines = node.has_lines();
    command.idempotent = node.idempotent().get() == Some(true);
    command.judged = team.command_rules.judged.contains(&node.run().span());
    let own = sandbox(team, node.sandbox());
    if own != plan::CommandSandbox::default() {
        command.sandbox = Some(own);
    }
    Some(command)
}

fn sandbox(team: &Team, written: At<'_, config::CommandSandbox>) -> plan::CommandSandbox {
    let names = |list: At<'_, Vec<String>>| -> BTreeSet<String> {
        list.texts().map(|(name, _)| name.to_owned()).collect()
    };
    let mut sandbox = plan::CommandSandbox::default();
    sandbox.mode = written.mode().get();
    // A node cannot widen a mode that `--sandbox` sets.
    if team.written.is_flag(team.root().sandbox().mode().span())
        && sandbox.mode > Some(team.sandbox_mode())
    {
        sandbox.mode = None;
    }
    let network = written.network();
    sandbox.network = if network.is_object() { Some(Network::Hosts) } else { network.word().get() };
    sandbox.hosts = names(network.listed().hosts());
    sandbox.env = names(written.env());
    let roots = team.written.paths(written.writable_roots());
    sandbox.writable_roots = roots.iter().map(|root| root.portable(&team.written.places)).collect();
    sandbox
}

fn schema(written: At<'_, Object>) -> Option<Object> {
    let Value::Object(mut schema) = written.node()?.to_json()? else { return None };
    order_keys(&mut schema);
    Some(schema)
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
