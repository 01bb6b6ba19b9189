use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::event::is_inside;

use crate::findings::Findings;
use crate::names::repeats;
use crate::nodes::Node;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-node",
    severity: Severity::Error,
    summary: "Two nodes of a workflow have the same id.",
    explanation: "\
        Dependencies and results refer to a node by its id, so the id must be unique among the \
        nodes of the same workflow or group. An id also must not look like the path of another \
        node's `forEach` item, `repeat` round or group member.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (workflow, level) in team.levels() {
        let name = &workflow.name;
        let ids = || level.nodes.iter().filter_map(|node| node.id().spanned_text());
        for (id, again, first) in repeats(ids()) {
            let finding = RULE.report(format!("workflow `{name}` has two nodes `{id}`"));
            out.push(finding.at(again, "again").at(first, "first here").help("rename one"));
        }
        if !workflow.has_allowed_size() {
            continue;
        }
        for outer in level.nodes.iter().filter(|node| has_instances(**node)) {
            for (id, span) in ids().filter(|(id, _)| is_inside(id, outer.name())) {
                let finding = RULE.report(format!("`{id}` is also a path in `{}`", outer.name()));
                out.push(
                    finding
                        .at(span, "ambiguous")
                        .at(outer.id().span(), "this node")
                        .help("rename one"),
                );
            }
        }
    }
}

fn has_instances(node: Node<'_>) -> bool {
    node.for_each().is_set()
        || node.repeat().is_set()
        || node.nodes().is_set()
        || node.workflow().is_set()
}
