//! Reading and writing files that someone else named. Everything here blocks.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::FileType;
use zuno_schema::event::Media;

use crate::folder::{Folder, not_regular, read_whole, split};
use crate::git::Git;
use crate::paths::resolve;
use crate::walk::{Next, walk};

/// Opens a file, unless it is a pipe, which would block, or a device, which has no end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(not_regular());
    }
    File::open(path)
}

/// Reads a regular file of at most `max_bytes`, which is a whole number of MiB.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    read_whole(open_regular(path)?, max_bytes)
}

/// Like [`read`], for a file that must be UTF-8.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    String::from_utf8(read(path, max_bytes)?).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// Replaces a file whole or not at all. It keeps its mode, and a link to it stays a link.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = resolve(&std::path::absolute(path)?)?;
    let (folder, name) = split(&path);
    let folder = Folder::open(folder).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
        _ => error,
    })?;
    folder.replace(name, content, None)
}

/// Makes a folder, and those missing above it, so that only this user can enter them.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes a folder and all in it, even below a folder that a command has made read-only.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        for entry in folder.read_dir()?.flatten() {
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(path)
}

/// A file below `root` that changed after `since`, by its path from `root`. Ignored files, `.git`
/// and the folder `skipped` do not count.
pub fn changed_since(
    root: &Path,
    git: Option<&Git>,
    skipped: Option<PathBuf>,
    since: SystemTime,
) -> Option<PathBuf> {
    const MAX_ENTRIES: usize = 200_000;
    let root = &resolve(root).ok()?;
    let (mut seen, mut changed) = (0, None);
    walk(root, root, git, &mut |entry| {
        seen += 1;
        if entry.is_ignored || Some(entry.path) == skipped.as_deref() {
            return Next::Skip;
        }
        let modified = entry.path.symlink_metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time > since) {
            if entry.kind != FileType::Directory {
                changed = Some(entry.path.to_owned());
                return Next::Stop;
            }
            // A folder's time also moves when a file is removed from it, so it is named if no file is.
            changed.get_or_insert_with(|| entry.path.to_owned());
        }
        if seen < MAX_ENTRIES { Next::Continue } else { Next::Stop }
    });
    let path = &changed?;
    let relative = path.strip_prefix(root).ok().filter(|name| !name.as_os_str().is_empty());
    Some(relative.unwrap_or(path).to_owned())
}

/// The media type of content that every API can take as an attachment.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    // `infer` takes any text with `%PDF` near its start for a PDF.
    if bytes.starts_with(b"%PDF-") {
        return Some("application/pdf");
    }
    let mime = infer::get(bytes)?.mime_type();
    matches!(mime, "image/png" | "image/jpeg" | "image/gif" | "image/webp").then_some(mime)
}

/// The content of the file at `path` as an attachment, if it is an image or a PDF.
pub fn media(path: &Path, bytes: &[u8]) -> Option<Media> {
    Some(Media {
        mime: media_type(bytes)?.to_owned(),
        name: path.file_name()?.to_string_lossy().into_owned(),
        base64: BASE64_STANDARD.encode(bytes),
    })
}
