//! What a compilation is given besides files: flags and the environment.

use std::path::PathBuf;

use zuno_schema::config::SandboxMode;
use zuno_schema::{AgentName, Environment, ModelId, PresetName};

/// The flags and the environment of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The working folder, as a canonical path.
    pub folder: PathBuf,
    /// The variables that `{env:}` and the search for config read.
    pub environment: Environment,
    /// Extra layers, lowest first.
    pub configs: Vec<PathBuf>,
    /// Use only flags and the project's own files.
    pub isolated: bool,
    /// Trusts the project's files like the user's own.
    pub trust_project: bool,
    /// Overrides `preset`.
    pub preset: Option<PresetName>,
    /// Overrides `default_agent`.
    pub agent: Option<AgentName>,
    /// The first candidate for the primary agent's route.
    pub model: Option<ModelId>,
    /// Overrides the reasoning of the primary agent's route.
    pub reasoning: Option<ReasoningFlag>,
    /// Overrides `sandbox.mode`.
    pub sandbox: Option<SandboxMode>,
    /// A models.dev file.
    pub catalog: Option<PathBuf>,
    /// Load every provider of the catalog, not only those that the config names.
    pub whole_catalog: bool,
    /// Ids of rules whose warnings and notes are dropped.
    pub allow: Vec<String>,
    /// Models that the plan is to have, if they exist, although no route names them.
    pub kept_models: Vec<ModelId>,
    /// A trusted layer of JSON that a client gives, such as an editor's MCP servers.
    pub client_layer: Option<String>,
}

/// The reasoning that the command line asks for. It is an error if the model lacks it.
#[derive(Clone, Debug)]
pub enum ReasoningFlag {
    /// `--variant`: the level or variant of this name.
    Variant(String),
    /// `--thinking`: `high`, else the strongest level that the model has.
    Thinking,
}
