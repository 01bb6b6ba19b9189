//! Keeps this machine's book of a batch in step with Temporal and the store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use zuno_batch::{
    Book, Definition, Error, Item, Notice, Progress, Remote, Request, Round, RoundNumber, Shelf,
    TargetNumber, next_round,
};
use zuno_schema::BatchId;
use zuno_schema::event::Status;

use super::mirror::copy_run;
use super::notices::{tell, warn};
use super::server::{Seen, Server, Silence};
use crate::connection::connect;
use crate::store::{Bucket, Created};
use crate::workflow::{NewRound, Standing, check_joins};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A query can fail once while the workflow continues as new, or moves to another worker.
const MAX_QUIET_SILENCE: Duration = Duration::from_secs(4);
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
    /// Present once `zuno` has been told of the round, with the targets that it knows to be at work.
    announced: Option<HashSet<TargetNumber>>,
}

/// Adds the rounds that `book` lacks, which other machines have begun.
pub(super) async fn read_rounds(bucket: &Bucket, book: &mut Book) -> Result<(), Error> {
    while let Some(round) = bucket.round(latest_round(book).next()).await? {
        book.begin(&round)?;
    }
    Ok(())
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
        let remote = definition
            .order
            .remote
            .clone()
            .ok_or_else(|| Error::new(format!("{batch} is not on Temporal")))?;
        Ok(Self {
            state_folder: state_folder.to_owned(),
            bucket: Bucket::open(remote.mount.as_ref().unwrap_or(&remote.store), batch)?,
            book: Book::own(&shelf.folder(batch), &definition.order)?,
            server: Server::new(connect().await?, &definition),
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
            let round = next_round(&self.book, &self.definition.order, request, |_| false)?;
            self.begin(&round, false).await?;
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
        loop {
            let standing = self.look().await.into_standing();
            self.take_in(&standing).await?;
            if standing.schedule.is_over() {
                return self.book.end(standing.schedule.stopped(), standing.duration);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// A bare resume of a round whose end this machine has not seen only follows it again. Its
    /// failures, and what `--limit` left out, wait for a person who has seen them.
    async fn resume(&mut self, request: &Request) -> Result<(), Error> {
        read_rounds(&self.bucket, &mut self.book).await?;
        let seen = self.look().await;
        let is_open = matches!(seen, Seen::Open(_));
        let standing = seen.into_standing();
        let is_unseen = self.book.ending().is_none();
        let only_follows = is_unseen && *request == Request::default();
        if only_follows && standing.round >= latest_round(&self.book) {
            return Ok(());
        }
        self.take_in(&standing).await?;
        let (schedule, Some(last)) = (&standing.schedule, self.book.round().cloned()) else {
            return Ok(());
        };
        if is_unseen && schedule.is_over() {
            self.book.end(schedule.stopped(), standing.duration)?;
        }
        // If Temporal never got the last round, that is all that is sent again.
        let is_left_out = |number| {
            (!schedule.is_over() && schedule.has(number))
                || (only_follows && !last.targets.contains(number))
        };
        let round = next_round(&self.book, &self.definition.order, request, is_left_out)?;
        check_joins(schedule, &last.settings, &self.message(&round)).map_err(|reason| {
            let batch = &self.definition.order.batch;
            Error::new(format!("{batch} cannot take that now: {reason}"))
                .help(format!("wait for its end with `zuno resume {batch}`, or cancel it first"))
        })?;
        self.begin(&round, is_open).await
    }

    fn message(&self, Round { number, targets, settings, .. }: &Round) -> NewRound {
        NewRound {
            number: *number,
            targets: targets.clone(),
            settings: settings.clone(),
            spend: self.book.totals().1,
        }
    }

    async fn begin(&mut self, round: &Round, is_open: bool) -> Result<(), Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::new("interrupted before anything was sent"));
        }
        if self.bucket.put_round(round).await? == Created::ByAnother {
            return Err(Error::new("somebody else has just resumed the batch").help("try again"));
        }
        self.book.begin(round)?;
        self.server.send(&self.definition, &self.remote, self.message(round), is_open).await
    }

    /// Waits until Temporal says how the batch stands, and passes a cancellation on meanwhile.
    async fn look(&mut self) -> Seen {
        let start = Instant::now();
        loop {
            if self.cancel.is_cancelled() && !self.has_cancelled {
                self.has_cancelled = self.server.cancel().await;
            }
            let looked = tokio::select! {
                looked = self.server.look() => looked,
                () = self.cancel.cancelled(), if !self.cancel.is_cancelled() => continue,
            };
            match looked {
                Ok(seen) => return seen,
                Err(_) if start.elapsed() < MAX_QUIET_SILENCE => {}
                Err(Silence::Server(cause)) => {
                    warn(format!("Temporal does not answer, and is tried again: {cause}"))
                }
                Err(Silence::Workers) => warn(format!(
                    "no worker answers on the task queue `{}`; start one with `zuno-temporal worker`",
                    self.remote.task_queue
                )),
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Copies the runs that have ended, and notes those that have begun.
    async fn take_in(&mut self, standing: &Standing) -> Result<(), Error> {
        if standing.round > latest_round(&self.book) {
            read_rounds(&self.bucket, &mut self.book).await?;
        }
        let Self { bucket, definition, state_folder, book, announced, .. } = self;
        let schedule = &standing.schedule;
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
            if standing.lost.contains(number)
                && let Some(trouble) = standing.trouble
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
        if let Some(trouble) = standing.trouble.filter(|trouble| !trouble.is_final()) {
            warn(format!("{}; its targets are tried again", trouble.message()));
        }
        tell(&Notice::Standing(
            book.counts(schedule.active().len()),
            book.totals().1.max(standing.spend),
        ));
        Ok(())
    }
}
