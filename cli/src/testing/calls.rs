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
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// Its session ended first.
    Unjudged,
    /// It was wrong in itself, and never came to the gate.
    Malformed,
    Denied,
    Allowed,
}

/// The calls of each session, by their numbers.
pub(super) type Calls<'r> = HashMap<&'r SessionId, Vec<MadeCall<'r>>>;

pub(super) fn calls(records: &[Arc<Record>]) -> Calls<'_> {
    let (mut all, mut follows_denial) = (Calls::new(), false);
    for record in records {
        let Some(session) = &record.session else { continue };
        let made = all.entry(session).or_default();
        match &record.event {
            Event::Response { turn, .. } => {
                made.extend(turn.calls.iter().map(|call| MadeCall {
                    call,
                    fate: Fate::Unjudged,
                    result: "",
                }));
            }
            Event::ToolStarted { call, .. } if let Some(call) = made.get_mut(*call) => {
                call.fate = Fate::Allowed;
            }
            Event::ToolFinished { call, result } if let Some(call) = made.get_mut(*call) => {
                call.result = &result.text;
                // A denial does not name its call, whose result is the next record.
                if call.fate == Fate::Unjudged {
                    call.fate = if follows_denial { Fate::Denied } else { Fate::Malformed };
                }
            }
            _ => {}
        }
        follows_denial = matches!(record.event, Event::PermissionDenied(_));
    }
    all
}
