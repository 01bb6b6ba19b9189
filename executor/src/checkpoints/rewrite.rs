//! A change that zuno itself makes: a merge, or an undo. It is made whole or not at all.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use zuno_schema::event::{Author, Change, ChangedFile, Event, Purpose, Rewrite};
use zuno_tools::checkpoint::{Difference, Permissions, Prepared, Scope, Step, Store};

use super::effects::{Wanted, of_commands, record};
use super::site::Site;
use super::source::Checkpoints;
use crate::recorder::Recorder;

pub(crate) enum Rewritten {
    /// These files were changed.
    Done(Vec<ChangedFile>),
    /// Nothing was changed, since that would lose other edits of these files.
    Conflicts(Vec<PathBuf>),
}

/// How often a change is computed and applied, if another program keeps writing to its files.
const MAX_TRIES: usize = 3;

impl Checkpoints {
    /// Makes `steps` in `site`, merged with what has changed there since.
    pub(crate) async fn rewrite(
        &self,
        recorder: &Recorder,
        site: &Rc<Site>,
        steps: Vec<Step>,
        purpose: Purpose,
        by: Vec<Author>,
    ) -> io::Result<Rewritten> {
        let own_steps = steps.clone();
        let paths = self.work(recorder, move |store| store.paths_of(&own_steps)).await?;
        // Merging with a hidden file would copy it into the store.
        let (root, hidden) = (self.workspace.root(), self.workspace.hidden_paths());
        let is_hidden =
            |path: &&PathBuf| hidden.iter().any(|prefix| root.join(path).starts_with(prefix));
        if let Some(path) = paths.iter().find(is_hidden) {
            return Ok(Rewritten::Conflicts(vec![path.clone()]));
        }
        let _claim = site.claim(paths.clone()).await;
        let _lock = site.scan_lock.lock().await;
        if recorder.state().files().folder(&site.worktree).rewrite.is_some() {
            return Err(io::Error::other("an earlier merge is made only in part"));
        }
        let mut tries = 1;
        loop {
            let wanted =
                Wanted { scope: Scope::Files(paths.clone()), ..of_commands(recorder, site) };
            if !wanted.by.is_empty() {
                record(recorder, site, self.take(recorder, site, wanted).await, |_| {});
            }
            let (root, steps) = (site.root.clone(), steps.clone());
            let prepared = self.work(recorder, move |store| store.prepare(&root, &steps)).await?;
            if !prepared.conflicts.is_empty() {
                return Ok(Rewritten::Conflicts(prepared.conflicts.into_iter().collect()));
            }
            let files =
                Vec::from_iter(prepared.differences.iter().map(Difference::to_changed_file));
            let change = Change::new(by.clone(), prepared.step.clone(), files.clone());
            let rewrite = Rewrite::new(site.worktree.clone(), purpose.clone(), change);
            let seq = recorder.record_small(None, Event::RewriteStarted(Box::new(rewrite.clone())));
            recorder.writer.synced(seq).await.map_err(io::Error::other)?;
            match self.apply(recorder, site, &rewrite, prepared).await {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy && tries < MAX_TRIES => {
                    tries += 1
                }
                applied => return applied.map(|()| Rewritten::Done(files)),
            }
        }
    }

    /// Finishes what a killed process left open in `site`. An unfinished merge or undo comes first,
    /// so that its changes are not attributed to a command. Then the open side effects are ended.
    pub(crate) async fn recover(&self, recorder: &Recorder, site: &Site) -> io::Result<()> {
        let open = recorder.state().files().folder(&site.worktree).rewrite.clone();
        if let Some(rewrite) = open {
            let (root, step) = (site.root.clone(), rewrite.change.trees());
            let left = self.work(recorder, move |store| store.prepare(&root, &[step])).await?;
            if let Some(first) = left.conflicts.first() {
                recorder.warn(format!(
                    "a merge or an undo was cut off, and `{}` has been edited since, so it is left \
                     as it is",
                    first.display()
                ));
            }
            self.apply(recorder, site, &rewrite, left).await?;
        }
        self.end_all(recorder, site).await;
        Ok(())
    }

    /// Makes what is left of the journaled `rewrite`, and records its end.
    async fn apply(
        &self,
        recorder: &Recorder,
        site: &Site,
        rewrite: &Rewrite,
        left: Prepared,
    ) -> io::Result<()> {
        let (root, step) = (site.root.clone(), rewrite.change.trees());
        let permissions = match rewrite.purpose {
            Purpose::Undo(_) => Permissions::Original,
            _ => Permissions::Present,
        };
        let work = move |store: &Arc<Store>| {
            let applied = apply_or_take_back(store, &root, &step, &left, permissions)?;
            Ok((applied, store.paths_of(&[step])?))
        };
        // If even taking it back fails, it stays open, for the next process to finish.
        let (applied, paths) = self.work(recorder, work).await?;
        if applied.is_ok() {
            // Record it with no author, so that it is not attributed to a running command.
            let wanted = Wanted { scope: Scope::Files(paths), by: Vec::new(), until: None };
            record(recorder, site, self.take(recorder, site, wanted).await, |_| {});
        }
        let finished =
            Event::RewriteFinished { worktree: site.worktree.clone(), applied: applied.is_ok() };
        let seq = recorder.record_small(None, finished);
        recorder.writer.synced(seq).await.map_err(io::Error::other)?;
        applied
    }
}

/// Applies `left`, and rolls it back if that fails. The inner error means that it was rolled back,
/// and the outer one that the rollback failed too. This blocks.
fn apply_or_take_back(
    store: &Store,
    root: &Path,
    [before, after]: &Step,
    left: &Prepared,
    permissions: Permissions,
) -> io::Result<io::Result<()>> {
    let Err(error) = store.apply(root, left, permissions) else { return Ok(Ok(())) };
    let back = store.prepare(root, &[[after.clone(), before.clone()]])?;
    match store.apply(root, &back, Permissions::Present) {
        Ok(()) => Ok(Err(error)),
        Err(_) => Err(io::Error::other(format!("{error}; the change is made only in part"))),
    }
}
