//! The folder of runs. Each run has a copy of its plan, its journal, and at most one owner.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use zuno_schema::RunId;
use zuno_schema::event::{Event, Record, Target};
use zuno_schema::plan::{Sealed, Workflow};

use crate::journal::{self, Journal};
use crate::state::RunState;
use crate::{Refusal, files, load_plan};

const PLAN: &str = "plan.json";
const JOURNAL: &str = "journal.jsonl";
const LAST: &str = "last";

#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// A run as it is on disk.
pub struct StoredRun {
    pub plan: Sealed,
    pub state: RunState,
    pub records: Vec<Record>,
    /// Whether a process is working on it.
    pub live: bool,
}

impl StoredRun {
    /// The workflow that the run was started with, if any.
    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.state.started.target {
            Target::Workflow(name) => self.plan.workflows.get(name),
            Target::Agent | Target::Council(_) => None,
        }
    }
}

/// Sorts by time, and is short enough to type.
pub(crate) fn new_run_id() -> RunId {
    format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
        .into()
}

impl Store {
    /// `state_folder` is zuno's own, such as `~/.local/state/zuno`.
    pub fn new(state_folder: &Path) -> Self {
        Self { folder: state_folder.join("runs") }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn file(&self, run: &RunId, name: &str) -> PathBuf {
        self.folder.join(run.as_str()).join(name)
    }

    /// Every run, oldest first.
    pub fn list(&self) -> Result<Vec<RunId>, Refusal> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries.map_err(|error| Refusal::io("list the runs in", &self.folder, error))?
            }
        };
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut runs: Vec<RunId> =
            names.map(RunId::from).filter(|run| self.file(run, JOURNAL).exists()).collect();
        // An id tells only the second in which its run began.
        runs.sort_by_cached_key(|run| {
            (self.first_record(run).map(|record| record.time), run.clone())
        });
        Ok(runs)
    }

    fn first_record(&self, run: &RunId) -> Option<Record> {
        let file = files::open_regular(&self.file(run, JOURNAL)).ok()?;
        serde_json::from_str(
            &BufReader::new(file.take(journal::LONGEST_LINE)).lines().next()?.ok()?,
        )
        .ok()
    }

    /// The run that `name` means: an id, a unique prefix of one, or `last` in `workspace`.
    pub fn find(&self, name: &str, workspace: &Path) -> Result<RunId, Refusal> {
        if name == LAST {
            return self.last(workspace, |_| true)?.ok_or(Refusal::NoRunHere);
        }
        let mut runs = self.list()?;
        runs.retain(|run| run.starts_with(name));
        match runs.len() {
            0 => Err(Refusal::UnknownRun(name.to_owned())),
            1 => Ok(runs.remove(0)),
            count => Err(Refusal::AmbiguousRun { prefix: name.to_owned(), count }),
        }
    }

    /// Like `find`, but `last` prefers a run of the same target.
    pub fn find_to_reuse(
        &self,
        name: &str,
        workspace: &Path,
        target: &Target,
    ) -> Result<RunId, Refusal> {
        if name == LAST
            && let Some(run) = self.last(workspace, |other| other == target)?
        {
            return Ok(run);
        }
        self.find(name, workspace)
    }

    fn last(
        &self,
        workspace: &Path,
        fits: impl Fn(&Target) -> bool,
    ) -> Result<Option<RunId>, Refusal> {
        Ok(self.list()?.into_iter().rfind(|run| match self.first_record(run).map(|it| it.event) {
            Some(Event::RunStarted(it)) => {
                Path::new(&it.workspace) == workspace && fits(&it.target)
            }
            _ => false,
        }))
    }

    pub fn state(&self, run: &RunId) -> Result<RunState, Refusal> {
        Ok(journal::replay(&self.file(run, JOURNAL), drop)?.0)
    }

    pub fn read(&self, run: &RunId) -> Result<StoredRun, Refusal> {
        let live = self.is_live(run);
        let mut records = Vec::new();
        let (state, _) = journal::replay(&self.file(run, JOURNAL), |record| records.push(record))?;
        Ok(StoredRun { plan: self.plan(run, &state)?, state, records, live })
    }

    fn plan(&self, run: &RunId, state: &RunState) -> Result<Sealed, Refusal> {
        load_plan(&self.file(run, PLAN), Some(state.started.digest.as_str()))
    }

    pub fn is_live(&self, run: &RunId) -> bool {
        let file = files::open_regular(&self.file(run, JOURNAL));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn last_written(&self, run: &RunId) -> Option<Timestamp> {
        self.file(run, JOURNAL).metadata().ok()?.modified().ok()?.try_into().ok()
    }

    pub fn remove(&self, run: &RunId) -> Result<(), Refusal> {
        let _owned = self.lock(run, OpenOptions::new().append(true))?;
        let folder = self.folder.join(run.as_str());
        fs::remove_dir_all(&folder).map_err(|error| Refusal::io("remove", &folder, error))
    }

    /// The lock goes with the process, however that ends.
    fn lock(&self, run: &RunId, options: &OpenOptions) -> Result<File, Refusal> {
        let path = self.file(run, JOURNAL);
        let file =
            options.open(&path).map_err(|error| Refusal::io("open the journal", &path, error))?;
        // `is_live` holds the lock for an instant, which must not look like an owner.
        for _ in 0..5 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => {
                    return Err(Refusal::io("lock the journal", &path, error));
                }
            }
        }
        Err(Refusal::Owned(run.clone()))
    }

    pub(crate) fn create(&self, run: &RunId, plan_text: &str) -> Result<Journal, Refusal> {
        let folder = self.folder.join(run.as_str());
        let failed = |error| Refusal::StateFolder { path: folder.clone(), source: error };
        let mut private = OpenOptions::new();
        private.append(true).create_new(true).mode(0o600);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
        let mut plan = private.open(self.file(run, PLAN)).map_err(failed)?;
        plan.write_all(plan_text.as_bytes()).and_then(|()| plan.sync_data()).map_err(failed)?;
        Journal::new(self.lock(run, &private)?, self.file(run, JOURNAL), 0).map_err(failed)
    }

    /// Becomes the run's owner.
    pub(crate) fn reopen(&self, run: &RunId) -> Result<(Sealed, RunState, Journal), Refusal> {
        let path = self.file(run, JOURNAL);
        files::open_regular(&path)
            .map_err(|error| Refusal::io("open the journal", &path, error))?;
        let file = self.lock(run, OpenOptions::new().append(true))?;
        let (state, whole_bytes) = journal::replay(&path, drop)?;
        let plan = self.plan(run, &state)?;
        let journal = Journal::new(file, path.clone(), whole_bytes);
        Ok((plan, state, journal.map_err(|error| Refusal::io("write the journal", &path, error))?))
    }
}
