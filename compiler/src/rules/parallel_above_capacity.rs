use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::Workflow;

pub(crate) static RULE: Rule = Rule {
    id: "parallel-above-capacity",
    severity: Severity::Warning,
    summary: "`maxParallel` is above `concurrency.delegations`.",
    explanation: "\
        `concurrency.delegations` (8 by default) limits how many delegations a run has in progress \
        at once, and nodes share that limit. The workflow therefore never reaches its \
        `maxParallel`.",
};

/// See "Depth, permissions, and capacity" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let capacity = team.max_delegations();
    let limit = team.root().concurrency().delegations();
    if limit.is_faulty() {
        return;
    }
    for workflow @ Workflow { name, max_parallel, .. } in &team.workflows {
        if *max_parallel > capacity
            && let Some(span) = team.workflow_entry(workflow).max_parallel().span_if_set()
        {
            out.push(
                RULE.report(format!(
                    "workflow `{name}` asks for {max_parallel} nodes at once, and gets {capacity}"
                ))
                .at(span, "never reached")
                .at(limit.span_if_set(), "the limit")
                .help("raise `concurrency.delegations`, or lower `maxParallel`"),
            );
        }
    }
}
