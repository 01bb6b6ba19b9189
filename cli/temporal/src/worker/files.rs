//! Carries the files of a run from one disk to another: packs its checkpoints as they are journaled,
//! and lays the latest over a new clone.

use std::fmt::Display;
use std::path::PathBuf;
use std::{fs, io, slice};

use zuno_batch::Problem;
use zuno_executor::SavedRun;
use zuno_schema::Environment;
use zuno_schema::event::{Event, ObjectId};
use zuno_schema::plan::Sealed;
use zuno_tools::checkpoint::{self, History, Permissions, Step};

use crate::store::{Part, StoredRun};

/// Where one attempt has its files.
pub(super) struct Location {
    pub plan: Sealed,
    /// The folder of the run.
    pub run: PathBuf,
    pub workspace: PathBuf,
    /// Present if the workspace is a clone, which was made at this commit.
    pub clone: Option<ObjectId>,
}

impl Location {
    fn open(&self, known: Option<&ObjectId>) -> io::Result<checkpoint::Store> {
        let (folder, environment) = (self.run.join(checkpoint::FOLDER), Environment::of_process());
        checkpoint::Store::open_under(
            &self.plan.sandbox,
            &environment,
            &folder,
            &self.workspace,
            known,
        )
    }

    /// Makes the workspace what the `saved` run has left. A folder must be so already. This blocks.
    pub(super) fn restore(&self, saved: &SavedRun, stored: &StoredRun) -> Result<(), Problem> {
        let files = saved.state.files();
        if self.clone.is_some() && files.has_gaps() {
            let problem =
                Problem::new("a checkpoint of its run failed, so no new clone can get its changes");
            return Err(problem.advising("start a new batch for this target"));
        }
        let Some(latest) = files.checkpoint() else { return Ok(()) };
        let store = self.open(Some(latest)).map_err(cannot_restore)?;
        // A run in a worktree has none, and checks its files out again by itself.
        if let Some(first) = first_checkpoint(saved).filter(|first| *first != latest) {
            self.restore_files(&store, [first.clone(), latest.clone()])?;
        }
        if let Some(history) = &stored.history {
            store.restore_history(history, &stored.history_pack).map_err(cannot_restore)?;
        }
        Ok(())
    }

    fn restore_files(&self, store: &checkpoint::Store, step: Step) -> Result<(), Problem> {
        let change =
            store.prepare(&self.workspace, slice::from_ref(&step)).map_err(cannot_restore)?;
        if self.clone.is_none() {
            // A person may have taken some of them back, and that must stand.
            if change.differences.len() < store.differences(&step).map_err(cannot_restore)?.len() {
                return Ok(());
            }
            let problem = Problem::new("its folder has none of the changes that its run has made");
            return Err(problem.advising(
                "a folder must be the same one on every worker; list a Git URL instead",
            ));
        }
        if let Some(path) = change.conflicts.first() {
            return Err(cannot_restore(format!("`{}` differs in a new clone", path.display())));
        }
        store.apply(&self.workspace, &change, Permissions::Present).map_err(cannot_restore)
    }
}

fn cannot_restore(cause: impl Display) -> Problem {
    Problem::new(format!("cannot restore its files from the store: {cause}"))
}

fn first_checkpoint(saved: &SavedRun) -> Option<&ObjectId> {
    if saved.state.started.worktree.is_some() {
        return None;
    }
    saved.records.iter().find_map(|record| match &record.event {
        Event::Checkpoint(checkpoint) if checkpoint.worktree.is_none() => Some(&checkpoint.tree),
        _ => None,
    })
}

/// Finds what another disk would lack of the trees that the journal names.
pub(super) struct Packer {
    location: Location,
    store: Option<checkpoint::Store>,
    commit: Option<ObjectId>,
    /// A tree that another disk has whole, from the commit and the packs so far.
    reached: Option<ObjectId>,
    new_trees: Vec<ObjectId>,
    new_changes: Vec<Step>,
    has_run_a_command: bool,
    may_have_committed: bool,
    history: Option<History>,
}

impl Packer {
    pub(super) fn new(location: Location, earlier: Option<&SavedRun>) -> Self {
        let commit = earlier.and_then(|saved| saved.state.started.commit.clone()?.try_into().ok());
        Self {
            commit: location.clone.clone().or(commit),
            reached: earlier.and_then(|saved| saved.state.files().checkpoint().cloned()),
            location,
            store: None,
            new_trees: Vec::new(),
            new_changes: Vec::new(),
            has_run_a_command: false,
            may_have_committed: false,
            history: None,
        }
    }

    pub(super) fn note(&mut self, event: &Event) {
        match event {
            Event::RunStarted(started) => {
                if self.commit.is_none() {
                    self.commit = started.commit.clone().and_then(|commit| commit.try_into().ok());
                }
                self.new_trees
                    .extend(started.worktree.iter().map(|worktree| worktree.base.clone()));
            }
            Event::Checkpoint(checkpoint) => {
                self.new_trees.push(checkpoint.tree.clone());
                self.new_changes.extend(checkpoint.change.iter().map(|change| change.trees()));
                self.has_run_a_command |=
                    checkpoint.begins.as_ref().is_some_and(|it| it.file.is_none());
                self.may_have_committed |= self.has_run_a_command && !checkpoint.ends.is_empty();
            }
            Event::WorktreeOpened(opened) => self.new_trees.push(opened.detail.base.clone()),
            Event::RewriteStarted(rewrite) => self.new_changes.push(rewrite.change.trees()),
            Event::BranchUpdated(_) => self.may_have_committed = true,
            _ => {}
        }
    }

    /// All that is new since the last call. This blocks.
    pub(super) fn pack(&mut self) -> io::Result<Vec<Part>> {
        let (mut parts, mut steps) = (Vec::new(), std::mem::take(&mut self.new_changes));
        let store = match (&mut self.store, self.new_trees.first().or(self.reached.as_ref())) {
            (Some(store), _) => store,
            (unopened, Some(known)) => unopened.insert(self.location.open(Some(known))?),
            (None, None) => return Ok(parts),
        };
        for tree in self.new_trees.drain(..) {
            let before = match (self.reached.replace(tree.clone()), &self.commit) {
                (Some(reached), _) => reached,
                (None, Some(commit)) => store.workspace_in(commit)?,
                (None, None) => store.empty_tree().clone(),
            };
            if before != tree {
                steps.push([before, tree]);
            }
        }
        if !steps.is_empty() {
            for name in store.pack(&steps)? {
                let name = format!("{}/{name}", checkpoint::FOLDER);
                let content = fs::read(self.location.run.join(&name))?;
                parts.push(Part::File(name, content));
            }
        }
        // A command may have left no repository, and then there is no history to carry.
        if std::mem::take(&mut self.may_have_committed)
            && let Some(base) = &self.location.clone
            && let Ok(history) = store.history(base)
            && self.history.as_ref() != Some(&history)
        {
            parts.push(Part::History(history.clone(), store.pack_history(&history, base)?));
            self.history = Some(history);
        }
        Ok(parts)
    }
}
