//! The folder that tools work in, and what they may do around it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use zuno_schema::config::SandboxMode;
use zuno_schema::mask::Mask;
use zuno_schema::{Environment, plan};

use crate::git::Git;
use crate::runner::CommandRunner;
use crate::sandbox::policy::{CheckoutMapping, Machine, Reason};
use crate::sandbox::undo::Change;
use crate::sandbox::{Confinement, Sandbox, Unavailable, hints};

/// No rule lets a file tool write below a folder with one of these names.
const RESERVED_NAMES: [&str; 2] = [".git", ".zuno"];

/// What a workspace has to know of its run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Surroundings {
    /// zuno's own variables.
    pub environment: Environment,
    /// Those that a command or an MCP server inherits.
    pub inherited: Vec<(OsString, OsString)>,
    /// Applied to a tool's output before that is cut.
    pub mask: Arc<Mask>,
    /// The files that hold the plan's credentials. They are hidden.
    pub credential_files: Vec<PathBuf>,
    /// The folder of runs. It is hidden and protected.
    pub journals: Option<PathBuf>,
    /// The commands' `TMPDIR`. Default: a folder that is removed with the workspace.
    pub scratch: Option<PathBuf>,
}

/// A folder, with a plan's sandbox settings applied to this machine.
pub struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) inherited: Vec<(OsString, OsString)>,
    pub(crate) mask: Arc<Mask>,
    pub(crate) sandbox: Sandbox,
    pub(crate) runner: Arc<dyn CommandRunner>,
    /// Held from reading a file until it is replaced, so that two edits of it both count.
    pub(crate) writing: Mutex<()>,
    /// For a workspace in a private checkout, the user's own workspace and how paths map between
    /// the two.
    original: Option<(Arc<Self>, CheckoutMapping)>,
}

impl Workspace {
    /// `root` must be canonical. This follows links, so it blocks.
    pub fn open(
        root: PathBuf,
        settings: &plan::Sandbox,
        surroundings: Surroundings,
        runner: Arc<dyn CommandRunner>,
    ) -> Self {
        let Surroundings { environment, inherited, mask, credential_files, journals, scratch } =
            surroundings;
        let machine = Machine {
            workspace: &root,
            environment: &environment,
            journals: journals.as_deref(),
            credential_files: &credential_files,
        };
        let own_runner = runner.clone();
        let try_bubblewrap = move |program: &Path| own_runner.can_isolate(program);
        let sandbox = Sandbox::new(
            settings,
            machine,
            scratch.as_deref(),
            runner.can_confine(),
            try_bubblewrap,
        );
        Self {
            root,
            environment,
            inherited,
            mask,
            sandbox,
            runner,
            writing: Mutex::default(),
            original: None,
        }
    }

    /// The same folder under other settings, for the command of one node. This blocks.
    pub fn with_sandbox(&self, settings: &plan::Sandbox, surroundings: Surroundings) -> Self {
        let other = Self::open(self.root.clone(), settings, surroundings, self.runner.clone());
        Self { sandbox: other.sandbox.beside(&self.sandbox), ..other }
    }

    /// The user's workspace in a checkout at `to` of their working tree at `from`. It has the same
    /// guards, and cannot write to the original. This blocks.
    pub fn moved(self: &Arc<Self>, from: &Path, to: &Path) -> Self {
        let original = self.original.as_ref().map_or(self, |(original, _)| original);
        let mapping =
            CheckoutMapping { original: original.root.clone(), from: from.into(), to: to.into() };
        let root = mapping.in_checkout(&original.root).unwrap_or_else(|| to.to_owned());
        Self {
            sandbox: original.sandbox.moved(&mapping, &root, &self.environment),
            root,
            environment: self.environment.clone(),
            inherited: self.inherited.clone(),
            mask: self.mask.clone(),
            runner: self.runner.clone(),
            writing: Mutex::default(),
            original: Some((original.clone(), mapping)),
        }
    }

    /// These settings in the folder of `other`, which may be a checkout. This blocks.
    pub fn in_place_of(self: &Arc<Self>, other: &Self) -> Arc<Self> {
        let Some((_, mapping)) = &other.original else { return self.clone() };
        let moved = self.moved(&mapping.from, &mapping.to);
        Arc::new(Self { sandbox: moved.sandbox.beside(&other.sandbox), ..moved })
    }

    /// The workspace as its user has it, which is this one unless that is in a checkout.
    pub(crate) fn original(&self) -> &Self {
        self.original.as_ref().map_or(self, |(original, _)| original)
    }

    /// Where `path` is for the user, who writes rules with no checkout in mind.
    pub(crate) fn original_path(&self, path: &Path) -> PathBuf {
        let moved = self.original.as_ref().and_then(|(_, mapping)| mapping.in_original(path));
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// The files and folders that no checkpoint may hold.
    pub fn hidden_paths(&self) -> Vec<PathBuf> {
        let policy = &self.sandbox.policy;
        let hidden = policy.hidden.iter().filter(|guarded| {
            guarded.reason == Reason::State || policy.concealment(&guarded.path).is_some()
        });
        hidden.map(|guarded| guarded.path.clone()).collect()
    }

    /// Whether no file tool may write to `path`, which is relative to it.
    pub fn guards(&self, path: &Path) -> bool {
        let path = self.root.join(path);
        self.protection(&path).or_else(|| self.concealment(&path)).is_some()
    }

    /// A warning if commands in a worktree could still write to this folder. This may block.
    pub fn gap_in_isolation(&self) -> Option<String> {
        let is_around = |root: &&PathBuf| self.root.starts_with(root) && **root != self.root;
        let root = self.sandbox.policy.writable.iter().find(is_around)?.display();
        self.sandbox.bubblewrap().is_err().then(|| {
            format!(
                "the writable root `{root}` holds the workspace, so without bubblewrap nothing \
                 keeps a command in a worktree from changing it"
            )
        })
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// This machine's Git. This blocks.
    pub fn git(&self) -> io::Result<Git> {
        let own = [self.root.clone(), self.original().root.clone()];
        Git::find(&self.environment, &[&self.sandbox.policy.writable[..], &own].concat())
    }

    /// What an agent's commands run under, or why `shell` has to be withheld from it.
    pub fn confinement(&self, can_edit: bool) -> Result<Confinement, Unavailable> {
        self.sandbox.confinement(can_edit)
    }

    /// A warning for each grant of the plan that has no effect here.
    pub fn ignored_grants(&self) -> impl Iterator<Item = String> {
        self.sandbox.policy.ignored.iter().map(|path| {
            format!(
                "the sandbox does not grant `{path}`, since it leads through a link in a \
                 writable folder; name the place where it really is"
            )
        })
    }

    /// Undoes what cancelled commands did to protected paths, with a warning for each. This blocks.
    pub fn undo_leftovers(&self) -> Vec<String> {
        let changes = self.sandbox.undo_changes(None);
        let warn =
            |change: &Change| format!("`{}`: {}", self.name_of(&change.path), describe(change));
        changes.iter().map(warn).collect()
    }

    /// Relative to the workspace for a path inside it, and otherwise absolute.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        let name = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
        if name.is_empty() { ".".to_owned() } else { name.into_owned() }
    }

    fn is_unguarded(&self, path: &Path) -> bool {
        self.sandbox.settings.mode == SandboxMode::DangerFullAccess || self.sandbox.is_scratch(path)
    }

    /// Why no rule can allow a file tool to use `path`, which has no links left.
    pub(crate) fn concealment(&self, path: &Path) -> Option<String> {
        let guarded = self.sandbox.policy.concealment(path)?;
        if self.is_unguarded(path) {
            return None;
        }
        let cause = match guarded.reason {
            Reason::Configured => "by `sandbox.hiddenPaths`",
            reason => reason.describe(),
        };
        Some(format!("it is hidden {cause}, unless `sandbox.readablePaths` names it"))
    }

    /// Why no rule can allow writing to `path`, which has no links left.
    pub(crate) fn protection(&self, path: &Path) -> Option<String> {
        if self.sandbox.settings.mode == SandboxMode::ReadOnly {
            return Some("the sandbox mode is `read-only`".to_owned());
        }
        if self.is_unguarded(path) {
            return None;
        }
        let policy = &self.sandbox.policy;
        if let Some(guarded) = policy.protection(path) {
            return Some(format!("it is {}", hints::protection(guarded.reason)));
        }
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        let is_reserved = |name: &&str| {
            relative.iter().any(|part| part.eq_ignore_ascii_case(name))
                && !policy.is_granted_in(name, path)
        };
        let name = RESERVED_NAMES.into_iter().find(is_reserved)?;
        Some(format!("`{name}` is protected, unless `sandbox.writableRoots` names it"))
    }
}

/// What became of a change to a protected path.
pub(crate) fn describe(Change { reason, undone, .. }: &Change) -> String {
    let outcome = match undone {
        Ok(Some(kept)) => format!("The change was undone, and is kept in `{}`", kept.display()),
        Ok(None) => "The change was undone".to_owned(),
        Err(error) => format!("A change could NOT be undone ({error}), so check it by hand"),
    };
    format!("it is {}. {outcome}", hints::protection(*reason))
}
