//! Runs a call's children in the foreground, or as a background job.

use zuno_schema::event::{Delivery, FailureKind, Outcome, ToolResult};
use zuno_tools::Stop;
use zuno_tools::arguments::invalid;

use crate::session::{Call, Parent, report};

pub(super) enum Timing {
    Foreground,
    Background(Delivery),
}

impl Timing {
    pub(super) fn new(background: Option<bool>, delivery: Option<Delivery>) -> Result<Self, Stop> {
        match (background, delivery) {
            (Some(true), delivery) => Ok(Self::Background(delivery.unwrap_or_default())),
            (_, None) => Ok(Self::Foreground),
            (_, Some(_)) => Err(invalid("`reportDelivery` is only for `background` work")),
        }
    }

    /// In the foreground, the call ends only once its children have.
    pub(super) async fn run<'a>(
        self,
        call: &Call<'_, 'a>,
        work: impl AsyncFnOnce(Parent<'a>) -> Outcome + 'a,
    ) -> Result<ToolResult, Stop> {
        let (session, parent) = (call.session, Parent::of(call));
        let run = session.run;
        if let Self::Background(delivery) = self {
            let cancel = parent.cancel.clone();
            let job =
                session.jobs.start(call.number, delivery, cancel, Box::pin(work(parent))).await;
            let sentence = match delivery {
                Delivery::NextStep => &run.sentences().job_queued,
                Delivery::Quiet => &run.sentences().quiet_job_queued,
            };
            return Ok(ToolResult::ok(sentence.fill(&[("job", &job)])));
        }
        let outcome = work(parent).await;
        if let Some(failure) = &outcome.error {
            // These leave the call open, so that a resume goes on with the same children.
            run.may_go_on(&session.cancel)?;
            if matches!(failure.kind, FailureKind::Uncertain | FailureKind::Waiting) {
                return Err(failure.clone().into());
            }
        }
        let is_error = !outcome.is_completed();
        Ok(ToolResult { is_error, ..ToolResult::ok(report(run, outcome, session.cap()).await) })
    }
}
