//! Lays changes over files that may have changed in other ways, with a three-way merge for each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use zuno_schema::event::ObjectId;

use super::disk::{Disk, Found, folders_above};
use super::store::Store;
use super::trees::{Difference, Entry, Mode, Step};
use crate::folder::Folder;
use crate::git::object_id;

/// What some changes would do to a folder as it is now.
#[non_exhaustive]
pub struct Prepared {
    /// The change to make. Its trees hold only the files that it changes.
    pub step: Step,
    /// Those files.
    pub differences: Vec<Difference>,
    /// The files that it leaves alone, since changing them would lose another edit.
    pub conflicts: BTreeSet<PathBuf>,
    /// What was at each path when it was read.
    pub(super) seen: BTreeMap<PathBuf, Found>,
}

/// Some changes, without what others did between them.
#[derive(Default)]
#[non_exhaustive]
pub struct Patch {
    /// In Git's format.
    pub text: Vec<u8>,
    /// The files in which the changes cannot be separated from other edits, so the patch has both.
    pub mixed: BTreeSet<PathBuf>,
}

/// Both sides changed a file in ways that cannot both stand.
struct Conflict;

impl Store {
    /// Works out what making `steps` in `root`, one after the other, comes to. It changes nothing.
    pub fn prepare(&self, root: &Path, steps: &[Step]) -> io::Result<Prepared> {
        let changes = self.differences_of_each(steps)?.concat();
        let paths = BTreeSet::from_iter(changes.iter().map(Difference::path));
        let (mut conflicts, mut seen) = (BTreeSet::new(), BTreeMap::new());
        let mut files = self.read_files(root, &paths, &mut conflicts, &mut seen)?;
        for change in &changes {
            let file = files.entry(change.path.clone()).or_insert_with(|| unchanged(change, None));
            match self.three_way(change, &file.after)? {
                Ok(merged) => file.after = merged,
                Err(Conflict) => _ = conflicts.insert(change.path.clone()),
            }
        }
        files.retain(|path, file| file.before != file.after && !conflicts.contains(path));
        for file in files.values().filter(|file| file.before.is_none()) {
            if is_blocked(root, &file.path, &files)? {
                conflicts.insert(file.path.clone());
            }
        }
        files.retain(|path, _| !conflicts.contains(path));
        let differences = Vec::from_iter(files.into_values());
        Ok(Prepared {
            step: self.step_of(&differences, Path::new(""))?,
            differences,
            conflicts,
            seen,
        })
    }

    /// A patch of what `steps` come to, for `git apply`. Its paths are from the top of the repository.
    pub fn patch(&self, steps: &[Step]) -> io::Result<Patch> {
        self.patch_with(steps, &["--binary", "--full-index"])
    }

    /// The same for a person, with one line for each binary file.
    pub fn readable_patch(&self, steps: &[Step]) -> io::Result<Patch> {
        self.patch_with(steps, &["--patch", "--abbrev"])
    }

    fn patch_with(&self, steps: &[Step], options: &[&str]) -> io::Result<Patch> {
        let (mut files, mut mixed) = (BTreeMap::new(), BTreeSet::new());
        for change in self.differences_of_each(steps)?.concat() {
            let first = || unchanged(&change, change.before.clone());
            let file = files.entry(change.path.clone()).or_insert_with(first);
            file.after = self.three_way(&change, &file.after)?.unwrap_or_else(|Conflict| {
                mixed.insert(change.path);
                change.after
            });
        }
        let files = Vec::from_iter(files.into_values().filter(|file| file.before != file.after));
        let [before, after] = self.step_of(&files, &self.home.prefix)?;
        // A rename states no mode, so `git apply` would not know that a link makes way for a folder.
        let had_link =
            files.iter().flat_map(|file| &file.before).any(|entry| entry.mode == Mode::Link);
        let renames = if had_link { "--no-renames" } else { "--find-renames" };
        let call = self.call(&[&["diff-tree", "-r", renames], options].concat());
        Ok(Patch { text: call.argument(before.as_str()).argument(after.as_str()).output()?, mixed })
    }

    /// Stores the files at `paths`, whether or not they are covered. One that cannot be is a conflict.
    fn read_files(
        &self,
        root: &Path,
        paths: &BTreeSet<&Path>,
        conflicts: &mut BTreeSet<PathBuf>,
        seen: &mut BTreeMap<PathBuf, Found>,
    ) -> io::Result<BTreeMap<PathBuf, Difference>> {
        let mut disk = Disk::new(root);
        let contents = paths.iter().filter_map(|path| {
            let content = match disk.look(path) {
                Ok(Found::Nothing | Found::Folder) => return None,
                Ok(Found::File(stamp)) => {
                    seen.insert(path.to_path_buf(), Found::File(stamp));
                    disk.read(path, stamp.mode).ok()
                }
                Ok(Found::Special) | Err(_) => None,
            };
            if content.is_none() {
                conflicts.insert(path.to_path_buf());
            }
            Some((path.to_path_buf(), content?))
        });
        let tree = self.build(&self.empty_tree, contents)?;
        let files = self.differences(&[self.empty_tree.clone(), tree])?.into_iter();
        Ok(files.map(|file| (file.path.clone(), unchanged(&file, file.after.clone()))).collect())
    }

    /// `current` with `change` made to it too.
    fn three_way(
        &self,
        change: &Difference,
        current: &Option<Entry>,
    ) -> io::Result<Result<Option<Entry>, Conflict>> {
        if let Some(entry) = trivial(&change.before, current, &change.after) {
            return Ok(Ok(entry.clone()));
        }
        let (Some(base), Some(ours), Some(theirs)) = (&change.before, current, &change.after)
        else {
            return Ok(Err(Conflict));
        };
        if [base, ours, theirs].iter().any(|entry| entry.mode == Mode::Link) {
            return Ok(Err(Conflict));
        }
        let Some(&mode) = trivial(&base.mode, &ours.mode, &theirs.mode) else {
            return Ok(Err(Conflict));
        };
        let blob = match trivial(&base.blob, &ours.blob, &theirs.blob) {
            Some(blob) => Ok(blob.clone()),
            None => self.merge_lines([&ours.blob, &base.blob, &theirs.blob])?,
        };
        Ok(blob.map(|blob| Some(Entry { mode, blob })))
    }

    /// Takes ours, the base and theirs.
    fn merge_lines(&self, blobs: [&ObjectId; 3]) -> io::Result<Result<ObjectId, Conflict>> {
        let scratch = tempfile::tempdir_in(self.common.path(""))?;
        let files = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
        self.read_blobs(&blobs, |position, content| fs::write(&files[position], content))?;
        let call = self.call(&["merge-file", "--stdout", "--quiet"]);
        // It fails for a conflict, and for binary files.
        let Ok(merged) = files.iter().fold(call, |call, file| call.argument(file)).output() else {
            return Ok(Err(Conflict));
        };
        let stored =
            self.call(&["hash-object", "-w", "--no-filters", "--stdin"]).output_for(&merged)?;
        object_id(&stored).map(Ok)
    }
}

fn unchanged(file: &Difference, entry: Option<Entry>) -> Difference {
    Difference { path: file.path.clone(), before: entry.clone(), after: entry }
}

/// The result, unless both sides have changed `base` in different ways.
fn trivial<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base {
        Some(theirs)
    } else if theirs == base || theirs == ours {
        Some(ours)
    } else {
        None
    }
}

/// Whether a file that `changes` do not delete is in the way of a new one at `path`: in place of a
/// folder above it, or in a folder that is in its own place.
fn is_blocked(
    root: &Path,
    path: &Path,
    changes: &BTreeMap<PathBuf, Difference>,
) -> io::Result<bool> {
    let stays = |path: &Path| changes.get(path).is_none_or(|file| file.after.is_some());
    let mut disk = Disk::new(root);
    for above in folders_above(path) {
        if matches!(disk.look(above)?, Found::File(_) | Found::Special) && stays(above) {
            return Ok(true);
        }
    }
    if disk.look(path)? != Found::Folder {
        return Ok(false);
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        for (name, kind) in Folder::open(&root.join(&folder))?.entries()? {
            if kind == FileType::Directory {
                folders.push(folder.join(name));
            } else if stays(&folder.join(name)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
