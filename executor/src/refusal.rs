//! Why a run did not begin. Nothing has been sent when one of these is returned.

use std::io;
use std::path::{Path, PathBuf};

use zuno_schema::plan::OpenError;
use zuno_schema::{AgentName, Digest, ModelId, NodeId, RunId, ServerName};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot {action} `{}`: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot use the plan `{}`: {source}", path.display())]
    BadPlan { path: PathBuf, source: OpenError },
    #[error("the plan is not one that zuno would write: {0}")]
    BrokenInvariant(String),
    #[error("the plan has digest {actual}, not {expected}")]
    OtherDigest { expected: String, actual: Digest },
    #[error("there is no {kind} `{name}`")]
    Unknown { kind: &'static str, name: String, known: Vec<String> },
    #[error("agent `{0}` is a subagent and cannot be the primary agent")]
    NotPrimary(AgentName),
    #[error("agent `{0}` has no model")]
    NoRoute(AgentName),
    #[error("agent `{agent}` cannot run {target}: {reason}")]
    NotAllowed { agent: AgentName, target: String, reason: String },
    #[error("cannot load skill `{name}`: {reason}")]
    Skill { name: String, reason: String },
    #[error("the run needs {}", .0.join(", and "))]
    Missing(Vec<String>),
    #[error("cannot call `{model}`: {problem}")]
    Connection { model: ModelId, problem: String },
    #[error("cannot set up HTTP: {0}")]
    Http(String),
    #[error("there is a cost budget, and no price for `{}`", .0.iter().map(ModelId::as_str).collect::<Vec<_>>().join("`, `"))]
    Unpriced(Vec<ModelId>),
    #[error("cannot send `{file}` to `{model}`: {reason}")]
    Attachment { file: String, model: ModelId, reason: String },
    #[error("MCP server `{server}` {problem}")]
    Mcp { server: ServerName, problem: String },
    #[error("interrupted before the run began")]
    Interrupted,
    #[error("cannot create the run's folder `{}`: {source}", path.display())]
    StateFolder { path: PathBuf, source: io::Error },
    #[error("there is no run `{0}`")]
    UnknownRun(String),
    #[error("no run has been made in this workspace")]
    NoRunHere,
    #[error("{count} runs start with `{prefix}`")]
    AmbiguousRun { prefix: String, count: usize },
    #[error("another process is working on run {0}")]
    Owned(RunId),
    #[error("the journal `{}` is damaged at line {line}: {reason}", path.display())]
    DamagedJournal { path: PathBuf, line: usize, reason: String },
    #[error("the journal `{}` has format {format}, which is newer than this zuno", path.display())]
    NewerJournal { path: PathBuf, format: u64 },
    #[error("the journal `{}` has no whole record: the run ended before it began", .0.display())]
    NeverStarted(PathBuf),
    #[error("node `{node}` has no session here: it was reused from run {from}")]
    Reused { node: NodeId, from: RunId },
    #[error("{0}")]
    CannotContinue(String),
}

impl Refusal {
    pub(crate) fn io(action: &'static str, path: &Path, source: io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), source }
    }

    pub fn unknown(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        Self::Unknown {
            kind,
            name: name.to_owned(),
            known: known.into_iter().map(|it| it.to_string()).collect(),
        }
    }

    /// The next step, where the message does not make it plain.
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadPlan {
                source: OpenError::OtherFormat(_) | OpenError::UnknownField(_),
                ..
            }
            | Self::NewerJournal { .. } => "upgrade zuno",
            Self::BadPlan { .. } | Self::BrokenInvariant(_) => {
                "edit the config instead, and write the plan with `zuno plan -o FILE`"
            }
            Self::OtherDigest { .. } => {
                "this is not the plan that was reviewed; `zuno diff` shows what changed"
            }
            Self::NotPrimary(_) => "choose an agent whose `mode` is `primary` or `all`",
            Self::NoRoute(_) => {
                "set the top-level `model`, or give the agent a route, and plan again"
            }
            Self::NotAllowed { .. } => {
                "see why with `zuno plan --why AGENT`, or choose another, as with `--agent orchestrator`"
            }
            Self::Missing(_) => "provide what is missing, or preview the run with `--dry-run`",
            Self::Connection { .. } => "check the variables that the provider's config names",
            Self::Unpriced(_) => "give each model a `cost`, or limit the run with `--max-tokens`",
            Self::Attachment { .. } => "use a model that takes it; `modalities.input` says which",
            Self::Mcp { .. } => {
                "check its entry under `mcp`, raise its `timeout`, or set `\"enabled\": false`"
            }
            Self::StateFolder { .. } => "set `ZUNO_STATE_DIR` to a folder that can be written",
            Self::UnknownRun(_) | Self::NoRunHere | Self::AmbiguousRun { .. } => {
                "`zuno runs list` shows the runs"
            }
            Self::Owned(_) => "wait for it, or stop it; `zuno runs show` shows a live run too",
            Self::DamagedJournal { .. } => "restore the line from a backup, or start a new run",
            Self::NeverStarted(_) => "nothing was sent; start the run again",
            Self::Io { .. } | Self::Unknown { .. } | Self::Skill { .. } | Self::Http(_) => {
                return None;
            }
            Self::Interrupted | Self::Reused { .. } | Self::CannotContinue(_) => return None,
        })
    }
}
