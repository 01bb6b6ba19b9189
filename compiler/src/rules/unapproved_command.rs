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
use crate::resolve::workflows::{Level, waits};

pub(crate) static RULE: Rule = Rule {
    id: "unapproved-command",
    severity: Severity::Warning,
    summary: "A model's output reaches a command that has the network or a credential, unapproved.",
    explanation: "\
        Whatever a model has read can steer what it writes, and such a command can act on that \
        outside this machine. Put an `approval` after the model and before the command. One that \
        has `when` or `continueOnError` does not count. Values are followed through `with`, \
        `stdin`, items, other commands and other workflows, but not through files.",
};

/// Where a value can come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    /// The node with this id, which is written there.
    Model(&'a str, Span),
    /// An input of the workflow, which its caller may have had from a model.
    Input(&'a str),
}

type Sources<'a> = BTreeSet<Source<'a>>;

/// What is known once a node has ended.
#[derive(Clone, Default)]
struct Flow<'a> {
    /// The sources of its output.
    output: Sources<'a>,
    /// Every source that has had its say by then.
    before: Sources<'a>,
    /// Those of them that a person has approved since.
    approved: Sources<'a>,
}

/// What a node can read.
#[derive(Clone, Default)]
struct Sight<'a> {
    nodes: HashMap<&'a str, Flow<'a>>,
    inputs: Sources<'a>,
    item: Sources<'a>,
    previous: Sources<'a>,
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
        let inputs = Sources::from_iter(entry.inputs().names().map(Source::Input));
        let start = Flow { before: inputs.clone(), ..Flow::default() };
        self.stack.push(name);
        self.level(entry.nodes(), Sight { inputs, ..Sight::default() }, &start);
        self.stack.pop();
    }

    /// The flow of a list of nodes as a whole, each of which begins after `start`.
    fn level(
        &mut self,
        list: At<'a, Vec<config::Node>>,
        mut sight: Sight<'a>,
        start: &Flow<'a>,
    ) -> Flow<'a> {
        let level = Level::new(list);
        let mut whole = start.clone();
        let Some(stages) = level.order(&self.team.expressions).map(|graph| graph.stages()) else {
            return whole;
        };
        let mut order = Vec::from_iter(level.nodes.iter().zip(stages));
        order.sort_by_key(|(_, stage)| *stage);
        for (&node, _) in order {
            let flow = self.node(node, &mut sight, start);
            whole.follow(&flow);
            sight.nodes.insert(node.name(), flow);
        }
        let last = level.nodes.last().and_then(|last| sight.nodes.get(last.name()));
        Flow { output: last.map(|last| last.output.clone()).unwrap_or_default(), ..whole }
    }

    fn node(&mut self, node: Node<'a>, sight: &mut Sight<'a>, start: &Flow<'a>) -> Flow<'a> {
        let mut flow = Flow { output: Sources::new(), ..start.clone() };
        for (id, _) in waits(node, &self.team.expressions) {
            flow.follow(&sight.nodes.get(id).cloned().unwrap_or_default());
        }
        let approved_before = flow.approved.clone();
        let outer = (sight.item.clone(), sight.previous.clone());
        let model = Source::Model(node.name(), node.id().span());
        let has_model = self.has_model(node);
        if node.for_each().is_set() {
            sight.item = self.sources([node.for_each().list()], sight);
        }
        if node.repeat().is_set() {
            sight.previous = Sources::from_iter(has_model.then_some(model));
            flow.before.extend(&sight.previous);
        }

        flow.output = self.sources(node.value_sites(), sight);
        for site in self.exposed_sites(node) {
            self.check_value(node, site, sight, &flow.approved);
        }
        if node.approval().is_set() {
            (flow.output, flow.approved) = (Sources::new(), flow.before.clone());
        } else if node.nodes().is_set() {
            flow = self.level(node.nodes(), sight.clone(), &flow);
        } else if has_model {
            flow.output.insert(model);
            flow.before.insert(model);
        }
        if node.for_each().is_set() {
            flow.output.extend(&sight.item);
        }
        // An approval that can be passed by protects nothing after it.
        if node.when().is_set() || node.continues_on_error() {
            flow.approved = approved_before;
        }
        (sight.item, sight.previous) = outer;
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
        sight: &Sight<'a>,
        approved: &Sources<'a>,
    ) {
        for (read, parsed) in self.team.expressions.reads([site]) {
            for source in sight.sources_of(read).difference(approved) {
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

    fn sources(&self, sites: impl IntoIterator<Item = Site<'a>>, sight: &Sight<'a>) -> Sources<'a> {
        self.team.expressions.reads(sites).flat_map(|(read, _)| sight.sources_of(read)).collect()
    }
}

impl Flow<'_> {
    fn follow(&mut self, earlier: &Self) {
        self.before.extend(&earlier.before);
        self.approved.extend(&earlier.approved);
    }
}

impl<'a> Sight<'a> {
    fn sources_of(&self, read: &Read) -> Sources<'a> {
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
            _ => Sources::new(),
        }
    }
}
