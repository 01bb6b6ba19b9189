use std::collections::{BTreeSet, HashMap};

use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Network};
use zuno_schema::expression::{Read, Variable};
use zuno_schema::plan::{MAX_NESTING, Sandbox};

use crate::cursor::At;
use crate::findings::Findings;
use crate::freeze;
use crate::nodes::{Node, Site};
use crate::resolve::Team;
use crate::resolve::workflows::{NodeLevel, waits};

pub(crate) static RULE: Rule = Rule {
    id: "unapproved-command",
    severity: Severity::Warning,
    summary: "A model's output reaches a command that has the network or a credential, unapproved.",
    explanation: "\
        Anything that a model has read can influence what it writes. A command that has the \
        network or a credential can then act on that output outside your machine. Put an \
        `approval` node after the model and before the command. An approval that has `when` or \
        `continueOnError` does not count. This rule follows values through `with`, `stdin`, \
        `forEach` items, other commands and other workflows. It does not follow values through \
        files.",
};

/// Where a value can come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    /// The node with this id, which is written there.
    Model(&'a str, Span),
    /// An input of the workflow, which its caller may have had from a model.
    Input(&'a str),
}

type SourceSet<'a> = BTreeSet<Source<'a>>;

/// What is known once a node has ended.
#[derive(Clone, Default)]
struct Flow<'a> {
    /// The sources of its output.
    output: SourceSet<'a>,
    /// Every source that has produced a value by then.
    before: SourceSet<'a>,
    /// Those of them that a person has approved since.
    approved: SourceSet<'a>,
}

/// What a node can read.
#[derive(Clone, Default)]
struct Visible<'a> {
    nodes: HashMap<&'a str, Flow<'a>>,
    inputs: SourceSet<'a>,
    item: SourceSet<'a>,
    previous: SourceSet<'a>,
}

struct Walk<'a, 'o, 'f> {
    team: &'a Team,
    out: &'o mut Findings<'f>,
    common: Sandbox,
    /// For each workflow, the inputs that reach such a command unapproved.
    exposed: HashMap<&'a str, BTreeSet<&'a str>>,
    /// The workflows that are being walked, innermost last.
    stack: Vec<&'a str>,
}

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    if team.written.nodes().any(|node| node.run().is_set()) {
        let common = freeze::sandbox(team);
        let mut walk = Walk { team, out, common, exposed: HashMap::new(), stack: Vec::new() };
        for workflow in team.workflows.iter().filter(|workflow| workflow.has_allowed_size()) {
            // A faulty node or dependency may be the approval.
            let nodes = team.workflow_entry(workflow).nodes();
            if !nodes.has_fault_within()
                && !nodes.node().is_some_and(|list| walk.out.has_error_in(list))
            {
                walk.workflow(&workflow.name);
            }
        }
    }
}

impl<'a> Walk<'a, '_, '_> {
    fn workflow(&mut self, name: &'a str) {
        if self.exposed.contains_key(name) || self.stack.len() > MAX_NESTING {
            return;
        }
        self.exposed.insert(name, BTreeSet::new());
        let entry = self.team.root().workflows().entry(name);
        let inputs = SourceSet::from_iter(entry.inputs().names().map(Source::Input));
        let start = Flow { before: inputs.clone(), ..Flow::default() };
        self.stack.push(name);
        self.level(entry.nodes(), Visible { inputs, ..Visible::default() }, &start);
        self.stack.pop();
    }

    /// The flow of a list of nodes as a whole, each of which begins after `start`.
    fn level(
        &mut self,
        list: At<'a, Vec<config::Node>>,
        mut visible: Visible<'a>,
        start: &Flow<'a>,
    ) -> Flow<'a> {
        let level = NodeLevel::new(list);
        let mut whole = start.clone();
        let Some(stages) = level.order(&self.team.expressions).map(|graph| graph.stages()) else {
            return whole;
        };
        let mut order = Vec::from_iter(level.nodes.iter().zip(stages));
        order.sort_by_key(|(_, stage)| *stage);
        for (&node, _) in order {
            let flow = self.node(node, &mut visible, start);
            whole.follow(&flow);
            visible.nodes.insert(node.name(), flow);
        }
        let last = level.nodes.last().and_then(|last| visible.nodes.get(last.name()));
        Flow { output: last.map(|last| last.output.clone()).unwrap_or_default(), ..whole }
    }

    fn node(&mut self, node: Node<'a>, visible: &mut Visible<'a>, start: &Flow<'a>) -> Flow<'a> {
        let mut flow = Flow { output: SourceSet::new(), ..start.clone() };
        for (id, _) in waits(node, &self.team.expressions) {
            flow.follow(&visible.nodes.get(id).cloned().unwrap_or_default());
        }
        let approved_before = flow.approved.clone();
        let outer = (visible.item.clone(), visible.previous.clone());
        let model = Source::Model(node.name(), node.id().span());
        let has_model = self.has_model(node);
        if node.for_each().is_set() {
            visible.item = self.sources([node.for_each().list()], visible);
        }
        if node.repeat().is_set() {
            visible.previous = SourceSet::from_iter(has_model.then_some(model));
            flow.before.extend(&visible.previous);
        }

        flow.output = self.sources(node.value_sites(), visible);
        for site in self.exposed_sites(node) {
            self.check_value(node, site, visible, &flow.approved);
        }
        if node.approval().is_set() {
            (flow.output, flow.approved) = (SourceSet::new(), flow.before.clone());
        } else if node.nodes().is_set() {
            flow = self.level(node.nodes(), visible.clone(), &flow);
        } else if has_model {
            flow.output.insert(model);
            flow.before.insert(model);
        }
        if node.for_each().is_set() {
            flow.output.extend(&visible.item);
        }
        // An approval that can be skipped or ignored protects nothing after it.
        if node.when().is_set() || node.continues_on_error() {
            flow.approved = approved_before;
        }
        (visible.item, visible.previous) = outer;
        flow
    }

    /// Whether an agent does the node's work, or some of it.
    fn has_model(&self, node: Node<'_>) -> bool {
        let mut workflows = self.team.workflows.iter();
        let called =
            node.workflow().text().and_then(|name| workflows.find(|other| *other.name == *name));
        node.runner().is_some()
            || called.is_some_and(|workflow| !workflow.runners.is_empty())
            || node.nodes().items().any(|member| self.has_model(member))
    }

    /// The values of `node` that reach a command with the network or a credential.
    fn exposed_sites(&mut self, node: Node<'a>) -> Vec<Site<'a>> {
        if let Some(name) = node.workflow().text() {
            self.workflow(name);
            let inputs = self.exposed.get(name).into_iter().flatten();
            return inputs.map(|input| node.with().entry(input)).collect();
        }
        let Some(command) = freeze::command(self.team, node) else { return Vec::new() };
        let sandbox = command.sandbox_in(&self.common);
        if sandbox.network >= Network::Hosts || !sandbox.env.is_empty() {
            return node.value_sites().collect();
        }
        Vec::new()
    }

    fn check_value(
        &mut self,
        node: Node<'a>,
        site: Site<'a>,
        visible: &Visible<'a>,
        approved: &SourceSet<'a>,
    ) {
        for (read, parsed) in self.team.expressions.reads([site]) {
            for source in visible.sources_of(read).difference(approved) {
                match (*source, self.stack.last()) {
                    (Source::Model(id, span), _) => self.out.push(
                        RULE.report(format!(
                            "the output of `{id}` reaches `{}` with no approval before it",
                            node.name()
                        ))
                        .at(
                            parsed.span_of(&read.range),
                            "this goes to a command with the network or a credential",
                        )
                        .at(span, "a model writes it here")
                        .help(format!(
                            "add an `approval` that depends on `{id}`, and let `{}` depend on that",
                            node.name()
                        )),
                    ),
                    (Source::Input(input), Some(workflow)) => {
                        self.exposed.entry(workflow).or_default().insert(input);
                    }
                    (Source::Input(_), None) => {}
                }
            }
        }
    }

    fn sources(
        &self,
        sites: impl IntoIterator<Item = Site<'a>>,
        visible: &Visible<'a>,
    ) -> SourceSet<'a> {
        self.team.expressions.reads(sites).flat_map(|(read, _)| visible.sources_of(read)).collect()
    }
}

impl Flow<'_> {
    fn follow(&mut self, earlier: &Self) {
        self.before.extend(&earlier.before);
        self.approved.extend(&earlier.approved);
    }
}

impl<'a> Visible<'a> {
    fn sources_of(&self, read: &Read) -> SourceSet<'a> {
        match (&read.variable, read.field.as_deref()) {
            (Variable::Node(id), None | Some("output" | "items")) => {
                self.nodes.get(id.as_str()).map(|flow| flow.output.clone()).unwrap_or_default()
            }
            (Variable::Inputs, field) => {
                let is_read =
                    |source: &Source<'_>| field.is_none_or(|name| *source == Source::Input(name));
                self.inputs.iter().copied().filter(is_read).collect()
            }
            (Variable::Item, _) => self.item.clone(),
            (Variable::Previous, _) => self.previous.clone(),
            _ => SourceSet::new(),
        }
    }
}
