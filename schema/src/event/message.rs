//! The pieces of a conversation, in a form that every API can be given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ModelId;
use crate::config::Modality;
use crate::plan::PromptPart;

/// A message to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub parts: Vec<PromptPart>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl Input {
    pub fn new(origin: &str, text: impl Into<String>) -> Self {
        Self { parts: vec![PromptPart::new(origin, text)], media: Vec::new() }
    }

    pub fn text(&self) -> String {
        PromptPart::join(&self.parts)
    }
}

/// An image or a PDF.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Media {
    pub name: String,
    pub mime: String,
    pub base64: String,
}

impl Media {
    pub fn modality(&self) -> Modality {
        if self.mime == "application/pdf" { Modality::Pdf } else { Modality::Image }
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.base64)
    }
}

/// What a model said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub model: ModelId,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The model stopped midway, so `text` is not its answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The turn as the provider sent it, reasoning included. Only `model` gets it back.
    pub raw: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text, exactly as the model wrote it.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl ToolResult {
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(text) }
    }
}
