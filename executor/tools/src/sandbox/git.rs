//! Finds the repository that Git would use in a workspace: what ordinary work writes there, and the
//! files that could make Git start a program later, outside the sandbox.
//!
//! See <https://git-scm.com/docs/gitrepository-layout>. Everything here blocks.

use std::path::{Path, PathBuf};

use zuno_schema::Environment;

use super::git_config::settings;
use crate::git::layout::{own_folder, shared_folder, text_of};

/// In a Git folder. `commondir` makes Git take its hooks and config from somewhere else.
const CONTROL_FILES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The most that are looked at of each kind: submodules, linked worktrees, included files, and the
/// repositories in one folder.
const MAX_FOUND: usize = 200;

#[derive(Default)]
pub(super) struct GitPaths {
    /// The Git folder. It is outside the workspace for a linked worktree, or a folder below the top.
    pub folder: Option<PathBuf>,
    /// The hooks and config, whether or not they exist.
    pub control_files: Vec<PathBuf>,
}

impl GitPaths {
    pub(super) fn of(workspace: &Path, environment: &Environment) -> Self {
        let mut found = Self::default();
        let has_git = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok();
        let top = workspace.ancestors().find(has_git);
        if top != Some(workspace) {
            // A command may still create a repository here.
            found.add_control_files(&workspace.join(".git"));
            found.add_named_files(Vec::new(), workspace, environment);
        }
        if !workspace.join("HEAD").exists() {
            // If a command created `HEAD`, Git could take the workspace itself for a Git folder.
            found.control_files.push(workspace.join("HEAD"));
        } else if is_repository(workspace) {
            found.add_control_files(workspace);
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
        if !entry.is_dir() {
            self.control_files.push(entry.clone());
        }
        let own = own_folder(top)?;
        let shared = shared_folder(&own);
        self.add_control_files(&shared);
        for record in subfolders(&shared.join("worktrees")).take(MAX_FOUND).chain([own.clone()]) {
            self.control_files
                .extend(["commondir", "config.worktree"].map(|name| record.join(name)));
        }
        self.add_submodules(&shared);
        self.add_named_files(
            vec![shared.join("config"), own.join("config.worktree")],
            top,
            environment,
        );
        belongs_to(top, &own, &shared).then_some(shared)
    }

    fn add_control_files(&mut self, folder: &Path) {
        self.control_files.extend(CONTROL_FILES.map(|name| folder.join(name)));
        // A hook is often a link to a tracked script.
        let hooks = folder.join("hooks").read_dir().into_iter().flatten().flatten();
        let links = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        self.control_files.extend(links.take(MAX_FOUND).map(|hook| hook.path()));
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

    /// The hooks and the included files that the repository's `configs`, or its user's, name.
    fn add_named_files(&mut self, configs: Vec<PathBuf>, top: &Path, environment: &Environment) {
        let personal = ["~/.gitconfig", "~/.config/git/config"];
        let mut unread = Vec::from(personal.map(|path| environment.path(top, path)));
        unread.extend(
            environment.get("XDG_CONFIG_HOME").map(|base| top.join(base).join("git/config")),
        );
        unread.extend(environment.get("GIT_CONFIG_GLOBAL").map(|file| top.join(file)));
        // `/dev/null` is how Git is told to use no such file.
        unread.retain(|file| !file.starts_with("/dev"));
        self.control_files.extend(unread.clone());
        unread.extend(configs);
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

/// An archive can hold any `.git`, so a folder elsewhere counts only if it is a repository that
/// points back.
fn belongs_to(top: &Path, own: &Path, shared: &Path) -> bool {
    let entry = top.join(".git");
    if own == shared {
        return own == entry || worktree_of(own).is_some_and(|worktree| worktree == top);
    }
    own.parent() == Some(&shared.join("worktrees"))
        && is_repository(shared)
        && own.join(text_of(&own.join("gitdir")).trim()).canonicalize().ok() == Some(entry)
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

/// The `core.worktree` of a submodule's Git folder.
fn worktree_of(folder: &Path) -> Option<PathBuf> {
    let config = text_of(&folder.join("config"));
    let (_, path) = settings(&config).into_iter().rfind(|(key, _)| key == "core.worktree")?;
    folder.join(path).canonicalize().ok()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}
