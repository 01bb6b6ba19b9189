//! What a front end and its conversation say to each other.

use std::sync::Arc;

use zuno_executor::{Answer, AskId, Update};
use zuno_schema::SessionId;

use super::message::Message;
use super::team::{Selector, Team};
use crate::exit::CommandError;

/// Pairs a request with its reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ticket(pub(super) u64);

pub(crate) enum Request {
    /// A message for the primary agent, or a slash command.
    Say(Message),
    /// Text for a child, taken literally. It steers one that is at work, and continues any other.
    Tell(SessionId, String),
    Select(Selector, String),
    /// Selects the choice that is so many places after the present one.
    Cycle(Selector, isize),
    Answer(AskId, Answer),
    /// Stops all work, and gives back the messages that are still held here.
    Cancel,
    CancelSession(SessionId),
    /// Leaves the run, so that the next message begins a new one.
    StartOver,
    Close,
}

pub(crate) enum Reply {
    /// The run has it, and what comes of it arrives as updates.
    Sent,
    /// It is done, and there may be something to say.
    Done(Option<String>),
    /// What the run has changed.
    Patch(String),
}

pub(crate) enum Notice {
    Update(Update),
    /// The team of the next turn. `is_waiting` says that the running turn uses an earlier one.
    Team {
        team: Arc<Team>,
        is_waiting: bool,
    },
    Warning(String),
    /// It comes after the updates that the request has caused so far.
    Replied(Ticket, Result<Reply, CommandError>),
    /// The last notice.
    Closed,
}
