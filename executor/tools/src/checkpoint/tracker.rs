//! Takes the checkpoints of one workspace or worktree.
//!
//! `git status` finds the files that differ from an index which is never added to. Those are
//! watched from then on, and only the ones whose stamps have changed are read. So a checkpoint costs
//! about one `git status`, however large the index is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use zuno_schema::event::ObjectId;

use super::coverage::{Coverage, UsualPermissions};
use super::cutoff::Cutoff;
use super::disk::{Disk, Found, MAX_FILE_BYTES, Stamp};
use super::git_folder::GitFolder;
use super::store::{Place, Store};
use super::trees::{Edit, Step, is_plain};
use crate::git::{fields, path_list, path_of};

/// For the new content of one checkpoint. Past either limit, the largest files are left out.
const MAX_NEW_BYTES: u64 = 1 << 30;
const MAX_NEW_FILES: usize = 200_000;

/// Which files a checkpoint looks at. It has the others as the one before had them.
#[derive(Clone, Debug)]
pub enum Scope {
    /// Just these.
    Files(Vec<PathBuf>),
    /// All but these.
    AllBut(Vec<PathBuf>),
}

/// A new checkpoint.
#[non_exhaustive]
pub struct Scanned {
    /// Its tree.
    pub tree: ObjectId,
    /// The files that a person could expect in it, and that it does not cover from here on.
    pub left_out: Vec<(PathBuf, LeftOut)>,
    /// The first file or folder that is ignored, as far as all files have been looked at.
    pub ignored: Option<PathBuf>,
    /// The user's ignored files and folders that are gone since the checkpoint before.
    pub vanished: Vec<PathBuf>,
    /// The files that were passed over, since they were written or moved in too late.
    pub late: Vec<PathBuf>,
}

/// Why a file is not covered. `Display` completes "it is".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LeftOut {
    /// It was named, and is ignored, hidden or in a submodule.
    Excluded,
    /// It is past the limit for one file.
    TooLarge,
    /// It is past the limits for one checkpoint.
    TooMuch,
    /// It cannot be read.
    Unreadable,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded => {
                f.write_str("ignored, too large, in a submodule, or outside the sparse checkout")
            }
            Self::TooLarge => write!(f, "larger than {} MiB", MAX_FILE_BYTES >> 20),
            Self::TooMuch => write!(
                f,
                "past the {} GiB or {MAX_NEW_FILES} files that one checkpoint takes in",
                MAX_NEW_BYTES >> 30
            ),
            Self::Unreadable => f.write_str("unreadable"),
        }
    }
}

/// Takes the checkpoints of one folder. It must not be used again after an error.
pub struct Tracker {
    store: Arc<Store>,
    place: Place,
    folder: GitFolder,
    coverage: Coverage,
    tree: ObjectId,
    /// The paths that may differ from the index, each with what `tree` has of it, if that is known.
    watched: BTreeMap<PathBuf, Option<Found>>,
    /// Whether `tree` is still only what the index says.
    is_new: bool,
    /// What was ignored when all files were last looked at.
    ignored: BTreeSet<PathBuf>,
    /// The ignored paths that were there at the first checkpoint, and still exist.
    ignored_at_first: Vec<PathBuf>,
}

impl Tracker {
    /// For the user's own files, apart from the `hidden` ones. `last` is the latest checkpoint of an
    /// earlier process.
    pub fn of_workspace(
        store: Arc<Store>,
        hidden: &[PathBuf],
        last: Option<&ObjectId>,
    ) -> io::Result<Self> {
        let (folder, mut coverage) = (store.git_folder()?, Coverage::load(&store.folder)?);
        let place = store.home.clone();
        for path in hidden.iter().filter_map(|path| path.strip_prefix(place.workspace()).ok()) {
            coverage.exclude(path);
        }
        let seed = store.seed(&folder, &mut coverage)?;
        folder.stop_converting()?;
        let mut tracker =
            Self { coverage, is_new: true, ..Self::new(store, place, folder, seed.tree) };
        for path in &seed.doubtful {
            tracker.watch(path);
        }
        // An imported run may lack the parts of that tree that it never changed.
        if let Some(last) = last
            && let Ok(differences) =
                tracker.store.differences(&[tracker.tree.clone(), last.clone()])
        {
            tracker
                .watched
                .extend(differences.into_iter().map(|difference| (difference.path, None)));
            (tracker.tree, tracker.is_new) = (last.clone(), false);
        }
        Ok(tracker)
    }

    /// The index of `folder` must be `tree`.
    pub(super) fn new(store: Arc<Store>, place: Place, folder: GitFolder, tree: ObjectId) -> Self {
        let (coverage, watched) = (Coverage::of_worktree(&store.folder), BTreeMap::new());
        let (ignored, ignored_at_first) = Default::default();
        Self {
            store,
            place,
            folder,
            coverage,
            tree,
            watched,
            is_new: false,
            ignored,
            ignored_at_first,
        }
    }

    /// Takes a checkpoint. The first always looks at all files. A file that was written or moved
    /// in after `until` is not looked at.
    pub fn scan(&mut self, scope: &Scope, until: Option<SystemTime>) -> io::Result<Scanned> {
        let mut left_out = Vec::new();
        let mut paths = match scope {
            Scope::Files(named) if !self.is_new => self.watch_named(named, &mut left_out)?,
            Scope::Files(_) => self.watch_changed(&[])?,
            Scope::AllBut(passed_over) => self.watch_changed(passed_over)?,
        };
        let root = self.place.workspace();
        let mut late = Vec::new();
        if let Some(until) = until {
            let (mut disk, mut cutoff) =
                (Disk::new(&root), Cutoff::new(&self.store, &root, &self.tree, until));
            (late, paths) = paths.into_iter().partition(|path| {
                matches!(disk.look(path), Ok(Found::File(stamp)) if cutoff.is_late(path, &stamp))
            });
        }
        let (mut gone, mut changed) = self.examine(&root, paths, &mut left_out);
        leave_out_the_largest(&mut changed, &mut left_out);
        // Later, a file that can no longer be read would look deleted.
        if self.is_new {
            gone.extend(left_out.iter().map(|(path, _)| path.clone()));
        }
        if !gone.is_empty() || !changed.is_empty() {
            self.store_files(&root, gone, changed, &mut left_out)?;
        }
        for (path, _) in left_out.iter().filter(|(_, why)| *why != LeftOut::Excluded) {
            self.watched.remove(path);
            self.coverage.exclude(path);
        }
        self.coverage.save()?;
        if std::mem::take(&mut self.is_new) {
            self.ignored_at_first.extend(self.ignored.iter().cloned());
        }
        let is_gone = |path: &mut PathBuf| {
            !self.ignored.contains(path) && root.join(path).symlink_metadata().is_err()
        };
        let vanished = self.ignored_at_first.extract_if(.., is_gone).collect();
        Ok(Scanned {
            tree: self.tree.clone(),
            left_out,
            ignored: self.ignored.first().cloned(),
            vanished,
            late,
        })
    }

    fn watch(&mut self, path: &Path) {
        if !self.watched.contains_key(path) && is_plain(path) && !self.coverage.excludes(path) {
            self.watched.insert(path.to_owned(), None);
        }
    }

    /// Watches all that `git status` reports, and returns every watched path but `passed_over`.
    fn watch_changed(&mut self, passed_over: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        let report = status(&self.folder, &self.place)?;
        self.ignored.clear();
        let mut nested = self.take_in(&report, Path::new(""));
        // Git does not enter a repository inside another, so each is asked as one without an index.
        while let Some(inner) = nested.pop() {
            let place = Place { top: self.place.workspace().join(&inner), prefix: PathBuf::new() };
            let report = status(&self.store.common, &place)?;
            nested.extend(self.take_in(&report, &inner));
        }
        Ok(self.watched.keys().filter(|path| !passed_over.contains(path)).cloned().collect())
    }

    /// Takes in the report of the folder `inside`, and returns the repositories in it.
    fn take_in(&mut self, report: &[u8], inside: &Path) -> Vec<PathBuf> {
        let is_top = inside.as_os_str().is_empty();
        let prefix = if is_top { self.place.prefix.clone() } else { PathBuf::new() };
        let mut nested = Vec::new();
        for line in fields(report) {
            let Some((code, name)) = line.split_at_checked(3) else { continue };
            let Ok(path) = path_of(name).strip_prefix(&prefix) else { continue };
            let path = inside.join(path);
            if path.file_name().is_none() {
                continue;
            } else if code == b"!! " {
                self.coverage.note_ignored(&path);
                self.ignored.insert(path);
            } else if !name.ends_with(b"/") {
                self.watch(&path);
            } else if !self.coverage.excludes(&path) {
                nested.push(path);
            }
        }
        nested
    }

    /// Watches and returns those of `named` that are covered.
    fn watch_named(
        &mut self,
        named: &[PathBuf],
        left_out: &mut Vec<(PathBuf, LeftOut)>,
    ) -> io::Result<Vec<PathBuf>> {
        let (root, mut unknown) = (self.place.workspace(), Vec::new());
        for path in named.iter().filter(|path| !self.watched.contains_key(*path)) {
            let has_link = path.ancestors().skip(1).any(|above| root.join(above).is_symlink());
            if self.coverage.excludes(path) {
                left_out.push((path.clone(), LeftOut::Excluded));
            } else if !has_link && Disk::new(&root).look(path).ok() != Some(Found::Folder) {
                unknown.push(Path::new(".").join(path));
            }
        }
        if !unknown.is_empty() {
            let call = self.folder.call(&["check-ignore", "-z", "--stdin"]).may_find_nothing();
            let ignored = call.within(&self.place.top, &root).output_for(&path_list(&unknown))?;
            let ignored = HashSet::<&Path>::from_iter(fields(&ignored).map(path_of));
            for asked in &unknown {
                let path = asked.strip_prefix(".").unwrap_or(asked);
                if ignored.contains(asked.as_path()) {
                    left_out.push((path.to_owned(), LeftOut::Excluded));
                } else {
                    self.watch(path);
                }
            }
        }
        Ok(named.iter().filter(|path| self.watched.contains_key(*path)).cloned().collect())
    }

    /// Those of `paths` that are no longer files, and those that have to be read.
    fn examine(
        &mut self,
        root: &Path,
        paths: Vec<PathBuf>,
        left_out: &mut Vec<(PathBuf, LeftOut)>,
    ) -> (Vec<PathBuf>, Vec<(PathBuf, Stamp)>) {
        let (mut disk, mut gone, mut changed) = (Disk::new(root), Vec::new(), Vec::new());
        for path in paths {
            match disk.look(&path) {
                Ok(found) if self.watched.get(&path) == Some(&Some(found)) => {}
                Ok(Found::File(stamp)) if stamp.size > MAX_FILE_BYTES => {
                    left_out.push((path, LeftOut::TooLarge));
                }
                Ok(Found::File(stamp)) => {
                    self.watched
                        .insert(path.clone(), stamp.is_settled().then_some(Found::File(stamp)));
                    changed.push((path, stamp));
                }
                Ok(found) => {
                    // Removing it from the tree also removes what is below it.
                    let below = self.watched.range_mut(path.clone()..);
                    for (_, known) in below.take_while(|(inner, _)| inner.starts_with(&path)) {
                        *known = None;
                    }
                    self.watched.insert(path.clone(), Some(found));
                    gone.push(path);
                }
                Err(_) => left_out.push((path, LeftOut::Unreadable)),
            }
        }
        (gone, changed)
    }

    fn store_files(
        &mut self,
        root: &Path,
        gone: Vec<PathBuf>,
        changed: Vec<(PathBuf, Stamp)>,
        left_out: &mut Vec<(PathBuf, LeftOut)>,
    ) -> io::Result<()> {
        let usual = UsualPermissions::as_in(&self.folder)?;
        let unusual =
            Vec::from_iter(changed.iter().filter(|(_, stamp)| usual.differs_from(stamp)).cloned());
        let (mut disk, is_new) = (Disk::new(root), self.is_new);
        let contents = changed.into_iter().filter_map(|(path, stamp)| {
            if let Ok(edit) = disk.read(&path, stamp.mode) {
                return Some((path, edit));
            }
            left_out.push((path.clone(), LeftOut::Unreadable));
            if is_new { Some((path, Edit::Remove)) } else { None }
        });
        let edits = gone.into_iter().map(|path| (path, Edit::Remove)).chain(contents);
        let step = [self.tree.clone(), self.store.build(&self.tree, edits)?];
        self.tree = step[1].clone();
        self.note_permissions(unusual, usual, &step)
    }

    /// Notes what permissions the `unusual` files of `step` had when they were first seen.
    fn note_permissions(
        &mut self,
        mut unusual: Vec<(PathBuf, Stamp)>,
        usual: UsualPermissions,
        step: &Step,
    ) -> io::Result<()> {
        unusual.retain(|(path, _)| self.coverage.permissions_of(path).is_none());
        let mut earlier = HashMap::new();
        if !self.is_new && !unusual.is_empty() {
            let differences = self.store.differences(step)?;
            earlier.extend(differences.into_iter().map(|file| (file.path, file.before)));
        }
        for (path, stamp) in unusual {
            let bits = match earlier.get(&path) {
                Some(Some(entry)) => usual.of(entry.mode),
                None if !self.is_new => usual.of(stamp.mode),
                _ => stamp.permissions,
            };
            self.coverage.note_permissions(&path, bits);
        }
        Ok(())
    }
}

/// See "Porcelain Format Version 1" in git-status(1). Its paths are from the top.
fn status(folder: &GitFolder, place: &Place) -> io::Result<Vec<u8>> {
    let mut call = folder.call(&[
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignored=matching",
        "--ignore-submodules=all",
    ]);
    if !place.is_whole() {
        call = call.argument(".");
    }
    call.within(&place.top, &place.workspace()).output()
}

fn leave_out_the_largest(
    files: &mut Vec<(PathBuf, Stamp)>,
    left_out: &mut Vec<(PathBuf, LeftOut)>,
) {
    let total: u64 = files.iter().map(|(_, stamp)| stamp.size).sum();
    if total <= MAX_NEW_BYTES && files.len() <= MAX_NEW_FILES {
        return;
    }
    files.sort_by_key(|(_, stamp)| stamp.size);
    let mut taken = 0;
    let fitting = files.iter().take(MAX_NEW_FILES).take_while(|(_, stamp)| {
        taken += stamp.size;
        taken <= MAX_NEW_BYTES
    });
    let count = fitting.count();
    left_out.extend(files.drain(count..).map(|(path, _)| (path, LeftOut::TooMuch)));
    files.sort_by(|(first, _), (second, _)| first.cmp(second));
}
