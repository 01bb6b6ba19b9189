//! Workflow graphs as written.

use derive_fields::Fields;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::Object;
use crate::{AgentName, Bounded, CategoryName, NodeId};

/// A fixed graph of agents.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Workflow {
    /// How many nodes may run at once. Default: 4.
    #[untrusted(Free)]
    pub max_parallel: Option<Bounded<1, 64>>,
    /// How many nodes the workflow may have. Default: 12.
    #[untrusted(Free)]
    pub max_agents: Option<Bounded<1, 64>>,
    /// The nodes. The last one's output is the workflow's.
    #[untrusted(Within)]
    pub nodes: Option<Vec<Node>>,
}

/// One step of a workflow. It has exactly one of `agent` and `category`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Node {
    /// The node's name, unique in its workflow.
    #[untrusted(Free)]
    pub id: Option<NodeId>,
    /// The agent that does the step.
    #[untrusted(Free)]
    pub agent: Option<AgentName>,
    /// Runs `general` on the active preset's route for this category.
    #[untrusted(Free)]
    pub category: Option<CategoryName>,
    /// What the step is for. It stands in for `prompt` when that is absent.
    #[untrusted(Free)]
    pub description: Option<String>,
    /// The step's instructions, sent after the run's prompt.
    #[untrusted(Free)]
    pub prompt: Option<String>,
    /// Nodes that must succeed first. This node receives their outputs.
    #[untrusted(Free)]
    pub depends_on: Option<Vec<NodeId>>,
    /// A JSON Schema that the node's answer must match.
    #[untrusted(Free)]
    pub output: Option<Object>,
    /// Fails the node after this many milliseconds, not counting time in a queue.
    #[untrusted(Free)]
    pub timeout_ms: Option<Bounded<1>>,
}
