//! Prints an agent's answer to standard output while it arrives.

use zuno_executor::state::RunState;
use zuno_schema::SessionId;
use zuno_schema::event::{Delta, DeltaKind, Event, Record};

use crate::terminal::{self, ForeignText};

#[derive(Default)]
pub(super) struct AnswerStream {
    /// The child that this process gives more work to. Otherwise the primary agent is followed.
    child: Option<SessionId>,
    text: ForeignText,
    /// What has arrived and has not been printed.
    unprinted: String,
    /// Whether some of the turn in progress has arrived.
    is_in_turn: bool,
    /// Whether the latest turn was streamed.
    has_last_turn: bool,
    is_mid_line: bool,
}

impl AnswerStream {
    fn follows(&self, session: Option<&SessionId>, state: &RunState) -> bool {
        session.is_some() && session == self.child.as_ref().or(state.primary().map(|(id, _)| id))
    }

    pub(super) fn add_delta(&mut self, delta: &Delta, state: &RunState) {
        if delta.kind == DeltaKind::Text && self.follows(Some(&delta.session), state) {
            self.is_in_turn = true;
            self.unprinted += &self.text.push(&delta.text);
        }
    }

    pub(super) fn add_record(&mut self, record: &Record, state: &RunState) {
        if let Event::RunResumed { aside, .. } = &record.event {
            self.child = aside.clone();
            self.has_last_turn = false;
        }
        let ends_turn = matches!(
            record.event,
            Event::Response { .. } | Event::RequestFailed { .. } | Event::SessionFinished(_)
        );
        if !ends_turn || !self.follows(record.session.as_ref(), state) {
            return;
        }
        if matches!(record.event, Event::Response { .. }) {
            self.has_last_turn = self.is_in_turn;
        }
        self.is_in_turn = false;
        self.unprinted += &self.text.finish();
        let is_line_open =
            self.unprinted.chars().next_back().map_or(self.is_mid_line, |last| last != '\n');
        if is_line_open {
            self.unprinted.push('\n');
        }
    }

    /// Whether an answer is being printed, during which the live tree must not be drawn.
    pub(super) fn is_active(&self) -> bool {
        self.is_in_turn || !self.unprinted.is_empty()
    }

    pub(super) fn has_shown_last_turn(&self) -> bool {
        self.has_last_turn
    }

    pub(super) fn print(&mut self) {
        if !self.unprinted.is_empty() {
            self.is_mid_line = !self.unprinted.ends_with('\n');
            terminal::out(&std::mem::take(&mut self.unprinted));
        }
    }

    /// Moves to a new line, so that something else can be printed on the same terminal.
    pub(super) fn break_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            terminal::out("\n");
        }
    }
}
