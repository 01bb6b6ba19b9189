//! A session's background jobs. They run beside its loop, and it ends only when they have.

use std::cell::RefCell;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use indexmap::IndexMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use zuno_schema::event::*;
use zuno_schema::{JobId, SessionId};

use super::Session;
use crate::cancel::Cancel;
use crate::state::RunState;

pub(crate) struct Jobs<'a> {
    queue: UnboundedSender<LocalBoxFuture<'a, ()>>,
    started: RefCell<IndexMap<JobId, Cancel>>,
    /// Those from before a resume, whose reports the model may still be waiting for.
    inherited: RefCell<Vec<JobId>>,
}

impl<'a> Jobs<'a> {
    /// The future drives the jobs, and ends once they have and the `Jobs` is dropped.
    pub(super) fn new(
        state: &RunState,
        session: &SessionId,
    ) -> (Self, impl Future<Output = ()> + use<'a>) {
        let (queue, mut queued) = unbounded_channel::<LocalBoxFuture<'a, ()>>();
        let driver = stream::poll_fn(move |context| queued.poll_recv(context))
            .for_each_concurrent(None, |job| job);
        let own = state.jobs.iter().filter(|(_, job)| job.caller.session == *session);
        let inherited = RefCell::new(own.map(|(id, _)| id.clone()).collect());
        (Self { queue, started: RefCell::default(), inherited }, driver)
    }

    pub(crate) fn cancel(&self, job: &JobId) {
        if let Some(cancel) = self.started.borrow().get(job) {
            cancel.cancel(FailureKind::Cancelled.because("its parent cancelled it"));
        }
    }
}

impl<'a> Session<'a> {
    /// Journals the job before it can be admitted. `work` ends early if `cancel` does.
    pub(crate) fn start_job(
        &self,
        call: CallNumber,
        delivery: Delivery,
        cancel: Cancel,
        work: LocalBoxFuture<'a, Outcome>,
    ) -> JobId {
        let caller = Caller { session: self.id.clone(), call };
        // An earlier process queued it and died before it could say so. It is never replayed.
        if let Some((job, _)) = self.run.state().jobs.iter().find(|(_, job)| job.caller == caller) {
            return job.clone();
        }
        let job = JobId::from(format!("j{}", self.run.state().jobs.len() + 1));
        self.emit(Event::JobQueued { job: job.clone(), call, delivery });
        self.jobs.started.borrow_mut().insert(job.clone(), cancel);
        let (run, session, id) = (self.run, self.id.clone(), job.clone());
        let settle = work.map(move |outcome| {
            run.emit(Some(&session), Event::JobFinished { job: id, outcome });
            run.job_settled.notify_waiters();
        });
        // The driver outlives the session, so it is there to receive this.
        let _ = self.jobs.queue.send(settle.boxed_local());
        job
    }

    /// Waits, without a slot, until `is_done` holds. It is asked whenever a job settles.
    pub(crate) async fn await_jobs(&self, is_done: impl Fn() -> bool) -> Result<(), Failure> {
        self.cancel
            .guard(async {
                while !is_done() {
                    self.run.job_settled.notified().await;
                }
            })
            .await
    }

    /// The outcome of a job that has ended, if the model expects it and has not had it.
    fn due(&self, id: &JobId) -> Option<Outcome> {
        let job = &self.run.state().jobs[id];
        job.outcome.clone().filter(|_| job.delivery == Delivery::NextStep && !job.delivered)
    }

    /// Returns whether there were any. A report from before a resume stays stored, and the model
    /// is told only that it is there.
    pub(super) fn deliver_reports(&self) -> bool {
        let inherited = self.jobs.inherited.take();
        let started = Vec::from_iter(self.jobs.started.borrow().keys().cloned());
        let due = Vec::from_iter(
            inherited.iter().chain(&started).filter_map(|id| Some((id, self.due(id)?))),
        );
        for (job, outcome) in &due {
            let (note, news) = match outcome.is_completed() && inherited.contains(job) {
                true => (
                    Note::Stored((*job).clone()),
                    "Its report is stored; the `job` tool returns it.".to_owned(),
                ),
                false => (Note::Report((*job).clone()), crate::tools::report(outcome)),
            };
            let input = Input::new(
                &format!("job {job}"),
                format!("Background job {job} has ended.\n{news}"),
            );
            self.emit(Event::Noted { note, input });
        }
        !due.is_empty()
    }

    /// Called when the model has answered. Returns whether a report woke it for another turn.
    pub(super) async fn await_report(&self) -> Result<bool, Failure> {
        let can_go_on = || {
            let started = self.jobs.started.borrow();
            started.keys().all(|id| self.run.state().jobs[id].outcome.is_some())
                || started.keys().any(|id| self.due(id).is_some())
        };
        if !can_go_on() {
            self.slot.lend(&self.cancel, self.await_jobs(can_go_on)).await?;
        }
        Ok(self.deliver_reports())
    }
}
