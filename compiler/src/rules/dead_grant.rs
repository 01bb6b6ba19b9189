use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::tool::{Tool, mcp_prefix};

use crate::findings::Findings;
use crate::resolve::authority::Lack;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "dead-grant",
    severity: Severity::Warning,
    summary: "An agent is granted a tool that it can never receive.",
    explanation: "\
        A child holds only tools that its parent holds too, so a grant is dead when no possible \
        parent has the tool. An entry of `tools` is dead as well when the agent's role or rules \
        deny that tool, because the list only narrows.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let parents = team.parents();
    for agent in team.agents.values() {
        let listed = || team.entry(agent).key("tools").strings();
        for (name, span) in listed() {
            let lack = name.parse().ok().and_then(|tool| agent.authority.lacks.get(&tool));
            if let Some(Lack::Denied(denial)) =
                lack.filter(|_| name != Tool::Task.name() || agent.delegates.is_empty())
            {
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

        let Some(parents) =
            parents.get(agent.name.as_str()).filter(|_| agent.name != team.selected)
        else {
            continue;
        };
        let ruled = agent
            .authority
            .own_grants()
            .filter_map(|it| Some((it.rule.permission.as_str(), it.span?)));
        let mut seen = HashSet::new();
        for (name, span) in ruled.chain(listed()) {
            if holds(team, agent, name)
                && !parents.iter().any(|it| holds(team, it, name))
                && seen.insert(name)
            {
                let cause = name
                    .parse()
                    .ok()
                    .and_then(|tool| parents[0].authority.lacks.get(&tool)?.span());
                out.push(
                    RULE.report(format!(
                        "agent `{}` never receives `{name}` as a child",
                        agent.name
                    ))
                    .at(span, "has no effect")
                    .at(cause, format!("`{}` lacks it", parents[0].name))
                    .help(format!(
                        "a child holds no more than its parent; give `{name}` to `{}`",
                        parents[0].name
                    )),
                );
            }
        }
    }
}

fn holds(team: &Team, agent: &Agent, name: &str) -> bool {
    if let Ok(tool) = name.parse() {
        return agent.authority.has(tool);
    }
    let mut servers =
        team.written.enabled_servers().filter(|(server, _)| name.starts_with(&mcp_prefix(server)));
    servers.any(|(server, _)| agent.authority.mcp.covers(server, name))
        && agent.authority.hiding(name).is_none()
}
