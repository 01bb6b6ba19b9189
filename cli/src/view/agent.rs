//! Agents: the list, the reasons behind one, and the rules.

use zuno_compiler::inspect::{AgentView, Decision, Permissions, RouteView, RuleView};

use super::table::{Table, paragraph};
use super::{heading, or_dash};

const TRUSTED_TITLE: &str = "and the trusted rules alone (the stricter list wins)";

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
    if !above.is_empty() {
        text += &format!("; no parent has: {}", super::list(above));
    }
    if !agent.not_configured.is_empty() {
        text += &format!("; not configured: {}", super::list(&agent.not_configured));
    }
    if !agent.not_provided.is_empty() {
        text += &format!("; not provided: {}", super::list(&agent.not_provided));
    }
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
        let model = match route {
            Some(route) => route.model.as_str(),
            None if agent.as_child.is_some() => "(inherits)",
            None => "(no route)",
        };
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
    let mut sections = Vec::new();
    if let Some(as_primary) = &agent.as_primary {
        sections.push(decision(
            &format!("{} as the primary agent", agent.name),
            as_primary,
            "no route",
        ));
    }
    if let Some(as_child) = &agent.as_child {
        sections.push(decision(
            &format!("{} as a child", agent.name),
            as_child,
            "inherits its parent's model",
        ));
    }
    let mut table = Table::headless().indented();
    for tool in &agent.tools {
        let verdict = match (tool.held, tool.above_ceiling) {
            (true, true) => "has, but no parent does",
            (true, false) => "has",
            (false, _) if tool.needs_a_person => "has with a person",
            (false, _) => "lacks",
        };
        table.row([tool.name.name(), verdict, &tool.reason, &or_dash(tool.origin.as_ref())]);
    }
    for server in &agent.mcp.servers {
        table.row([&format!("{server}_*"), "has", "it inherits MCP tools", "-"]);
    }
    for id in &agent.mcp.tools {
        table.row([id, "has", "an exact grant", "-"]);
    }
    for name in &agent.not_provided {
        table.row([name, "lacks", "not provided by zuno", "-"]);
    }
    sections.push(heading("tools") + &table.to_string());
    sections.join("\n")
}

fn decision(title: &str, decision: &Decision, otherwise: &str) -> String {
    let mut table = Table::headless().indented();
    for candidate in &decision.candidates {
        let mut reason = candidate.reason.clone();
        if !candidate.shadowed.is_empty() {
            reason += &format!("; shadows {}", super::list(&candidate.shadowed));
        }
        table.row([
            candidate.verdict.to_string(),
            candidate.source.clone(),
            or_dash(candidate.model.as_ref()),
            or_dash(candidate.origin.as_ref()),
            reason,
        ]);
    }
    let result = match &decision.route {
        Some(RouteView { model, reasoning, parameters, .. }) => {
            format!(
                "  → {model}, reasoning {}, sending {}",
                or_dash(reasoning.as_ref()),
                serde_json::json!(parameters)
            )
        }
        None => format!("  → {otherwise}"),
    };
    let mut text = heading(title) + &table.to_string() + &paragraph(&result);
    let routes = decision.route.iter().flat_map(|route| [route].into_iter().chain(&route.fallback));
    for RouteView { model, dialect, .. } in routes {
        text.extend(dialect.as_ref().map(|dialect| super::dialect::describe(model, dialect)));
    }
    text
}

pub(crate) fn details(agent: &AgentView) -> String {
    let budget = agent.skill_budget.map(|budget| {
        format!("{} tokens listed, {} loaded", budget.index_tokens, budget.loaded_tokens)
    });
    let mut table = Table::headless().indented();
    table.row(["description", &agent.description]);
    table.row(["mode", &agent.mode.to_string()]);
    table.row(["delegates", &super::list(&agent.delegates)]);
    table.row(["required skills", &super::list(&agent.required_skills)]);
    table.row(["skill budget", &or_dash(budget)]);
    table.row(["sandbox", &agent.sandbox.to_string()]);
    let Permissions { mode, rules: all, trusted_rules } = &agent.permissions;
    let mut lists = vec![rules(&format!("rules (mode {mode}; the last match wins)"), all.iter())];
    if !trusted_rules.is_empty() {
        lists.push(rules(TRUSTED_TITLE, trusted_rules.iter()));
    }
    format!("{}{table}\n{}\n{}", heading(&agent.name), why(agent), lists.join("\n"))
}

pub(crate) fn permissions(global: &Permissions, agents: &[AgentView]) -> String {
    let title = format!("every agent (mode {}; the last match wins)", global.mode);
    let mut sections = vec![rules(&title, global.rules.iter())];
    if !global.trusted_rules.is_empty() {
        sections.push(rules(TRUSTED_TITLE, global.trusted_rules.iter()));
    }
    for AgentView { name, permissions, .. } in agents {
        if permissions.rules.len() > global.rules.len() || permissions.mode != global.mode {
            let title = format!("then {name} (mode {})", permissions.mode);
            sections.push(rules(&title, permissions.rules.iter().skip(global.rules.len())));
        }
        if permissions.trusted_rules.len() > global.trusted_rules.len() {
            let own = permissions.trusted_rules.iter().skip(global.trusted_rules.len());
            sections.push(rules(&format!("{TRUSTED_TITLE}, for {name}"), own));
        }
    }
    sections.join("\n")
}

fn rules<'a>(title: &str, rules: impl Iterator<Item = &'a RuleView>) -> String {
    let mut table = Table::headless().indented();
    for RuleView { rule, location } in rules {
        let origin = location.as_ref().map_or_else(|| rule.origin.clone(), ToString::to_string);
        table.row([&rule.permission, &rule.pattern, &rule.action.to_string(), &origin]);
    }
    heading(title) + &table.to_string()
}
