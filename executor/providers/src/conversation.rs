//! What a model is sent, in a form that every API can be given.

use std::borrow::Cow;

use serde::Serialize;
use zuno_schema::event::{Input, ToolCall, ToolResult, Turn};
use zuno_schema::json::Object;
use zuno_schema::plan::Sentences;
use zuno_schema::tool::Definition;

/// Everything in one request but the route's parameters.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Conversation<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The history, oldest first.
    pub messages: &'a [Message<'a>],
    /// The plan's sentences, for the places where an API needs words that the history lacks.
    pub sentences: &'a Sentences,
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
    /// Whether a last answer is wanted, so that no tool may be called.
    pub is_closing: bool,
    /// An estimate of the whole prompt, which the output cap has to leave room for.
    pub prompt_tokens: u64,
    /// The JSON Schema that the answer must match.
    pub output: Option<&'a Object>,
    /// The same for all requests that share a prefix.
    pub cache_key: &'a str,
}

impl<'a> Conversation<'a> {
    /// A conversation without tools or an output schema.
    pub fn new(system: &'a str, messages: &'a [Message<'a>], sentences: &'a Sentences) -> Self {
        Self {
            system,
            messages,
            sentences,
            tools: &[],
            is_closing: false,
            prompt_tokens: 0,
            output: None,
            cache_key: "",
        }
    }
}

/// One entry of a history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Message<'a> {
    /// What the model was told.
    User(&'a Input),
    /// What it said.
    Assistant(Cow<'a, Turn>),
    /// One result for each call of the turn before, in call order.
    Results(Vec<(Cow<'a, ToolCall>, Cow<'a, ToolResult>)>),
}

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that the model calls it by.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Object,
}

impl ToolSpec {
    /// The tool of this name and definition.
    pub fn new(name: impl Into<String>, definition: Definition) -> Self {
        let Definition { description, parameters, .. } = definition;
        Self { name: name.into(), description, parameters }
    }
}
