use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};

use super::mentions::{self, Mention};
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-agent",
    severity: Severity::Error,
    summary: "A node, `delegates` or `default_agent` names an agent that does not exist.",
    explanation: "\
        The agents are the built-in ones, those under `agents`, and the Markdown files in \
        `.zuno/agent/`. `zuno agent list` shows them.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, .. } in mentions::agents(team) {
        if team.is_unknown_agent(name) && out.has_room() {
            out.push(
                RULE.report(format!("unknown agent `{name}`"))
                    .at(span, "no such agent")
                    .help(format!("the agents are {}", quoted(team.agent_names())))
                    .did_you_mean(name, suggest(name, team.agent_names())),
            );
        }
    }
}
