//! A session's background jobs. They run beside its loop, and it ends only when they have.

use std::cell::RefCell;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use indexmap::IndexMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use zuno_schema::JobId;
use zuno_schema::event::*;

use super::Session;
use crate::cancel::Cancel;

pub(crate) struct Jobs<'a> {
    queue: UnboundedSender<LocalBoxFuture<'a, ()>>,
    /// Only those of this process: a report from before a resume stays stored.
    started: RefCell<IndexMap<JobId, Cancel>>,
}

impl<'a> Jobs<'a> {
    /// The future drives the jobs, and ends once they have and the `Jobs` is dropped.
    pub(super) fn new() -> (Self, impl Future<Output = ()>) {
        let (queue, mut queued) = unbounded_channel::<LocalBoxFuture<'a, ()>>();
        let driver = stream::poll_fn(move |context| queued.poll_recv(context))
            .for_each_concurrent(None, |job| job);
        (Self { queue, started: RefCell::default() }, driver)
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

    fn due_reports(&self) -> Vec<(JobId, String)> {
        let state = self.run.state();
        let report = |id: &JobId| {
            let job = state
                .jobs
                .get(id)
                .filter(|job| job.delivery == Delivery::NextStep && !job.delivered)?;
            Some((
                id.clone(),
                format!(
                    "Background job {id} has ended.\n{}",
                    crate::tools::report(job.outcome.as_ref()?)
                ),
            ))
        };
        self.jobs.started.borrow().keys().filter_map(report).collect()
    }

    /// Returns whether there were any.
    pub(super) fn deliver_reports(&self) -> bool {
        let due = self.due_reports();
        for (job, text) in &due {
            self.emit(Event::Noted {
                note: Note::Report(job.clone()),
                input: Input::new(&format!("job {job}"), text),
            });
        }
        !due.is_empty()
    }

    /// Called when the model has answered. Returns whether a report woke it for another turn.
    pub(super) async fn await_report(&self) -> Result<bool, Failure> {
        let can_go_on = || {
            let state = self.run.state();
            let all_settled =
                self.jobs.started.borrow().keys().all(|id| state.jobs[id].outcome.is_some());
            all_settled || !self.due_reports().is_empty()
        };
        if !can_go_on() {
            self.slot.lend(&self.cancel, self.await_jobs(can_go_on)).await?;
        }
        Ok(self.deliver_reports())
    }
}
