use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::graph::Dag;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::{NodeExt, Workflow};

pub(crate) static RULE: Rule = Rule {
    id: "parallel-editors",
    severity: Severity::Note,
    summary: "Two nodes that can edit files may run at the same time.",
    explanation: "\
        They share one workspace, and nothing keeps one from overwriting the other's work. Order \
        them with `dependsOn`, use a read-only agent, or give them separate files.",
};

/// A larger workflow is an error anyway, and comparing all its pairs would be slow.
const MAX_NODES: usize = 64;

/// A node whose agent can edit files.
#[derive(Clone, Copy)]
struct Editor<'a> {
    position: usize,
    id: &'a str,
    span: Span,
}

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    // A node holds no more than the primary agent does.
    let primary_can_edit = team.primary().is_some_and(|agent| agent.authority.can_edit());
    if !primary_can_edit || team.max_delegations() == 1 {
        return;
    }
    for workflow in &team.workflows {
        if workflow.max_parallel > 1
            && workflow.nodes.len() <= MAX_NODES
            && let Some((first, second)) = unordered_editors(team, workflow)
        {
            out.push(
                RULE.report(format!(
                    "nodes `{}` and `{}` can edit files at the same time",
                    first.id, second.id
                ))
                .at(second.span, "can edit")
                .at(first.span, "and so can this")
                .help("order them with `dependsOn`, or use a read-only agent"),
            );
        }
    }
}

/// The first two editors of which neither waits for the other.
fn unordered_editors<'a>(
    team: &'a Team,
    workflow: &'a Workflow,
) -> Option<(Editor<'a>, Editor<'a>)> {
    let mut editors = Vec::new();
    for (position, (node, entry)) in team.nodes_of(workflow).enumerate() {
        let agent = node.runner().and_then(|name| team.agents.get(name));
        if agent.is_some_and(|agent| agent.authority.can_edit()) {
            editors.push(Editor { position, id: node.id(), span: entry.id().span() });
        }
    }
    if editors.len() < 2 {
        return None;
    }
    let order = known_order(team, workflow)?;
    for (index, &second) in editors.iter().enumerate() {
        for &first in &editors[..index] {
            if !order.are_ordered(first.position, second.position) {
                return Some((first, second));
            }
        }
    }
    None
}

/// The workflow's graph, unless a faulty, missing or circular dependency hides what was meant.
fn known_order(team: &Team, workflow: &Workflow) -> Option<Dag> {
    let graph = &workflow.graph;
    let written: usize =
        workflow.nodes.iter().flat_map(|node| &node.depends_on).map(Vec::len).sum();
    if graph.edge_count() != written || team.workflow_entry(workflow).has_fault_within() {
        return None;
    }
    let dependencies = |node| graph.neighbors(node).map(|dependency| dependency.index()).collect();
    Dag::new(&Vec::from_iter(graph.node_indices().map(dependencies)))
}
