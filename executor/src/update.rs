//! What comes out of a run.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use zuno_schema::SessionId;
use zuno_schema::event::{Delta, Record};

use crate::ask::{Ask, AskId};

/// Deltas that wait for a slow consumer are joined up to this size.
const MAX_JOINED_BYTES: usize = 64 << 10;

/// Something that a front end may want to show.
///
/// A record's outcomes share their outputs, so read those with `Outcome::value`. To follow the
/// whole run, fold the records into a [`RunState`](crate::state::RunState).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Update {
    /// What the journal held already. It comes first when a run is resumed.
    History(Vec<Arc<Record>>),
    /// An event that has been written to the journal.
    Record(Arc<Record>),
    /// Text that is still arriving. Only an engine that was asked for deltas sends these.
    Delta(Delta),
    /// A call waits for [`Handle::answer`](crate::Handle::answer).
    Ask(Box<Ask>),
    /// An ask needs no answer any more, since its work was cancelled.
    AskWithdrawn(AskId),
    /// What the journal does not keep of an attempt at a request. It comes before that attempt's end.
    Measured(Measures),
}

/// How a model's answer came.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measures {
    /// The session that asked.
    pub session: SessionId,
    /// When its first text, reasoning or tool call came, from the start of the last attempt.
    pub first_token: Option<Duration>,
    /// The part of its output that the provider counted as reasoning.
    pub reasoning_tokens: Option<u64>,
}

/// The updates that the front end has not taken yet. Adding to it never waits, so a front end
/// that is stuck stops nothing. Its records are shared with the run's state, and cost little.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    changed: Notify,
}

#[derive(Default)]
struct Queue {
    updates: VecDeque<Update>,
    is_closed: bool,
}

impl Outbox {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, updates: impl IntoIterator<Item = Update>) {
        let mut queue = self.queue();
        for update in updates {
            if let (Some(Update::Delta(last)), Update::Delta(next)) =
                (queue.updates.back_mut(), &update)
                && (&last.session, last.kind) == (&next.session, next.kind)
                && last.text.len() + next.text.len() <= MAX_JOINED_BYTES
            {
                last.text += &next.text;
            } else {
                queue.updates.push_back(update);
            }
        }
        drop(queue);
        self.changed.notify_waiters();
    }

    pub(crate) fn close(&self) {
        self.queue().is_closed = true;
        self.changed.notify_waiters();
    }

    /// Waits for an update. Returns `None` once the outbox is closed and empty.
    pub(crate) async fn next(&self) -> Option<Update> {
        loop {
            // Created before the check, so that an update added in between is not missed.
            let changed = self.changed.notified();
            {
                let mut queue = self.queue();
                if queue.is_closed || !queue.updates.is_empty() {
                    return queue.updates.pop_front();
                }
            }
            changed.await;
        }
    }
}
