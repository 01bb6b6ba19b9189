//! Where a run gets the time.

use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;

/// The time of a run's records, timeouts, deadlines and waits between attempts.
pub trait Clock: Send + Sync {
    /// The time for measuring, which never goes back.
    fn now(&self) -> Instant;

    /// The time of day.
    fn timestamp(&self) -> Timestamp;

    /// Ends once `duration` has passed, which may be longer than any run.
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()>;
}

/// The machine's own time.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(duration))
    }
}
