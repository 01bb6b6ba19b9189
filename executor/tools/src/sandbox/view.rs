//! The file system as one command sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::policy::Policy;

/// What is mounted over a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mount {
    Writable,
    ReadOnly,
    HiddenFolder,
    HiddenFile,
}

/// What a command cannot see or change, beyond its `Confinement`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The bubblewrap program, where namespaces are used.
    pub(crate) bubblewrap: Option<PathBuf>,
    /// Over a read-only root, outermost first. Without namespaces, only the hiding is enforced.
    pub(crate) mounts: BTreeMap<PathBuf, Mount>,
}

impl View {
    /// `kept` are the protected paths that a mount is to keep. This looks at the disk, so it blocks.
    pub(super) fn new<'a>(
        policy: &Policy,
        writable: &[PathBuf],
        scratch: &Path,
        kept: impl Iterator<Item = &'a Path>,
        bubblewrap: Option<PathBuf>,
    ) -> Self {
        let is_hidden = |path: &Path| policy.concealment(path).is_some();
        let is_writable = |path: &Path| writable.iter().any(|root| path.starts_with(root));
        let mut mounts = BTreeMap::new();
        // Nothing is mounted below a hidden folder, unless it is to be seen there.
        for path in policy.hidden.iter().map(|guarded| &guarded.path) {
            if is_hidden(path)
                && !path.parent().is_some_and(is_hidden)
                && let Ok(metadata) = path.metadata()
            {
                let mount = if metadata.is_dir() { Mount::HiddenFolder } else { Mount::HiddenFile };
                mounts.insert(path.clone(), mount);
            }
        }
        let opened = policy.readable.iter().filter(|path| path.parent().is_some_and(is_hidden));
        mounts.extend(opened.map(|path| (path.clone(), Mount::ReadOnly)));
        let kept = kept.filter(|path| !is_hidden(path));
        mounts.extend(kept.map(|path| (path.to_owned(), Mount::ReadOnly)));

        // A folder that is a mount cannot be renamed, and so cannot take a guarded path away.
        let above = mounts.keys().flat_map(|path| path.ancestors().skip(1));
        let pinned = above.filter(|path| {
            is_writable(path) && !is_hidden(path) && policy.protection(path).is_none()
        });
        let pinned = Vec::from_iter(pinned.map(Path::to_owned));
        for path in pinned.into_iter().chain(writable.iter().cloned()).chain([scratch.to_owned()]) {
            mounts.insert(path, Mount::Writable);
        }
        Self { bubblewrap, mounts }
    }
}

impl Mount {
    pub(crate) fn hides(self) -> bool {
        matches!(self, Self::HiddenFolder | Self::HiddenFile)
    }
}
