//! What a run knows of the user's files beside its trees.
//!
//! A file that was ignored stays out even if the run drops the rule. It would otherwise look new,
//! and an undo would delete it. And a tree knows only whether a file is executable, so a private
//! file would come back readable for all.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::disk::Stamp;
use super::git_folder::GitFolder;
use super::trees::Mode;
use crate::git::{fields, path_of};

/// Each record is `-`, or permissions in octal, then a space, a path and a NUL.
pub(super) const FILE: &str = "coverage";

pub(super) struct Coverage {
    /// Files and folders that are never looked at.
    excluded: HashSet<PathBuf>,
    /// The permissions that files had when they were first seen, where any were unusual.
    permissions: HashMap<PathBuf, u32>,
    /// A worktree holds nothing that was there before the run, so only its permissions are saved.
    is_of_worktree: bool,
    file: PathBuf,
    unsaved: Vec<u8>,
}

impl Coverage {
    pub(super) fn of_worktree(store: &Path) -> Self {
        let (excluded, permissions, unsaved) = Default::default();
        Self { excluded, permissions, is_of_worktree: true, file: store.join(FILE), unsaved }
    }

    pub(super) fn load(store: &Path) -> io::Result<Self> {
        let mut coverage = Self { is_of_worktree: false, ..Self::of_worktree(store) };
        let records = match fs::read(&coverage.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            records => records?,
        };
        for record in fields(&records) {
            let mut parts = record.splitn(2, |byte| *byte == b' ');
            let (Some(kind), Some(path)) = (parts.next(), parts.next()) else { continue };
            let path = path_of(path).to_owned();
            if let Ok(bits) = u32::from_str_radix(&String::from_utf8_lossy(kind), 8) {
                coverage.permissions.entry(path).or_insert(bits & 0o777);
            } else {
                coverage.excluded.insert(path);
            }
        }
        Ok(coverage)
    }

    pub(super) fn excludes(&self, path: &Path) -> bool {
        !self.excluded.is_empty() && path.ancestors().any(|above| self.excluded.contains(above))
    }

    pub(super) fn exclude(&mut self, path: &Path) {
        if self.excluded.insert(path.to_owned()) && !self.is_of_worktree {
            self.add_record("-", path);
        }
    }

    pub(super) fn note_ignored(&mut self, path: &Path) {
        if !self.is_of_worktree {
            self.exclude(path);
        }
    }

    pub(super) fn permissions_of(&self, path: &Path) -> Option<u32> {
        self.permissions.get(path).copied()
    }

    pub(super) fn unusual_permissions(&self) -> impl Iterator<Item = (&Path, u32)> {
        self.permissions.iter().map(|(path, bits)| (path.as_path(), *bits))
    }

    /// Records a file's permissions, unless some are recorded already.
    pub(super) fn note_permissions(&mut self, path: &Path, bits: u32) {
        if !self.permissions.contains_key(path) {
            self.permissions.insert(path.to_owned(), bits);
            self.add_record(&format!("{bits:o}"), path);
        }
    }

    fn add_record(&mut self, kind: &str, path: &Path) {
        self.unsaved.extend([kind.as_bytes(), b" ", path.as_os_str().as_bytes(), b"\0"].concat());
    }

    pub(super) fn save(&mut self) -> io::Result<()> {
        let records = std::mem::take(&mut self.unsaved);
        if records.is_empty() {
            return Ok(());
        }
        let mut file = File::options().append(true).create(true).open(&self.file)?;
        // The NUL ends a record that a crash has torn.
        file.write_all(&[b"\0", &records[..]].concat())?;
        file.sync_data()
    }
}

/// The permissions that a new file gets.
#[derive(Clone, Copy)]
pub(super) struct UsualPermissions(u32);

impl UsualPermissions {
    /// Reads the umask off a folder that we have just made, since umask(2) cannot read it without
    /// changing it.
    pub(super) fn as_in(scratch: &GitFolder) -> io::Result<Self> {
        Ok(Self(fs::metadata(scratch.path("refs"))?.permissions().mode() & 0o777))
    }

    pub(super) fn of(self, mode: Mode) -> u32 {
        if mode == Mode::Executable { self.0 } else { self.0 & 0o666 }
    }

    /// Whether a new file would get other permissions than this one has.
    pub(super) fn differs_from(self, stamp: &Stamp) -> bool {
        stamp.mode != Mode::Link && stamp.permissions != self.of(stamp.mode)
    }
}
