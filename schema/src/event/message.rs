//! The pieces of a conversation, in a form that every API can be given.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ModelId;
use crate::config::Modality;
use crate::plan::PromptPart;

/// How the origin of an attached file begins.
const ATTACHMENT: &str = "file ";

/// A message to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// Its text, in pieces that say where they came from.
    pub parts: Vec<PromptPart>,
    /// Its attachments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl Input {
    /// A message of one piece.
    pub fn new(origin: &str, text: impl Into<String>) -> Self {
        Self { parts: vec![PromptPart::new(origin, text)], media: Vec::new() }
    }

    /// Adds the text of an attached file, or the text that names an image or a PDF.
    pub fn attach(&mut self, name: impl Display, text: String) {
        self.parts.push(PromptPart::new(format!("{ATTACHMENT}{name}"), text));
    }

    /// The message without its attached files.
    pub fn without_attachments(&self) -> Self {
        let parts = self.parts.iter().filter(|part| !part.origin.starts_with(ATTACHMENT));
        Self { parts: parts.cloned().collect(), media: Vec::new() }
    }

    /// The text as it is sent.
    pub fn text(&self) -> String {
        PromptPart::join(&self.parts)
    }
}

/// A person's prompt.
impl From<String> for Input {
    fn from(text: String) -> Self {
        Self::new("prompt", text)
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// An image or a PDF.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Media {
    /// The file's name.
    pub name: String,
    /// Its media type.
    pub mime: String,
    /// Its content.
    pub base64: String,
}

impl Media {
    /// The kind of input that a model must take to be shown this.
    pub fn modality(&self) -> Modality {
        if self.mime == "application/pdf" { Modality::Pdf } else { Modality::Image }
    }

    /// The content as a `data:` URL.
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.base64)
    }
}

/// What a model said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// The model that spoke.
    pub model: ModelId,
    /// Its words, without its reasoning.
    pub text: String,
    /// The tools that it called.
    pub calls: Vec<ToolCall>,
    /// The model stopped midway, so `text` is not its answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The turn as the provider sent it, reasoning included. Only `model` gets it back.
    pub raw: Value,
}

/// A model's request to use a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// The provider's id for the call.
    pub id: String,
    /// The tool.
    pub name: String,
    /// JSON text, exactly as the model wrote it.
    pub arguments: String,
}

/// What a model is told about its call.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    /// The tool's output, or why there is none.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// Images and PDFs that the tool returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl ToolResult {
    /// The result of a call that succeeded.
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The result of a call that failed.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(text) }
    }
}
