use zuno_diagnostics::{Rule, Severity};
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::Lack;

pub(crate) static RULE: Rule = Rule {
    id: "hidden-task",
    severity: Severity::Warning,
    summary: "An agent has delegates but no `task` tool.",
    explanation: "\
        An exact `tools` list that leaves `task` out, or a rule that denies it, ends delegation \
        even though `delegates` is there. A built-in role other than `orchestrator` needs \
        `\"task\": \"allow\"` in its own rules.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for agent in team.agents.values().filter(|agent| !agent.delegates.is_empty()) {
        let delegates = team.entry(agent).key("delegates");
        let (cause, help) = match agent.authority.lacks.get(&Tool::Task) {
            // Keeping `workflow` or `council_run` alone is a way to use delegates.
            Some(Lack::NotListed(_)) if agent.starts_children() && !delegates.is_set() => continue,
            Some(Lack::NotListed(list)) => (Some(*list), "add `task` to `tools`"),
            // A rule that names `task` and no list of delegates is a plain decision.
            Some(Lack::Denied(denial))
                if delegates.is_set() || denial.rule.permission != Tool::Task.name() =>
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
            .at(delegates.is_set().then(|| delegates.key_span()), "never used")
            .at(cause, "hides `task`")
            .help(help),
        );
    }
}
