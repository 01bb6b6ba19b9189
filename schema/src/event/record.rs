//! One line of a journal.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Advice, Branch, CallNumber, Caller, Cause, Checkout, Checkpoint, CouncilResult, Denial,
    Failure, Input, Instance, Items, Launched, NodeResult, Outcome, Question, RequestStarted,
    Rewrite, Ruling, RunFinished, RunStarted, SessionStarted, Settings, Sight, Spent, Step,
    ToolIdentity, ToolResult, Turn, Verdict,
};
use crate::agenda::Agenda;
use crate::tool::arguments::Delivery;
use crate::{AgentName, Digest, JobId, ModelId, RunId, ServerName, SessionId};

/// One line of a journal or of `--format json`. Readers ignore fields that they do not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "zuno run event")]
pub struct Record {
    /// Counts from 1, without gaps, across resumes.
    pub seq: u64,
    /// RFC 3339, in UTC.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The session that the event belongs to, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    /// On a warning, what a person can do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Always the first record.
    RunStarted(Box<RunStarted>),
    /// Work on the run began again, in a later process or after a new prompt.
    RunResumed {
        /// The run's id.
        run: RunId,
        /// The version of the event format from here on.
        format: u64,
        /// The digest of the plan in force.
        digest: Digest,
        /// The limits and choices from here on.
        settings: Settings,
        /// Set when only this child is given more work. The next `run_finished` then holds the
        /// child's reply, and the run's own outcome stands.
        #[serde(skip_serializing_if = "Option::is_none")]
        aside: Option<SessionId>,
    },
    /// The run moved to another plan while no session was at work.
    PlanChanged {
        /// The digest of the new plan.
        digest: Digest,
        /// The primary agent under it.
        agent: AgentName,
        /// The limits and choices from here on.
        settings: Settings,
        /// What the primary session goes on with, if there is one. It keeps its history.
        primary: Option<Box<SessionStarted>>,
    },
    /// Something that a person should know; the run goes on.
    Warning {
        /// What happened.
        message: String,
    },
    /// An MCP server listed its tools. A tool is identified by the digest of its schema.
    McpConnected {
        /// The server.
        server: ServerName,
        /// Its tools.
        tools: Vec<ToolIdentity>,
    },
    /// A new conversation with one agent.
    SessionStarted(Box<SessionStarted>),
    /// A person's text was put in the session's inbox. A later `assigned` or `noted` takes it out.
    InputQueued {
        /// When the session reads it.
        mode: InputMode,
        /// The text.
        input: Input,
    },
    /// The texts that the session had not read were taken out of its inbox.
    InputWithdrawn {},
    /// A session was given work: its first task, or a later one.
    Assigned {
        /// Who asked for the work.
        cause: Cause,
        /// What they asked for.
        input: Input,
    },
    /// A message was added to the session's work in progress.
    Noted {
        /// Why.
        note: Note,
        /// The message.
        input: Input,
    },
    /// One attempt at a model request.
    RequestStarted(Box<RequestStarted>),
    /// An attempt that failed or was cancelled. Any deltas of the attempt are void.
    RequestFailed {
        /// The model that was asked.
        model: ModelId,
        /// What went wrong.
        error: Failure,
        /// Set when the request will be tried again.
        retry_in_ms: Option<u64>,
        /// Set when the provider counted tokens, or had begun to answer.
        spent: Option<Spent>,
    },
    /// A model's whole answer.
    Response {
        /// What it said.
        turn: Turn,
        /// What the request used.
        spent: Spent,
    },
    /// The session moved to its next fallback route.
    Fallback {
        /// The model that failed.
        from: ModelId,
        /// The model that takes over.
        to: ModelId,
        /// How the first one failed.
        reason: Failure,
    },
    /// A model summarised a part of the history.
    Summarized {
        /// That model.
        model: ModelId,
        /// What the request used.
        spent: Spent,
    },
    /// A model was asked for the run's title.
    Titled {
        /// Absent if it gave none.
        title: Option<String>,
        /// That model.
        model: ModelId,
        /// What the request used.
        spent: Spent,
    },
    /// The history was replaced by this one message.
    Compacted {
        /// The task, a summary, and the latest turns.
        input: Input,
    },
    /// A person answered an ask.
    AskAnswered {
        /// The call that was asked about; absent for the run's own workflow or council.
        call: Option<CallNumber>,
        /// The tool.
        tool: String,
        /// The path, command, address or agent.
        resource: String,
        /// Whether they allowed it.
        granted: bool,
    },
    /// They also allowed such calls for the rest of the run.
    AskLifted {
        /// Those calls, in words.
        scope: String,
        /// Each stands for one rule's ask about one thing.
        keys: Vec<Digest>,
    },
    /// A tool call passed the permission gate.
    ToolStarted {
        /// Which of the session's calls it is.
        call: CallNumber,
        /// The tool.
        tool: String,
        /// What it acts on, cut short if that is long.
        subject: String,
        /// Whether making it twice could differ from making it once.
        side_effect: bool,
    },
    /// The permission gate refused a call, or the command of a `run` node.
    PermissionDenied(Denial),
    /// A tool call has its result.
    ToolFinished {
        /// Which of the session's calls it is.
        call: CallNumber,
        /// What the model is told.
        result: ToolResult,
    },
    /// The session has seen a file, or some of it. `write` replaces no other.
    FileSeen(Sight),
    /// A call changed the plan of work or the to-do list.
    AgendaChanged {
        /// Which of the session's calls it is.
        call: CallNumber,
        /// Both, as they are now.
        agenda: Box<Agenda>,
    },
    /// The session's current work ended.
    SessionFinished(Outcome),
    /// A `when` or an `until` was evaluated. A resume takes the same way.
    ConditionEvaluated(Step<Verdict>),
    /// The list of a `forEach` was evaluated. A resume has the same items.
    ItemsListed(Step<Items>),
    /// The command of a `run` node begins. Its end is the `node_finished` that has an exit code.
    CommandStarted(Step<Launched>),
    /// An approval waits for a person.
    ApprovalRequested(Step<Question>),
    /// A person decided it.
    ApprovalDecided(Step<Ruling>),
    /// A workflow node, or one of its instances, ended or was passed over.
    NodeFinished {
        /// The `workflow` call that ran it; absent if the workflow is the run's target.
        caller: Option<Caller>,
        /// How it ended.
        #[serde(flatten)]
        node: NodeResult,
        /// The digest of what the node was given.
        inputs: Option<Digest>,
    },
    /// The files as they are, before or after a side effect that may change them.
    Checkpoint(Box<Checkpoint>),
    /// A checkpoint could not be taken, so some changes are not on the record. A warning says why.
    CheckpointFailed {
        /// The instance whose worktree it was of; absent for the run's own folder.
        #[serde(skip_serializing_if = "Option::is_none")]
        worktree: Option<Instance>,
    },
    /// An isolated instance got its private checkout.
    WorktreeOpened(Step<Checkout>),
    /// An isolated instance has done its work, and ends once that is merged.
    MergeRequested {
        /// The `workflow` call that ran it; absent if the workflow is the run's target.
        caller: Option<Caller>,
        /// How it ends if the merge succeeds.
        #[serde(flatten)]
        node: NodeResult,
        /// The digest of what the node was given.
        inputs: Option<Digest>,
    },
    /// A person asked for an undo, while no process was working on the run.
    UndoRequested,
    /// A merge or an undo begins to change files.
    RewriteStarted(Box<Rewrite>),
    /// It has ended.
    RewriteFinished {
        /// The instance in whose worktree it was made; absent for the run's own folder.
        #[serde(skip_serializing_if = "Option::is_none")]
        worktree: Option<Instance>,
        /// False if it failed, and the files are as they were.
        applied: bool,
    },
    /// The changes of a run that works in a worktree were committed to its branch.
    BranchUpdated(Branch),
    /// A council's seats have ended.
    CouncilFinished {
        /// The `council_run` call; absent if the council is the run's target.
        caller: Option<Caller>,
        /// Their reports.
        result: CouncilResult,
    },
    /// A background job was accepted. It has not begun.
    JobQueued {
        /// The job's id.
        job: JobId,
        /// The call that started it.
        call: CallNumber,
        /// What becomes of its report.
        delivery: Delivery,
    },
    /// A background job ended.
    JobFinished {
        /// The job's id.
        job: JobId,
        /// Its report.
        #[serde(flatten)]
        outcome: Outcome,
    },
    /// A job's result reached the model, so no report of it is due.
    JobDelivered {
        /// The job's id.
        job: JobId,
    },
    /// Ends the work that the latest `run_started` or `run_resumed` began.
    RunFinished(Box<RunFinished>),
}

impl Event {
    /// What the event says was used.
    pub fn spent(&self) -> Option<&Spent> {
        match self {
            Self::Response { spent, .. }
            | Self::Summarized { spent, .. }
            | Self::Titled { spent, .. } => Some(spent),
            Self::RequestFailed { spent, .. } => spent.as_ref(),
            _ => None,
        }
    }

    /// Every outcome in the event.
    pub fn outcomes_mut(&mut self) -> Vec<&mut Outcome> {
        fn seats(council: &mut CouncilResult) -> impl Iterator<Item = &mut Outcome> {
            council.seats.iter_mut().map(|seat| &mut seat.outcome)
        }
        match self {
            Self::SessionFinished(outcome) | Self::JobFinished { outcome, .. } => vec![outcome],
            Self::NodeFinished { node, .. } | Self::MergeRequested { node, .. } => {
                vec![&mut node.outcome]
            }
            Self::CouncilFinished { result, .. } => seats(result).collect(),
            Self::RunFinished(finished) => {
                let mut outcomes = vec![&mut finished.outcome];
                outcomes.extend(finished.nodes.iter_mut().flatten().map(|node| &mut node.outcome));
                outcomes.extend(finished.council.iter_mut().flat_map(seats));
                outcomes
            }
            _ => Vec::new(),
        }
    }
}

/// `steer` is read before the session's next request; `prompt` is new work for when it has settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InputMode {
    /// It joins the work in progress.
    Steer,
    /// It waits for that work to end.
    Prompt,
}

/// Why a message was added to work in progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// The step limit is reached; the next request allows no tool call.
    StepLimit,
    /// The answer did not match its schema; the next request allows no tool call.
    Repair,
    /// The model wrote a tool call as text, so nothing was run.
    CallAsText,
    /// A background job's report.
    Report(JobId),
    /// A job's report was not delivered before a resume, and is stored.
    Stored(JobId),
    /// A person's text, from the session's inbox.
    Steer,
}
