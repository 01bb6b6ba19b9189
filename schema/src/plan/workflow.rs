//! Frozen workflows and councils.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Agent;
use super::node::{Node, dependencies_among};
use crate::expression::Expression;
use crate::graph::Dag;
use crate::json::Object;
use crate::{AgentName, Bounded};

/// The most nodes that one workflow may have as it is written, those of its groups included.
pub const MAX_NODES: usize = 256;

/// A fixed graph of agents, commands and approvals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workflow {
    /// `maxParallel`, lowered to what `concurrency.delegations` allows.
    pub max_parallel: Bounded<1, 64>,
    /// The JSON Schema of each input. One without a `default` is required.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Object>,
    /// In written order.
    pub nodes: Vec<Node>,
    /// The workflow's output. Without it, that is the last node's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Expression>,
}

impl Workflow {
    /// For each node, the positions of the nodes that it waits for.
    pub fn dependencies(&self) -> Vec<Vec<usize>> {
        dependencies_among(&self.nodes)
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
