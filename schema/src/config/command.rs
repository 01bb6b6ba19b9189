//! Prompts that a person sends by name.

use derive_fields::Fields;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{AgentName, ModelId};

/// A prompt that `/name` sends.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SlashCommand {
    /// Its text. `$ARGUMENTS` stands for what is typed after the name, and `$1`, `$2` for its words.
    #[untrusted(Free)]
    pub template: Option<String>,
    /// What it does, for the list of commands.
    #[untrusted(Free)]
    pub description: Option<String>,
    /// What to type after its name, for that list.
    #[serde(rename = "argument-hint")]
    #[untrusted(Free)]
    pub argument_hint: Option<serde_json::Value>,
    /// The agent that answers it. One that can only be a child gets it as a task.
    #[untrusted(Free)]
    pub agent: Option<AgentName>,
    /// The model that answers it, as `provider/model`.
    #[untrusted(Free)]
    pub model: Option<ModelId>,
    /// A reasoning level or variant of that model.
    #[untrusted(Free)]
    pub variant: Option<String>,
    /// Whether it is handed to a child, `general` by default.
    #[untrusted(Free)]
    pub subtask: Option<bool>,
}
