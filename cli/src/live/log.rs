//! The lines that tell of a run while it goes on.

use std::collections::HashSet;
use std::time::Duration;

use zuno_diagnostics::text::{count, shorten};
use zuno_executor::state::RunState;
use zuno_schema::SessionId;
use zuno_schema::event::{CallNumber, Cause, Condition, Event, Instance, Purpose, Record};

use crate::terminal;
use crate::view::tree::{label, reason_of, stands_alone, status_of};
use crate::view::{line, time};

#[derive(Default)]
pub(super) struct Log {
    started_calls: HashSet<(SessionId, CallNumber)>,
}

pub(super) fn who(record: &Record, state: &RunState) -> String {
    let session = record.session.as_ref().and_then(|id| state.sessions.get(id));
    let (Some(id), Some(session)) = (&record.session, session) else { return String::new() };
    // Several tasks can have one agent and one label.
    if matches!(session.started.cause, Cause::Task { .. }) {
        format!("{} ({id})", label(session))
    } else {
        label(session)
    }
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
        if let Some(step) = workflow_step(record, state) {
            return Some(line(&step));
        }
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
}

/// A step of a workflow that is no session's.
fn workflow_step(record: &Record, state: &RunState) -> Option<String> {
    Some(match &record.event {
        Event::ItemsListed(step) => {
            format!("{}: {}", step.instance, count(step.detail.items.as_array()?.len(), "item"))
        }
        Event::CommandStarted(step) => {
            format!("{}: run {}", step.instance, shorten(&step.detail.command, 120))
        }
        Event::ConditionEvaluated(step) if step.detail.condition == Condition::Until => {
            format!("{}: `until` is {}", step.instance, step.detail.holds)
        }
        Event::ApprovalDecided(step) if step.detail.approved => {
            format!("{}: approved", step.instance)
        }
        Event::RewriteStarted(rewrite) if !rewrite.change.files.is_empty() => {
            let Purpose::Merge(instance) = &rewrite.purpose else { return None };
            let files = rewrite.change.files.len().saturating_add(rewrite.change.unlisted);
            format!("{instance}: merging {}", count(files, "file"))
        }
        Event::NodeFinished { caller, node, .. } => {
            let of_session =
                record.session.as_ref().and_then(|id| state.sessions.get(id)?.outcome.as_ref());
            let instance = Instance::new(caller.clone(), node.id.clone());
            let is_told = of_session.is_some_and(|outcome| outcome.status == node.outcome.status);
            if is_told || !stands_alone(state, &instance, node) {
                return None;
            }
            match reason_of(node) {
                Some(why) => format!("{instance}: {}: {why}", node.outcome.status),
                None => format!("{instance}: {}", status_of(node)),
            }
        }
        _ => return None,
    })
}
