//! The journal: one JSON record a line, only ever appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::Value;
use zuno_schema::event::{self, Event, Record};

use crate::Refusal;
use crate::state::RunState;

/// Above any record that a run can write.
pub(crate) const LONGEST_LINE: u64 = 512 << 20;

pub(crate) struct Journal {
    disk: Arc<Disk>,
    /// Wakes the thread that syncs while the run goes on. It holds one wish at most.
    sync_soon: SyncSender<()>,
    pub path: PathBuf,
}

struct Disk {
    file: File,
    /// The system reports a failed sync only once, so this is held during every sync.
    fault: Mutex<Option<io::Error>>,
}

impl Disk {
    fn sync(&self) -> MutexGuard<'_, Option<io::Error>> {
        let mut fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
        *fault = fault.take().or_else(|| self.file.sync_data().err());
        fault
    }
}

impl Journal {
    /// Takes over `file`, which is open for appending, and cuts off a torn last line.
    pub(crate) fn new(file: File, path: PathBuf, whole_bytes: u64) -> io::Result<Self> {
        file.set_len(whole_bytes)?;
        let disk = Arc::new(Disk { file, fault: Mutex::default() });
        let (sync_soon, wishes) = sync_channel(1);
        // Only the journal keeps the file open, since closing it is what gives up the run.
        let shared = Arc::downgrade(&disk);
        thread::Builder::new().spawn(move || {
            wishes.iter().filter_map(|()| shared.upgrade()).for_each(|disk| drop(disk.sync()));
        })?;
        Ok(Self { disk, sync_soon, path })
    }

    /// `line` ends with its line break, so that a record is written whole or is visibly torn.
    pub(crate) fn append(&mut self, line: &str, event: &Event) -> io::Result<()> {
        (&self.disk.file).write_all(line.as_bytes())?;
        let fault = match event {
            // What follows these must not happen unless they would survive a loss of power.
            Event::ToolStarted { side_effect: true, .. }
            | Event::JobQueued { .. }
            | Event::RunFinished(_) => self.disk.sync().take(),
            _ => self.disk.fault.try_lock().ok().and_then(|mut fault| fault.take()),
        };
        if let Event::NodeFinished { .. } = event {
            // A wish that is already waiting covers this record too.
            let _ = self.sync_soon.try_send(());
        }
        fault.map_or(Ok(()), Err)
    }
}

/// Replays a journal. Returns its state, and the length of its whole lines.
pub(crate) fn replay(
    path: &Path,
    mut visit: impl FnMut(Record),
) -> Result<(RunState, u64), Refusal> {
    let unreadable = |source| Refusal::io("read the journal", path, source);
    let mut reader = BufReader::new(crate::files::open_regular(path).map_err(unreadable)?);
    let mut state: Option<RunState> = None;
    let mut whole_bytes = 0;
    let mut text = Vec::new();
    for line in 1.. {
        let damaged =
            |reason: String| Refusal::DamagedJournal { path: path.to_owned(), line, reason };
        text.clear();
        let length =
            reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut text).map_err(unreadable)?;
        if length as u64 == LONGEST_LINE {
            return Err(damaged("the line is longer than the limit of 512 MiB".to_owned()));
        }
        if !text.ends_with(b"\n") {
            break;
        }
        if line == 1 {
            let format =
                serde_json::from_slice::<Value>(&text).ok().and_then(|it| it["format"].as_u64());
            if let Some(format) = format.filter(|format| *format > event::FORMAT) {
                return Err(Refusal::NewerJournal { path: path.to_owned(), format });
            }
        }
        let record: Record =
            serde_json::from_slice(&text).map_err(|error| damaged(error.to_string()))?;
        match &mut state {
            Some(state) => state.apply(&record),
            None => RunState::new(&record).map(|first| state = Some(first)),
        }
        .map_err(|error| damaged(error.to_string()))?;
        whole_bytes += length as u64;
        visit(record);
    }
    Ok((state.ok_or_else(|| Refusal::NeverStarted(path.to_owned()))?, whole_bytes))
}
