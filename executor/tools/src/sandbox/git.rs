//! Finds the repository that Git would use in a workspace: what ordinary work writes there, and the
//! files that could make Git start a program later, outside the sandbox.
//!
//! See <https://git-scm.com/docs/gitrepository-layout>. Everything here blocks.

use std::path::{Path, PathBuf};

use zuno_schema::Environment;

use super::git_config::settings;
use crate::files;

/// In a Git folder. `commondir` makes Git take its hooks and config from somewhere else.
const CONTROL_FILES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// For submodules, linked worktrees, included files and the repositories of one folder, each.
const MAX_FOUND: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Repository {
    /// The Git folder. It is outside the workspace for a linked worktree, or a folder below the top.
    pub folder: Option<PathBuf>,
    /// The hooks and config, whether or not they exist.
    pub control_files: Vec<PathBuf>,
}

impl Repository {
    pub(super) fn of(workspace: &Path, environment: &Environment) -> Self {
        let mut found = Self::default();
        let has_git = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok();
        let top = workspace.ancestors().find(has_git);
        if top != Some(workspace) {
            // A command may yet make one here.
            found.add_control_files(&workspace.join(".git"));
            found.add_named_files(&workspace.join(".git"), workspace, environment);
        }
        match top {
            Some(top) => found.folder = found.add_worktree(top, environment),
            None => {
                for below in subfolders(workspace).filter(|path| has_git(&&**path)).take(MAX_FOUND)
                {
                    found.add_worktree(&below, environment);
                }
            }
        }
        found
    }

    /// Returns the Git folder, if it surely belongs to the worktree at `top`.
    fn add_worktree(&mut self, top: &Path, environment: &Environment) -> Option<PathBuf> {
        let entry = top.join(".git");
        let folder = if entry.is_dir() {
            entry.clone()
        } else {
            self.control_files.push(entry.clone());
            linked_folder(top)?
        };
        self.add_control_files(&folder);
        for worktree in subfolders(&folder.join("worktrees")).take(MAX_FOUND) {
            self.control_files
                .extend(["commondir", "config.worktree"].map(|name| worktree.join(name)));
        }
        self.add_submodules(&folder);
        self.add_named_files(&folder, top, environment);
        (!entry.is_symlink()).then_some(folder)
    }

    fn add_control_files(&mut self, folder: &Path) {
        self.control_files.extend(CONTROL_FILES.map(|name| folder.join(name)));
    }

    /// A submodule's name may have slashes, and it may have submodules of its own.
    fn add_submodules(&mut self, folder: &Path) {
        let mut unseen = Vec::from_iter(subfolders(&folder.join("modules")));
        for _ in 0..MAX_FOUND {
            let Some(module) = unseen.pop() else { return };
            if module.join("HEAD").is_file() {
                self.add_control_files(&module);
                self.control_files.extend(worktree_of(&module).map(|top| top.join(".git")));
                unseen.extend(subfolders(&module.join("modules")));
            } else {
                unseen.extend(subfolders(&module));
            }
        }
    }

    /// The hooks and the included files that the repository's config, or its user's, names.
    fn add_named_files(&mut self, folder: &Path, top: &Path, environment: &Environment) {
        let personal = ["~/.gitconfig", "~/.config/git/config"];
        let mut unread = Vec::from(personal.map(|path| environment.path(top, path)));
        unread.extend(
            environment.get("XDG_CONFIG_HOME").map(|base| top.join(base).join("git/config")),
        );
        unread.extend(environment.get("GIT_CONFIG_GLOBAL").map(|file| top.join(file)));
        // `/dev/null` is how Git is told to use no such file.
        unread.retain(|file| !file.starts_with("/dev"));
        self.control_files.extend(unread.clone());
        unread.push(folder.join("config"));
        for _ in 0..MAX_FOUND {
            let Some(file) = unread.pop() else { return };
            for (key, value) in settings(&text_of(&file)) {
                if key == "core.hookspath" && !["", "/dev/null"].contains(&value) {
                    self.control_files.push(environment.path(top, value));
                } else if key == "include.path" || key == "includeif.path" {
                    let included = environment.path(file.parent().unwrap_or(top), value);
                    self.control_files.push(included.clone());
                    unread.push(included);
                }
            }
        }
    }
}

/// Where the `.git` file in `top` leads. An archive can hold any such file, so it counts only if
/// that repository points back.
fn linked_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    let own = top.join(text_of(&entry).strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    if worktree_of(&own).is_some_and(|worktree| worktree == top) {
        return Some(own);
    }
    let points_back = own.join(text_of(&own.join("gitdir")).trim()).canonicalize().ok()? == entry;
    let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
    if points_back { Some(worktrees.parent()?.to_owned()) } else { None }
}

/// The `core.worktree` of a submodule's Git folder.
fn worktree_of(folder: &Path) -> Option<PathBuf> {
    let config = text_of(&folder.join("config"));
    let (_, path) = settings(&config).into_iter().rfind(|(key, _)| key == "core.worktree")?;
    folder.join(path).canonicalize().ok()
}

fn text_of(file: &Path) -> String {
    files::read_text(file, MAX_FILE_BYTES).unwrap_or_default()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}
