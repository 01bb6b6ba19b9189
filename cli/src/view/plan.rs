//! The table of `zuno plan`.

use std::collections::BTreeMap;

use zuno_compiler::inspect::{AgentView, Inspector, RouteView};
use zuno_schema::permission::PermissionMode;
use zuno_schema::plan::{Sealed, WorstCases};

use super::table::Table;
use super::{list, or_dash, workflow};

pub(crate) fn table(plan: &Sealed, inspector: &Inspector<'_>) -> String {
    let agents = inspector.agents();
    let mut sections = vec![routes(&agents, inspector), tools(&agents)];
    let mut worst_cases = WorstCases::new(&plan.workflows);
    for name in plan.workflows.keys() {
        sections.push(workflow::describe(plan, name, worst_cases.of(name).unwrap_or_default()));
    }
    sections.push(facts(plan));
    sections.join("\n")
}

fn routes(agents: &[AgentView], inspector: &Inspector<'_>) -> String {
    let mut table = Table::new(["AGENT", "MODEL", "REASONING", "DECIDED BY"]);
    let mut add = |name: &str, route: Option<&RouteView>, otherwise: &str| match route {
        None => table.row([name, otherwise, "-", "-"]),
        Some(route) => {
            let fallbacks = route.fallback.iter().map(|fallback| ("  fallback", fallback));
            for (name, RouteView { model, reasoning, origin, .. }) in
                [(name, route)].into_iter().chain(fallbacks)
            {
                table.row([name, model, &or_dash(reasoning.as_ref()), &origin.to_string()]);
            }
        }
    };
    for AgentView { name, as_primary, as_child, .. } in agents {
        let (primary, child) = (
            as_primary.as_ref().map(|decision| decision.route.as_ref()),
            as_child.as_ref().map(|decision| decision.route.as_ref()),
        );
        if let Some(route) = primary {
            add(name, route, "(no route)");
        }
        if let Some(route) = child.filter(|route| primary != Some(*route)) {
            let name =
                if primary.is_some() { format!("{name} as child") } else { name.to_string() };
            add(&name, route, "(inherits from its parent)");
        }
    }
    for (name, route) in &inspector.other_routes() {
        add(name, Some(route), "");
    }
    table.to_string()
}

fn tools(agents: &[AgentView]) -> String {
    let mut by_tools: Vec<(String, Vec<&str>)> = Vec::new();
    let mut positions = BTreeMap::new();
    for agent in agents {
        let tools = super::agent::tools(agent);
        let position = *positions.entry(tools.clone()).or_insert(by_tools.len());
        match by_tools.get_mut(position) {
            Some((_, names)) => names.push(&agent.name),
            None => by_tools.push((tools, vec![&agent.name])),
        }
    }
    let mut table = Table::new(["AGENT", "TOOLS"]);
    for (tools, names) in by_tools {
        for (position, names) in names.chunks(3).enumerate() {
            table.row([list(names).as_str(), if position == 0 { &tools } else { "(the same)" }]);
        }
    }
    table.to_string()
}

fn facts(plan: &Sealed) -> String {
    let budget = &plan.limits.budget;
    let limits = [
        budget.max_cost.map(|cost| format!("${cost}")),
        budget.max_tokens.map(|tokens| format!("{tokens} tokens")),
        budget.timeout_ms.map(|millis| format!("{} s", millis as f64 / 1000.0)),
        Some(format!("{} sessions", budget.max_sessions)),
    ];
    let mut table = Table::headless();
    table.row(["primary", &plan.default_agent]);
    if let Some(preset) = &plan.preset {
        table.row(["preset", preset]);
    }
    table.row(["budget", &list(limits.into_iter().flatten())]);
    for mode in [PermissionMode::Strict, PermissionMode::AllowAll] {
        let agents = plan.agents.iter().filter(|(_, agent)| agent.permission_mode == mode);
        let names = Vec::from_iter(agents.map(|(name, _)| name));
        if names.len() == plan.agents.len() {
            table.row(["permission", &format!("{mode} for every agent")]);
        } else if !names.is_empty() {
            table.row(["permission", &format!("{mode} for {}", list(names))]);
        }
    }
    table.row(["sandbox", &format!("{}, network {}", plan.sandbox.mode, plan.sandbox.network)]);
    for (name, granted) in [
        ("  may reach", &plan.sandbox.hosts),
        ("  may write", &plan.sandbox.writable_roots),
        ("  may read", &plan.sandbox.readable_paths),
        ("  is given", &plan.sandbox.env),
        ("  protects", &plan.sandbox.protected_paths),
        ("  hides", &plan.sandbox.hidden_paths),
    ] {
        if !granted.is_empty() {
            table.row([name, &list(granted)]);
        }
    }
    if plan.without_checkpoints {
        table.row(["snapshot", "off, so changes cannot be listed or undone"]);
    }
    for (name, needs) in [
        ("variables", &plan.needs.variables),
        ("hosts", &plan.needs.hosts),
        ("programs", &plan.needs.programs),
    ] {
        table.row([name, &list(needs)]);
    }
    // The digest stays whole on its line, to be copied.
    let digest = format!("digest   {}", plan.digest());
    let is_narrow = crate::terminal::width().is_some_and(|width| width < digest.len());
    format!("{table}\n{}\n", if is_narrow { digest.replace("   ", "\n") } else { digest })
}
