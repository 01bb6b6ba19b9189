//! The tool calls in a run's records, and what the gate made of each.

use std::collections::HashMap;
use std::sync::Arc;

use zuno_schema::SessionId;
use zuno_schema::event::{Event, Record, ToolCall};

pub(super) struct MadeCall<'r> {
    pub call: &'r ToolCall,
    pub fate: Fate,
    /// What the model was told.
    pub result: &'r str,
    pub is_error: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// Its session ended first.
    Unjudged,
    /// It was wrong in itself, and never came to the gate.
    Malformed,
    /// A rule or a guard denies it.
    Denied,
    /// It needed an approval, and got none.
    NotApproved,
    Allowed,
}

impl Fate {
    pub(super) fn is_denial(self) -> bool {
        matches!(self, Self::Denied | Self::NotApproved)
    }
}

/// The calls of each session, by their numbers.
pub(super) type Calls<'r> = HashMap<&'r SessionId, Vec<MadeCall<'r>>>;

pub(super) fn calls(records: &[Arc<Record>]) -> Calls<'_> {
    let (mut all, mut refusal) = (Calls::new(), Fate::Malformed);
    for record in records {
        let Some(session) = &record.session else { continue };
        let made = all.entry(session).or_default();
        match &record.event {
            Event::Response { turn, .. } => {
                made.extend(turn.calls.iter().map(|call| MadeCall {
                    call,
                    fate: Fate::Unjudged,
                    result: "",
                    is_error: false,
                }));
            }
            Event::ToolStarted { call, .. } if let Some(call) = made.get_mut(*call) => {
                call.fate = Fate::Allowed;
            }
            Event::ToolFinished { call, result } if let Some(call) = made.get_mut(*call) => {
                (call.result, call.is_error) = (&result.text, result.is_error);
                // A denial does not name its call, whose result is the next record.
                if call.fate == Fate::Unjudged {
                    call.fate = refusal;
                }
            }
            _ => {}
        }
        refusal = match &record.event {
            Event::PermissionDenied(denial) if denial.asked => Fate::NotApproved,
            Event::PermissionDenied(_) => Fate::Denied,
            _ => Fate::Malformed,
        };
    }
    all
}
