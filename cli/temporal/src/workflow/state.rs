//! All that a batch's workflow knows. It is handed on whole when the workflow continues as new.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use zuno_batch::{Numbers, RoundNumber, Schedule, Settings, Stop, TargetNumber, Verdict};
use zuno_schema::ProviderId;
use zuno_schema::event::Limit;

use super::leases::{Answer, Ask, Leases, ProviderLimits, is_leased};
use super::messages::{AttemptEnd, Holder, NewRound, Place, Report, Snapshot, Trouble};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(super) place: Place,
    pub(super) settings: Settings,
    pub(super) schedule: Schedule,
    pub(super) leases: Leases,
    round: RoundNumber,
    /// The last attempt that has failed, of each active target that has had one.
    failed_attempts: BTreeMap<TargetNumber, u32>,
    waiting: Numbers,
    lost: BTreeMap<Trouble, Numbers>,
    trouble: Option<Trouble>,
    /// When it last got work after having none. Absent until the workflow has begun.
    began: Option<SystemTime>,
    /// When the latest round arrived.
    resumed: Option<SystemTime>,
    /// When a target last ended.
    latest: Option<SystemTime>,
    /// Whether the active targets have been told to stop.
    pub(super) has_cancelled: bool,
}

impl State {
    pub(crate) fn new(
        place: Place,
        limits: BTreeMap<ProviderId, ProviderLimits>,
        round: NewRound,
    ) -> Self {
        let mut state = Self {
            place,
            settings: Settings::default(),
            schedule: Schedule::default(),
            leases: Leases::new(limits),
            round: RoundNumber::default(),
            failed_attempts: BTreeMap::new(),
            waiting: Numbers::default(),
            lost: BTreeMap::new(),
            trouble: None,
            began: None,
            resumed: None,
            latest: None,
            has_cancelled: false,
        };
        state.add_round(round, None);
        state
    }

    /// Fills in the start times. The submitter builds the state, and has no workflow clock to set
    /// them from.
    pub(super) fn begin(&mut self, now: SystemTime) {
        self.began.get_or_insert(now);
        self.resumed.get_or_insert(now);
    }

    pub(super) fn check_round(&self, round: &NewRound) -> Result<(), &'static str> {
        if round.number == self.round {
            return Ok(());
        }
        if round.number < self.round {
            return Err("a later round has begun");
        }
        check_joins(&self.schedule, &self.settings, round)
    }

    pub(super) fn add_round(&mut self, round: NewRound, now: Option<SystemTime>) {
        if round.number == self.round {
            return;
        }
        if self.schedule.is_over() {
            (self.schedule, self.has_cancelled) = (Schedule::default(), false);
            (self.began, self.latest, self.trouble) = (now, None, None);
            // Each side may know of more spend: the round of requests that needed no lease, and
            // this state of leases that were lost.
            self.leases.spend = self.leases.spend.max(round.spend);
            if round.lost_charge.tokens > self.leases.lost.tokens {
                self.leases.lost = round.lost_charge;
            }
        }
        for target in round.numbers() {
            for targets in self.lost.values_mut().chain([&mut self.waiting]) {
                targets.remove(target);
            }
        }
        self.schedule.add(round.targets);
        (self.round, self.settings, self.resumed) = (round.number, round.settings, now);
    }

    fn is_current(&self, Holder { target, round, attempt }: Holder) -> bool {
        self.schedule.active().get(&target) == Some(&round)
            && self.failed_attempts.get(&target).is_none_or(|failed| attempt > *failed)
    }

    pub(super) fn answer(&self, ask: &Ask) -> Answer {
        if !self.is_current(ask.holder) {
            return Answer::Dismissed;
        }
        self.leases.answer(ask, &self.settings.budget)
    }

    pub(super) fn add_session(&mut self, holder: Holder) -> Answer {
        if !self.is_current(holder) {
            return Answer::Dismissed;
        }
        if self.settings.budget.stops_sessions(self.leases.spend.sessions) {
            return Answer::Spent(Limit::Sessions);
        }
        self.leases.spend.sessions += 1;
        Answer::Granted
    }

    pub(super) fn take_report(
        &mut self,
        Report { holder, ending, is_retried }: Report,
        now: SystemTime,
    ) {
        let target = holder.target;
        if self.schedule.active().get(&target) != Some(&holder.round) {
            return;
        }
        self.leases.reclaim(target, now);
        let verdict = match ending {
            AttemptEnd::Done(verdict) => verdict,
            AttemptEnd::Lost(trouble) => {
                if is_retried {
                    self.trouble = Some(trouble);
                    self.failed_attempts.insert(target, holder.attempt);
                    return;
                }
                self.lost.entry(trouble).or_default().insert(target);
                if trouble.is_final() { Verdict::Refused } else { Verdict::Failed }
            }
        };
        if verdict == Verdict::Waiting {
            self.waiting.insert(target);
        }
        self.failed_attempts.remove(&target);
        self.schedule.end(target, verdict, &self.settings, self.leases.spend);
        self.latest = Some(now);
    }

    fn deadline(&self) -> Option<SystemTime> {
        if self.schedule.is_over() || self.schedule.stopped().is_some_and(Stop::cancels) {
            return None;
        }
        self.resumed?.checked_add(self.settings.budget.timeout?)
    }

    /// When [`State::pass_time`] next has something to do.
    pub(super) fn next_change(&self) -> Option<SystemTime> {
        self.deadline().into_iter().chain(self.leases.next_change()).min()
    }

    pub(super) fn pass_time(&mut self, now: SystemTime) {
        self.leases.pass_time(now);
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.schedule.stop(Stop::Budget(Limit::Time));
        }
    }

    pub(super) fn must_cancel(&self) -> bool {
        !self.has_cancelled && self.schedule.stopped().is_some_and(Stop::cancels)
    }

    /// Whether the workflow can end. It stays open while targets wait for approval, unless it is
    /// cancelled.
    pub(super) fn is_finished(&self, is_cancelled: bool) -> bool {
        let is_cancelled = is_cancelled || self.schedule.stopped() == Some(Stop::Interrupted);
        self.schedule.is_over() && (self.waiting.is_empty() || is_cancelled)
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let duration = self
            .latest
            .zip(self.began)
            .and_then(|(latest, began)| latest.duration_since(began).ok());
        Snapshot {
            round: self.round,
            schedule: self.schedule.clone(),
            lost: self.lost.clone(),
            trouble: self.trouble,
            spend: self.leases.spend,
            lost_charge: self.leases.lost,
            duration: duration.unwrap_or_default(),
        }
    }
}

/// Whether `round` can join a batch that has this schedule and these settings.
pub(crate) fn check_joins(
    schedule: &Schedule,
    settings: &Settings,
    round: &NewRound,
) -> Result<(), &'static str> {
    let (old, new) = (&settings.budget, &round.settings.budget);
    let counts_more = (is_leased(new) && !is_leased(old))
        || (new.max_sessions.is_some() && old.max_sessions.is_none());
    if schedule.is_over() {
        Ok(())
    } else if schedule.stopped().is_some() {
        Err("it is stopping, and its last targets are still at work")
    } else if counts_more {
        Err("its targets are at work without that budget")
    } else if round.numbers().any(|target| schedule.has(target)) {
        Err("somebody else has just resumed one of these targets")
    } else {
        Ok(())
    }
}
