//! Workflows as graphs.
//!
//! See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};
use zuno_diagnostics::Span;
use zuno_schema::config;
use zuno_schema::config::fields::*;
use zuno_schema::expression::{Read, Variable};
use zuno_schema::graph::Dag;
use zuno_schema::plan::{MAX_NESTING, MAX_NODES};
use zuno_schema::{AgentName, Bounded, WorkflowName};

use super::expressions::{Expressions, Parsed};
use crate::cursor::At;
use crate::nodes::{Node, Site};
use crate::written::Written;

/// A workflow with its defaults applied.
pub(crate) struct Workflow {
    pub name: WorkflowName,
    pub max_parallel: u64,
    pub max_agents: u64,
    /// How many nodes it has as it is written, those of its groups included.
    pub node_count: usize,
    /// The agents of its nodes, and of those of the workflows that it runs.
    pub runners: IndexSet<AgentName>,
}

impl Workflow {
    /// A larger one is an error anyway, so a rule that would be slow on it can pass it over.
    pub(crate) fn has_allowed_size(&self) -> bool {
        self.node_count <= MAX_NODES
    }
}

pub(super) fn resolve(written: &Written) -> Vec<Workflow> {
    let entries = written.root().workflows();
    let resolve_one = |(name, entry): (&str, At<'_, config::Workflow>)| Workflow {
        name: name.into(),
        max_parallel: entry.max_parallel().get().map_or(4, Bounded::get),
        max_agents: entry.max_agents().get().map_or(12, Bounded::get),
        node_count: entry.nodes().with_members().len(),
        runners: runners(written, name),
    };
    entries.entries().filter(|(_, entry)| entry.is_object()).map(resolve_one).collect()
}

fn runners(written: &Written, name: &str) -> IndexSet<AgentName> {
    let (mut runners, mut seen, mut level) = (IndexSet::new(), HashSet::from([name]), vec![name]);
    for _ in 0..MAX_NESTING {
        for name in std::mem::take(&mut level) {
            for node in written.root().workflows().entry(name).nodes().with_members() {
                runners.extend(node.runner().map(AgentName::from));
                level.extend(node.workflow().text().filter(|inner| seen.insert(inner)));
            }
        }
    }
    runners
}

/// One list of nodes: a workflow's own, or a group's.
pub(crate) struct NodeLevel<'a> {
    pub list: At<'a, Vec<config::Node>>,
    pub nodes: Vec<Node<'a>>,
    /// The ids of this list and of those around it, outermost first.
    pub ids: Vec<Rc<BTreeSet<&'a str>>>,
    /// Whether a fault may hide one of those.
    pub may_lack_ids: bool,
}

/// Why one node waits for another.
#[derive(Clone, Copy)]
pub(crate) enum Wait<'a> {
    /// The entry of `dependsOn` at this span.
    Listed(Span),
    Read(&'a Read, &'a Parsed),
}

impl Wait<'_> {
    pub(crate) fn span(self) -> Span {
        match self {
            Self::Listed(span) => span,
            Self::Read(read, parsed) => parsed.span_of(&read.range),
        }
    }
}

impl<'a> NodeLevel<'a> {
    pub(crate) fn new(list: At<'a, Vec<config::Node>>) -> Self {
        let nodes = Vec::from_iter(list.items());
        let ids = BTreeSet::from_iter(nodes.iter().map(|node| node.name()));
        let may_lack_ids = ids.contains("") || list.is_faulty();
        Self { list, nodes, ids: vec![Rc::new(ids)], may_lack_ids }
    }

    /// `list`, and then the list of each group in it.
    pub(crate) fn all(list: At<'a, Vec<config::Node>>) -> Vec<Self> {
        let mut levels = vec![Self::new(list)];
        let mut next = 0;
        while let Some(outer) = levels.get(next) {
            let groups = outer.nodes.iter().filter(|node| node.nodes().is_set());
            let inner = Vec::from_iter(groups.map(|group| {
                let mut level = Self::new(group.nodes());
                level.ids.splice(..0, outer.ids.iter().cloned());
                level.may_lack_ids |= outer.may_lack_ids;
                level
            }));
            levels.extend(inner);
            next += 1;
        }
        levels
    }

    /// Whether this list, or one around it, has a node `id`.
    pub(crate) fn has_in_scope(&self, id: &str) -> bool {
        self.ids.iter().any(|ids| ids.contains(id))
    }

    /// Graph nodes are numbered like `nodes`, and an edge leads from a node to one that it waits
    /// for. It may have cycles. An id that two nodes have gets no edge, since either could be meant.
    pub(crate) fn graph(&self, expressions: &'a Expressions) -> DiGraph<(), Wait<'a>> {
        let mut graph = DiGraph::new();
        let mut by_id = HashMap::new();
        for node in &self.nodes {
            let index = graph.add_node(());
            by_id.entry(node.name()).and_modify(|only| *only = None).or_insert(Some(index));
        }
        for (index, node) in self.nodes.iter().enumerate() {
            for (id, wait) in waits(*node, expressions) {
                if let Some(&Some(dependency)) = by_id.get(id) {
                    graph.add_edge(NodeIndex::new(index), dependency, wait);
                }
            }
        }
        graph
    }

    /// The same graph, unless it has a cycle.
    pub(crate) fn order(&self, expressions: &'a Expressions) -> Option<Dag> {
        let graph = self.graph(expressions);
        let dependencies = |node| graph.neighbors(node).map(NodeIndex::index).collect();
        Dag::new(&Vec::from_iter(graph.node_indices().map(dependencies)))
    }
}

/// The nodes outside `node` that it waits for, as `plan::Node::waits_for` has them.
pub(crate) fn waits<'a>(node: Node<'a>, expressions: &'a Expressions) -> Vec<(&'a str, Wait<'a>)> {
    let mut waits =
        Vec::from_iter(node.depends_on().texts().map(|(id, at)| (id, Wait::Listed(at))));
    waits.extend(nodes_read(node.sites_before(), expressions));

    let members = HashSet::<&str>::from_iter(node.nodes().items().map(Node::name));
    let of_members = node.nodes().items().flat_map(|member| self::waits(member, expressions));
    let from_inside = nodes_read(node.sites_after(), expressions).chain(of_members);
    waits.extend(from_inside.filter(|(id, _)| !members.contains(id)));
    waits
}

fn nodes_read<'a>(
    sites: impl IntoIterator<Item = Site<'a>>,
    expressions: &'a Expressions,
) -> impl Iterator<Item = (&'a str, Wait<'a>)> {
    expressions.reads(sites).filter_map(|(read, parsed)| match &read.variable {
        Variable::Node(id) => Some((id.as_str(), Wait::Read(read, parsed))),
        _ => None,
    })
}
