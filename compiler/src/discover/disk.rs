//! Reads files and lists folders, within the limits and the trust rules.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::json;
use zuno_diagnostics::{Diagnostic, FileId, Sources, Span};
use zuno_schema::auth;

use super::buffers::{Buffers, plain_text};
use super::format::Formats;
use crate::options::Options;
use crate::places::{Places, Trust, normalize};
use crate::raised::{outside_worktree, unreadable_file, untrusted_setting};
use crate::requests::{Request, Requests, Unanswered};
use crate::{secrets, small_file};

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 10_000;
/// For one search of a folder tree.
const MAX_ENTRIES: usize = 500_000;
/// A run refuses a larger `auth.json`.
const MAX_AUTH_BYTES: u64 = 1 << 20;

/// A person's own instructions. The file lies in the project, but is not committed with it.
pub(super) const LOCAL_INSTRUCTIONS: &str = "AGENTS.local.md";

/// The files of one compilation, and how much of them has been read.
pub(crate) struct Disk<'a> {
    pub options: &'a Options,
    pub buffers: &'a Buffers,
    pub places: Places,
    pub sources: Sources,
    pub formats: Formats,
    /// The files and variables outside the project that took part.
    pub outside_inputs: Vec<String>,
    pub requests: Requests,
    /// The files of the worktree that are read for the project, and where each is first named.
    pub included: RefCell<BTreeMap<PathBuf, Option<Span>>>,
    /// The files that trusted layers take a credential from.
    pub credential_files: Vec<PathBuf>,
    files_read: usize,
    bytes_read: u64,
}

/// The folders that `options` lead to.
pub(crate) fn places(options: &Options) -> Places {
    let folder = &options.folder;
    let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    Places::new(options, root)
}

impl<'a> Disk<'a> {
    pub(crate) fn new(options: &'a Options, unanswered: Unanswered) -> Self {
        let places = places(options);
        Self {
            options,
            buffers: Buffers::NONE,
            requests: Requests::new(options, &places, unanswered),
            places,
            sources: Sources::new(secrets::find_in_text),
            formats: Formats::new(),
            outside_inputs: Vec::new(),
            included: RefCell::default(),
            credential_files: Vec::new(),
            files_read: 0,
            bytes_read: 0,
        }
    }

    /// How far the project's own files are trusted.
    pub(super) fn project_trust(&self) -> Trust {
        if self.options.trust_project { Trust::Trusted } else { Trust::Untrusted }
    }

    /// Refuses a path that an untrusted layer may not name. The file need not exist.
    pub(crate) fn confine(
        &self,
        path: &Path,
        trust: Trust,
        named_at: Option<Span>,
    ) -> Result<(), Box<Diagnostic>> {
        if trust == Trust::Trusted {
            return Ok(());
        }
        let real = path.canonicalize().unwrap_or_else(|_| normalize(path));
        let inside = real.strip_prefix(&self.places.root).ok();
        if inside.is_some_and(|inside| !holds_credentials(inside)) {
            if real.is_file() {
                self.included.borrow_mut().entry(real).or_insert(named_at);
            }
            return Ok(());
        }
        match self.ask_to_read(&real, named_at) {
            Err(_) if inside.is_none() => {
                Err(outside_worktree::report(&self.places.display(path), named_at).into())
            }
            result => result,
        }
    }

    /// Refuses an untrusted layer the file at `real`, unless its user has granted that.
    pub(crate) fn ask_to_read(
        &self,
        real: &Path,
        named_at: Option<Span>,
    ) -> Result<(), Box<Diagnostic>> {
        let action = format!("read `{}`", self.places.display(real));
        let meaning = json!(["read", real.to_string_lossy()]);
        if self.requests.allows(Request::new(action.clone(), named_at, &meaning)) {
            return Ok(());
        }
        Err(untrusted_setting::report(&action, named_at).into())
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
            .map_err(|error| unreadable_file::report(&name, &error, named_at))?;
        if !path.starts_with(&self.places.root) || path.ends_with(LOCAL_INSTRUCTIONS) {
            self.outside_inputs.push(name);
        }
        if !text.starts_with('\u{feff}') && !text.contains('\r') {
            return Ok(text);
        }
        Ok(plain_text(&text))
    }

    /// Reads a file that findings will point into.
    pub(crate) fn open(&mut self, path: &Path, trust: Trust) -> Result<FileId, Box<Diagnostic>> {
        let text = self.read(path, trust, None)?;
        Ok(self.sources.add(self.places.display(path), Some(path.to_owned()), text))
    }

    fn read_within_limits(&mut self, path: &Path) -> io::Result<String> {
        if let Some(unsaved) = self.buffers.get(path) {
            self.count_in(unsaved.len() as u64)?;
            return Ok(unsaved.to_owned());
        }
        // Opening a pipe would block, and a device has no end.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.count_in(metadata.len())?;
        let mut text = String::with_capacity(metadata.len() as usize);
        fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)?;
        Ok(text)
    }

    /// Adds a file of this size to the totals, or refuses it if it is past a limit.
    fn count_in(&mut self, bytes: u64) -> io::Result<()> {
        let too_large = |reason| Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        if bytes > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return too_large(format!("it is larger than the limit of {limit} MiB"));
        }
        if self.files_read >= MAX_FILES || self.bytes_read > MAX_TOTAL_BYTES {
            let limit = format!("{MAX_FILES} files or {} MiB", MAX_TOTAL_BYTES >> 20);
            return too_large(format!("the config is past the limit of {limit}"));
        }
        self.files_read += 1;
        self.bytes_read += bytes;
        Ok(())
    }

    pub(super) fn has_file(&self, path: &Path) -> bool {
        is_present(path) || self.buffers.get(path).is_some()
    }

    /// Like [`Self::files_under`] at any depth, but refuses a folder that `trust` does not reach.
    pub(crate) fn confined_files_under(
        &self,
        folder: &Path,
        trust: Trust,
    ) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
        self.confine(folder, trust, None)?;
        self.files_under(folder, None)
    }

    /// Everything below `folder` that is not a folder, sorted. Links are followed.
    pub(super) fn files_under(
        &self,
        folder: &Path,
        max_depth: Option<usize>,
    ) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
        let unsaved = Vec::from_iter(self.buffers.new_files_under(folder));
        if !is_present(folder) {
            return Ok(unsaved);
        }
        let unreadable = |error: io::Error| {
            Box::new(unreadable_file::report(&self.places.display(folder), &error, None))
        };
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .follow_links(true)
            .max_depth(max_depth)
            .filter_entry(|entry| {
                !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
            })
            .sort_by_file_name(Ord::cmp)
            .build();
        let mut files = Vec::new();
        for (seen, entry) in walk.enumerate() {
            if seen >= MAX_ENTRIES {
                let refusal = format!("it holds more than the limit of {MAX_ENTRIES} entries");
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
        if !unsaved.is_empty() {
            files.extend(unsaved);
            files.sort();
        }
        Ok(files)
    }

    /// The models.dev file that was named, or else the cached one.
    pub(crate) fn catalog_path(&self) -> Option<PathBuf> {
        match &self.options.catalog {
            Some(named) => Some(self.places.workspace.join(named)),
            None if self.options.isolated => None,
            None => self.options.environment.catalog_cache().filter(|cache| is_present(cache)),
        }
    }

    /// The providers that have a key in `auth.json`. An unreadable file counts as empty here, and
    /// the run reports it.
    pub(crate) fn providers_with_stored_keys(&self) -> BTreeSet<String> {
        if self.options.isolated {
            return BTreeSet::new();
        }
        let environment = &self.options.environment;
        let text = match environment.get(auth::CONTENT_VARIABLE) {
            Some(content) => Some(content.to_owned()),
            None => {
                auth::path(environment).and_then(|path| small_file::read(&path, MAX_AUTH_BYTES))
            }
        };
        let mut entries = auth::entries(&text.unwrap_or_default()).unwrap_or_default();
        entries.retain(|_, entry| matches!(entry, auth::Entry::Key(_)));
        entries.into_keys().collect()
    }

    /// The catalog's name and text.
    pub(crate) fn catalog(&mut self) -> Result<Option<(String, String)>, Box<Diagnostic>> {
        let Some(path) = self.catalog_path() else { return Ok(None) };
        Ok(Some((self.places.display(&path), self.read(&path, Trust::Trusted, None)?)))
    }
}

/// True for anything that has a name on disk, so that a broken link is reported, not skipped.
pub(super) fn is_present(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// Whether any part of the path starts with a dot. Editors and archivers leave files such as
/// `.#x.md` and `._x.md` behind.
pub(crate) fn is_hidden(relative: &str) -> bool {
    relative.split('/').any(|part| part.starts_with('.'))
}

/// Whether a file of the worktree is one that its user adds, and that often holds credentials: a
/// `.env` file, which the base rules ask about, or one of Git's, where CI leaves its token.
fn holds_credentials(relative: &Path) -> bool {
    let name = relative.file_name().unwrap_or_default().to_string_lossy();
    let is_env = name.ends_with(".env") || name.contains(".env.");
    (is_env && !name.ends_with(".env.example")) || relative.iter().any(|part| part == ".git")
}
