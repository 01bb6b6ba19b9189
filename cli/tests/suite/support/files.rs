//! For tests that change files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Project, Value, json};

pub(crate) fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({ "filePath": path }))
}

pub(crate) fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({ "filePath": path, "content": content }))
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({ "filePath": path, "oldString": old, "newString": new }))
}

/// Git's own view of a repository. Looking at it changes nothing.
const GIT_STATE: &str = "export GIT_OPTIONAL_LOCKS=0
    git status --porcelain -z | cat -v; git for-each-ref; git stash list; git worktree list
    cat .git/HEAD; cksum < .git/index";

/// What is at a path.
#[derive(Debug, PartialEq)]
pub(crate) enum OnDisk {
    File { permissions: u32, content: Vec<u8> },
    Link(PathBuf),
}

impl Project {
    /// Makes the project a repository, with all its files in one commit.
    pub(crate) fn commit_all(&self) -> &Self {
        self.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        self.shell("git init -q -b main; git add -A 2> /dev/null; git commit -qm first").exits(0);
        self
    }

    pub(crate) fn git_state(&self) -> String {
        self.shell(GIT_STATE).exits(0).stdout
    }

    /// Every file and link outside `.git`.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, OnDisk> {
        files_in(&self.path(""))
    }

    /// The private checkouts of all runs.
    pub(crate) fn checkouts(&self) -> Vec<PathBuf> {
        let runs = fs::read_dir(self.path("../home/.local/state/zuno/runs")).unwrap();
        let folders = runs.map(|run| run.unwrap().path().join("checkpoints/worktrees"));
        let entries = folders.filter_map(|folder| folder.read_dir().ok()).flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// Each list of the last run's changes, as `by fate: kind path, ...`.
    pub(crate) fn changes(&self) -> Vec<String> {
        let shown = self.zuno("runs show last --format json").exits(0).json();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let join = |list: &Value, word: &dyn Fn(&Value) -> String| {
            Vec::from_iter(list.as_array().unwrap().iter().map(word)).join(", ")
        };
        let file = |file: &Value| format!("{} {}", text(&file["kind"]), text(&file["path"]));
        let brief = |list: &Value| {
            let (by, files) = (join(&list["by"], &text), join(&list["files"], &file));
            format!("{by} {}: {files}", text(&list["fate"]))
        };
        let mut lists = Vec::from_iter(shown["changes"].as_array().unwrap().iter().map(brief));
        lists.sort();
        lists
    }
}

pub(crate) fn files_in(root: &Path) -> BTreeMap<PathBuf, OnDisk> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap().map(Result::unwrap) {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let name = path.strip_prefix(root).unwrap().to_owned();
            if metadata.is_symlink() {
                files.insert(name, OnDisk::Link(path.read_link().unwrap()));
            } else if metadata.is_file() {
                let permissions = metadata.permissions().mode() & 0o777;
                files.insert(name, OnDisk::File { permissions, content: fs::read(path).unwrap() });
            } else if metadata.is_dir() && entry.file_name() != ".git" {
                folders.push(path);
            }
        }
    }
    files
}
