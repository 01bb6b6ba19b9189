//! Undoes what a command did to a protected path that no mount could keep.
//!
//! That is every one inside a writable folder where there are no namespaces, and otherwise those
//! that do not exist. Everything here blocks, and follows no link, since commands may be running.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::{self, AtFlags, FileType, Mode};

use super::git_config;
use super::policy::{Guarded, Reason};
use crate::files;
use crate::folder::{Folder, permission_bits, split, unused_name};

/// For all that is watched, since it is held in memory.
const MAX_BYTES: u64 = 64 << 20;
/// What an entry counts for beside its content, which limits their number and their depth.
const ENTRY_BYTES: u64 = 4 << 10;
const MAX_DEPTH: usize = 32;

/// What is at a path.
#[derive(PartialEq)]
enum Saved {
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

/// A protected path that a command changed.
pub(crate) struct Change {
    pub path: PathBuf,
    pub reason: Reason,
    /// Why it is not as it was, if it could not be undone.
    pub error: Option<io::Error>,
    /// Where the changed version is kept, in case it was a person's.
    pub copy: Option<PathBuf>,
}

/// Commands that overlap share one baseline, so that none takes another's change for the original.
#[derive(Default)]
pub(crate) struct Watch {
    baseline: Mutex<Option<Vec<(Guarded, Saved)>>>,
    /// Each running command holds a clone.
    running: Arc<()>,
}

/// Held while a command runs. If it is dropped instead of handed back, the baseline stays, and the
/// next check undoes what that command did.
pub(crate) struct Ticket {
    _running: Arc<()>,
}

impl Watch {
    pub(crate) fn begin(&self, watched: &[Guarded]) -> io::Result<Ticket> {
        let mut baseline = self.baseline.lock().unwrap_or_else(PoisonError::into_inner);
        if baseline.is_none() {
            let mut room = MAX_BYTES;
            let save_one = |guarded: &Guarded| {
                let (above, name) = split(&guarded.path);
                let saved = match Folder::open(above) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Saved::Absent),
                    folder => folder.and_then(|folder| save(&folder, name, &mut room, 0)),
                };
                let path = guarded.path.display();
                let failed =
                    |error| io::Error::other(format!("`{path}` cannot be guarded: {error}"));
                Ok((guarded.clone(), saved.map_err(failed)?))
            };
            *baseline = Some(watched.iter().map(save_one).collect::<io::Result<_>>()?);
        }
        Ok(Ticket { _running: self.running.clone() })
    }

    /// Undoes every change since the baseline. The changed versions are kept below `copies`.
    pub(crate) fn undo(&self, ticket: Option<Ticket>, copies: &Path) -> Vec<Change> {
        let mut baseline = self.baseline.lock().unwrap_or_else(PoisonError::into_inner);
        let mut changes = Vec::new();
        for (Guarded { path, reason }, saved) in baseline.iter().flatten() {
            let mut undoer = Undoer { reason: *reason, copies, changes: &mut changes };
            if let Err(error) = undoer.restore_path(path, saved) {
                changes.push(Change {
                    path: path.clone(),
                    reason: *reason,
                    error: Some(error),
                    copy: None,
                });
            }
        }
        drop(ticket);
        if Arc::strong_count(&self.running) == 1 {
            *baseline = None;
        }
        changes
    }
}

fn save(folder: &Folder, name: &OsStr, room: &mut u64, depth: usize) -> io::Result<Saved> {
    let Some(stat) = folder.stat(name)? else { return Ok(Saved::Absent) };
    let size = stat.st_size.unsigned_abs();
    match room.checked_sub(size.saturating_add(ENTRY_BYTES)) {
        Some(left) if depth < MAX_DEPTH => *room = left,
        _ => {
            return Err(io::Error::other(format!(
                "it is past the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
    }
    let mode = permission_bits(stat.st_mode);
    Ok(match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => {
            Saved::File { content: files::read_whole(folder.file(name)?, size)?, mode }
        }
        FileType::Symlink => {
            Saved::Link(OsString::from_vec(fs::readlinkat(folder, name, [])?.into_bytes()))
        }
        FileType::Directory => {
            let (inner, mut entries) = (folder.child(name)?, BTreeMap::new());
            for (name, _) in inner.entries()? {
                entries.insert(name.clone(), save(&inner, &name, room, depth + 1)?);
            }
            Saved::Folder { entries, mode }
        }
        _ => Saved::Special,
    })
}

fn write(folder: &Folder, name: &OsStr, saved: &Saved) -> io::Result<()> {
    match saved {
        Saved::Absent | Saved::Special => Ok(()),
        Saved::File { content, mode } => folder.replace(name, content, Some(*mode)),
        Saved::Link(target) => Ok(fs::symlinkat(target, folder, name)?),
        Saved::Folder { entries, mode } => {
            let inner = folder.create_child(name)?;
            for (name, entry) in entries {
                write(&inner, name, entry)?;
            }
            Ok(fs::chmodat(&inner, ".", Mode::from_raw_mode(*mode as _), AtFlags::empty())?)
        }
    }
}

struct Undoer<'a> {
    reason: Reason,
    copies: &'a Path,
    changes: &'a mut Vec<Change>,
}

impl Undoer<'_> {
    /// A link in place of a folder on the way could lead to anything, so it goes too.
    fn restore_path(&mut self, path: &Path, saved: &Saved) -> io::Result<()> {
        let (above, name) = split(path);
        let (mut here, mut folder) = (PathBuf::from("/"), Folder::open(Path::new("/"))?);
        for step in above.iter().skip(1) {
            here.push(step);
            if folder.kind(step)?.is_some_and(|kind| kind != FileType::Directory) {
                self.restore(&folder, &here, &Saved::Absent)?;
            }
            if *saved == Saved::Absent && folder.kind(step)?.is_none() {
                return Ok(());
            }
            folder = folder.create_child(step)?;
        }
        if self.reason == Reason::Git && *saved == Saved::Absent && is_from_git_init(&folder, name)
        {
            return Ok(());
        }
        self.restore(&folder, path, saved)
    }

    fn restore(&mut self, folder: &Folder, path: &Path, saved: &Saved) -> io::Result<()> {
        let (_, name) = split(path);
        // Whatever cannot be read, or is huge, is not what was saved.
        let now = save(folder, name, &mut { MAX_BYTES }, 0).ok();
        match (&now, saved) {
            (Some(now), _) if now == saved => return Ok(()),
            (
                Some(Saved::Folder { entries: found, mode }),
                Saved::Folder { entries, mode: old },
            ) if mode == old => {
                let inner = folder.child(name)?;
                for name in
                    entries.keys().chain(found.keys().filter(|name| !entries.contains_key(*name)))
                {
                    self.restore(
                        &inner,
                        &path.join(name),
                        entries.get(name).unwrap_or(&Saved::Absent),
                    )?;
                }
                return Ok(());
            }
            _ => {}
        }
        let copy =
            now.filter(|now| *now != Saved::Absent).and_then(|now| self.keep(name, &now).ok());
        if folder.kind(name)?.is_some() {
            // Under another name it has no effect, even if it cannot be removed.
            let aside = unused_name();
            fs::renameat(folder, name, folder, &aside)?;
            if fs::unlinkat(folder, &aside, AtFlags::empty()).is_err() {
                let _ = std::fs::remove_dir_all(path.with_file_name(aside));
            }
        }
        write(folder, name, saved)?;
        self.changes.push(Change { path: path.to_owned(), reason: self.reason, error: None, copy });
        Ok(())
    }

    fn keep(&self, name: &OsStr, changed: &Saved) -> io::Result<PathBuf> {
        let folder = self.copies.join(format!("undone-{:06x}", fastrand::u32(..1 << 24)));
        write(&Folder::create(&folder)?, name, changed)?;
        Ok(folder.join(name))
    }
}

/// A new repository may stay, as long as it starts no program.
fn is_from_git_init(folder: &Folder, name: &OsStr) -> bool {
    match save(folder, name, &mut { MAX_BYTES }, 0) {
        Ok(Saved::File { content, .. }) if name == "config" => {
            str::from_utf8(&content).is_ok_and(git_config::is_plain)
        }
        Ok(Saved::Folder { entries, .. }) if name == "hooks" => {
            entries.keys().all(|name| name.as_encoded_bytes().ends_with(b".sample"))
        }
        _ => false,
    }
}
