//! Where an attempt has its files, and how it gets those of the attempt before.

use std::fmt::Display;
use std::path::PathBuf;
use std::{io, slice};

use zuno_batch::Problem;
use zuno_executor::SavedRun;
use zuno_schema::Environment;
use zuno_schema::event::{Event, ObjectId};
use zuno_schema::plan::Sealed;
use zuno_tools::checkpoint::{self, Permissions, Step};

use crate::store::StoredRun;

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
    pub(super) fn open(&self, known: Option<&ObjectId>) -> io::Result<checkpoint::Store> {
        let (folder, environment) = (self.run.join(checkpoint::FOLDER), Environment::of_process());
        checkpoint::Store::open_under(
            &self.plan.sandbox,
            &environment,
            &folder,
            &self.workspace,
            known,
        )
    }

    /// Restores a clone's files to where the `saved` run left them. For a shared folder, only
    /// checks that it has the run's changes. This blocks.
    pub(super) fn restore(&self, saved: &SavedRun, stored: &StoredRun) -> Result<(), Problem> {
        // Changes that no checkpoint holds survive in a shared folder, but not in a clone or a
        // worktree.
        let is_own_folder_lost = self.clone.is_some() || saved.state.started.worktree.is_some();
        let has_lost_changes = saved.records.iter().any(|record| {
            matches!(&record.event, Event::CheckpointFailed { worktree } if worktree.is_some() || is_own_folder_lost)
        });
        if has_lost_changes {
            return Err(Problem::dead_end(
                "a checkpoint of its run failed, so some changes are lost with their worker",
            ));
        }
        let Some(latest) = saved.state.files().checkpoint() else { return Ok(()) };
        let store = self.open(Some(latest)).map_err(cannot_restore)?;
        // A run in a worktree has no first checkpoint here, and checks its files out again by
        // itself.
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
            // Finding any of the changes is enough: a person may have reverted the others on
            // purpose.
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
