//! The checkpoints before and after a side effect.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use zuno_schema::event::{Author, Change, Checkpoint, Editing, Event, ObjectId};
use zuno_tools::Workspace;
use zuno_tools::checkpoint::{Difference, LeftOut, Scanned, Scope, Store};

use super::site::{Claim, Site};
use super::source::Checkpoints;
use crate::cancel::Cancel;
use crate::recorder::{Recorder, Warning};
use crate::{listing, offload};

/// A side effect that has begun.
pub(crate) struct Effect {
    pub workspace: Arc<Workspace>,
    pub by: Author,
    _claim: Claim,
}

/// Which checkpoint is wanted.
pub(super) struct Wanted {
    pub scope: Scope,
    /// Whose changes it finds.
    pub by: Vec<Author>,
    /// Files that were modified after this time are not attributed to `by`.
    pub until: Option<SystemTime>,
}

impl Checkpoints {
    /// Takes the checkpoint before `by` changes `file`, or any file if that is `None`. If no
    /// checkpoint can be taken, the side effect still goes ahead.
    pub(crate) async fn begin(
        &self,
        recorder: &Recorder,
        workspace: &Arc<Workspace>,
        by: Author,
        file: Option<PathBuf>,
    ) -> Effect {
        let site = self.site_of(workspace);
        let claim = site.claim(Vec::from_iter(file.clone())).await;
        if (self.is_on || site.checkout().is_some()) && !site.has_failed.get() {
            let asked = Instant::now();
            let _lock = site.scan_lock.lock().await;
            let name = file.as_ref().map(|file| file.to_string_lossy().into_owned());
            let taken = match file {
                None if site.was_scanned_since(asked) => latest(recorder, &site),
                file => {
                    let mut wanted = of_commands(recorder, &site);
                    wanted.scope = file.map_or(wanted.scope, |file| Scope::Files(vec![file]));
                    self.take(recorder, &site, wanted).await
                }
            };
            if taken.is_ok() {
                self.start_pulse(recorder).await;
            }
            record(recorder, &site, taken, |checkpoint| {
                checkpoint.begins = Some(Editing::new(by.clone(), name));
            });
        }
        Effect { workspace: workspace.clone(), by, _claim: claim }
    }

    /// Takes the checkpoint after the side effect of `by` in `workspace`, if that has begun.
    pub(crate) async fn end(
        &self,
        recorder: &Recorder,
        workspace: &Arc<Workspace>,
        by: &Author,
        cancel: &Cancel,
    ) {
        let site = &self.site_of(workspace);
        if cancel.check().is_err() {
            // Restore the protected paths first. Otherwise their changes would be in the
            // checkpoint, and a redo would apply them.
            undo_leftovers(recorder, workspace).await;
        }
        let end = self.end_at(recorder, site, by, None);
        if self.precede_ends {
            // No grace period applies: a machine that takes the run over must never find the call's
            // end without its changes.
            return end.await;
        }
        // If the grace period runs out, the side effect stays open, and a later `end_all` records
        // it.
        let _ = cancel.guard_with_grace(end).await;
    }

    async fn end_at(
        &self,
        recorder: &Recorder,
        site: &Site,
        by: &Author,
        until: Option<SystemTime>,
    ) {
        if site.has_failed.get() {
            return;
        }
        let open = open_effects(recorder, site);
        let Some(Editing { file, .. }) = open.into_iter().find(|editing| editing.by == *by) else {
            return;
        };
        let asked = Instant::now();
        let _lock = site.scan_lock.lock().await;
        let taken = match file {
            Some(file) => {
                let scope = Scope::Files(vec![file.into()]);
                self.take(recorder, site, Wanted { scope, by: vec![by.clone()], until }).await
            }
            None if site.was_scanned_since(asked) => latest(recorder, site),
            None => {
                self.take(recorder, site, Wanted { until, ..of_commands(recorder, site) }).await
            }
        };
        record(recorder, site, taken, |checkpoint| checkpoint.ends.push(by.clone()));
    }

    /// Records what the side effects did whose ends are not recorded, as after a kill.
    pub(crate) async fn end_all(&self, recorder: &Recorder, site: &Site) {
        let open = open_effects(recorder, site);
        if open.is_empty() {
            return;
        }
        let last_alive = self.work(recorder, |store| Ok(store.last_alive())).await;
        for Editing { by, .. } in open {
            if let Ok(Some(until)) = last_alive {
                self.end_at(recorder, site, &by, Some(until)).await;
            } else {
                // An imported run has changed nothing on this machine.
                recorder.warn(format!(
                    "what `{by}` was changing when the run was killed is not on this machine"
                ));
                record(recorder, site, latest(recorder, site), |checkpoint| {
                    checkpoint.ends.push(by)
                });
            }
        }
    }

    /// Records a checkpoint of all files, and returns its tree. With `last_of` it is the last of that
    /// instance's worktree: every side effect there has ended, and no change is anybody else's.
    pub(crate) async fn take_whole(
        &self,
        recorder: &Recorder,
        site: &Site,
        last_of: Option<Author>,
    ) -> io::Result<ObjectId> {
        let asked = Instant::now();
        let _lock = site.scan_lock.lock().await;
        if site.was_scanned_since(asked) {
            return Ok(latest(recorder, site)?.tree);
        }
        let (mut wanted, mut ends) = (of_commands(recorder, site), Vec::new());
        if let Some(instance) = last_of {
            ends.extend(open_effects(recorder, site).into_iter().map(|editing| editing.by));
            let by = if ends.is_empty() { vec![instance] } else { ends.clone() };
            wanted = Wanted { scope: Scope::AllBut(Vec::new()), by, until: None };
        }
        let checkpoint = self.take(recorder, site, wanted).await?;
        let tree = checkpoint.tree.clone();
        record(recorder, site, Ok(checkpoint), |checkpoint| checkpoint.ends = ends);
        Ok(tree)
    }

    /// Scans the files. The caller must hold `site.scan_lock` until it has recorded the checkpoint.
    pub(super) async fn take(
        &self,
        recorder: &Recorder,
        site: &Site,
        Wanted { scope, by, until }: Wanted,
    ) -> io::Result<Checkpoint> {
        let last = recorder.state().files().folder(&site.worktree).tree.clone();
        let (scanner, start) = (site.scanner.clone(), Instant::now());
        let is_whole = matches!(scope, Scope::AllBut(_)) && until.is_none();
        let has_authors = !by.is_empty();
        let scan = move |store: &Arc<Store>| {
            let scanned = scanner.scan(store, last.as_ref(), &scope, until)?;
            if !has_authors {
                return Ok((scanned, None));
            }
            let Some(last) = last else { return Ok((scanned, None)) };
            let step = [last, scanned.tree.clone()];
            let files =
                Vec::from_iter(store.differences(&step)?.iter().map(Difference::to_changed_file));
            Ok((scanned, (!files.is_empty()).then(|| Change::new(by, step, files))))
        };
        let (Scanned { tree, left_out, ignored, vanished, late, .. }, mut change) =
            self.work(recorder, scan).await?;
        site.ignored.replace(ignored);
        if has_authors && !vanished.is_empty() {
            let names = vanished.iter().map(|path| path.display().to_string());
            let listed = listing::first_of(names.clone(), listing::FEW);
            recorder.warn(format!(
                "a command removed {listed}, which Git ignores, so no undo restores it"
            ));
            if let Some(change) = &mut change {
                change.removed_ignored.extend(names.take(listing::FEW));
            }
        }
        if !late.is_empty() {
            let files = listing::paths(&late, listing::FEW);
            recorder.warn(format!(
                "something touched {files} after the run was killed, so any change that the run \
                 was making there is not listed or undone"
            ));
        }
        if is_whole {
            site.last_scan.set(Some(start));
        }
        warn_of(recorder, left_out);
        let mut checkpoint = Checkpoint::new(site.worktree.clone(), tree);
        checkpoint.change = change;
        Ok(checkpoint)
    }

    /// Copies what the run has changed into its own store. A stretch does so at its end.
    pub(crate) async fn pack(&self, recorder: &Recorder) {
        let steps = {
            let state = recorder.state();
            let count = state.files().changes().len();
            state.files().steps(&Vec::from_iter(self.packed.replace(count)..count))
        };
        if !steps.is_empty()
            && let Err(error) = self.work(recorder, move |store| store.pack(&steps)).await
        {
            recorder.warn(format!("the checkpoints still depend on the repository: {error}"));
        }
    }
}

/// Undoes what cancelled commands did to the protected paths of `workspace`.
pub(crate) async fn undo_leftovers(recorder: &Recorder, workspace: &Arc<Workspace>) {
    let workspace = workspace.clone();
    for warning in offload::blocking(move || workspace.undo_leftovers()).await {
        recorder.warn(warning);
    }
}

fn open_effects(recorder: &Recorder, site: &Site) -> Vec<Editing> {
    recorder.state().files().folder(&site.worktree).open.clone()
}

/// The checkpoint for the commands that are running: all files, except those that a file tool is
/// changing, which get checkpoints of their own.
pub(super) fn of_commands(recorder: &Recorder, site: &Site) -> Wanted {
    let (mut files, mut by) = (Vec::new(), Vec::new());
    for editing in open_effects(recorder, site) {
        match editing.file {
            Some(file) => files.push(file.into()),
            None => by.push(editing.by),
        }
    }
    Wanted { scope: Scope::AllBut(files), by, until: None }
}

/// A new checkpoint with the tree of the latest one, made without scanning the files.
fn latest(recorder: &Recorder, site: &Site) -> io::Result<Checkpoint> {
    let tree = recorder.state().files().folder(&site.worktree).tree.clone();
    let tree = tree.ok_or_else(|| io::Error::other("there is no earlier one"))?;
    Ok(Checkpoint::new(site.worktree.clone(), tree))
}

/// Records the checkpoint once `complete` has filled in the rest. If taking it failed, this warns,
/// and the site takes no more.
pub(super) fn record(
    recorder: &Recorder,
    site: &Site,
    taken: io::Result<Checkpoint>,
    complete: impl FnOnce(&mut Checkpoint),
) {
    match taken {
        Ok(mut checkpoint) => {
            complete(&mut checkpoint);
            recorder.record_small(None, Event::Checkpoint(Box::new(checkpoint)));
        }
        Err(error) => {
            site.has_failed.set(true);
            recorder
                .record_small(None, Event::CheckpointFailed { worktree: site.worktree.clone() });
            recorder.warn(Warning {
                message: format!(
                    "no checkpoint can be taken, so later changes cannot be listed or undone: {error}"
                ),
                advice: Some("mend that, or set `\"snapshot\": false`".into()),
            });
        }
    }
}

fn warn_of(recorder: &Recorder, left_out: Vec<(PathBuf, LeftOut)>) {
    let mut by_reason: BTreeMap<LeftOut, Vec<PathBuf>> = BTreeMap::new();
    for (path, reason) in left_out {
        by_reason.entry(reason).or_default().push(path);
    }
    for (reason, paths) in by_reason {
        let files = listing::paths(&paths, 1);
        recorder
            .warn(format!("no change to {files} can be listed, merged or undone: it is {reason}"));
    }
}
