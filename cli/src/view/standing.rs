//! How a run or a session stands now, which its journal alone does not say.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use zuno_executor::state::{RunState, SessionState};
use zuno_schema::SessionId;
use zuno_schema::event::{FailureKind, Instance, Status};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// A target of a batch that waits for its turn.
    Queued,
    Running,
    /// Its process died without recording an end.
    Interrupted,
    Ended(Status),
}

impl Standing {
    /// `is_live` says whether a process owns the run.
    pub(crate) fn of(status: Option<Status>, is_live: bool) -> Self {
        match status {
            Some(status) => Self::Ended(status),
            None if is_live => Self::Running,
            None => Self::Interrupted,
        }
    }

    pub(super) fn of_session(session: &SessionState, is_live: bool) -> Self {
        let standing = Self::of(session.outcome.as_ref().map(|outcome| outcome.status), is_live);
        if standing == Self::Interrupted && session.uncertain_call().is_some() {
            return Self::Ended(Status::Uncertain);
        }
        standing
    }

    /// The standing of a session, or of its node if that failed its `assert` or its merge afterwards.
    pub(super) fn of_work(state: &RunState, id: &SessionId, is_live: bool) -> Self {
        let session = &state.sessions[id];
        let standing = Self::of_session(session, is_live);
        let key = session.cause.node().map(|node| (session.cause.caller().cloned(), node.clone()));
        let failure = key.and_then(|key| state.nodes.get(&key)?.result.outcome.error.as_ref());
        let is_turned_down = failure.is_some_and(|failure| {
            use FailureKind::*;
            matches!(failure.kind, Assertion | Expression | Conflict | Worktree)
        });
        if is_turned_down && standing == Self::Ended(Status::Completed) {
            Self::Ended(Status::Failed)
        } else {
            standing
        }
    }

    /// The standing of a command, an approval or a fan-out that has begun.
    pub(super) fn of_instance(state: &RunState, instance: &Instance, is_live: bool) -> Self {
        let ended = state.nodes.get(&(instance.caller.clone(), instance.node.clone()));
        let status = ended.map(|node| node.result.outcome.status);
        let Some(step) = state.steps().get(instance) else { return Self::of(status, is_live) };
        // A resume may have begun again what has a result from before.
        let is_at_work = is_live && state.finished.is_none();
        if step.open_command().is_some()
            && is_at_work
            && status.is_none_or(|status| status == Status::Failed)
        {
            Self::Running
        } else if step.uncertain_command().is_some() {
            Self::Ended(Status::Uncertain)
        } else if step.question().is_some() && step.ruling().is_none() {
            Self::Ended(Status::Waiting)
        } else {
            Self::of(status, is_live)
        }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queued => f.write_str("queued"),
            Self::Running => f.write_str("running"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Ended(status) => status.fmt(f),
        }
    }
}

impl Serialize for Standing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// How long ago `time` was.
pub(super) fn since(time: Timestamp) -> Duration {
    Timestamp::now().duration_since(time).try_into().unwrap_or_default()
}

/// For a session that is at work, this includes the time since its latest event.
pub(super) fn working_time(state: &RunState, session: &SessionState, is_live: bool) -> Duration {
    if !is_live || session.outcome.is_some() {
        return session.working_time;
    }
    session.working_time + (state.running_time - session.span.end) + since(state.last_time)
}
