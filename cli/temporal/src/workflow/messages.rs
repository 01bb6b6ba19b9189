//! What the workflows, the workers and the submitter say to each other: ids, numbers and fixed
//! words. Nothing here has room for a prompt, an output, a target's name or an error's text.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zuno_batch::{
    Numbers, Problem, Queued, RoundNumber, Schedule, Settings, Spend, TargetNumber, Verdict,
};
use zuno_schema::event::Charge;
use zuno_schema::{BatchId, Digest};

/// Which batch is meant, and where the rest of it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub batch: BatchId,
    pub store: String,
    pub digest: Digest,
    pub worker_timeout: Duration,
}

/// One attempt at one target. Of two for the same target, the later one is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub target: TargetNumber,
    pub round: RoundNumber,
    pub attempt: u32,
}

impl Holder {
    pub(crate) fn first_attempt((target, round): (TargetNumber, RoundNumber)) -> Self {
        Self { target, round, attempt: 1 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub place: Place,
    pub holder: Holder,
}

/// Why an attempt left no item in the store. The worker's own log has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trouble {
    Terminated,
    Silent,
    Stopped,
    Storage,
    NotAllowed,
    Altered,
}

impl Trouble {
    /// Whether another attempt would meet it again.
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::NotAllowed | Self::Altered)
    }

    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Terminated => "the workflow of a target was terminated",
            Self::Silent => "a worker fell silent, and was given up for dead",
            Self::Stopped => "a run was interrupted on its worker",
            Self::Storage => "a worker could not use the store or its own disk; its log says why",
            Self::NotAllowed => "a worker is limited to plans with other digests",
            Self::Altered => "the plan in the store does not have the batch's digest",
        }
    }

    pub(crate) fn problem(self) -> Problem {
        let mut problem = Problem::new(self.message()).advising(match self {
            Self::NotAllowed => "start the workers of this task queue with the plan's `--digest`",
            Self::Altered => "find out who can write to the store, and start a new batch",
            Self::Terminated => "resume to go on with it",
            _ => "that was the last attempt; mend the cause, then resume",
        });
        problem.is_common = self.is_final();
        problem
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AttemptEnd {
    Done(Verdict),
    Lost(Trouble),
}

/// What a target's workflow tells its batch.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub holder: Holder,
    pub ending: AttemptEnd,
    pub is_retried: bool,
}

/// More targets for a batch, and its settings from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewRound {
    pub number: RoundNumber,
    pub targets: Vec<Queued>,
    pub settings: Settings,
    /// All that counts against the budget so far.
    pub spend: Spend,
    /// The part of it that is for lost requests.
    pub lost_charge: Charge,
}

impl NewRound {
    pub(super) fn numbers(&self) -> impl Iterator<Item = TargetNumber> {
        self.targets.iter().flat_map(|queued| queued.targets.iter())
    }
}

/// How a batch stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// The latest round that the workflow has received.
    pub round: RoundNumber,
    pub schedule: Schedule,
    /// The targets that ended without an item, by the reason.
    pub lost: BTreeMap<Trouble, Numbers>,
    /// Why an attempt was last retried.
    pub trouble: Option<Trouble>,
    /// What the requests that needed a lease have spent.
    pub spend: Spend,
    /// The part of it that is for lost requests.
    pub lost_charge: Charge,
    /// For how long it has had work.
    pub duration: Duration,
}
