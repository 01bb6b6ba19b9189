//! A session's conversation.

use std::borrow::Cow;

use serde_json::Value;
use zuno_providers::Message;
use zuno_schema::event::{FailureKind, Input, ToolCall, ToolResult, Turn};
use zuno_schema::plan::Sentences;

use super::shared::Shared;
use crate::offload::{input_bytes, json_bytes, media_bytes};

/// The messages that the next request will hold. It is cheap to clone and send to another thread.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub entries: Vec<Entry>,
    /// The turns before this position were made by another model, or under another prompt, so
    /// their reasoning cannot be replayed.
    foreign_before: usize,
    /// A provider refused a file in the results before this position.
    refused_files_before: usize,
    /// How often something that a provider refused has been taken out.
    pub refusals_removed: usize,
}

#[derive(Clone)]
pub(crate) enum Entry {
    Input(Shared<Input>),
    Turn(Shared<Turn>),
    /// One for each call of the turn before, in call order.
    Results(Vec<(Shared<ToolCall>, CallResult)>),
}

/// Every API wants a result for every call, so a call that has none is given a reason instead.
#[derive(Clone, PartialEq)]
pub(crate) enum CallResult {
    Given(Shared<ToolResult>),
    NotMade,
    Uncertain,
}

/// What a model is told of a call without a result.
#[derive(Clone, Copy)]
pub(crate) struct MissingResults<'a> {
    pub not_made: &'a str,
    pub uncertain: &'a str,
}

impl<'a> From<&'a Sentences> for MissingResults<'a> {
    fn from(sentences: &'a Sentences) -> Self {
        Self {
            not_made: sentences.call_not_made.as_str(),
            uncertain: sentences.call_uncertain.as_str(),
        }
    }
}

impl CallResult {
    pub(crate) fn to_result(&self, words: MissingResults<'_>) -> Cow<'_, ToolResult> {
        match self {
            Self::Given(result) => Cow::Borrowed(result),
            Self::NotMade => Cow::Owned(ToolResult::error(words.not_made)),
            Self::Uncertain => Cow::Owned(ToolResult::error(words.uncertain)),
        }
    }
}

impl History {
    /// Marks all entries so far as another model's.
    pub(super) fn change_model(&mut self) {
        self.foreign_before = self.entries.len();
    }

    /// Whether a failure of this kind is due to something that [`Self::drop_cause_of`] takes out.
    fn holds_cause_of(&self, kind: FailureKind) -> bool {
        let since = |start: usize| self.entries.iter().skip(start);
        let has_file = |result: &CallResult| match result {
            CallResult::Given(result) => !result.media.is_empty(),
            CallResult::NotMade | CallResult::Uncertain => false,
        };
        match kind {
            FailureKind::StaleReasoning => {
                since(self.foreign_before).any(|entry| matches!(entry, Entry::Turn(_)))
            }
            FailureKind::BadImage => since(self.refused_files_before).any(|entry| match entry {
                Entry::Results(results) => results.iter().any(|(_, result)| has_file(result)),
                Entry::Input(_) | Entry::Turn(_) => false,
            }),
            _ => false,
        }
    }

    /// Removes the image or the reasoning that a provider refused with a failure of this kind. Left
    /// in, it would fail every later request and every resume.
    pub(super) fn drop_cause_of(&mut self, kind: FailureKind) {
        if !self.holds_cause_of(kind) {
            return;
        }
        self.refusals_removed += 1;
        if kind == FailureKind::BadImage {
            self.refused_files_before = self.entries.len();
        }
        // Reasoning is bound to the messages before it, so it goes when they change.
        self.change_model();
    }

    /// Whether the files in the results at `position` are no longer sent.
    pub(crate) fn has_refused_files(&self, position: usize) -> bool {
        position < self.refused_files_before
    }

    /// Roughly its length when it is sent.
    pub(crate) fn bytes(&self) -> usize {
        let of_result = |(call, result): &(Shared<ToolCall>, CallResult)| match result {
            CallResult::Given(result) => {
                call.arguments.len() + result.text.len() + media_bytes(&result.media)
            }
            CallResult::NotMade | CallResult::Uncertain => call.arguments.len(),
        };
        let of_entry = |entry: &Entry| match entry {
            Entry::Input(input) => input_bytes(input),
            Entry::Turn(turn) => turn.text.len() + json_bytes(&turn.raw),
            Entry::Results(results) => results.iter().map(of_result).sum(),
        };
        self.entries.iter().map(of_entry).sum()
    }

    /// The entry at `position` as it is sent. A turn of another model loses its opaque reasoning
    /// and gets new call ids, since the current model may accept neither.
    pub(crate) fn message(&self, position: usize, words: MissingResults<'_>) -> Message<'_> {
        let is_foreign = position < self.foreign_before;
        let renamed = |turn: usize, index: usize, call: &ToolCall| ToolCall {
            id: format!("call_{turn}_{index}"),
            ..call.clone()
        };
        match &self.entries[position] {
            Entry::Input(input) => Message::User(input),
            Entry::Turn(turn) if is_foreign => {
                let calls = turn.calls.iter().enumerate();
                Message::Assistant(Cow::Owned(Turn {
                    model: turn.model.clone(),
                    text: turn.text.clone(),
                    calls: calls.map(|(index, call)| renamed(position, index, call)).collect(),
                    paused: turn.paused,
                    raw: Value::Null,
                }))
            }
            Entry::Turn(turn) => Message::Assistant(Cow::Borrowed(turn)),
            Entry::Results(results) => {
                // Calls and their results must agree, so the turn decides for both.
                let turn = position.saturating_sub(1);
                let pairs = results.iter().enumerate().map(|(index, (call, result))| {
                    let call = if turn < self.foreign_before {
                        Cow::Owned(renamed(turn, index, call))
                    } else {
                        Cow::Borrowed(&**call)
                    };
                    (call, result.to_result(words))
                });
                Message::Results(pairs.collect())
            }
        }
    }

    /// The latest turn, after the paused turns that led up to it.
    pub(crate) fn answer(&self) -> Vec<Shared<Turn>> {
        let latest_first = self.entries.iter().rev().map_while(|entry| match entry {
            Entry::Turn(turn) => Some(turn.clone()),
            Entry::Input(_) | Entry::Results(_) => None,
        });
        let mut turns = Vec::from_iter(latest_first);
        turns.reverse();
        turns
    }
}
