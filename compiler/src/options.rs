//! What a compilation is given besides files: flags and the environment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use zuno_schema::config::SandboxMode;
use zuno_schema::{AgentName, ModelId, PresetName};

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

/// Environment variables. An empty one counts as unset.
#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// zuno's folder under an XDG base folder, whose default is `fallback` in the home folder.
    pub fn xdg_folder(&self, variable: &str, fallback: &str) -> Option<PathBuf> {
        let base = self.get(variable).map(PathBuf::from);
        Some(base.or_else(|| Some(PathBuf::from(self.get("HOME")?).join(fallback)))?.join("zuno"))
    }

    /// Where `zuno models --refresh` keeps the models.dev catalog.
    pub fn catalog_cache(&self) -> Option<PathBuf> {
        Some(self.xdg_folder("XDG_CACHE_HOME", ".cache")?.join("models.json"))
    }
}
