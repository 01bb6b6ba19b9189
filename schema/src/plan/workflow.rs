//! Frozen workflows and councils.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Agent;
use crate::graph::Dag;
use crate::json::Object;
use crate::{AgentName, Bounded, CategoryName, NodeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workflow {
    /// `maxParallel`, lowered to what `concurrency.delegations` allows.
    pub max_parallel: Bounded<1, 64>,
    /// In template order.
    pub nodes: Vec<Node>,
}

impl Workflow {
    /// For each node, the positions of the nodes that it depends on.
    pub fn dependencies(&self) -> Vec<Vec<usize>> {
        let position = |id: &NodeId| self.nodes.iter().position(|node| node.id == *id);
        let of = |node: &Node| node.depends_on.iter().filter_map(position).collect();
        self.nodes.iter().map(of).collect()
    }

    /// The graph of the nodes, unless they form a cycle, as those of a verified plan never do.
    pub fn graph(&self) -> Option<Dag> {
        Dag::new(&self.dependencies())
    }

    /// The most nodes that the graph lets run at once, whatever their timing.
    pub fn width(&self) -> usize {
        self.graph().map_or(0, |graph| graph.width())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub id: NodeId,
    pub agent: AgentName,
    /// Routes the node by `categories`, else by its parent's model, never by the agent's route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<CategoryName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    pub depends_on: Vec<NodeId>,
    /// The JSON Schema of the node's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Bounded<1>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Council {
    pub seats: Vec<AgentName>,
    /// How many valid reports the synthesis needs.
    pub quorum: Bounded<1, 64>,
    pub max_parallel: Bounded<1, 64>,
    /// For seats and synthesis together.
    pub deadline_ms: Bounded<1>,
    /// The part of the deadline that is kept for the synthesis.
    pub synthesis_timeout_ms: Bounded<1>,
    pub seat_prompt: String,
    /// The agent that turns the reports into an answer.
    pub synthesis: Agent,
}
