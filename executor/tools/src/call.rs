//! What a tool is given for one call, and what it asks of whoever made the call.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use similar::TextDiff;
use zuno_schema::event::{Failure, Media, Sight, ToolResult};
use zuno_schema::permission::Action;
use zuno_schema::{SkillName, plan};

use crate::gate::{Access, BadPath, Gate, Objection};
use crate::output::Cap;
use crate::text_file::MAX_DIFF_TIME;

/// A search of a huge tree, or a read from a stalled mount, must not hold up a run for ever.
const MAX_READ_TIME: Duration = Duration::from_secs(120);

/// All that a tool can reach.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub(crate) gate: &'a Arc<Gate>,
    pub(crate) supervisor: &'a dyn Supervisor,
    pub(crate) cap: Cap,
    pub(crate) can_edit: bool,
    pub(crate) skills: Skills<'a>,
}

/// The skills that an agent can load.
#[derive(Clone, Copy)]
pub struct Skills<'a> {
    pub(crate) all: &'a [plan::Skill],
    pub(crate) preloaded: &'a [SkillName],
    pub(crate) max_tokens: u64,
}

impl<'a> Skills<'a> {
    /// `preloaded` are in the agent's prompt already. No skill above `max_tokens` is loaded.
    pub fn new(all: &'a [plan::Skill], preloaded: &'a [SkillName], max_tokens: u64) -> Self {
        Self { all, preloaded, max_tokens }
    }
}

/// Whoever makes the calls. It asks people, keeps the record, and knows the model.
pub trait Supervisor {
    /// Settles the gate's objection, if there is one, and records that the call begins. A tool
    /// does nothing before this has succeeded.
    fn begin(&self, intent: Intent) -> LocalBoxFuture<'_, Result<(), Stop>>;

    /// Settles an objection to one step of the call, such as a redirect.
    fn permit(&self, intent: Intent) -> LocalBoxFuture<'_, Result<(), Stop>>;

    /// Records what the sandbox refused or undid while a command ran. The call goes on.
    fn note_denial(&self, objection: Objection);

    /// What the model last saw of the file that has this [`Sight::path`].
    fn sight_of(&self, path: &str) -> Option<Sight>;

    /// Remembers what the model is about to see of a file.
    fn note_sight(&self, sight: Sight);

    /// Whether the agent has the native or MCP tool `name`.
    fn holds(&self, _name: &str) -> bool {
        true
    }

    /// Receives a command's output while it runs.
    fn show_output(&self, text: &str);

    /// Why the model cannot be shown `media`, if it cannot.
    fn cannot_show(&self, media: &Media) -> Option<String>;
}

/// What a call is about to do, and what the gate says to that.
#[derive(Debug)]
#[non_exhaustive]
pub struct Intent {
    /// The path, command, address or name that it acts on.
    pub subject: String,
    /// Whether it may change something.
    pub effect: Effect,
    /// For a command, the folder that it runs in.
    pub folder: Option<PathBuf>,
    /// Absent if the call is allowed.
    pub objection: Option<Objection>,
    /// For an edit that a person will be asked about, a unified diff of its files.
    pub diff: Option<String>,
    /// The texts that `diff` was made of.
    pub edits: Vec<FileEdit>,
    /// The files that it may change.
    pub reach: Reach,
}

/// A text file before and after an edit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileEdit {
    /// Where it really is.
    pub path: PathBuf,
    /// What the model called it.
    pub name: String,
    /// Absent if it is new.
    pub old: Option<String>,
    /// Absent if it is removed.
    pub new: Option<String>,
}

impl FileEdit {
    /// A file that is removed has `/dev/null` for its new name, as in Git.
    fn diff(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|text| text.as_deref().unwrap_or_default());
        let new_name = if self.new.is_some() { &self.name } else { "/dev/null" };
        let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(old, new);
        diff.unified_diff().header(&self.name, new_name).to_string()
    }
}

/// Which files of a workspace a call may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// None of them.
    Nothing,
    /// This one, by its path from the workspace.
    File(PathBuf),
    /// Any.
    Workspace,
    /// Any of the workspace in which the MCP servers were started.
    ServersWorkspace,
}

/// Whether making a call twice could differ from making it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It only reads.
    None,
    /// It may change something.
    Changes,
}

impl Intent {
    /// A call that changes nothing, as `gate` judges it.
    pub fn reading(gate: &Gate, subject: &str, accesses: &[Access]) -> Self {
        Self::new(subject, Effect::None, gate.judge(accesses), Reach::Nothing)
    }

    /// A call that may change `subject`, and the files in its `reach`, as `gate` judges it.
    pub fn changing(gate: &Gate, subject: &str, accesses: &[Access], reach: Reach) -> Self {
        Self::new(subject, Effect::Changes, gate.judge_change(subject, accesses), reach)
    }

    fn new(subject: &str, effect: Effect, objection: Option<Objection>, reach: Reach) -> Self {
        let subject = subject.to_owned();
        Self { subject, effect, folder: None, objection, diff: None, edits: Vec::new(), reach }
    }

    /// Whether a person will be asked about it.
    pub(crate) fn is_asked(&self) -> bool {
        self.objection.as_ref().is_some_and(|objection| objection.action == Action::Ask)
    }

    /// Attaches `edits` and their diff, for the person who is asked.
    pub(crate) fn show(&mut self, edits: Vec<FileEdit>) {
        self.diff = edits.iter().map(FileEdit::diff).reduce(|all, next| all + &next);
        self.edits = edits;
    }
}

/// Why a call has no result of its own.
#[derive(Debug)]
pub enum Stop {
    /// The call was wrong or failed. The model is told this, and can act on it.
    Rejected(String),
    /// The call is not allowed. The model is told, and the run keeps a record.
    Denied(Box<Objection>),
    /// The call stays without a result, and its session cannot go on.
    CutShort(Failure),
    /// The call is allowed, but the supervisor supplies this result and the tool does not run.
    Replaced(Box<ToolResult>),
}

impl Stop {
    /// A denial that no rule can lift.
    pub fn denied(resource: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Denied(Box::new(Objection::deny(resource, reason)))
    }

    /// A failure of the tool itself, which no other arguments would avoid.
    pub(crate) fn tool_failed(cause: impl std::fmt::Display) -> Self {
        Self::Rejected(format!("The tool failed: {cause}."))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::CutShort(failure)
    }
}

impl From<BadPath> for Stop {
    fn from(error: BadPath) -> Self {
        Self::Rejected(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Stop {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::tool_failed(error)
    }
}

impl<'a> Context<'a> {
    /// `can_edit` says whether the agent holds a tool that changes files. Without one, its commands
    /// cannot write either.
    pub fn new(
        gate: &'a Arc<Gate>,
        supervisor: &'a dyn Supervisor,
        cap: Cap,
        can_edit: bool,
        skills: Skills<'a>,
    ) -> Self {
        Self { gate, supervisor, cap, can_edit, skills }
    }

    /// Does `work`, which changes nothing, on another thread and within a time limit.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gate) -> Result<T, Stop> + Send + 'static,
    ) -> Result<T, Stop> {
        let gate = self.gate.clone();
        let task = tokio::task::spawn_blocking(move || work(&gate));
        match tokio::time::timeout(MAX_READ_TIME, task).await {
            Ok(done) => done?,
            Err(_) => Err(Stop::tool_failed(format!("it took longer than {MAX_READ_TIME:?}"))),
        }
    }
}
