//! Builds trees, compares them, and reads their files.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read, Write};
use std::path::{Component, Path, PathBuf};

use zuno_schema::event::{ChangeKind, ChangedFile, ObjectId};

use super::git_folder::quoted;
use super::store::Store;
use crate::git::{object_id, path_of};

/// The tree before a change, and the tree after it.
pub type Step = [ObjectId; 2];

/// All that Git knows of a file's mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    File,
    Executable,
    Link,
}

impl Mode {
    fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

/// A file in a tree.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub mode: Mode,
    pub blob: ObjectId,
}

/// A file that differs between two trees.
#[derive(Clone, Debug)]
pub struct Difference {
    pub(super) path: PathBuf,
    pub(super) before: Option<Entry>,
    pub(super) after: Option<Entry>,
}

impl Difference {
    /// Relative to the workspace.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file as a journal names it.
    pub fn to_changed_file(&self) -> ChangedFile {
        let kind = match (&self.before, &self.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        ChangedFile::new(self.path.to_string_lossy().into_owned(), kind)
    }
}

/// What becomes of one path of a tree.
pub(super) enum Edit {
    /// Whatever is there goes, even a whole folder.
    Remove,
    Stored(Entry),
    Content(Mode, Vec<u8>),
    Folder(ObjectId),
}

/// One line of `git diff-tree`: a path, and its mode and object on each side.
pub(super) struct RawDifference {
    path: PathBuf,
    pub sides: [(String, ObjectId); 2],
}

impl RawDifference {
    /// A folder and a submodule count as no file.
    fn into_difference(self) -> Option<Difference> {
        let [before, after] = self.sides.map(|(octal, blob)| {
            let modes = [Mode::File, Mode::Executable, Mode::Link];
            Some(Entry { mode: modes.into_iter().find(|mode| mode.octal() == octal)?, blob })
        });
        (before != after).then_some(Difference { path: self.path, before, after })
    }
}

/// Whether a tree may hold `path`: it is relative, and has no `..` or `.git`. The trees of an
/// imported run are not trusted.
pub(super) fn is_plain(path: &Path) -> bool {
    let is_name =
        |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    path.file_name().is_some() && path.components().all(is_name)
}

impl Store {
    /// `base` with `edits`, in their order. See <https://git-scm.com/docs/git-fast-import>.
    pub(super) fn build(
        &self,
        base: &ObjectId,
        edits: impl Iterator<Item = (PathBuf, Edit)> + Send,
    ) -> io::Result<ObjectId> {
        let has_base = *base != self.empty_tree;
        let write = move |input: &mut dyn Write| {
            input.write_all(b"commit refs/scratch\ncommitter zuno <> 0 +0000\ndata 0\n")?;
            if has_base {
                writeln!(input, "M 040000 {base} \"\"")?;
            }
            for (path, edit) in edits {
                match &edit {
                    Edit::Remove => write!(input, "D ")?,
                    Edit::Stored(Entry { mode, blob }) => {
                        write!(input, "M {} {blob} ", mode.octal())?
                    }
                    Edit::Content(mode, _) => write!(input, "M {} inline ", mode.octal())?,
                    Edit::Folder(tree) => write!(input, "M 040000 {tree} ")?,
                }
                input.write_all(&quoted(&path))?;
                input.write_all(b"\n")?;
                if let Edit::Content(_, bytes) = edit {
                    writeln!(input, "data {}", bytes.len())?;
                    input.write_all(&bytes)?;
                    input.write_all(b"\n")?;
                }
            }
            // Only the tree is wanted, so the branch is dropped again.
            input.write_all(b"ls \"\"\n\nreset refs/scratch\n\ndone\n")
        };
        let call = self.call(&["fast-import", "--quiet", "--done", "--depth=0"]);
        let listed = call.output_while(write)?;
        match listed.split(u8::is_ascii_whitespace).nth(2) {
            Some(id) if listed.starts_with(b"040000 tree ") => object_id(id),
            _ if listed.starts_with(b"missing ") => Ok(self.empty_tree.clone()),
            _ => Err(io::Error::other("`git fast-import` gave no tree")),
        }
    }

    /// The two trees that hold only the files of `differences`, each below `prefix`.
    pub(super) fn step_of(&self, differences: &[Difference], prefix: &Path) -> io::Result<Step> {
        let side = |pick: fn(&Difference) -> &Option<Entry>| {
            let entries = differences.iter().filter_map(|difference| {
                Some((prefix.join(&difference.path), Edit::Stored(pick(difference).clone()?)))
            });
            self.build(&self.empty_tree, entries)
        };
        Ok([side(|difference| &difference.before)?, side(|difference| &difference.after)?])
    }

    /// The files that `step` changes, sorted as Git sorts them.
    pub fn differences(&self, step: &Step) -> io::Result<Vec<Difference>> {
        if step[0] == step[1] {
            return Ok(Vec::new());
        }
        Ok(self.differences_of_each(std::slice::from_ref(step))?.concat())
    }

    /// The files that any of `steps` changes, sorted.
    pub fn paths_of(&self, steps: &[Step]) -> io::Result<Vec<PathBuf>> {
        let files = self.differences_of_each(steps)?.into_iter().flatten();
        Ok(BTreeSet::from_iter(files.map(|file| file.path)).into_iter().collect())
    }

    pub(super) fn differences_of_each(&self, steps: &[Step]) -> io::Result<Vec<Vec<Difference>>> {
        let mut all = Vec::new();
        for raw in self.raw_differences(steps)? {
            let files = Vec::from_iter(raw.into_iter().filter_map(RawDifference::into_difference));
            if let Some(file) = files.iter().find(|file| !is_plain(&file.path)) {
                let path = file.path.display();
                return Err(io::Error::other(format!(
                    "a checkpoint has the invalid path `{path}`"
                )));
            }
            all.push(files);
        }
        Ok(all)
    }

    /// With the folders that differ too. See "Raw output format" in git-diff-tree(1).
    pub(super) fn raw_differences(&self, steps: &[Step]) -> io::Result<Vec<Vec<RawDifference>>> {
        let pairs =
            String::from_iter(steps.iter().map(|[before, after]| format!("{before} {after}\n")));
        let call = self.call(&["diff-tree", "--stdin", "-r", "-t", "-z", "--no-renames"]);
        let output = call.output_for(pairs.as_bytes())?;
        let (mut rest, mut all) = (&output[..], Vec::<Vec<_>>::new());
        while let Some(first) = rest.first() {
            if *first != b':' {
                rest.skip_until(b'\n')?;
                all.push(Vec::new());
                continue;
            }
            let mut fields = rest[1..].splitn(3, |byte| *byte == 0);
            let [facts, path, more] = [(); 3].map(|()| fields.next().unwrap_or_default());
            let mut facts = facts.split(|byte| *byte == b' ');
            let [old_mode, new_mode, old, new] = [(); 4].map(|()| facts.next().unwrap_or_default());
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            let sides = [(text(old_mode), object_id(old)?), (text(new_mode), object_id(new)?)];
            if let Some(step) = all.last_mut() {
                step.push(RawDifference { path: path_of(path).to_owned(), sides });
            }
            rest = more;
        }
        // Git passes over a pair of which it lacks a tree.
        if all.len() != steps.len() {
            return Err(io::Error::other("a checkpoint is missing from the run's folder"));
        }
        Ok(all)
    }

    /// Gives the content of each of `blobs` to `take`, with its position among them.
    pub(super) fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        mut take: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let write =
            |input: &mut dyn Write| blobs.iter().try_for_each(|blob| writeln!(input, "{blob}"));
        self.call(&["cat-file", "--batch"]).stream(write, |output| {
            for (position, blob) in blobs.iter().enumerate() {
                let (mut header, mut content) = (String::new(), Vec::new());
                output.read_line(&mut header)?;
                let size =
                    header.split_once(" blob ").and_then(|(_, size)| size.trim().parse().ok());
                let size: u64 =
                    size.ok_or_else(|| io::Error::other(format!("the object {blob} is missing")))?;
                output.take(size + 1).read_to_end(&mut content)?;
                if content.pop().is_none() || content.len() as u64 != size {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                take(position, &content)?;
            }
            Ok(())
        })
    }
}
