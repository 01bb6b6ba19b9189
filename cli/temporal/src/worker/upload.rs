//! A journal that is in the store before the run acts on it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use zuno_batch::{Error, PLAN_FILE};
use zuno_executor::journal::{Journal, JournalStore};
use zuno_executor::{Refusal, Store};
use zuno_schema::RunId;
use zuno_schema::event::{Event, Record};

use super::packer::Packer;
use crate::store::{Created, Part, Segments};

pub(super) const OVERTAKEN: &str = "another worker has taken the run over";

/// Stores the segments of the run that this attempt has claimed. Its methods block.
pub(super) struct Uploader {
    runtime: Handle,
    /// Cancelled once the run is lost to this attempt, so that its commands end.
    interrupt: CancellationToken,
    pending: Mutex<Pending>,
}

struct Pending {
    segments: Segments,
    packer: Option<Packer>,
    parts: Vec<Part>,
    lines: Vec<u8>,
    /// The first error. Nothing is stored after it, since the journal would have a gap.
    fault: Option<UploadError>,
}

#[derive(Clone)]
pub(super) enum UploadError {
    /// Another attempt has taken the run over.
    Overtaken,
    Storage(Error),
}

impl From<Error> for UploadError {
    fn from(error: Error) -> Self {
        Self::Storage(error)
    }
}

impl From<UploadError> for io::Error {
    fn from(fault: UploadError) -> Self {
        match fault {
            UploadError::Overtaken => io::Error::other(OVERTAKEN),
            UploadError::Storage(error) => io::Error::other(error),
        }
    }
}

impl Uploader {
    pub(super) fn new(segments: Segments, interrupt: CancellationToken) -> Self {
        let pending =
            Pending { segments, packer: None, parts: Vec::new(), lines: Vec::new(), fault: None };
        Self { runtime: Handle::current(), interrupt, pending: pending.into() }
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, segments have the checkpoints that their lines name.
    pub(super) fn pack_with(&self, packer: Packer) {
        self.pending().packer = Some(packer);
    }

    /// Adds `part` to the next segment.
    pub(super) fn add(&self, part: Part) {
        self.pending().parts.push(part);
    }

    /// Stores what is pending as one segment.
    pub(super) fn flush(&self) -> Result<(), UploadError> {
        self.unless_failed(|pending| {
            let mut parts = std::mem::take(&mut pending.parts);
            if let Some(packer) = &mut pending.packer {
                parts.extend(
                    packer.pack().map_err(|error| {
                        Error::new(format!("cannot pack a checkpoint: {error}"))
                    })?,
                );
            }
            if !pending.lines.is_empty() {
                parts.push(Part::Lines(std::mem::take(&mut pending.lines)));
            }
            if !parts.is_empty()
                && self.runtime.block_on(pending.segments.write(parts))? == Created::ByAnother
            {
                return Err(UploadError::Overtaken);
            }
            Ok(())
        })
    }

    /// Fails if the run has another owner by now, who may be paying for the same request.
    pub(super) fn check_is_owner(&self) -> Result<(), UploadError> {
        self.unless_failed(|pending| {
            if self.runtime.block_on(pending.segments.is_overtaken())? {
                Err(UploadError::Overtaken)
            } else {
                Ok(())
            }
        })
    }

    fn unless_failed(
        &self,
        work: impl FnOnce(&mut Pending) -> Result<(), UploadError>,
    ) -> Result<(), UploadError> {
        let mut pending = self.pending();
        if pending.fault.is_none() {
            pending.fault = work(&mut pending).err();
        }
        let Some(fault) = pending.fault.clone() else { return Ok(()) };
        self.interrupt.cancel();
        Err(fault)
    }

    /// Queues journal lines. Returns whether they record paid or finished work, and so must be
    /// uploaded at once.
    fn add_lines(&self, lines: &[u8]) -> io::Result<bool> {
        let (mut pending, mut holds_work) = (self.pending(), false);
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            let mut parser = serde_json::Deserializer::from_slice(line);
            // The executor wrote it, and a record wraps a model's JSON in a few more levels.
            parser.disable_recursion_limit();
            let Record { event, .. } = serde::Deserialize::deserialize(&mut parser)?;
            holds_work |= event.spent().is_some()
                || matches!(
                    event,
                    Event::ToolFinished { .. }
                        | Event::NodeFinished { .. }
                        | Event::MergeRequested { .. }
                );
            if let Some(packer) = &mut pending.packer {
                packer.note(&event);
            }
        }
        pending.lines.extend(lines);
        Ok(holds_work)
    }
}

/// A folder of runs on this disk, whose one run is copied to the store.
pub(super) struct Uploading {
    pub local: Store,
    pub uploader: Arc<Uploader>,
}

impl Uploading {
    fn wrap(&self, local: Box<dyn Journal>) -> Box<dyn Journal> {
        Box::new(UploadedJournal { local, uploader: self.uploader.clone() })
    }
}

impl JournalStore for Uploading {
    fn create(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        Ok(self.wrap(self.local.create(run)?))
    }

    fn take_over(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        Ok(self.wrap(self.local.take_over(run)?))
    }

    fn open(&self, run: &RunId, name: &str) -> io::Result<Box<dyn Read + Send>> {
        self.local.open(run, name)
    }

    fn location(&self, run: &RunId, name: &str) -> PathBuf {
        self.local.location(run, name)
    }

    fn local_folder(&self) -> Option<&Path> {
        self.local.local_folder()
    }

    fn spans_disks(&self) -> bool {
        true
    }
}

struct UploadedJournal {
    local: Box<dyn Journal>,
    uploader: Arc<Uploader>,
}

impl Journal for UploadedJournal {
    fn append(&self, lines: &[u8]) -> io::Result<()> {
        self.local.append(lines)?;
        if self.uploader.add_lines(lines)? {
            self.uploader.flush()?;
        }
        Ok(())
    }

    /// The executor waits for this before each side effect.
    fn sync(&self) -> io::Result<()> {
        Ok(self.uploader.flush()?)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.local.truncate(length)
    }

    fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        // The store has the plan once, for all runs.
        if name != PLAN_FILE {
            self.uploader.add(Part::File(name.to_owned(), content.to_vec()));
        }
        self.local.put(name, content)
    }
}
