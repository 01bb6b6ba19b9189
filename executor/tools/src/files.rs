//! Reading and writing files that someone else named. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use zuno_schema::event::Media;

/// Opens a file, unless it is a pipe, which would block, or a device, which has no end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Reads a regular file of at most `max_bytes`, which is a whole number of MiB.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let size = file.metadata()?.len();
    if size > max_bytes {
        let limit = max_bytes >> 20;
        return Err(io::Error::other(format!("it is larger than the limit of {limit} MiB")));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Like [`read`], for a file that must be UTF-8.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    String::from_utf8(read(path, max_bytes)?).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// Replaces a file whole or not at all. It keeps its mode, and a link to it stays a link.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut draft = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })?;
    draft.write_all(content)?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file().sync_data()?;
    draft.persist(&path)?;
    Ok(())
}

/// A file below `root` that changed after `since`, by its path from `root`. Ignored files, `.git`
/// and the folder `skipped` do not count.
pub fn changed_since(root: &Path, skipped: Option<PathBuf>, since: SystemTime) -> Option<PathBuf> {
    const MAX_ENTRIES: usize = 200_000;
    let walk = ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(move |entry| {
            entry.file_name() != ".git" && Some(entry.path()) != skipped.as_deref()
        })
        .build();
    let is_newer = |entry: &ignore::DirEntry| {
        entry.metadata().is_ok_and(|metadata| metadata.modified().is_ok_and(|time| time > since))
    };
    let changed: Vec<_> = walk.take(MAX_ENTRIES).flatten().filter(is_newer).collect();
    // A folder's time also moves when a file is removed from it, so it is named if no file is.
    let path = changed.iter().find(|entry| !entry.path().is_dir()).or(changed.first())?.path();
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
