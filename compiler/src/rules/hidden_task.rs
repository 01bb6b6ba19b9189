use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::Withheld;

pub(crate) static RULE: Rule = Rule {
    id: "hidden-task",
    severity: Severity::Warning,
    summary: "An agent has delegates but no `task` tool.",
    explanation: "\
        An agent delegates by calling the `task` tool. If its `tools` list leaves out `task`, or a \
        permission rule denies `task`, the agent cannot delegate even though it has `delegates`. A \
        built-in agent other than `orchestrator` needs `\"task\": \"allow\"` in its own rules.",
};

/// See "Common configuration mistakes" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for agent in team.agents.values().filter(|agent| !agent.delegates.is_empty()) {
        let delegates = team.entry(agent).delegates();
        let (cause, help) = match agent.authority.withheld.get(&Tool::Task) {
            // An agent can use its default delegates through `workflow` or `council_run` alone.
            Some(Withheld::NotListed(_)) if agent.starts_children() && !delegates.is_set() => {
                continue;
            }
            Some(Withheld::NotListed(list)) => (Some(*list), "add `task` to `tools`"),
            // Denying `task` by name, to an agent without a list of delegates, is deliberate.
            Some(Withheld::Denied(denial))
                if delegates.is_set() || denial.rule.permission != Tool::Task.permission() =>
            {
                (denial.span, "add `\"task\": \"allow\"` at the end of the agent's own rules")
            }
            _ => continue,
        };
        out.push(
            RULE.report(format!(
                "agent `{}` cannot delegate, because it has no `task` tool",
                agent.name
            ))
            .at(delegates.key_span_if_set(), "never used")
            .at(cause, "hides `task`")
            .help(help),
        );
    }
}
