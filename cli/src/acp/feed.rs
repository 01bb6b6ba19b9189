//! Turns a run's records and deltas into `session/update` notifications.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use zuno_executor::state::{PRIMARY, RunState};
use zuno_schema::event::{CallNumber, Delta, DeltaKind, Event, Input, Note, Record, Turn, Usage};
use zuno_schema::plan::Plan;
use zuno_schema::tool::Tool;
use zuno_schema::{RunId, SessionId};

use super::{calls, rpc};
use crate::replica::fold;
use crate::view::call::CallView;
use crate::{advice, view};

/// Each update resends a call's whole content, so a command's output is throttled and cut to its end.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(250);
const KEPT_OUTPUT_BYTES: usize = 8 << 10;

/// Whether a record is new, or is being shown again to a client that loads the session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    New,
    Replayed,
}

pub(super) struct Feed {
    pub run: RunId,
    pub workspace: PathBuf,
    pub state: Option<RunState>,
    /// Nothing is sent while this is set.
    pub is_silent: bool,
    sessions: HashMap<SessionId, Calls>,
    /// Whether the answer that is arriving has been sent in pieces.
    has_streamed: bool,
}

#[derive(Default)]
struct Calls {
    /// How many calls the session has made, which is the number of its next one.
    made: CallNumber,
    /// The calls that have no result yet, each with whether its content is a diff.
    open: HashMap<CallNumber, bool>,
    /// The call whose command is running, the end of its output, and when that was last sent.
    command: Option<(CallNumber, String, Option<Instant>)>,
}

impl Feed {
    pub(super) fn new(run: RunId, workspace: PathBuf) -> Self {
        Self {
            run,
            workspace,
            state: None,
            is_silent: false,
            sessions: HashMap::new(),
            has_streamed: false,
        }
    }

    pub(super) fn send(&self, update: Value) {
        if !self.is_silent {
            rpc::send(
                json!({ "method": "session/update", "params": { "sessionId": self.run, "update": update } }),
            );
        }
    }

    fn chunk(&self, kind: &str, text: &str) {
        self.send(json!({ "sessionUpdate": kind, "content": calls::text(text) }));
    }

    /// Sends a message from zuno itself as a paragraph of the answer, since stable ACP has no notices.
    pub(super) fn say(&self, text: &str) {
        self.chunk("agent_message_chunk", &format!("\n\n{}\n\n", text.trim_end()));
    }

    pub(super) fn take_delta(&mut self, Delta { session, kind, text, .. }: &Delta) {
        match kind {
            DeltaKind::Output => {
                let calls = self.sessions.get_mut(session);
                let Some((number, output, sent)) = calls.and_then(|calls| calls.command.as_mut())
                else {
                    return;
                };
                view::append_to_tail(output, text, KEPT_OUTPUT_BYTES);
                if sent.is_none_or(|sent| sent.elapsed() >= OUTPUT_INTERVAL) {
                    *sent = Some(Instant::now());
                    let (number, content) = (*number, calls::output(output));
                    self.update_call(session, number, "in_progress", Some(content));
                }
            }
            // A child's answer reaches the client as the result of its task.
            _ if session.as_str() != PRIMARY => {}
            DeltaKind::Reasoning => self.chunk("agent_thought_chunk", text),
            _ => {
                self.has_streamed = true;
                self.chunk("agent_message_chunk", text);
            }
        }
    }

    pub(super) fn take_record(&mut self, record: &Arc<Record>, age: Age, plan: &Plan) {
        fold(&mut self.state, record);
        match (&record.event, &record.session) {
            (Event::Titled { title: Some(title), .. }, _) => {
                self.send(json!({ "sessionUpdate": "session_info_update", "title": title }));
            }
            (Event::Warning { message }, _) if age == Age::New => {
                self.say(&format!("Warning: {}", advice::after(message, record.advice.as_ref())));
            }
            (Event::AgendaChanged { agenda, .. }, _) => self.send(calls::plan(agenda)),
            (event, Some(id)) => {
                if id.as_str() == PRIMARY {
                    self.take_words(event, age, plan);
                }
                self.take_calls(id, event);
            }
            _ => {}
        }
    }

    fn take_words(&mut self, event: &Event, age: Age, plan: &Plan) {
        match event {
            Event::Assigned { input, .. } | Event::Noted { note: Note::Steer, input }
                if age == Age::Replayed =>
            {
                self.replay_input(input);
            }
            Event::Response { turn, spent } => {
                if !std::mem::take(&mut self.has_streamed) && !turn.text.is_empty() {
                    self.chunk("agent_message_chunk", &turn.text);
                }
                self.send_usage(turn, &spent.usage, plan);
            }
            Event::RequestFailed { error, retry_in_ms, .. } => {
                // What has been sent cannot be taken back, so the client is told that it is void.
                let had_streamed = std::mem::take(&mut self.has_streamed);
                if had_streamed && retry_in_ms.is_some() {
                    self.say(&format!("That answer broke off, and begins again: {error}"));
                }
            }
            Event::Fallback { to, reason, .. } => {
                self.say(&format!("Falling back to {to} after: {reason}"))
            }
            Event::Compacted { .. } => self.say("The history above is now a summary."),
            _ => {}
        }
    }

    fn replay_input(&self, input: &Input) {
        let mut parts = input.parts.iter();
        let mut text = parts.next().map(|part| part.text.clone()).unwrap_or_default();
        text.extend(parts.map(|part| format!("\n+ {}", part.origin)));
        self.chunk("user_message_chunk", &text);
    }

    /// A model that declares no context has the size 0.
    fn send_usage(&self, turn: &Turn, usage: &Usage, plan: &Plan) {
        let Some((input, output)) = usage.input_tokens.zip(usage.output_tokens) else { return };
        let size = plan
            .models
            .get(&turn.model)
            .and_then(|model| model.context)
            .map_or(0, |size| size.get());
        let cost = self.state.as_ref().and_then(|state| state.usage.cost);
        let cost = cost.map(|amount| json!({ "amount": amount, "currency": "USD" }));
        let used = input.saturating_add(output);
        self.send(
            json!({ "sessionUpdate": "usage_update", "used": used, "size": size, "cost": cost }),
        );
    }

    fn take_calls(&mut self, id: &SessionId, event: &Event) {
        let mut calls = self.sessions.remove(id).unwrap_or_default();
        match event {
            Event::Response { turn, .. } => {
                let session = self.state.as_ref().and_then(|state| state.sessions.get(id));
                let agent = session.map(|session| session.started.agent.as_str());
                let child = if id.as_str() == PRIMARY { None } else { agent };
                for call in turn.calls.iter().map(CallView::new) {
                    let mut update =
                        calls::announced(calls::id(id, calls.made), &call, child, &self.workspace);
                    if child.is_some() {
                        update["_meta"] = json!({ "zuno": { "childSessionId": id } });
                    }
                    calls.open.insert(calls.made, call.replacement().is_some());
                    calls.made += 1;
                    self.send(update);
                }
            }
            Event::ToolStarted { call, tool, .. } => {
                calls.command = (tool == Tool::Shell.name()).then(|| (*call, String::new(), None));
                self.update_call(id, *call, "in_progress", None);
            }
            Event::ToolFinished { call, result } => {
                let keeps_its_diff = calls.open.remove(call) == Some(true) && !result.is_error;
                let status = if result.is_error { "failed" } else { "completed" };
                self.update_call(
                    id,
                    *call,
                    status,
                    (!keeps_its_diff).then(|| calls::output(&result.text)),
                );
            }
            Event::SessionFinished(_) => {
                for (number, _) in calls.open.drain() {
                    self.update_call(id, number, "failed", None);
                }
            }
            _ => {}
        }
        self.sessions.insert(id.clone(), calls);
    }

    fn update_call(
        &self,
        session: &SessionId,
        number: CallNumber,
        status: &str,
        content: Option<Value>,
    ) {
        let id = calls::id(session, number);
        let mut update =
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status });
        if let Some(content) = content {
            update["content"] = json!([content]);
        }
        self.send(update);
    }
}
