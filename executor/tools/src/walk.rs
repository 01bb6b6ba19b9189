//! Walks a folder tree as Git sees it: without `.git`, and through no link. Everything here blocks.

use std::ffi::OsStr;
use std::path::Path;

use rustix::fs::FileType;

use crate::folder::{Folder, split};
use crate::git::Git;
use crate::ignored::Rules;

/// Each level holds a folder open.
const MAX_DEPTH: usize = 128;

pub(crate) struct Entry<'a> {
    pub path: &'a Path,
    pub kind: FileType,
    /// Whether Git ignores it, and all below it.
    pub is_ignored: bool,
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
/// read is left out. If `root` itself is ignored, the caller wants to see it, so the ignore rules
/// above it are not applied.
pub(crate) fn walk(
    root: &Path,
    workspace: &Path,
    git: Option<&Git>,
    visit: &mut dyn FnMut(&Entry<'_>) -> Next,
) {
    let mut rules = Rules::above(root, workspace, git);
    if rules.exclude_on_the_way_to(root) {
        rules = Rules::default();
    }
    Walker { git, visit }.start(root, Some(&rules));
}

/// Like [`walk`], and reads no ignore rules.
pub(crate) fn walk_all(root: &Path, visit: &mut dyn FnMut(&Entry<'_>) -> Next) {
    Walker { git: None, visit }.start(root, None);
}

struct Walker<'a> {
    git: Option<&'a Git>,
    visit: &'a mut dyn FnMut(&Entry<'_>) -> Next,
}

/// Where in the tree an entry is.
#[derive(Clone, Copy)]
struct Level<'a> {
    rules: Option<&'a Rules>,
    /// Whether a pattern excludes it or a folder above it, so that only tracked files count.
    is_excluded: bool,
    depth: usize,
}

impl Walker<'_> {
    fn start(&mut self, root: &Path, rules: Option<&Rules>) {
        let (above, name) = split(root);
        if let Ok(folder) = Folder::open(above)
            && let Ok(Some(kind)) = folder.kind(name)
        {
            let entry = Entry { path: root, kind, is_ignored: false, folder: &folder, name };
            self.enter(&entry, Level { rules, is_excluded: false, depth: 0 });
        }
    }

    fn enter(&mut self, entry: &Entry<'_>, level: Level<'_>) -> Next {
        let next = (self.visit)(entry);
        if next != Next::Continue || entry.kind != FileType::Directory || level.depth == MAX_DEPTH {
            return next;
        }
        let Ok(folder) = entry.folder.child(entry.name) else { return Next::Continue };
        let rules = level.rules.map(|outer| outer.inside(&folder, entry.path, self.git));
        for (name, kind) in folder.entries().unwrap_or_default() {
            if name == ".git" {
                continue;
            }
            let (path, rules) = (entry.path.join(&name), rules.as_ref());
            let is_excluded = level.is_excluded
                || rules.is_some_and(|rules| rules.exclude(&path, kind == FileType::Directory));
            let is_ignored = is_excluded && !rules.is_some_and(|rules| rules.tracks(&path));
            let below = Entry { path: &path, kind, is_ignored, folder: &folder, name: &name };
            if self.enter(&below, Level { rules, is_excluded, depth: level.depth + 1 })
                == Next::Stop
            {
                return Next::Stop;
            }
        }
        Next::Continue
    }
}
