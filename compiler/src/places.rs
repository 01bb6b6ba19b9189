//! The folders that discovery starts from, and how paths are named from them.

use std::path::{Component, Path, PathBuf};

use zuno_diagnostics::{FileId, Span};

use crate::options::Options;

/// The names of a folder's JSON layers, lowest first.
pub(crate) const CONFIG_FILES: [&str; 2] = ["zuno.json", "zuno.jsonc"];

/// Whether a file may reach outside the worktree and widen what a run can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    Untrusted,
    Trusted,
}

/// Where a layer came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub file: FileId,
    /// What the layer's relative paths start from.
    pub folder: PathBuf,
    pub trust: Trust,
}

/// A path as config wrote it, with what is needed to find it.
pub(crate) struct WrittenPath<'a> {
    pub path: &'a str,
    pub span: Span,
    pub origin: &'a Origin,
}

impl WrittenPath<'_> {
    pub(crate) fn is_url(&self) -> bool {
        self.path.starts_with("http://") || self.path.starts_with("https://")
    }

    /// Where the path may be, best first: beside its file, beside that file's `.zuno`, at the top
    /// of the worktree.
    pub(crate) fn candidates(&self, places: &Places) -> Vec<PathBuf> {
        let folder = self.origin.folder.as_path();
        let mut bases = vec![folder];
        if folder.ends_with(".zuno") {
            bases.extend(folder.parent());
        }
        bases.push(&places.root);
        let mut paths: Vec<_> = bases.iter().map(|base| places.resolve(base, self.path)).collect();
        paths.dedup();
        paths
    }

    /// A sandbox's path as the plan holds it, where a relative one starts at the workspace. In config
    /// it starts at the project folder whose file wrote it, or at the workspace if the file is not the
    /// project's.
    pub(crate) fn portable(&self, places: &Places) -> String {
        let Self { path, origin, .. } = *self;
        if path.starts_with('~') || Path::new(path).is_absolute() {
            return path.to_owned();
        }
        let mut walk = places.project_walk().into_iter();
        let project =
            walk.rfind(|folder| origin.folder == *folder || origin.folder == folder.join(".zuno"));
        let absolute = places.resolve(project.unwrap_or(&places.workspace), path);
        relative_name(&pathdiff::diff_paths(absolute, &places.workspace).unwrap_or_default())
    }
}

/// The folders of one compilation.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    /// The working folder.
    pub workspace: PathBuf,
    /// The top of the Git worktree, or the workspace without one.
    pub root: PathBuf,
    pub home: Option<PathBuf>,
    /// `$XDG_CONFIG_HOME/zuno`. Absent when isolated, like the next two.
    pub global: Option<PathBuf>,
    /// The home folder as a source of config and skills.
    pub personal: Option<PathBuf>,
    /// `ZUNO_CONFIG_DIR`.
    pub config_dir: Option<PathBuf>,
}

impl Places {
    pub(crate) fn new(options: &Options, root: &Path) -> Self {
        let Options { folder, environment, isolated, .. } = options;
        let home = environment.get("HOME").map(PathBuf::from);
        let unless_isolated =
            |path: Option<PathBuf>| if *isolated { None } else { Some(folder.join(path?)) };
        Self {
            workspace: folder.clone(),
            root: root.to_owned(),
            global: unless_isolated(environment.xdg_folder("XDG_CONFIG_HOME", ".config")),
            personal: unless_isolated(home.clone()),
            config_dir: unless_isolated(environment.get("ZUNO_CONFIG_DIR").map(PathBuf::from)),
            home,
        }
    }

    /// The user's own config folders.
    pub(crate) fn user_folders(&self) -> impl Iterator<Item = &Path> {
        self.global.iter().chain(&self.config_dir).map(PathBuf::as_path)
    }

    /// `~/.zuno`, unless the compilation is isolated.
    pub(crate) fn personal_config_folder(&self) -> Option<PathBuf> {
        self.personal.as_ref().map(|home| home.join(".zuno"))
    }

    /// The folders from the root down to the workspace.
    pub(crate) fn project_walk(&self) -> Vec<&Path> {
        let upward = self.workspace.ancestors().take_while(|above| above.starts_with(&self.root));
        let mut walk: Vec<_> = upward.collect();
        walk.reverse();
        walk
    }

    /// Whether the config files in `folder` are the project's, and not its user's own.
    pub(crate) fn is_project_folder(&self, folder: &Path) -> bool {
        let is_personal = self.personal_config_folder().as_deref() == Some(folder);
        let holds_it = |walked: &&Path| folder == *walked || folder == walked.join(".zuno");
        !is_personal && self.project_walk().iter().any(holds_it)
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
        if path.starts_with(&self.root)
            && let Some(relative) = pathdiff::diff_paths(&path, base)
        {
            return relative_name(&relative);
        }
        match self.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(in_home) => Path::new("~").join(in_home).display().to_string(),
            None => path.display().to_string(),
        }
    }
}

/// A relative path as text. The empty path is `.`.
fn relative_name(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.display().to_string() }
}

/// Removes `.` and `..` from an absolute path without looking at the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(component);
        }
    }
    clean
}
