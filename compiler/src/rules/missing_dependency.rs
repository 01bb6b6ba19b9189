use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "missing-dependency",
    severity: Severity::Error,
    summary: "A node depends on a node that does not exist.",
    explanation: "\
        The usual cause is that a node was renamed. Without this check, the mistake would appear \
        only after you had paid for the earlier nodes.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (_, level) in team.levels() {
        // A node whose id is missing or faulty may be the one that is meant.
        if level.may_lack_ids {
            continue;
        }
        for node in &level.nodes {
            let in_sight = || level.ids.iter().flat_map(|ids| ids.iter().copied());
            let others = || in_sight().filter(|id| *id != node.name());
            for (id, span) in node.depends_on().texts() {
                if !level.has_in_scope(id) && !id.trim().is_empty() && out.has_room() {
                    out.push(
                        RULE.report(format!(
                            "node `{}` depends on unknown node `{id}`",
                            node.name()
                        ))
                        .at(span, "no such node")
                        .help(format!("the other nodes are {}", quoted(others())))
                        .did_you_mean(id, suggest(id, others())),
                    );
                }
            }
        }
    }
}
