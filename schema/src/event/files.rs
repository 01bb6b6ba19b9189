//! What a run records of the files that it sees and changes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CallNumber, Instance, belongs_to};
use crate::{Digest, SessionId};

/// The name of a Git tree, blob or commit. It is always hex, so it is safe as an argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ObjectId(String);

/// A text that is neither a SHA-1 nor a SHA-256 hash in hex.
#[derive(Debug, thiserror::Error)]
#[error("it is not the name of a Git object")]
#[non_exhaustive]
pub struct NotAnObjectId;

impl TryFrom<String> for ObjectId {
    type Error = NotAnObjectId;

    fn try_from(text: String) -> Result<Self, NotAnObjectId> {
        let is_hash = matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit());
        if is_hash { Ok(Self(text)) } else { Err(NotAnObjectId) }
    }
}

impl ObjectId {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Who changes files: a node, or a session that works for none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Author {
    /// The innermost node that the work is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Instance>,
    /// Absent for a command, and for the merge of a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    /// The session's call, if that is a command which runs beside its later ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<CallNumber>,
}

impl Author {
    /// A session, which may work for `node`.
    pub fn session(session: SessionId, node: Option<Instance>) -> Self {
        Self { node, session: Some(session), background: None }
    }

    /// A node itself.
    pub fn node(node: Instance) -> Self {
        Self { node: Some(node), session: None, background: None }
    }

    /// Whether `name` is its session, its node, or a node around that.
    pub fn is_under(&self, name: &str) -> bool {
        let is_inside =
            |node: &Instance| belongs_to(&node.node, name) || belongs_to(&node.to_string(), name);
        self.session.as_deref() == Some(name) || self.node.as_ref().is_some_and(is_inside)
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => node.fmt(f),
            None => f.write_str(self.session.as_deref().unwrap_or_default()),
        }
    }
}

/// The files of the workspace, or of a worktree, at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The instance whose worktree it is of. Absent for the run's own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Instance>,
    /// The Git tree of those files.
    pub tree: ObjectId,
    /// What the run changed since the checkpoint before. Other people's edits are in no change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// A side effect that may change files from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begins: Option<Editing>,
    /// Those whose side effects have ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<Author>,
}

impl Checkpoint {
    /// One at which nothing changes, begins or ends.
    pub fn new(worktree: Option<Instance>, tree: ObjectId) -> Self {
        Self { worktree, tree, change: None, begins: None, ends: Vec::new() }
    }
}

/// A side effect that may change files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Editing {
    /// Whose it is.
    pub by: Author,
    /// The one file that it changes. A command has none, and may change any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Editing {
    /// A side effect of `by`.
    pub fn new(by: Author, file: Option<String>) -> Self {
        Self { by, file }
    }
}

/// The difference between two Git trees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// Who made it. There are several where commands ran side by side in one folder.
    pub by: Vec<Author>,
    /// The tree before it.
    pub before: ObjectId,
    /// The tree after it.
    pub after: ObjectId,
    /// The first of the files that differ.
    pub files: Vec<ChangedFile>,
    /// How many more do.
    pub unlisted: usize,
    /// The first of the ignored files that it removed. It may have moved them to those that it added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_ignored: Vec<String>,
}

impl Change {
    const MAX_FILES: usize = 1000;

    /// The change from the first of `trees` to the second, in which `files` differ.
    pub fn new(by: Vec<Author>, trees: [ObjectId; 2], mut files: Vec<ChangedFile>) -> Self {
        let unlisted = files.len().saturating_sub(Self::MAX_FILES);
        files.truncate(Self::MAX_FILES);
        let [before, after] = trees;
        Self { by, before, after, files, unlisted, removed_ignored: Vec::new() }
    }

    /// The trees before and after it.
    pub fn trees(&self) -> [ObjectId; 2] {
        [self.before.clone(), self.after.clone()]
    }
}

/// One file of a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Relative to the workspace.
    pub path: String,
    /// What became of it.
    pub kind: ChangeKind,
}

impl ChangedFile {
    /// The file at `path`.
    pub fn new(path: String, kind: ChangeKind) -> Self {
        Self { path, kind }
    }
}

/// What became of a file. A rename deletes one file and adds another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content or its mode differs.
    Modified,
    /// It is gone.
    Deleted,
}

/// All files that one node or session changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangeList {
    /// The path of the node, or the id of the session. There are several where commands ran side
    /// by side in one folder.
    pub by: Vec<String>,
    /// Where those changes are now.
    pub fate: Fate,
    /// The files, sorted by path.
    pub files: Vec<ChangedFile>,
    /// How many more there are.
    pub unlisted: usize,
}

impl ChangeList {
    /// A list that has no files yet.
    pub fn new(by: Vec<String>, fate: Fate) -> Self {
        Self { by, fate, files: Vec::new(), unlisted: 0 }
    }
}

/// Where some changes are now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// In the run's own folder.
    Applied,
    /// In a worktree that was not merged.
    NotMerged,
    /// They were undone.
    Undone,
}

/// A private checkout for one instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkout {
    /// The instance whose worktree it is taken from, and is merged into. Absent for the run's own
    /// folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Instance>,
    /// The tree that it begins with.
    pub base: ObjectId,
}

impl Checkout {
    /// A checkout of `base`.
    pub fn new(from: Option<Instance>, base: ObjectId) -> Self {
        Self { from, base }
    }
}

/// A change that zuno itself makes. It is journaled first, so one that is cut off can be finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rewrite {
    /// The instance in whose worktree it is made. Absent for the run's own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Instance>,
    /// Why it is made.
    pub purpose: Purpose,
    /// Its trees hold only the files that it changes.
    pub change: Change,
}

impl Rewrite {
    /// `change`, made for `purpose`.
    pub fn new(worktree: Option<Instance>, purpose: Purpose, change: Change) -> Self {
        Self { worktree, purpose, change }
    }
}

/// Why zuno itself changes files. A run's changes are numbered from 0, in journal order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RewritePurpose")]
#[non_exhaustive]
pub enum Purpose {
    /// To merge the worktree of this instance.
    Merge(Instance),
    /// To undo these changes.
    Undo(Vec<usize>),
    /// To bring these changes back.
    Redo(Vec<usize>),
}

/// The worktree in which a whole run is done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunWorktree {
    /// The tree that it begins with.
    pub base: ObjectId,
    /// The commit of that tree, on which the run's branch builds.
    pub commit: ObjectId,
    /// The commit that the repository was at. It is `commit` too, unless files were uncommitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<ObjectId>,
}

impl RunWorktree {
    /// A worktree of `base`.
    pub fn new(base: ObjectId, commit: ObjectId, head: Option<ObjectId>) -> Self {
        Self { base, commit, head }
    }
}

/// A branch of the workspace's repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Branch {
    /// Its name, without `refs/heads/`.
    pub name: String,
    /// Its latest commit.
    pub commit: ObjectId,
    /// Whether the run has discarded its copy of some uncommitted changes, as its patch then would.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discards_uncommitted: bool,
}

impl Branch {
    /// The branch `name`, at `commit`.
    pub fn new(name: String, commit: ObjectId) -> Self {
        Self { name, commit, discards_uncommitted: false }
    }
}

/// How much a session has seen of one version of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sight {
    /// Relative to the workspace for a file inside it, and otherwise absolute.
    pub path: String,
    /// The digest of all its bytes.
    pub digest: Digest,
    /// The first line that it has not seen, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_from: Option<usize>,
}

impl Sight {
    /// The lines before `unread_from` of the version that has `digest`.
    pub fn new(path: String, digest: Digest, unread_from: Option<usize>) -> Self {
        Self { path, digest, unread_from }
    }
}
