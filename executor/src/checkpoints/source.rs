//! The store of a run, and the folders that it tracks. Nothing is opened until it is needed.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};
use zuno_schema::RunId;
use zuno_schema::event::{FailureKind, Instance, ObjectId, Outcome};
use zuno_tools::checkpoint::{Pulse, Store, Tracker};
use zuno_tools::{Git, Workspace};

use super::site::{Origin, Site};
use crate::offload;
use crate::recorder::Recorder;

/// The name of the checkout of a run that is done in a worktree. Those of instances have numbers.
pub(crate) const RUN_CHECKOUT: &str = "run";

/// Opens the checkpoints of `run`, which has the tree `known` if it has any. This blocks.
pub(crate) fn open_store(
    runs: Option<&Path>,
    run: &RunId,
    workspace: &Path,
    git: Git,
    known: Option<&ObjectId>,
) -> io::Result<Arc<Store>> {
    let runs = runs.ok_or_else(|| io::Error::other("the run has no folder on this machine"))?;
    let folder = runs.join(run.as_str()).join(zuno_tools::checkpoint::FOLDER);
    Store::open(&folder, workspace, git, known).map(Arc::new)
}

/// Whether the work was stopped rather than finished. Its checkout must then be kept, since it may
/// hold changes that no checkpoint has.
pub(crate) fn needs_its_checkout(outcome: &Outcome) -> bool {
    outcome.error.as_ref().is_some_and(|error| {
        use FailureKind::*;
        matches!(error.kind, Interrupted | Budget | Journal | Uncertain | Waiting | Worktree)
    })
}

/// Whether a resume would continue work that ended with `outcome`, instead of failing the same way.
fn can_go_on(outcome: &Outcome) -> bool {
    use FailureKind::*;
    let is_final = |kind| matches!(kind, Conflict | Assertion | Exhausted | Rejected);
    outcome.error.as_ref().is_some_and(|error| !is_final(error.kind))
}

pub(crate) struct Checkpoints {
    /// The user's own workspace, even if the run works in a checkout.
    pub workspace: Arc<Workspace>,
    runs: Option<PathBuf>,
    store: tokio::sync::OnceCell<Arc<Store>>,
    /// Whether side effects in the user's own workspace get checkpoints.
    pub(super) is_on: bool,
    /// Whether the checkpoint after a side effect comes before the record of its end. On one disk it
    /// follows, so that a kill during it leaves nothing uncertain.
    pub precede_ends: bool,
    /// The run's own folder.
    pub own: Rc<Site>,
    /// The worktrees that are at work, by their workspaces.
    worktrees: RefCell<HashMap<PathBuf, Rc<Site>>>,
    pulse: OnceCell<Option<Pulse>>,
    /// How many of the run's changes are in a pack.
    pub(super) packed: Cell<usize>,
    has_dropped_files: Cell<bool>,
    /// Whether the run's own checkout outlasts this process.
    pub keeps_own: Cell<bool>,
    stop: CancellationToken,
    _stop_git: DropGuard,
}

impl Checkpoints {
    /// For a run in `workspace`, whose journal is in the folder `runs`.
    pub(crate) fn new(workspace: Arc<Workspace>, runs: Option<PathBuf>, is_on: bool) -> Self {
        let (root, stop) = (workspace.root().to_owned(), CancellationToken::new());
        Self {
            own: Rc::new(Site::new(None, root, Origin::Workspace(workspace.hidden_paths()), None)),
            workspace,
            runs,
            store: Default::default(),
            is_on,
            precede_ends: false,
            worktrees: RefCell::default(),
            pulse: OnceCell::new(),
            packed: Cell::new(0),
            has_dropped_files: Cell::new(false),
            keeps_own: Cell::new(true),
            _stop_git: stop.clone().drop_guard(),
            stop,
        }
    }

    /// Does `work` with the store, on another thread.
    pub(crate) async fn with_store<T: Send + 'static>(
        &self,
        run: &RunId,
        known: Option<ObjectId>,
        work: impl FnOnce(&Arc<Store>) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let open = || {
            let (workspace, runs) = (self.workspace.clone(), self.runs.clone());
            let (run, stop) = (run.clone(), self.stop.clone());
            offload::blocking(move || {
                let git = workspace.git()?.until(stop);
                open_store(runs.as_deref(), &run, workspace.root(), git, known.as_ref())
            })
        };
        let store = self.store.get_or_try_init(open).await?.clone();
        offload::blocking(move || work(&store)).await
    }

    /// Like `with_store`, but takes the run's id and its latest checkpoint from `recorder`.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        recorder: &Recorder,
        work: impl FnOnce(&Arc<Store>) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (run, known) = {
            let state = recorder.state();
            (state.started.run.clone(), state.files().checkpoint().cloned())
        };
        self.with_store(&run, known, work).await
    }

    /// The folder that tools with `workspace` act on.
    pub(crate) fn site_of(&self, workspace: &Workspace) -> Rc<Site> {
        self.worktrees.borrow().get(workspace.root()).unwrap_or(&self.own).clone()
    }

    /// Makes the checkout at `top` the run's own folder, and returns its workspace.
    pub(crate) async fn move_run(
        &mut self,
        from: PathBuf,
        top: PathBuf,
        tracker: Tracker,
    ) -> Arc<Workspace> {
        let (original, to) = (self.workspace.clone(), top.clone());
        let workspace = offload::blocking(move || Arc::new(original.moved(&from, &to))).await;
        let root = workspace.root().to_owned();
        self.own = Rc::new(Site::new(None, root, Origin::Checkout(top), Some(tracker)));
        workspace
    }

    /// The worktree of `instance`, checked out as its latest checkpoint has it unless it is there.
    pub(crate) async fn enter(
        &self,
        recorder: &Recorder,
        instance: &Instance,
    ) -> io::Result<(Rc<Site>, Arc<Workspace>)> {
        let (name, tree) = name_and_tree(recorder, instance)?;
        let original = self.workspace.clone();
        let check_out = move |store: &Arc<Store>| {
            let top = store.checkout(&name);
            let tracker = store.check_out(&top, &tree)?;
            Ok((Arc::new(original.moved(store.top(), &top)), top, tracker))
        };
        let (workspace, top, tracker) = self.work(recorder, check_out).await?;
        let (root, worktree) = (workspace.root().to_owned(), Some(instance.clone()));
        let site = Rc::new(Site::new(worktree, root.clone(), Origin::Checkout(top), Some(tracker)));
        self.worktrees.borrow_mut().insert(root, site.clone());
        Ok((site, workspace))
    }

    /// Whether the worktree of `instance` is on the disk.
    pub(crate) async fn is_checked_out(&self, recorder: &Recorder, instance: &Instance) -> bool {
        let Ok((name, _)) = name_and_tree(recorder, instance) else { return false };
        self.work(recorder, move |store| Ok(store.checkout(&name).exists())).await.unwrap_or(false)
    }

    /// Ends the use of a worktree. Its checkout stays.
    pub(crate) async fn leave(&self, site: &Site) {
        self.worktrees.borrow_mut().remove(&site.root);
        site.release().await;
    }

    /// Removes the checkout of `instance`. Its checkpoints stay.
    pub(crate) async fn remove(&self, recorder: &Recorder, instance: &Instance) {
        let Ok((name, _)) = name_and_tree(recorder, instance) else { return };
        let remove = move |store: &Arc<Store>| store.remove_checkout(&store.checkout(&name));
        if let Err(error) = self.work(recorder, remove).await {
            recorder.warn(format!("the worktree of `{instance}` could not be removed: {error}"));
        }
    }

    /// Whether to keep the checkout of `site` after work that ended with `outcome`. If not, this
    /// warns that its ignored files are lost. It warns once in a run, since every item of a fan-out
    /// would repeat the warning.
    pub(crate) fn keeps(&self, recorder: &Recorder, site: &Site, outcome: &Outcome) -> bool {
        let ignored = site.ignored.borrow();
        if needs_its_checkout(outcome) || (ignored.is_some() && can_go_on(outcome)) {
            return true;
        }
        if let Some(path) = &*ignored
            && !self.has_dropped_files.replace(true)
        {
            let path = path.display();
            recorder.warn(format!("ignored files in a worktree, such as `{path}`, are not kept"));
        }
        false
    }

    pub(super) async fn start_pulse(&self, recorder: &Recorder) {
        if self.pulse.get().is_none() {
            let pulse = self.work(recorder, |store| store.start_pulse()).await.ok();
            self.pulse.get_or_init(|| pulse);
        }
    }

    /// Kills any call of Git that was given up on, and removes the scratch folders.
    pub(crate) async fn close(self) {
        let Some(store) = self.store.into_inner() else { return };
        self.stop.cancel();
        self.own.release().await;
        offload::blocking(move || drop(store)).await;
    }
}

fn name_and_tree(recorder: &Recorder, instance: &Instance) -> io::Result<(String, ObjectId)> {
    let state = recorder.state();
    let number = state.files().worktree(instance).map(|(number, _)| number.to_string());
    let tree = state.files().folder(&Some(instance.clone())).tree.clone();
    number.zip(tree).ok_or_else(|| io::Error::other("it is not in the journal"))
}
