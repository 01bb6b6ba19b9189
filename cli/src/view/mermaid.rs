//! Workflows and delegation as one Mermaid flowchart.

use std::collections::BTreeMap;

use zuno_schema::plan::Plan;

pub(crate) fn draw(plan: &Plan) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (number, (name, workflow)) in plan.workflows.iter().enumerate() {
        lines.push(format!("  subgraph w{number}[\"workflow {}\"]", escape(name)));
        for (index, node) in workflow.nodes.iter().enumerate() {
            lines.push(format!(
                "    w{number}n{index}[\"{}<br>{}\"]",
                escape(&node.id),
                escape(&super::plan::runner(node))
            ));
        }
        for (index, dependencies) in workflow.dependencies().iter().enumerate() {
            lines.extend(
                dependencies
                    .iter()
                    .map(|before| format!("    w{number}n{before} --> w{number}n{index}")),
            );
        }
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
