//! The two files of the ledger. Each has a JSON line for a run, and may have older ones too.
//!
//! The index only repeats what journals say, so a line that is lost, damaged or outdated is made
//! again, and it needs no lock. The spend of removed runs is nowhere else, so its file is only ever
//! appended to, and is synced before a run goes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use serde::{Deserialize, Serialize};
use zuno_executor::journal::{JOURNAL_FILE, JournalStore};
use zuno_executor::state::RunState;
use zuno_executor::{Refusal, Store};
use zuno_schema::RunId;
use zuno_schema::event::{Event, FailureKind, Record};
use zuno_tools::files::create_private_folder;

use super::brief::Brief;
use super::spend::{Spend, Tally, unite};

const INDEX: &str = "index.jsonl";
const REMOVED: &str = "spend.jsonl";

/// Tells whether a journal has changed.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn new(journal: &Metadata) -> Self {
        Self { bytes: journal.len(), modified: (journal.mtime(), journal.mtime_nsec()) }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    journal: Stamp,
    /// Boxed, since a listing moves each entry several times.
    pub brief: Box<Brief>,
    spend: Vec<Spend>,
    #[serde(skip)]
    pub is_live: bool,
}

impl Entry {
    fn new(journal: &Metadata, state: &RunState, tally: Tally, is_live: bool) -> Self {
        let (journal, brief) = (Stamp::new(journal), Box::new(Brief::new(state)));
        Self { journal, brief, spend: tally.finish(), is_live }
    }

    fn into_account(self) -> Account {
        Account { run: self.brief.run, workspace: self.brief.workspace, spend: self.spend }
    }
}

/// All that is kept of a removed run. It holds nothing of a prompt or an output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    run: RunId,
    pub(super) workspace: String,
    pub(super) spend: Vec<Spend>,
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Newest first.
    pub runs: Vec<Entry>,
    /// Why the other runs cannot be read.
    pub faults: Vec<(RunId, Refusal)>,
    /// The index's last entries for runs that are gone or cannot be read.
    former: Vec<Entry>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} `{}`: {source}", path.display())]
pub(crate) struct FileError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

#[derive(Clone)]
pub(crate) struct Ledger {
    folder: PathBuf,
    store: Store,
}

impl Ledger {
    pub(crate) fn new(state_folder: &Path) -> Self {
        Self { folder: state_folder.join("ledger"), store: Store::new(state_folder) }
    }

    /// Notes a run that has just ended here, so that its journal need never be read for a listing.
    pub(crate) fn note(&self, state: &RunState, tally: Tally) {
        let run = &state.started.run;
        let failure = state.outcome.as_ref().and_then(|outcome| outcome.error.as_ref());
        // A journal that could not be written says less than the state does.
        if failure.is_none_or(|failure| failure.kind != FailureKind::Journal)
            && let Ok(journal) = self.store.location(run, JOURNAL_FILE).metadata()
            && !self.store.is_live(run)
        {
            let _ = self.append(INDEX, [Entry::new(&journal, state, tally, false)]);
        }
    }

    pub(crate) fn list(&self) -> Result<Listing, Refusal> {
        // Listing the journals takes about as long as reading the index, so both run at once.
        let (mut known, journals) = thread::scope(|scope| {
            let journals = thread::Builder::new().spawn_scoped(scope, || self.store.journals());
            let known = self.index();
            let journals = journals.map_err(Refusal::Thread)?.join();
            Ok::<_, Refusal>((known, journals.unwrap_or_else(|panic| resume_unwind(panic))?))
        })?;
        let (mut listing, mut fresh) = (Listing::default(), Vec::new());
        for (run, journal) in journals {
            match known.remove(&run) {
                Some(mut entry) if entry.journal == Stamp::new(&journal) => {
                    entry.is_live = !entry.brief.is_finished && self.store.is_live(&run);
                    listing.runs.push(entry);
                }
                outdated => match self.read(&run, &journal) {
                    Ok(entry) => fresh.push(entry),
                    Err(fault) => {
                        listing.faults.push((run, fault));
                        listing.former.extend(outdated);
                    }
                },
            }
        }
        let _ = self.append(INDEX, fresh.iter().filter(|entry| !entry.is_live));
        listing.runs.extend(fresh);
        listing
            .runs
            .sort_by_cached_key(|entry| Reverse((entry.brief.started, entry.brief.run.clone())));
        listing.former.extend(known.into_values());
        Ok(listing)
    }

    /// The latest line of each run.
    fn index(&self) -> HashMap<RunId, Entry> {
        let Ok(file) = File::open(self.folder.join(INDEX)) else { return HashMap::new() };
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let entries = lines.filter_map(|line| serde_json::from_slice::<Entry>(&line).ok());
        entries.map(|entry| (entry.brief.run.clone(), entry)).collect()
    }

    fn read(&self, run: &RunId, journal: &Metadata) -> Result<Entry, Refusal> {
        let (is_live, mut tally) = (self.store.is_live(run), Tally::default());
        let (state, records) = self.store.outline_with_records(run)?;
        for record in &records {
            tally.add(record);
        }
        let mut entry = Entry::new(journal, &state, tally, is_live);
        // A folder that was copied or renamed is a run of its own.
        entry.brief.run = run.clone();
        Ok(entry)
    }

    /// The spend in those lines of a damaged journal that can still be read.
    fn salvage(&self, run: &RunId) -> Option<Account> {
        let journal = BufReader::new(self.store.open(run, JOURNAL_FILE).ok()?);
        let (mut tally, mut workspace) = (Tally::default(), String::new());
        for line in journal.split(b'\n').map_while(Result::ok) {
            let Ok(record) = serde_json::from_slice::<Record>(&line) else { continue };
            tally.add(&record);
            if let Event::RunStarted(started) = record.event {
                workspace = started.workspace;
            }
        }
        Some(Account { run: run.clone(), workspace, spend: tally.finish() })
    }

    /// One for each run that is here or ever was. A line that cannot be read is told to `warn`.
    pub(crate) fn accounts(
        &self,
        listing: Listing,
        mut warn: impl FnMut(&str),
    ) -> Result<Vec<Account>, FileError> {
        let path = self.folder.join(REMOVED);
        let removed = match fs::read(&path) {
            Ok(removed) => removed,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(source) => return Err(FileError { action: "read", path, source }),
        };
        let mut all = Vec::new();
        for (number, line) in (1..).zip(removed.split(|byte| *byte == b'\n')) {
            if line.trim_ascii().is_empty() {
                continue;
            }
            match serde_json::from_slice::<Account>(line) {
                Ok(account) => all.push(account),
                Err(_) => warn(&format!(
                    "line {number} of `{}` is damaged, so a removed run may not be counted",
                    path.display()
                )),
            }
        }
        all.extend(listing.faults.iter().filter_map(|(run, _)| self.salvage(run)));
        all.extend(listing.former.into_iter().chain(listing.runs).map(Entry::into_account));
        let mut united = BTreeMap::<RunId, Account>::new();
        for account in all {
            match united.get_mut(&account.run) {
                Some(known) => unite(&mut known.spend, account.spend),
                None => _ = united.insert(account.run.clone(), account),
            }
        }
        Ok(united.into_values().collect())
    }

    /// Keeps the spend of the runs that `will_go`, and of those that are gone already, and forgets
    /// all else of them.
    pub(crate) fn retire(
        &self,
        listing: Listing,
        will_go: impl Fn(&RunId) -> bool,
    ) -> Result<(), FileError> {
        let (going, staying): (Vec<_>, Vec<_>) =
            listing.runs.into_iter().partition(|entry| will_go(&entry.brief.run));
        let damaged = listing.faults.iter().filter(|(run, _)| will_go(run));
        let accounts = (listing.former.into_iter().chain(going).map(Entry::into_account))
            .chain(damaged.filter_map(|(run, _)| self.salvage(run)));
        let kept = self.append(REMOVED, accounts.filter(|account| !account.spend.is_empty()));
        let synced = kept.and_then(|file| match file {
            Some(file) => self.sync(&file),
            None => Ok(()),
        });
        let path = self.folder.join(REMOVED);
        synced.map_err(|source| FileError { action: "write", path, source })?;
        let _ = fs::remove_file(self.folder.join(INDEX));
        let _ = self.append(INDEX, staying);
        Ok(())
    }

    /// Syncs `file` and the two folders above it, since it and the ledger's folder may be new.
    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data()?;
        self.folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Returns the file, if there was anything to add.
    fn append(
        &self,
        name: &str,
        lines: impl IntoIterator<Item = impl Serialize>,
    ) -> io::Result<Option<File>> {
        let mut bytes = Vec::new();
        for line in lines {
            // The break comes first, so that a line that was torn does not spoil this one.
            bytes.push(b'\n');
            serde_json::to_writer(&mut bytes, &line)?;
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        create_private_folder(&self.folder)?;
        let mut file =
            File::options().append(true).create(true).mode(0o600).open(self.folder.join(name))?;
        file.write_all(&bytes)?;
        Ok(Some(file))
    }
}
