//! Workflows as graphs.

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};
use zuno_diagnostics::Span;
use zuno_schema::WorkflowName;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Node};

use super::Team;
use crate::builtin::GENERAL;
use crate::cursor;
use crate::untyped::At;
use crate::written::Written;

pub(crate) struct Workflow {
    pub name: WorkflowName,
    pub max_parallel: u64,
    pub max_agents: u64,
    pub nodes: Vec<Node>,
    /// Graph nodes are numbered like `nodes`. An edge leads from a node to one that it depends
    /// on, and holds the span of that entry of `dependsOn`.
    pub graph: DiGraph<(), Span>,
}

/// What a written node comes to.
pub(crate) trait NodeExt {
    fn id(&self) -> &str;

    /// The agent that runs it.
    fn runner(&self) -> Option<&str>;
}

impl NodeExt for Node {
    fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    fn runner(&self) -> Option<&str> {
        self.agent.as_deref().or(self.category.as_ref().map(|_| GENERAL))
    }
}

pub(super) fn resolve(written: &Written) -> Vec<Workflow> {
    let resolve_one = |(name, config): (&WorkflowName, &config::Workflow)| {
        let nodes = config.nodes.clone().unwrap_or_default();
        Workflow {
            name: name.clone(),
            max_parallel: config.max_parallel.map_or(4, |it| it.get()),
            max_agents: config.max_agents.map_or(12, |it| it.get()),
            graph: graph(&nodes, written.at("workflows").key(name).key("nodes")),
            nodes,
        }
    };
    written.config.workflows.iter().flatten().map(resolve_one).collect()
}

/// An id that is taken twice gets no edges: which node it means is unknown.
fn graph(nodes: &[Node], written: At<'_>) -> DiGraph<(), Span> {
    let mut graph = DiGraph::new();
    let mut by_id = HashMap::new();
    for node in nodes {
        let index = graph.add_node(());
        by_id.entry(node.id()).and_modify(|only| *only = None).or_insert(Some(index));
    }
    for (index, node) in written.items().enumerate() {
        for (id, span) in node.key("dependsOn").strings() {
            if let Some(&Some(dependency)) = by_id.get(id) {
                graph.add_edge(NodeIndex::new(index), dependency, span);
            }
        }
    }
    graph
}

impl Team {
    pub(crate) fn root(&self) -> cursor::At<'_, config::Config> {
        self.written.root()
    }

    pub(crate) fn workflow_entry(&self, workflow: &Workflow) -> cursor::At<'_, config::Workflow> {
        self.root().workflows().entry(&workflow.name)
    }

    pub(crate) fn nodes_of<'a>(
        &'a self,
        workflow: &'a Workflow,
    ) -> impl Iterator<Item = (&'a Node, cursor::At<'a, Node>)> {
        workflow.nodes.iter().zip(self.workflow_entry(workflow).nodes().items())
    }

    /// Every node of every workflow, with where it is written.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (&Node, At<'_>)> {
        self.workflows.iter().flat_map(|workflow| {
            workflow.nodes.iter().zip(self.at("workflows").key(&workflow.name).key("nodes").items())
        })
    }
}
