//! What a person can do about a failure, a warning or a denial.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// A next step. It names no flag or key of any front end: each words these in its own terms, and
/// `Display` gives words that suit any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Advice {
    /// Resume with a higher limit.
    RaiseLimit {
        /// The limit that was reached.
        limit: Limit,
    },
    /// Find out whether an uncertain call took effect, then retry or skip it.
    DecideCall {
        /// The node or session that made the call.
        name: String,
    },
    /// A retry or a skip was asked for where no call is uncertain.
    NothingToDecide {
        /// What was asked for.
        decision: Decision,
        /// The node or session that was named.
        name: String,
    },
    /// Resume, and approve or reject an approval.
    DecideApproval {
        /// The instance that waits.
        name: String,
    },
    /// Look at the changes of an instance that were not merged.
    ReviewPatch {
        /// That instance.
        name: String,
    },
    /// Let the run grant every ask.
    GrantAsks,
    /// Let commands run without a sandbox.
    RunUnconfined,
    /// Look at the request in a dry run.
    PreviewRequest,
    /// Anything that reads the same in every front end, such as a change of config.
    Other {
        /// The step, in words.
        text: String,
    },
}

/// One of the limits of a run's budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "BudgetLimit")]
#[non_exhaustive]
pub enum Limit {
    /// US dollars.
    Cost,
    /// Input and output tokens.
    Tokens,
    /// Sessions started.
    Sessions,
    /// Running time.
    Time,
}

/// What to do about a call whose effect is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Make it again.
    Retry,
    /// Go on without it.
    Skip,
}

impl From<&str> for Advice {
    fn from(text: &str) -> Self {
        Self::Other { text: text.to_owned() }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RaiseLimit { limit } => write!(f, "resume with a higher limit on {limit}"),
            Self::DecideCall { name } => {
                write!(f, "check, then resume and either retry or skip the call of `{name}`")
            }
            Self::NothingToDecide { decision, .. } => {
                write!(f, "there is nothing to {decision}; prompt the session for more work")
            }
            Self::DecideApproval { name } => write!(f, "resume, and approve or reject `{name}`"),
            Self::ReviewPatch { name } => write!(f, "the run keeps the patch of `{name}`"),
            Self::GrantAsks => f.write_str("let the run grant every ask"),
            Self::RunUnconfined => f.write_str("let commands run without a sandbox"),
            Self::PreviewRequest => f.write_str("check the route's options in a dry run"),
            Self::Other { text } => f.write_str(text),
        }
    }
}
