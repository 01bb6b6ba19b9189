use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "node-target",
    severity: Severity::Error,
    summary: "A node does not have exactly one of `agent` and `category`.",
    explanation: "\
        `agent` runs that agent on its own route. `category` runs `general` on the preset's \
        route for the category.",
};

/// See "Host-owned category routing" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes() {
        let (agent, category) = (node.agent(), node.category());
        if agent.is_set() != category.is_set() {
            continue;
        }
        let id = node.id().text().unwrap_or_default();
        let finding = if agent.is_set() {
            RULE.report(format!("node `{id}` has both `agent` and `category`"))
                .at(category.key_span(), "a category")
                .at(agent.key_span(), "and an agent")
        } else {
            RULE.report(format!("node `{id}` has neither `agent` nor `category`"))
                .at(node.id().span(), "nothing runs this")
        };
        out.push(finding.help("give it exactly one"));
    }
}
