//! Frozen workflows and councils.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Agent;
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

    /// The most nodes that the graph lets run at once, whatever their timing.
    ///
    /// By Dilworth's theorem that is the fewest chains that cover it, which is the number of
    /// nodes less a largest matching of nodes to their ancestors.
    pub fn width(&self) -> usize {
        let dependencies = self.dependencies();
        let ancestors = |node: usize| {
            let (mut found, mut next) = (BTreeSet::new(), dependencies[node].clone());
            while let Some(ancestor) = next.pop() {
                next.extend(dependencies[ancestor].iter().filter(|_| !found.contains(&ancestor)));
                found.insert(ancestor);
            }
            found
        };
        let ancestors: Vec<_> = (0..dependencies.len()).map(ancestors).collect();
        let mut follower = vec![None; ancestors.len()];
        let starts_chain =
            |node: &usize| !link(*node, &ancestors, &mut follower, &mut BTreeSet::new());
        (0..ancestors.len()).filter(starts_chain).count()
    }
}

/// Finds `node` an ancestor to follow in a chain, moving other followers if need be.
fn link(
    node: usize,
    ancestors: &[BTreeSet<usize>],
    follower: &mut [Option<usize>],
    tried: &mut BTreeSet<usize>,
) -> bool {
    for &ancestor in &ancestors[node] {
        if tried.insert(ancestor)
            && follower[ancestor].is_none_or(|other| link(other, ancestors, follower, tried))
        {
            follower[ancestor] = Some(node);
            return true;
        }
    }
    false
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
