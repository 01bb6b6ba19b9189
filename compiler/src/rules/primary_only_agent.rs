use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use super::mentions::{self, Mention};
use crate::findings::Findings;
use crate::resolve::{Team, Unavailable};

pub(crate) static RULE: Rule = Rule {
    id: "primary-only-agent",
    severity: Severity::Error,
    summary: "A primary-only agent is used as a child.",
    explanation: "\
        Only an agent whose `mode` is `subagent` or `all` can run as a workflow node or as a \
        delegate. The built-in `orchestrator`, `build` and `plan` can only be the primary agent, \
        unless you change their `mode`.",
};

/// See "Common configuration mistakes" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, parent } in mentions::children(team) {
        if let Err(Unavailable::PrimaryOnly) = team.child(parent, name)
            && let Some(agent) = team.agents.get(name)
        {
            out.push(
                RULE.report(format!("agent `{name}` is primary-only and cannot be a child"))
                    .at(span, "used as a child")
                    .at(team.entry(agent).mode().span_if_set(), "its mode")
                    .help("set its `mode` to `subagent` or `all`, or name another agent"),
            );
        }
    }
}
