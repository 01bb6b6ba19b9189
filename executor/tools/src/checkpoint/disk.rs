//! Looks at files by their paths from a workspace, through no link.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{FileType, Stat, readlinkat};

use super::trees::{Edit, Mode};
use crate::folder::{Folder, permission_bits, read_whole, split};

/// A larger file is in no checkpoint.
pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;

/// What is at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    Nothing,
    Folder,
    /// A pipe, a socket or a device, which no tree can hold.
    Special,
    File(Stamp),
}

/// Changes whenever its file does, unless that is within one tick of the file system's clock.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub mode: Mode,
    pub permissions: u32,
    pub size: u64,
    /// When its content or its metadata last changed. No program can set this back.
    pub changed: SystemTime,
    inode: u64,
    modified: (i64, u32),
}

impl Stamp {
    /// Whether any change from now on gives another stamp.
    pub(super) fn is_settled(&self) -> bool {
        let since_epoch = self.changed.duration_since(UNIX_EPOCH).unwrap_or_default();
        let has_fine_clock = since_epoch.subsec_nanos() != 0;
        let tick = Duration::from_millis(if has_fine_clock { 50 } else { 2000 });
        self.changed.elapsed().is_ok_and(|age| age > tick)
    }
}

impl Found {
    pub(super) fn at(folder: &Folder, name: &OsStr) -> io::Result<Self> {
        Ok(folder.stat(name)?.map_or(Self::Nothing, Self::from))
    }

    /// Whether nobody has written here since it was `earlier`. A folder counts as nothing.
    pub(super) fn is_unwritten_since(self, earlier: Self) -> bool {
        let content = |found| match found {
            Self::File(stamp) => Some((stamp.inode, stamp.size, stamp.modified)),
            _ => None,
        };
        content(self) == content(earlier)
    }
}

impl From<Stat> for Found {
    fn from(stat: Stat) -> Self {
        let permissions = permission_bits(stat.st_mode);
        let mode = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile if permissions & 0o100 == 0 => Mode::File,
            FileType::RegularFile => Mode::Executable,
            FileType::Symlink => Mode::Link,
            FileType::Directory => return Self::Folder,
            _ => return Self::Special,
        };
        let since_epoch = Duration::new(stat.st_ctime.unsigned_abs(), stat.st_ctime_nsec as u32);
        let changed = UNIX_EPOCH.checked_add(since_epoch).unwrap_or(UNIX_EPOCH);
        let (size, inode) = (stat.st_size.unsigned_abs(), stat.st_ino);
        let modified = (stat.st_mtime, stat.st_mtime_nsec as u32);
        Self::File(Stamp { mode, permissions, size, changed, inode, modified })
    }
}

/// Reads files below `root`. It keeps the last folder open, so it is quickest with sorted paths.
pub(super) struct Disk<'a> {
    root: &'a Path,
    open: Option<(PathBuf, Folder)>,
}

impl<'a> Disk<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, open: None }
    }

    /// Gives nothing if a folder on the way is missing, or is a file or a link.
    fn folder_of<'p>(&mut self, path: &'p Path) -> io::Result<Option<(&Folder, &'p OsStr)>> {
        let (above, name) = split(path);
        if self.open.as_ref().is_none_or(|(known, _)| known.as_os_str() != above) {
            self.open = match Folder::open(&self.root.join(above)) {
                Ok(folder) => Some((above.to_owned(), folder)),
                Err(error) if leads_nowhere(&error) => None,
                Err(error) => return Err(error),
            };
        }
        Ok(self.open.as_ref().map(|(_, folder)| (folder, name)))
    }

    pub(super) fn look(&mut self, path: &Path) -> io::Result<Found> {
        let Some((folder, name)) = self.folder_of(path)? else { return Ok(Found::Nothing) };
        Found::at(folder, name)
    }

    /// The edit that puts the file at `path`, which has `mode`, in a tree.
    pub(super) fn read(&mut self, path: &Path, mode: Mode) -> io::Result<Edit> {
        let Some((folder, name)) = self.folder_of(path)? else { return Ok(Edit::Remove) };
        let content = if mode == Mode::Link {
            readlinkat(folder, name, []).map(|target| target.into_bytes()).map_err(Into::into)
        } else {
            folder.file(name).and_then(|file| read_whole(file, MAX_FILE_BYTES))
        };
        match content {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Edit::Remove),
            content => Ok(Edit::Content(mode, content?)),
        }
    }
}

/// The folders that `path` is in, innermost first, without the workspace itself.
pub(super) fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|above| above.file_name().is_some())
}

/// Whether [`Folder::open`] failed because a folder on the way is missing, a file or a link. It
/// reports a link as `ErrorKind::Other`.
fn leads_nowhere(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::Other)
}
