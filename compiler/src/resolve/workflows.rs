//! Workflows as graphs.
//!
//! See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};
use zuno_diagnostics::Span;
use zuno_schema::config::Node;
use zuno_schema::config::fields::*;
use zuno_schema::{Bounded, WorkflowName};

use crate::builtin::GENERAL;
use crate::cursor::At;
use crate::written::Written;

/// A workflow with its defaults applied. Its graph may have cycles.
pub(crate) struct Workflow {
    pub name: WorkflowName,
    pub max_parallel: u64,
    pub max_agents: u64,
    pub nodes: Vec<Node>,
    /// Graph nodes are numbered like `nodes`. An edge leads from a node to one that it depends
    /// on, and holds the span of that entry of `dependsOn`.
    pub graph: DiGraph<(), Span>,
}

/// What a node of the config means.
pub(crate) trait NodeExt {
    /// Its id, which is empty if it is missing or faulty.
    fn id(&self) -> &str;

    /// The agent that runs it: its own, or `general` for a category.
    fn runner(&self) -> Option<&str>;
}

impl NodeExt for Node {
    fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    fn runner(&self) -> Option<&str> {
        match (&self.agent, &self.category) {
            (Some(agent), _) => Some(agent),
            (None, Some(_)) => Some(GENERAL),
            (None, None) => None,
        }
    }
}

pub(super) fn resolve(written: &Written) -> Vec<Workflow> {
    let mut workflows = Vec::new();
    for (name, config) in written.config.workflows.iter().flatten() {
        let nodes = config.nodes.clone().unwrap_or_default();
        workflows.push(Workflow {
            name: name.clone(),
            max_parallel: config.max_parallel.map_or(4, Bounded::get),
            max_agents: config.max_agents.map_or(12, Bounded::get),
            graph: graph(&nodes, written.root().workflows().entry(name).nodes()),
            nodes,
        });
    }
    workflows
}

/// A dependency on an id that two nodes have gets no edge, since either could be meant.
fn graph(nodes: &[Node], entries: At<'_, Vec<Node>>) -> DiGraph<(), Span> {
    let mut graph = DiGraph::new();
    let mut by_id = HashMap::new();
    for node in nodes {
        let index = graph.add_node(());
        by_id.entry(node.id()).and_modify(|only| *only = None).or_insert(Some(index));
    }
    for (index, entry) in entries.items().enumerate() {
        for (id, span) in entry.depends_on().texts() {
            if let Some(&Some(dependency)) = by_id.get(id) {
                graph.add_edge(NodeIndex::new(index), dependency, span);
            }
        }
    }
    graph
}
