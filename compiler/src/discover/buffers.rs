//! Texts that are read in place of files: those that an editor has not saved yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Unsaved texts, by the file that each stands for. That file need not exist.
#[derive(Clone, Debug, Default)]
pub struct Buffers(BTreeMap<PathBuf, String>);

impl Buffers {
    pub(super) const NONE: &Self = &Self(BTreeMap::new());

    /// Lets `text` stand for the file at `path`. Like a file, it is kept without a byte-order mark
    /// and with `\n` line endings, and offsets count in that form.
    pub fn set(&mut self, path: &Path, text: &str) {
        self.0.insert(real_path(path), plain_text(text));
    }

    /// Lets the file at `path` be read from the disk again.
    pub fn remove(&mut self, path: &Path) {
        self.0.remove(&real_path(path));
    }

    /// The text that stands for the file at `path`.
    pub fn get(&self, path: &Path) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&real_path(path)).map(String::as_str)
    }

    /// The files below `folder` that have a text here and are not on the disk.
    pub(super) fn new_files_under(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let below =
            move |path: &PathBuf| Some(folder.join(path.strip_prefix(real_path(folder)).ok()?));
        self.0.keys().filter(|path| !path.exists()).filter_map(below)
    }
}

/// `saved` without a byte-order mark and with `\n` line endings.
pub(crate) fn plain_text(saved: &str) -> String {
    saved.strip_prefix('\u{feff}').unwrap_or(saved).replace("\r\n", "\n")
}

/// `path` with its links followed as far as it exists, so that two ways to one file are equal.
pub fn real_path(path: &Path) -> PathBuf {
    let real = |above: &Path| {
        let mut real = above.canonicalize().ok()?;
        real.extend(path.strip_prefix(above).ok()?);
        Some(real)
    };
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}
