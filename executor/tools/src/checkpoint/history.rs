//! What commands have done to a clone's Git folder. A checkpoint has only the files, so without this
//! a run that moves to a new clone would push a branch that lacks its commits.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use zuno_schema::event::ObjectId;

use super::seed::copy_index;
use super::store::{Store, resolve};
use crate::git::{Repository, fields, object_id, path_list, path_of};

/// The refs of a clone that may differ from those of a new one, and what is staged in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The ref that `HEAD` names. Absent if it is detached.
    branch: Option<String>,
    head: Option<ObjectId>,
    refs: BTreeMap<String, ObjectId>,
    /// Absent during a merge with conflicts.
    staged: Option<ObjectId>,
    /// The files of `git add --intent-to-add`, which no tree has, and which `git commit -a` takes.
    intended: Vec<String>,
}

impl Store {
    /// How the workspace's repository stands, which was cloned at the commit `base`.
    pub fn history(&self, base: &ObjectId) -> io::Result<History> {
        let repository = self.own_repository()?;
        // Older tags came with the clone.
        let tags = repository.refs(&["--contains", base.as_str(), "refs/tags"])?;
        let listed = [repository.refs(&["refs/heads", "refs/stash", "refs/notes"])?, tags].concat();
        let mut refs = BTreeMap::new();
        for (id, name) in
            String::from_utf8_lossy(&listed).lines().filter_map(|line| line.split_once(' '))
        {
            refs.insert(name.to_owned(), object_id(id.as_bytes())?);
        }
        let named = repository.head_ref()?;
        let branch =
            Some(String::from_utf8_lossy(&named).trim().to_owned()).filter(|name| !name.is_empty());
        let head = resolve(|arguments| repository.call(arguments), "HEAD")?;
        let (staged, mut intended) = (self.staged(repository).ok(), Vec::new());
        if let Some(tree) = &staged {
            let in_tree =
                repository.call(&["ls-tree", "-r", "-z", "--name-only", tree.as_str()]).output()?;
            let in_tree = HashSet::<&Path>::from_iter(fields(&in_tree).map(path_of));
            let tracked = repository.tracked_files()?;
            let others = tracked.iter().filter(|path| !in_tree.contains(path.as_path()));
            intended.extend(others.map(|path| path.to_string_lossy().into_owned()));
        }
        Ok(History { branch, head, refs, staged, intended })
    }

    /// The tree of what is staged. It is written from a copy of the index, since a command may need
    /// the lock on the real one.
    fn staged(&self, repository: &Repository) -> io::Result<ObjectId> {
        let folder = self.git_folder()?;
        copy_index(repository, &folder)?;
        object_id(
            &repository
                .call(&["write-tree"])
                .variable("GIT_INDEX_FILE", folder.path("index"))
                .output()?,
        )
    }

    /// The objects that `history` needs beyond those of `base`, as a pack.
    pub fn pack_history(&self, history: &History, base: &ObjectId) -> io::Result<Vec<u8>> {
        let wanted = history.refs.values().chain(&history.head).chain(&history.staged);
        let lines = String::from_iter(wanted.map(|id| format!("{id}\n")))
            + &format!("^{base}\n^{base}^{{tree}}\n");
        let call = self.own_repository()?.call(&["pack-objects", "--revs", "--stdout", "--quiet"]);
        call.output_for(lines.as_bytes())
    }

    /// Gives `history` and its `pack` to a new clone, which has its files already.
    pub fn restore_history(&self, history: &History, pack: &[u8]) -> io::Result<()> {
        let repository = self.own_repository()?;
        repository.call(&["index-pack", "--stdin"]).output_for(pack)?;
        let updates = history.refs.iter().map(|(name, id)| format!("update {name}\0{id}\0\0"));
        repository
            .call(&["update-ref", "-z", "--stdin"])
            .output_for(String::from_iter(updates).as_bytes())?;
        if let Some(branch) = &history.branch {
            repository.call(&["symbolic-ref", "--", "HEAD", branch]).output()?;
        } else if let Some(commit) = &history.head {
            repository.call(&["update-ref", "--no-deref", "HEAD", commit.as_str()]).output()?;
        }
        if let Some(tree) = history.staged.as_ref().or(history.head.as_ref()) {
            repository.call(&["read-tree", tree.as_str()]).output()?;
        }
        let is_there = |path: &&String| repository.top.join(path).symlink_metadata().is_ok();
        let intended = path_list(history.intended.iter().filter(is_there));
        if !intended.is_empty() {
            let add = [
                "add",
                "--intent-to-add",
                "--force",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            repository.call(&add).variable("GIT_LITERAL_PATHSPECS", "1").output_for(&intended)?;
        }
        Ok(())
    }
}
