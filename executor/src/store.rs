//! The folder of runs. Each run has a folder of its own there, and at most one owner.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use zuno_schema::RunId;
use zuno_schema::event::{Event, Record, Target};
use zuno_schema::json::Object;
use zuno_schema::plan::{Plan, Sealed, Workflow};
use zuno_tools::files::create_private_folder;
use zuno_tools::{checkpoint, files};

use crate::journal::{self, Detail, JOURNAL_FILE, Journal, JournalStore};
use crate::refusal::Refusal;
use crate::state::RunState;

/// The name for the latest run in a workspace.
const LAST: &str = "last";

/// Keeps runs in a folder on this machine, where only their user can read them.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// A run as it is on disk.
#[non_exhaustive]
pub struct SavedRun {
    /// The plan in force.
    pub plan: Sealed,
    /// What its records add up to.
    pub state: RunState,
    /// Its journal.
    pub records: Vec<Arc<Record>>,
    /// Whether a process is working on it.
    pub live: bool,
}

impl SavedRun {
    /// The workflow that the run was started with, if any.
    pub fn workflow(&self) -> Option<&Workflow> {
        target_workflow(&self.plan, &self.state)
    }
}

pub(crate) fn target_workflow<'a>(plan: &'a Plan, state: &RunState) -> Option<&'a Workflow> {
    match &state.started.target {
        Target::Workflow(name) => plan.workflows.get(name),
        Target::Agent | Target::Council(_) => None,
    }
}

impl Store {
    /// `state_folder` is zuno's own, such as `~/.local/state/zuno`.
    pub fn new(state_folder: &Path) -> Self {
        Self { folder: state_folder.join("runs") }
    }

    /// Every run in no order, with what the file system says of its journal. No journal is opened.
    pub fn journals(&self) -> Result<Vec<(RunId, Metadata)>, Refusal> {
        let entries = match fs::read_dir(&self.folder) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(Refusal::io("list the runs in", &self.folder, error)),
        };
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let with_journal = |run: RunId| {
            let metadata = self.location(&run, JOURNAL_FILE).metadata().ok()?;
            Some((run, metadata))
        };
        Ok(names.map(RunId::from).filter_map(with_journal).collect())
    }

    /// Every run, oldest first.
    pub fn list(&self) -> Result<Vec<RunId>, Refusal> {
        let mut runs = Vec::from_iter(self.journals()?.into_iter().map(|(run, _)| run));
        // Ids have only the second in which a run began, so sort by the time of the first record.
        runs.sort_by_cached_key(|run| {
            (journal::first_record(self, run).map(|record| record.time), run.clone())
        });
        Ok(runs)
    }

    /// The run that `name` means: an id, a unique prefix of one, or `last` in `workspace`.
    pub fn find(&self, name: &str, workspace: &Path) -> Result<RunId, Refusal> {
        if name == LAST {
            return self.last(workspace, None)?.ok_or(Refusal::NoRunHere);
        }
        let mut runs = Vec::from_iter(self.journals()?.into_iter().map(|(run, _)| run));
        runs.retain(|run| run.starts_with(name));
        match runs.len() {
            0 => Err(Refusal::UnknownRun(name.to_owned())),
            1 => Ok(runs.remove(0)),
            count => Err(Refusal::AmbiguousRun { prefix: name.to_owned(), count }),
        }
    }

    /// Like [`Store::find`], but `last` prefers a run of the same target.
    pub fn find_to_reuse(
        &self,
        name: &str,
        workspace: &Path,
        target: &Target,
    ) -> Result<RunId, Refusal> {
        if name == LAST
            && let Some(run) = self.last(workspace, Some(target))?
        {
            return Ok(run);
        }
        self.find(name, workspace)
    }

    fn last(&self, workspace: &Path, target: Option<&Target>) -> Result<Option<RunId>, Refusal> {
        let fits = |run: &RunId| match journal::first_record(self, run).map(|record| record.event) {
            Some(Event::RunStarted(started)) => {
                Path::new(&started.workspace) == workspace
                    && target.is_none_or(|target| *target == started.target)
            }
            _ => false,
        };
        Ok(self.list()?.into_iter().rfind(fits))
    }

    /// How a run stands, for a listing. Large texts and outputs stay on disk, and the start of each
    /// stands in for it.
    pub fn outline(&self, run: &RunId) -> Result<RunState, Refusal> {
        Ok(self.outline_with_records(run)?.0)
    }

    /// The same outline, and the records that it was made from.
    pub fn outline_with_records(
        &self,
        run: &RunId,
    ) -> Result<(RunState, Vec<Arc<Record>>), Refusal> {
        let replayed = journal::replay(self, run, Detail::Outline)?;
        Ok((replayed.state, replayed.records))
    }

    /// The plan that a run began with, and its workspace. The rest of its journal is not read.
    pub fn plan(&self, run: &RunId) -> Result<(Sealed, PathBuf), Refusal> {
        let first = journal::first_record(self, run).map(|record| record.event);
        let Some(Event::RunStarted(started)) = first else {
            return Err(Refusal::NeverStarted(self.location(run, JOURNAL_FILE)));
        };
        let plan = journal::read_plan_with_digest(self, run, &started.digest, &started.digest)?;
        Ok((Sealed::clone(&plan), started.workspace.into()))
    }

    /// A whole run.
    pub fn load(&self, run: &RunId) -> Result<SavedRun, Refusal> {
        let live = self.is_live(run);
        let replayed = journal::replay(self, run, Detail::Whole)?;
        let plan = Sealed::clone(&*journal::read_plan(self, run, &replayed.state)?);
        Ok(SavedRun { plan, state: replayed.state, records: replayed.records, live })
    }

    /// Whether a process owns the run.
    pub fn is_live(&self, run: &RunId) -> bool {
        let file = files::open_regular(&self.location(run, JOURNAL_FILE));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// When the run's journal last changed.
    pub fn last_written(&self, run: &RunId) -> Option<Timestamp> {
        modified(&self.location(run, JOURNAL_FILE))
    }

    /// Makes `workspace` that of a run which has come from another machine, and which has no owner.
    /// Returns its new journal.
    pub fn relocate(&self, run: &RunId, workspace: &Path) -> io::Result<Vec<u8>> {
        let path = self.location(run, JOURNAL_FILE);
        let journal = fs::read(&path)?;
        let first_line = journal.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let mut started: Object = serde_json::from_slice(first_line)?;
        let here = Value::from(workspace.to_string_lossy());
        let earlier = started.insert("workspace".to_owned(), here.clone()).unwrap_or_default();
        if earlier == here {
            return Ok(journal);
        }
        started.entry("imported_from").or_insert(earlier);
        let moved = format!("{}\n", Value::from(started));
        let moved = [moved.as_bytes(), &journal[first_line.len()..]].concat();
        files::write_atomically(&path, &moved)?;
        Ok(moved)
    }

    /// Removes a run, unless it is live.
    pub fn remove(&self, run: &RunId) -> Result<(), Refusal> {
        let owned = self.lock(run, OpenOptions::new().append(true))?;
        files::remove_tree(&owned.folder)
            .map_err(|error| Refusal::io("remove", &owned.folder, error))
    }

    /// Removes the checkouts of runs that were killed before they had a journal, unless their folders
    /// are newer than `cutoff`. Returns how many there were.
    pub fn remove_unstarted(&self, cutoff: Timestamp) -> usize {
        let folders =
            self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_unstarted = |folder: &PathBuf| {
            folder.join(checkpoint::FOLDER).exists()
                && !folder.join(JOURNAL_FILE).exists()
                && modified(folder).is_some_and(|time| time <= cutoff)
        };
        folders.filter(is_unstarted).filter(|folder| files::remove_tree(folder).is_ok()).count()
    }

    /// Opens and locks the run's journal. The system releases the lock when the process ends.
    fn lock(&self, run: &RunId, options: &OpenOptions) -> Result<OwnedRun, Refusal> {
        let path = self.location(run, JOURNAL_FILE);
        let file =
            options.open(&path).map_err(|error| Refusal::io("open the journal", &path, error))?;
        // `is_live` holds the lock for an instant, which must not look like an owner.
        for _ in 0..5 {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(OwnedRun {
                        journal: file,
                        folder: self.folder.join(run.as_str()),
                        has_synced: AtomicBool::new(false),
                    });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => {
                    return Err(Refusal::io("lock the journal", &path, error));
                }
            }
        }
        Err(Refusal::Owned(run.clone()))
    }
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

impl JournalStore for Store {
    fn create(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        let folder = self.folder.join(run.as_str());
        if let Err(source) = create_private_folder(&folder) {
            return Err(Refusal::StateFolder { path: folder, source });
        }
        Ok(Box::new(self.lock(run, OpenOptions::new().append(true).create_new(true).mode(0o600))?))
    }

    fn take_over(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        // Opening a pipe for writing would block.
        let path = self.location(run, JOURNAL_FILE);
        files::open_regular(&path)
            .map_err(|error| Refusal::io("open the journal", &path, error))?;
        Ok(Box::new(self.lock(run, OpenOptions::new().append(true))?))
    }

    fn open(&self, run: &RunId, name: &str) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(files::open_regular(&self.location(run, name))?))
    }

    fn location(&self, run: &RunId, name: &str) -> PathBuf {
        self.folder.join(run.as_str()).join(name)
    }

    fn local_folder(&self) -> Option<&Path> {
        Some(&self.folder)
    }
}

/// A run whose journal is locked and open for appending.
struct OwnedRun {
    journal: File,
    folder: PathBuf,
    has_synced: AtomicBool,
}

impl OwnedRun {
    /// Makes the names of the run's files survive a loss of power.
    fn sync_folder(&self) -> io::Result<()> {
        File::open(&self.folder)?.sync_all()
    }
}

impl Journal for OwnedRun {
    fn append(&self, lines: &[u8]) -> io::Result<()> {
        (&self.journal).write_all(lines)
    }

    fn sync(&self) -> io::Result<()> {
        if !self.has_synced.swap(true, Ordering::Relaxed) {
            self.sync_folder()?;
        }
        self.journal.sync_data()
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.journal.set_len(length)
    }

    fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        // A file of this name may be there already, and must never be seen half written.
        let draft = self.folder.join(format!("{name}.draft"));
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(draft, self.folder.join(name))?;
        // A new run has no line yet that could refer to the file, and its first sync covers it.
        if self.journal.metadata()?.len() == 0 { Ok(()) } else { self.sync_folder() }
    }
}
