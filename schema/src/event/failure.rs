//! Why some work did not complete.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advice, is_inside};
pub use crate::status::Status;

/// What went wrong, and apart from it, what to do next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The class of the failure.
    pub kind: FailureKind,
    /// What happened. The command line adds the advice to it, in the words of its own flags.
    pub message: String,
    /// The next step, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}

impl Failure {
    /// The same failure, with a next step.
    pub fn advising(self, advice: impl Into<Advice>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// The same failure, said of the instance at `path`, unless it names one inside that already.
    pub fn of_node(self, path: &str) -> Self {
        if self.is_of_a_part(path) { self } else { self.within(format!("node `{path}`")) }
    }

    /// Whether it is said of an item, a round or a member of the instance at `path`.
    pub fn is_of_a_part(&self, path: &str) -> bool {
        self.message.strip_prefix("node `").is_some_and(|named| is_inside(named, path))
    }

    /// The same failure, said of the part of the run that it happened in.
    pub fn within(self, part: impl Display) -> Self {
        Self { message: format!("{part}: {}", self.message), ..self }
    }
}

/// The class of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// A provider refused the credential.
    Auth,
    /// The account has no credit or quota left.
    Quota,
    /// A provider throttled for longer than the retry policy waits.
    RateLimit,
    /// Any other error of a provider.
    Provider,
    /// A provider could not be reached, or the connection broke.
    Network,
    /// A request, a node, a seat or a synthesis ran out of time.
    Timeout,
    /// The conversation does not fit the model's context.
    ContextOverflow,
    /// The answer was cut off at the token limit.
    Truncated,
    /// The model declined to answer.
    Refused,
    /// The model answered with nothing.
    EmptyAnswer,
    /// The answer does not have the form that was asked for.
    InvalidOutput,
    /// The plan or the run cannot do what was asked.
    Unsupported,
    /// The model kept making the same calls.
    Repetition,
    /// An MCP server failed.
    Mcp,
    /// A council has too few valid reports.
    Quorum,
    /// A node that this one depends on did not complete.
    Dependency,
    /// A limit of the run's budget is reached.
    Budget,
    /// The journal cannot be written.
    Journal,
    /// The whole run was stopped from outside.
    Interrupted,
    /// This part of the run was stopped.
    Cancelled,
    /// A side effect began, and its end is unknown.
    Uncertain,
    /// A command did not start, or did not exit with 0.
    Command,
    /// A node's `assert` is false.
    Assertion,
    /// A `repeat` has had its last round, and its `until` is false.
    Exhausted,
    /// An expression has no value, or none that its node can use.
    Expression,
    /// The list of a `forEach` is longer than its `max`.
    TooManyItems,
    /// A person said no to an approval.
    Rejected,
    /// A call or a command was denied.
    Denied,
    /// An approval is not decided yet.
    Waiting,
    /// A provider refused an image in the conversation.
    BadImage,
    /// A provider refused the reasoning that was replayed to it.
    StaleReasoning,
    /// An isolated node changed what has also changed in the workspace.
    Conflict,
    /// A worktree could not be made, recorded, merged or committed.
    Worktree,
}

impl FailureKind {
    /// A failure of this kind.
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into(), advice: None }
    }

    /// The status of work that ends with a failure of this kind.
    pub fn status(self) -> Status {
        match self {
            Self::Interrupted | Self::Cancelled => Status::Cancelled,
            Self::Uncertain => Status::Uncertain,
            Self::Dependency => Status::Skipped,
            Self::Waiting => Status::Waiting,
            _ => Status::Failed,
        }
    }
}
