//! One attempt at one target: claim its run, restore it, go on with it, and store how it ended.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use zuno_batch::{
    Decisions, Definition, Error, Item, Job, Problem, Round, Shelf, Verdict, is_batch_name,
};
use zuno_executor::journal::JournalStore;
use zuno_executor::{Engine, Environment, SavedRun, Store};
use zuno_schema::event::FailureKind;

use super::lessee::{Lessee, Queues};
use super::location::Location;
use super::packer::Packer;
use super::scratch::{Folders, Scratch};
use super::upload::{OVERTAKEN, UploadError, Uploader, Uploading};
use crate::log;
use crate::store::{Bucket, Created, DefinitionError, Part, Segments, StoredRun};
use crate::workflow::{Assignment, AttemptEnd, BatchHandle, Holder, Place, Trouble};

/// How many batches a worker keeps in memory.
const MAX_BATCHES: usize = 8;

#[derive(Clone)]
pub(crate) struct Options {
    pub jobs: usize,
    /// The digests of the plans that may run. If it is empty, any plan may.
    pub digests: Vec<String>,
    /// Overrides the store that a batch names.
    pub store: Option<String>,
    pub task_queue: String,
    pub grace: Duration,
}

/// What the attempts on one worker share.
pub(super) struct Attempts {
    options: Options,
    scratch: Scratch,
    /// The latest first.
    batches: Mutex<VecDeque<Arc<Batch>>>,
}

/// A batch whose plan has been verified.
struct Batch {
    bucket: Bucket,
    definition: Definition,
    queues: Arc<Queues>,
}

/// Why an attempt has no result: a `Trouble` for Temporal's history, and the details for the log.
struct Lost(Trouble, Error);

impl Lost {
    fn new(trouble: Trouble) -> Self {
        Self(trouble, Error::new(trouble.message()))
    }
}

impl From<Error> for Lost {
    fn from(error: Error) -> Self {
        Self(Trouble::Storage, error)
    }
}

impl From<UploadError> for Lost {
    fn from(fault: UploadError) -> Self {
        match fault {
            UploadError::Overtaken => Self(Trouble::Stopped, Error::new(OVERTAKEN)),
            UploadError::Storage(error) => error.into(),
        }
    }
}

impl Attempts {
    pub(super) fn new(options: Options) -> Result<Self, Error> {
        let help = "set `ZUNO_STATE_DIR` to a folder that can be written";
        let folder = Environment::of_process()
            .state_folder()
            .and_then(|folder| std::path::absolute(folder).ok());
        let folder = folder.ok_or_else(|| Error::new("there is no folder for runs").help(help))?;
        let scratch = Scratch::new(&Shelf::new(&folder));
        let scratch =
            scratch.map_err(|error| Error::file("write to", &folder, error).help(help))?;
        Ok(Self { options, scratch, batches: Mutex::default() })
    }

    pub(super) async fn attempt(
        &self,
        assignment: &Assignment,
        handle: BatchHandle,
        interrupt: CancellationToken,
    ) -> AttemptEnd {
        let Assignment { place, holder } = assignment;
        let name = format!("{}, target {}", place.batch, holder.target);
        log::line(&format!("{name}: attempt {} begins", holder.attempt));
        let folders = self.scratch.for_attempt();
        let work = async {
            let batch = self.batch(place).await?;
            let round = batch
                .bucket
                .round(holder.round)
                .await?
                .filter(|round| round.targets.contains(holder.target));
            let is_listed = holder.target.index() < batch.definition.order.targets.len();
            let (Some(round), true) = (round, is_listed) else {
                return Err(Error::new("the store has no such round or target").into());
            };
            let (holder, handle, folders) = (*holder, Arc::new(handle), &folders);
            Attempt { batch: &batch, round: &round, holder, handle, folders, interrupt }.run().await
        };
        let ended: Result<Item, Lost> = work.await;
        block_in_place(|| drop(folders));
        match ended {
            Ok(item) => {
                // An error from before the run began is often this machine's fault, and holds no
                // model output, so it is logged.
                let cause = match &item.error {
                    Some(problem) if problem.kind.is_none() => format!(": {}", problem.message),
                    _ => String::new(),
                };
                log::line(&format!("{name}: {}{cause}", item.status));
                AttemptEnd::Done(item.verdict())
            }
            Err(Lost(trouble, error)) => {
                log::line(&format!("{name}: given up: {error}"));
                AttemptEnd::Lost(trouble)
            }
        }
    }

    async fn batch(
        &self,
        Place { batch: id, store, digest, .. }: &Place,
    ) -> Result<Arc<Batch>, Lost> {
        let allowed = &self.options.digests;
        if !allowed.is_empty() && !allowed.iter().any(|own| own == digest.as_str()) {
            return Err(Lost(
                Trouble::NotAllowed,
                Error::new(format!("the plan {digest} is not among `--digest`")),
            ));
        }
        if !is_batch_name(id) {
            return Err(Lost::new(Trouble::Altered));
        }
        let mut batches = self.batches.lock().await;
        let batch = match batches.iter().position(|batch| batch.definition.order.batch == *id) {
            Some(position) => batches[position].clone(),
            None => {
                let bucket = Bucket::open(self.options.store.as_ref().unwrap_or(store), id)?;
                let definition = bucket.definition().await.map_err(|error| match error {
                    DefinitionError::Unreadable(error) => Lost(Trouble::Storage, error),
                    DefinitionError::Altered(error) => Lost(Trouble::Altered, error),
                })?;
                let batch = Arc::new(Batch {
                    queues: Queues::new(&definition.plan).into(),
                    bucket,
                    definition,
                });
                batches.push_front(batch.clone());
                batches.truncate(MAX_BATCHES);
                batch
            }
        };
        if batch.definition.plan.digest() != digest {
            batches.retain(|other| !Arc::ptr_eq(other, &batch));
            return Err(Lost::new(Trouble::Altered));
        }
        Ok(batch)
    }
}

struct Attempt<'a> {
    batch: &'a Batch,
    round: &'a Round,
    holder: Holder,
    handle: Arc<BatchHandle>,
    folders: &'a Folders,
    interrupt: CancellationToken,
}

impl Attempt<'_> {
    async fn run(&self) -> Result<Item, Lost> {
        let job = Job::new(&self.batch.definition, self.round, self.holder.target);
        let (local, run) = (Store::new(&self.folders.state), job.run_id());
        let (segments, stored) = self.claim(&local.location(&run, "")).await?;
        let uploader = Arc::new(Uploader::new(segments, self.interrupt.clone()));
        let has_journal = stored.worked_in.is_some();
        let earlier =
            if has_journal { block_in_place(|| local.load(&run)).map(Some) } else { Ok(None) };
        let mut item = match earlier {
            Err(refusal) => Item::of_problem(refusal.into(), None),
            Ok(earlier) => {
                let ended = self.work(&job, local, &uploader, &stored, earlier.as_ref()).await;
                ended.unwrap_or_else(|problem| {
                    Item::of_problem(problem, earlier.as_ref().map(|saved| &saved.state))
                })
            }
        };
        if let Some(problem) = item.error.as_mut().filter(|problem| problem.is_common) {
            problem.message = format!("on a worker, {}", problem.message);
        }
        uploader.add(Part::Item(item.clone().into()));
        block_in_place(|| uploader.flush())?;
        match &item.error {
            // Either the batch was cancelled, or another worker is to go on.
            Some(_) if item.verdict() == Verdict::Cancelled => Err(Lost::new(Trouble::Stopped)),
            Some(Problem { kind: Some(FailureKind::Journal), message, .. }) => {
                Err(Error::new(message).into())
            }
            _ => Ok(item),
        }
    }

    /// Reads the run into `folder`, and becomes its owner.
    async fn claim(&self, folder: &Path) -> Result<(Segments, StoredRun), Lost> {
        let (mut segments, mut stored) =
            (Segments::new(self.batch.bucket.clone(), self.holder.target), StoredRun::default());
        // The owner before may still be writing.
        while !self.interrupt.is_cancelled() {
            segments.read(&self.batch.definition, &mut stored, folder).await?;
            if stored.claim >= Some(self.holder) {
                return Err(UploadError::Overtaken.into());
            }
            if segments.write(vec![Part::Claim(self.holder)]).await? == Created::Now {
                return Ok((segments, stored));
            }
        }
        Err(Lost::new(Trouble::Stopped))
    }

    async fn work(
        &self,
        job: &Job<'_>,
        local: Store,
        uploader: &Arc<Uploader>,
        stored: &StoredRun,
        earlier: Option<&SavedRun>,
    ) -> Result<Item, Problem> {
        let is_takeover = stored.worked_in == Some(self.round.number);
        if is_takeover
            && let Some(SavedRun { state, .. }) = earlier
            && let item = Item::of_run(state)
            && state.finished.is_some()
            && item.verdict() != Verdict::Cancelled
        {
            // The run had finished, and its worker died before reporting that to Temporal.
            return Ok(item);
        }
        let run = job.run_id();
        let pinned = if earlier.is_some() { stored.commit.as_ref() } else { None };
        let found =
            self.interrupt.run_until_cancelled(job.workspace(&self.folders.clones, pinned)).await;
        let (workspace, clone) = found.ok_or_else(Problem::interrupted)??;
        let (plan, folder) = (self.batch.definition.plan.clone(), local.location(&run, ""));
        let location = Location { plan, run: folder, workspace: workspace.clone(), clone };
        if let Some(saved) = earlier {
            block_in_place(|| location.restore(saved, stored))?;
            local
                .relocate(&run, &workspace)
                .map_err(|error| Problem::new(format!("cannot move its run: {error}")))?;
        } else if let Some(commit) = &location.clone {
            uploader.add(Part::Commit(commit.clone()));
        }
        uploader.pack_with(Packer::new(location, earlier));

        let store = Uploading { local, uploader: uploader.clone() };
        let engine =
            Engine::new(Environment::of_process(), store).interrupt(self.interrupt.clone());
        let lessee = Arc::new(self.lessee(uploader));
        let ended = match earlier {
            None => job.start(engine, lessee.clone(), workspace, None, |_| {}).await,
            Some(SavedRun { state, .. }) => {
                // An earlier attempt has used the round's decisions. Applying a `--retry` again
                // would repeat its call in every attempt.
                let decisions =
                    if is_takeover { &Decisions::default() } else { &self.round.decisions };
                job.resume(engine, lessee.clone(), state, decisions, |_| {}).await
            }
        };
        lessee.tasks.close();
        lessee.tasks.wait().await;
        Ok(ended.item)
    }

    fn lessee(&self, uploader: &Arc<Uploader>) -> Lessee {
        Lessee {
            batch: self.handle.clone(),
            holder: self.holder,
            budget: self.round.settings.budget,
            queues: self.batch.queues.clone(),
            uploader: uploader.clone(),
            interrupt: self.interrupt.clone(),
            runtime: Handle::current(),
            tasks: TaskTracker::new(),
            serial: Arc::default(),
        }
    }
}
