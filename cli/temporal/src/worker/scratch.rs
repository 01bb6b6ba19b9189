//! A worker's folders. Nothing in them outlasts an attempt, since the store has all that counts.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use zuno_batch::Shelf;
use zuno_tools::files::{create_private_folder, remove_tree};

const PREFIX: &str = ".worker-";

/// Two folders that are removed when this is dropped.
pub(super) struct Folders {
    /// A state folder, where no command can read.
    pub state: PathBuf,
    pub clones: PathBuf,
}

impl Folders {
    fn named(shelf: &Shelf, name: impl AsRef<Path>) -> Self {
        Self { state: shelf.root().join(&name), clones: shelf.clones().join(&name) }
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        for folder in [&self.clones, &self.state] {
            let _ = remove_tree(folder);
        }
    }
}

pub(super) struct Scratch {
    folders: Folders,
    attempts: AtomicU64,
    /// Tells other workers that this one is alive.
    _lock: File,
}

impl Scratch {
    /// Also removes what killed workers have left.
    pub(super) fn new(shelf: &Shelf) -> io::Result<Self> {
        create_private_folder(&shelf.root())?;
        for entry in shelf.root().read_dir()?.flatten() {
            let is_of_worker = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_of_worker
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                drop(Folders::named(shelf, entry.file_name()));
            }
        }
        // The folder is locked before it gets the prefix, or another worker could remove it as a
        // leftover.
        let draft = tempfile::tempdir_in(shelf.root())?;
        let lock = File::open(draft.path())?;
        lock.lock()?;
        let folders = Folders::named(shelf, format!("{PREFIX}{:016x}", fastrand::u64(..)));
        fs::rename(draft.path(), &folders.state)?;
        Ok(Self { folders, attempts: AtomicU64::new(0), _lock: lock })
    }

    pub(super) fn for_attempt(&self) -> Folders {
        let name = self.attempts.fetch_add(1, Ordering::Relaxed).to_string();
        Folders { state: self.folders.state.join(&name), clones: self.folders.clones.join(&name) }
    }
}
