//! What kind of file a layer is.

use std::collections::BTreeMap;

use zuno_diagnostics::FileId;
use zuno_schema::config::fields::*;
use zuno_schema::{AgentName, WorkflowName};

use crate::key_path::KeyPath;
use crate::parse::Syntax;

/// The format of each file that was read as a layer.
pub(crate) type Formats = BTreeMap<FileId, Format>;

#[derive(Clone)]
pub(crate) enum Format {
    Json,
    /// The agent is named by its path, unless its front matter says otherwise.
    Markdown(AgentName),
    /// One command, which is named by its path.
    Command(String),
    /// One workflow, which is named by its path.
    WorkflowJson(WorkflowName),
    WorkflowYaml(WorkflowName),
}

impl Format {
    /// The format of the file at `relative` in the folder `agent`, `command` or `workflow`, or a plural.
    pub(super) fn in_folder(folder: &str, relative: &str) -> Option<Self> {
        let (name, extension) = relative.rsplit_once('.')?;
        match (folder.trim_end_matches('s'), extension) {
            ("agent", "md") => Some(Self::Markdown(name.into())),
            ("command", "md") => Some(Self::Command(name.into())),
            ("workflow", "json" | "jsonc") => Some(Self::WorkflowJson(name.into())),
            ("workflow", "yaml" | "yml") => Some(Self::WorkflowYaml(name.into())),
            _ => None,
        }
    }

    pub(crate) fn syntax(&self) -> Syntax {
        match self {
            Self::Json | Self::WorkflowJson(_) => Syntax::Json,
            Self::WorkflowYaml(_) => Syntax::Yaml,
            Self::Markdown(_) | Self::Command(_) => Syntax::Markdown,
        }
    }

    /// The top-level map of which the file is one entry, unless it is a whole config.
    pub(crate) fn entry_of(&self) -> Option<&'static str> {
        match self {
            Self::Json => None,
            Self::Markdown(_) => Some(KeyPath::ROOT.agents().key()),
            Self::Command(_) => Some(KeyPath::ROOT.command().key()),
            Self::WorkflowJson(_) | Self::WorkflowYaml(_) => Some(KeyPath::ROOT.workflows().key()),
        }
    }
}
