//! Finds a worktree's Git folder. See <https://git-scm.com/docs/gitrepository-layout>.
//!
//! Everything here blocks.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::folder::open_file;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The `.git` of `top`, or the folder that it names if it is a file.
pub(crate) fn own_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() {
        return entry.canonicalize().ok();
    }
    top.join(text_of(&entry).strip_prefix("gitdir:")?.trim()).canonicalize().ok()
}

/// Where the config, hooks and objects are. It differs from `own` for a linked worktree.
pub(crate) fn shared_folder(own: &Path) -> PathBuf {
    let named = own.join(text_of(&own.join("commondir")).trim());
    named.canonicalize().unwrap_or_else(|_| own.to_owned())
}

/// One of Git's small files. It is empty if it cannot be read.
pub(crate) fn text_of(file: &Path) -> String {
    file.canonicalize().map(|real| text_without_links(&real)).unwrap_or_default()
}

/// Like [`text_of`], but follows no link. Use it for text that a command will see, since a link
/// could lead to a hidden file.
pub(crate) fn text_without_links(file: &Path) -> String {
    let mut bytes = Vec::new();
    if let Ok(opened) = open_file(file) {
        let _ = opened.take(MAX_FILE_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
