use zuno_diagnostics::{Rule, Severity};

use super::mentions::Mention;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::delegation::Unavailable;

pub(crate) static RULE: Rule = Rule {
    id: "primary-only-agent",
    severity: Severity::Error,
    summary: "A primary-only agent is used as a child.",
    explanation: "\
        Only an agent whose `mode` is `subagent` or `all` can be a workflow node or a delegate. \
        `orchestrator`, `build` and `plan` are primary-only unless their mode is changed.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, parent } in team.child_mentions() {
        if let (Err(Unavailable::PrimaryOnly), Some(agent)) =
            (team.child(parent, name), team.agents.get(name))
        {
            out.push(
                RULE.report(format!("agent `{name}` is primary-only and cannot be a child"))
                    .at(span, "used as a child")
                    .at(team.entry(agent).key("mode").span_if_set(), "its mode")
                    .help("set its `mode` to `subagent` or `all`, or name another agent"),
            );
        }
    }
}
