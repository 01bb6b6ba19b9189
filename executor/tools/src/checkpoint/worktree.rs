//! Private checkouts. Each is a repository of its own that borrows the user's objects, so the user's
//! repository has no record of it, and nothing is left once its folder is gone.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zuno_schema::event::{Branch, ObjectId};

use super::coverage::Coverage;
use super::disk::{Disk, Found};
use super::git_folder::{GitFolder, quoted};
use super::seed::set_head;
use super::store::Store;
use super::tracker::{Scope, Tracker};
use super::trees::{Edit, Mode, is_plain};
use crate::files::remove_tree;
use crate::git::{Repository, fields, layout, path_list, path_of};
use crate::workspace::Workspace;

const CHECKOUTS: &str = "worktrees";

/// Copies the files of `workspace` that a checkpoint would hold to a checkout below `folder`, and
/// returns the workspace in it. This blocks.
pub fn copy(workspace: &Workspace, folder: &Path) -> io::Result<PathBuf> {
    let store = Arc::new(Store::open(folder, workspace.root(), workspace.git()?, None)?);
    let mut original = Tracker::of_workspace(store.clone(), &workspace.hidden_paths(), None)?;
    let top = store.checkout("copy");
    store.check_out(&top, &original.scan(&Scope::AllBut(Vec::new()), None)?.tree)?;
    Ok(store.workspace_at(&top))
}

impl Store {
    /// The top of the checkout that has this name, whether or not it is there.
    pub fn checkout(&self, name: &str) -> PathBuf {
        self.folder.join(CHECKOUTS).join(name)
    }

    /// The tops of the checkouts, and of those that were being made or removed.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let entries = self.folder.join(CHECKOUTS).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path().with_extension("")).collect()
    }

    /// Removes the checkout at `top`. It is renamed first, since a half-removed one would later be
    /// taken for a checkout whose files were deleted.
    pub fn remove_checkout(&self, top: &Path) -> io::Result<()> {
        let draft = draft_of(top)?;
        if top.exists() {
            fs::rename(top, &draft)?;
            remove_tree(&draft)?;
        }
        Ok(())
    }

    /// The workspace inside the checkout at `top`.
    pub(super) fn workspace_at(&self, top: &Path) -> PathBuf {
        self.home.moved_to(top).workspace()
    }

    /// Checks out `tree` at `top`, unless an earlier process has left a checkout there, whose latest
    /// checkpoint it then is. Around a workspace that is only a part of its repository, the files are
    /// those of the last commit.
    pub fn check_out(self: &Arc<Self>, top: &Path, tree: &ObjectId) -> io::Result<Tracker> {
        let (folder, head) = (self.git_folder()?, self.head()?);
        folder.stop_converting()?;
        let mut whole = tree.clone();
        if !self.home.is_whole() {
            let own = (self.home.prefix.clone(), Edit::Folder(tree.clone()));
            whole = self.build(&self.tree_of(head.as_ref())?, [own].into_iter())?;
        }
        folder.call(&["read-tree", whole.as_str()]).output()?;
        set_head(&folder, &whole)?;
        if !top.exists() {
            let draft = draft_of(top)?;
            fs::create_dir_all(self.workspace_at(&draft))?;
            folder.call(&["checkout-index", "--all", "--index"]).within(&draft, &draft).output()?;
            self.keep_private(&self.workspace_at(&draft))?;
            self.make_repository(&draft.join(".git"), head.as_ref())?;
            self.mark_left_out(&draft)?;
            fs::rename(draft, top)?;
        }
        Ok(Tracker::new(self.clone(), self.home.moved_to(top), folder, tree.clone()))
    }

    /// Puts the checkout at `top`, which no command has used yet, on `branch`.
    pub fn switch(&self, top: &Path, branch: &Branch) -> io::Result<()> {
        let (own, name) = (top.join(".git"), format!("refs/heads/{}", branch.name));
        self.git.private(&own, &["update-ref", &name, branch.commit.as_str()]).output()?;
        fs::write(own.join("HEAD"), format!("ref: {name}\n"))?;
        write_index(&self.common, &own, &branch.commit)?;
        self.mark_left_out(top)
    }

    /// Removes from the files in `root` the group and other permissions that their originals lack.
    /// A command could otherwise rename a private file, and have it merged as one that all can
    /// read.
    fn keep_private(&self, root: &Path) -> io::Result<()> {
        let mut disk = Disk::new(root);
        for (path, original) in Coverage::load(&self.folder)?.unusual_permissions() {
            if is_plain(path)
                && let Found::File(stamp) = disk.look(path)?
                && stamp.mode != Mode::Link
            {
                let bits = stamp.permissions & (original | 0o700);
                if bits != stamp.permissions {
                    fs::set_permissions(root.join(path), fs::Permissions::from_mode(bits))?;
                }
            }
        }
        Ok(())
    }

    /// The checkout at `top` lacks the tracked files that are not covered, such as those outside a
    /// sparse checkout. Unmarked, they would be deleted by a command's `git commit -a`.
    fn mark_left_out(&self, top: &Path) -> io::Result<()> {
        let call = |arguments: &[&str]| {
            let call = self.call(&[&["-c", "index.skipHash=false"], arguments].concat());
            call.variable("GIT_INDEX_FILE", top.join(".git/index"))
                .within(top, &self.workspace_at(top))
        };
        let (missing, coverage) =
            (call(&["ls-files", "--deleted", "-z"]).output()?, Coverage::load(&self.folder)?);
        let left_out =
            path_list(fields(&missing).map(path_of).filter(|path| coverage.excludes(path)));
        if !left_out.is_empty() {
            call(&["update-index", "--skip-worktree", "-z", "--stdin"]).output_for(&left_out)?;
        }
        Ok(())
    }

    /// Commands see the user's history, refs, remotes and config there, and no hooks.
    fn make_repository(&self, own: &Path, head: Option<&ObjectId>) -> io::Result<()> {
        for name in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(own.join(name))?;
        }
        let mut config = self.common.objects.format().as_bytes().to_vec();
        let mut head_file = b"ref: refs/heads/main\n".to_vec();
        if let Some(repository) = &self.repository {
            let included = quoted(&repository.shared.join("config"));
            config.extend([b"[include]\n\tpath = ", &included[..], b"\n"].concat());
            share(repository, own)?;
            let branch = repository.head_ref()?;
            head_file = match head {
                Some(commit) if branch.is_empty() => format!("{commit}\n").into(),
                _ => [b"ref: ", &branch[..]].concat(),
            };
        }
        config.extend(b"[core]\n\tbare = false\n\tsparseCheckout = false\n\tfsmonitor = false\n");
        config.extend(b"\thooksPath = .git/hooks\n");
        fs::write(own.join("config"), config)?;
        fs::write(own.join("HEAD"), head_file)?;
        head.map_or(Ok(()), |commit| write_index(&self.common, own, commit))
    }
}

/// The temporary path for the checkout at `top` while it is made or removed. Anything left there is
/// deleted.
fn draft_of(top: &Path) -> io::Result<PathBuf> {
    let draft = top.with_extension("draft");
    if draft.exists() {
        remove_tree(&draft)?;
    }
    Ok(draft)
}

fn share(repository: &Repository, own: &Path) -> io::Result<()> {
    // A local `git clone` takes no quotes there, and only a line feed needs them.
    let objects = repository.shared.join("objects");
    let plain = objects.as_os_str().as_bytes();
    let line = if plain.contains(&b'\n') { quoted(&objects) } else { plain.to_vec() };
    fs::write(own.join("objects/info/alternates"), line)?;
    let refs = repository.refs(&[])?;
    fs::write(own.join("packed-refs"), refs)?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        let text = layout::text_without_links(&repository.shared.join(name));
        if !text.is_empty() {
            fs::write(own.join(name), text)?;
        }
    }
    Ok(())
}

/// Older versions of Git, which a command may use, refuse an index without its checksum.
fn write_index(folder: &GitFolder, own: &Path, commit: &ObjectId) -> io::Result<()> {
    let call = folder.call(&["-c", "index.skipHash=false", "read-tree", commit.as_str()]);
    call.variable("GIT_INDEX_FILE", own.join("index")).output().map(drop)
}
