//! Why a run did not begin. Nothing has been sent when one of these is returned.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use zuno_schema::plan::OpenError;
use zuno_schema::{AgentName, Digest, ModelId, NodeId, RunId, ServerName, SessionId, WorkflowName};

/// Why a run did not begin, or could not be found or read. `Display` gives the fact, and
/// [`Refusal::help`] the next step.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// A file could not be used.
    #[error("cannot {action} `{}`: {source}", path.display())]
    Io {
        /// What was to be done with it.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A plan file does not open.
    #[error("cannot use the plan `{}`: {source}", path.display())]
    BadPlan {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: OpenError,
    },
    /// A plan breaks this invariant, which the executor relies on.
    #[error("the plan is not one that zuno would write: {0}")]
    BrokenInvariant(String),
    /// A plan is not the one that was asked for.
    #[error("the plan has digest {actual}, not {expected}")]
    OtherDigest {
        /// The digest that was asked for.
        expected: String,
        /// The plan's.
        actual: Digest,
    },
    /// A name means nothing in the plan or the run.
    #[error("there is no {kind} `{name}`")]
    Unknown {
        /// What it was meant to name, such as `agent`.
        kind: &'static str,
        /// The name.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// This agent can only be a child.
    #[error("agent `{0}` is a subagent and cannot be the primary agent")]
    NotPrimary(AgentName),
    /// This agent has no route as the primary agent.
    #[error("agent `{0}` has no model")]
    NoRoute(AgentName),
    /// The primary agent may not start the run's workflow or council.
    #[error("agent `{agent}` cannot run {target}: {reason}")]
    NotAllowed {
        /// The primary agent.
        agent: AgentName,
        /// The workflow or council.
        target: String,
        /// What forbids it.
        reason: String,
    },
    /// A skill cannot be loaded into the primary agent.
    #[error("cannot load skill `{name}`: {reason}")]
    Skill {
        /// The skill.
        name: String,
        /// Why not.
        reason: String,
    },
    /// These variables or files are not there.
    #[error("the run needs {}", .0.join(", and "))]
    Missing(Vec<String>),
    /// A model's address or headers are invalid once they are filled in, or its credential's command fails.
    #[error("cannot call `{model}`: {problem}")]
    Connection {
        /// The model.
        model: ModelId,
        /// What is invalid.
        problem: String,
    },
    /// HTTP cannot be set up, for this reason.
    #[error("cannot set up HTTP: {0}")]
    Http(String),
    /// A cost budget cannot be kept, since these models have no price.
    #[error("there is a cost budget, and no price for `{}`", .0.iter().map(ModelId::as_str).collect::<Vec<_>>().join("`, `"))]
    Unpriced(Vec<ModelId>),
    /// An attachment would go to a model that cannot take it.
    #[error("cannot send `{file}` to `{model}`: {reason}")]
    Attachment {
        /// The attachment's name.
        file: String,
        /// The model.
        model: ModelId,
        /// Why it cannot.
        reason: String,
    },
    /// An MCP server did not start.
    #[error("MCP server `{server}` {problem}")]
    Mcp {
        /// The server.
        server: ServerName,
        /// What it did instead.
        problem: String,
    },
    /// The run was cancelled while it was being set up.
    #[error("interrupted before the run began")]
    Interrupted,
    /// The run's folder cannot be made.
    #[error("cannot create the run's folder `{}`: {source}", path.display())]
    StateFolder {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// No run has this id or prefix.
    #[error("there is no run `{0}`")]
    UnknownRun(String),
    /// The last run was asked for where there has been none.
    #[error("no run has been made in this workspace")]
    NoRunHere,
    /// A prefix fits several runs.
    #[error("{count} runs start with `{prefix}`")]
    AmbiguousRun {
        /// The prefix.
        prefix: String,
        /// How many it fits.
        count: usize,
    },
    /// This run has an owner.
    #[error("another process is working on run {0}")]
    Owned(RunId),
    /// A journal cannot be replayed.
    #[error("the journal `{}` is damaged at line {line}: {reason}", path.display())]
    DamagedJournal {
        /// The journal.
        path: PathBuf,
        /// The first bad line, counted from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// A later version of zuno wrote to a journal.
    #[error("the journal `{}` has format {format}, which is newer than this zuno", path.display())]
    NewerJournal {
        /// The journal.
        path: PathBuf,
        /// Its format.
        format: u64,
    },
    /// This journal is empty.
    #[error("the journal `{}` has no whole record: the run ended before it began", .0.display())]
    NeverStarted(PathBuf),
    /// A node has no session, since its result was adopted.
    #[error("node `{node}` has no session here: it was reused from run {from}")]
    Reused {
        /// The node.
        node: NodeId,
        /// The run that has its session.
        from: RunId,
    },
    /// The run or one of its sessions cannot take what it was given, for this reason.
    #[error("{0}")]
    CannotContinue(String),
    /// Starting the run's workflow or council is an ask, and nobody granted it.
    #[error("agent `{agent}` cannot run {target}: {reason} needs approval")]
    NotApproved {
        /// The primary agent.
        agent: AgentName,
        /// The workflow or council.
        target: String,
        /// What asks.
        reason: String,
    },
    /// The run's time budget, of this length, passed before its work could begin.
    #[error("the time budget of {0:?} was spent before the work began")]
    OutOfTime(Duration),
    /// A prompt named no session, and the run is a workflow or a council.
    #[error("this run has no primary session")]
    NoPrimarySession,
    /// A prompt would bury a call whose effect is unknown.
    #[error("session {session} is uncertain: whether `{call}` took effect is unknown")]
    UncertainCall {
        /// The session that made the call.
        session: SessionId,
        /// The tool and what it acted on.
        call: String,
    },
    /// The run's thread could not be started, or ended without a result.
    #[error("the run's thread failed: {0}")]
    Thread(io::Error),
    /// An input is missing, unknown or invalid.
    #[error("cannot run workflow `{workflow}`: {problems}")]
    Inputs {
        /// The workflow.
        workflow: WorkflowName,
        /// What is wrong with each.
        problems: String,
    },
    /// A prompt would bury the approval that waits at this path.
    #[error("the approval `{0}` waits, and text cannot decide it")]
    Undecided(String),
    /// The sandbox of a workflow's command cannot be enforced on this machine.
    #[error("cannot run `{command}`, because the sandbox cannot be enforced: {reason}")]
    Unconfined {
        /// The command.
        command: String,
        /// Why not.
        reason: String,
    },
    /// The run needs a worktree, and cannot have one.
    #[error("cannot make a worktree: {0}")]
    Worktree(io::Error),
}

impl Refusal {
    pub(crate) fn io(action: &'static str, path: &Path, source: io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), source }
    }

    /// `name` is not among the `known` names of this `kind`.
    pub fn unknown(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let known = known.into_iter().map(|name| name.to_string()).collect();
        Self::Unknown { kind, name: name.to_owned(), known }
    }

    /// The next step, where the message does not make it plain. It names no command or flag: a
    /// front end that has one for the step should say so in its own words.
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::BadPlan {
                source: OpenError::OtherFormat(_) | OpenError::UnknownField(_),
                ..
            }
            | Self::NewerJournal { .. } => "upgrade zuno",
            Self::BadPlan { .. } | Self::BrokenInvariant(_) => {
                "edit the config instead, and write the plan again"
            }
            Self::OtherDigest { .. } => "this is not the plan that was reviewed",
            Self::NotPrimary(_) => {
                "choose an agent whose `mode` is `primary` or `all`, or try this one alone with `zuno run --agent`"
            }
            Self::NoRoute(_) => {
                "set the top-level `model`, or give the agent a route, and plan again"
            }
            Self::NotAllowed { .. } => "lift that limit, or choose another primary agent",
            Self::NotApproved { .. } => "grant the ask",
            Self::Missing(_) => "provide what is missing",
            Self::Connection { .. } => {
                "check the variables and the command that the provider's config names"
            }
            Self::Unpriced(_) => "give each model a `cost`, or limit the run by tokens",
            Self::Attachment { .. } => {
                "use a model that takes it; its `attachment` and `modalities.input` say which"
            }
            Self::Mcp { .. } => {
                "check its entry under `mcp`, raise its `timeout`, or set `\"enabled\": false`"
            }
            Self::StateFolder { .. } => "keep the runs in a folder that can be written",
            Self::UnknownRun(_) | Self::NoRunHere | Self::AmbiguousRun { .. } => {
                "name a run by its whole id"
            }
            Self::Owned(_) => "wait for it, or stop it",
            Self::DamagedJournal { .. } => {
                "restore the run's folder from a backup, or start a new run"
            }
            Self::NeverStarted(_) => "nothing was sent; start the run again",
            Self::OutOfTime(_) => "nothing was sent; try again with more time",
            Self::NoPrimarySession => "name one of its sessions",
            Self::UncertainCall { .. } => "check, then resume and either retry or skip the call",
            Self::Inputs { .. } => "give each input a value that matches its schema",
            Self::Undecided(_) => "approve or reject it first",
            Self::Unconfined { .. } => "let commands run without a sandbox",
            Self::Worktree(_) => "mend that, or do without a worktree",
            Self::Io { .. }
            | Self::Unknown { .. }
            | Self::Skill { .. }
            | Self::Http(_)
            | Self::Interrupted
            | Self::Reused { .. }
            | Self::CannotContinue(_)
            | Self::Thread(_) => return None,
        })
    }
}
