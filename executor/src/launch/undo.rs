//! Takes a run's changes out of its workspace, or brings back those that were taken out last.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use zuno_providers::credentials::References;
use zuno_schema::RunId;
use zuno_schema::config::SandboxMode;
use zuno_schema::event::{ChangedFile, Event, Purpose};
use zuno_schema::plan::Sandbox;
use zuno_tools::Workspace;
use zuno_tools::checkpoint::{Difference, Step, Store};

use super::preflight::surroundings;
use super::resume::{TakenOver, take_over};
use super::seams::Launch;
use crate::checkpoints::{Checkpoints, Rewritten};
use crate::journal::JOURNAL_FILE;
use crate::listing;
use crate::recorder::Recorder;
use crate::refusal::Refusal;
use crate::state::{Files, NoSelection, RunState};

/// Which changes an undo is about.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// Those of the run, or of its node or session of this name. If all are out, they come back.
    Named(Option<&'a str>),
    /// Those of the latest turn that still has any.
    LatestTurn,
    /// Those that were taken out last. They come back.
    LatestUndo,
}

/// What an undo has done.
#[non_exhaustive]
pub struct Undone {
    /// Whether it took back an earlier undo, and so brought changes back.
    pub is_redo: bool,
    /// What it did to each file.
    pub files: Vec<ChangedFile>,
    /// What else a person should know.
    pub warnings: Vec<String>,
}

/// Why an undo has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UndoError {
    /// The run cannot be taken over.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run worked in a worktree.
    #[error("the run worked in a worktree, and changed nothing in its workspace")]
    OnBranch(Option<String>),
    /// No change is on the record.
    #[error("there is no change to undo")]
    NoChange,
    /// The name means the changes of several worktrees.
    #[error(transparent)]
    NoSelection(#[from] NoSelection),
    /// The changes were made in the worktree of this instance, which was merged as a whole.
    #[error("those changes were merged with all others of `{0}`")]
    Merged(String),
    /// The changes are in the worktree of this instance.
    #[error("the changes of `{0}` were never merged into the workspace")]
    NotMerged(String),
    /// Some of the changes may be those of this other node or session.
    #[error("commands of `{0}` ran at the same time, so their changes cannot be told apart")]
    Shared(String),
    /// These files have later edits.
    #[error("that would lose later edits")]
    Conflicts(Vec<PathBuf>),
    /// The run was imported, and its changes include this guarded path.
    #[error("the run was imported, and its changes include `{}`, which is guarded", .0.display())]
    Guarded(PathBuf),
    /// The checkpoints or the files cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Undoes or redoes `extent`. This blocks, so the caller gives it a thread of its own.
pub(crate) async fn undo(
    launch: Launch,
    run: &RunId,
    extent: Extent<'_>,
) -> Result<Undone, UndoError> {
    let seams = &launch.seams;
    let TakenOver { journal, replayed, plan, earlier_plans } = take_over(&*seams.store, run)?;
    let state = replayed.state;
    if state.started.worktree.is_some() {
        return Err(UndoError::OnBranch(state.files().branch().map(|branch| branch.name.clone())));
    }
    if state.files().checkpoint().is_none() {
        return Err(UndoError::NoChange);
    }
    let root = PathBuf::from(&state.started.workspace);
    let references = References::new(&seams.environment, &root);
    let around = surroundings(seams, run, references, earlier_plans.iter().chain([&plan]));
    let (mask, runs) = (around.mask.clone(), around.journals.clone());
    let open =
        |sandbox| Workspace::open(root.clone(), sandbox, around.clone(), seams.runner.clone());
    let checkpoints = Checkpoints::new(open(&plan.sandbox).into(), runs, true);
    let without_grants = Sandbox {
        mode: SandboxMode::WorkspaceWrite,
        writable_roots: Default::default(),
        readable_paths: Default::default(),
        ..plan.sandbox.clone()
    };
    check_import(&checkpoints, &state, open(&without_grants)).await?;

    let location = seams.store.location(run, JOURNAL_FILE);
    let recorder =
        Recorder::take_over(launch.recording(journal, location, replayed.values, mask)?, state);
    recorder.record_small(None, Event::UndoRequested);
    let done = rewrite(&checkpoints, &recorder, extent).await;
    checkpoints.close().await;
    let warnings = recorder.close().await.warnings;
    done.map(|(purpose, files)| Undone {
        is_redo: matches!(purpose, Purpose::Redo(_)),
        files,
        warnings,
    })
}

/// Refuses to undo an imported run that lists a change to a path that the file tools may not write
/// in `guarded`. Its journal and its plan come from another machine, and are not trusted.
async fn check_import(
    checkpoints: &Checkpoints,
    state: &RunState,
    guarded: Workspace,
) -> Result<(), UndoError> {
    let files = state.files();
    let mut steps = files.own_steps();
    steps.extend(files.unfinished_rewrites());
    let find = move |store: &Arc<Store>| {
        let paths =
            if store.last_alive().is_some() { Vec::new() } else { store.paths_of(&steps)? };
        Ok(paths.into_iter().find(|path| guarded.guards(path)))
    };
    match checkpoints.with_store(&state.started.run, files.checkpoint().cloned(), find).await? {
        Some(path) => Err(UndoError::Guarded(path)),
        None => Ok(()),
    }
}

async fn rewrite(
    checkpoints: &Checkpoints,
    recorder: &Recorder,
    extent: Extent<'_>,
) -> Result<(Purpose, Vec<ChangedFile>), UndoError> {
    let cut_off = recorder.state().files().folder(&None).rewrite.clone();
    checkpoints.recover(recorder, &checkpoints.own).await?;
    checkpoints.pack(recorder).await;
    // Whoever repeats an undo that was killed wants it finished, and not taken back.
    if let Some(undo) = cut_off.filter(|rewrite| !matches!(rewrite.purpose, Purpose::Merge(_))) {
        // The journal lists only the first of its files.
        let step = undo.change.trees();
        let files = checkpoints.work(recorder, move |store| store.differences(&step)).await?;
        return Ok((undo.purpose, files.iter().map(Difference::to_changed_file).collect()));
    }
    let (purpose, steps) = choose(&recorder.state(), extent)?;
    let site = &checkpoints.own;
    match checkpoints.rewrite(recorder, site, steps, purpose.clone(), Vec::new()).await? {
        Rewritten::Done(files) => {
            warn_of_moved_files(recorder, &purpose);
            Ok((purpose, files))
        }
        Rewritten::Conflicts(files) => Err(UndoError::Conflicts(files)),
    }
}

/// An ignored file that a command renamed or packed looks new, so the undo has deleted it.
fn warn_of_moved_files(recorder: &Recorder, purpose: &Purpose) {
    let Purpose::Undo(numbers) = purpose else { return };
    let removed = {
        let state = recorder.state();
        let changes = numbers.iter().map(|number| &state.files().changes()[*number].change);
        Vec::from_iter(changes.flat_map(|change| change.removed_ignored.clone()))
    };
    if !removed.is_empty() {
        recorder.warn(format!(
            "the run also removed {}, which Git ignores; if it was moved to a file that this undo \
             deleted, only bringing the changes back restores it",
            listing::first_of(removed.iter(), listing::FEW)
        ));
    }
}

/// The changes that are to be taken out, backwards, or those that are to come back.
fn choose(state: &RunState, extent: Extent<'_>) -> Result<(Purpose, Vec<Step>), UndoError> {
    let files = state.files();
    let name = if let Extent::Named(name) = extent { name } else { None };
    let mut numbers = files.select(name)?;
    check_separable(files, &numbers, name)?;
    let undone_at = |number: &usize| files.changes()[*number].undone_at;
    let is_redo = match extent {
        Extent::Named(_) => numbers.iter().all(|number| undone_at(number).is_some()),
        Extent::LatestTurn => false,
        Extent::LatestUndo => true,
    };
    if is_redo {
        let latest = numbers.iter().filter_map(undone_at).max().ok_or(UndoError::NoChange)?;
        numbers.retain(|number| undone_at(number) == Some(latest));
        return Ok((Purpose::Redo(numbers.clone()), files.steps(&numbers)));
    }
    numbers.retain(|number| undone_at(number).is_none());
    if let Extent::LatestTurn = extent {
        let turn = |number: &usize| files.changes()[*number].turn;
        let latest = numbers.iter().map(turn).max().ok_or(UndoError::NoChange)?;
        numbers.retain(|number| turn(number) == latest);
    }
    let backwards = files.steps(&numbers).into_iter().rev();
    let steps = backwards.map(|[before, after]| [after, before]).collect();
    Ok((Purpose::Undo(numbers), steps))
}

fn check_separable(files: &Files, numbers: &[usize], name: Option<&str>) -> Result<(), UndoError> {
    let Some(name) = name else { return Ok(()) };
    for recorded in numbers.iter().map(|number| &files.changes()[*number]) {
        if let Some(instance) = &recorded.worktree {
            return Err(match files.worktree(instance) {
                Some((_, worktree)) if worktree.is_merged => {
                    UndoError::Merged(instance.to_string())
                }
                _ => UndoError::NotMerged(instance.to_string()),
            });
        }
        if let Some(other) = recorded.change.by.iter().find(|author| !author.is_under(name)) {
            return Err(UndoError::Shared(other.to_string()));
        }
    }
    Ok(())
}
