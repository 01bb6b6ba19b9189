//! A session's time limit, which stands still while the session is queued for a provider.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use zuno_schema::event::{Failure, FailureKind};

#[derive(Default)]
pub(super) struct Clock {
    paused: Cell<bool>,
    paused_for: Cell<Duration>,
    resumed: Notify,
}

impl Clock {
    pub(super) async fn pause_for<T>(&self, wait: impl Future<Output = T>) -> T {
        let since = Instant::now();
        self.paused.set(true);
        let done = wait.await;
        self.paused.set(false);
        self.paused_for.update(|total| total + since.elapsed());
        self.resumed.notify_waiters();
        done
    }

    /// Ends when the limit has run out, and never if there is none.
    pub(super) async fn expiry(&self, limit: Option<Duration>) -> Failure {
        let Some(limit) = limit else { return std::future::pending().await };
        let start = Instant::now();
        loop {
            let deadline = start + limit + self.paused_for.get();
            if self.paused.get() {
                self.resumed.notified().await;
            } else if Instant::now() < deadline {
                sleep_until(deadline).await;
            } else {
                return FailureKind::Timeout.because(format!(
                    "it took longer than its `timeoutMs` of {}",
                    limit.as_millis()
                ));
            }
        }
    }
}
