//! Reading and writing files that someone else named.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use zuno_schema::event::Media;

/// Opening a pipe would block, and a device has no end.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub(crate) fn read(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    if file.metadata()?.len() > most_mib << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {most_mib} MiB")));
    }
    let mut bytes = Vec::new();
    file.take(most_mib << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path, most_mib: u64) -> io::Result<String> {
    String::from_utf8(read(path, most_mib)?).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// Runs file work on another thread, and gives up on it in the end: a search opens every
/// `.gitignore`, even one that is a pipe.
pub(crate) async fn patiently<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(120);
    let done = tokio::time::timeout(PATIENCE, tokio::task::spawn_blocking(work)).await;
    Ok(done.map_err(|_| io::Error::other(format!("it took longer than {PATIENCE:?}")))??)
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

/// The media type of content that every API can take as an attachment.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    // `infer` takes any text with `%PDF` near its start for a PDF.
    if bytes.starts_with(b"%PDF-") {
        return Some("application/pdf");
    }
    let mime = infer::get(bytes)?.mime_type();
    matches!(mime, "image/png" | "image/jpeg" | "image/gif" | "image/webp").then_some(mime)
}

pub(crate) fn media(path: &Path, bytes: &[u8]) -> Option<Media> {
    Some(Media {
        mime: media_type(bytes)?.to_owned(),
        name: path.file_name()?.to_string_lossy().into_owned(),
        base64: BASE64_STANDARD.encode(bytes),
    })
}
