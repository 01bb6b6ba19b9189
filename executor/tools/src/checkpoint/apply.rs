//! Writes the files of a tree into a folder, each whole or not at all, and through no link.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, renameat, symlinkat, unlinkat};

use super::combine::Prepared;
use super::coverage::{Coverage, UsualPermissions};
use super::disk::{Found, folders_above};
use super::store::Store;
use super::trees::{Difference, Mode};
use crate::folder::{Folder, split};

/// The name of the temporary file. It is fixed, so that finishing an interrupted change also
/// removes the file that it left.
const DRAFT: &str = ".zuno-draft";

/// Which permissions a file gets, beside whether it is executable.
#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Permissions {
    /// Those of the file that it replaces.
    Present,
    /// Those that it had when the run first saw it.
    Original,
}

impl Store {
    /// Makes a change that was just [prepared](Store::prepare) for `root`. After an error or a crash
    /// it is made in part, and preparing its step again gives the rest. If someone has written to one
    /// of its files meanwhile, the error's kind is `ResourceBusy`.
    pub fn apply(
        &self,
        root: &Path,
        change: &Prepared,
        permissions: Permissions,
    ) -> io::Result<()> {
        let differences = &change.differences;
        let seen = |path: &Path| change.seen.get(path).copied().unwrap_or(Found::Nothing);
        let naming = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("cannot change `{}`: {error}", path.display()))
        };
        for Difference { path, .. } in differences.iter().filter(|file| file.after.is_none()) {
            remove(root, path, seen(path)).map_err(|error| naming(path, error))?;
        }
        let (coverage, usual) =
            (Coverage::load(&self.folder)?, UsualPermissions::as_in(&self.common)?);
        let files = differences.iter().filter_map(|file| Some((&file.path, file.after.as_ref()?)));
        let files = Vec::from_iter(files);
        let blobs = Vec::from_iter(files.iter().map(|(_, entry)| &entry.blob));
        self.read_blobs(&blobs, |position, content| {
            let (path, entry) = files[position];
            let file = NewFile {
                mode: entry.mode,
                content,
                original: coverage.permissions_of(path),
                permissions,
            };
            file.write(&root.join(path), seen(path), usual).map_err(|error| naming(path, error))
        })
    }
}

/// Fails if the file has changed since it was `seen`. Call this right before replacing the file, to
/// keep the race as short as it can be.
fn check_unwritten(folder: &Folder, name: &OsStr, seen: Found) -> io::Result<()> {
    if Found::at(folder, name)?.is_unwritten_since(seen) {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "something else is writing to it"))
}

/// As Git does, this also removes the folders that it leaves empty.
fn remove(root: &Path, path: &Path, seen: Found) -> io::Result<()> {
    let (above, name) = split(path);
    let folder = Folder::open(&root.join(above))?;
    check_unwritten(&folder, name, seen)?;
    unlinkat(&folder, name, AtFlags::empty())?;
    for above in folders_above(path) {
        if remove_if_empty(&root.join(above)).is_err() {
            break;
        }
    }
    Ok(())
}

fn remove_if_empty(folder: &Path) -> io::Result<()> {
    let (above, name) = split(folder);
    Ok(unlinkat(Folder::open(above)?, name, AtFlags::REMOVEDIR)?)
}

struct NewFile<'a> {
    mode: Mode,
    content: &'a [u8],
    /// The permissions that it had when the run first saw it, if any were ever unusual.
    original: Option<u32>,
    permissions: Permissions,
}

impl NewFile<'_> {
    fn write(&self, path: &Path, seen: Found, usual: UsualPermissions) -> io::Result<()> {
        let (above, name) = split(path);
        let folder = Folder::create(above)?;
        let present = Found::at(&folder, name)?;
        if present == Found::Folder {
            remove_empty_folders(&folder, name)?;
        }
        let _ = unlinkat(&folder, DRAFT, AtFlags::empty());
        let replace = || {
            if self.mode == Mode::Link {
                symlinkat(OsStr::from_bytes(self.content), &folder, DRAFT)?;
            } else {
                folder.create_file(
                    DRAFT.as_ref(),
                    self.content,
                    Some(self.bits(present, usual)),
                )?;
            }
            check_unwritten(&folder, name, seen)?;
            io::Result::Ok(renameat(&folder, DRAFT, &folder, name)?)
        };
        replace().inspect_err(|_| {
            let _ = unlinkat(&folder, DRAFT, AtFlags::empty());
        })
    }

    fn bits(&self, present: Found, usual: UsualPermissions) -> u32 {
        let bits = match (self.original, present) {
            (Some(bits), _) if self.permissions == Permissions::Original => bits,
            (_, Found::File(stamp)) if stamp.mode != Mode::Link => stamp.permissions,
            (original, _) => original.unwrap_or(usual.of(self.mode)),
        };
        match (self.mode == Mode::Executable, bits & 0o100 != 0) {
            (true, false) => bits | 0o100 | (bits & 0o044) >> 2,
            (false, true) => bits & !0o111,
            _ => bits,
        }
    }
}

/// Removes a tree of folders. It fails if the tree holds any file.
fn remove_empty_folders(above: &Folder, name: &OsStr) -> io::Result<()> {
    let folder = above.child(name)?;
    for (inner, kind) in folder.entries()? {
        if kind == FileType::Directory {
            remove_empty_folders(&folder, &inner)?;
        }
    }
    Ok(unlinkat(above, name, AtFlags::REMOVEDIR)?)
}
