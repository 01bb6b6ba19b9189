//! Opens a path that has been judged, and follows no link on the way.
//!
//! The gate resolves links, and judges where they lead. A command may put a new link there before
//! the tool acts, so each step is opened from the one above it, and a link is an error. That is what
//! `openat2` does with `RESOLVE_NO_SYMLINKS`, in calls that every Unix has. Everything here blocks.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// Passing through a folder needs no right to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

/// An open folder. It stays the same one, whatever becomes of its path.
pub(crate) struct Folder(OwnedFd);

impl Folder {
    /// `path` must be absolute, and free of links.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        path.iter().skip(1).try_fold(Self::top()?, |folder, name| folder.child(name))
    }

    /// Like `open`, but it makes the folders that are missing.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        path.iter().skip(1).try_fold(Self::top()?, |folder, name| folder.create_child(name))
    }

    fn top() -> io::Result<Self> {
        Ok(Self(fs::open("/", PASS_THROUGH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub(crate) fn child(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(self.open_entry(name, PASS_THROUGH | OFlags::DIRECTORY)?))
    }

    pub(crate) fn create_child(&self, name: &OsStr) -> io::Result<Self> {
        if self.stat(name)?.is_none() {
            match fs::mkdirat(self, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.child(name)
    }

    fn open_entry(&self, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        fs::openat(self, name, flags, Mode::from_raw_mode(0o666)).map_err(|error| {
            if self.kind(name).is_ok_and(|kind| kind == Some(FileType::Symlink)) {
                return io::Error::other("a link was put on its path after it was checked");
            }
            error.into()
        })
    }

    /// Of the entry itself, even if it is a link. `None` if there is none.
    pub(crate) fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }

    pub(crate) fn kind(&self, name: &OsStr) -> io::Result<Option<FileType>> {
        Ok(self.stat(name)?.map(|stat| FileType::from_raw_mode(stat.st_mode)))
    }

    pub(crate) fn mode(&self) -> io::Result<u32> {
        Ok(permission_bits(fs::fstat(self)?.st_mode))
    }

    /// `fchmod` refuses a descriptor that is only a path, but its name in `/proc` works.
    pub(crate) fn set_mode(&self, mode: u32) -> io::Result<()> {
        if self.mode()? == mode {
            return Ok(());
        }
        let name = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        std::fs::set_permissions(name, Permissions::from_mode(mode))
    }

    /// Opens a file to read, unless it is a pipe, which would block, or a device, which has no end.
    pub(crate) fn file(&self, name: &OsStr) -> io::Result<File> {
        // Merely opening a device can have an effect.
        if !matches!(self.kind(name)?, None | Some(FileType::RegularFile | FileType::Symlink)) {
            return Err(not_regular());
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(self.open_entry(name, flags)?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
    }

    /// The names and kinds of its entries, sorted.
    pub(crate) fn entries(&self) -> io::Result<Vec<(OsString, FileType)>> {
        let mut entries = Vec::new();
        for entry in Dir::new(self.open_entry(".".as_ref(), OFlags::RDONLY | OFlags::DIRECTORY)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                FileType::Unknown => self.kind(name)?.unwrap_or(FileType::Unknown),
                kind => kind,
            };
            if name != "." && name != ".." {
                entries.push((name.to_owned(), kind));
            }
        }
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(entries)
    }

    pub(crate) fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(self, name, AtFlags::empty())?)
    }

    /// Replaces a file whole or not at all. It keeps its mode, unless `mode` is given.
    pub(crate) fn replace(
        &self,
        name: &OsStr,
        content: &[u8],
        mode: Option<u32>,
    ) -> io::Result<()> {
        let existing = self.stat(name)?.map(|stat| stat.st_mode);
        if existing.is_some_and(|mode| FileType::from_raw_mode(mode) != FileType::RegularFile) {
            return Err(not_regular());
        }
        let draft = unused_name();
        let written = self.create_file(&draft, content, mode.or(existing.map(permission_bits)));
        written.and_then(|()| Ok(fs::renameat(self, &draft, self, name)?)).inspect_err(|_| {
            let _ = fs::unlinkat(self, &draft, AtFlags::empty());
        })
    }

    /// Writes and syncs a file under `name`, which must be free.
    pub(crate) fn create_file(
        &self,
        name: &OsStr,
        content: &[u8],
        mode: Option<u32>,
    ) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(self.open_entry(name, flags)?);
        if let Some(mode) = mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.write_all(content)?;
        file.sync_data()
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The folder of `path`, and its name there.
pub(crate) fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(".".as_ref()))
}

/// [`Folder::file`] for a whole path.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    let (folder, name) = split(path);
    Folder::open(folder)?.file(name)
}

/// Reads a file that has not been read from, unless it is past `max_bytes`, a whole number of MiB.
pub(crate) fn read_whole(file: File, max_bytes: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > max_bytes {
        let limit = max_bytes >> 20;
        return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A name for something that is in a folder for a moment.
fn unused_name() -> OsString {
    format!(".tmp{:016x}", fastrand::u64(..)).into()
}

/// The raw mode is narrower than 32 bits on some systems.
pub(crate) fn permission_bits(mode: impl Into<u32>) -> u32 {
    mode.into() & 0o7777
}

pub(crate) fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() -> io::Result<()> {
        let scratch = tempfile::tempdir()?;
        let root = scratch.path().canonicalize()?;
        Folder::create(&root.join("outside"))?.replace("secret".as_ref(), b"kept", None)?;
        symlink("outside", root.join("folder"))?;
        symlink("outside/secret", root.join("file"))?;
        for path in ["folder/secret", "file"] {
            let error = open_file(&root.join(path)).expect_err(path);
            assert!(error.to_string().contains("a link was put"), "{error}");
        }
        assert!(Folder::create(&root.join("folder/new")).is_err());
        assert!(Folder::open(&root)?.replace("file".as_ref(), b"lost", None).is_err());
        assert_eq!(io::read_to_string(open_file(&root.join("outside/secret"))?)?, "kept");
        Ok(())
    }
}
