//! Writes the journal on other threads, so that a slow disk delays no timer.
//!
//! One thread appends lines, and then passes their records to the front end. Another syncs, so that
//! no line waits for a sync that it does not need.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use zuno_schema::SessionId;
use zuno_schema::event::{Advice, Event, Failure, FailureKind, Record};
use zuno_schema::mask::Mask;

use super::encode::{self, Encoded};
use super::seam::Journal;
use super::values::{self, Values};
use crate::offload;
use crate::update::{Outbox, Update};

/// How long records gather while nobody waits for them. Waking the writing thread for each would
/// cost the run's thread more than all else that it does for a record.
const BATCH_TIME: Duration = Duration::from_millis(1);

pub(crate) struct Writer {
    disk: Arc<Disk>,
    queue: mpsc::Sender<Queued>,
    sync_requests: mpsc::SyncSender<()>,
    thread: JoinHandle<()>,
    /// These locks are fair, so work that waits for the disk goes on in the order in which it came.
    waiting_for_write: tokio::sync::Mutex<()>,
    waiting_for_sync: tokio::sync::Mutex<()>,
}

/// What the threads share.
struct Disk {
    journal: Box<dyn Journal>,
    location: PathBuf,
    values: Mutex<Values>,
    progress: watch::Sender<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The `seq` up to which records would survive the end of this process.
    written: u64,
    /// The `seq` up to which they would survive a loss of power.
    synced: u64,
    /// The `seq` up to which the writing thread has asked for a sync by itself.
    sync_requested: u64,
    /// After a failure nothing more is written: a line after a torn one would be damage.
    failure: Option<Failure>,
}

struct Queued {
    /// Empty for an update that is not journaled.
    line: String,
    update: Update,
}

impl Writer {
    /// `values` are those that the journal holds already.
    pub(crate) fn start(
        journal: Box<dyn Journal>,
        location: PathBuf,
        values: Values,
        outbox: Arc<Outbox>,
    ) -> io::Result<Self> {
        let values = Mutex::new(values);
        let disk = Arc::new(Disk { journal, location, values, progress: watch::Sender::default() });
        // The capacity is 1, so requests to sync coalesce.
        let (sync_requests, requested) = mpsc::sync_channel(1);
        let for_syncs = disk.clone();
        let syncing = thread::Builder::new().name("zuno-sync".to_owned()).spawn(move || {
            for () in requested {
                for_syncs.sync();
            }
        })?;
        let (queue, queued) = mpsc::channel();
        let (for_writes, own_requests) = (disk.clone(), sync_requests.clone());
        let thread = thread::Builder::new().name("zuno-journal".to_owned()).spawn(move || {
            for_writes.write_all(&queued, own_requests, &outbox);
            let _ = syncing.join();
        })?;
        Ok(Self {
            disk,
            queue,
            sync_requests,
            thread,
            waiting_for_write: tokio::sync::Mutex::new(()),
            waiting_for_sync: tokio::sync::Mutex::new(()),
        })
    }

    /// Encodes any event. It yields only for a large one.
    pub(crate) async fn encode(&self, mut event: Event, mask: Arc<Mask>) -> Encoded {
        if !encode::is_large(&mut event) {
            return encode::encode_small(event, &mask);
        }
        let disk = self.disk.clone();
        offload::blocking(move || {
            let mut values = disk.values.lock().unwrap_or_else(PoisonError::into_inner);
            let (encoded, stored) = encode::encode_large(event, &mask, &mut values, &*disk.journal);
            disk.note(stored);
            encoded
        })
        .await
    }

    /// Queues the record, and returns at once.
    pub(crate) fn write(
        &self,
        event: Encoded,
        seq: u64,
        time: Timestamp,
        session: Option<&SessionId>,
        advice: Option<Advice>,
    ) -> Arc<Record> {
        let (record, line) = event.into_record(seq, time, session, advice);
        if line.len() as u64 >= values::MAX_BYTES {
            self.disk.note(Err(io::Error::other("a record is too large to be read back")));
        }
        let record = Arc::new(record);
        let _ = self.queue.send(Queued { line, update: Update::Record(record.clone()) });
        // A kill before these are written would lose paid work, or leave a finished call uncertain.
        let is_an_end = match &record.event {
            Event::ToolFinished { .. } | Event::MergeRequested { .. } | Event::RunFinished(_) => {
                true
            }
            Event::NodeFinished { node, .. } => node.exit_code.is_some(),
            _ => false,
        };
        if is_an_end || record.event.spent().is_some() {
            self.hurry();
        }
        record
    }

    /// Has what is queued written now.
    fn hurry(&self) {
        self.thread.thread().unpark();
    }

    /// Passes on an update that is not journaled, behind the records before it.
    pub(crate) fn show(&self, update: Update) {
        let _ = self.queue.send(Queued { line: String::new(), update });
    }

    /// Stores a file beside the journal.
    pub(crate) async fn put(&self, name: String, content: String) -> Result<(), Failure> {
        let disk = self.disk.clone();
        offload::blocking(move || disk.note(disk.journal.put(&name, content.as_bytes()))).await;
        self.check()
    }

    /// Fails once anything could not be written.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.disk.check()
    }

    /// Waits until record `seq` would survive the end of this process.
    pub(crate) async fn written(&self, seq: u64) -> Result<(), Failure> {
        let _lock = self.waiting_for_write.lock().await;
        self.wait_for(|progress| progress.written >= seq).await
    }

    /// Waits until record `seq` would survive a loss of power.
    pub(crate) async fn synced(&self, seq: u64) -> Result<(), Failure> {
        let _lock = self.waiting_for_sync.lock().await;
        self.wait_for(|progress| progress.written >= seq).await?;
        if self.disk.progress.borrow().sync_requested < seq {
            // A request that is already waiting covers this record too.
            let _ = self.sync_requests.try_send(());
        }
        self.wait_for(|progress| progress.synced >= seq).await
    }

    async fn wait_for(&self, is_reached: impl Fn(&Progress) -> bool) -> Result<(), Failure> {
        let mut changes = self.disk.progress.subscribe();
        if !is_reached(&changes.borrow()) {
            self.hurry();
        }
        let _ =
            changes.wait_for(|progress| is_reached(progress) || progress.failure.is_some()).await;
        self.check()
    }

    /// Writes what is queued, and drops the journal, which unlocks the run.
    pub(crate) async fn close(self) {
        // Each thread ends once its channel has no sender left.
        drop(self.queue);
        drop(self.sync_requests);
        self.thread.thread().unpark();
        offload::blocking(move || {
            let _ = self.thread.join();
            drop(self.disk);
        })
        .await;
    }
}

/// Whether a sync starts as soon as the record is written. Side effects, jobs and acknowledgements
/// wait for that sync. The end of a node is synced while the next node goes on.
fn is_synced(event: &Event) -> bool {
    matches!(
        event,
        Event::ToolStarted { side_effect: true, .. }
            | Event::JobQueued { .. }
            | Event::InputQueued { .. }
            | Event::InputWithdrawn { .. }
            | Event::AskAnswered { .. }
            | Event::AskLifted { .. }
            | Event::CommandStarted(_)
            | Event::ApprovalDecided(_)
            | Event::PlanChanged { .. }
            | Event::WorktreeOpened(_)
            | Event::RewriteStarted(_)
            | Event::RewriteFinished { .. }
            | Event::BranchUpdated(_)
            | Event::NodeFinished { .. }
            | Event::RunFinished(_)
    )
}

impl Disk {
    /// Appends everything that is waiting in one write, until the queue is closed.
    fn write_all(
        &self,
        queued: &mpsc::Receiver<Queued>,
        sync: mpsc::SyncSender<()>,
        outbox: &Outbox,
    ) {
        while let Ok(first) = queued.recv() {
            let (mut lines, mut updates) = (String::new(), Vec::new());
            let (mut last_seq, mut needs_sync) = (None, false);
            for Queued { line, update } in [first].into_iter().chain(queued.try_iter()) {
                if let Update::Record(record) = &update {
                    last_seq = Some(record.seq);
                    needs_sync |= is_synced(&record.event);
                }
                lines += &line;
                updates.push(update);
            }
            if let Some(seq) = last_seq
                && self.check().is_ok()
            {
                self.note(self.journal.append(lines.as_bytes()));
                self.progress.send_modify(|progress| {
                    progress.written = seq;
                    if needs_sync {
                        progress.sync_requested = seq;
                    }
                });
                if needs_sync {
                    // A request that is already waiting covers these lines too.
                    let _ = sync.try_send(());
                }
            }
            outbox.add(updates);
            thread::park_timeout(BATCH_TIME);
        }
    }

    fn sync(&self) {
        let written = self.progress.borrow().written;
        self.note(self.journal.sync());
        self.progress.send_modify(|progress| progress.synced = written);
    }

    /// Keeps the first failure.
    fn note(&self, result: io::Result<()>) {
        let Err(error) = result else { return };
        let message = format!("cannot write the journal `{}`: {error}", self.location.display());
        let failure =
            FailureKind::Journal.because(message).advising("free some space, then resume");
        self.progress.send_modify(|progress| {
            progress.failure.get_or_insert(failure);
        });
    }

    fn check(&self) -> Result<(), Failure> {
        self.progress.borrow().failure.clone().map_or(Ok(()), Err)
    }
}
