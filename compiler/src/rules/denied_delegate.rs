use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "denied-delegate",
    severity: Severity::Warning,
    summary: "A rule denies `task` for an agent that `delegates` names.",
    explanation: "\
        To delegate, an agent needs both the other agent's name in `delegates` and the `task` \
        permission for that name. A rule denies that permission, so this delegate can never be \
        started.",
};

/// See "Depth, permissions, and capacity" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for agent in team.agents.values().filter(|agent| agent.authority.has(Tool::Task)) {
        for (name, span) in team.entry(agent).delegates().texts() {
            if let Some(denial) = agent.authority.denying(Tool::Task.permission(), name) {
                out.push(
                    RULE.report(format!("agent `{}` is denied its delegate `{name}`", agent.name))
                        .at(span, "never started")
                        .at(denial.span, "denied here")
                        .help("allow it under `task`, or remove it from `delegates`"),
                );
            }
        }
    }
}
