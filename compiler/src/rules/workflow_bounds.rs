use zuno_diagnostics::{Rule, Severity};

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

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in &team.workflows {
        let Workflow { name, max_parallel, max_agents, nodes, .. } = workflow;
        let entry = team.workflow_entry(workflow);
        let (parallel, agents, list) =
            (entry.key("maxParallel"), entry.key("maxAgents"), entry.key("nodes"));
        if nodes.is_empty() && !list.is_faulty() {
            let finding = RULE.report(format!("workflow `{name}` has no nodes"));
            out.push(
                finding
                    .at(list.key_span(), "empty")
                    .help("add `nodes`, each with an `id` and an `agent`"),
            );
        }
        if nodes.len() as u64 > *max_agents && !agents.is_faulty() {
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has {} nodes, and `maxAgents` is {max_agents}",
                    nodes.len()
                ))
                .at(agents.span_if_set(), "the bound")
                .at(list.key_span(), "too many")
                .help("raise `maxAgents`, to 64 at most, or split the workflow"),
            );
        }
        if max_parallel > max_agents && !parallel.is_faulty() && !agents.is_faulty() {
            let default = if parallel.is_set() { "" } else { " by default" };
            out.push(
                RULE.report(format!("workflow `{name}` has `maxParallel` {max_parallel}{default}, above `maxAgents` {max_agents}"))
                    .at(parallel.span_if_set(), "larger")
                    .at(agents.span_if_set(), "the bound")
                    .help(format!("set `maxParallel` to {max_agents} or less")),
            );
        }
    }
}
