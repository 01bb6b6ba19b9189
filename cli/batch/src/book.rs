//! The record of a batch: a file of JSON lines that is only ever appended to.
//!
//! The journals of the runs are the truth, so no line is synced, and one that is lost is made again.
//! Memory holds a small row for each target, and an item is read from the file when it is needed.

use std::borrow::Cow;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use zuno_schema::event::{Charge, Status, Usage};

use crate::error::Error;
use crate::item::{Item, Verdict};
use crate::limits::Spend;
use crate::number::TargetNumber;
use crate::order::Order;
use crate::round::Round;
use crate::schedule::Stop;

const FILE: &str = "book.jsonl";
const MAX_READER_TIME: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Round(Cow<'a, Round>),
    /// The target's run has a journal.
    Begun(TargetNumber),
    /// The target is offered to the workers.
    Sent(TargetNumber),
    Item(TargetNumber, Cow<'a, Item>),
    Ending(Ending),
}

/// How a round ended.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// Why it stopped early, if it did.
    pub stop: Option<Stop>,
    /// How long it took.
    pub duration: Duration,
    /// The most that the requests of dead workers can have cost, in all rounds so far.
    pub lost: Charge,
}

/// How far a target has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// No round has asked for it.
    #[default]
    Omitted,
    /// A round has, and it has not begun.
    Queued,
    /// It has begun, and has not ended.
    Begun,
    /// It has an item.
    Ended(Status),
}

/// The summary of a target that is kept in memory.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Row {
    /// How far it has come.
    pub progress: Progress,
    /// Whether its run has ever had a journal.
    pub has_run: bool,
    /// Whether a round has asked for it since it last ended.
    pub is_due: bool,
    /// The verdict of its latest item.
    pub verdict: Option<Verdict>,
    usage: Usage,
    spend: Spend,
    /// The offset and the length of the latest item's line in the file.
    place: Option<(u64, usize)>,
}

/// The number of targets in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The targets that are running or are still to begin.
    pub due: usize,
    /// The due targets that are running.
    pub running: usize,
    /// Those that succeeded.
    pub completed: usize,
    /// Those that wait for an approval.
    pub waiting: usize,
    /// Those that ended in any other way.
    pub failed: usize,
}

/// The progress of a batch. Only its owner, the process that has locked the file, may add to it.
pub struct Book {
    path: PathBuf,
    file: File,
    length: u64,
    is_owned: bool,
    rows: Vec<Row>,
    round: Option<Round>,
    /// How `round` ended, once it has.
    ending: Option<Ending>,
    duration: Duration,
    lost: Charge,
}

impl Book {
    /// Opens the book of `order` in `folder`, and becomes its owner unless it has one.
    pub fn open(folder: &Path, order: &Order) -> Result<Self, Error> {
        let path = folder.join(FILE);
        Self::read(&path, order).map_err(|error| Error::file("read", &path, error))
    }

    /// Like [`Book::open`], but fails if it has an owner.
    pub fn own(folder: &Path, order: &Order) -> Result<Self, Error> {
        let start = Instant::now();
        // A process that only shows the batch also locks its book for a moment, so keep trying.
        while start.elapsed() < MAX_READER_TIME {
            if !Self::has_owner(folder)
                && let book = Self::open(folder, order)?
                && book.is_owned
            {
                return Ok(book);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::new(format!("another process is working on {}", order.batch)).help(
            "wait for it, or stop it; meanwhile a resume can only approve, reject, retry or skip",
        ))
    }

    /// Whether a process owns the book in `folder` just now.
    pub fn has_owner(folder: &Path) -> bool {
        File::open(folder.join(FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn read(path: &Path, order: &Order) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        let is_owned = match file.try_lock() {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(error)) => return Err(error),
        };
        let mut lines = BufReader::new(file.try_clone()?);
        let (path, rows) = (path.to_owned(), vec![Row::default(); order.targets.len()]);
        let (round, ending, duration, lost) = Default::default();
        let mut book =
            Self { path, file, length: 0, is_owned, rows, round, ending, duration, lost };
        let mut text = Vec::new();
        while lines.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            let line = serde_json::from_slice(&text).map_err(|error| {
                io::Error::other(format!("the line at byte {} is damaged: {error}", book.length))
            })?;
            book.fold(line, text.len());
            text.clear();
        }
        if is_owned && !text.is_empty() {
            // The last line is torn.
            book.file.set_len(book.length)?;
        }
        Ok(book)
    }

    fn fold(&mut self, line: Line<'_>, length: usize) {
        match line {
            Line::Round(round) => {
                for number in round.targets.iter() {
                    let Some(row) = self.rows.get_mut(number.index()) else { break };
                    row.is_due = true;
                    if row.progress == Progress::Omitted {
                        row.progress = Progress::Queued;
                    }
                }
                (self.round, self.ending) = (Some(round.into_owned()), None);
            }
            Line::Begun(number) => {
                if let Some(row) = self.rows.get_mut(number.index()) {
                    (row.progress, row.has_run) = (Progress::Begun, true);
                }
            }
            Line::Sent(number) => {
                if let Some(row) = self.rows.get_mut(number.index()) {
                    (row.progress, row.is_due) = (Progress::Begun, true);
                }
            }
            Line::Item(number, item) => {
                if let Some(row) = self.rows.get_mut(number.index()) {
                    *row = Row {
                        progress: Progress::Ended(item.status),
                        has_run: row.has_run || item.run.is_some(),
                        is_due: false,
                        verdict: (item.status != Status::Skipped).then(|| item.verdict()),
                        usage: item.usage,
                        spend: item.spend,
                        place: Some((self.length, length)),
                    };
                }
            }
            Line::Ending(ending) => {
                self.duration = self.duration.saturating_add(ending.duration);
                (self.ending, self.lost) = (Some(ending), ending.lost);
                for row in &mut self.rows {
                    row.is_due = false;
                }
            }
        }
        self.length += length as u64;
    }

    fn append(&mut self, line: Line<'_>) -> Result<(), Error> {
        let write = |mut file: &File| -> io::Result<usize> {
            let mut text = serde_json::to_vec(&line)?;
            text.push(b'\n');
            file.write_all(&text).map(|()| text.len())
        };
        let length = write(&self.file).map_err(|error| {
            let _ = self.file.set_len(self.length);
            Error::file("write", &self.path, error).help("free some space, then resume the batch")
        })?;
        self.fold(line, length);
        Ok(())
    }

    /// Whether this process may add to it. If not, another is working on the batch.
    pub fn is_owned(&self) -> bool {
        self.is_owned
    }

    /// Lets another process become the owner.
    pub fn release(&mut self) {
        let _ = self.file.unlock();
        self.is_owned = false;
    }

    /// Records that a round begins.
    pub fn begin(&mut self, round: &Round) -> Result<(), Error> {
        self.append(Line::Round(Cow::Borrowed(round)))
    }

    /// Records that a target's run has a journal.
    pub fn note_run(&mut self, number: TargetNumber) -> Result<(), Error> {
        self.append(Line::Begun(number))
    }

    /// Records that a target is offered to the workers.
    pub fn note_sent(&mut self, number: TargetNumber) -> Result<(), Error> {
        self.append(Line::Sent(number))
    }

    /// Records how a target ended.
    pub fn add(&mut self, number: TargetNumber, item: &Item) -> Result<(), Error> {
        self.append(Line::Item(number, Cow::Borrowed(item)))
    }

    /// Notes what [`Book::lost`] has grown to. It is recorded with the round's end.
    pub fn note_lost(&mut self, lost: Charge) {
        self.lost = Charge {
            tokens: self.lost.tokens.max(lost.tokens),
            cost: self.lost.cost.max(lost.cost),
        };
    }

    /// The most that the requests of dead workers can have cost. It counts against the budget.
    pub fn lost(&self) -> Charge {
        self.lost
    }

    /// Records that the round is over.
    pub fn end(&mut self, stop: Option<Stop>, duration: Duration) -> Result<(), Error> {
        self.append(Line::Ending(Ending { stop, duration, lost: self.lost }))
    }

    /// The row of a target. Panics unless `number` is one of the order's.
    pub fn row(&self, number: TargetNumber) -> &Row {
        &self.rows[number.index()]
    }

    /// One for each target, in order.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The latest item of a target, if it has one.
    pub fn item(&self, number: TargetNumber) -> Result<Option<Item>, Error> {
        let Some((start, length)) = self.row(number).place else { return Ok(None) };
        let mut text = vec![0; length];
        let line = self
            .file
            .read_exact_at(&mut text, start)
            .and_then(|()| Ok(serde_json::from_slice(&text)?));
        match line.map_err(|error| Error::file("read", &self.path, error))? {
            Line::Item(_, item) => Ok(Some(item.into_owned())),
            _ => Ok(None),
        }
    }

    /// The latest round.
    pub fn round(&self) -> Option<&Round> {
        self.round.as_ref()
    }

    /// How the latest round ended. Absent while it goes on, or if its process died.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// The time of all rounds that have ended.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// What the items have used, and what counts against the budget.
    pub fn totals(&self) -> (Usage, Spend) {
        let (mut usage, mut spend) = (Usage::default(), Spend { charge: self.lost, sessions: 0 });
        for row in &self.rows {
            usage += row.usage;
            spend += row.spend;
        }
        (usage, spend)
    }

    /// Counts the targets in each state. The book does not know how many are `running`.
    pub fn counts(&self, running: usize) -> Counts {
        let mut counts = Counts { running, ..Counts::default() };
        for row in &self.rows {
            match row.verdict {
                _ if row.is_due => counts.due += 1,
                None => {}
                Some(Verdict::Completed) => counts.completed += 1,
                Some(Verdict::Waiting) => counts.waiting += 1,
                Some(_) => counts.failed += 1,
            }
        }
        counts
    }
}
