//! One queue and one cool-down for each provider.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep_until};

/// Halves the requests in flight when the provider throttles, and adds one back for each round
/// that succeeds.
pub(crate) struct Limiter {
    ceiling: usize,
    allowed: Cell<usize>,
    in_flight: Cell<usize>,
    successes: Cell<usize>,
    halvings: Cell<usize>,
    cool_until: Cell<Instant>,
    /// When the provider began to throttle, if nothing has succeeded since.
    throttled_since: Cell<Option<Instant>>,
    /// Held by whoever is next, which makes the queue first come, first served.
    turnstile: Mutex<()>,
    freed: Notify,
}

pub(crate) struct InFlight<'a> {
    limiter: &'a Limiter,
    /// How often the limit had been halved when this was sent.
    halvings: usize,
}

impl Limiter {
    pub(crate) fn new(ceiling: usize) -> Self {
        Self {
            ceiling,
            allowed: Cell::new(ceiling),
            in_flight: Cell::new(0),
            successes: Cell::new(0),
            halvings: Cell::new(0),
            cool_until: Cell::new(Instant::now()),
            throttled_since: Cell::new(None),
            turnstile: Mutex::new(()),
            freed: Notify::new(),
        }
    }

    pub(crate) async fn admit(&self) -> InFlight<'_> {
        let _next = self.turnstile.lock().await;
        loop {
            if Instant::now() < self.cool_until.get() {
                sleep_until(self.cool_until.get()).await;
            } else if self.in_flight.get() >= self.allowed.get() {
                self.freed.notified().await;
            } else {
                self.in_flight.update(|count| count + 1);
                return InFlight { limiter: self, halvings: self.halvings.get() };
            }
        }
    }

    pub(crate) fn cool_down(&self, wait: Duration) {
        self.cool_until.update(|until| until.max(Instant::now() + wait));
    }
}

impl InFlight<'_> {
    pub(crate) fn succeeded(self) {
        let Limiter { ceiling, allowed, successes, throttled_since, .. } = self.limiter;
        throttled_since.set(None);
        successes.update(|count| count + 1);
        if successes.get() > allowed.get() && allowed.get() < *ceiling {
            allowed.update(|count| count + 1);
            successes.set(0);
        }
    }

    /// Returns when this spell of throttling began.
    pub(crate) fn throttled(self) -> Instant {
        let Limiter { allowed, in_flight, successes, halvings, throttled_since, .. } = self.limiter;
        // The refusals of one burst are one complaint.
        if halvings.get() == self.halvings {
            allowed.update(|count| count.min(in_flight.get() / 2).max(1));
            halvings.set(self.halvings + 1);
        }
        successes.set(0);
        let since = throttled_since.get().unwrap_or_else(Instant::now);
        throttled_since.set(Some(since));
        since
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.limiter.in_flight.update(|count| count - 1);
        self.limiter.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_burst_of_refusals_halves_the_limit_once() {
        let limiter = Limiter::new(usize::MAX);
        let admitted = || Vec::from_iter((0..16).map_while(|_| limiter.admit().now_or_never()));
        for expected in [16, 8, 4] {
            let burst = admitted();
            assert_eq!(burst.len(), expected);
            burst.into_iter().for_each(|request| _ = request.throttled());
        }
    }
}
