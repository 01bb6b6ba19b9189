//! The events of a run. The journal, `--format json`, progress and resume all read these.

mod message;
mod outcome;
mod usage;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::message::*;
pub use self::outcome::*;
pub use self::usage::*;
use crate::config::OnUnavailable;
use crate::json::Object;
use crate::plan::{Budget, Routing};
use crate::{
    AgentName, CouncilName, Digest, JobId, ModelId, NodeId, RunId, ServerName, SessionId,
    SkillName, WorkflowName,
};

pub const FORMAT: u64 = 1;

/// One line of a journal or of `--format json`. Readers ignore fields that they do not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "zuno run event")]
pub struct Record {
    /// Counts from 1, without gaps, across resumes.
    pub seq: u64,
    /// RFC 3339, in UTC.
    #[schemars(with = "String")]
    pub time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Always the first record.
    RunStarted(Box<RunStarted>),
    /// A later process took the run over.
    RunResumed {
        run: RunId,
        format: u64,
        digest: Digest,
        settings: Settings,
        /// Set when the process only gives this child more work. Its `run_finished` then holds
        /// the child's reply, and the run's own outcome stands.
        #[serde(skip_serializing_if = "Option::is_none")]
        aside: Option<SessionId>,
    },
    /// Something that a person should know; the run goes on.
    Warning {
        message: String,
    },
    /// An MCP server listed its tools. A tool is identified by the digest of its schema.
    McpConnected {
        server: ServerName,
        tools: Vec<ToolIdentity>,
    },
    /// A new conversation with one agent.
    SessionStarted(Box<SessionStarted>),
    /// A session was given work: its first task, or a later one.
    Assigned {
        cause: Cause,
        input: Input,
    },
    /// The host added a message to the session's work in progress.
    Noted {
        note: Note,
        input: Input,
    },
    /// One attempt at a model request.
    RequestStarted(Box<RequestStarted>),
    /// An attempt that gave no usable answer.
    RequestFailed {
        model: ModelId,
        error: Failure,
        /// Set when the request will be tried again.
        retry_in_ms: Option<u64>,
        /// Set when the provider charged for the attempt.
        spent: Option<Spent>,
    },
    /// A model's whole answer.
    Response {
        turn: Turn,
        spent: Spent,
    },
    /// The session moved to its next fallback route.
    Fallback {
        from: ModelId,
        to: ModelId,
        reason: Failure,
    },
    /// A model summarised a part of the history.
    Summarized {
        model: ModelId,
        spent: Spent,
    },
    /// The history was replaced by this one message.
    Compacted {
        input: Input,
    },
    /// A tool call passed the permission gate.
    ToolStarted {
        call: CallNumber,
        tool: String,
        subject: String,
        side_effect: bool,
    },
    /// The permission gate refused a call.
    PermissionDenied(Denial),
    ToolFinished {
        call: CallNumber,
        result: ToolResult,
    },
    /// The session's current work ended.
    SessionFinished(Outcome),
    /// A workflow node ended, or was skipped.
    NodeFinished {
        /// The `workflow` call that ran it; absent under `--workflow`.
        caller: Option<Caller>,
        #[serde(flatten)]
        node: NodeResult,
        /// The digest of everything that the node was given.
        inputs: Option<Digest>,
    },
    CouncilFinished {
        caller: Option<Caller>,
        result: CouncilResult,
    },
    /// A background job was accepted. It has not begun.
    JobQueued {
        job: JobId,
        call: CallNumber,
        delivery: Delivery,
    },
    JobFinished {
        job: JobId,
        #[serde(flatten)]
        outcome: Outcome,
    },
    /// A job's result reached the model, so no report of it is due.
    JobDelivered {
        job: JobId,
    },
    /// The last record of each process that worked on the run.
    RunFinished(Box<RunFinished>),
}

impl Event {
    /// What the event says was used.
    pub fn spent(&self) -> Option<&Spent> {
        match self {
            Self::Response { spent, .. } | Self::Summarized { spent, .. } => Some(spent),
            Self::RequestFailed { spent, .. } => spent.as_ref(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunStarted {
    pub run: RunId,
    /// The version of the event format.
    pub format: u64,
    /// The digest of the plan.
    pub digest: Digest,
    pub workspace: String,
    /// The workspace's Git commit, if it has one.
    pub commit: Option<String>,
    /// The primary agent.
    pub agent: AgentName,
    pub target: Target,
    pub input: Input,
    /// Skills loaded into the primary agent.
    pub skills: Vec<SkillName>,
    pub settings: Settings,
    /// The run whose finished nodes may be adopted.
    pub reuse: Option<RunId>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Agent,
    Workflow(WorkflowName),
    Council(CouncilName),
}

/// What the run flags decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub budget: Budget,
    pub fail_fast: bool,
    /// Whether every ask is granted.
    pub yes: bool,
    pub sandbox_on_unavailable: OnUnavailable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStarted {
    pub agent: AgentName,
    pub cause: Cause,
    /// What its parent called the task, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    /// Frozen for the life of the session.
    pub routing: Routing,
    pub tools: Vec<ToolIdentity>,
    /// The skills whose text is in the system prompt.
    pub skills: Vec<SkillName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolIdentity {
    pub name: String,
    /// For an MCP tool, the digest of its schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Digest>,
}

/// A session's tool calls count from 0. Providers' own call ids are not unique enough.
pub type CallNumber = usize;

/// The tool call that started some work.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub session: SessionId,
    pub call: CallNumber,
}

/// Why a session was given work. It is unique in a run, so a resume finds the same work again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    /// The run's own prompt.
    Prompt,
    /// Text given to `zuno resume`; `number` counts these from 1.
    FollowUp {
        number: usize,
    },
    Task {
        caller: Caller,
    },
    Node {
        caller: Option<Caller>,
        workflow: WorkflowName,
        node: NodeId,
    },
    Seat {
        caller: Option<Caller>,
        seat: AgentName,
        attempt: usize,
    },
    Synthesis {
        caller: Option<Caller>,
    },
}

impl Cause {
    pub fn node(&self) -> Option<&NodeId> {
        match self {
            Self::Node { node, .. } => Some(node),
            _ => None,
        }
    }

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

/// Why the host spoke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// The step limit is reached; the next request has no tools.
    StepLimit,
    /// The answer did not match its schema; the next request has no tools.
    Repair,
    /// A background job's report.
    Report(JobId),
    /// A job's report was not delivered before a resume, and is stored.
    Stored(JobId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestStarted {
    pub model: ModelId,
    pub reasoning: Option<String>,
    /// Counts from 1.
    pub attempt: u64,
    /// The size of the request body.
    pub bytes: usize,
    /// The digest of the plan's `model_selection`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Digest>,
    /// In a dry run, what would have been sent.
    #[serde(flatten)]
    pub unsent: Option<Unsent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unsent {
    pub url: String,
    pub parameters: Object,
    pub tools: Vec<String>,
    pub prompt_tokens: u64,
    pub body: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Denial {
    pub agent: AgentName,
    pub tool: String,
    /// The path, command, address or agent that was refused.
    pub resource: String,
    /// The rule or limit that refused it.
    pub reason: String,
    /// Whether it was an ask, which a person or `--yes` could have granted.
    pub asked: bool,
}

/// `nextStep` wakes the parent with the job's report; `quiet` only stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    #[default]
    NextStep,
    Quiet,
}
