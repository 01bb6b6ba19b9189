//! Leases out a batch's budget and each provider's rate, one request at a time.
//!
//! As on one machine, a request begins only while what is spent, plus the worst case of every request
//! in flight, is under the budget. So the budget is passed by one request at most.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use zuno_batch::{Budget, Spend, TargetNumber};
use zuno_schema::event::{Charge, Limit};
use zuno_schema::plan::{Plan, Provider};
use zuno_schema::{Bounded, ProviderId};

use super::messages::Holder;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProviderLimits {
    concurrency: Option<u64>,
    requests_per_minute: Option<u64>,
    tokens_per_minute: Option<u64>,
}

impl ProviderLimits {
    fn of(provider: &Provider) -> Self {
        Self {
            concurrency: provider.concurrency.map(Bounded::get),
            requests_per_minute: provider.requests_per_minute.map(Bounded::get),
            tokens_per_minute: provider.tokens_per_minute.map(Bounded::get),
        }
    }
}

/// The limits of each provider that has any.
pub(crate) fn provider_limits(plan: &Plan) -> BTreeMap<ProviderId, ProviderLimits> {
    let all =
        plan.providers.iter().map(|(id, provider)| (id.clone(), ProviderLimits::of(provider)));
    all.filter(|(_, limits)| *limits != ProviderLimits::default()).collect()
}

/// Whether every request needs a lease, whatever its provider.
pub(crate) fn is_leased(budget: &Budget) -> bool {
    budget.max_cost.is_some() || budget.max_tokens.is_some()
}

/// A request that wants to begin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub holder: Holder,
    /// Counts the holder's requests, so that a message which arrives twice counts once.
    pub serial: u64,
    pub provider: ProviderId,
    pub worst: Charge,
    pub prompt_tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Granted,
    /// Not now.
    Wait,
    Spent(Limit),
    /// The attempt that asks is presumed dead, or has been replaced, and must stop.
    Dismissed,
}

/// The end of a lease.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Settlement {
    pub holder: Holder,
    pub serial: u64,
    pub charge: Charge,
    /// How long ago the request was sent. The clocks of two machines are never compared.
    pub age: Duration,
}

/// A provider has asked for a pause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CoolDown {
    pub provider: ProviderId,
    pub wait: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Load {
    /// For each settled request of the last minute, when it leaves that minute, and its tokens.
    recent: Vec<(SystemTime, u64)>,
    cool_until: Option<SystemTime>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Leases {
    pub spend: Spend,
    /// The part of `spend` that is for leases which were never settled.
    pub lost: Charge,
    limits: BTreeMap<ProviderId, ProviderLimits>,
    held: Vec<Ask>,
    loads: BTreeMap<ProviderId, Load>,
}

impl Leases {
    pub(super) fn new(limits: BTreeMap<ProviderId, ProviderLimits>) -> Self {
        Self { limits, ..Self::default() }
    }

    fn position(&self, holder: Holder, serial: u64) -> Option<usize> {
        self.held.iter().position(|held| (held.holder, held.serial) == (holder, serial))
    }

    /// Whether `ask` may begin. The update's validator calls this, so it must not read the clock: a
    /// rejected update leaves no time in the history.
    pub(super) fn answer(&self, ask: &Ask, budget: &Budget) -> Answer {
        if self.position(ask.holder, ask.serial).is_some() {
            return Answer::Granted;
        }
        if let Some(limit) = budget.stops_requests(self.spend.charge) {
            return Answer::Spent(limit);
        }
        let mut committed = self.spend.charge;
        for held in &self.held {
            committed += held.worst;
        }
        if budget.stops_requests(committed).is_none() && self.has_room_for(ask) {
            Answer::Granted
        } else {
            Answer::Wait
        }
    }

    fn has_room_for(&self, ask: &Ask) -> bool {
        let limits = self.limits.get(&ask.provider).copied().unwrap_or_default();
        let load = self.loads.get(&ask.provider);
        let in_flight = self.held.iter().filter(|held| held.provider == ask.provider);
        let recent = load.iter().flat_map(|load| &load.recent).map(|(_, tokens)| *tokens);
        let in_minute = in_flight.clone().map(|held| held.prompt_tokens).chain(recent);
        let requests = in_minute.clone().count() as u64;
        let tokens = in_minute.fold(ask.prompt_tokens, u64::saturating_add);
        // A request above the token limit is let through once the window is empty, so that the
        // provider refuses it and it does not wait for ever.
        let has_tokens = requests == 0 || limits.tokens_per_minute.is_none_or(|max| tokens <= max);
        has_tokens
            && load.is_none_or(|load| load.cool_until.is_none())
            && limits.concurrency.is_none_or(|max| (in_flight.count() as u64) < max)
            && limits.requests_per_minute.is_none_or(|max| requests < max)
    }

    pub(super) fn grant(&mut self, ask: Ask) {
        if self.position(ask.holder, ask.serial).is_none() {
            self.held.push(ask);
        }
    }

    pub(super) fn settle(&mut self, settlement: Settlement, now: SystemTime) {
        let Some(position) = self.position(settlement.holder, settlement.serial) else { return };
        let Ask { provider, .. } = self.held.swap_remove(position);
        self.count(provider, settlement.charge, now + MINUTE.saturating_sub(settlement.age));
    }

    /// Ends the leases that a target's worker never settled. Their real cost is unknown, so each
    /// counts at its worst case.
    pub(super) fn reclaim(&mut self, target: TargetNumber, now: SystemTime) {
        let lost = Vec::from_iter(self.held.extract_if(.., |held| held.holder.target == target));
        for Ask { provider, worst, .. } in lost {
            self.lost += worst;
            self.count(provider, worst, now + MINUTE);
        }
    }

    fn count(&mut self, provider: ProviderId, charge: Charge, until: SystemTime) {
        self.spend.charge += charge;
        let limits = self.limits.get(&provider).copied().unwrap_or_default();
        if limits.requests_per_minute.or(limits.tokens_per_minute).is_some() {
            self.loads.entry(provider).or_default().recent.push((until, charge.tokens));
        }
    }

    pub(super) fn cool_down(&mut self, CoolDown { provider, wait }: CoolDown, now: SystemTime) {
        let load = self.loads.entry(provider).or_default();
        load.cool_until = load.cool_until.max(now.checked_add(wait));
    }

    /// When [`Leases::pass_time`] next has something to do.
    pub(super) fn next_change(&self) -> Option<SystemTime> {
        let of_load =
            |load: &Load| load.recent.iter().map(|(until, _)| *until).chain(load.cool_until).min();
        self.loads.values().filter_map(of_load).min()
    }

    pub(super) fn pass_time(&mut self, now: SystemTime) {
        for load in self.loads.values_mut() {
            load.recent.retain(|(until, _)| *until > now);
            load.cool_until.take_if(|until| *until <= now);
        }
    }
}

#[cfg(test)]
mod tests {
    use zuno_batch::RoundNumber;

    use super::*;

    const START: SystemTime = SystemTime::UNIX_EPOCH;

    fn ask(target: usize, prompt_tokens: u64) -> Ask {
        let holder =
            Holder { target: TargetNumber::at(target), round: RoundNumber::default(), attempt: 1 };
        let worst = Charge { tokens: 0, cost: 0.4 };
        Ask { holder, serial: 0, provider: "p".into(), worst, prompt_tokens }
    }

    fn settle(leases: &mut Leases, target: usize, charge: Charge, age: u64, now: u64) {
        let (holder, age) = (ask(target, 0).holder, Duration::from_secs(age));
        leases.settle(
            Settlement { holder, serial: 0, charge, age },
            START + Duration::from_secs(now),
        );
    }

    fn answer_at(leases: &mut Leases, second: u64, prompt_tokens: u64) -> Answer {
        leases.pass_time(START + Duration::from_secs(second));
        leases.answer(&ask(9, prompt_tokens), &Budget::default())
    }

    #[test]
    fn a_message_that_arrives_twice_counts_once_and_a_lost_lease_counts_at_its_worst() {
        let (mut leases, mut budget) = (Leases::default(), Budget::default());
        budget.max_cost = Some(0.5);
        for target in [0, 0, 1, 1] {
            assert_eq!(leases.answer(&ask(target, 0), &budget), Answer::Granted);
            leases.grant(ask(target, 0));
        }
        assert_eq!(leases.answer(&ask(2, 0), &budget), Answer::Wait);
        for _ in 0..2 {
            settle(&mut leases, 0, Charge { tokens: 0, cost: 0.125 }, 0, 0);
        }
        assert_eq!(leases.spend.charge.cost, 0.125);
        leases.reclaim(TargetNumber::at(1), START);
        assert_eq!(leases.answer(&ask(2, 0), &budget), Answer::Spent(Limit::Cost));
    }

    #[test]
    fn a_request_counts_for_a_minute_from_when_it_was_sent() {
        let limits = ProviderLimits { tokens_per_minute: Some(100), ..ProviderLimits::default() };
        let mut leases = Leases::new([("p".into(), limits)].into());
        leases.grant(ask(0, 60));
        assert_eq!(
            [40, 41].map(|tokens| answer_at(&mut leases, 0, tokens)),
            [Answer::Granted, Answer::Wait]
        );
        settle(&mut leases, 0, Charge { tokens: 90, cost: 0.0 }, 10, 15);
        assert_eq!(leases.next_change(), Some(START + Duration::from_secs(65)));
        assert_eq!(answer_at(&mut leases, 64, 11), Answer::Wait);
        assert_eq!(answer_at(&mut leases, 65, 500), Answer::Granted);

        leases.cool_down(CoolDown { provider: "p".into(), wait: MINUTE * 2 }, START);
        assert_eq!(
            [119, 120].map(|second| answer_at(&mut leases, second, 1)),
            [Answer::Wait, Answer::Granted]
        );
    }
}
