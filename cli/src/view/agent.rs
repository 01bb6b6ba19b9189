//! Agents: the list, the reasons behind one, and the rules.

use zuno_compiler::inspect::{AgentView, Decision, Permissions, RuleView};

use super::table::{Table, paragraph};
use super::{heading, or_dash};

/// The tools that the agent can really use, then those that it only names.
pub(super) fn tools(agent: &AgentView) -> String {
    let held = agent.tools.iter().filter(|tool| tool.held);
    let native = held.clone().filter(|tool| !tool.above_ceiling).map(|tool| tool.name.to_string());
    let mcp = agent
        .mcp
        .servers
        .iter()
        .map(|server| format!("{server}_*"))
        .chain(agent.mcp.tools.iter().cloned());
    let mut text = super::list(native.chain(mcp));
    let above: Vec<_> = held.filter(|tool| tool.above_ceiling).map(|tool| tool.name).collect();
    text.extend((!above.is_empty()).then(|| format!("; no parent has: {}", super::list(above))));
    text.extend(
        (!agent.not_provided.is_empty())
            .then(|| format!("; not provided: {}", super::list(&agent.not_provided))),
    );
    text
}

pub(crate) fn list(agents: &[AgentView]) -> String {
    let mut table = Table::new(["AGENT", "MODE", "MODEL", "TOOLS", "DELEGATES"]);
    for agent in agents {
        let route = agent
            .as_primary
            .iter()
            .chain(&agent.as_child)
            .find_map(|decision| decision.route.as_ref());
        let model = route
            .map_or(if agent.as_child.is_some() { "(inherits)" } else { "(no route)" }, |route| {
                &route.model
            });
        table.row([
            &agent.name,
            agent.mode.to_string().as_str(),
            model,
            &tools(agent),
            &super::list(&agent.delegates),
        ]);
    }
    table.to_string()
}

pub(crate) fn why(agent: &AgentView) -> String {
    let primary = agent
        .as_primary
        .iter()
        .map(|it| decision(&format!("{} as the primary agent", agent.name), it, "no route"));
    let child = agent.as_child.iter().map(|it| {
        decision(&format!("{} as a child", agent.name), it, "inherits its parent's model")
    });
    let mut table = Table::headless().indented();
    for tool in &agent.tools {
        let verdict = match (tool.held, tool.above_ceiling) {
            (true, true) => "has, but no parent does",
            (true, false) => "has",
            (false, _) => "lacks",
        };
        table.row([tool.name.name(), verdict, &tool.reason, &or_dash(tool.origin.as_ref())]);
    }
    agent.mcp.servers.iter().for_each(|server| {
        table.row([&format!("{server}_*"), "has", "it inherits MCP tools", "-"])
    });
    agent.mcp.tools.iter().for_each(|id| table.row([id, "has", "an exact grant", "-"]));
    agent
        .not_provided
        .iter()
        .for_each(|name| table.row([name, "lacks", "not provided by zuno", "-"]));
    Vec::from_iter(primary.chain(child).chain([heading("tools") + &table.to_string()])).join("\n")
}

fn decision(title: &str, decision: &Decision, otherwise: &str) -> String {
    let mut table = Table::headless().indented();
    for candidate in &decision.candidates {
        let mut reason = candidate.reason.clone();
        reason.extend(
            (!candidate.shadowed.is_empty())
                .then(|| format!("; shadows {}", super::list(&candidate.shadowed))),
        );
        table.row([
            candidate.verdict.to_string(),
            candidate.source.clone(),
            or_dash(candidate.model.as_ref()),
            or_dash(candidate.origin.as_ref()),
            reason,
        ]);
    }
    let result = decision.route.as_ref().map_or_else(
        || format!("  → {otherwise}"),
        |route| {
            format!(
                "  → {}, reasoning {}, sending {}",
                route.model,
                or_dash(route.reasoning.as_ref()),
                serde_json::json!(route.parameters)
            )
        },
    );
    heading(title) + &table.to_string() + &paragraph(&result)
}

pub(crate) fn details(agent: &AgentView) -> String {
    let budget = agent
        .skill_budget
        .map(|it| format!("{} tokens listed, {} loaded", it.index_tokens, it.loaded_tokens));
    let mut table = Table::headless().indented();
    table.row(["description", &agent.description]);
    table.row(["mode", &agent.mode.to_string()]);
    table.row(["delegates", &super::list(&agent.delegates)]);
    table.row(["required skills", &super::list(&agent.required_skills)]);
    table.row(["skill budget", &or_dash(budget)]);
    table.row(["sandbox", &agent.sandbox.to_string()]);
    let Permissions { mode, rules: all } = &agent.permissions;
    format!(
        "{}{table}\n{}\n{}",
        heading(&agent.name),
        why(agent),
        rules(&format!("rules (mode {mode}; the last match wins)"), all.iter())
    )
}

pub(crate) fn permissions(global: &Permissions, agents: &[AgentView]) -> String {
    let shared = rules(
        &format!("every agent (mode {}; the last match wins)", global.mode),
        global.rules.iter(),
    );
    let own = agents
        .iter()
        .filter(|agent| {
            agent.permissions.rules.len() > global.rules.len()
                || agent.permissions.mode != global.mode
        })
        .map(|agent| {
            rules(
                &format!("then {} (mode {})", agent.name, agent.permissions.mode),
                agent.permissions.rules.iter().skip(global.rules.len()),
            )
        });
    Vec::from_iter([shared].into_iter().chain(own)).join("\n")
}

fn rules<'a>(title: &str, rules: impl Iterator<Item = &'a RuleView>) -> String {
    let mut table = Table::headless().indented();
    for RuleView { rule, location } in rules {
        let origin = location.as_ref().map_or_else(|| rule.origin.clone(), ToString::to_string);
        table.row([&rule.permission, &rule.pattern, &rule.action.to_string(), &origin]);
    }
    heading(title) + &table.to_string()
}
