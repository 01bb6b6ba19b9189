//! The file system as one command sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::policy::{Guarded, Policy, Reason};

/// What is mounted over a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mount {
    Writable,
    ReadOnly,
    /// It looks empty.
    HiddenFolder,
    /// It cannot be entered. Git would take the files of an empty one for deleted.
    LockedFolder,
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
    pub(super) fn new(
        policy: &Policy,
        writable: &[PathBuf],
        scratch: &Path,
        kept: &[&Path],
        bubblewrap: Option<PathBuf>,
    ) -> Self {
        let is_hidden = |path: &Path| policy.concealment(path).is_some();
        let is_writable = |path: &Path| writable.iter().any(|root| path.starts_with(root));
        let mut mounts = BTreeMap::new();
        // Nothing is mounted below a hidden folder, unless it is to be seen there.
        for Guarded { path, reason } in &policy.hidden {
            if is_hidden(path)
                && !path.parent().is_some_and(is_hidden)
                && let Ok(metadata) = path.metadata()
            {
                let may_be_tracked =
                    *reason == Reason::Configured && policy.is_in_writable_folder(path);
                let mut opened = policy.readable.iter().map(PathBuf::as_path).chain([scratch]);
                let mount = if !metadata.is_dir() {
                    Mount::HiddenFile
                } else if may_be_tracked && !opened.any(|open| open.starts_with(path)) {
                    Mount::LockedFolder
                } else {
                    Mount::HiddenFolder
                };
                mounts.insert(path.clone(), mount);
            }
        }
        let opened = policy.readable.iter().filter(|path| path.parent().is_some_and(is_hidden));
        mounts.extend(opened.map(|path| (path.clone(), Mount::ReadOnly)));
        let kept = kept.iter().filter(|path| !is_hidden(path));
        mounts.extend(kept.map(|path| (path.to_path_buf(), Mount::ReadOnly)));

        let is_open = |path: &Path| {
            is_writable(path) && !is_hidden(path) && policy.protection(path).is_none()
        };
        // A folder that is a mount cannot be renamed, and so cannot take a guarded path away.
        let above = mounts.keys().flat_map(|path| path.ancestors().skip(1));
        let pinned = Vec::from_iter(above.filter(|path| is_open(path)).map(Path::to_owned));
        // A root in an open folder needs no mount, and a command could put a link in its place.
        let roots = writable.iter().cloned().chain([scratch.to_owned()]);
        for path in roots.filter(|root| !root.parent().is_some_and(is_open)).chain(pinned) {
            mounts.insert(path, Mount::Writable);
        }
        Self { bubblewrap, mounts }
    }
}

impl Mount {
    pub(crate) fn hides(self) -> bool {
        matches!(self, Self::HiddenFolder | Self::LockedFolder | Self::HiddenFile)
    }
}
