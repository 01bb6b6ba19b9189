//! The lines that tell of a run while it goes on.

use std::collections::HashSet;
use std::time::Duration;

use zuno_diagnostics::text::{one_line, shorten};
use zuno_executor::state::RunState;
use zuno_schema::SessionId;
use zuno_schema::event::{CallNumber, Cause, Event, Record, RequestStarted, Unsent};

use crate::terminal;
use crate::view::table::Table;
use crate::view::tree::label;
use crate::view::{heading, list, or_dash, time};

#[derive(Default)]
pub(super) struct Log {
    started_calls: HashSet<(SessionId, CallNumber)>,
    requests_shown: usize,
}

fn who(record: &Record, state: &RunState) -> String {
    let session = record.session.as_ref().and_then(|id| state.sessions.get(id));
    let (Some(id), Some(session)) = (&record.session, session) else { return String::new() };
    // Several tasks can have one agent and one label.
    if matches!(session.started.cause, Cause::Task { .. }) {
        format!("{} ({id})", label(session))
    } else {
        label(session)
    }
}

fn line(text: &str) -> String {
    one_line(text) + "\n"
}

/// What a person should hear of at once, even beside a live tree.
pub(super) fn notice(record: &Record, state: &RunState) -> Option<String> {
    let who = || who(record, state);
    Some(line(&match &record.event {
        Event::Warning { message } => return Some(terminal::warning(message)),
        Event::RequestFailed { error, retry_in_ms: Some(wait), .. } => {
            format!("{}: {error}; retrying in {}", who(), time(Duration::from_millis(*wait)))
        }
        Event::Fallback { to, reason, .. } => {
            format!("{}: falling back to {to} after: {reason}", who())
        }
        Event::Compacted { .. } => format!("{}: compacted its history", who()),
        Event::RunStarted(_) | Event::RunResumed { .. } if !state.started.dry_run => {
            format!("Run {}", state.started.run)
        }
        _ => return None,
    }))
}

impl Log {
    /// Where there is no tree: who starts and ends, and one line for each tool call.
    pub(super) fn step(&mut self, record: &Record, state: &RunState) -> Option<String> {
        let id = record.session.as_ref()?;
        let step = match &record.event {
            Event::SessionStarted(started) => format!("started on {}", started.routing.route),
            Event::ToolStarted { call, tool, subject, .. } => {
                self.started_calls.insert((id.clone(), *call));
                format!("{tool} {}", shorten(subject, 120))
            }
            Event::ToolFinished { call, result }
                if !self.started_calls.remove(&(id.clone(), *call)) =>
            {
                let tool = state.sessions.get(id)?.tool_of(*call)?;
                format!("{}: {}", shorten(tool, 64), shorten(result.text.lines().next()?, 120))
            }
            Event::SessionFinished(outcome) => match &outcome.error {
                // A lone session's failure is the run's, which is printed at the end.
                Some(error) if state.sessions.len() > 1 => format!("{}: {error}", outcome.status),
                _ => outcome.status.to_string(),
            },
            _ => return None,
        };
        Some(line(&format!("{}: {step}", who(record, state))))
    }

    /// What a dry run prints for a request or its placeholder answer.
    pub(super) fn preview(&mut self, record: &Record, state: &RunState) -> Option<String> {
        match &record.event {
            Event::RequestStarted(request) => {
                self.requests_shown += 1;
                let title =
                    heading(&format!("request {}: {}", self.requests_shown, who(record, state)));
                Some(title + &describe(request, request.unsent.as_ref()?))
            }
            Event::Response { turn, .. } => {
                Some(format!("  answer      {}\n\n", one_line(&turn.text)))
            }
            _ => None,
        }
    }
}

fn describe(request: &RequestStarted, unsent: &Unsent) -> String {
    let size =
        format!("about {} tokens, in a body of {} bytes", unsent.prompt_tokens, request.bytes);
    let mut table = Table::headless().indented();
    table.row(["model", &request.model]);
    table.row(["reasoning", &or_dash(request.reasoning.as_ref())]);
    table.row(["address", &unsent.url]);
    table.row(["parameters", &serde_json::json!(unsent.parameters).to_string()]);
    table.row(["tools", &list(&unsent.tools)]);
    table.row(["prompt", &size]);
    table.to_string()
}
