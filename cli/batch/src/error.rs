//! Why a batch cannot begin or go on.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A fact and the next step. It is plain text, so that it can pass from one program to another.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

impl Error {
    /// An error with no help.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    /// A file could not be used.
    pub fn file(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    /// The same error, with a next step.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<zuno_executor::Refusal> for Error {
    fn from(refusal: zuno_executor::Refusal) -> Self {
        Self { message: refusal.to_string(), help: refusal.help().map(str::to_owned) }
    }
}
