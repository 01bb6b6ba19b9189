use zuno_diagnostics::{Rule, Severity};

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

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in &team.workflows {
        let ids = team
            .nodes_of(workflow)
            .filter_map(|(_, at)| Some((at.key("id").str()?, at.key("id").span())));
        for (id, again, first) in repeats(ids) {
            let finding = RULE.report(format!("workflow `{}` has two nodes `{id}`", workflow.name));
            out.push(finding.at(again, "again").at(first, "first here").help("rename one"));
        }
    }
}
