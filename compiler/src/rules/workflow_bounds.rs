use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::Workflow;

pub(crate) static RULE: Rule = Rule {
    id: "workflow-bounds",
    severity: Severity::Error,
    summary: "A workflow has no nodes, too many, or bounds that contradict each other.",
    explanation: "\
        A workflow has from 1 to `maxAgents` nodes (12 by default), and `maxParallel` (4 by \
        default) may not exceed `maxAgents`.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in &team.workflows {
        let Workflow { name, max_parallel, max_agents, nodes, .. } = workflow;
        let entry = team.workflow_entry(workflow);
        if nodes.is_empty() && !entry.nodes().is_faulty() {
            out.push(
                RULE.report(format!("workflow `{name}` has no nodes"))
                    .at(entry.nodes().key_span(), "empty")
                    .help("add `nodes`, each with an `id` and an `agent`"),
            );
        }
        if entry.max_agents().is_faulty() {
            continue;
        }
        let bound = entry.max_agents().span_if_set();
        if nodes.len() as u64 > *max_agents {
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has {} nodes, and `maxAgents` is {max_agents}",
                    nodes.len()
                ))
                .at(bound, "the bound")
                .at(entry.nodes().key_span(), "too many")
                .help("raise `maxAgents`, to 64 at most, or split the workflow"),
            );
        }
        if max_parallel > max_agents && !entry.max_parallel().is_faulty() {
            let by_default = if entry.max_parallel().is_set() { "" } else { " by default" };
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has `maxParallel` {max_parallel}{by_default}, \
                     above `maxAgents` {max_agents}"
                ))
                .at(entry.max_parallel().span_if_set(), "larger")
                .at(bound, "the bound")
                .help(format!("set `maxParallel` to {max_agents} or less")),
            );
        }
    }
}
