//! A workflow as `zuno plan` shows it: what it takes, what it does, and the most that it can do.

use zuno_diagnostics::text::count;
use zuno_schema::expression::Type;
use zuno_schema::graph::Dag;
use zuno_schema::json::Object;
use zuno_schema::plan::{Action, Command, Node, Plan, WorstCase, dependencies_among};

use super::table::{Table, paragraph};
use super::{heading, list, or_dash};

/// For each node, the length of the longest chain of nodes that it waits for.
pub(super) fn stages(nodes: &[Node]) -> Vec<usize> {
    Dag::new(&dependencies_among(nodes)).expect("a verified plan has no cycle").stages()
}

pub(super) fn runner(node: &Node) -> String {
    node.category.as_ref().map_or_else(|| node.doer().to_owned(), |name| format!("category {name}"))
}

pub(super) fn describe(plan: &Plan, name: &str, worst: WorstCase) -> String {
    let workflow = &plan.workflows[name];
    let mut nodes = Table::headless().indented();
    add_nodes(plan, &workflow.nodes, "", &mut nodes);

    let mut facts = Table::headless().indented();
    for (name, schema) in &workflow.inputs {
        facts.row(["input", &format!("{name}: {}", input(schema))]);
    }
    if let Some(output) = &workflow.output {
        facts.row(["output", &output.to_string()]);
    }
    let counts =
        [(worst.sessions, "session"), (worst.commands, "command"), (worst.approvals, "approval")];
    let counts = counts.map(|(number, noun)| count(number.try_into().unwrap_or(usize::MAX), noun));
    facts.row(["at most", &list(&counts[..if worst.approvals == 0 { 2 } else { 3 }])]);

    let has_fan_out = plan.nodes_under(name).iter().any(|node| node.for_each.is_some());
    let has_inner = workflow.nodes.iter().any(|node| !plan.nodes_inside(node).is_empty());
    let max_parallel = workflow.max_parallel.count();
    let at_once = if has_fan_out || has_inner {
        format!("up to {max_parallel} at once")
    } else {
        format!("effective parallelism {}", workflow.width().min(max_parallel))
    };
    let depth = stages(&workflow.nodes).iter().max().map_or(0, |last| last + 1);
    let title = format!(
        "workflow {name}: {} in {}, {at_once}",
        count(workflow.nodes.len(), "node"),
        count(depth, "stage")
    );
    format!("{}{nodes}{facts}", String::from_iter(paragraph(&title).lines().map(heading)))
}

fn input(schema: &Object) -> String {
    let kind = schema
        .get("enum")
        .map_or_else(|| Type::of_schema(schema).to_string(), |choices| format!("one of {choices}"));
    match schema.get("default") {
        Some(default) => format!("{kind}, by default {default}"),
        None => format!("{kind}, required"),
    }
}

fn add_nodes(plan: &Plan, nodes: &[Node], indent: &str, table: &mut Table<4>) {
    let mut staged = Vec::from_iter(stages(nodes).into_iter().zip(nodes));
    staged.sort_by_key(|(stage, _)| *stage);
    for group in staged.chunk_by(|a, b| a.0 == b.0) {
        for (index, (stage, node)) in group.iter().enumerate() {
            let is_last = index + 1 == group.len();
            let branch = match (index == 0, is_last) {
                (true, true) => format!("{:>2} ──", stage + 1),
                (true, false) => format!("{:>2} ┬─", stage + 1),
                (false, false) => "   ├─".to_owned(),
                (false, true) => "   └─".to_owned(),
            };
            let waits_for = node.waits_for();
            let after = if waits_for.is_empty() {
                String::new()
            } else {
                format!("after {}", list(waits_for))
            };
            let mut work = work(plan, node).into_iter();
            table.row([
                format!("{indent}{branch} {}", node.id),
                runner(node),
                work.next().unwrap_or_default(),
                after,
            ]);
            let below = format!("{indent}   {}", if is_last { ' ' } else { '│' });
            for line in work {
                table.row([&below, "", &line, ""]);
            }
            for (key, text) in keys(plan, node) {
                table.row([&below, &format!("  {key}"), &text, ""]);
            }
            add_nodes(plan, node.members(), &below, table);
        }
    }
}

/// The lines that say what the node does. An agent's model is that under the default primary agent.
fn work(plan: &Plan, node: &Node) -> Vec<String> {
    let text = match &node.action {
        None => {
            let parent = plan
                .agents
                .get(&plan.default_agent)
                .and_then(|agent| agent.routes.primary.as_ref());
            let routing = parent.and_then(|parent| plan.node_routing(node, &parent.route.model));
            or_dash(routing.map(|routing| routing.route))
        }
        Some(Action::Run(command)) => command.line.to_string(),
        Some(Action::Approval(question)) => question.clone(),
        Some(Action::Nodes(_)) => String::new(),
        Some(Action::Workflow(name)) => name.to_string(),
    };
    text.lines().map(str::to_owned).collect()
}

fn keys(plan: &Plan, node: &Node) -> Vec<(&'static str, String)> {
    let mut keys = Vec::from_iter(node.when.iter().map(|when| ("when", when.to_string())));
    keys.extend(
        node.for_each
            .iter()
            .map(|each| ("for each", format!("{}, at most {}", each.list, each.max.get()))),
    );
    keys.extend(node.repeat.iter().map(|repeat| {
        ("until", format!("{}, at most {}", repeat.until, count(repeat.max.count(), "round")))
    }));
    keys.extend(node.with.iter().map(|(name, value)| ("with", format!("{name} = {value}"))));
    if let Some(command) = node.command() {
        keys.extend(command.stdin.iter().map(|stdin| ("stdin", stdin.to_string())));
        keys.extend(own_sandbox(plan, command).map(|text| ("sandbox", text)));
    }
    keys.extend(node.assert.iter().map(|assertion| ("assert", assertion.to_string())));
    keys.extend(node.isolation.iter().map(|isolation| ("isolation", isolation.to_string())));
    if node.continue_on_error {
        keys.push(("on error", "goes on".to_owned()));
    }
    keys
}

fn own_sandbox(plan: &Plan, command: &Command) -> Option<String> {
    let (own, whole) = (command.sandbox.as_ref()?, command.sandbox_in(&plan.sandbox));
    let mut text = format!("{}, network {}", whole.mode, whole.network);
    for (verb, granted) in
        [("may reach", &whole.hosts), ("may write", &own.writable_roots), ("is given", &own.env)]
    {
        if !granted.is_empty() {
            text += &format!("; {verb} {}", list(granted));
        }
    }
    Some(text)
}
