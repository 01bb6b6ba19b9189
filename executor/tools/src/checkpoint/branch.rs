//! Turns the files of a checkout into commits on a branch of the user's repository.
//!
//! A checkpoint has each file's own bytes, and a commit must have what `git add` would store. So
//! these commits are made from the files, with Git's own conversions but still with no filter.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use zuno_schema::RunId;
use zuno_schema::event::{Branch, ObjectId, RunWorktree};

use super::coverage::Coverage;
use super::disk::{Disk, Found};
use super::git_folder::GitFolder;
use super::seed::FILTERS;
use super::store::{Store, resolve};
use super::trees::Step;
use crate::git::{Repository, object_id, path_list};

/// The limit both on numbered names that are tried for a branch, and on other branches that are
/// saved.
const MAX_NAMES: usize = 100;
const UNCOMMITTED: &str = "Uncommitted changes from before the run";

impl Store {
    /// Begins a run in the fresh checkout of `base` at `top`. The user's uncommitted changes stay
    /// uncommitted there, so that they go along when a command switches to another branch.
    pub fn start_run(&self, top: &Path, base: ObjectId, name: String) -> io::Result<RunWorktree> {
        let (head, folder) = (self.head()?, self.git_folder()?);
        let paths = self.uncommitted(&folder, top, head.as_ref(), &base)?;
        let commit = self.commit(&folder, top, head.as_ref(), &paths, UNCOMMITTED)?;
        self.send(&folder, &commit, head.as_ref())?;
        self.switch(top, &Branch::new(name, head.as_ref().unwrap_or(&commit).clone()))?;
        Ok(RunWorktree::new(base, commit, head))
    }

    /// The files in which `tree`, which is checked out at `top`, differs from the commit `head`.
    fn uncommitted(
        &self,
        folder: &GitFolder,
        top: &Path,
        head: Option<&ObjectId>,
        tree: &ObjectId,
    ) -> io::Result<Vec<PathBuf>> {
        let committed = self.workspace_in(head.unwrap_or(&self.empty_tree))?;
        let (differences, coverage) =
            (self.differences(&[committed, tree.clone()])?, Coverage::load(&self.folder)?);
        let covered = differences
            .iter()
            .filter(|file| file.after.is_some() || !coverage.excludes(&file.path));
        let paths = Vec::from_iter(covered.map(|file| file.path()));
        // Without its filter, each of these looks changed.
        let filtered = BTreeSet::from_iter(self.with_any_attribute(&FILTERS, folder, top, &paths)?);
        Ok(paths.into_iter().filter(|path| !filtered.contains(*path)).map(Path::to_owned).collect())
    }

    /// Commits the files that `steps` changed, as they are at `top`, after any commits that commands
    /// made there and the user's uncommitted changes. `last` is what the user's repository has of
    /// the branch.
    pub fn commit_changes(
        &self,
        top: &Path,
        start: &RunWorktree,
        steps: &[Step],
        last: &ObjectId,
        message: &str,
    ) -> io::Result<ObjectId> {
        let own = top.join(".git");
        let folder = self.git_folder_with(&own)?;
        let (known, changed) = (self.known_commit(last)?, self.paths_of(steps)?);
        let head = resolve(|arguments| self.git.private(&own, arguments), "HEAD^{commit}");
        let mut parent = head.ok().flatten().or_else(|| known.clone());
        if parent == start.head && self.has_commit(&start.commit)? {
            parent = Some(start.commit.clone());
        } else if let Some(head) = self.head_before(start)? {
            let mut paths = self.uncommitted(&folder, top, Some(head), &start.base)?;
            let changed = BTreeSet::from_iter(&changed);
            paths.retain(|path| !changed.contains(path));
            parent = Some(self.commit(&folder, top, parent.as_ref(), &paths, UNCOMMITTED)?);
        }
        let commit = self.commit(&folder, top, parent.as_ref(), &changed, message)?;
        self.send(&folder, &commit, known.as_ref())?;
        Ok(commit)
    }

    /// The files that had uncommitted changes at the `start`, and are as committed in the tree `now`.
    pub fn discarded(&self, start: &RunWorktree, now: &ObjectId) -> io::Result<Vec<PathBuf>> {
        let Some(head) = self.head_before(start)? else { return Ok(Vec::new()) };
        let committed = self.workspace_in(head)?;
        let still = BTreeSet::from_iter(self.paths_of(&[[committed.clone(), now.clone()]])?);
        let mut paths = self.paths_of(&[[committed, start.base.clone()]])?;
        paths.retain(|path| !still.contains(path));
        Ok(paths)
    }

    /// The files that `step` wrote at `top`, and that `git add` would pass through a filter.
    pub fn unfiltered(&self, top: &Path, step: &Step) -> io::Result<Vec<PathBuf>> {
        let differences = self.differences(step)?;
        let written = differences.iter().filter(|file| file.after.is_some());
        let written = Vec::from_iter(written.map(|file| file.path()));
        self.with_any_attribute(&["filter"], &self.git_folder()?, top, &written)
    }

    /// The user's own commit, if a run began with changes on top of it. An imported run may lack it.
    fn head_before<'a>(&self, start: &'a RunWorktree) -> io::Result<Option<&'a ObjectId>> {
        match &start.head {
            Some(head) if *head != start.commit && self.has_commit(head)? => Ok(Some(head)),
            _ => Ok(None),
        }
    }

    /// Gives the user's repository a branch, named after `name`, for each branch or stash at `top`
    /// whose commit it lacks. They would otherwise go with the checkout.
    pub fn save_other_branches(
        &self,
        top: &Path,
        name: &str,
        last: &ObjectId,
    ) -> io::Result<Vec<Branch>> {
        let own = top.join(".git");
        let folder = self.git_folder_with(&own)?;
        let list =
            ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/stash"];
        let users = self.own_repository()?.call(&list).output()?;
        let users = String::from_utf8_lossy(&users);
        let users = BTreeSet::from_iter(users.lines());
        // A command may have left no repository there.
        let listed = self.git.private(&own, &list).output().unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let mut saved = Vec::new();
        for line in listed.lines().filter(|line| !users.contains(line)).take(MAX_NAMES) {
            let Some((commit, other)) = line.split_once(" refs/") else { continue };
            let commit = object_id(commit.as_bytes())?;
            if !self.has_commit(&commit)? {
                self.send(&folder, &commit, self.known_commit(last)?.as_ref())?;
                let name =
                    format!("{name}-{}", other.trim_start_matches("heads/").replace('/', "-"));
                saved.push(self.set_branch(&name, &commit, None)?);
            }
        }
        Ok(saved)
    }

    /// `commit`, or where an imported run lacks that, the one that the user's repository is at.
    pub fn known_commit(&self, commit: &ObjectId) -> io::Result<Option<ObjectId>> {
        if self.has_commit(commit)? { Ok(Some(commit.clone())) } else { self.head() }
    }

    /// A scratch folder that can also read the objects of the checkout whose Git folder is `own`.
    fn git_folder_with(&self, own: &Path) -> io::Result<GitFolder> {
        let mut folder = self.git_folder()?;
        folder.objects.borrowed.push(own.join("objects"));
        Ok(folder)
    }

    fn user_has(&self, name: &str) -> io::Result<bool> {
        let repository = self.own_repository()?;
        Ok(resolve(|arguments| repository.call(arguments), name)?.is_some())
    }

    fn has_commit(&self, commit: &ObjectId) -> io::Result<bool> {
        self.user_has(&format!("{commit}^{{commit}}"))
    }

    /// The name for the branch of `run`. Git allows no `zuno/…` beside a branch `zuno`.
    pub fn branch_name(&self, run: &RunId) -> io::Result<String> {
        let separator = if self.user_has("refs/heads/zuno")? { '-' } else { '/' };
        Ok(format!("zuno{separator}{run}"))
    }

    /// Moves `earlier` to `commit`. If there is none, or the user has moved it or checked it out, this
    /// makes a new branch: `name`, with a number after it if that is taken.
    pub fn set_branch(
        &self,
        name: &str,
        commit: &ObjectId,
        earlier: Option<&Branch>,
    ) -> io::Result<Branch> {
        let repository = self.own_repository()?;
        let update = |name: &str, expected: &str| {
            let whole_name = format!("refs/heads/{name}");
            repository.call(&["update-ref", &whole_name, commit.as_str(), expected]).output()?;
            Ok(Branch::new(name.to_owned(), commit.clone()))
        };
        if let Some(Branch { name, commit: was, .. }) = earlier {
            let in_use = repository.call(&["worktree", "list", "--porcelain"]).output()?;
            let line = format!("branch refs/heads/{name}");
            if !String::from_utf8_lossy(&in_use).lines().any(|listed| listed == line)
                && let Ok(moved) = update(name, was.as_str())
            {
                return Ok(moved);
            }
        }
        let mut numbered = (2..MAX_NAMES).map(|number| format!("{name}-{number}"));
        update(name, "")
            .or_else(|error| numbered.find_map(|name| update(&name, "").ok()).ok_or(error))
    }

    pub(super) fn own_repository(&self) -> io::Result<&Repository> {
        self.repository
            .as_ref()
            .ok_or_else(|| io::Error::other("the folder is in no Git repository"))
    }

    pub(super) fn tree_of(&self, commit: Option<&ObjectId>) -> io::Result<ObjectId> {
        tree_in(&self.common, commit.unwrap_or(&self.empty_tree))
    }

    /// `parent` with the files at `paths`. It is `parent` itself if they are the same there.
    fn commit(
        &self,
        folder: &GitFolder,
        top: &Path,
        parent: Option<&ObjectId>,
        paths: &[PathBuf],
        message: &str,
    ) -> io::Result<ObjectId> {
        let (root, old_tree) =
            (self.workspace_at(top), tree_in(folder, parent.unwrap_or(&self.empty_tree))?);
        let call = |arguments: &[&str]| folder.call(arguments).within(top, &root);
        let mut disk = Disk::new(&root);
        let (present, gone): (Vec<_>, Vec<_>) =
            paths.iter().partition(|path| matches!(disk.look(path), Ok(Found::File(_))));
        call(&["read-tree", old_tree.as_str()]).output()?;
        call(&["update-index", "--force-remove", "-z", "--stdin"]).output_for(&path_list(gone))?;
        call(&["update-index", "--add", "--replace", "-z", "--stdin"])
            .output_for(&path_list(present))?;
        let tree = object_id(&call(&["write-tree", "--missing-ok"]).output()?)?;

        let mut commit = call(&["commit-tree", tree.as_str()]);
        match parent {
            Some(parent) if tree == old_tree => return Ok(parent.clone()),
            Some(parent) => commit = commit.argument("-p").argument(parent.as_str()),
            None => {}
        }
        for role in ["AUTHOR", "COMMITTER"] {
            for (part, key) in [("NAME", "user.name"), ("EMAIL", "user.email")] {
                let variable = format!("GIT_{role}_{part}");
                if let Some(value) = self.git.environment.get(&variable).or(self.settings.get(key))
                {
                    commit = commit.variable(&variable, value);
                }
            }
        }
        object_id(&commit.output_for(format!("{}\n", message.replace('\0', "")).as_bytes())?)
    }

    /// Gives the user's repository all that `commit` has and `known` has not.
    fn send(
        &self,
        folder: &GitFolder,
        commit: &ObjectId,
        known: Option<&ObjectId>,
    ) -> io::Result<()> {
        let range = match known {
            Some(known) => format!("{commit}\n^{known}\n"),
            None => format!("{commit}\n"),
        };
        let pack = folder.call(&["pack-objects", "--quiet", "--revs", "--stdout"]);
        let pack = pack.output_for(range.as_bytes())?;
        self.own_repository()?.call(&["unpack-objects", "-q"]).output_for(&pack).map(drop)
    }
}

fn tree_in(folder: &GitFolder, commit: &ObjectId) -> io::Result<ObjectId> {
    object_id(&folder.call(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).output()?)
}
