//! Which files Git ignores. See <https://git-scm.com/docs/gitignore>.
//!
//! Git and the `ignore` crate's walker both open any ignore file, even a pipe or a device. So the
//! files are read here, and only that crate's patterns are used. Everything here blocks.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::folder::{Folder, open_file, read_whole};
use crate::git::{Git, Repository, Settings};

/// A larger ignore file is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The rules for the entries of one folder. A clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    /// Outermost first.
    patterns: Vec<Rc<Gitignore>>,
    index: Option<Rc<Index>>,
}

/// Git ignores no file that it tracks.
struct Index {
    repository: Repository,
    /// Sorted, and asked for only once some pattern has matched.
    files: OnceCell<Vec<PathBuf>>,
}

impl Rules {
    /// The rules that hold from the outside at `folder`: the user's own, and those of the folders
    /// from the top of its repository down. Outside a repository, no folder above `workspace` counts.
    pub(crate) fn above(folder: &Path, workspace: &Path, git: Option<&Git>) -> Self {
        let repository_top = folder.ancestors().find(|above| above.join(".git").exists());
        let top = repository_top.unwrap_or(if folder.starts_with(workspace) {
            workspace
        } else {
            folder
        });
        let mut rules = Self::at_top(top, git);
        let above = folder.ancestors().skip(1).take_while(|path| path.starts_with(top));
        for path in Vec::from_iter(above).into_iter().rev() {
            if let Ok(opened) = Folder::open(path) {
                rules.add(path, opened.file(".gitignore".as_ref()));
            }
        }
        rules
    }

    /// The rules for the entries of `folder`, given that `self` holds those for its parent's.
    pub(crate) fn inside(&self, folder: &Folder, path: &Path, git: Option<&Git>) -> Self {
        let is_known = self.index.as_ref().is_some_and(|index| index.repository.top == path);
        let is_top = folder.kind(".git".as_ref()).is_ok_and(|kind| kind.is_some());
        let mut rules = if is_top && !is_known { Self::at_top(path, git) } else { self.clone() };
        rules.add(path, folder.file(".gitignore".as_ref()));
        rules
    }

    fn at_top(top: &Path, git: Option<&Git>) -> Self {
        let mut rules = Self::default();
        let Some(git) = git else { return rules };
        let repository = Repository::around(top, git);
        let personal = Settings::read(git, repository.as_ref()).excludes_file;
        let personal = personal.and_then(|path| path.canonicalize().ok());
        let own = repository.as_ref().map(|repository| repository.shared.join("info/exclude"));
        for file in personal.into_iter().chain(own) {
            rules.add(top, open_file(&file));
        }
        rules.index =
            repository.map(|repository| Rc::new(Index { repository, files: OnceCell::new() }));
        rules
    }

    fn add(&mut self, base: &Path, file: io::Result<File>) {
        let Ok(bytes) = file.and_then(|file| read_whole(file, MAX_FILE_BYTES)) else { return };
        let mut builder = GitignoreBuilder::new(base);
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // Braces are a choice to the library, and plain text to Git.
            let plain = line.replace("\\{", "{").replace("\\}", "}");
            // Like Git, go on after a line that is no pattern.
            let _ = builder.add_line(None, &plain.replace('{', "\\{").replace('}', "\\}"));
        }
        self.patterns.extend(builder.build().map(Rc::new));
    }

    /// Whether a pattern excludes the entry at `path`.
    pub(crate) fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.patterns.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// Whether a pattern excludes `folder`, or one above it.
    pub(crate) fn exclude_on_the_way_to(&self, folder: &Path) -> bool {
        folder.ancestors().any(|path| {
            let is_above =
                |rules: &&Rc<Gitignore>| path != rules.path() && path.starts_with(rules.path());
            let patterns = self.patterns.iter().filter(is_above).cloned().collect();
            Self { patterns, index: None }.exclude(path, true)
        })
    }

    /// Whether Git tracks the file at `path`, or one below it.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let Some(Index { repository, files }) = self.index.as_deref() else { return false };
        let Ok(path) = path.strip_prefix(&repository.top) else { return false };
        let files = files.get_or_init(|| {
            let mut files = repository.tracked_files().unwrap_or_default();
            files.sort();
            files
        });
        files
            .get(files.partition_point(|file| file < path))
            .is_some_and(|file| file.starts_with(path))
    }
}
