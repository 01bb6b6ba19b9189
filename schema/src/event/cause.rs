//! Why a session was given work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, NodeId, SessionId, WorkflowName};

/// A session's tool calls count from 0. Providers' own call ids are not unique enough.
pub type CallNumber = usize;

/// The tool call that started some work.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// The session that made the call.
    pub session: SessionId,
    /// Which of its calls it was.
    pub call: CallNumber,
}

/// Why a session was given work. It is unique in a run, so a resume finds the same work again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    /// The run's own prompt.
    Prompt,
    /// A later prompt from a person.
    FollowUp {
        /// Counts a run's later prompts from 1.
        number: usize,
    },
    /// A `task` call.
    Task {
        /// That call.
        caller: Caller,
    },
    /// A node of a workflow.
    Node {
        /// The `workflow` call; absent if the workflow is the run's target.
        caller: Option<Caller>,
        /// The workflow.
        workflow: WorkflowName,
        /// The node, or the path of one of its instances.
        node: NodeId,
    },
    /// A seat of a council.
    Seat {
        /// The `council_run` call; absent if the council is the run's target.
        caller: Option<Caller>,
        /// The agent in the seat.
        seat: AgentName,
        /// Counts the seat's reports from 1.
        attempt: usize,
    },
    /// A council's synthesis.
    Synthesis {
        /// The `council_run` call; absent if the council is the run's target.
        caller: Option<Caller>,
    },
}

impl Cause {
    /// The node, if the work is one.
    pub fn node(&self) -> Option<&NodeId> {
        match self {
            Self::Node { node, .. } => Some(node),
            _ => None,
        }
    }

    /// The tool call that asked for the work, if a model did.
    pub fn caller(&self) -> Option<&Caller> {
        match self {
            Self::Prompt | Self::FollowUp { .. } => None,
            Self::Task { caller } => Some(caller),
            Self::Node { caller, .. } | Self::Seat { caller, .. } | Self::Synthesis { caller } => {
                caller.as_ref()
            }
        }
    }
}
