//! Remembers the protected paths that no mount can keep, so that a change to one can be undone.
//!
//! That is every one inside a writable folder where there are no namespaces, and otherwise those
//! that do not exist or are links. Everything here blocks.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::policy::{Guarded, Reason};
use super::saved::{Reader, Saved};
use super::undo::{Change, Undoer};
use crate::folder::{Folder, split};

/// Commands that overlap share one baseline, so that none takes another's change for the original.
#[derive(Default)]
pub(crate) struct Watch {
    baseline: Mutex<BTreeMap<PathBuf, (Reason, Saved)>>,
    /// Each running command holds a clone.
    running: Arc<()>,
}

/// Held while a command runs. If it is dropped instead of handed back, the baseline stays, and the
/// next check undoes what that command did.
pub(crate) struct Running {
    _count: Arc<()>,
}

impl Watch {
    /// Starts to watch `protected` for one command. Returns the paths that are left to mounts.
    pub(super) fn begin<'a>(
        &self,
        protected: &[&'a Guarded],
        has_mounts: bool,
    ) -> io::Result<(Running, Vec<&'a Path>)> {
        let mut baseline = self.baseline.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut reader, mut mounted, mut added) = (Reader::default(), Vec::new(), Vec::new());
        for Guarded { path, reason } in protected {
            if baseline.contains_key(path) {
                continue;
            }
            if has_mounts && path.symlink_metadata().is_ok_and(|metadata| !metadata.is_symlink()) {
                mounted.push(path.as_path());
            } else {
                added.push((path.clone(), (*reason, save(path, &mut reader)?)));
            }
        }
        baseline.extend(added);
        Ok((Running { _count: self.running.clone() }, mounted))
    }

    /// Undoes every change since the baseline.
    pub(super) fn undo(&self, ended: Option<Running>, mut undoer: Undoer<'_>) -> Vec<Change> {
        let mut baseline = self.baseline.lock().unwrap_or_else(PoisonError::into_inner);
        drop(ended);
        let is_last = Arc::strong_count(&self.running) == 1;
        // A change that could not be undone must not become the next command's original.
        baseline.retain(|path, (reason, saved)| {
            let is_restored = undoer.restore(path, *reason, saved);
            !(is_restored && is_last)
        });
        undoer.finish()
    }
}

fn save(path: &Path, reader: &mut Reader) -> io::Result<Saved> {
    let (above, name) = split(path);
    let saved = match Folder::open(above) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Saved::Absent),
        folder => folder.and_then(|folder| reader.read(&folder, name)),
    };
    saved.map_err(|error| {
        io::Error::other(format!(
            "`{}` cannot be guarded: {error}; install bubblewrap, or name it in \
             `sandbox.writableRoots`",
            path.display()
        ))
    })
}
