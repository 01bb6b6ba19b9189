//! Finds the files that were written or moved in after a run's process died, so that they are not
//! taken for its changes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use zuno_schema::event::ObjectId;

use super::disk::{Stamp, folders_above};
use super::store::Store;

pub(super) struct Cutoff<'a> {
    store: &'a Store,
    root: &'a Path,
    /// The last checkpoint of the process.
    tree: &'a ObjectId,
    time: SystemTime,
    /// Whether each folder that was asked about may have been moved in.
    folders: HashMap<PathBuf, bool>,
}

impl<'a> Cutoff<'a> {
    pub(super) fn new(
        store: &'a Store,
        root: &'a Path,
        tree: &'a ObjectId,
        time: SystemTime,
    ) -> Self {
        Self { store, root, tree, time, folders: HashMap::new() }
    }

    /// Moving a folder changes the time of no file in it, so the folders above are looked at too.
    pub(super) fn is_late(&mut self, path: &Path, stamp: &Stamp) -> bool {
        if stamp.changed > self.time {
            return true;
        }
        for folder in folders_above(path) {
            if !self.folders.contains_key(folder) {
                self.folders.insert(folder.to_owned(), self.may_be_moved_in(folder));
            }
            if self.folders[folder] {
                return true;
            }
        }
        false
    }

    fn may_be_moved_in(&self, folder: &Path) -> bool {
        let Ok(found) = self.root.join(folder).symlink_metadata() else { return true };
        let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
        if changed <= self.time.duration_since(UNIX_EPOCH).unwrap_or_default() {
            return false;
        }
        // A new entry sets both of a folder's times, and a move only one. See inode(7).
        let got_an_entry =
            (found.ctime(), found.ctime_nsec()) == (found.mtime(), found.mtime_nsec());
        let was_there = matches!(self.store.object_at(self.tree, folder), Ok(Some(_)));
        !(got_an_entry && was_there)
    }
}
