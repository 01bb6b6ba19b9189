//! The workflow of one target, and its activity.
//!
//! Temporal retries this workflow, not its activity, so that the batch hears of each attempt that is
//! lost. A dead worker's leases could otherwise keep every live one waiting, with no slot for a retry.

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, SignalWorkflowOptions,
    SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use zuno_batch::Verdict;

use super::attempt::Attempts;
use crate::workflow::{
    Assignment, AttemptEnd, BatchWorkflow, MAX_ATTEMPTS, Report, Trouble, handle_of,
};

/// Temporal wants some limit. Those that matter are the plan's and the batch's.
const MAX_TIME: Duration = Duration::from_hours(365 * 24);
/// How many heartbeats are sent within one worker timeout.
const HEARTBEATS: u32 = 10;

#[workflow]
#[derive(Default)]
pub(crate) struct TargetWorkflow;

#[workflow_methods]
impl TargetWorkflow {
    #[run(name = "zuno-target")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        mut assignment: Assignment,
    ) -> WorkflowResult<Verdict> {
        assignment.holder.attempt = ctx.info().attempt();
        let (holder, batch) = (assignment.holder, assignment.place.batch.clone());
        let options = ActivityOptions::with_start_to_close_timeout(MAX_TIME)
            .heartbeat_timeout(assignment.place.worker_timeout)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            // With eager execution, the worker that runs this workflow would start the activity
            // ahead of older ones in the queue.
            .do_not_eagerly_execute(true);
        let ended = ctx.execute_activity(Activities::run_target, assignment, options.build()).await;
        let is_cancelled = ctx.cancellation_token().is_cancelled();
        let ending = match ended {
            Ok(AttemptEnd::Done(verdict)) => AttemptEnd::Done(verdict),
            _ if is_cancelled => AttemptEnd::Done(Verdict::Cancelled),
            Ok(lost) => lost,
            Err(error) if error.as_timeout().is_some() => AttemptEnd::Lost(Trouble::Silent),
            Err(_) => AttemptEnd::Lost(Trouble::Stopped),
        };
        let is_retried = matches!(ending, AttemptEnd::Lost(trouble) if !trouble.is_final() && holder.attempt < MAX_ATTEMPTS);

        let parent = ctx.external_workflow(batch.as_str(), None);
        let report = |ending, is_retried| {
            let options = SignalWorkflowOptions::builder()
                .cancellation_token(WorkflowCancellationToken::new());
            parent.signal(
                BatchWorkflow::report,
                Report { holder, ending, is_retried },
                options.build(),
            )
        };
        let has_parent = report(ending, is_retried).await.is_ok();
        let is_cancelled = ctx.cancellation_token().is_cancelled();
        match ending {
            AttemptEnd::Done(Verdict::Cancelled) if is_cancelled => {
                Err(WorkflowTermination::cancelled())
            }
            AttemptEnd::Done(verdict) => Ok(verdict),
            // The cancellation arrived during the report, and a retried workflow would not see it.
            AttemptEnd::Lost(_) if is_cancelled => {
                let _ = report(AttemptEnd::Done(Verdict::Cancelled), false).await;
                Err(WorkflowTermination::cancelled())
            }
            AttemptEnd::Lost(trouble) if is_retried && has_parent => {
                Err(ApplicationFailure::new(trouble.message()).into())
            }
            AttemptEnd::Lost(trouble) => {
                Err(ApplicationFailure::non_retryable(trouble.message()).into())
            }
        }
    }

    /// Does nothing. The batch sends it to learn whether this workflow still runs, since signalling
    /// one that has ended fails.
    #[signal(name = "probe")]
    pub(crate) fn probe(&mut self, _: &mut SyncWorkflowContext<Self>, _nothing: ()) {}
}

pub(super) struct Activities {
    pub attempts: Attempts,
}

#[activities]
impl Activities {
    #[activity(name = "zuno-run")]
    async fn run_target(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> Result<AttemptEnd, ActivityError> {
        let (interrupt, batch) =
            (CancellationToken::new(), handle_of(&ctx.client(), &assignment.place.batch));
        // A task of its own, so that no slow disk delays a heartbeat.
        let beating = tokio::spawn(beat(
            ctx.clone(),
            assignment.place.worker_timeout / HEARTBEATS,
            interrupt.clone(),
        ));
        let _beating = AbortOnDropHandle::new(beating);
        Ok(self.attempts.attempt(&assignment, batch, interrupt).await)
    }
}

async fn beat(ctx: ActivityContext, interval: Duration, interrupt: CancellationToken) {
    loop {
        let _ = ctx.record_heartbeat(()).await;
        tokio::select! {
            () = ctx.cancelled(), if !interrupt.is_cancelled() => interrupt.cancel(),
            () = tokio::time::sleep(interval) => {}
        }
    }
}
