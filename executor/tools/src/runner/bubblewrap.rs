//! The arguments of bubblewrap: <https://github.com/containers/bubblewrap/blob/main/bwrap.xml>

use std::ffi::OsString;

use rustix::process::getuid;
use rustix::thread::{CapabilitySet, capabilities};

use crate::sandbox::View;
use crate::sandbox::view::Mount;

/// All that comes before the program.
pub(super) fn arguments(view: &View, has_private_network: bool) -> Vec<OsString> {
    let mut all =
        Vec::from(["--die-with-parent", "--unshare-pid", "--unshare-ipc"].map(OsString::from));
    if has_private_network {
        all.push("--unshare-net".into());
    }
    // Bubblewrap makes a user namespace by itself for anyone but root. Root needs one only without
    // `CAP_SYS_ADMIN`, as in a container, and loses access to other users' files in it.
    let is_admin =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN));
    if getuid().is_root() && !is_admin {
        all.push("--unshare-user".into());
    }
    all.extend(["--ro-bind", "/", "/"].map(OsString::from));
    // `/dev` comes before a writable root inside it, and after one that holds it.
    let (top, below): (Vec<_>, Vec<_>) =
        view.mounts.iter().partition(|(path, _)| path.parent().is_none());
    all.extend(top.into_iter().flat_map(|(path, mount)| mounting(path.into(), *mount)));
    all.extend(["--dev", "/dev", "--proc", "/proc"].map(OsString::from));
    all.extend(below.into_iter().flat_map(|(path, mount)| mounting(path.into(), *mount)));
    // This is last, since the mounts inside a hidden folder are made in it.
    for (path, mount) in &view.mounts {
        if matches!(mount, Mount::HiddenFolder | Mount::LockedFolder) {
            all.extend(["--remount-ro".into(), path.into()]);
        }
    }
    all
}

fn mounting(path: OsString, mount: Mount) -> Vec<OsString> {
    match mount {
        Mount::Writable => vec!["--bind-try".into(), path.clone(), path],
        Mount::ReadOnly => vec!["--ro-bind-try".into(), path.clone(), path],
        Mount::HiddenFolder => vec!["--tmpfs".into(), path],
        Mount::LockedFolder => vec!["--perms".into(), "0000".into(), "--tmpfs".into(), path],
        // Such a mount allows no device, so opening it fails.
        Mount::HiddenFile => vec!["--ro-bind".into(), "/dev/null".into(), path],
    }
}
