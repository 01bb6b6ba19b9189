//! The limits that all runs of a batch share.

use std::any::Any;
use std::collections::HashSet;
use std::ops::AddAssign;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use zuno_executor::admission::{Admission, Demand, Limits, Permit};
use zuno_schema::event::{Advice, Charge, Failure, FailureKind, Limit};
use zuno_schema::plan::{self, Plan};
use zuno_schema::{ProviderId, SessionId};

const LIMIT_REACHED: &str = "the batch has reached its limit on";

/// The most that all runs of a batch may use together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// US dollars.
    pub max_cost: Option<f64>,
    /// Input and output tokens.
    pub max_tokens: Option<u64>,
    /// Sessions that make a request.
    pub max_sessions: Option<u64>,
    /// The time of one round.
    pub timeout: Option<Duration>,
}

/// What counts against a [`Budget`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    /// Tokens and money.
    pub charge: Charge,
    /// Sessions that have made a request.
    pub sessions: u64,
}

impl Spend {
    /// The greater of each pair of figures.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        let (tokens, cost) =
            (self.charge.tokens.max(other.charge.tokens), self.charge.cost.max(other.charge.cost));
        Self { charge: Charge { tokens, cost }, sessions: self.sessions.max(other.sessions) }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.charge += other.charge;
        self.sessions = self.sessions.saturating_add(other.sessions);
    }
}

impl Budget {
    pub(crate) fn over(&self, earlier: &Self) -> Self {
        Self {
            max_cost: self.max_cost.or(earlier.max_cost),
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_sessions: self.max_sessions.or(earlier.max_sessions),
            timeout: self.timeout.or(earlier.timeout),
        }
    }

    /// The limit on cost or tokens that `charge` has reached, if any.
    pub fn stops_requests(&self, charge: Charge) -> Option<Limit> {
        if self.max_cost.is_some_and(|max| charge.cost >= max) {
            Some(Limit::Cost)
        } else if self.max_tokens.is_some_and(|max| charge.tokens >= max) {
            Some(Limit::Tokens)
        } else {
            None
        }
    }

    /// Whether `sessions` has reached the limit on sessions.
    pub fn stops_sessions(&self, sessions: u64) -> bool {
        self.max_sessions.is_some_and(|max| sessions >= max)
    }

    /// Any limit that `spend` has reached.
    pub fn reached_by(&self, spend: Spend) -> Option<Limit> {
        let sessions = self.stops_sessions(spend.sessions).then_some(Limit::Sessions);
        self.stops_requests(spend.charge).or(sessions)
    }

    /// Whether `failure` is one of [`Budget::failure`], and not of the run's own budget.
    pub(crate) fn is_cause_of(failure: &Failure) -> bool {
        failure.message.contains(LIMIT_REACHED)
    }

    /// The failure of a run that is stopped because the batch has reached `limit`.
    pub fn failure(limit: Limit) -> Failure {
        FailureKind::Budget
            .because(format!("{LIMIT_REACHED} {limit}"))
            .advising(Advice::RaiseLimit { limit })
    }
}

/// One budget and one limiter for each provider, for the runs of one process.
pub struct SharedLimits {
    budget: Budget,
    limits: Limits,
    spend: Mutex<Spend>,
}

impl SharedLimits {
    /// The limits of `plan`'s providers under `budget`, of which `spend` is gone already.
    pub fn new(plan: &Plan, budget: Budget, spend: Spend) -> Self {
        let Budget { max_cost, max_tokens, .. } = budget;
        let of_requests = plan::Budget { max_cost, max_tokens, ..plan.limits.budget };
        Self { budget, limits: Limits::new(plan, of_requests, spend.charge), spend: spend.into() }
    }

    /// All that has been spent, in earlier rounds too.
    pub fn spend(&self) -> Spend {
        *lock(&self.spend)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Admission for SharedLimits {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        self.limits.slot()
    }

    fn session<'a>(&'a self, _: &'a SessionId) -> LocalBoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            let mut spend = lock(&self.spend);
            if self.budget.stops_sessions(spend.sessions) {
                return Err(Budget::failure(Limit::Sessions));
            }
            spend.sessions += 1;
            Ok(())
        })
    }

    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        demand: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        Box::pin(async move {
            let permit = self.limits.request(provider, demand).await;
            let permit = permit.map_err(|failure| match failure.advice {
                Some(Advice::RaiseLimit { limit }) => Budget::failure(limit),
                _ => failure,
            })?;
            Ok(Box::new(Both(permit, Box::new(Count(&self.spend)))) as Box<dyn Permit>)
        })
    }

    fn cool_down(&self, provider: &ProviderId, wait: Duration) {
        self.limits.cool_down(provider, wait);
    }
}

/// Adds a request's charge to a total.
struct Count<'a>(&'a Mutex<Spend>);

impl Permit for Count<'_> {
    fn answered(self: Box<Self>, charge: Charge) {
        lock(self.0).charge += charge;
    }

    fn failed(self: Box<Self>, charge: Charge) {
        self.answered(charge);
    }

    fn throttled(self: Box<Self>, charge: Charge) -> Duration {
        self.answered(charge);
        Duration::ZERO
    }
}

/// A run's own limits, and then those of its batch.
pub(crate) struct Layered {
    pub own: Limits,
    /// The batch's limits. They are asked about each request and each new session, never for a slot.
    pub shared: Arc<dyn Admission>,
    /// The sessions that `shared` has admitted.
    pub counted: Mutex<HashSet<SessionId>>,
    /// Whether the run's own limit on cost is only a copy of the batch's.
    pub borrows_cost_limit: bool,
}

impl Admission for Layered {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        self.own.slot()
    }

    fn session<'a>(&'a self, session: &'a SessionId) -> LocalBoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            if !lock(&self.counted).contains(session) {
                self.shared.session(session).await?;
                lock(&self.counted).insert(session.clone());
            }
            Ok(())
        })
    }

    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        demand: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        Box::pin(async move {
            let own = self.own.request(provider, demand).await.map_err(|failure| {
                let is_of_cost = failure.advice == Some(Advice::RaiseLimit { limit: Limit::Cost });
                if is_of_cost && self.borrows_cost_limit {
                    Budget::failure(Limit::Cost)
                } else {
                    failure
                }
            })?;
            let shared = self.shared.request(provider, demand).await?;
            Ok(Box::new(Both(own, shared)) as Box<dyn Permit>)
        })
    }

    fn cool_down(&self, provider: &ProviderId, wait: Duration) {
        self.own.cool_down(provider, wait);
        self.shared.cool_down(provider, wait);
    }
}

/// Reports the end of a request to two permits.
struct Both<'a>(Box<dyn Permit + 'a>, Box<dyn Permit + 'a>);

impl Permit for Both<'_> {
    fn answered(self: Box<Self>, charge: Charge) {
        self.1.answered(charge);
        self.0.answered(charge);
    }

    fn failed(self: Box<Self>, charge: Charge) {
        self.1.failed(charge);
        self.0.failed(charge);
    }

    fn throttled(self: Box<Self>, charge: Charge) -> Duration {
        self.1.throttled(charge).max(self.0.throttled(charge))
    }
}
