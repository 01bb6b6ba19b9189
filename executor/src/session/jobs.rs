//! A session's background jobs. They run beside its loop, and it ends only when they have.

use std::cell::RefCell;

use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use indexmap::IndexMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use zuno_schema::event::*;
use zuno_schema::{JobId, SessionId};
use zuno_tools::output::Cap;

use super::report::report;
use crate::cancel::Cancel;
use crate::run::Run;

pub(crate) struct Jobs<'a> {
    run: &'a Run<'a>,
    session: SessionId,
    queue: UnboundedSender<LocalBoxFuture<'a, ()>>,
    started: RefCell<IndexMap<JobId, Cancel>>,
    /// Those from the session's earlier work, whose reports the model may still be waiting for.
    inherited: RefCell<Vec<JobId>>,
}

impl<'a> Jobs<'a> {
    /// The future drives the jobs, and ends once they have and the `Jobs` is dropped.
    pub(super) fn new(
        run: &'a Run<'a>,
        session: SessionId,
    ) -> (Self, impl Future<Output = ()> + use<'a>) {
        let (queue, mut queued) = unbounded_channel::<LocalBoxFuture<'a, ()>>();
        let driver = stream::poll_fn(move |context| queued.poll_recv(context))
            .for_each_concurrent(None, |job| job);
        let state = run.state();
        let own = state.jobs.iter().filter(|(_, job)| job.caller.session == session);
        let inherited = RefCell::new(own.map(|(id, _)| id.clone()).collect());
        (Self { run, session, queue, started: RefCell::default(), inherited }, driver)
    }

    /// `work` begins once the job is safely in the journal, and must end early if `cancel` does.
    pub(crate) async fn start(
        &self,
        call: CallNumber,
        delivery: Delivery,
        cancel: Cancel,
        work: LocalBoxFuture<'a, Outcome>,
    ) -> JobId {
        let (run, session) = (self.run, self.session.clone());
        let caller = Caller { session: session.clone(), call };
        // An earlier process queued it and died before it could say so. It is never replayed.
        if let Some((job, _)) = run.state().jobs.iter().find(|(_, job)| job.caller == caller) {
            return job.clone();
        }
        let id = JobId::from(format!("j{}", run.state().jobs.len() + 1));
        let seq = run
            .recorder
            .record_small(Some(&session), Event::JobQueued { job: id.clone(), call, delivery });
        self.started.borrow_mut().insert(id.clone(), cancel.clone());
        let journaled = cancel.guard(run.recorder.writer.synced(seq)).await.flatten();
        let job = id.clone();
        let settle = async move {
            let outcome = match journaled {
                Ok(()) => work.await,
                Err(failure) => failure.into(),
            };
            run.recorder.record(Some(&session), Event::JobFinished { job, outcome }).await;
            run.activity.notify();
        };
        self.run_beside(Box::pin(settle));
        id
    }

    /// The session ends only once `work` has.
    pub(super) fn run_beside(&self, work: LocalBoxFuture<'a, ()>) {
        // The driver outlives this, so it is there to receive the work.
        let _ = self.queue.send(work);
    }

    pub(crate) fn cancel(&self, job: &JobId) {
        if let Some(cancel) = self.started.borrow().get(job) {
            cancel.cancel(FailureKind::Cancelled.because("its parent cancelled it"));
        }
    }

    /// The outcome of a job that has ended, if the model expects it and has not had it.
    fn due(&self, id: &JobId) -> Option<Outcome> {
        let job = &self.run.state().jobs[id];
        if job.delivery == Delivery::NextStep && !job.delivered {
            job.outcome.clone()
        } else {
            None
        }
    }

    /// Whether a session that has answered must wait: a job is running, and no report is due.
    pub(super) fn must_be_awaited(&self) -> bool {
        let started = self.started.borrow();
        started.keys().any(|id| self.run.state().jobs[id].outcome.is_none())
            && started.keys().all(|id| self.due(id).is_none())
    }

    /// Adds the reports that are due to the conversation, and returns whether there were any. An
    /// inherited report stays stored, and the model is told only that it is there.
    pub(super) async fn deliver_reports(&self, cap: Cap) -> bool {
        let sentences = self.run.sentences();
        let inherited = self.inherited.take();
        let started = Vec::from_iter(self.started.borrow().keys().cloned());
        let mut delivered = false;
        for job in inherited.iter().chain(&started) {
            let Some(outcome) = self.due(job) else { continue };
            let (note, news) = if outcome.is_completed() && inherited.contains(job) {
                (Note::Stored(job.clone()), sentences.job_report_stored.as_str().to_owned())
            } else {
                (Note::Report(job.clone()), report(self.run, outcome, cap).await)
            };
            let text = sentences.job_report.fill(&[("job", job), ("text", &news)]);
            let input = Input::new(&format!("job {job}"), text);
            self.run.recorder.record(Some(&self.session), Event::Noted { note, input }).await;
            delivered = true;
        }
        delivered
    }
}
