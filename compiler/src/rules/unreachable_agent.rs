use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::AgentMode;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unreachable-agent",
    severity: Severity::Warning,
    summary: "A configured subagent is in nobody's `delegates`.",
    explanation: "\
        An exact `delegates` list replaces the default one, so a new subagent has to be added to \
        it. It is a note when the agent and the list are in different files, as a shared agent \
        need not be used by every project.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(primary) = team.primary().filter(|agent| agent.config.delegates.is_some()) else {
        return;
    };
    let list = team.entry(primary).key("delegates");
    // A misspelt delegate is probably this agent, and is already reported.
    if list.is_faulty() || list.strings().any(|(name, _)| team.is_unknown_agent(name)) {
        return;
    }
    let named: HashSet<_> = team.child_mentions().map(|mention| mention.name).collect();
    for agent in
        team.agents.values().filter(|it| it.role.is_none() && it.mode == AgentMode::Subagent)
    {
        if !named.contains(agent.name.as_str()) {
            let defined = team.entry(agent).key_span();
            out.push(
                RULE.report(format!(
                    "`{}` cannot delegate to subagent `{}`",
                    primary.name, agent.name
                ))
                .severity(if defined.file == list.span().file {
                    Severity::Warning
                } else {
                    Severity::Note
                })
                .at(defined, "never started")
                .at(list.key_span(), "not in this list")
                .help("add it to `delegates`, or disable it"),
            );
        }
    }
}
