//! When one request is tried again.

use std::time::Duration;

use tokio::time::Instant;
use zuno_schema::plan::Retry;

use super::{Fault, Recovery};

pub(crate) struct Tries<'a> {
    policy: &'a Retry,
    began: Instant,
    first_failure: Option<Instant>,
    failures: u32,
    throttles: u32,
}

impl<'a> Tries<'a> {
    pub(crate) fn new(policy: &'a Retry) -> Self {
        Self { policy, began: Instant::now(), first_failure: None, failures: 0, throttles: 0 }
    }

    pub(crate) fn made(&self) -> u64 {
        u64::from(self.failures) + u64::from(self.throttles)
    }

    /// How long to wait before the next attempt, if there is to be one.
    pub(crate) fn after_failure(&mut self, fault: &Fault) -> Option<Duration> {
        self.failures += 1;
        let since = *self.first_failure.get_or_insert_with(Instant::now);
        let has_attempts = fault.recovery == Recovery::Retry
            && u64::from(self.failures) < self.policy.max_attempts.get();
        self.wait(fault, self.failures, since).filter(|_| has_attempts)
    }

    /// Throttling uses up no attempt. It is waited out while the provider has been throttling for
    /// less than the recovery window.
    pub(crate) fn after_throttle(
        &mut self,
        fault: &Fault,
        throttled_since: Instant,
    ) -> Option<Duration> {
        self.throttles += 1;
        self.wait(fault, self.throttles, throttled_since.max(self.began))
    }

    fn wait(&self, fault: &Fault, count: u32, since: Instant) -> Option<Duration> {
        let doubled = |millis: u64| millis.saturating_mul(2u64.saturating_pow(count - 1));
        let backoff =
            doubled(self.policy.initial_delay_ms.get()).min(self.policy.max_delay_ms.get());
        let jitter = self.policy.jitter_percent.get() as f64 / 100.0 * fastrand::f64();
        let wait =
            fault.retry_after.unwrap_or(Duration::from_millis(backoff)).mul_f64(1.0 + jitter);
        // With no limit on attempts, a wait of zero would be a busy loop.
        let least = if fault.recovery == Recovery::Wait { doubled(10).min(1000) } else { 0 };
        let wait = wait.max(Duration::from_millis(least));
        (since.elapsed() + wait <= Duration::from_millis(self.policy.recovery_window_ms.get()))
            .then_some(wait)
    }
}
