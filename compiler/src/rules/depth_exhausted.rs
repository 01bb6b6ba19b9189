use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "depth-exhausted",
    severity: Severity::Warning,
    summary: "`subagent_depth` leaves no room for an agent's delegates.",
    explanation: "\
        `subagent_depth` limits the levels of delegation below the primary agent, and is 1 by \
        default. At 0, no agent can delegate. For a subagent to delegate, the depth must be 2 or \
        more.",
};

/// See "Depth, permissions, and capacity" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let (depth, limit) = (team.subagent_depth(), team.root().subagent_depth());
    if limit.is_faulty() {
        return;
    }
    for agent in team.agents.values().filter(|agent| !agent.delegates.is_empty()) {
        let delegates = team.entry(agent).delegates();
        let needed = if agent.mode.can_lead() { 1 } else { 2 };
        if delegates.is_set() && depth < needed {
            out.push(
                RULE.report(format!(
                    "agent `{}` cannot delegate at `subagent_depth` {depth}",
                    agent.name
                ))
                .at(delegates.key_span(), "never used")
                .at(limit.span_if_set(), "the limit")
                .help(format!("set `subagent_depth` to {needed} or more")),
            );
        }
    }
}
