//! One queue and one cool-down for each provider.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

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
    /// When the provider began to throttle, if nothing has succeeded since.
    throttled_since: Option<Instant>,
}

/// A request that has been admitted. Dropping this frees its place.
pub struct InFlight<'a> {
    limiter: &'a Limiter,
    /// How often the limit had been halved when this was sent.
    halvings: usize,
}

impl Limiter {
    /// Admits at most `ceiling` requests at once.
    pub fn new(ceiling: usize) -> Self {
        Self {
            ceiling,
            load: Mutex::new(Load { allowed: ceiling, ..Load::default() }),
            head_of_queue: tokio::sync::Mutex::new(()),
            freed: Notify::new(),
        }
    }

    fn load(&self) -> MutexGuard<'_, Load> {
        self.load.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a place, and for any cool-down to end.
    pub async fn admit(&self) -> InFlight<'_> {
        let _head = self.head_of_queue.lock().await;
        loop {
            // Created before the check, so that a place freed in between is not missed.
            let freed = self.freed.notified();
            let cool_until = self.load().cool_until;
            if let Some(until) = cool_until.filter(|until| Instant::now() < *until) {
                sleep_until(until).await;
            } else if let Some(in_flight) = self.take_place() {
                return in_flight;
            } else {
                freed.await;
            }
        }
    }

    fn take_place(&self) -> Option<InFlight<'_>> {
        let mut load = self.load();
        if load.in_flight >= load.allowed {
            return None;
        }
        load.in_flight += 1;
        Some(InFlight { limiter: self, halvings: load.halvings })
    }

    /// Admits nothing for `wait`.
    pub fn cool_down(&self, wait: Duration) {
        let mut load = self.load();
        load.cool_until = load.cool_until.max(Some(Instant::now() + wait));
    }
}

impl InFlight<'_> {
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
        let limiter = Limiter::new(usize::MAX);
        let admitted = || Vec::from_iter((0..16).map_while(|_| limiter.admit().now_or_never()));
        for expected in [16, 8, 4] {
            let burst = admitted();
            assert_eq!(burst.len(), expected);
            for request in burst {
                request.throttled();
            }
        }
    }
}
