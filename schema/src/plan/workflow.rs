//! Frozen workflows and councils.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Agent;
use crate::graph::Dag;
use crate::json::Object;
use crate::{AgentName, Bounded, CategoryName, NodeId};

/// A fixed graph of agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workflow {
    /// `maxParallel`, lowered to what `concurrency.delegations` allows.
    pub max_parallel: Bounded<1, 64>,
    /// In written order. The last one's output is the workflow's.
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

/// One step of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// The node's name, unique in its workflow.
    pub id: NodeId,
    /// The agent that does the step.
    pub agent: AgentName,
    /// Routes the node by `categories`, else by its parent's model, never by the agent's route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<CategoryName>,
    /// What the step is for. It stands in for `prompt` when that is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The step's instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The nodes that must succeed first, and whose outputs this one receives.
    pub depends_on: Vec<NodeId>,
    /// The JSON Schema of the node's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Object>,
    /// Fails the node after this many milliseconds, not counting time in a queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Bounded<1>>,
}

/// Agents that answer one question apart, and one that joins their reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Council {
    /// The agents that report.
    pub seats: Vec<AgentName>,
    /// How many valid reports the synthesis needs.
    pub quorum: Bounded<1, 64>,
    /// How many seats run at once.
    pub max_parallel: Bounded<1, 64>,
    /// For seats and synthesis together.
    pub deadline_ms: Bounded<1>,
    /// The part of the deadline that is kept for the synthesis.
    pub synthesis_timeout_ms: Bounded<1>,
    /// Tells each seat what its report must hold.
    pub seat_prompt: String,
    /// The agent that turns the reports into an answer.
    pub synthesis: Agent,
}
