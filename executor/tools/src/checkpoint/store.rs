//! One run's objects, beside the repository that it borrows the unchanged ones from.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use zuno_schema::Environment;
use zuno_schema::event::ObjectId;
use zuno_schema::plan::Sandbox;

use super::git_folder::{GitFolder, Objects};
use crate::files::create_private_folder;
use crate::git::{Call, Git, Repository, Settings, object_id};

/// The checkpoints of one run. Any number of threads and processes can use it at once.
pub struct Store {
    pub(super) folder: PathBuf,
    pub(super) git: Git,
    pub(super) settings: Settings,
    pub(super) repository: Option<Repository>,
    /// The user's own files.
    pub(super) home: Place,
    /// For work that needs no index.
    pub(super) common: GitFolder,
    pub(super) empty_tree: ObjectId,
}

/// A working tree, and the workspace in it.
#[derive(Clone)]
pub(super) struct Place {
    pub top: PathBuf,
    /// The workspace's path from the top.
    pub prefix: PathBuf,
}

impl Place {
    pub(super) fn workspace(&self) -> PathBuf {
        self.top.components().chain(self.prefix.components()).collect()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.prefix.as_os_str().is_empty()
    }

    /// The same workspace in another working tree.
    pub(super) fn moved_to(&self, top: &Path) -> Self {
        Self { top: top.to_owned(), prefix: self.prefix.clone() }
    }
}

impl Store {
    /// Opens the store in `folder`, or makes it. `known` is any of its trees, if it has one.
    pub fn open(
        folder: &Path,
        workspace: &Path,
        git: Git,
        known: Option<&ObjectId>,
    ) -> io::Result<Self> {
        let mut repository = Repository::around(workspace, &git);
        repository.take_if(|repository| is_ignored(workspace, repository));
        let settings = Settings::read(&git, repository.as_ref());
        let has_sha256 = settings.get("extensions.objectformat") == Some("sha256");
        let is_sha256 = known.map_or(has_sha256, |tree| tree.as_str().len() == 64);
        if is_sha256 != has_sha256 {
            repository = None;
        }

        let top = repository.as_ref().map_or(workspace, |repository| &repository.top);
        let prefix = workspace.strip_prefix(top).map_err(io::Error::other)?.to_owned();
        let home = Place { top: top.to_owned(), prefix };
        create_private_folder(&folder.join("objects/pack"))?;
        let folder = folder.canonicalize()?;
        let own = folder.join("objects");
        let borrowed = repository.iter().map(|repository| repository.shared.join("objects"));
        let objects = Objects { own, borrowed: borrowed.collect(), is_sha256 };
        let common = GitFolder::new(&git, objects, repository.as_ref(), &settings)?;
        let empty_tree = object_id(empty_tree(is_sha256).as_bytes())?;
        Ok(Self { folder, git, settings, repository, home, common, empty_tree })
    }

    /// Like [`Store::open`], with a Git that no command under `sandbox` can have written.
    pub fn open_under(
        sandbox: &Sandbox,
        environment: &Environment,
        folder: &Path,
        workspace: &Path,
        known: Option<&ObjectId>,
    ) -> io::Result<Self> {
        let roots = sandbox.writable_roots.iter().map(|root| environment.path(workspace, root));
        let mut writable = Vec::from_iter(roots.filter_map(|root| root.canonicalize().ok()));
        writable.push(workspace.to_owned());
        Self::open(folder, workspace, Git::find(environment, &writable)?, known)
    }

    /// Whether the workspace is a part of a repository.
    pub fn has_repository(&self) -> bool {
        self.repository.is_some()
    }

    /// The top of the workspace's working tree, or else the workspace.
    pub fn top(&self) -> &Path {
        &self.home.top
    }

    pub(super) fn call(&self, arguments: &[&str]) -> Call {
        self.common.call(arguments)
    }

    /// A Git folder for an index of its own.
    pub(super) fn git_folder(&self) -> io::Result<GitFolder> {
        let objects = self.common.objects.clone();
        GitFolder::new(&self.git, objects, self.repository.as_ref(), &self.settings)
    }

    /// The commit that the user's repository is at, if it has one.
    pub(super) fn head(&self) -> io::Result<Option<ObjectId>> {
        let Some(repository) = &self.repository else { return Ok(None) };
        resolve(|arguments| repository.call(arguments), "HEAD")
    }

    /// The workspace's files in `commit` or in a tree of the whole repository.
    pub fn workspace_in(&self, commit: &ObjectId) -> io::Result<ObjectId> {
        let tree = self.object_at(commit, &self.home.prefix)?;
        Ok(tree.unwrap_or_else(|| self.empty_tree.clone()))
    }

    pub(super) fn object_at(&self, tree: &ObjectId, path: &Path) -> io::Result<Option<ObjectId>> {
        let mut name = OsString::from(format!("{tree}:"));
        name.push(path);
        resolve(|arguments| self.call(arguments), name)
    }

    /// The tree without any file.
    pub fn empty_tree(&self) -> &ObjectId {
        &self.empty_tree
    }
}

/// The object that `name` stands for in the repository that `call` runs Git in, if there is one.
pub(super) fn resolve(
    call: impl FnOnce(&[&str]) -> Call,
    name: impl AsRef<OsStr>,
) -> io::Result<Option<ObjectId>> {
    let call = call(&["rev-parse", "--verify", "--quiet"]).argument(name);
    let output = call.may_find_nothing().output()?;
    if output.is_empty() { Ok(None) } else { object_id(&output).map(Some) }
}

/// A folder that its repository ignores, as one of dotfiles does, is no part of that repository.
fn is_ignored(workspace: &Path, repository: &Repository) -> bool {
    if workspace == repository.top {
        return false;
    }
    let call = repository.call(&["check-ignore", "--"]).argument(workspace);
    call.output().is_ok()
}

/// Git knows this tree without its being stored.
fn empty_tree(is_sha256: bool) -> &'static str {
    if is_sha256 {
        "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
    } else {
        "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
    }
}
