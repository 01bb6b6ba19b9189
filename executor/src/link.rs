//! What connects a handle with its run's thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use zuno_schema::event::{Failure, Input, InputMode};
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, SessionId};

use crate::ask::Asks;
use crate::refusal::Refusal;
use crate::update::Outbox;

/// Why a run did not take something that was sent through its handle.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The message or the plan does not fit the run.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Only a session that is at work can be steered or cancelled. A settled one takes a prompt.
    #[error("session {0} is not at work")]
    NotAtWork(SessionId),
    /// A plan can change, and a history be compacted, only between turns.
    #[error("the run is at work")]
    Busy,
    /// The plan has no compaction, or the model has not spoken since the last one.
    #[error("{0}")]
    CannotCompact(&'static str),
    /// The ask has been answered or withdrawn.
    #[error("the ask is no longer open")]
    AskClosed,
    /// The input could not be journaled.
    #[error(transparent)]
    Journal(#[from] Failure),
    /// The run has ended.
    #[error("the run has ended")]
    Ended,
}

pub(crate) type Reply = oneshot::Sender<Result<(), InputError>>;

pub(crate) enum Command {
    Send(ForInbox, Reply),
    CancelSession(SessionId, Reply),
    ChangePlan(Sealed, Option<AgentName>, Reply),
    Compact(Reply),
    Withdraw(Reply),
    /// End the run once it has nothing left to do.
    Close,
}

/// A person's text for a session's inbox.
pub(crate) struct ForInbox {
    /// Default: the primary agent's.
    pub session: Option<SessionId>,
    pub mode: InputMode,
    pub input: Input,
}

/// What both sides reach without waiting for each other.
pub(crate) struct Link {
    pub outbox: Arc<Outbox>,
    pub asks: Arc<Asks>,
    /// Ends the run for good.
    pub interrupt: CancellationToken,
    /// Stops the work in progress. It is a child of `interrupt`.
    stop: Mutex<CancellationToken>,
}

impl Link {
    pub(crate) fn new(interrupt: CancellationToken) -> Self {
        let stop = Mutex::new(interrupt.child_token());
        Self { outbox: Arc::default(), asks: Arc::default(), interrupt, stop }
    }

    fn lock(&self) -> MutexGuard<'_, CancellationToken> {
        self.stop.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn stop(&self) -> CancellationToken {
        self.lock().clone()
    }

    /// Makes sure that an earlier cancellation does not stop new work.
    pub(crate) fn renew_stop(&self) {
        *self.lock() = self.interrupt.child_token();
    }
}
