//! The only code that touches the disk: it finds files and reads them, within limits.

mod instructions;
mod layers;
mod places;
mod skills;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, FileId, Sources, Span};

pub(crate) use self::instructions::instructions;
pub(crate) use self::layers::{Format, Found, Origin, layers};
pub(crate) use self::places::Places;
use self::places::normalize;
pub(crate) use self::skills::{FoundSkill, skills};
use crate::Options;
use crate::rules::{outside_worktree, unreadable_file};
use crate::secrets;

const LARGEST_FILE: u64 = 32 << 20;
const MOST_BYTES: u64 = 128 << 20;
const MOST_FILES: usize = 10_000;
/// For one search of a folder tree.
const MOST_ENTRIES: usize = 500_000;

/// Whether a file may reach outside the worktree and widen what a run can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    Untrusted,
    Trusted,
}

pub(crate) struct Disk<'a> {
    pub options: &'a Options,
    pub places: Places,
    pub sources: Sources,
    pub outside_inputs: Vec<String>,
    files_read: usize,
    bytes_read: u64,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            places: Places::new(options),
            sources: Sources::new(secrets::find_in_text),
            outside_inputs: Vec::new(),
            files_read: 0,
            bytes_read: 0,
        }
    }

    fn project_trust(&self) -> Trust {
        if self.options.trust_project { Trust::Trusted } else { Trust::Untrusted }
    }

    /// Refuses a path that an untrusted layer may not name. The file need not exist.
    pub(crate) fn confine(
        &self,
        path: &Path,
        trust: Trust,
        named_at: Option<Span>,
    ) -> Result<(), Box<Diagnostic>> {
        let real = || path.canonicalize().unwrap_or_else(|_| normalize(path));
        if trust == Trust::Untrusted && !real().starts_with(&self.places.root) {
            return Err(outside_worktree::report(&self.places.display(path), named_at).into());
        }
        Ok(())
    }

    /// The text of a file, without a byte-order mark and with `\n` line endings.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        trust: Trust,
        named_at: Option<Span>,
    ) -> Result<String, Box<Diagnostic>> {
        self.confine(path, trust, named_at)?;
        let name = self.places.display(path);
        let text = self
            .read_within_limits(path)
            .map_err(|e| unreadable_file::report(&name, &e, named_at))?;
        if !path.starts_with(&self.places.root) || path.ends_with(instructions::LOCAL_FILE) {
            self.outside_inputs.push(name);
        }
        Ok(match text.strip_prefix('\u{feff}').unwrap_or(&text) {
            clean if clean.len() == text.len() && !clean.contains('\r') => text,
            saved => saved.replace("\r\n", "\n"),
        })
    }

    /// Reads a file that findings will point into.
    fn open(&mut self, path: &Path, trust: Trust) -> Result<FileId, Box<Diagnostic>> {
        let text = self.read(path, trust, None)?;
        Ok(self.sources.add(self.places.display(path), Some(path.to_owned()), text))
    }

    fn read_within_limits(&mut self, path: &Path) -> io::Result<String> {
        // Opening a pipe would block, and a device has no end.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let refusal = if metadata.len() > LARGEST_FILE {
            format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20)
        } else if self.files_read >= MOST_FILES || self.bytes_read > MOST_BYTES {
            format!(
                "the config is past the limit of {MOST_FILES} files or {} MiB",
                MOST_BYTES >> 20
            )
        } else {
            self.files_read += 1;
            self.bytes_read += metadata.len();
            let mut text = String::with_capacity(metadata.len() as usize);
            fs::File::open(path)?.take(LARGEST_FILE).read_to_string(&mut text)?;
            return Ok(text);
        };
        Err(io::Error::new(io::ErrorKind::FileTooLarge, refusal))
    }

    /// Everything below `folder` that is not a folder, sorted. Links are followed.
    fn files_under(
        &self,
        folder: &Path,
        depth: Option<usize>,
    ) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
        if !is_present(folder) {
            return Ok(Vec::new());
        }
        let unreadable = |error: io::Error| {
            Box::new(unreadable_file::report(&self.places.display(folder), &error, None))
        };
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .follow_links(true)
            .max_depth(depth)
            .filter_entry(|entry| {
                !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
            })
            .sort_by_file_name(Ord::cmp)
            .build();
        let mut files = Vec::new();
        for (seen, entry) in walk.enumerate() {
            if seen >= MOST_ENTRIES {
                let refusal = format!("it holds more than the limit of {MOST_ENTRIES} entries");
                return Err(unreadable(io::Error::other(refusal)));
            }
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
                Ok(entry) => files.push(entry.into_path()),
                // A broken link matters only if it is wanted, and reading it then names the cause.
                Err(ignore::Error::WithPath { path, .. }) if !path.is_dir() => files.push(path),
                Err(error) => return Err(unreadable(io::Error::other(error))),
            }
        }
        Ok(files)
    }

    /// The models.dev file that was named, or else the cached one.
    pub(crate) fn catalog_path(&self) -> Option<PathBuf> {
        let named = self.options.catalog.as_ref().map(|path| self.places.workspace.join(path));
        let cache = self.options.environment.catalog_cache();
        named.or_else(|| cache.filter(|path| !self.options.isolated && is_present(path)))
    }

    /// The catalog's name and text.
    pub(crate) fn catalog(&mut self) -> Result<Option<(String, String)>, Box<Diagnostic>> {
        let Some(path) = self.catalog_path() else { return Ok(None) };
        Ok(Some((self.places.display(&path), self.read(&path, Trust::Trusted, None)?)))
    }
}

/// True for anything that has a name on disk, so that a broken link is reported, not skipped.
fn is_present(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// The value, or nothing once its fault is recorded.
pub(crate) fn reported<T>(
    result: Result<T, Box<Diagnostic>>,
    out: &mut Vec<Diagnostic>,
) -> Option<T> {
    result.map_err(|fault| out.push(*fault)).ok()
}

/// A path as config wrote it, with what is needed to find it.
pub(crate) struct Named<'a> {
    pub path: &'a str,
    pub span: Span,
    pub origin: &'a Origin,
}

impl Named<'_> {
    fn is_url(&self) -> bool {
        self.path.starts_with("http://") || self.path.starts_with("https://")
    }

    /// Where the path may be, best first: beside its file, beside that file's `.zuno`, at the top
    /// of the worktree.
    pub(crate) fn candidates(&self, places: &Places) -> Vec<PathBuf> {
        let folder = self.origin.folder.as_path();
        let beside_dot_folder = folder.parent().filter(|_| folder.ends_with(".zuno"));
        let bases = [Some(folder), beside_dot_folder, Some(&places.root)];
        let mut paths: Vec<_> =
            bases.into_iter().flatten().map(|base| places.resolve(base, self.path)).collect();
        paths.dedup();
        paths
    }
}
