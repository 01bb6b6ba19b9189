//! What decides when work may begin: the budget, the delegation slots and each provider's rate.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::sync::{Notify, Semaphore};
use zuno_providers::{InFlight, Limiter};
use zuno_schema::event::{Advice, Charge, Failure, FailureKind, Limit};
use zuno_schema::plan::{Budget, Plan};
use zuno_schema::{ProviderId, SessionId};

/// Lets children and requests begin. [`Limits`] does so by one plan; another implementation can
/// add limits that several runs share.
pub trait Admission: Send + Sync {
    /// Waits for one of the slots that tasks, nodes and seats share. Dropping the result frees it.
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>>;

    /// Called before each request of `session`, so that sessions can be counted across runs. A
    /// failure stops the run as that of [`Admission::request`] does.
    fn session<'a>(&'a self, _session: &'a SessionId) -> LocalBoxFuture<'a, Result<(), Failure>> {
        Box::pin(async { Ok(()) })
    }

    /// Waits until a request may go to `provider`. A failure stops the whole run once
    /// what is in flight has ended.
    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        demand: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>>;

    /// Admits no request to `provider` for `wait`.
    fn cool_down(&self, provider: &ProviderId, wait: Duration);
}

/// What a request may take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Demand {
    /// The most that it can be charged.
    pub worst: Charge,
    /// An estimate of its prompt.
    pub prompt_tokens: u64,
}

impl Demand {
    /// That of a request that can cost `worst`.
    pub fn new(worst: Charge, prompt_tokens: u64) -> Self {
        Self { worst, prompt_tokens }
    }
}

/// One admitted request. Dropping it frees its place and charges nothing.
pub trait Permit {
    /// The provider answered.
    fn answered(self: Box<Self>, charge: Charge);

    /// The attempt failed, or was cancelled.
    fn failed(self: Box<Self>, charge: Charge);

    /// The provider throttled. Returns for how long it has been doing so.
    fn throttled(self: Box<Self>, charge: Charge) -> Duration;
}

/// A plan's limits on money, tokens, delegations and requests in flight.
///
/// A request starts only while what is spent, plus the worst case of every request in flight, is
/// under the budget. So however many run at once, the budget is passed by one request at most.
pub struct Limits {
    budget: Budget,
    account: Mutex<Account>,
    settled: Notify,
    slots: Arc<Semaphore>,
    limiters: BTreeMap<ProviderId, Limiter>,
}

struct Account {
    spent: Charge,
    /// The worst case of each request in flight.
    reserved: Vec<Charge>,
}

impl Limits {
    /// The limits of `plan` under `budget`, of which `spent` is gone already.
    pub fn new(plan: &Plan, budget: Budget, spent: Charge) -> Self {
        let limiters =
            plan.providers.iter().map(|(id, provider)| (id.clone(), Limiter::new(provider)));
        Self {
            budget,
            account: Mutex::new(Account { spent, reserved: Vec::new() }),
            settled: Notify::new(),
            slots: Arc::new(Semaphore::new(plan.limits.delegations.count())),
            limiters: limiters.collect(),
        }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn reserve(&self, worst: Charge) -> Result<Reservation<'_>, Failure> {
        loop {
            // Created before the check, so that a request that settles in between is not missed.
            let settled = self.settled.notified();
            {
                let mut account = self.account();
                self.check(account.spent)?;
                let mut committed = account.spent;
                for reserved in &account.reserved {
                    committed += *reserved;
                }
                if self.check(committed).is_ok() {
                    account.reserved.push(worst);
                    return Ok(Reservation { limits: self, worst });
                }
            }
            settled.await;
        }
    }

    fn check(&self, Charge { tokens, cost }: Charge) -> Result<(), Failure> {
        let (limit, message) = match self.budget {
            Budget { max_cost: Some(max), .. } if cost >= max => {
                (Limit::Cost, format!("the cost budget is spent: ${cost:.4} of ${max}"))
            }
            Budget { max_tokens: Some(max), .. } if tokens >= max => {
                (Limit::Tokens, format!("the token budget is spent: {tokens} of {max}"))
            }
            _ => return Ok(()),
        };
        Err(FailureKind::Budget.because(message).advising(Advice::RaiseLimit { limit }))
    }
}

impl Admission for Limits {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        Box::pin(async { Box::new(self.slots.clone().acquire_owned().await) as Box<dyn Any> })
    }

    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        demand: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        Box::pin(async move {
            let Some(limiter) = self.limiters.get(provider) else {
                let message = format!("there are no limits for provider `{provider}`");
                return Err(FailureKind::Unsupported.because(message));
            };
            let in_flight = limiter.admit(demand.prompt_tokens).await;
            let reservation = self.reserve(demand.worst).await?;
            Ok(Box::new(Admitted { in_flight, reservation }) as Box<dyn Permit>)
        })
    }

    fn cool_down(&self, provider: &ProviderId, wait: Duration) {
        if let Some(limiter) = self.limiters.get(provider) {
            limiter.cool_down(wait);
        }
    }
}

struct Admitted<'a> {
    in_flight: InFlight<'a>,
    reservation: Reservation<'a>,
}

impl Permit for Admitted<'_> {
    fn answered(self: Box<Self>, charge: Charge) {
        self.in_flight.used(charge.tokens);
        self.reservation.settle(charge);
        self.in_flight.succeeded();
    }

    fn failed(self: Box<Self>, charge: Charge) {
        self.in_flight.used(charge.tokens);
        self.reservation.settle(charge);
    }

    fn throttled(self: Box<Self>, charge: Charge) -> Duration {
        self.in_flight.used(charge.tokens);
        self.reservation.settle(charge);
        self.in_flight.throttled()
    }
}

/// The worst case of a request in flight. Dropping it frees that much of the budget.
struct Reservation<'a> {
    limits: &'a Limits,
    worst: Charge,
}

impl Reservation<'_> {
    fn settle(self, charge: Charge) {
        self.limits.account().spent += charge;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let reserved = &mut self.limits.account().reserved;
        if let Some(position) = reserved.iter().position(|charge| *charge == self.worst) {
            reserved.swap_remove(position);
        }
        self.limits.settled.notify_waiters();
    }
}
