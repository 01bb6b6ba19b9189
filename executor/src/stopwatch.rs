//! Measures the time that counts towards a node's `timeoutMs`.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use zuno_schema::event::{Failure, FailureKind};

use crate::clock::Clock;

/// Runs while its session, or any session below that, is at work. A session is not at work while it
/// waits for a slot, a provider's queue, a person or its children.
pub(crate) struct Stopwatch {
    clock: Arc<dyn Clock>,
    parent: Option<Rc<Stopwatch>>,
    /// What its own session is waiting for. The calls of one turn can wait at the same time.
    waits: Cell<usize>,
    /// Sessions at work, its own and those below it.
    at_work: Cell<usize>,
    running_since: Cell<Option<Instant>>,
    counted: Cell<Duration>,
    resumed: Notify,
}

impl Stopwatch {
    pub(crate) fn start(clock: Arc<dyn Clock>, parent: Option<Rc<Self>>) -> Rc<Self> {
        let stopwatch = Rc::new(Self {
            clock,
            parent,
            waits: Cell::new(0),
            at_work: Cell::new(0),
            running_since: Cell::new(None),
            counted: Cell::new(Duration::ZERO),
            resumed: Notify::new(),
        });
        stopwatch.add_worker();
        stopwatch
    }

    /// Its session is not at work while `wait` is pending.
    pub(crate) async fn pause_for<T>(&self, wait: impl Future<Output = T>) -> T {
        /// Ends the pause even if the wait is dropped.
        struct Pause<'a>(&'a Stopwatch);
        impl Drop for Pause<'_> {
            fn drop(&mut self) {
                if self.0.waits.replace(self.0.waits.get() - 1) == 1 {
                    self.0.add_worker();
                }
            }
        }
        self.stop();
        let _pause = Pause(self);
        wait.await
    }

    /// Its session is no longer at work.
    pub(crate) fn stop(&self) {
        if self.waits.replace(self.waits.get() + 1) > 0 {
            return;
        }
        for stopwatch in self.lineage() {
            if stopwatch.at_work.replace(stopwatch.at_work.get() - 1) == 1 {
                stopwatch.counted.set(stopwatch.elapsed());
                stopwatch.running_since.set(None);
            }
        }
    }

    fn add_worker(&self) {
        for stopwatch in self.lineage() {
            if stopwatch.at_work.replace(stopwatch.at_work.get() + 1) == 0 {
                stopwatch.running_since.set(Some(self.clock.now()));
                stopwatch.resumed.notify_waiters();
            }
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |stopwatch| stopwatch.parent.as_deref())
    }

    fn elapsed(&self) -> Duration {
        let running = self.running_since.get().map(|since| self.clock.now() - since);
        self.counted.get() + running.unwrap_or_default()
    }

    /// Ends once it has run for `limit`, with the failure of the work that it times.
    pub(crate) async fn run_out(&self, limit: Duration) -> Failure {
        while self.elapsed() < limit {
            if self.running_since.get().is_some() {
                self.clock.sleep(limit.saturating_sub(self.elapsed())).await;
            } else {
                self.resumed.notified().await;
            }
        }
        FailureKind::Timeout
            .because(format!("it took longer than its `timeoutMs` of {} ms", limit.as_millis()))
    }
}
