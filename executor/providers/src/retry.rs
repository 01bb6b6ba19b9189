//! When one request is tried again.

use std::time::{Duration, Instant};

use zuno_schema::plan::Retry;

use crate::fault::{Fault, Recovery};

/// The failed attempts at one request. The caller passes in the time, so that this reads no clock.
pub struct Attempts<'a> {
    policy: &'a Retry,
    began: Instant,
    first_failure: Option<Instant>,
    failures: u32,
    throttles: u32,
}

impl<'a> Attempts<'a> {
    /// For a request that is first wanted at `now`.
    pub fn new(policy: &'a Retry, now: Instant) -> Self {
        Self { policy, began: now, first_failure: None, failures: 0, throttles: 0 }
    }

    /// How many have been made.
    pub fn count(&self) -> u64 {
        u64::from(self.failures) + u64::from(self.throttles)
    }

    /// Counts a failure. Returns how long to wait before the next attempt, if there is to be one.
    pub fn after_failure(&mut self, fault: &Fault, now: Instant) -> Option<Duration> {
        self.failures += 1;
        let failing_for = now - *self.first_failure.get_or_insert(now);
        if fault.recovery != Recovery::Retry
            || u64::from(self.failures) >= self.policy.max_attempts.get()
        {
            return None;
        }
        self.wait(fault, self.failures, failing_for)
    }

    /// Like [`Attempts::after_failure`], but throttling uses up no attempt. It is waited out while
    /// the provider has been throttling for less than the recovery window.
    pub fn after_throttle(
        &mut self,
        fault: &Fault,
        throttled_for: Duration,
        now: Instant,
    ) -> Option<Duration> {
        self.throttles += 1;
        self.wait(fault, self.throttles, throttled_for.min(now - self.began))
    }

    fn wait(&self, fault: &Fault, count: u32, failing_for: Duration) -> Option<Duration> {
        let doubled = |millis: u64| millis.saturating_mul(2u64.saturating_pow(count - 1));
        let backoff =
            doubled(self.policy.initial_delay_ms.get()).min(self.policy.max_delay_ms.get());
        let jitter = self.policy.jitter_percent.get() as f64 / 100.0 * fastrand::f64();
        let mut wait =
            fault.retry_after.unwrap_or(Duration::from_millis(backoff)).mul_f64(1.0 + jitter);
        if fault.recovery == Recovery::Wait {
            // With no limit on attempts, a wait of zero would be a busy loop.
            wait = wait.max(Duration::from_millis(doubled(10).min(1000)));
        }
        let window = Duration::from_millis(self.policy.recovery_window_ms.get());
        (failing_for + wait <= window).then_some(wait)
    }
}
