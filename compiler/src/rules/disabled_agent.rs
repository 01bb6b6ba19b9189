use zuno_diagnostics::{Rule, Severity};

use super::mentions::{self, Mention};
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "disabled-agent",
    severity: Severity::Error,
    summary: "A disabled agent is needed.",
    explanation: "\
        An agent that has `\"disable\": true` is named by a node, by a `delegates` list that you \
        wrote, or as the primary agent. A node with a `category` runs the `general` agent, so it \
        needs `general` to be enabled.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, .. } in mentions::agents(team) {
        // Another agent may have been renamed to the disabled one's name.
        if let Some(disable) = team.disabled.get(name)
            && !team.agents.contains_key(name)
        {
            let help = "enable it, or name another agent; `default_agent` chooses the primary one";
            out.push(
                RULE.report(format!("agent `{name}` is disabled"))
                    .at(span, "needed here")
                    .at(*disable, "disabled here")
                    .help(help),
            );
        }
    }
}
