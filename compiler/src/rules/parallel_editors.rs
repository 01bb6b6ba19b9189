use zuno_diagnostics::{Rule, Severity};
use zuno_schema::graph::Dag;

use crate::findings::Findings;
use crate::resolve::workflows::{NodeExt, Workflow};
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "parallel-editors",
    severity: Severity::Note,
    summary: "Two nodes that can edit files may run at the same time.",
    explanation: "\
        They share one workspace, and nothing keeps one from overwriting the other's work. Order \
        them with `dependsOn`, use a read-only agent, or give them separate files.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    if team.primary().is_none_or(|agent| !agent.authority.can_edit()) || team.max_delegations() == 1
    {
        return;
    }
    for workflow in team.workflows.iter().filter(|it| it.max_parallel > 1 && it.nodes.len() <= 64) {
        let can_edit =
            |name| team.agents.get(name).is_some_and(|it: &Agent| it.authority.can_edit());
        let editors: Vec<_> = (team.nodes_of(workflow).enumerate())
            .filter(|(_, (node, _))| node.runner().is_some_and(can_edit))
            .map(|(index, (node, at))| (index, node.id(), at.key("id").span()))
            .collect();
        // With a dependency missing or circular, the order that was meant is unknown.
        let written: usize =
            workflow.nodes.iter().flat_map(|node| &node.depends_on).map(Vec::len).sum();
        let Some(dag) = dag(workflow).filter(|_| {
            workflow.graph.edge_count() == written
                && !team.workflow_entry(workflow).has_fault_within()
        }) else {
            continue;
        };
        let mut pairs = editors
            .iter()
            .enumerate()
            .flat_map(|(at, b)| editors[..at].iter().map(move |a| (a, b)));
        if let Some(((_, first, first_span), (_, second, second_span))) =
            pairs.find(|(a, b)| !dag.are_ordered(a.0, b.0))
        {
            out.push(
                RULE.report(format!(
                    "nodes `{first}` and `{second}` can edit files at the same time"
                ))
                .at(*second_span, "can edit")
                .at(*first_span, "and so can this")
                .help("order them with `dependsOn`, or use a read-only agent"),
            );
        }
    }
}

fn dag(workflow: &Workflow) -> Option<Dag> {
    let graph = &workflow.graph;
    let dependencies = |node| graph.neighbors(node).map(|dependency| dependency.index()).collect();
    Dag::new(&Vec::from_iter(graph.node_indices().map(dependencies)))
}
