//! Keeps this machine's book of a batch in step with Temporal and the store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use zuno_batch::{
    Book, Definition, Error, Item, Notice, Progress, Queued, Remote, Request, Round, RoundNumber,
    Shelf, Taken, TargetNumber, next_round,
};
use zuno_schema::BatchId;
use zuno_schema::event::Status;

use super::mirror::{copy_run, has_begun};
use super::notices::{tell, warn};
use super::server::{Delay, Found, Server};
use crate::store::{Bucket, Created};
use crate::workflow::{NewRound, Snapshot, check_joins};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Queries fail for this long while a workflow moves from a dead worker to another.
const MAX_QUIET_DELAY: Duration = Duration::from_secs(14);
const PARALLEL_COPIES: usize = 16;

pub(super) struct Submitter {
    state_folder: PathBuf,
    definition: Definition,
    remote: Remote,
    bucket: Bucket,
    book: Book,
    server: Server,
    cancel: CancellationToken,
    has_cancelled: bool,
    /// The targets that `zuno` has been told are running. `None` until it is told that the round
    /// began.
    announced: Option<HashSet<TargetNumber>>,
}

/// Adds the rounds that `book` lacks, which other machines have begun, up to the `last` if given.
pub(super) async fn read_rounds(
    bucket: &Bucket,
    book: &mut Book,
    last: Option<RoundNumber>,
) -> Result<(), Error> {
    while last.is_none_or(|last| latest_round(book) < last)
        && let Some(round) = bucket.round(latest_round(book).next()).await?
    {
        book.begin(&round)?;
    }
    Ok(())
}

pub(super) fn not_on_temporal(batch: &BatchId) -> Error {
    Error::new(format!("{batch} is not on Temporal"))
}

fn latest_round(book: &Book) -> RoundNumber {
    book.round().map(|round| round.number).unwrap_or_default()
}

impl Submitter {
    pub(super) async fn open(
        state_folder: &Path,
        batch: &BatchId,
        cancel: CancellationToken,
    ) -> Result<Self, Error> {
        let shelf = Shelf::new(state_folder);
        let definition = shelf.load(batch)?;
        let remote = definition.order.remote.clone().ok_or_else(|| not_on_temporal(batch))?;
        Ok(Self {
            state_folder: state_folder.to_owned(),
            bucket: Bucket::open(remote.mount.as_ref().unwrap_or(&remote.store), batch)?,
            book: Book::own(&shelf.folder(batch), &definition.order)?,
            server: Server::connect(batch).await?,
            definition,
            remote,
            cancel,
            has_cancelled: false,
            announced: None,
        })
    }

    pub(super) async fn run(mut self, request: &Request, detach: bool) -> Result<(), Error> {
        if self.book.round().is_none() {
            self.bucket.put_definition(&self.definition).await?;
            self.add_round(request, &Snapshot::default(), |_| true).await?;
        } else {
            self.resume(request).await?;
        }
        tell(&Notice::Began(
            self.book.round().map(|round| round.settings.budget).unwrap_or_default(),
        ));
        self.announced = Some(HashSet::new());
        if detach {
            return Ok(());
        }
        let folder = Shelf::new(&self.state_folder).folder(&self.definition.order.batch);
        loop {
            let snapshot = self.look().await.into_snapshot();
            self.take_in(&snapshot).await?;
            if snapshot.schedule.is_over() {
                return self.book.end(snapshot.schedule.stopped(), snapshot.duration);
            }
            if let Some(taken) = Taken::next(&folder) {
                let added = self.add_round(&taken.request, &snapshot, |_| true).await;
                taken.answer(added);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn resume(&mut self, request: &Request) -> Result<(), Error> {
        read_rounds(&self.bucket, &mut self.book, None).await?;
        let found = self.look().await;
        let Some(last) = self.book.round().cloned() else { return Ok(()) };
        let has_seen_end = self.book.ending().is_some();
        if matches!(found, Found::Absent) && !has_seen_end && !request.changes_server {
            self.check_is_sent_here(&last)?;
        }
        let has_arrived = match &found {
            Found::Open(snapshot) | Found::Closed(snapshot) => snapshot.round >= last.number,
            Found::Terminated => true,
            Found::Absent => has_begun(&self.bucket, &self.definition, &last).await?,
        };
        // A plain resume does not retry failures, or begin what `--limit` left out, until the user
        // has seen the batch end.
        let only_follows = !has_seen_end && request.is_bare();
        if only_follows && has_arrived {
            warn("this resume only follows the batch to its end, and begins nothing new");
            return Ok(());
        }

        let snapshot = found.into_snapshot();
        self.take_in(&snapshot).await?;
        if !has_seen_end && snapshot.schedule.is_over() {
            self.book.end(snapshot.schedule.stopped(), snapshot.duration)?;
        }
        if only_follows {
            // The last round never reached Temporal, so it is sent again.
            let mut again = Request::default();
            again.decisions = last.decisions.clone();
            self.add_round(&again, &snapshot, |number| last.targets.contains(number)).await?;
        } else {
            self.add_round(request, &snapshot, |_| true).await?;
        }
        Ok(())
    }

    /// Refuses to send a batch to another server than its last round went to. The workers of the
    /// two would take runs away from each other.
    fn check_is_sent_here(&self, round: &Round) -> Result<(), Error> {
        let (batch, here) = (&self.definition.order.batch, &self.server.name);
        match &round.server {
            Some(there) if there != here => Err(Error::new(format!("Temporal at {here} does not have {batch}, which was sent to {there}"))
                .help("set `TEMPORAL_ADDRESS` and `TEMPORAL_NAMESPACE`; if that server is gone for good, pass `--new-server`")),
            _ => Ok(()),
        }
    }

    /// Begins a round for `request`, with the targets that are `wanted` and not already running.
    /// Returns how many those are.
    async fn add_round(
        &mut self,
        request: &Request,
        snapshot: &Snapshot,
        wanted: impl Fn(TargetNumber) -> bool,
    ) -> Result<usize, Error> {
        let (order, schedule) = (&self.definition.order, &snapshot.schedule);
        let is_left_out = |number| !wanted(number) || (!schedule.is_over() && schedule.has(number));
        let mut round = next_round(&self.book, order, request, is_left_out)?;
        round.server = Some(self.server.name.clone());
        let message = NewRound {
            number: round.number,
            targets: Queued::of(&round),
            settings: round.settings.clone(),
            spend: self.book.totals().1,
            lost_charge: self.book.lost(),
        };
        let settings = self.book.round().map_or(&round.settings, |last| &last.settings);
        check_joins(schedule, settings, &message).map_err(|reason| {
            let batch = &order.batch;
            Error::new(format!("{batch} cannot take that now: {reason}"))
                .help(format!("wait for its end with `zuno resume {batch}`, or cancel it first"))
        })?;
        if self.cancel.is_cancelled() {
            return Err(Error::new("interrupted before anything was sent"));
        }
        if self.bucket.put_round(&round).await? == Created::ByAnother {
            return Err(Error::new("somebody else has just resumed the batch").help("try again"));
        }
        self.book.begin(&round)?;
        self.server.send(&self.definition, &self.remote, message).await?;
        Ok(round.targets.len())
    }

    /// Waits until Temporal says how the batch stands, and passes a cancellation on meanwhile.
    async fn look(&mut self) -> Found {
        let start = Instant::now();
        loop {
            if self.cancel.is_cancelled() && !self.has_cancelled && self.server.cancel().await {
                self.has_cancelled = true;
                warn(
                    "the batch is cancelled, and stops once its workers hear of it; a second Ctrl-C does not wait for that",
                );
            }
            let looked = tokio::select! {
                looked = self.server.look() => looked,
                () = self.cancel.cancelled(), if !self.cancel.is_cancelled() => continue,
            };
            match looked {
                Ok(found) => return found,
                Err(Delay::Orphans) if self.cancel.is_cancelled() => {
                    self.server.cancel_orphans().await
                }
                Err(Delay::Orphans) => warn(
                    "the batch's workflow was terminated, and some targets are still at work; Ctrl-C stops them",
                ),
                Err(_) if start.elapsed() < MAX_QUIET_DELAY && self.has_been_answered() => {}
                Err(Delay::Server(cause)) => {
                    warn(format!("Temporal does not answer, and is tried again: {cause}"))
                }
                Err(Delay::NoWorker) => warn(format!(
                    "no worker answers on the task queue `{}`; start one with `zuno-temporal worker`",
                    self.remote.task_queue
                )),
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Whether a worker has ever got as far as beginning a target.
    fn has_been_answered(&self) -> bool {
        self.book.rows().iter().any(|row| row.progress == Progress::Begun || row.verdict.is_some())
    }

    /// Copies the runs that have ended, and notes those that have begun.
    async fn take_in(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        // A later round may be in the store, and not have reached the workflow yet.
        read_rounds(&self.bucket, &mut self.book, Some(snapshot.round)).await?;
        self.book.note_lost(snapshot.lost_charge);
        let Self { bucket, definition, state_folder, book, announced, .. } = self;
        let schedule = &snapshot.schedule;
        let has_ended = |number: &TargetNumber| book.row(*number).is_due && !schedule.has(*number);
        let ended = Vec::from_iter(definition.order.numbers().filter(has_ended));
        let copy =
            async |number| (number, copy_run(bucket, definition, state_folder, number).await);
        let mut copies = stream::iter(ended).map(copy).buffer_unordered(PARALLEL_COPIES);
        while let Some((number, copied)) = copies.next().await {
            let batch = &definition.order.batch;
            let copied = copied.map_err(|error| {
                error.help(format!("mend that; `zuno resume {batch}` then follows the batch again"))
            })?;
            let mut item = copied.unwrap_or_else(|| Item::without_run(Status::Skipped));
            if let Some((trouble, _)) =
                snapshot.lost.iter().find(|(_, targets)| targets.contains(number))
            {
                item = item.with_problem(trouble.problem());
            }
            book.add(number, &item)?;
            if let Some(announced) = announced {
                if !announced.remove(&number) {
                    tell(&Notice::Started(number));
                }
                tell(&Notice::Finished(number, item.into()));
            }
        }
        let Some(announced) = announced else { return Ok(()) };
        for number in
            definition.order.numbers().filter(|number| schedule.active().contains_key(number))
        {
            if book.row(number).progress != Progress::Begun {
                book.note_sent(number)?;
            }
            if announced.insert(number) {
                tell(&Notice::Started(number));
            }
        }
        if let Some(trouble) = snapshot.trouble {
            warn(format!("{}; its targets are tried again", trouble.message()));
        }
        tell(&Notice::Totals(
            book.counts(schedule.active().len()),
            book.totals().1.max(snapshot.spend),
        ));
        Ok(())
    }
}
