//! The table of `zuno plan`.

use std::collections::BTreeMap;

use zuno_compiler::inspect::{AgentView, Inspector, RouteView};
use zuno_diagnostics::text::count;
use zuno_schema::permission::PermissionMode;
use zuno_schema::plan::{Node, Plan, Sealed, Workflow};

use super::table::{Table, paragraph};
use super::{heading, list, or_dash};

pub(crate) fn table(plan: &Sealed, inspector: &Inspector<'_>) -> String {
    let agents = inspector.agents();
    let mut sections = vec![routes(&agents, inspector), tools(&agents)];
    sections.extend(plan.workflows.iter().map(|(name, template)| workflow(plan, name, template)));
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

/// For each node, the length of the longest chain of dependencies before it.
pub(super) fn stages(workflow: &Workflow) -> Vec<usize> {
    workflow.graph().expect("a verified plan has no cycle").stages()
}

fn workflow(plan: &Plan, name: &str, workflow: &Workflow) -> String {
    let stages = stages(workflow);
    let mut nodes: Vec<_> = stages.iter().zip(&workflow.nodes).collect();
    nodes.sort_by_key(|(stage, _)| **stage);
    let mut table = Table::headless().indented();
    for group in nodes.chunk_by(|a, b| a.0 == b.0) {
        for (index, (stage, node)) in group.iter().enumerate() {
            let branch = match (index == 0, index + 1 == group.len()) {
                (true, true) => format!("{:>2} ──", *stage + 1),
                (true, false) => format!("{:>2} ┬─", *stage + 1),
                (false, false) => "   ├─".to_owned(),
                (false, true) => "   └─".to_owned(),
            };
            let after = if node.depends_on.is_empty() {
                String::new()
            } else {
                format!("after {}", list(&node.depends_on))
            };
            table.row([format!("{branch} {}", node.id), runner(node), model(plan, node), after]);
        }
    }
    let at_once = workflow.width().min(workflow.max_parallel.count());
    let depth = stages.iter().max().map_or(0, |last| last + 1);
    let title = format!(
        "workflow {name}: {} in {}, effective parallelism {at_once}",
        count(stages.len(), "node"),
        count(depth, "stage")
    );
    paragraph(&title).lines().map(heading).collect::<String>() + &table.to_string()
}

pub(super) fn runner(node: &Node) -> String {
    node.category
        .as_ref()
        .map_or_else(|| node.agent.to_string(), |category| format!("category {category}"))
}

/// Under the default primary agent.
fn model(plan: &Plan, node: &Node) -> String {
    let parent =
        plan.agents.get(&plan.default_agent).and_then(|agent| agent.routes.primary.as_ref());
    or_dash(
        parent
            .and_then(|parent| plan.node_routing(node, &parent.route.model))
            .map(|routing| routing.route),
    )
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
