//! What the client knows of its run, folded from the conversation's notices.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use zuno_executor::state::{PRIMARY, RunState, SessionState};
use zuno_schema::SessionId;
use zuno_schema::event::{Cause, Delta, Event, Record};

use super::text::theme::{ATTENTION, BAD, DIM};
use super::transcript::{Entry, Transcript};
use crate::advice;
use crate::conversation::{Team, is_busy_after};
use crate::replica::fold;

pub(super) struct Model {
    /// Absent until the first message has been sent.
    pub state: Option<RunState>,
    /// The team of the next turn.
    pub team: Arc<Team>,
    /// Whether the running turn still uses an earlier team.
    pub is_team_waiting: bool,
    /// When the running turn began.
    pub busy_since: Option<Instant>,
    transcripts: HashMap<SessionId, Transcript>,
}

impl Model {
    pub(super) fn new(team: Arc<Team>) -> Self {
        Self {
            state: None,
            team,
            is_team_waiting: false,
            busy_since: None,
            transcripts: HashMap::new(),
        }
    }

    pub(super) fn transcript(&mut self, id: &str) -> &mut Transcript {
        self.transcripts.entry(id.into()).or_default()
    }

    pub(super) fn session(&self, id: &str) -> Option<&SessionState> {
        self.state.as_ref()?.sessions.get(id)
    }

    /// The children of `parent`, in the order in which they began.
    pub(super) fn children<'a>(
        &'a self,
        parent: &'a str,
    ) -> impl Iterator<Item = (&'a SessionId, &'a SessionState)> {
        let sessions = self.state.iter().flat_map(|state| &state.sessions);
        sessions
            .filter(move |(_, session)| session.parent().is_some_and(|id| id.as_str() == parent))
    }

    pub(super) fn is_at_work(&self, id: &str) -> bool {
        self.busy_since.is_some()
            && self.session(id).is_some_and(|session| session.outcome.is_none())
    }

    /// What a session that is at work is doing.
    pub(super) fn activity<'a>(&self, id: &str, session: &'a SessionState) -> &'a str {
        let is_answering = self.transcripts.get(id).is_some_and(Transcript::is_arriving);
        if is_answering { "answering" } else { &session.activity }
    }

    /// Whether a person can write to the session. A workflow's node and a council's synthesis are
    /// only shown: see "Interacting with an attached child" in the Zuno orchestration guide.
    pub(super) fn takes_text(&self, id: &str) -> bool {
        let cause = self.session(id).map(|session| &session.started.cause);
        !matches!(cause, Some(Cause::Node { .. } | Cause::Synthesis { .. }))
    }

    pub(super) fn take_delta(&mut self, delta: &Delta) {
        self.transcript(&delta.session).take_delta(delta);
    }

    /// Folds a record into the state and the transcripts. For history, this is all that is done.
    pub(super) fn recall(&mut self, record: &Arc<Record>) {
        fold(&mut self.state, record);
        if let Some(id) = &record.session {
            self.transcript(id).take_event(&record.event);
        } else if let Event::PlanChanged { agent, primary: Some(primary), .. } = &record.event {
            let note = format!("now {agent} on {}", primary.routing.route);
            self.transcript(PRIMARY).add(Entry::Note(DIM, note));
        }
    }

    pub(super) fn take_record(&mut self, record: &Arc<Record>) {
        self.recall(record);
        if let Some(is_busy) = is_busy_after(&record.event) {
            self.busy_since = is_busy.then(Instant::now);
        }
        let entry = match &record.event {
            Event::Warning { message } => {
                Entry::Note(ATTENTION, advice::after(message, record.advice.as_ref()))
            }
            // Show the run's failure only if no session's transcript shows it already.
            Event::RunFinished(finished)
                if let Some(error) = &finished.outcome.error
                    && self.state.iter().flat_map(|state| state.sessions.values()).all(
                        |session| {
                            let own =
                                session.outcome.as_ref().and_then(|outcome| outcome.error.as_ref());
                            own.is_none_or(|own| {
                                own.kind != error.kind && !own.message.contains(&error.message)
                            })
                        },
                    ) =>
            {
                Entry::Note(BAD, advice::in_failure(error).message)
            }
            _ => return,
        };
        self.transcript(PRIMARY).add(entry);
    }
}
