//! Workflows and delegation as one Mermaid flowchart.

use std::collections::BTreeMap;

use zuno_diagnostics::text::shorten;
use zuno_schema::plan::{Action, Node, Plan, dependencies_among};

use super::workflow::runner;

/// A longer command or expression is cut.
const MAX_LABEL_CHARS: usize = 80;

pub(crate) fn draw(plan: &Plan) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (number, (name, workflow)) in plan.workflows.iter().enumerate() {
        lines.push(format!("  subgraph w{number}[\"workflow {}\"]", escape(name)));
        add_nodes(&workflow.nodes, &format!("w{number}"), "    ", &mut lines);
        lines.push("  end".to_owned());
    }

    let numbers: BTreeMap<_, _> = plan.agents.keys().zip(0..).collect();
    let parents = plan
        .agents
        .iter()
        .filter(|(_, agent)| agent.tools.iter().any(|tool| tool.starts_children()));
    let edges: Vec<_> = parents
        .flat_map(|(name, agent)| agent.delegates.iter().map(move |child| (name, child)))
        .collect();
    let shown: std::collections::BTreeSet<_> = edges
        .iter()
        .flat_map(|(parent, child)| [*parent, *child])
        .chain([&plan.default_agent])
        .collect();
    lines.push("  subgraph delegation".to_owned());
    for (name, agent) in plan.agents.iter().filter(|(name, _)| shown.contains(name)) {
        let own =
            if *name == plan.default_agent { &agent.routes.primary } else { &agent.routes.child };
        let route =
            own.as_ref().map_or_else(|| "inherits".to_owned(), |routing| routing.route.to_string());
        lines.push(format!("    a{}[\"{}<br>{}\"]", numbers[name], escape(name), escape(&route)));
    }
    lines.extend(
        edges
            .iter()
            .map(|(parent, child)| format!("    a{} -.-> a{}", numbers[parent], numbers[child])),
    );
    lines.push("  end\n".to_owned());
    lines.join("\n")
}

/// Draws `nodes` under names that start with `prefix`.
fn add_nodes(nodes: &[Node], prefix: &str, indent: &str, lines: &mut Vec<String>) {
    let mut edges = Vec::new();
    for (index, (node, dependencies)) in nodes.iter().zip(dependencies_among(nodes)).enumerate() {
        let (name, label) = (format!("{prefix}n{index}"), label(node));
        match &node.action {
            None => lines.push(format!("{indent}{name}[\"{label}\"]")),
            Some(Action::Run(_)) => lines.push(format!("{indent}{name}([\"{label}\"])")),
            Some(Action::Approval(_)) => lines.push(format!("{indent}{name}[/\"{label}\"/]")),
            Some(Action::Workflow(_)) => lines.push(format!("{indent}{name}[[\"{label}\"]]")),
            Some(Action::Nodes(members)) => {
                lines.push(format!("{indent}subgraph {name}[\"{label}\"]"));
                add_nodes(members, &name, &format!("{indent}  "), lines);
                lines.push(format!("{indent}end"));
            }
        }
        let mut entrance = name.clone();
        if let Some(when) = &node.when {
            entrance += "w";
            lines.push(format!("{indent}{entrance}{{\"{}\"}}", text(when)));
            edges.push(format!("{entrance} -->|true| {name}"));
        }
        for before in dependencies {
            let exit = if nodes[before].repeat.is_some() { "u -->|true|" } else { " -->" };
            edges.push(format!("{prefix}n{before}{exit} {entrance}"));
        }
        if let Some(repeat) = &node.repeat {
            lines.push(format!("{indent}{name}u{{\"{}\"}}", text(&repeat.until)));
            edges.push(format!("{name} --> {name}u"));
            edges.push(format!(
                "{name}u -.->|\"false, at most {} rounds\"| {name}",
                repeat.max.get()
            ));
        }
    }
    lines.extend(edges.into_iter().map(|edge| format!("{indent}{edge}")));
}

fn label(node: &Node) -> String {
    let mut lines = vec![escape(&node.id)];
    lines.extend(match &node.action {
        None => Some(escape(&runner(node))),
        Some(Action::Run(command)) => Some(text(&command.line)),
        Some(Action::Approval(question)) => Some(text(question)),
        Some(Action::Workflow(name)) => Some(format!("workflow {}", escape(name))),
        Some(Action::Nodes(_)) => None,
    });
    lines.extend(
        node.for_each
            .iter()
            .map(|each| format!("for each of {} (at most {})", text(&each.list), each.max.get())),
    );
    lines.extend(node.assert.iter().map(|assertion| format!("assert {}", text(assertion))));
    lines.join("<br>")
}

fn text(shown: impl ToString) -> String {
    escape(&shorten(&shown.to_string(), MAX_LABEL_CHARS))
}

/// Anything that Mermaid or HTML could read as syntax becomes an entity code.
fn escape(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " -_./()".contains(letter);
    text.chars()
        .map(
            |letter| {
                if is_plain(letter) {
                    letter.to_string()
                } else {
                    format!("#{};", u32::from(letter))
                }
            },
        )
        .collect()
}
