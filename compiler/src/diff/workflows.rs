//! Compares workflows, node by node.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use zuno_schema::json::Object;
use zuno_schema::plan::{Action, Node, Plan, Workflow, with_members};
use zuno_schema::{Bounded, NodeId};

use super::agents::has_more_tools;
use super::commands;
use super::differences::{Difference, Differences, Widens, show};
use super::report::Entry;
use super::routes::Plans;

pub(super) fn workflow(out: &mut Differences, plans: Plans<'_>, entry: Entry<'_, Workflow>) {
    let (old, new) = match entry {
        Entry::Added(new) => {
            let ids = Vec::from_iter(new.nodes.iter().map(|node| &node.id));
            out.push(Difference::new(format!("is added, with nodes {}", show(&ids))));
            return added_commands(out, plans.1, "", &new.nodes);
        }
        Entry::Removed(_) => return out.removed(),
        Entry::Changed(old, new) => (old, new),
    };
    let Workflow { max_parallel, inputs, nodes, output } = old;
    out.value("max_parallel", max_parallel, &new.max_parallel);
    out.set("input", inputs.keys(), new.inputs.keys(), Widens::Never);
    // Its output may go to a workflow that runs it.
    let is_run = |node: &Node| matches!(&node.action, Some(Action::Workflow(name)) if plans.0.workflows.get(name) == Some(old));
    let is_checked = nodes.iter().any(decides_or_acts) || plans.0.nodes().any(is_run);
    for (name, before) in inputs {
        if let Some(after) = new.inputs.get(name) {
            schemas(out, &format!("inputs.{name}"), before, after, is_checked);
        }
    }
    out.value("output", output, &new.output);
    LevelPair { plans, prefix: String::new(), is_checked, old: nodes, new: &new.nodes }
        .compare(out);
}

/// One list of nodes in both plans.
struct LevelPair<'a> {
    plans: Plans<'a>,
    /// What the paths of its nodes start with.
    prefix: String,
    /// Whether inputs and outputs reach a condition or a command, so that a changed schema is
    /// wider.
    is_checked: bool,
    old: &'a [Node],
    new: &'a [Node],
}

impl LevelPair<'_> {
    fn compare(&self, out: &mut Differences) {
        let (before, after) = (by_id(self.old), by_id(self.new));
        for (id, old) in &before {
            match after.get(id) {
                Some(new) => self.node(out, old, new),
                None => {
                    let summary = format!("loses node {}{id}", self.prefix);
                    out.push(Difference::new(summary).wider_if(is_gate(self.plans.0, old)));
                }
            }
        }
        for new in after.values().filter(|new| !before.contains_key(&new.id)) {
            self.added(out, new);
        }
        let kept_before = before.keys().filter(|id| after.contains_key(*id));
        if kept_before.ne(after.keys().filter(|id| before.contains_key(*id))) {
            let label = format!("{}order", self.prefix);
            out.value(&label, &Vec::from_iter(before.keys()), &Vec::from_iter(after.keys()));
        }
    }

    fn added(&self, out: &mut Differences, new: &Node) {
        let (plan, path) = (self.plans.1, format!("{}{}", self.prefix, new.id));
        let earlier = Vec::from_iter(with_members(self.old).into_iter().filter_map(Node::runner));
        let is_wider = reached(plan, new).into_iter().any(|node| {
            let has_more = |agent| has_more_tools(plan, agent, earlier.iter().copied());
            node.command().is_some() || node.runner().is_some_and(has_more)
        });
        let summary =
            format!("gains node {path}, {}, after {}", work_of(plan, new), show(&new.depends_on));
        out.push(Difference::new(summary).wider_if(is_wider));
        added_commands(out, plan, &format!("{path}."), new.members());
    }

    fn node(&self, out: &mut Differences, old: &Node, new: &Node) {
        let Node {
            id,
            agent: _,
            action: _,
            category,
            description,
            prompt,
            depends_on,
            output,
            timeout_ms,
            with,
            when,
            for_each,
            repeat,
            assert,
            continue_on_error,
            without_attachments,
            isolation,
        } = old;
        let path = format!("{}{id}", self.prefix);
        let label = |field: &str| format!("nodes.{path}.{field}");
        self.work(out, &path, old, new);
        out.value(&label("category"), category, &new.category);
        out.value(&label("description"), description, &new.description);
        let (before, after) = (prompt.as_deref(), new.prompt.as_deref());
        out.text(&label("prompt"), before.unwrap_or_default(), after.unwrap_or_default());
        out.set(&format!("dependency of {path} on"), depends_on, &new.depends_on, Widens::Never);
        self.lost_gates(out, &path, old, new);
        let decides = output.is_some() && self.is_checked;
        match (output, &new.output) {
            (Some(old), Some(new)) => schemas(out, &label("output"), old, new, decides),
            (old, new) => out.value_wider_if(&label("output"), old, new, decides),
        }
        let runs_longer =
            timeout_ms.is_some() && new.timeout_ms.is_none_or(|limit| Some(limit) > *timeout_ms);
        out.value_wider_if(
            &label("timeout_ms"),
            timeout_ms,
            &new.timeout_ms,
            runs_longer && old.action.is_some(),
        );
        let sees_more = *without_attachments && !new.without_attachments;
        out.value_wider_if(
            &label("without_attachments"),
            without_attachments,
            &new.without_attachments,
            sees_more,
        );
        out.value_wider_if(&label("isolation"), isolation, &new.isolation, isolation.is_some());

        // Whether one expression is stricter than another cannot be told. So any change counts as
        // wider where it decides what a command does, or whether a gate is reached.
        let is_gate = is_gate(self.plans.0, old);
        out.map_wider_if(&label("with"), with, &new.with, is_gate);
        out.value_wider_if(&label("when"), when, &new.when, is_gate || when.is_some());
        let list = |node: &Node| node.for_each.as_ref().map(|each| each.list.clone());
        out.value_wider_if(&label("for_each.in"), &list(old), &list(new), is_gate);
        let (before, after) =
            (for_each.as_ref().map(|each| each.max), new.for_each.as_ref().map(|each| each.max));
        times(out, &label("for_each.max"), before, after);
        let until = |node: &Node| node.repeat.as_ref().map(|repeat| repeat.until.clone());
        out.value_wider_if(&label("repeat.until"), &until(old), &until(new), repeat.is_some());
        let (before, after) = (
            repeat.as_ref().map(|repeat| repeat.max),
            new.repeat.as_ref().map(|repeat| repeat.max),
        );
        times(out, &label("repeat.max"), before, after);
        out.value_wider_if(&label("assert"), assert, &new.assert, assert.is_some());
        let goes_on = new.continue_on_error;
        out.value_wider_if(&label("continue_on_error"), continue_on_error, &goes_on, goes_on);
    }

    fn work(&self, out: &mut Differences, path: &str, old: &Node, new: &Node) {
        let label = |field: &str| format!("nodes.{path}.{field}");
        match (&old.action, &new.action) {
            (None, None) => {
                let is_wider = has_more_tools(self.plans.1, &new.agent, [&old.agent]);
                out.value_wider_if(&label("agent"), &old.agent, &new.agent, is_wider);
            }
            (Some(Action::Run(old)), Some(Action::Run(new))) => {
                commands::compare(out, self.plans, &format!("nodes.{path}"), old, new);
            }
            (Some(Action::Approval(old)), Some(Action::Approval(new))) => {
                out.text(&label("approval"), old, new);
            }
            (Some(Action::Nodes(old)), Some(Action::Nodes(new))) => {
                LevelPair { prefix: format!("{path}."), old, new, ..*self }.compare(out);
            }
            (before, after) if before == after => {}
            _ => {
                let (before, after) = (work_of(self.plans.0, old), work_of(self.plans.1, new));
                out.sensitive(&format!("nodes.{path}"), &before, &after);
                added_commands(out, self.plans.1, &format!("{path}."), new.members());
            }
        }
    }

    /// Reports each gate that the node waited for, directly or not, and that is still there but no
    /// longer comes before it.
    fn lost_gates(&self, out: &mut Differences, path: &str, old: &Node, new: &Node) {
        if old.waits_for() == new.waits_for() {
            return;
        }
        let now = ancestors(self.new, new);
        for id in ancestors(self.old, old).into_iter().filter(|id| !now.contains(id)) {
            // An id that is not in this list belongs to a node around its group.
            let was_gate = self.old.iter().find(|node| node.id == *id).is_none_or(|node| {
                is_gate(self.plans.0, node) && self.new.iter().any(|kept| kept.id == *id)
            });
            if was_gate {
                out.push(
                    Difference::new(format!("node {path} no longer waits for {id}")).wider_if(true),
                );
            }
        }
    }
}

fn by_id(nodes: &[Node]) -> IndexMap<&NodeId, &Node> {
    nodes.iter().map(|node| (&node.id, node)).collect()
}

/// The ids that `node`, which is one of `nodes`, waits for, directly or not.
fn ancestors<'a>(nodes: &'a [Node], node: &'a Node) -> IndexSet<&'a NodeId> {
    let mut ids = IndexSet::from_iter(node.waits_for());
    let mut next = 0;
    while let Some(&id) = ids.get_index(next) {
        ids.extend(nodes.iter().filter(|other| other.id == *id).flat_map(Node::waits_for));
        next += 1;
    }
    ids
}

/// The node, and every node that running it can come to.
fn reached<'a>(plan: &'a Plan, node: &'a Node) -> Vec<&'a Node> {
    let mut nodes = with_members(std::slice::from_ref(node));
    for outer in nodes.clone() {
        if let Some(Action::Workflow(name)) = &outer.action {
            nodes.extend(plan.nodes_under(name));
        }
    }
    nodes
}

/// Whether the node can stop a run by anything but a model's failure.
fn is_gate(plan: &Plan, node: &Node) -> bool {
    reached(plan, node).into_iter().any(|node| {
        let checks = matches!(node.action, Some(Action::Run(_) | Action::Approval(_)));
        checks || node.assert.is_some() || node.repeat.is_some()
    })
}

/// Whether a value can decide if the node runs or passes, or can reach a command.
fn decides_or_acts(node: &Node) -> bool {
    let takes_values =
        !node.with.is_empty() || node.command().is_some_and(|command| command.stdin.is_some());
    node.when.is_some()
        || node.assert.is_some()
        || node.repeat.is_some()
        || (takes_values && node.action.is_some())
        || node.members().iter().any(decides_or_acts)
}

fn work_of(plan: &Plan, node: &Node) -> String {
    match &node.action {
        None => format!("run by {}", show(&node.agent)),
        Some(Action::Run(command)) => format!("which runs {}", commands::describe(plan, command)),
        Some(Action::Approval(_)) => "an approval".to_owned(),
        Some(Action::Nodes(_)) => "a group".to_owned(),
        Some(Action::Workflow(name)) => format!("which runs workflow {name}"),
    }
}

/// Lists the commands among `nodes`, which are all new.
fn added_commands(out: &mut Differences, plan: &Plan, prefix: &str, nodes: &[Node]) {
    for node in nodes {
        let path = format!("{prefix}{}", node.id);
        if node.command().is_some() {
            out.push(
                Difference::new(format!("gains node {path}, {}", work_of(plan, node)))
                    .wider_if(true),
            );
        }
        added_commands(out, plan, &format!("{path}."), node.members());
    }
}

/// Compares how often a node can run. Without a bound it runs once.
fn times<const MAX: u64>(
    out: &mut Differences,
    label: &str,
    old: Option<Bounded<1, MAX>>,
    new: Option<Bounded<1, MAX>>,
) {
    out.value_wider_if(
        label,
        &old,
        &new,
        new.map_or(1, Bounded::get) > old.map_or(1, Bounded::get),
    );
}

/// Compares two JSON Schemas keyword by keyword. Whether one is stricter cannot be told,
/// so a change is wider if the value `decides` something.
fn schemas(out: &mut Differences, label: &str, old: &Object, new: &Object, decides: bool) {
    let empty = Object::new();
    for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
        let (before, after) = (old.get(key), new.get(key));
        if before == after {
            continue;
        }
        let is_note = (key == "description" || key == "title")
            && before.or(after).is_some_and(Value::is_string);
        let (label, decides) = (format!("{label}.{key}"), decides && !is_note);
        match (before, after) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                schemas(out, &label, old, new, decides)
            }
            (Some(Value::Object(old)), None) if !old.is_empty() => {
                schemas(out, &label, old, &empty, decides)
            }
            (None, Some(Value::Object(new))) if !new.is_empty() => {
                schemas(out, &label, &empty, new, decides)
            }
            // `null` is a value here, as in `"default": null`, so it is not shown as `none`.
            (None, Some(Value::Null)) => out.value_wider_if(&label, &"none", &"null", decides),
            (Some(Value::Null), None) => out.value_wider_if(&label, &"null", &"none", decides),
            _ => out.value_wider_if(&label, &before, &after, decides),
        }
    }
}
