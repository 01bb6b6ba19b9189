//! One start or resume of a batch.

use std::fmt;

use serde::{Deserialize, Serialize};
use zuno_schema::config::OnUnavailable;
use zuno_schema::event::belongs_to;

use crate::item::{Approval, Item, UncertainCall};
use crate::limits::Budget;
use crate::number::Numbers;

const DEFAULT_JOBS: u32 = 8;

/// Counts the rounds of a batch from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RoundNumber(u32);

impl RoundNumber {
    /// The one after it. The default is the one before the first.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for RoundNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The limits and choices of a batch. Each holds until a later round gives another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// How many targets run at once.
    pub jobs: Option<u32>,
    /// After this many failures in one round, no more targets begin.
    pub max_failures: Option<u32>,
    /// For all runs together.
    pub budget: Budget,
    /// Whether a node's failure cancels the other nodes of its run.
    pub fail_fast: bool,
    /// Whether a run in which a call was denied fails.
    pub fail_on_denial: bool,
    /// Whether every ask is granted.
    pub yes: bool,
    /// What becomes of `shell` where the sandbox cannot be enforced.
    pub sandbox_on_unavailable: Option<OnUnavailable>,
}

impl Settings {
    /// These settings, with each one that is unset taken from `earlier`.
    #[must_use]
    pub fn over(&self, earlier: &Self) -> Self {
        Self {
            jobs: self.jobs.or(earlier.jobs),
            max_failures: self.max_failures.or(earlier.max_failures),
            budget: self.budget.over(&earlier.budget),
            fail_fast: self.fail_fast || earlier.fail_fast,
            fail_on_denial: self.fail_on_denial || earlier.fail_on_denial,
            yes: self.yes || earlier.yes,
            sandbox_on_unavailable: self.sandbox_on_unavailable.or(earlier.sandbox_on_unavailable),
        }
    }

    /// How many targets run at once, with the default.
    pub fn slots(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS) as usize
    }
}

/// What a person has decided, by the paths of nodes. It holds for one round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decisions {
    /// The approvals that are granted.
    pub approve: Vec<String>,
    /// The approvals that are refused.
    pub reject: Vec<String>,
    /// The comment that is recorded with each approval or rejection.
    pub comment: String,
    /// The uncertain calls that are made again.
    pub retry: Vec<String>,
    /// The uncertain calls that are not made again.
    pub skip: Vec<String>,
}

impl Decisions {
    /// Every path that is decided.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.approve, &self.reject, &self.retry, &self.skip].into_iter().flatten()
    }

    /// Whether nothing is decided.
    pub fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }

    /// The decisions on the approvals and uncertain calls of `item`.
    pub(crate) fn for_item(&self, item: &Item) -> Self {
        let waits =
            |path: &&String| item.approvals.iter().any(|Approval { path: own, .. }| own == *path);
        let is_uncertain = |path: &&String| {
            item.uncertain.iter().any(|UncertainCall { path: own, .. }| belongs_to(own, path))
        };
        Self {
            approve: self.approve.iter().filter(waits).cloned().collect(),
            reject: self.reject.iter().filter(waits).cloned().collect(),
            comment: self.comment.clone(),
            retry: self.retry.iter().filter(is_uncertain).cloned().collect(),
            skip: self.skip.iter().filter(is_uncertain).cloned().collect(),
        }
    }
}

/// What a person asks of a batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// The settings to change. Those that are unset stay as they were.
    pub settings: Settings,
    /// If there are any, only the targets that wait for them go on.
    pub decisions: Decisions,
    /// The names of the targets that go on. Default: all.
    pub targets: Vec<String>,
    /// How many of them go on. Default: all.
    pub limit: Option<usize>,
    /// Whether the batch may go on at another Temporal server than the one that has it.
    pub changes_server: bool,
}

impl Request {
    /// Whether it asks for nothing but to go on.
    pub fn is_bare(&self) -> bool {
        *self == Self { changes_server: self.changes_server, ..Self::default() }
    }

    /// Whether it only decides, so that a batch can take it while it is at work.
    pub fn only_decides(&self) -> bool {
        !self.decisions.is_empty() && self.settings == Settings::default()
    }
}

/// One start or resume: a [`Request`], resolved against the batch's book.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Round {
    /// Its place among the rounds.
    pub number: RoundNumber,
    /// The settings in force, including those of earlier rounds.
    pub settings: Settings,
    /// Each target takes the decisions that it waits for.
    pub decisions: Decisions,
    /// The targets that go on.
    pub targets: Numbers,
    /// Those of them that have failed before.
    pub failed: Numbers,
    /// The address and the namespace of the Temporal server that it was sent to.
    pub server: Option<String>,
}
