//! One queue, one rate and one cool-down for each provider.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};
use zuno_schema::Bounded;
use zuno_schema::plan::Provider;

use crate::rate::{Entry, Rate};

/// Halves the requests in flight when the provider throttles, and adds one back for each round
/// that succeeds. Several runs can share one.
pub struct Limiter {
    ceiling: usize,
    load: Mutex<Load>,
    /// Held by whoever is next, which makes the queue first come, first served.
    head_of_queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct Load {
    allowed: usize,
    in_flight: usize,
    /// Since `allowed` last changed.
    successes: usize,
    halvings: usize,
    cool_until: Option<Instant>,
    rate: Rate,
    /// When the provider began to throttle, if nothing has succeeded since.
    throttled_since: Option<Instant>,
}

/// A request that has been admitted. Dropping this frees its place.
pub struct InFlight<'a> {
    limiter: &'a Limiter,
    /// How often the limit had been halved when this was sent.
    halvings: usize,
    entry: Entry,
}

impl Limiter {
    /// Admits requests within the limits of `provider`.
    pub fn new(provider: &Provider) -> Self {
        let rate = Rate::new(
            provider.requests_per_minute.map(Bounded::get),
            provider.tokens_per_minute.map(Bounded::get),
        );
        Self::with(provider.concurrency.map_or(usize::MAX, Bounded::count), rate)
    }

    fn with(ceiling: usize, rate: Rate) -> Self {
        Self {
            ceiling,
            load: Mutex::new(Load { allowed: ceiling, rate, ..Load::default() }),
            head_of_queue: tokio::sync::Mutex::new(()),
            freed: Notify::new(),
        }
    }

    fn load(&self) -> MutexGuard<'_, Load> {
        self.load.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a place, for room in the minute for a prompt of `tokens`, and for any cool-down to
    /// end.
    pub async fn admit(&self, tokens: u64) -> InFlight<'_> {
        let _head = self.head_of_queue.lock().await;
        loop {
            // Created before the check, so that a place freed in between is not missed.
            let freed = self.freed.notified();
            let cool_until = self.load().cool_until;
            let blocked_until = self.load().rate.blocked_until(tokens, Instant::now());
            if let Some(until) = cool_until.filter(|until| Instant::now() < *until) {
                sleep_until(until).await;
            } else if let Some(until) = blocked_until {
                // A request that ends may turn out to have used less.
                let _ = timeout_at(until, freed).await;
            } else if let Some(in_flight) = self.take_place(tokens) {
                return in_flight;
            } else {
                freed.await;
            }
        }
    }

    fn take_place(&self, tokens: u64) -> Option<InFlight<'_>> {
        let mut load = self.load();
        if load.in_flight >= load.allowed {
            return None;
        }
        load.in_flight += 1;
        let entry = load.rate.add(tokens, Instant::now());
        Some(InFlight { limiter: self, halvings: load.halvings, entry })
    }

    /// Admits nothing for `wait`.
    pub fn cool_down(&self, wait: Duration) {
        let mut load = self.load();
        load.cool_until = load.cool_until.max(Some(Instant::now() + wait));
    }
}

impl InFlight<'_> {
    /// Counts the input and output `tokens` that the request used, in place of its estimate.
    pub fn used(&self, tokens: u64) {
        self.limiter.load().rate.correct(self.entry, tokens);
    }

    /// Records that the provider answered.
    pub fn succeeded(self) {
        let mut load = self.limiter.load();
        load.throttled_since = None;
        load.successes += 1;
        if load.successes > load.allowed && load.allowed < self.limiter.ceiling {
            load.allowed += 1;
            load.successes = 0;
        }
    }

    /// Records that the provider throttled, and returns for how long it has been doing so.
    pub fn throttled(self) -> Duration {
        let mut load = self.limiter.load();
        // All the refusals of one burst halve the limit once.
        if load.halvings == self.halvings {
            load.allowed = load.allowed.min(load.in_flight / 2).max(1);
            load.halvings += 1;
        }
        load.successes = 0;
        load.throttled_since.get_or_insert_with(Instant::now).elapsed()
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.limiter.load().in_flight -= 1;
        self.limiter.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_burst_of_refusals_halves_the_limit_once() {
        let limiter = Limiter::with(usize::MAX, Rate::default());
        let admitted = || Vec::from_iter((0..16).map_while(|_| limiter.admit(0).now_or_never()));
        for expected in [16, 8, 4] {
            let burst = admitted();
            assert_eq!(burst.len(), expected);
            for request in burst {
                request.throttled();
            }
        }
    }

    /// The second at which each request begins, given its estimate and what it then uses.
    async fn starts(rate: Rate, requests: &[(u64, u64)]) -> Vec<u64> {
        let (limiter, start) = (Limiter::with(usize::MAX, rate), Instant::now());
        let mut seconds = Vec::new();
        for (estimate, used) in requests {
            limiter.admit(*estimate).await.used(*used);
            seconds.push(start.elapsed().as_secs());
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        seconds
    }

    #[tokio::test(start_paused = true)]
    async fn no_minute_holds_more_than_the_limits() {
        assert_eq!(starts(Rate::new(Some(2), None), &[(1, 1); 5]).await, [0, 10, 60, 70, 120]);
        let by_tokens = || Rate::new(None, Some(100));
        assert_eq!(starts(by_tokens(), &[(30, 80), (30, 30), (30, 30)]).await, [0, 60, 70]);
        assert_eq!(starts(by_tokens(), &[(90, 10), (90, 10), (500, 0)]).await, [0, 10, 70]);
    }
}
