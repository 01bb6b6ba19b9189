//! Starts from a copy of the user's index, so that no unchanged file has to be read.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;

use zuno_schema::event::ObjectId;

use super::coverage::{Coverage, UsualPermissions};
use super::disk::{Disk, Found};
use super::git_folder::GitFolder;
use super::store::Store;
use super::trees::Edit;
use crate::files::open_regular;
use crate::git::{Repository, fields, layout, object_id, path_list, path_of};

const FILES_PER_THREAD: usize = 5000;
/// The attributes by which a blob can differ from its file in any way.
pub(super) const FILTERS: [&str; 2] = ["filter", "working-tree-encoding"];
/// The attributes whose conversions always change the size, so that comparing sizes finds them.
const RESIZERS: [&str; 4] = ["text", "eol", "crlf", "ident"];

pub(super) struct Seed {
    /// The workspace as the index has it.
    pub tree: ObjectId,
    /// The files that may differ from that although `git status` does not say so.
    pub doubtful: Vec<PathBuf>,
}

/// A line of `git ls-files --stage -v`.
struct Listed<'a> {
    /// `H` for an ordinary file, `S` for one outside a sparse checkout, and `M` for one in conflict.
    /// It is in lowercase if Git is to assume that the file is unchanged.
    tag: u8,
    is_submodule: bool,
    from_top: &'a [u8],
}

impl<'a> Listed<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let from_top = line.splitn(2, |byte| *byte == b'\t').nth(1)?;
        Some(Self { tag: line[0], is_submodule: line[1..].starts_with(b" 160000"), from_top })
    }
}

impl Store {
    /// Gives `folder` its index, and a `HEAD` that equals that.
    pub(super) fn seed(&self, folder: &GitFolder, coverage: &mut Coverage) -> io::Result<Seed> {
        let index =
            self.repository.as_ref().filter(|repository| repository.own.join("index").exists());
        let Some(repository) = index else {
            return Ok(Seed { tree: self.empty_tree.clone(), doubtful: Vec::new() });
        };
        copy_index(repository, folder)?;
        self.link_objects(repository);
        let call = |arguments| folder.call(arguments).within(&repository.top, &repository.top);
        let listing = call(&["ls-files", "--stage", "-v", "-z"]).output()?;
        let all = Vec::from_iter(fields(&listing).filter_map(Listed::parse));
        let in_conflict = all.iter().filter(|file| file.tag.eq_ignore_ascii_case(&b'M'));
        let in_conflict = path_list(in_conflict.map(|file| path_of(file.from_top)));
        if !in_conflict.is_empty() {
            call(&["update-index", "--force-remove", "-z", "--stdin"]).output_for(&in_conflict)?;
        }
        let whole = object_id(&call(&["write-tree", "--missing-ok"]).output()?)?;
        set_head(folder, &whole)?;
        let tree = if self.home.is_whole() { whole } else { self.workspace_in(&whole)? };

        let inside = self.home.prefix.join("");
        let own = all.iter().filter_map(|file| {
            Some((file, path_of(file.from_top.strip_prefix(inside.as_os_str().as_bytes())?)))
        });
        let (files, paths): (Vec<_>, Vec<_>) = own.unzip();
        let found = look_at_all(&self.home.workspace(), &paths);
        let mut doubtful = self.converted(folder, &tree, &all, &paths, &found)?;
        let (usual, mut removed) = (UsualPermissions::as_in(folder)?, Vec::new());
        for ((file, path), found) in files.into_iter().zip(paths).zip(found) {
            let is_outside_checkout =
                file.tag.eq_ignore_ascii_case(&b'S') && found == Found::Nothing;
            if file.is_submodule {
                coverage.exclude(path);
            } else if is_outside_checkout || coverage.excludes(path) {
                coverage.exclude(path);
                removed.push((path.to_owned(), Edit::Remove));
            } else if file.tag != b'H' {
                doubtful.push(path.to_owned());
            }
            if let Found::File(stamp) = found
                && usual.differs_from(&stamp)
            {
                coverage.note_permissions(path, stamp.permissions);
            }
        }
        let tree = if removed.is_empty() { tree } else { self.build(&tree, removed.into_iter())? };
        Ok(Seed { tree, doubtful })
    }

    /// The files whose blobs in `tree` may be what Git made of them, and not their own bytes.
    fn converted(
        &self,
        folder: &GitFolder,
        tree: &ObjectId,
        all: &[Listed<'_>],
        paths: &[&Path],
        found: &[Found],
    ) -> io::Result<Vec<PathBuf>> {
        let tracked = all.iter().filter(|file| file.from_top.ends_with(b".gitattributes"));
        let files = tracked.map(|file| self.home.top.join(path_of(file.from_top)));
        let files =
            files.chain([self.home.top.join(".gitattributes"), folder.path("info/attributes")]);
        let attributes = String::from_iter(files.map(|file| layout::text_of(&file)));
        let mentions = |names: &[&str]| names.iter().any(|name| attributes.contains(name));

        let mut converted = Vec::new();
        if mentions(&FILTERS) {
            converted = self.with_any_attribute(&FILTERS, folder, &self.home.top, paths)?;
        }
        if mentions(&RESIZERS)
            || self.settings.get("core.autocrlf").is_some_and(|value| value != "false")
        {
            let listing = self.call(&["ls-tree", "-r", "-l", "-z", tree.as_str()]).output()?;
            // A tree lists its files in the order of the index, which may have more.
            let mut on_disk = paths.iter().zip(found);
            for line in fields(&listing) {
                let mut parts = line.splitn(2, |byte| *byte == b'\t');
                let [facts, name] = [(); 2].map(|()| parts.next().unwrap_or_default());
                let size = facts.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
                if let Some((path, Found::File(stamp))) =
                    on_disk.find(|(path, _)| path.as_os_str().as_bytes() == name)
                    && String::from_utf8_lossy(size).parse() != Ok(stamp.size)
                {
                    converted.push(path.to_path_buf());
                }
            }
        }
        Ok(converted)
    }

    /// Those of `paths` that have one of `attributes` in the working tree at `top`.
    pub(super) fn with_any_attribute(
        &self,
        attributes: &[&str],
        folder: &GitFolder,
        top: &Path,
        paths: &[&Path],
    ) -> io::Result<Vec<PathBuf>> {
        let call = folder.call(&[&["check-attr", "-z", "--stdin"], attributes].concat());
        let call = call.within(top, &self.workspace_at(top));
        let output = call.output_for(&path_list(paths))?;
        let answers = Vec::from_iter(fields(&output));
        let set = answers
            .chunks_exact(3)
            .filter(|answer| answer[2] != b"unspecified" && answer[2] != b"unset");
        Ok(set.map(|answer| path_of(answer[0]).to_owned()).collect())
    }
}

/// Points `HEAD` at `whole`, the tree of the index, so that `git status` reports only what differs
/// from the index.
pub(super) fn set_head(folder: &GitFolder, whole: &ObjectId) -> io::Result<()> {
    folder.write("HEAD", folder.call(&["commit-tree", "-m", "index", whole.as_str()]).output()?)
}

/// Git distrusts the entries that are as new as the index itself, so the copy keeps its time.
/// See <https://git-scm.com/docs/racy-git>.
pub(super) fn copy_index(repository: &Repository, into: &GitFolder) -> io::Result<()> {
    for entry in fs::read_dir(&repository.own)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name == "index" || name.starts_with("sharedindex.") {
            let (mut original, mut copy) =
                (open_regular(&repository.own.join(&name))?, File::create(into.path(&name))?);
            io::copy(&mut original, &mut copy)?;
            copy.set_modified(original.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

/// What cannot be looked at counts as a special file, of which nothing is noted.
fn look_at_all(root: &Path, paths: &[&Path]) -> Vec<Found> {
    let look = |part: &[&Path]| {
        let mut disk = Disk::new(root);
        Vec::from_iter(part.iter().map(|path| disk.look(path).unwrap_or(Found::Special)))
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let parts = paths.chunks(paths.len().div_ceil(threads).max(FILES_PER_THREAD));
        let threads = Vec::from_iter(parts.map(|part| scope.spawn(move || look(part))));
        let join = |thread: thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().flat_map::<Vec<Found>, _>(join).collect()
    })
}
