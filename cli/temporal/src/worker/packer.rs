//! Packs a run's checkpoints as they are journaled, so that another disk can have its files.

use std::{fs, io};

use zuno_executor::SavedRun;
use zuno_schema::event::{Event, ObjectId};
use zuno_tools::checkpoint::{self, History, Step};

use super::location::Location;
use crate::store::Part;

/// Finds what another disk would lack of the trees that the journal names.
pub(super) struct Packer {
    location: Location,
    store: Option<checkpoint::Store>,
    commit: Option<ObjectId>,
    /// The latest tree that another worker can rebuild from the commit and the packs so far.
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
                    checkpoint.begins.as_ref().is_some_and(|effect| effect.file.is_none());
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
            && self.location.workspace.join(".git").exists()
        {
            let history = store.history(base)?;
            if self.history.as_ref() != Some(&history) {
                parts.push(Part::History(history.clone(), store.pack_history(&history, base)?));
                self.history = Some(history);
            }
        }
        Ok(parts)
    }
}
