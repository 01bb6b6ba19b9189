//! A copy in memory of what is at a path. Everything here blocks, and follows no link.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;

use rustix::fs::{self, FileType};

use crate::folder::{Folder, permission_bits, read_whole};

const MAX_BYTES: u64 = 64 << 20;
/// What an entry counts for beside its content, which limits their number.
const ENTRY_BYTES: u64 = 4 << 10;
const MAX_DEPTH: usize = 32;

#[derive(PartialEq)]
pub(super) enum Saved {
    Absent,
    File {
        content: Vec<u8>,
        mode: u32,
    },
    Link(OsString),
    Folder {
        entries: BTreeMap<OsString, Saved>,
        mode: u32,
    },
    /// A pipe, a socket or a device.
    Special,
}

/// Reads any number of paths, within one limit on memory.
#[derive(Default)]
pub(super) struct Reader {
    used_bytes: u64,
}

impl Reader {
    pub(super) fn read(&mut self, folder: &Folder, name: &OsStr) -> io::Result<Saved> {
        self.read_at_depth(folder, name, 0)
    }

    fn read_at_depth(&mut self, folder: &Folder, name: &OsStr, depth: usize) -> io::Result<Saved> {
        let Some(stat) = folder.stat(name)? else { return Ok(Saved::Absent) };
        let size = stat.st_size.unsigned_abs();
        self.used_bytes = self.used_bytes.saturating_add(size).saturating_add(ENTRY_BYTES);
        if self.used_bytes > MAX_BYTES || depth == MAX_DEPTH {
            let limit = format!("{} MiB or {MAX_DEPTH} levels", MAX_BYTES >> 20);
            return Err(io::Error::other(format!("it is past the limit of {limit}")));
        }
        let mode = permission_bits(stat.st_mode);
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                Saved::File { content: read_whole(folder.file(name)?, size)?, mode }
            }
            FileType::Symlink => {
                Saved::Link(OsString::from_vec(fs::readlinkat(folder, name, [])?.into_bytes()))
            }
            FileType::Directory => {
                let (inner, mut entries) = (folder.child(name)?, BTreeMap::new());
                for (name, _) in inner.entries()? {
                    entries.insert(name.clone(), self.read_at_depth(&inner, &name, depth + 1)?);
                }
                Saved::Folder { entries, mode }
            }
            _ => Saved::Special,
        })
    }
}

impl Saved {
    /// Nothing may have this name yet.
    pub(super) fn write(&self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        match self {
            Self::Absent | Self::Special => Ok(()),
            Self::File { content, mode } => folder.replace(name, content, Some(*mode)),
            Self::Link(target) => Ok(fs::symlinkat(target, folder, name)?),
            Self::Folder { entries, mode } => {
                let inner = folder.create_child(name)?;
                for (name, entry) in entries {
                    entry.write(&inner, name)?;
                }
                inner.set_mode(*mode)
            }
        }
    }
}
