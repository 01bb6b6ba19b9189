//! The folders that discovery starts from, and how paths are named from them.

use std::path::{Component, Path, PathBuf};

use crate::Options;

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub workspace: PathBuf,
    /// The top of the Git worktree, or the workspace without one.
    pub root: PathBuf,
    pub home: Option<PathBuf>,
    /// `$XDG_CONFIG_HOME/zuno`. Absent when isolated, like the next two.
    pub global: Option<PathBuf>,
    /// The home folder as a source of config and skills.
    pub personal: Option<PathBuf>,
    /// `ZUNO_CONFIG_DIR`.
    pub named: Option<PathBuf>,
}

impl Places {
    pub(super) fn new(options: &Options) -> Self {
        let Options { folder, environment, isolated, .. } = options;
        let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
        let home = environment.get("HOME").map(PathBuf::from);
        let unless_isolated =
            |path: Option<PathBuf>| Some(folder.join(path.filter(|_| !isolated)?));
        Self {
            workspace: folder.clone(),
            root: root.to_owned(),
            global: unless_isolated(environment.xdg_folder("XDG_CONFIG_HOME", ".config")),
            personal: unless_isolated(home.clone()),
            named: unless_isolated(environment.get("ZUNO_CONFIG_DIR").map(PathBuf::from)),
            home,
        }
    }

    /// The folders from the root down to the workspace.
    pub(crate) fn project_walk(&self) -> Vec<&Path> {
        let upward = self.workspace.ancestors().take_while(|above| above.starts_with(&self.root));
        let mut walk: Vec<_> = upward.collect();
        walk.reverse();
        walk
    }

    /// A written path: absolute, from `~/`, or relative to `base`.
    pub(crate) fn resolve(&self, base: &Path, written: &str) -> PathBuf {
        match (written.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => normalize(&base.join(written)),
        }
    }

    /// A name that does not depend on where the checkout is: relative to the workspace, or from
    /// `~/`, and absolute only when it is neither.
    pub(crate) fn display(&self, path: &Path) -> String {
        self.name_from(&self.workspace, path)
    }

    /// Like `display`, but the same from every folder of the worktree.
    pub(crate) fn label(&self, path: &Path) -> String {
        self.name_from(&self.root, path)
    }

    fn name_from(&self, base: &Path, path: &Path) -> String {
        let path = normalize(path);
        let in_project = pathdiff::diff_paths(&path, base).filter(|_| path.starts_with(&self.root));
        let in_home = || Some(Path::new("~").join(path.strip_prefix(self.home.as_ref()?).ok()?));
        match in_project.or_else(in_home).as_ref().unwrap_or(&path).display().to_string() {
            same_folder if same_folder.is_empty() => ".".to_owned(),
            name => name,
        }
    }
}

/// Removes `.` and `..` from an absolute path without looking at the disk.
pub(super) fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}
