//! Puts a protected path back as it was saved, and keeps what was there instead.
//!
//! Everything here blocks, and follows no link, since commands may be running.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType};

use super::git_config::is_plain;
use super::policy::Reason;
use super::saved::{Reader, Saved};
use crate::folder::{Folder, split};

/// A protected path that a command changed.
pub(crate) struct Change {
    pub path: PathBuf,
    pub reason: Reason,
    /// Where the changed version is kept, in case it was a person's; or why it is still in place.
    pub undone: io::Result<Option<PathBuf>>,
}

pub(super) struct Undoer<'a> {
    /// Changed versions are moved here.
    scratch: &'a Path,
    /// The writable roots, which may be inside a protected folder.
    roots: &'a [PathBuf],
    changes: Vec<Change>,
}

/// The folder that holds a protected path. A changed version is first renamed to a random name in
/// it, where no program reads it.
struct Parent {
    folder: Folder,
    path: PathBuf,
    reason: Reason,
}

impl<'a> Undoer<'a> {
    pub(super) fn new(scratch: &'a Path, roots: &'a [PathBuf]) -> Self {
        Self { scratch, roots, changes: Vec::new() }
    }

    pub(super) fn finish(self) -> Vec<Change> {
        self.changes
    }

    /// Returns whether `path` is now as it was saved.
    pub(super) fn restore(&mut self, path: &Path, reason: Reason, saved: &Saved) -> bool {
        let mut result = self.walk_and_restore(path, reason, saved);
        if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            unlock_folders_above(path);
            result = self.walk_and_restore(path, reason, saved);
        }
        let Err(error) = result else { return true };
        self.changes.push(Change { path: path.to_owned(), reason, undone: Err(error) });
        false
    }

    /// A link in place of a folder on the way could lead to anything, so it goes too.
    fn walk_and_restore(&mut self, path: &Path, reason: Reason, saved: &Saved) -> io::Result<()> {
        let (above, name) = split(path);
        let top = PathBuf::from("/");
        let mut parent = Parent { folder: Folder::open(&top)?, path: top, reason };
        for step in above.iter().skip(1) {
            let (folder, here) = (&parent.folder, parent.path.join(step));
            if folder.kind(step)?.is_some_and(|kind| kind != FileType::Directory) {
                self.restore_entry(&parent, folder, &here, &Saved::Absent)?;
            }
            if *saved == Saved::Absent && folder.kind(step)?.is_none() {
                return Ok(());
            }
            parent = Parent { folder: folder.create_child(step)?, path: here, reason };
        }
        let is_new = reason == Reason::Git && *saved == Saved::Absent;
        if is_new && is_from_git_init(&parent.folder, name) {
            return Ok(());
        }
        self.restore_entry(&parent, &parent.folder, path, saved)
    }

    /// `path` is an entry of `folder`.
    fn restore_entry(
        &mut self,
        parent: &Parent,
        folder: &Folder,
        path: &Path,
        saved: &Saved,
    ) -> io::Result<()> {
        let (_, name) = split(path);
        // Whatever cannot be read, or is huge, is not what was saved.
        let now = Reader::default().read(folder, name).ok();
        if now.as_ref() == Some(saved) || self.restore_inside(parent, folder, path, saved).is_ok() {
            return Ok(());
        }
        let mut aside = None;
        if folder.kind(name)?.is_some() {
            let new_name = format!("undone-{:012x}", fastrand::u64(..1 << 48));
            fs::renameat(folder, name, &parent.folder, &new_name)?;
            aside = Some(new_name);
        }
        saved.write(folder, name)?;
        let kept = aside.map(|name| match self.move_to_scratch(parent, name.as_ref(), now) {
            Ok(()) => self.scratch.join(name),
            Err(_) => parent.path.join(name),
        });
        self.changes.push(Change {
            path: path.to_owned(),
            reason: parent.reason,
            undone: Ok(kept),
        });
        Ok(())
    }

    /// Restores a folder entry by entry. If this fails, the folder is replaced as a whole.
    fn restore_inside(
        &mut self,
        parent: &Parent,
        folder: &Folder,
        path: &Path,
        saved: &Saved,
    ) -> io::Result<()> {
        let Saved::Folder { entries, mode } = saved else {
            return Err(io::ErrorKind::NotADirectory.into());
        };
        let inner = folder.child(split(path).1)?;
        inner.set_mode(*mode)?;
        let found = inner.entries()?.into_iter().map(|(name, _)| name);
        for name in BTreeSet::from_iter(found.chain(entries.keys().cloned())) {
            let (path, saved) = (path.join(&name), entries.get(&name).unwrap_or(&Saved::Absent));
            if !self.roots.contains(&path) {
                self.restore_entry(parent, &inner, &path, saved)?;
            }
        }
        Ok(())
    }

    /// Across file systems, only what fitted in memory is moved.
    fn move_to_scratch(&self, from: &Parent, name: &OsStr, copy: Option<Saved>) -> io::Result<()> {
        let scratch = Folder::create(self.scratch)?;
        if let Err(error) = fs::renameat(&from.folder, name, &scratch, name) {
            copy.ok_or(error)?.write(&scratch, name)?;
            if fs::unlinkat(&from.folder, name, AtFlags::empty()).is_err() {
                std::fs::remove_dir_all(from.path.join(name))?;
            }
        }
        Ok(())
    }
}

/// A command can take away its own user's right to enter or change a folder.
fn unlock_folders_above(path: &Path) {
    for above in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
        // This fails for another user's folder, which no command can have locked.
        let _ = Folder::open(above).and_then(|folder| folder.set_mode(folder.mode()? | 0o700));
    }
}

/// A new repository may stay, as long as it starts no program.
fn is_from_git_init(folder: &Folder, name: &OsStr) -> bool {
    match Reader::default().read(folder, name) {
        Ok(Saved::File { content, .. }) if name == "config" => {
            str::from_utf8(&content).is_ok_and(is_plain)
        }
        Ok(Saved::Folder { entries, .. }) if name == "hooks" => {
            entries.keys().all(|name| name.as_encoded_bytes().ends_with(b".sample"))
        }
        _ => false,
    }
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use std::fs::{Permissions, create_dir_all, read_to_string, set_permissions, write};
    use std::os::unix::fs::PermissionsExt;

    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

    use super::*;

    /// Not tested through the binary, since modes do not bind one that root starts.
    #[test]
    fn a_locked_folder_does_not_keep_a_change() -> io::Result<()> {
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        for (locked, mode) in [("git", 0o555), ("git", 0), ("git/hooks", 0o555), ("git/hooks", 0)] {
            let temporary = tempfile::tempdir()?;
            let root = temporary.path().canonicalize()?;
            let paths = ["git/hooks", "git/settings"].map(|name| root.join(name));
            create_dir_all(&paths[0])?;
            write(&paths[1], "old")?;
            let git = Folder::open(&root.join("git"))?;
            let saved = paths.each_ref().map(|path| Reader::default().read(&git, split(path).1));
            write(paths[0].join("pre-commit"), "new")?;
            write(&paths[1], "new")?;
            set_permissions(root.join(locked), Permissions::from_mode(mode))?;

            let mut undoer = Undoer::new(&root, &[]);
            for (path, saved) in paths.iter().zip(saved) {
                assert!(undoer.restore(path, Reason::Git, &saved?), "{locked} {mode:o}");
            }
            assert_eq!(paths[0].read_dir()?.count(), 0);
            assert_eq!(read_to_string(&paths[1])?, "old");
        }
        Ok(())
    }
}
