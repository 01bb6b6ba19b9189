//! What a compilation is given besides files: flags and the environment.

use std::path::PathBuf;

use zuno_schema::config::SandboxMode;
use zuno_schema::{AgentName, Environment, ModelId, PresetName};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The working folder, as a canonical path.
    pub folder: PathBuf,
    pub environment: Environment,
    /// Extra layers, lowest first.
    pub configs: Vec<PathBuf>,
    /// Use only flags and the project's own files.
    pub isolated: bool,
    pub trust_project: bool,
    pub preset: Option<PresetName>,
    pub agent: Option<AgentName>,
    pub model: Option<ModelId>,
    pub reasoning: Option<ReasoningFlag>,
    pub sandbox: Option<SandboxMode>,
    /// A models.dev file.
    pub catalog: Option<PathBuf>,
    /// Load every provider of the catalog, not only those that the config names.
    pub whole_catalog: bool,
    /// Ids of rules whose warnings and notes are dropped.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum ReasoningFlag {
    Variant(String),
    Thinking,
}
