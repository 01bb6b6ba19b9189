use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::tool::Tool;

use super::unknown_tool;
use crate::findings::Findings;
use crate::resolve::authority::Withheld;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "dead-grant",
    severity: Severity::Warning,
    summary: "An agent is granted a tool that it can never receive.",
    explanation: "\
        A child holds only tools that its parent holds too, where the parent is the agent that \
        starts the child. Granting a tool therefore has no effect if no possible parent has that \
        tool. An entry in `tools` also has no effect if the agent's built-in role or its \
        permission rules deny the tool, because a `tools` list can only narrow what is allowed.",
};

/// See "Child capability ceiling and required Skills" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let parents = team.parents();
    for agent in team.agents.values() {
        // A faulty rule may be the one that was meant to allow the tool.
        let rules = team.entry(agent).permission().rules();
        if !rules.has_fault_within() && !unknown_tool::has_typo(rules.untyped()) {
            check_listed_but_denied(team, agent, out);
        }
        // The selected agent runs at the top, where no parent limits it.
        if agent.name != team.selected
            && let Some(parents) = parents.get(agent.name.as_str())
        {
            check_above_parents(team, agent, parents, out);
        }
    }
}

fn check_listed_but_denied(team: &Team, agent: &Agent, out: &mut Findings<'_>) {
    for (name, span) in team.entry(agent).tools().texts() {
        // For an agent with delegates, `hidden-task` reports this.
        if name == Tool::Task.name() && !agent.delegates.is_empty() {
            continue;
        }
        if let Some(Withheld::Denied(denial)) = withheld(agent, name) {
            out.push(
                RULE.report(format!("`tools` cannot give `{name}` to agent `{}`", agent.name))
                    .at(span, "has no effect")
                    .at(denial.span, "denied here")
                    .help(format!(
                        "the rule `{}` ({}) removes it; allow it in the agent's own rules",
                        denial.rule, denial.rule.origin
                    )),
            );
        }
    }
}

fn check_above_parents(team: &Team, agent: &Agent, parents: &[&Agent], out: &mut Findings<'_>) {
    let Some(first_parent) = parents.first() else { return };
    let grants = agent.authority.own_grants();
    let by_rule = grants.filter_map(|grant| Some((grant.rule.permission.as_str(), grant.span?)));
    let mut seen = HashSet::new();
    for (name, span) in by_rule.chain(team.entry(agent).tools().texts()) {
        if agent.authority.holds(name)
            && !parents.iter().any(|parent| parent.authority.holds(name))
            && seen.insert(name)
        {
            let cause = withheld(first_parent, name).and_then(Withheld::span);
            out.push(
                RULE.report(format!("agent `{}` never receives `{name}` as a child", agent.name))
                    .at(span, "has no effect")
                    .at(cause, format!("`{}` lacks it", first_parent.name))
                    .help(format!(
                        "a child holds no more than its parent; give `{name}` to `{}`",
                        first_parent.name
                    )),
            );
        }
    }
}

/// Why `agent` lacks the native tool `name`, if that is one and the agent does.
fn withheld<'a>(agent: &'a Agent, name: &str) -> Option<&'a Withheld> {
    agent.authority.withheld.get(&name.parse().ok()?)
}
