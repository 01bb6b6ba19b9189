use std::collections::BTreeSet;

use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::NodeExt;

pub(crate) static RULE: Rule = Rule {
    id: "missing-dependency",
    severity: Severity::Error,
    summary: "A node depends on a node that does not exist.",
    explanation: "\
        This is what a rename usually leaves behind. It would otherwise show only after the \
        earlier nodes had been paid for.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in &team.workflows {
        let ids: BTreeSet<&str> = workflow.nodes.iter().map(NodeExt::id).collect();
        // A node whose id is missing or faulty may be the one that is meant.
        if ids.contains("") || team.workflow_entry(workflow).nodes().is_faulty() {
            continue;
        }
        for (node, entry) in team.nodes_of(workflow) {
            let others = || ids.iter().copied().filter(|id| *id != node.id());
            for (id, span) in entry.depends_on().texts() {
                if !ids.contains(id) && !id.trim().is_empty() && out.has_room() {
                    out.push(
                        RULE.report(format!("node `{}` depends on unknown node `{id}`", node.id()))
                            .at(span, "no such node")
                            .help(format!("the other nodes are {}", quoted(others())))
                            .did_you_mean(id, suggest(id, others())),
                    );
                }
            }
        }
    }
}
