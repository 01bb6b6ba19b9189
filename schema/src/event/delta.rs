//! Text that is shown while it arrives.

use schemars::JsonSchema;
use serde::Serialize;

use crate::SessionId;

/// A piece of text that is still arriving. It is never journaled and has no `seq` or `time`: a
/// later record holds the whole text.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename = "delta")]
#[non_exhaustive]
pub struct Delta {
    /// The session that it belongs to.
    pub session: SessionId,
    /// What sort of text it is.
    pub kind: DeltaKind,
    /// It continues the session's previous piece of this kind.
    pub text: String,
}

impl Delta {
    /// A piece of `session`'s text.
    pub fn new(session: SessionId, kind: DeltaKind, text: String) -> Self {
        Self { session, kind, text }
    }
}

/// `text` is what a model says, `reasoning` what it thinks, and `output` what a command prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeltaKind {
    /// A model's answer.
    Text,
    /// A model's reasoning, where its provider shows that.
    Reasoning,
    /// A command's standard output and error.
    Output,
}
