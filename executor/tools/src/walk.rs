//! Walks a folder tree as Git sees it: without `.git` and what is ignored, and through no link.
//!
//! The `ignore` crate's own walker opens any ignore file, even a pipe or a device, and opens folders
//! by path. So only its patterns are used. Everything here blocks.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use rustix::fs::FileType;

use crate::folder::{Folder, open_file, read_whole, split};
use crate::git_folder::exclude_file;

/// In each folder, the later one wins.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
/// A larger ignore file is not read.
const MAX_IGNORE_BYTES: u64 = 1 << 20;
/// Each level holds a folder open.
const MAX_DEPTH: usize = 128;

pub(crate) struct Entry<'a> {
    pub path: &'a Path,
    pub kind: FileType,
    /// The open folder that it is in, and its name there.
    pub folder: &'a Folder,
    pub name: &'a OsStr,
}

/// How a walk goes on after an entry.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Continue,
    /// Past this folder, without entering it.
    Skip,
    Stop,
}

/// Visits `root`, which is free of links, and all below it, sorted by name. A folder that cannot be
/// read is left out.
pub(crate) fn walk(root: &Path, visit: &mut dyn FnMut(&Entry<'_>) -> Next) {
    let (above, name) = split(root);
    if let Ok(folder) = Folder::open(above)
        && let Ok(Some(kind)) = folder.kind(name)
    {
        let mut walker = Walker { rules: rules_above(root), visit };
        walker.enter(&Entry { path: root, kind, folder: &folder, name }, 0);
    }
}

struct Walker<'a> {
    /// Outermost first.
    rules: Vec<Gitignore>,
    visit: &'a mut dyn FnMut(&Entry<'_>) -> Next,
}

impl Walker<'_> {
    fn enter(&mut self, entry: &Entry<'_>, depth: usize) -> Next {
        let next = (self.visit)(entry);
        if next != Next::Continue || entry.kind != FileType::Directory || depth == MAX_DEPTH {
            return next;
        }
        let Ok(folder) = entry.folder.child(entry.name) else { return Next::Continue };
        let entries = folder.entries().unwrap_or_default();
        let outer = self.rules.len();
        self.rules.extend(rules_in(&folder, entry.path));
        for (name, kind) in entries {
            let path = entry.path.join(&name);
            let below = Entry { path: &path, kind, folder: &folder, name: &name };
            if !self.ignores(&below) && self.enter(&below, depth + 1) == Next::Stop {
                return Next::Stop;
            }
        }
        self.rules.truncate(outer);
        Next::Continue
    }

    fn ignores(&self, entry: &Entry<'_>) -> bool {
        let is_folder = entry.kind == FileType::Directory;
        let mut verdicts =
            self.rules.iter().rev().map(|rules| rules.matched(entry.path, is_folder));
        entry.name == ".git"
            || verdicts
                .find(|verdict| !verdict.is_none())
                .is_some_and(|verdict| verdict.is_ignore())
    }
}

/// The user's own rules, and those of the folders from the top of the repository down to `root`.
fn rules_above(root: &Path) -> Vec<Gitignore> {
    let top = root.ancestors().find(|folder| folder.join(".git").exists());
    let personal = gitconfig_excludes_path().and_then(|path| path.canonicalize().ok());
    let mut rules = Vec::new();
    rules.extend(personal.and_then(|path| parse(top.unwrap_or(root), open_file(&path))));
    let above = root.ancestors().skip(1).filter(|path| top.is_none_or(|top| path.starts_with(top)));
    for path in Vec::from_iter(above).into_iter().rev() {
        if let Ok(folder) = Folder::open(path) {
            rules.extend(rules_in(&folder, path));
        }
    }
    rules
}

fn rules_in(folder: &Folder, path: &Path) -> impl Iterator<Item = Gitignore> {
    let is_top = folder.kind(".git".as_ref()).is_ok_and(|kind| kind.is_some());
    let exclude = if is_top { exclude_file(path).map(|file| open_file(&file)) } else { None };
    let files = IGNORE_FILES.map(|name| folder.file(name.as_ref()));
    exclude.into_iter().chain(files).filter_map(|file| parse(path, file))
}

fn parse(base: &Path, file: io::Result<File>) -> Option<Gitignore> {
    let bytes = read_whole(file.ok()?, MAX_IGNORE_BYTES).ok()?;
    let mut builder = GitignoreBuilder::new(base);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // Like Git, go on after a line that is no pattern.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}
