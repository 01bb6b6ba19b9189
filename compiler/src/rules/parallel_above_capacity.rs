use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "parallel-above-capacity",
    severity: Severity::Warning,
    summary: "`maxParallel` is above `concurrency.delegations`.",
    explanation: "\
        Nodes share the run's delegation slots (8 by default), so the workflow never gets as \
        parallel as it asks.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let capacity = team.max_delegations();
    let limit = team.at("concurrency").key("delegations");
    for workflow in
        team.workflows.iter().filter(|it| it.max_parallel > capacity && !limit.is_faulty())
    {
        if let Some(parallel) = team.workflow_entry(workflow).key("maxParallel").span_if_set() {
            out.push(
                RULE.report(format!(
                    "workflow `{}` asks for {} nodes at once, and gets {capacity}",
                    workflow.name, workflow.max_parallel
                ))
                .at(parallel, "never reached")
                .at(limit.span_if_set(), "the limit")
                .help("raise `concurrency.delegations`, or lower `maxParallel`"),
            );
        }
    }
}
