use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "subagent-as-primary",
    severity: Severity::Error,
    summary: "A subagent is selected as the primary agent.",
    explanation: "\
        `default_agent` needs an agent whose `mode` is `primary` or `all`. To try a subagent alone, \
        use `zuno run --agent NAME`.",
};

/// See "Agent definitions" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(agent) = team.agents.get(&team.selected) else { return };
    if agent.mode.can_lead() {
        return;
    }
    let primaries =
        team.agents.values().filter(|agent| agent.mode.can_lead()).map(|agent| &agent.name);
    out.push(
        RULE.report(format!(
            "agent `{}` is a subagent and cannot be the primary agent",
            agent.name
        ))
        .at(team.root().default_agent().span_if_set(), "selected here")
        .at(team.entry(agent).mode().span_if_set(), "its mode")
        .help(format!("set its `mode` to `all`, or choose one of {}", quoted(primaries))),
    );
}
