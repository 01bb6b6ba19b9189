//! Runs the targets of a round in this process, each on a thread of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{interval, sleep};
use tokio_util::sync::CancellationToken;
use zuno_batch::{
    Book, Definition, Ended, Error, Item, Job, Notice, Problem, Queued, Request, Round, Schedule,
    SharedLimits, Shelf, Source, Stop, Taken, TargetNumber, Verdict, next_round,
};
use zuno_executor::state::RunState;
use zuno_executor::{Engine, Environment, Refusal, Store, Update};
use zuno_schema::RunId;
use zuno_schema::event::{Event, Limit};

use super::journals::{has_journal, refresh};
use crate::live::{BatchFeed, Watchers};

const TICK: Duration = Duration::from_millis(200);

pub(crate) struct Local<'a> {
    pub definition: &'a Definition,
    /// Where the batch is. For a dry run, that is not the state folder.
    pub shelf: &'a Shelf,
    pub state_folder: &'a Path,
    pub feed: BatchFeed,
}

/// What the jobs of a round share.
struct Shared<'a> {
    local: &'a Local<'a>,
    book: RefCell<Book>,
    store: Store,
    engine: Engine,
    limits: Arc<SharedLimits>,
    cancel: CancellationToken,
    reusable: HashMap<Source, RunId>,
}

impl Local<'_> {
    /// Does what `request` asks, until it is done or `interrupt` is cancelled.
    pub(crate) async fn drive(
        &self,
        request: &Request,
        interrupt: &CancellationToken,
    ) -> Result<(), Error> {
        let Definition { order, plan, .. } = self.definition;
        let store = Store::new(self.state_folder);
        let mut book = Book::own(&self.shelf.folder(&order.batch), order)?;
        if book.round().is_some() {
            refresh(&mut book, order, &store, |_| true)?;
            if book.ending().is_none() {
                book.end(Some(Stop::Interrupted), Duration::ZERO)?;
            }
        }
        let is_elsewhere =
            |number| book.row(number).has_run && store.is_live(&order.run_id(number));
        let (round, reusable) =
            (next_round(&book, order, request, is_elsewhere)?, self.reusable(&store));
        let is_unfinished =
            |number: &TargetNumber| book.row(*number).verdict != Some(Verdict::Completed);
        for number in order.numbers().filter(is_unfinished).filter(|number| is_elsewhere(*number)) {
            let run = order.run_id(number);
            self.feed.tell(Notice::Warning(format!(
                "another process is working on run {run}, so it is left alone"
            )));
        }
        book.begin(&round)?;
        self.feed.tell(Notice::Began(round.settings.budget));

        let cancel = CancellationToken::new();
        let engine = Engine::new(Environment::of_process(), store.clone());
        let shared = Shared {
            local: self,
            engine: engine.interrupt(cancel.clone()).deltas(self.feed.wants_deltas()),
            limits: Arc::new(SharedLimits::new(plan, round.settings.budget, book.totals().1)),
            book: book.into(),
            store,
            cancel,
            reusable,
        };
        let start = Instant::now();
        let stop = shared.run_all(round, interrupt).await?;
        let mut book = shared.book.into_inner();
        // A person may have decided one meanwhile, by resuming its run.
        refresh(&mut book, order, &shared.store, |row| row.verdict == Some(Verdict::Waiting))?;
        book.end(stop, start.elapsed())
    }

    /// The runs of the batch that is reused, as far as they are still here.
    fn reusable(&self, store: &Store) -> HashMap<Source, RunId> {
        let earlier = self
            .definition
            .order
            .reuse
            .as_ref()
            .map(|batch| Shelf::new(self.state_folder).load(batch));
        let Some(Ok(Definition { order, .. })) = earlier else { return HashMap::new() };
        let runs = order
            .numbers()
            .map(|number| (order.target(number).source.clone(), order.run_id(number)));
        runs.filter(|(_, run)| has_journal(store, run)).collect()
    }
}

impl Shared<'_> {
    async fn run_all(
        &self,
        round: Round,
        interrupt: &CancellationToken,
    ) -> Result<Option<Stop>, Error> {
        let (settings, feed) = (&round.settings.clone(), &self.local.feed);
        let mut schedule = Schedule::default();
        schedule.add(Queued::of(&round));
        let mut rounds = BTreeMap::from([(round.number, Rc::new(round))]);
        let folder = self.local.shelf.folder(&self.local.definition.order.batch);
        let (mut jobs, mut fault) = (FuturesUnordered::new(), None);
        let mut deadline = pin!(sleep(settings.budget.timeout.unwrap_or(Duration::MAX)));
        let mut ticks = interval(TICK);
        loop {
            while let Some((number, round)) = schedule.begin(settings) {
                feed.tell(Notice::Started(number));
                let round = rounds[&round].clone();
                jobs.push(async move { (number, self.run(number, &round).await) });
            }
            if schedule.is_over() {
                return fault.map_or(Ok(schedule.stopped()), Err);
            }
            let is_cancelled = self.cancel.is_cancelled();
            tokio::select! {
                biased;
                () = interrupt.cancelled(), if !is_cancelled => schedule.stop(Stop::Interrupted),
                () = &mut deadline, if !is_cancelled => schedule.stop(Stop::Budget(Limit::Time)),
                _ = ticks.tick() => {
                    if let Some(taken) = Taken::next(&folder) {
                        let round = self.add_round(&taken.request, &mut schedule);
                        taken.answer(round.as_ref().map(|round| round.targets.len()).map_err(Clone::clone));
                        rounds.extend(round.map(|round| (round.number, Rc::new(round))));
                    }
                    let counts = self.book.borrow().counts(jobs.len());
                    feed.tell(Notice::Totals(counts, self.limits.spend()));
                }
                Some((number, item)) = jobs.next() => {
                    schedule.end(number, item.verdict(), settings, self.limits.spend());
                    if let Err(error) = self.book.borrow_mut().add(number, &item) {
                        // The runs that are at work end by themselves, and keep what they paid for.
                        schedule.stop(Stop::Failures);
                        fault.get_or_insert(error);
                    }
                    feed.tell(Notice::Finished(number, item.into()));
                }
            }
            if schedule.stopped().is_some_and(Stop::cancels) {
                self.cancel.cancel();
            }
        }
    }

    /// Takes the decisions that another process has handed over.
    fn add_round(&self, request: &Request, schedule: &mut Schedule) -> Result<Round, Error> {
        if schedule.stopped().is_some() {
            return Err(Error::new("the batch is stopping").help("try again once it has"));
        }
        let (mut book, order) = (self.book.borrow_mut(), &self.local.definition.order);
        let round = next_round(&book, order, request, |number| schedule.has(number))?;
        book.begin(&round)?;
        schedule.add(Queued::of(&round));
        Ok(round)
    }

    async fn run(&self, number: TargetNumber, round: &Round) -> Item {
        let feed = self.local.feed.clone();
        let warn = move |message| feed.tell(Notice::Warning(message));
        let mut watchers = Watchers::new(self.local.state_folder, warn);
        let watch = |update: &Update| {
            watchers.take(update);
            self.local.feed.show(number, update);
            if let Update::Record(record) = update
                && let Event::RunStarted(_) | Event::RunResumed { .. } = record.event
                && !self.local.definition.order.dry_run
            {
                // If the disk fails, the error is reported when the target's item is added.
                let _ = self.book.borrow_mut().note_run(number);
            }
        };
        let ended = self.start_or_resume(number, round, watch).await;
        let Ended { item, state, .. } = ended.unwrap_or_else(|problem| {
            // Drop the earlier item's approvals, but keep its spend, which counts against the budget.
            let mut item = Item::of_problem(problem, None);
            if let Ok(Some(earlier)) = self.book.borrow().item(number) {
                (item.usage, item.spend) = (earlier.usage, earlier.spend);
            }
            item.into()
        });
        watchers.finish(state.map(Arc::new)).await;
        item
    }

    async fn start_or_resume(
        &self,
        number: TargetNumber,
        round: &Round,
        watch: impl FnMut(&Update),
    ) -> Result<Ended, Problem> {
        let job = Job::new(self.local.definition, round, number);
        let (run, engine, limits) = (job.run_id(), self.engine.clone(), self.limits.clone());
        if let Some(earlier) = self.earlier_state(&run).await? {
            return Ok(job.resume(engine, limits, &earlier, &round.decisions, watch).await);
        }
        if self.book.borrow().row(number).has_run {
            return Err(Problem::dead_end(format!(
                "run {run} was removed before it had completed"
            )));
        }
        let workspace = if self.local.definition.order.dry_run && job.target().is_cloned() {
            // A dry run uses no network, and reads no file of its workspace.
            self.local.shelf.root()
        } else {
            let parent = self.local.shelf.clone_of(&run);
            let found = self.cancel.run_until_cancelled(job.workspace(&parent, None)).await;
            found.ok_or_else(Problem::interrupted)??.0
        };
        let reuse = self.reusable.get(&job.target().source).cloned();
        Ok(job.start(engine, limits, workspace, reuse, watch).await)
    }

    async fn earlier_state(&self, run: &RunId) -> Result<Option<RunState>, Refusal> {
        if !has_journal(&self.store, run) {
            return Ok(None);
        }
        let (store, run) = (self.store.clone(), run.clone());
        let load = move || match store.load(&run) {
            Err(Refusal::NeverStarted(_)) => store.remove(&run).map(|()| None),
            loaded => Ok(Some(loaded?.state)),
        };
        tokio::task::spawn_blocking(load).await.map_err(|error| Refusal::Thread(error.into()))?
    }
}
