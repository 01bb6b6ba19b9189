//! What the kernel is told to refuse to one command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zuno_schema::config::{Network, SandboxMode};

use super::confinement::Confinement;
use super::view::View;

/// It is sent to the process that applies it. A path need not be UTF-8, so each is an `OsString`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Restrictions {
    pub writable: Vec<OsString>,
    /// Empty where mounts do the hiding.
    pub hidden: Vec<OsString>,
    /// What may be read although it is in a hidden folder.
    pub readable: Vec<OsString>,
    pub network: Network,
    /// Forbids changing modes, owners and times, which only a read-only mount can do by path.
    pub freezes_metadata: bool,
}

impl Restrictions {
    pub(crate) fn new(confinement: &Confinement, view: &View, scratch: &Path) -> Self {
        let roots =
            Vec::from_iter(confinement.writable.iter().map(PathBuf::as_path).chain([scratch]));
        // A command could have put a link in place of a root that is inside another.
        let is_inner = |root: &Path| root.ancestors().skip(1).any(|above| roots.contains(&above));
        let writable = roots.iter().filter(|root| !is_inner(root)).map(OsString::from).collect();
        let mut restrictions = Self { writable, network: confinement.network, ..Self::default() };
        if view.bubblewrap.is_some() {
            // Under bubblewrap `/dev` is private to the command, and holds its terminals and shared
            // memory.
            restrictions.writable.push("/dev".into());
            return restrictions;
        }
        restrictions.freezes_metadata = confinement.mode == SandboxMode::ReadOnly;
        for (path, mount) in &view.mounts {
            let list =
                if mount.hides() { &mut restrictions.hidden } else { &mut restrictions.readable };
            list.push(path.into());
        }
        restrictions
    }
}
