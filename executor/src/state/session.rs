//! One session's history and position, derived from its events.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use zuno_schema::SessionId;
use zuno_schema::event::*;
use zuno_schema::plan::Route;

/// What a model is told of a side effect that was cut short and is not made again.
pub(crate) const UNCERTAIN_RESULT: &str =
    "This call was interrupted, and whether it took effect is unknown. Check before you repeat it.";

#[derive(Clone, Debug)]
pub enum Message {
    User(Input),
    Assistant(Turn),
    /// One for each call of the turn before, in call order.
    Results(Vec<(ToolCall, ToolResult)>),
}

/// A call of the latest turn, while some of them have no result.
#[derive(Clone, Debug)]
pub struct PendingCall {
    pub number: CallNumber,
    pub call: ToolCall,
    /// What it acts on, once a side effect has begun.
    pub side_effect: Option<String>,
    pub result: Option<ToolResult>,
}

pub struct SessionState {
    pub started: SessionStarted,
    /// The cause of its latest work.
    pub cause: Cause,
    /// Of its latest work; absent while that is under way.
    pub outcome: Option<Outcome>,
    pub start_time: Timestamp,
    /// Its first and its latest event, in the run's running time.
    pub span: Range<Duration>,
    /// Without the time for which it was settled, or the run stopped.
    pub working_time: Duration,
    pub usage: Usage,
    pub progress: Progress,
    pub denials: Vec<Denial>,
    /// What it is doing, in a few words.
    pub activity: String,
    pub history: Vec<Message>,
    pub pending: Vec<PendingCall>,
    fallbacks_taken: usize,
    calls_made: usize,
    /// What its latest work asked for.
    pub(crate) assignment: Input,
    /// Model turns in its latest work.
    pub(crate) steps: u64,
    /// Set once the host has asked for a last answer, without tools.
    pub(crate) closing: Option<Note>,
    /// How many turns in a row made the same calls and got the same results.
    pub(crate) repeats: usize,
    /// Of the latest turn's calls and results. It outlives compaction, which the history does not.
    last_exchange: Option<u64>,
    /// The provider's count of the tokens in the first so many messages.
    pub(crate) counted: Option<(usize, u64)>,
}

impl SessionState {
    pub(super) fn new(started: SessionStarted, time: Timestamp, clock: Duration) -> Self {
        Self {
            cause: started.cause.clone(),
            started,
            outcome: None,
            start_time: time,
            span: clock..clock,
            working_time: Duration::ZERO,
            usage: Usage::default(),
            progress: Progress::default(),
            denials: Vec::new(),
            activity: "starting".to_owned(),
            history: Vec::new(),
            pending: Vec::new(),
            fallbacks_taken: 0,
            calls_made: 0,
            assignment: Input::default(),
            steps: 0,
            closing: None,
            repeats: 0,
            last_exchange: None,
            counted: None,
        }
    }

    pub fn parent(&self) -> Option<&SessionId> {
        self.started.cause.caller().map(|caller| &caller.session)
    }

    /// The route in use.
    pub fn route(&self) -> &Route {
        let routing = &self.started.routing;
        routing.all().nth(self.fallbacks_taken).unwrap_or(&routing.route)
    }

    pub(crate) fn next_route(&self) -> Option<&Route> {
        self.started.routing.fallback.get(self.fallbacks_taken)
    }

    /// The call whose side effect began and is not known to have ended.
    pub fn uncertain_call(&self) -> Option<(CallNumber, String)> {
        self.open_calls().find_map(|PendingCall { number, call, side_effect, .. }| {
            Some((*number, format!("{} {}", call.name, side_effect.as_ref()?)))
        })
    }

    /// The text of the latest turn, and of the paused turns that led up to it.
    pub(crate) fn answer(&self) -> String {
        let turns = self.history.iter().rev().map_while(|message| match message {
            Message::Assistant(turn) => Some(turn.text.as_str()),
            _ => None,
        });
        Vec::from_iter(turns).into_iter().rev().collect()
    }

    pub(crate) fn open_calls(&self) -> impl Iterator<Item = &PendingCall> {
        self.pending.iter().filter(|pending| pending.result.is_none())
    }

    pub(super) fn apply(&mut self, record: &Record, clock: Duration) {
        if self.outcome.take().is_none() {
            self.working_time += clock - self.span.end;
        }
        self.span.end = clock;
        if let Some(spent) = record.event.spent() {
            self.usage += spent.usage;
        }
        match &record.event {
            Event::Assigned { cause, input } => {
                self.close_calls();
                (self.cause, self.assignment) = (cause.clone(), input.clone());
                (self.steps, self.closing, self.repeats) = (0, None, 0);
                self.history.push(Message::User(input.clone()));
            }
            Event::Noted { note, input } => {
                self.close_calls();
                if matches!(note, Note::StepLimit | Note::Repair) {
                    self.closing = Some(note.clone());
                }
                self.history.push(Message::User(input.clone()));
            }
            Event::RequestStarted(_) => self.activity = "waiting for the model".to_owned(),
            Event::RequestFailed { retry_in_ms: Some(_), .. } => {
                self.activity = "waiting to retry".to_owned()
            }
            Event::Response { turn, spent } => self.add_turn(turn, spent.usage),
            Event::Fallback { .. } => self.change_model(),
            Event::Compacted { input } => {
                (self.history, self.counted) = (vec![Message::User(input.clone())], None)
            }
            Event::ToolStarted { call, tool, subject, side_effect } => {
                self.activity = format!("{tool} {subject}");
                if let Some(pending) =
                    self.pending.iter_mut().find(|pending| pending.number == *call)
                {
                    pending.side_effect = side_effect.then(|| subject.clone());
                }
            }
            Event::PermissionDenied(denial) => self.denials.push(denial.clone()),
            Event::ToolFinished { call, result } => {
                self.progress.tool_calls += 1;
                if let Some(pending) =
                    self.pending.iter_mut().find(|pending| pending.number == *call)
                {
                    pending.result = Some(result.clone());
                }
                if self.pending.iter().all(|pending| pending.result.is_some()) {
                    self.close_calls();
                }
            }
            Event::SessionFinished(outcome) => {
                self.outcome = Some(outcome.clone());
                // A resume gets a fresh chance at whatever failed.
                match outcome.error.as_ref().map(|error| error.kind) {
                    Some(FailureKind::Repetition) => self.repeats = 0,
                    Some(FailureKind::InvalidOutput) => self.closing = None,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn add_turn(&mut self, turn: &Turn, usage: Usage) {
        self.close_calls();
        let pending = |(number, call): (usize, &ToolCall)| PendingCall {
            number,
            call: call.clone(),
            side_effect: None,
            result: None,
        };
        self.pending = (self.calls_made..).zip(&turn.calls).map(pending).collect();
        self.calls_made += turn.calls.len();
        self.steps += 1;
        self.progress.turns += 1;
        self.counted = usage.input_tokens.map(|tokens| (self.history.len(), tokens));
        self.history.push(Message::Assistant(turn.clone()));
    }

    /// Every API wants a result for every call, so a call that has none is given one.
    fn close_calls(&mut self) {
        let settle = |pending: PendingCall| {
            let result = pending.result.unwrap_or_else(|| match pending.side_effect {
                Some(_) => ToolResult::error(UNCERTAIN_RESULT),
                None => ToolResult::error("This call was not carried out."),
            });
            (pending.call, result)
        };
        let results: Vec<_> = self.pending.drain(..).map(settle).collect();
        if results.is_empty() {
            return;
        }
        let mut exchange = DefaultHasher::new();
        results
            .iter()
            .for_each(|(call, result)| (&call.name, &call.arguments, result).hash(&mut exchange));
        let before = self.last_exchange.replace(exchange.finish());
        self.repeats = if before == self.last_exchange { self.repeats + 1 } else { 1 };
        self.history.push(Message::Results(results));
    }

    /// Another model can use neither the last one's opaque reasoning nor, always, its call ids.
    fn change_model(&mut self) {
        self.fallbacks_taken += 1;
        self.counted = None;
        for (position, message) in self.history.iter_mut().enumerate() {
            let (turn_position, calls): (usize, Vec<&mut ToolCall>) = match message {
                Message::User(_) => continue,
                Message::Assistant(turn) => {
                    turn.raw = Value::Null;
                    (position, turn.calls.iter_mut().collect())
                }
                Message::Results(results) => {
                    (position - 1, results.iter_mut().map(|(call, _)| call).collect())
                }
            };
            for (index, call) in calls.into_iter().enumerate() {
                call.id = format!("call_{turn_position}_{index}");
            }
        }
    }
}
