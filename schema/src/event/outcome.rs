//! How sessions, nodes, councils and runs end.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::{Denial, Usage};
use crate::{AgentName, NodeId, RunId, SessionId};

/// `uncertain`: a side effect began and its end is unknown. `skipped` is for nodes only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
    Cancelled,
    Uncertain,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    Auth,
    Quota,
    RateLimit,
    Provider,
    Network,
    Timeout,
    ContextOverflow,
    Truncated,
    Refused,
    EmptyAnswer,
    InvalidOutput,
    Unsupported,
    Repetition,
    Mcp,
    Quorum,
    Dependency,
    Budget,
    Journal,
    Interrupted,
    Cancelled,
    Uncertain,
}

impl FailureKind {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into() }
    }

    pub fn status(self) -> Status {
        match self {
            Self::Interrupted | Self::Cancelled => Status::Cancelled,
            Self::Uncertain => Status::Uncertain,
            Self::Dependency => Status::Skipped,
            _ => Status::Failed,
        }
    }
}

/// An output or a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    /// A string, or JSON under an `output` schema. `null` when there is none.
    pub output: Value,
    /// Present unless the status is `completed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl Outcome {
    pub fn completed(output: impl Into<Value>) -> Self {
        Self { status: Status::Completed, output: output.into(), error: None }
    }

    pub fn is_completed(&self) -> bool {
        self.status == Status::Completed
    }

    /// The output as a person or a model reads it.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.output {
            Value::String(text) => text.into(),
            Value::Null if !self.is_completed() => "".into(),
            json => json.to_string().into(),
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { status: failure.kind.status(), output: Value::Null, error: Some(failure) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeResult {
    pub id: NodeId,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub usage: Usage,
    /// The run whose result was adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CouncilResult {
    pub deadline_ms: u64,
    pub seat_phase_ms: u64,
    pub synthesis_timeout_ms: u64,
    pub quorum: usize,
    /// How many seats gave a valid report.
    pub accepted: usize,
    pub seats: Vec<SeatResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeatResult {
    pub agent: AgentName,
    /// The output is the seat's report.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Absent if the seat never began.
    pub session_id: Option<SessionId>,
    pub usage: Usage,
    pub progress: Progress,
}

/// What a session got done, whatever its outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Model answers received.
    pub turns: usize,
    pub tool_calls: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunFinished {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The whole run, earlier processes included.
    pub usage: Usage,
    pub agents: BTreeMap<AgentName, Usage>,
    /// For a workflow, in template order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeResult>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub council: Option<CouncilResult>,
    pub denials: Vec<Denial>,
    pub warnings: Vec<String>,
}
