//! What a model answered.

use serde_json::Value;
use zuno_schema::ModelId;
use zuno_schema::event::{DeltaKind, ToolCall, Turn};

/// Receives an answer's text and reasoning while they arrive. It must not block.
pub type DeltaSink<'a> = &'a dyn Fn(DeltaKind, &str);

/// A whole answer that ended in good order.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The model's words, without its reasoning.
    pub text: String,
    /// The tools that it called.
    pub calls: Vec<ToolCall>,
    /// The turn in the API's own shape, to be sent back with the next request. May be `null`.
    pub raw: Value,
    /// Absent if the provider reported no usage.
    pub tokens: Option<Tokens>,
    /// The model stopped midway and wants the same conversation back.
    pub paused: bool,
}

impl Reply {
    /// An answer of only text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// An answer of only tool calls.
    pub fn calls(calls: Vec<ToolCall>) -> Self {
        Self { calls, ..Self::default() }
    }

    /// The same answer, reported as having cost nothing.
    pub fn free(self) -> Self {
        Self { tokens: Some(Tokens { reported_cost: Some(0.0), ..Tokens::default() }), ..self }
    }

    /// The answer as a history keeps it, as a turn of `model`.
    pub fn into_turn(self, model: ModelId) -> Turn {
        let Self { text, calls, raw, tokens: _, paused } = self;
        Turn { model, text, calls, paused, raw }
    }
}

/// Token counts, in one convention for all APIs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tokens {
    /// The prompt, cached tokens included.
    pub input: u64,
    /// The answer, reasoning included.
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: u64,
    /// The part of `input` that was read from a cache.
    pub cache_read: u64,
    /// The part of `input` that was written to one.
    pub cache_write: u64,
    /// What the provider says that it charged, in US dollars.
    pub reported_cost: Option<f64>,
}

/// Cost that a server reports is believed only if it is a plausible amount.
pub(crate) fn reported_cost(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| *cost >= 0.0)
}
