use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::names::repeats;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-node",
    severity: Severity::Error,
    summary: "Two nodes of a workflow have the same id.",
    explanation: "\
        Dependencies and results refer to a node by its id, so it must be unique.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, workflow) in team.root().workflows().entries() {
        let ids = workflow.nodes().items().filter_map(|node| node.id().spanned_text());
        for (id, again, first) in repeats(ids) {
            let finding = RULE.report(format!("workflow `{name}` has two nodes `{id}`"));
            out.push(finding.at(again, "again").at(first, "first here").help("rename one"));
        }
    }
}
