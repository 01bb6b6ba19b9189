//! Which target is next, and when a round stops early. It does no I/O and reads no clock, so that
//! Temporal can replay it.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use zuno_schema::event::Limit;

use crate::item::Verdict;
use crate::limits::Spend;
use crate::number::{Numbers, TargetNumber};
use crate::round::{Round, RoundNumber, Settings};

/// Why no more targets begin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// A person asked for it.
    Interrupted,
    /// The batch has reached this limit.
    Budget(Limit),
    /// Too many have failed.
    Failures,
    /// This target was refused, as all others would be.
    Refused(TargetNumber),
}

impl Stop {
    /// Whether the targets that are at work are stopped too. Otherwise they end by themselves,
    /// which leaves no call uncertain.
    pub fn cancels(self) -> bool {
        matches!(self, Self::Interrupted | Self::Budget(Limit::Time))
    }
}

/// Targets of one round that are still to begin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Queued {
    /// Which they are.
    pub targets: Numbers,
    round: RoundNumber,
    /// Whether the round carries decisions, which their runs have yet to record.
    is_decided: bool,
}

impl Queued {
    /// The targets of `round`. Those that have failed before come last, so that they do not reach
    /// `max_failures` before the others have had a turn.
    pub fn of(round: &Round) -> Vec<Self> {
        let others = round.targets.iter().filter(|number| !round.failed.contains(*number));
        let queued = |targets| Self {
            targets,
            round: round.number,
            is_decided: !round.decisions.is_empty(),
        };
        let both = [others.collect(), round.failed.clone()].map(queued);
        both.into_iter().filter(|queued| !queued.targets.is_empty()).collect()
    }
}

/// The targets that are at work, and those that are still to begin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    queue: VecDeque<Queued>,
    active: BTreeMap<TargetNumber, RoundNumber>,
    failures: u32,
    stop: Option<Stop>,
}

impl Schedule {
    /// Adds the targets of a round. They go first, since a person has just asked for them.
    pub fn add(&mut self, targets: Vec<Queued>) {
        for queued in targets.into_iter().rev() {
            self.queue.push_front(queued);
        }
    }

    /// Whether [`Schedule::begin`] has a target.
    pub fn can_begin(&self, settings: &Settings) -> bool {
        self.stop.is_none() && !self.queue.is_empty() && self.active.len() < settings.slots()
    }

    /// The next target, if one may begin now.
    pub fn begin(&mut self, settings: &Settings) -> Option<(TargetNumber, RoundNumber)> {
        if !self.can_begin(settings) {
            return None;
        }
        let Queued { round, targets, .. } = self.queue.front_mut()?;
        let (round, number) = (*round, targets.iter().next()?);
        targets.remove(number);
        if targets.is_empty() {
            self.queue.pop_front();
        }
        self.active.insert(number, round);
        Some((number, round))
    }

    /// Frees the slot of a target. `spend` is that of the whole batch.
    pub fn end(
        &mut self,
        number: TargetNumber,
        verdict: Verdict,
        settings: &Settings,
        spend: Spend,
    ) {
        self.active.remove(&number);
        match (verdict, settings.budget.reached_by(spend)) {
            (Verdict::Completed | Verdict::Waiting | Verdict::Rejected | Verdict::Cancelled, _) => {
            }
            (Verdict::Refused, _) => self.stop(Stop::Refused(number)),
            // Each decision is recorded, even if its target gets no further than its next request.
            (Verdict::OverBudget, Some(_))
                if self.queue.front().is_some_and(|next| next.is_decided) => {}
            (Verdict::OverBudget, Some(limit)) => self.stop(Stop::Budget(limit)),
            (Verdict::Failed | Verdict::OverBudget, _) => {
                self.failures += 1;
                if settings.max_failures.is_some_and(|max| self.failures >= max) {
                    self.stop(Stop::Failures);
                }
            }
        }
    }

    /// Begins no more targets. The first reason is kept, unless only a later one cancels runs.
    pub fn stop(&mut self, reason: Stop) {
        if self.stop.is_none_or(|first| reason.cancels() && !first.cancels()) {
            self.stop = Some(reason);
        }
    }

    /// Why no more targets begin, if none do.
    pub fn stopped(&self) -> Option<Stop> {
        self.stop
    }

    /// The targets that are at work, each with its round.
    pub fn active(&self) -> &BTreeMap<TargetNumber, RoundNumber> {
        &self.active
    }

    /// Whether the target is at work or has yet to begin.
    pub fn has(&self, number: TargetNumber) -> bool {
        self.active.contains_key(&number)
            || self.queue.iter().any(|queued| queued.targets.contains(number))
    }

    /// Whether no target is at work, and none will begin.
    pub fn is_over(&self) -> bool {
        self.active.is_empty() && (self.queue.is_empty() || self.stop.is_some())
    }
}
