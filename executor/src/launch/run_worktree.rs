//! A whole run in a private checkout, which leaves a branch.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use zuno_schema::event::*;
use zuno_schema::{RunId, abridge};
use zuno_tools::checkpoint::{Scope, Store, Tracker};
use zuno_tools::{Workspace, files};

use crate::checkpoints::{Checkpoints, RUN_CHECKOUT};
use crate::journal::JOURNAL_FILE;
use crate::listing;
use crate::recorder::Recorder;
use crate::run::Run;
use crate::state::RunState;

/// Where a run works.
#[derive(Clone)]
pub(super) enum Workplace {
    Workspace,
    NewWorktree,
    Worktree(Latest),
}

/// How far a run in a worktree has come.
#[derive(Clone)]
pub(super) struct Latest {
    /// Its latest checkpoint.
    tree: ObjectId,
    /// The commit that its branch is at.
    commit: ObjectId,
}

impl Workplace {
    pub(super) fn of(state: &RunState) -> Self {
        let Some(first) = &state.started.worktree else { return Self::Workspace };
        let tree = state.files().checkpoint().unwrap_or(&first.base);
        let commit = state.files().branch().map_or(&first.commit, |branch| &branch.commit);
        Self::Worktree(Latest { tree: tree.clone(), commit: commit.clone() })
    }
}

/// The folder of a new run while it is being set up. Dropping this removes the folder, unless the
/// run's journal has been created in it.
#[derive(Default)]
pub(super) struct UnstartedFolder {
    pub folder: Option<PathBuf>,
    /// Held while the worktree is checked out, so that the removal waits for that. Git is killed
    /// before then, so the wait is short.
    filling: Arc<Mutex<()>>,
}

impl Drop for UnstartedFolder {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder
            && !folder.join(JOURNAL_FILE).exists()
        {
            let _idle = self.filling.lock();
            let _ = files::remove_tree(folder);
        }
    }
}

/// Checks out the worktree of a new run.
pub(super) async fn create(
    checkpoints: &mut Checkpoints,
    workspace: &Workspace,
    run: &RunId,
    unstarted: &UnstartedFolder,
) -> io::Result<(Arc<Workspace>, RunWorktree)> {
    let (hidden, id, filling) = (workspace.hidden_paths(), run.clone(), unstarted.filling.clone());
    let create = move |store: &Arc<Store>| {
        let _filling = filling.lock();
        if !store.has_repository() {
            return Err(io::Error::other(
                "a branch needs a repository, and the folder is in none, or in one that ignores it",
            ));
        }
        let mut original = Tracker::of_workspace(store.clone(), &hidden, None)?;
        let base = original.scan(&Scope::AllBut(Vec::new()), None)?.tree;
        let top = store.checkout(RUN_CHECKOUT);
        let tracker = store.check_out(&top, &base)?;
        let worktree = store.start_run(&top, base, store.branch_name(&id)?)?;
        Ok((store.top().to_owned(), top, tracker, worktree))
    };
    let (from, top, tracker, worktree) = checkpoints.with_store(run, None, create).await?;
    Ok((checkpoints.move_run(from, top, tracker).await, worktree))
}

/// Goes on in the worktree of an earlier run, which is checked out again unless it is still there.
pub(super) async fn reopen(
    checkpoints: &mut Checkpoints,
    run: &RunId,
    Latest { tree, commit }: Latest,
) -> io::Result<Arc<Workspace>> {
    let (id, known) = (run.clone(), Some(tree.clone()));
    let reopen = move |store: &Arc<Store>| {
        let top = store.checkout(RUN_CHECKOUT);
        let is_new = !top.exists();
        let tracker = store.check_out(&top, &tree)?;
        if is_new && let Some(commit) = store.known_commit(&commit)? {
            store.switch(&top, &Branch::new(store.branch_name(&id)?, commit))?;
        }
        Ok((store.top().to_owned(), top, tracker))
    };
    let (from, top, tracker) = checkpoints.with_store(run, known, reopen).await?;
    Ok(checkpoints.move_run(from, top, tracker).await)
}

/// Commits what the run has changed to its branch, if it works in a worktree.
pub(super) async fn update_branch(run: &Run<'_>) -> Result<(), Failure> {
    let checkpoints = &run.tools.checkpoints;
    let start = run.state().started.worktree.clone();
    let (Some(top), Some(start), Workplace::Worktree(last)) =
        (checkpoints.own.checkout().cloned(), start, Workplace::of(&run.state()))
    else {
        return Ok(());
    };
    let (id, earlier, message) = {
        let state = run.state();
        (state.started.run.clone(), state.files().branch().cloned(), message(&state))
    };
    let update = async {
        let now = checkpoints.take_whole(run.recorder, &checkpoints.own, None).await?;
        let whole = [start.base.clone(), now];
        let mut steps = run.state().files().own_steps();
        steps.push(whole.clone());
        let commit = move |store: &Arc<Store>| {
            let commit = store.commit_changes(&top, &start, &steps, &last.commit, &message)?;
            let (name, mut branch) = (store.branch_name(&id)?, None);
            if commit != last.commit {
                branch = Some(store.set_branch(&name, &commit, earlier.as_ref())?);
            }
            let warnings = BranchWarnings {
                other_branches: store.save_other_branches(&top, &name, &last.commit)?,
                discarded: store.discarded(&start, &whole[1])?,
                unfiltered: store.unfiltered(&top, &whole)?,
            };
            Ok((branch, warnings))
        };
        checkpoints.work(run.recorder, commit).await
    };
    let (branch, warnings) = update.await.map_err(|error| {
        let message = format!("the run's changes cannot be committed to a branch: {error}");
        FailureKind::Worktree.because(message).advising("they are kept; mend that, then resume")
    })?;
    warnings.warn(run.recorder);
    if let Some(mut branch) = branch {
        branch.discards_uncommitted = !warnings.discarded.is_empty();
        run.recorder.record_small(None, Event::BranchUpdated(branch));
    }
    Ok(())
}

/// What a person should know before they take a run's branch or its patch.
struct BranchWarnings {
    other_branches: Vec<Branch>,
    discarded: Vec<PathBuf>,
    unfiltered: Vec<PathBuf>,
}

impl BranchWarnings {
    fn warn(&self, recorder: &Recorder) {
        if !self.other_branches.is_empty() {
            let names = self.other_branches.iter().map(|other| &other.name);
            recorder.warn(format!(
                "commands left commits outside the run's branch, which are now on {}",
                listing::first_of(names, listing::FEW)
            ));
        }
        if !self.discarded.is_empty() {
            recorder.warn(format!(
                "the run discarded its copy of your uncommitted changes to {}, so applying its patch \
                 would discard yours",
                listing::paths(&self.discarded, listing::FEW)
            ));
        }
        if !self.unfiltered.is_empty() {
            recorder.warn(format!(
                "the branch has {} without the filter that `.gitattributes` asks for; commit that \
                 again before you merge or push",
                listing::paths(&self.unfiltered, listing::FEW)
            ));
        }
    }
}

fn message(state: &RunState) -> String {
    let started = &state.started;
    let subject = match &started.target {
        Target::Agent => abridge(started.input.text().trim().lines().next().unwrap_or_default()),
        Target::Workflow(name) => format!("Run the workflow {name}"),
        Target::Council(name) => format!("Run the council {name}"),
    };
    format!("{subject}\n\nMade by zuno in run {}.", started.run)
}
