//! Folds one session's records and deltas into entries.

use std::time::Duration;

use zuno_schema::event::{Delta, DeltaKind, Event, FailureKind, Note, Outcome, Turn};
use zuno_schema::tool::Tool;

use super::entry::{Call, Entry, Layout, Stage};
use super::viewport::{Item, Viewport};
use crate::chat::text::theme::{ATTENTION, BAD, DIM};
use crate::chat::text::wrap::Row;
use crate::view::call::CallView;
use crate::{advice, view};

/// How much of the end of a running command's output is kept.
const KEPT_OUTPUT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Transcript {
    items: Vec<Item>,
    viewport: Viewport,
    /// The items of the answer and of the reasoning that are arriving.
    answer: Option<usize>,
    reasoning: Option<usize>,
    /// The item of each call, by its number.
    calls: Vec<usize>,
    /// The number of the first call of the latest turn. All before it have ended.
    first_open_call: usize,
    /// The call whose command is running.
    command: Option<usize>,
    /// The session's latest outcome. `/compact` records it again, and it must not be shown twice.
    ending: Option<Outcome>,
    /// The size of its conversation at its latest answer, if the provider said.
    pub tokens: Option<u64>,
}

impl Transcript {
    /// Returns the entry's place.
    pub(crate) fn add(&mut self, entry: Entry) -> usize {
        self.items.push(Item::new(entry));
        self.items.len() - 1
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether an answer, or the reasoning before it, is arriving.
    pub(crate) fn is_arriving(&self) -> bool {
        self.answer.or(self.reasoning).is_some()
    }

    pub(crate) fn take_delta(&mut self, Delta { kind, text, .. }: &Delta) {
        let index = match (kind, self.answer, self.reasoning) {
            (DeltaKind::Text, Some(index), _) | (DeltaKind::Reasoning, _, Some(index)) => index,
            (DeltaKind::Text, None, _) => {
                let index = self.add(Entry::Answer(String::new()));
                *self.answer.insert(index)
            }
            (DeltaKind::Reasoning, _, None) => {
                let index = self.add(Entry::Reasoning(String::new()));
                *self.reasoning.insert(index)
            }
            _ => {
                if let Some(call) = self.command.and_then(|number| self.call(number)) {
                    view::append_to_tail(&mut call.output, text, KEPT_OUTPUT_BYTES);
                }
                return;
            }
        };
        if let Entry::Answer(all) | Entry::Reasoning(all) = self.items[index].change() {
            *all += text;
        }
    }

    pub(crate) fn take_event(&mut self, event: &Event) {
        match event {
            Event::Assigned { input, .. } | Event::Noted { note: Note::Steer, input } => {
                self.ending = None;
                self.add(Entry::of_input(input));
            }
            Event::Noted { note: Note::Report(job) | Note::Stored(job), .. } => {
                self.add(Entry::Note(DIM, format!("background job {job} has reported")));
            }
            Event::Response { turn, spent } => {
                let usage = spent.usage;
                self.tokens =
                    usage.input_tokens.zip(usage.output_tokens).map(|(a, b)| a.saturating_add(b));
                self.take_turn(turn);
            }
            Event::RequestFailed { error, retry_in_ms, .. } => {
                let partial = self.answer.take();
                self.reasoning = None;
                if let Some(wait) = retry_in_ms.map(Duration::from_millis) {
                    let note = Entry::Note(
                        ATTENTION,
                        format!("{error}; retrying in {}", view::time(wait)),
                    );
                    self.replace_or_add(partial, note);
                }
            }
            Event::Fallback { to, reason, .. } => {
                self.add(Entry::Note(ATTENTION, format!("falling back to {to} after: {reason}")));
            }
            Event::Compacted { .. } => {
                self.tokens = None;
                self.add(Entry::Note(DIM, "the history above is now a summary".to_owned()));
            }
            Event::ToolStarted { call: number, .. } if let Some(call) = self.call(*number) => {
                call.stage = Stage::Running;
                if call.view.tool == Some(Tool::Shell) {
                    self.command = Some(*number);
                }
            }
            Event::ToolFinished { call, result } if let Some(call) = self.call(*call) => {
                (call.stage, call.output) = (Stage::Ended(result.clone()), String::new());
            }
            Event::SessionFinished(outcome) => self.finish(outcome),
            _ => {}
        }
    }

    fn take_turn(&mut self, turn: &Turn) {
        let streamed = self.answer.take();
        self.reasoning = None;
        if streamed.is_some() || !turn.text.trim().is_empty() {
            self.replace_or_add(streamed, Entry::Answer(turn.text.clone()));
        }
        self.first_open_call = self.calls.len();
        for call in &turn.calls {
            let call =
                Call { view: CallView::new(call), output: String::new(), stage: Stage::Waiting };
            let index = self.add(Entry::Call(Box::new(call)));
            self.calls.push(index);
        }
    }

    fn finish(&mut self, outcome: &Outcome) {
        (self.answer, self.reasoning) = (None, None);
        for number in self.first_open_call..self.calls.len() {
            if let Some(Call { stage: stage @ (Stage::Waiting | Stage::Running), .. }) =
                self.call(number)
            {
                *stage = Stage::Dropped;
            }
        }
        let is_news = self.ending.replace(outcome.clone()).as_ref() != Some(outcome);
        if is_news && let Some(error) = &outcome.error {
            self.add(match error.kind {
                FailureKind::Interrupted => Entry::Note(ATTENTION, "interrupted".to_owned()),
                // No advice to retry: the next message tells the model that the call is uncertain.
                FailureKind::Uncertain => Entry::Note(ATTENTION, error.message.clone()),
                _ => Entry::Note(BAD, advice::in_failure(error).message),
            });
        }
    }

    fn replace_or_add(&mut self, index: Option<usize>, entry: Entry) {
        match index {
            Some(index) => self.items[index] = Item::new(entry),
            None => _ = self.add(entry),
        }
    }

    fn call(&mut self, number: usize) -> Option<&mut Call> {
        match self.items[*self.calls.get(number)?].change() {
            Entry::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn scroll(&mut self, rows: isize) {
        self.viewport.scroll(rows);
    }

    pub(crate) fn follow(&mut self) {
        self.viewport.follow();
    }

    pub(crate) fn is_following(&self) -> bool {
        self.viewport.is_following()
    }

    pub(crate) fn rows(&mut self, width: usize, height: usize, is_unfolded: bool) -> Vec<Row> {
        self.viewport.show(&mut self.items, Layout { width, is_unfolded }, height)
    }
}
