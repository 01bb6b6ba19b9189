//! Reads the user's own state files, which are no part of the config and its limits.

use std::fs;
use std::path::Path;

/// The text at `path`, if that is a readable regular file of at most `max_bytes`.
pub(crate) fn read(path: &Path, max_bytes: u64) -> Option<String> {
    // Opening a pipe would block, and a device has no end.
    let metadata = fs::metadata(path).ok()?;
    if !metadata.is_file() || metadata.len() > max_bytes {
        return None;
    }
    fs::read_to_string(path).ok()
}
