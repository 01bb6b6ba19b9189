//! A session's conversation as owned values, for readers of `SessionState::history` and `pending`.

use zuno_providers::Message as Sent;
use zuno_schema::event::{CallNumber, Input, ToolCall, ToolResult, Turn};

use super::history::{History, MissingResults};

/// The fold has no plan to take its words from, and these copies are never sent.
const WORDS: MissingResults<'static> = MissingResults {
    not_made: "This call was not carried out.",
    uncertain: "This call was interrupted, and whether it took effect is unknown. \
        Check before you repeat it.",
};

/// One entry of a session's history.
#[derive(Clone, Debug)]
pub enum Message {
    /// What the model was told.
    User(Input),
    /// What it said.
    Assistant(Turn),
    /// One for each call of the turn before, in call order.
    Results(Vec<(ToolCall, ToolResult)>),
}

/// A call of the latest turn, while some of them have no result.
#[derive(Clone, Debug)]
pub struct PendingCall {
    /// Which of the session's calls it is.
    pub number: CallNumber,
    /// The call.
    pub call: ToolCall,
    /// What it acts on, once a side effect has begun.
    pub side_effect: Option<String>,
    /// Absent until it has ended.
    pub result: Option<ToolResult>,
}

/// Adds to `copies` the entries of `history` that it lacks.
pub(super) fn catch_up(copies: &mut Vec<Message>, history: &History) {
    for position in copies.len()..history.entries.len() {
        copies.push(match history.message(position, WORDS) {
            Sent::User(input) => Message::User(input.clone()),
            Sent::Assistant(turn) => Message::Assistant(turn.into_owned()),
            Sent::Results(results) => Message::Results(
                results
                    .into_iter()
                    .map(|(call, got)| (call.into_owned(), got.into_owned()))
                    .collect(),
            ),
            _ => continue,
        });
    }
}
