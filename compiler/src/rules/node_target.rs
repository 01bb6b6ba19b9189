use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::NodeExt;

pub(crate) static RULE: Rule = Rule {
    id: "node-target",
    severity: Severity::Error,
    summary: "A node does not have exactly one of `agent` and `category`.",
    explanation: "\
        `agent` runs that agent on its own route. `category` runs `general` on the preset's \
        route for the category.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (node, at) in team.nodes() {
        let (agent, category) = (at.key("agent"), at.key("category"));
        let finding = match (agent.is_set(), category.is_set()) {
            (true, true) => RULE
                .report(format!("node `{}` has both `agent` and `category`", node.id()))
                .at(category.key_span(), "a category")
                .at(agent.key_span(), "and an agent"),
            (false, false) => RULE
                .report(format!("node `{}` has neither `agent` nor `category`", node.id()))
                .at(at.key("id").span(), "nothing runs this"),
            _ => continue,
        };
        out.push(finding.help("give it exactly one"));
    }
}
