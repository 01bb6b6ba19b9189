//! The user's repository, and what their config says about its files.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::layout::{own_folder, shared_folder};
use super::program::{Call, Git, fields, path_of};

pub(crate) struct Repository {
    git: Git,
    /// The top of its working tree.
    pub top: PathBuf,
    /// The Git folder of that working tree.
    pub own: PathBuf,
    /// The one with the objects and the config. It differs from `own` for a linked worktree.
    pub shared: PathBuf,
}

impl Repository {
    /// The innermost repository that `folder` is in. A run copied from a worker has a URL for its
    /// folder, which is in none.
    pub(crate) fn around(folder: &Path, git: &Git) -> Option<Self> {
        if !folder.is_absolute() {
            return None;
        }
        let top = folder.ancestors().find(|above| above.join(".git").exists())?;
        let own = own_folder(top)?;
        let shared = shared_folder(&own);
        let is_sound = own.join("HEAD").is_file() && shared.join("objects").is_dir();
        is_sound.then(|| Self { git: git.clone(), top: top.to_owned(), own, shared })
    }

    /// A call that changes nothing but what it is asked to. It must be one that runs no filter.
    pub(crate) fn call(&self, arguments: &[&str]) -> Call {
        self.git.personal(&self.own, arguments).within(&self.top, &self.top)
    }

    /// The ref that `HEAD` names, and a line feed. Empty if `HEAD` is detached.
    pub(crate) fn head_ref(&self) -> io::Result<Vec<u8>> {
        self.call(&["symbolic-ref", "--quiet", "HEAD"]).may_find_nothing().output()
    }

    /// A line `ID NAME` for each ref that `filters` select. See git-for-each-ref(1).
    pub(crate) fn refs(&self, filters: &[&str]) -> io::Result<Vec<u8>> {
        let command = ["for-each-ref", "--format=%(objectname) %(refname)"];
        self.call(&[&command, filters].concat()).output()
    }

    /// The files of its index, from its top, in the order of their bytes.
    pub(crate) fn tracked_files(&self) -> io::Result<Vec<PathBuf>> {
        let listed = self.call(&["ls-files", "-z"]).output()?;
        Ok(fields(&listed).map(|path| path_of(path).to_owned()).collect())
    }
}

/// The config of the machine, the user and the repository together.
pub(crate) struct Settings {
    values: HashMap<String, String>,
    /// The user's own ignore rules.
    pub excludes_file: Option<PathBuf>,
    /// The user's own attributes.
    pub attributes_file: Option<PathBuf>,
}

impl Settings {
    /// Config that Git cannot read counts as empty.
    pub(crate) fn read(git: &Git, repository: Option<&Repository>) -> Self {
        let nowhere = Path::new("/dev/null");
        let folder = repository.map_or(nowhere, |repository| &repository.own);
        let listed = git.personal(folder, &["config", "--list", "-z"]).output().unwrap_or_default();
        let mut values = HashMap::new();
        for setting in fields(&listed).map(String::from_utf8_lossy) {
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            values.insert(key.to_owned(), value.to_owned());
        }
        let top = repository.map_or(nowhere, |repository| &repository.top);
        let usual = git.environment.xdg_folder("XDG_CONFIG_HOME", ".config");
        let file = |key: &str, name: &str| match values.get(key) {
            Some(written) => Some(git.environment.path(top, written)),
            None => Some(usual.as_ref()?.with_file_name("git").join(name)),
        };
        let excludes_file = file("core.excludesfile", "ignore");
        let attributes_file = file("core.attributesfile", "attributes");
        Self { values, excludes_file, attributes_file }
    }

    /// `key` is in lowercase.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }
}
