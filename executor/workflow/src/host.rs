//! What a workflow needs from whoever runs it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::event::{Condition, Failure, NodeResult, Ruling, Verdict};
use zuno_schema::json::Object;
use zuno_schema::plan::{Command, Node};

use crate::prompt::Prompt;

/// Does the work of one run of a workflow, and keeps its record. Instances are named by their
/// paths. A clone stands for the same part of the work, and should be cheap.
///
/// What is recorded is read back before it is used, since a record may differ from what it was
/// given, as by a masked credential.
#[expect(async_fn_in_trait, reason = "a workflow is one task, so its futures need not be `Send`")]
pub trait Host: Clone {
    /// What the host wants to record beside the result of an agent.
    type Trace: Default;

    /// For a part of this work that can be cancelled alone.
    fn branch(&self) -> Self;

    /// For a part in which at most `max` agents and commands are at work together.
    fn limited_to(&self, max: usize) -> Self;

    /// Does `work`, and cancels it once its agents and commands have been at work for `limit`.
    /// Returns that failure too, if it came to it.
    async fn timed<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnOnce(Self) -> T,
    ) -> (T, Option<Failure>);

    /// Does `work`, which is all of one instance, in a private checkout, and merges that back if the
    /// work completes. Work that only waits for its merge is not done again.
    async fn isolated(
        &self,
        path: &NodeId,
        work: impl AsyncFnOnce(Self) -> (NodeResult, Self::Trace),
    ) -> Result<(NodeResult, Self::Trace), Failure>;

    /// Cancels this part of the work.
    fn cancel(&self, reason: Failure);

    /// Whether this part of the work is cancelled.
    fn is_cancelled(&self) -> bool;

    /// Fails once nothing more may begin in this part, although what has begun may go on.
    fn may_go_on(&self) -> Result<(), Failure>;

    /// Does slow `work` where it holds up no other.
    async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T;

    /// The recorded result of an instance.
    fn result(&self, path: &NodeId) -> Option<NodeResult>;

    /// The same, if the instance is not to be tried again.
    fn final_result(&self, path: &NodeId) -> Option<NodeResult>;

    /// Records how an instance ended, and returns that as it is recorded.
    async fn finish(&self, result: NodeResult, trace: Self::Trace) -> NodeResult;

    /// Tells a person something, once. The work goes on.
    fn warn(&self, message: String, advice: &str);

    /// The recorded value of a condition.
    fn verdict(&self, path: &NodeId, condition: Condition) -> Option<bool>;

    /// Records the value of a condition.
    fn record_verdict(&self, path: &NodeId, verdict: Verdict);

    /// The recorded list of a `forEach`.
    fn items(&self, path: &NodeId) -> Option<Vec<Value>>;

    /// Records the list of a `forEach`.
    async fn record_items(&self, path: &NodeId, items: Vec<Value>);

    /// Has an agent do a step, or go on with one that it began.
    async fn agent(&self, task: AgentTask<'_>) -> (NodeResult, Self::Trace);

    /// Runs a command.
    async fn command(&self, task: CommandTask<'_>) -> CommandEnd;

    /// A person's answer to `question`. It fails with kind `waiting` if there is none yet.
    async fn approval(
        &self,
        path: &NodeId,
        question: &str,
        with: Object,
    ) -> Result<Ruling, Failure>;
}

/// One instance of an agent's node.
#[non_exhaustive]
pub struct AgentTask<'a> {
    /// The instance.
    pub path: &'a NodeId,
    /// Its node.
    pub node: &'a Node,
    /// What the agent is told.
    pub prompt: Prompt,
    /// The number of the round of each loop around it. Two rounds with one prompt are not the same.
    pub rounds: &'a [usize],
}

/// One instance of a `run` node.
#[non_exhaustive]
pub struct CommandTask<'a> {
    /// The instance.
    pub path: &'a NodeId,
    /// Its command.
    pub command: &'a Command,
    /// The values of its `with`.
    pub variables: Vec<(String, String)>,
    /// The value of its `stdin`.
    pub input: Option<Arc<str>>,
    /// Whether all of its standard output is wanted.
    pub captures_output: bool,
    /// When it is to be killed.
    pub timeout: Duration,
}

/// What became of a command.
#[derive(Default)]
#[non_exhaustive]
pub struct CommandEnd {
    /// Absent if it never began, or if its end is unknown.
    pub exit_code: Option<i32>,
    /// Absent if it succeeded.
    pub failure: Option<Failure>,
    /// The head and the tail of both streams.
    pub text: String,
    /// Whether there was more between those.
    pub is_cut: bool,
    /// Whether a person chose to go on without knowing its end.
    pub was_skipped: bool,
    /// All of its standard output, if that was wanted.
    pub output: String,
    /// How many things it was denied.
    pub denials: usize,
}

impl From<Failure> for CommandEnd {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}
