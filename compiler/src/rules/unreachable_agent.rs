use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::AgentMode;
use zuno_schema::config::fields::*;

use super::mentions;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unreachable-agent",
    severity: Severity::Warning,
    summary: "A configured subagent is in nobody's `delegates`.",
    explanation: "\
        A `delegates` list that you write replaces the default list, so you must add each new \
        subagent to it. The finding is only a note if the agent and the list are in different \
        files, because not every project needs to use a shared agent.",
};

/// See "Common configuration mistakes" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(primary) = team.primary() else { return };
    let list = team.entry(primary).delegates();
    if !list.is_set() || list.is_faulty() {
        return;
    }
    // A misspelt delegate is probably the unreachable agent, and is already reported.
    if list.texts().any(|(name, _)| team.is_unknown_agent(name)) {
        return;
    }
    let named: HashSet<_> = mentions::children(team).map(|mention| mention.name).collect();
    for agent in team.agents.values() {
        if agent.role.is_some()
            || agent.mode != AgentMode::Subagent
            || named.contains(agent.name.as_str())
        {
            continue;
        }
        let defined = team.entry(agent).key_span();
        let is_in_same_file = defined.file == list.span().file;
        out.push(
            RULE.report(format!("`{}` cannot delegate to subagent `{}`", primary.name, agent.name))
                .severity(if is_in_same_file { Severity::Warning } else { Severity::Note })
                .at(defined, "never started")
                .at(list.key_span(), "not in this list")
                .help("add it to `delegates`, or disable it"),
        );
    }
}
