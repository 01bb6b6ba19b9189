//! One session's conversation and position, derived from its events.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use zuno_schema::event::*;
use zuno_schema::plan::Route;
use zuno_schema::tool::Tool;
use zuno_schema::{SessionId, SkillName, abridge};

use super::copies::{self, Message, PendingCall};
use super::history::{CallResult, Entry, History};
use super::shared::{Shared, input_of, result_of, turn_of};

/// How one session stands.
pub struct SessionState {
    /// What it was given when it began, or at the latest change of plan.
    pub started: SessionStarted,
    /// The cause of its latest work.
    pub cause: Cause,
    /// Of its latest work; absent while that is under way.
    pub outcome: Option<Outcome>,
    /// When it began.
    pub start_time: Timestamp,
    /// Its first and its latest event, in the run's running time.
    pub span: Range<Duration>,
    /// Without the time for which it was settled, or the run stopped.
    pub working_time: Duration,
    /// What its own requests used.
    pub usage: Usage,
    /// What it got done.
    pub progress: Progress,
    /// Its calls that were refused.
    pub denials: Vec<Denial>,
    /// What it is doing, in a few words.
    pub activity: String,
    /// A copy of its conversation. Only [`RunState::apply`](super::RunState::apply) keeps one.
    pub history: Vec<Message>,
    /// A copy of its latest turn's calls, kept like `history`.
    pub pending: Vec<PendingCall>,

    pub(crate) conversation: History,
    /// The calls of the latest turn, while some of them have no result.
    calls: Vec<Call>,
    calls_made: usize,
    fallbacks_taken: usize,
    /// A person's texts that it has not read yet, oldest first.
    inbox: VecDeque<(InputMode, Shared<Input>)>,
    /// What its latest work asked for.
    pub(crate) assignment: Option<Shared<Input>>,
    /// Model turns in its latest work.
    pub(crate) steps: u64,
    /// Set once it has been asked for a last answer, and may call no tool.
    pub(crate) closing: Option<Note>,
    /// How many turns in a row made the same calls and got the same results.
    pub(crate) repeats: usize,
    /// How often it has been told of a call written as text, since it last made a real one.
    pub(crate) calls_as_text: usize,
    /// The latest calls and results. They outlive compaction, which the conversation does not.
    last_results: Vec<(Shared<ToolCall>, CallResult)>,
    /// A number of entries, and the provider's count of the prompt tokens up to there.
    pub(crate) counted: Option<(usize, u64)>,
    /// The skills that it has used with the `skill` tool.
    pub(crate) skills_used: BTreeSet<SkillName>,
    pub(crate) was_steered: bool,
    /// What it last saw of each file, by path.
    pub(crate) sights: HashMap<String, Sight>,
}

struct Call {
    number: CallNumber,
    call: Shared<ToolCall>,
    /// What it acts on, once a side effect has begun.
    side_effect: Option<String>,
    /// Its tool and what that acts on, once it has begun.
    activity: Option<String>,
    result: Option<Shared<ToolResult>>,
}

impl SessionState {
    pub(super) fn new(started: SessionStarted, time: Timestamp, running_time: Duration) -> Self {
        Self {
            cause: started.cause.clone(),
            started,
            outcome: None,
            start_time: time,
            span: running_time..running_time,
            working_time: Duration::ZERO,
            usage: Usage::default(),
            progress: Progress::default(),
            denials: Vec::new(),
            activity: "starting".to_owned(),
            history: Vec::new(),
            pending: Vec::new(),
            conversation: History::default(),
            calls: Vec::new(),
            calls_made: 0,
            fallbacks_taken: 0,
            inbox: VecDeque::new(),
            assignment: None,
            steps: 0,
            closing: None,
            repeats: 0,
            calls_as_text: 0,
            last_results: Vec::new(),
            counted: None,
            skills_used: BTreeSet::new(),
            was_steered: false,
            sights: HashMap::new(),
        }
    }

    /// The session whose call started this one, if any did.
    pub fn parent(&self) -> Option<&SessionId> {
        self.started.cause.caller().map(|caller| &caller.session)
    }

    /// Whether its latest message is an answer. If it is still at work then, it waits for its jobs.
    pub fn has_answered(&self) -> bool {
        let last = self.conversation.entries.last();
        matches!(last, Some(Entry::Turn(turn)) if turn.calls.is_empty() && !turn.paused)
    }

    /// The route in use.
    pub fn route(&self) -> &Route {
        let routing = &self.started.routing;
        routing.all().nth(self.fallbacks_taken).unwrap_or(&routing.route)
    }

    pub(crate) fn next_route(&self) -> Option<&Route> {
        self.started.routing.fallback.get(self.fallbacks_taken)
    }

    /// The call whose side effect began and is not known to have ended, and what it acted on.
    pub fn uncertain_call(&self) -> Option<(CallNumber, String)> {
        self.calls.iter().filter(|call| call.result.is_none()).find_map(|open| {
            Some((open.number, format!("{} {}", open.call.name, open.side_effect.as_ref()?)))
        })
    }

    /// The tool of a call, as long as it is one of the latest turn's.
    pub fn tool_of(&self, number: CallNumber) -> Option<&str> {
        if let Some(open) = self.calls.iter().find(|call| call.number == number) {
            return Some(&open.call.name);
        }
        let first = self.calls_made.checked_sub(self.last_results.len())?;
        let (call, _) = self.last_results.get(number.checked_sub(first)?)?;
        Some(&call.name)
    }

    /// The calls of the latest turn that have no result.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (CallNumber, &Shared<ToolCall>)> {
        let open = self.calls.iter().filter(|call| call.result.is_none());
        open.map(|open| (open.number, &open.call))
    }

    /// The texts in its inbox that it has not read, oldest first.
    pub fn inbox(&self) -> impl Iterator<Item = (InputMode, &Input)> {
        self.inbox.iter().map(|(mode, input)| (*mode, &**input))
    }

    /// Whether there is any such text.
    pub fn has_input(&self) -> bool {
        !self.inbox.is_empty()
    }

    /// The oldest unread text of this mode.
    pub(crate) fn next_input(&self, mode: InputMode) -> Option<&Shared<Input>> {
        self.inbox.iter().find(|(queued, _)| *queued == mode).map(|(_, input)| input)
    }

    pub(super) fn take_input(&mut self, mode: InputMode) {
        if let Some(position) = self.inbox.iter().position(|(queued, _)| *queued == mode) {
            self.inbox.remove(position);
        }
    }

    pub(super) fn fold(&mut self, record: &Arc<Record>, running_time: Duration) {
        if let Event::InputQueued { mode, .. } = record.event {
            // A settled session stays settled until it reads this.
            self.inbox.extend(input_of(record).map(|input| (mode, input)));
            return;
        }
        if let Event::InputWithdrawn { .. } = record.event {
            return self.inbox.clear();
        }
        if self.outcome.take().is_none() {
            self.working_time += running_time - self.span.end;
        }
        self.span.end = running_time;
        if let Some(spent) = record.event.spent() {
            self.usage += spent.usage;
        }
        match &record.event {
            Event::Assigned { cause, .. } => {
                self.add_input(record);
                self.cause = cause.clone();
                self.assignment = input_of(record);
                self.steps = 0;
                self.closing = None;
                self.repeats = 0;
                self.calls_as_text = 0;
            }
            Event::Noted { note, .. } => {
                self.add_input(record);
                match note {
                    Note::StepLimit | Note::Repair => self.closing = Some(note.clone()),
                    Note::CallAsText => self.calls_as_text += 1,
                    Note::Steer => {
                        self.take_input(InputMode::Steer);
                        self.was_steered = true;
                        self.repeats = 0;
                    }
                    Note::Report(_) | Note::Stored(_) => {}
                }
            }
            Event::RequestStarted(_) => self.activity = "waiting for the model".to_owned(),
            Event::RequestFailed { retry_in_ms: Some(_), .. } => {
                self.activity = "waiting to retry".to_owned();
            }
            Event::RequestFailed { error, .. } => self.conversation.drop_cause_of(error.kind),
            Event::Response { spent, .. } => self.add_turn(record, spent.usage),
            Event::Fallback { .. } => {
                self.fallbacks_taken += 1;
                self.change_model();
            }
            Event::Compacted { .. } => {
                self.conversation = History::default();
                self.conversation.entries.extend(input_of(record).map(Entry::Input));
                self.history.clear();
                self.counted = None;
            }
            Event::ToolStarted { call, tool, subject, side_effect } => {
                self.activity = format!("{tool} {subject}");
                if tool == Tool::Skill.name() {
                    self.skills_used.insert(subject.as_str().into());
                }
                if let Some(call) = self.call_mut(*call) {
                    call.side_effect = side_effect.then(|| subject.clone());
                    call.activity = Some(format!("{tool} {subject}"));
                }
            }
            Event::FileSeen(sight) => {
                self.sights.insert(sight.path.clone(), sight.clone());
            }
            Event::PermissionDenied(denial) => self.denials.push(denial.clone()),
            Event::ToolFinished { call, .. } => {
                self.progress.tool_calls += 1;
                if let Some(call) = self.call_mut(*call) {
                    call.result = result_of(record);
                }
                let mut open = self.calls.iter().filter(|call| call.result.is_none());
                let other = open.find_map(|call| call.activity.clone());
                self.activity = other.unwrap_or_else(|| "working".to_owned());
                if self.open_calls().next().is_none() {
                    self.close_calls();
                }
            }
            Event::SessionFinished(outcome) => self.finish(outcome),
            _ => {}
        }
    }

    /// Goes on under another plan, with the same conversation. Its prompt and tools may differ, and
    /// some models bind their reasoning to those.
    pub(super) fn restart(&mut self, started: SessionStarted) {
        self.change_model();
        self.started = started;
        self.fallbacks_taken = 0;
    }

    fn call_mut(&mut self, number: CallNumber) -> Option<&mut Call> {
        self.calls.iter_mut().find(|call| call.number == number)
    }

    fn add_input(&mut self, record: &Arc<Record>) {
        self.close_calls();
        self.conversation.entries.extend(input_of(record).map(Entry::Input));
    }

    fn add_turn(&mut self, record: &Arc<Record>, usage: Usage) {
        let Some(turn) = turn_of(record) else { return };
        self.close_calls();
        for index in 0..turn.calls.len() {
            let call = turn.map(|turn| &turn.calls[index]);
            self.calls.push(Call {
                number: self.calls_made,
                call,
                side_effect: None,
                activity: None,
                result: None,
            });
            self.calls_made += 1;
        }
        if !turn.calls.is_empty() {
            self.calls_as_text = 0;
        }
        self.steps += 1;
        self.activity = match turn.calls.first() {
            Some(call) => format!("about to call {}", abridge(&call.name)),
            None => "has answered".to_owned(),
        };
        self.progress.turns += 1;
        self.counted = usage.input_tokens.map(|tokens| (self.conversation.entries.len(), tokens));
        self.conversation.entries.push(Entry::Turn(turn));
    }

    fn close_calls(&mut self) {
        if self.calls.is_empty() {
            return;
        }
        let results = Vec::from_iter(self.calls.drain(..).map(|call| {
            let result = match (call.result, call.side_effect) {
                (Some(result), _) => CallResult::Given(result),
                (None, Some(_)) => CallResult::Uncertain,
                (None, None) => CallResult::NotMade,
            };
            (call.call, result)
        }));
        let is_repeat = results.len() == self.last_results.len()
            && results.iter().zip(&self.last_results).all(
                |((call, result), (last, last_result))| {
                    call.name == last.name
                        && call.arguments == last.arguments
                        && result == last_result
                },
            );
        self.repeats = if is_repeat { self.repeats + 1 } else { 1 };
        self.last_results = results.clone();
        self.conversation.entries.push(Entry::Results(results));
    }

    fn change_model(&mut self) {
        self.conversation.change_model();
        self.history.clear();
        self.counted = None;
    }

    /// Sets the outcome, and resets what caused a failure, so that a resume does not fail at once.
    fn finish(&mut self, outcome: &Outcome) {
        self.outcome = Some(outcome.clone());
        self.calls_as_text = 0;
        match outcome.error.as_ref().map(|error| error.kind) {
            Some(FailureKind::Repetition) => self.repeats = 0,
            Some(FailureKind::InvalidOutput | FailureKind::EmptyAnswer)
                if self.closing.is_some() =>
            {
                self.closing = None;
                // Calls in a closing turn were not on offer, and are not made later either.
                self.close_calls();
            }
            _ => {}
        }
    }

    /// Brings `history` and `pending` up to date.
    pub(super) fn update_copies(&mut self) {
        copies::catch_up(&mut self.history, &self.conversation);
        let copy = |call: &Call| PendingCall {
            number: call.number,
            call: ToolCall::clone(&call.call),
            side_effect: call.side_effect.clone(),
            result: call.result.as_deref().cloned(),
        };
        self.pending = self.calls.iter().map(copy).collect();
    }
}
