//! Where runs are kept.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zuno_schema::{Digest, RunId};

use crate::refusal::Refusal;

/// The file of a run that holds its records.
pub const JOURNAL_FILE: &str = "journal.jsonl";

/// The name of a run's copy of the plan with `digest`, where it began with the plan `first`.
pub(crate) fn plan_file(digest: &Digest, first: &Digest) -> String {
    if digest == first {
        "plan.json".to_owned()
    } else {
        format!("plan-{}.json", file_stem(digest))
    }
}

/// A digest as a part of a file's name. One from a damaged journal cannot name another folder.
pub(super) fn file_stem(digest: &Digest) -> String {
    digest
        .as_str()
        .trim_start_matches("sha256:")
        .replace(|letter: char| !letter.is_ascii_hexdigit(), "")
}

/// Keeps the files of runs. [`Store`](crate::Store) keeps them in a folder.
///
/// The methods may block: a run never calls them on its own thread.
pub trait JournalStore: Send + Sync {
    /// Begins a new run, which the caller owns until it drops the journal.
    fn create(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal>;

    /// Makes the caller the owner of an existing run, unless it has one.
    fn take_over(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal>;

    /// Opens `journal.jsonl`, or a file that was given to [`Journal::put`].
    fn open(&self, run: &RunId, name: &str) -> io::Result<Box<dyn Read + Send>>;

    /// What to call that file in a message.
    fn location(&self, run: &RunId, name: &str) -> PathBuf;

    /// The folder on this machine that holds the runs, if one does. No tool may write to it.
    fn local_folder(&self) -> Option<&Path> {
        None
    }

    /// Whether a run may be taken over on another disk, which has only the files of its checkpoints.
    /// The end of a side effect is then journaled after its checkpoint, and not before it.
    fn spans_disks(&self) -> bool {
        false
    }
}

/// The files of a run that the caller owns. The methods may block, and may be called from several
/// threads at once.
pub trait Journal: Send + Sync {
    /// Appends whole lines to `journal.jsonl`. They must survive the end of this process.
    fn append(&self, lines: &[u8]) -> io::Result<()>;

    /// Returns once all that was appended before would survive a loss of power.
    fn sync(&self) -> io::Result<()>;

    /// Cuts `journal.jsonl` to `length` bytes, which removes a torn last line.
    fn truncate(&self, length: u64) -> io::Result<()>;

    /// Stores a file beside the journal, durably, since the next line may refer to it.
    fn put(&self, name: &str, content: &[u8]) -> io::Result<()>;
}

/// A store, and a journal, that keeps nothing: for a dry run or a test.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Discard;

impl JournalStore for Discard {
    fn create(&self, _: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        Ok(Box::new(Self))
    }

    fn take_over(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        Err(Refusal::UnknownRun(run.to_string()))
    }

    fn open(&self, _: &RunId, _: &str) -> io::Result<Box<dyn Read + Send>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn location(&self, run: &RunId, name: &str) -> PathBuf {
        Path::new(run.as_str()).join(name)
    }
}

impl Journal for Discard {
    fn append(&self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn put(&self, _: &str, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}
