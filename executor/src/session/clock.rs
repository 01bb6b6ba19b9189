//! A session's time limit, which stands still while it waits for a provider's queue or a person.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use zuno_schema::event::{Failure, FailureKind};

#[derive(Default)]
pub(crate) struct Clock {
    /// The calls of one turn can wait at the same time.
    waits: Cell<usize>,
    paused_at: Cell<Option<Instant>>,
    paused_for: Cell<Duration>,
    resumed: Notify,
}

impl Clock {
    pub(crate) async fn pause_for<T>(&self, wait: impl Future<Output = T>) -> T {
        self.waits.update(|count| count + 1);
        self.paused_at.update(|since| since.or(Some(Instant::now())));
        let done = wait.await;
        self.waits.update(|count| count - 1);
        if self.waits.get() == 0
            && let Some(since) = self.paused_at.take()
        {
            self.paused_for.update(|total| total + since.elapsed());
            self.resumed.notify_waiters();
        }
        done
    }

    /// Ends when the limit has run out, and never if there is none.
    pub(super) async fn expiry(&self, limit: Option<Duration>) -> Failure {
        let Some(limit) = limit else { return std::future::pending().await };
        let start = Instant::now();
        loop {
            let deadline = start + limit + self.paused_for.get();
            if self.waits.get() > 0 {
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
