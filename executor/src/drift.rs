//! How a workspace differs from what an earlier run left there. Everything here blocks.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use zuno_schema::event::{Instance, ObjectId};
use zuno_tools::checkpoint::{Scope, Step, Store, Tracker};
use zuno_tools::{Workspace, files};

use crate::checkpoints::open_store;
use crate::listing;
use crate::state::{Files, RecordedChange, RunState};

pub(crate) struct Drift<'a> {
    earlier: &'a RunState,
    workspace: &'a Workspace,
    runs: Option<&'a Path>,
    /// Absent if the run took no checkpoint, or that cannot be compared.
    known: Option<Known>,
}

struct Known {
    store: Arc<Store>,
    /// From the run's last checkpoint to the files as they are now.
    since: Step,
    /// The files that differ in that step.
    changed: BTreeSet<PathBuf>,
    /// The files whose changes were undone, or that are deleted or back as they were before the
    /// run.
    reset: BTreeSet<PathBuf>,
}

impl Known {
    fn new(store: Arc<Store>, files: &Files, root: &Path, since: Step) -> io::Result<Self> {
        let changed = BTreeSet::from_iter(store.paths_of(std::slice::from_ref(&since))?);
        let undone = files.changes().iter().filter(|recorded| recorded.undone_at.is_some());
        let undone = Vec::from_iter(undone.map(|recorded| recorded.change.trees()));
        let mut reset = BTreeSet::from_iter(store.paths_of(&undone)?);
        if !changed.is_empty() {
            let again = store.prepare(root, &files.own_steps())?;
            reset.extend(again.differences.iter().map(|file| file.path().to_owned()));
            reset.extend(
                changed.iter().filter(|path| root.join(path).symlink_metadata().is_err()).cloned(),
            );
        }
        Ok(Self { store, since, changed, reset })
    }
}

impl<'a> Drift<'a> {
    /// `runs` is the folder of the journals.
    pub(crate) fn since(
        earlier: &'a RunState,
        workspace: &'a Workspace,
        runs: Option<&'a Path>,
    ) -> Self {
        let compare = |last: &ObjectId| -> io::Result<Known> {
            let (run, git) = (&earlier.started.run, workspace.git()?);
            let store = open_store(runs, run, workspace.root(), git, Some(last))?;
            let mut tracker =
                Tracker::of_workspace(store.clone(), &workspace.hidden_paths(), Some(last))?;
            let now = tracker.scan(&Scope::AllBut(Vec::new()), None)?.tree;
            Known::new(store, earlier.files(), workspace.root(), [last.clone(), now])
        };
        let known = earlier.files().checkpoint().and_then(|last| compare(last).ok());
        Self { earlier, workspace, runs, known }
    }

    /// What has changed, if anything has. The workspace is at `commit`.
    pub(crate) fn describe(&self, commit: Option<&str>) -> Option<String> {
        let Some(Known { changed, .. }) = &self.known else { return self.guess(commit) };
        let files = listing::paths(changed, 1);
        (!changed.is_empty()).then(|| format!("in {files}"))
    }

    /// A run that only read has no checkpoint, so this goes by commits and by the times of files.
    fn guess(&self, commit: Option<&str>) -> Option<String> {
        let (started, root) = (&self.earlier.started, self.workspace.root());
        if Path::new(&started.workspace) != root {
            return Some(format!("it ran in `{}`", started.workspace));
        }
        if let Some(was) = started.commit.as_deref().filter(|was| Some(*was) != commit) {
            return Some(format!("it ran at commit {was}"));
        }
        let ended = Duration::try_from(self.earlier.last_time.as_duration()).unwrap_or_default();
        let (git, journals) = (self.workspace.git().ok(), self.runs.map(Path::to_owned));
        let changed = files::changed_since(root, git.as_ref(), journals, UNIX_EPOCH + ended)?;
        Some(format!("`{}` is newer", changed.display()))
    }

    /// Whether the workspace lacks edits that `node` made, so that its result would be untrue.
    pub(crate) fn lacks_edits_of(&self, node: &Instance) -> bool {
        let (files, name) = (self.earlier.files(), node.to_string());
        let is_own = |recorded: &&RecordedChange| {
            recorded.change.by.iter().any(|author| author.is_under(&name))
        };
        let own = Vec::from_iter(files.changes().iter().filter(is_own));
        if own.is_empty() {
            return false;
        }
        if files.unmerged().any(|(isolated, _)| node.belongs_to(isolated)) {
            return true;
        }
        let Some(Known { store, since, changed, reset }) = &self.known else { return true };
        if changed.is_empty() && reset.is_empty() {
            return false;
        }
        let steps = Vec::from_iter(own.iter().map(|recorded| recorded.change.trees()));
        let Ok(again) = store.prepare(self.workspace.root(), &steps) else { return true };
        // An edit that a later node of the same run reverted does not count as missing.
        let mut missing = again.differences.iter().map(|file| file.path());
        if missing.any(|path| changed.contains(path) || reset.contains(path)) {
            return true;
        }
        again.conflicts.iter().any(|path| {
            reset.contains(path)
                || (changed.contains(path) && store.takes_back(since, &steps, path).unwrap_or(true))
        })
    }
}
