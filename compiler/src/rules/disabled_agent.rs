use zuno_diagnostics::{Rule, Severity};

use super::mentions::Mention;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "disabled-agent",
    severity: Severity::Error,
    summary: "A disabled agent is needed.",
    explanation: "\
        A node, an exact `delegates` list or the choice of primary agent names an agent that has \
        `\"disable\": true`. A category node needs `general`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, .. } in team.child_mentions().chain(team.primary_mention()) {
        if let Some(disable) = team.disabled.get(name).filter(|_| !team.agents.contains_key(name)) {
            out.push(
                RULE.report(format!("agent `{name}` is disabled"))
                    .at(span, "needed here")
                    .at(*disable, "disabled here")
                    .help(
                        "enable it, or name another agent; `default_agent` chooses the primary one",
                    ),
            );
        }
    }
}
