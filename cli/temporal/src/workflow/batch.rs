//! The workflow of a batch.
//!
//! Each target is a child workflow that outlives this run of its parent, and reports by a signal. So
//! the parent can continue as new at any moment, without waiting for its slowest target.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use temporalio_client::{Client, WorkflowExecutionStatus, WorkflowHandle};
use temporalio_common::data_converters::RawValue;
use temporalio_common::{RetryPolicy, UntypedWorkflow};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::{join_all, select};
use temporalio_sdk::{
    ChildWorkflowOptions, ContinueAsNewOptions, ParentClosePolicy, SyncWorkflowContext,
    TimerOptions, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext,
    WorkflowContextView, WorkflowResult, WorkflowTermination,
};
use zuno_batch::{Stop, Verdict};
use zuno_schema::BatchId;

use super::leases::{Answer, Ask, CoolDown, Settlement};
use super::messages::{Assignment, Ending, Holder, NewRound, Report, Standing, Trouble};
use super::state::State;

/// The name of the workflow in `worker/target.rs`.
const TARGET_WORKFLOW: &str = "zuno-target";
/// A target that kills every worker must not go round for ever.
pub(crate) const MAX_ATTEMPTS: u32 = 15;

/// A worker that takes the workflow over replays this many events, or a few more.
const MAX_EVENTS: u32 = 2000;
/// Temporal allows 2,000 children or cancellations that are pending.
const MAX_COMMANDS: usize = 100;
/// Each timer costs five events, so changes that are close together share one.
const MIN_TIMER: Duration = Duration::from_secs(1);

type Context = WorkflowContext<BatchWorkflow>;
type Rejection = Box<dyn Error + Send + Sync>;

pub(crate) type BatchHandle = WorkflowHandle<Client, BatchWorkflow>;

/// The handle of whichever run of the batch's workflow is the latest.
pub(crate) fn handle_of(client: &Client, batch: &BatchId) -> BatchHandle {
    client.get_workflow_handle(batch.as_str())
}

pub(crate) fn is_open(status: WorkflowExecutionStatus) -> bool {
    matches!(status, WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew)
}

#[workflow]
pub(crate) struct BatchWorkflow {
    state: State,
    /// The length of the history at the latest message. Waiting for the length itself would let an
    /// update that is rejected, and so is not replayed, wake the workflow.
    events: u32,
}

#[workflow_methods]
impl BatchWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, state: State) -> Self {
        Self { state, events: 0 }
    }

    #[run(name = "zuno-batch")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Standing> {
        let ctx = &*ctx;
        ctx.state_mut(|own| _ = own.state.began.get_or_insert(now(ctx)));
        select! {
            ended = pin!(drive(ctx).fuse()) => ended,
            never = pin!(keep_time(ctx).fuse()) => match never {},
        }
    }

    #[query(name = "standing")]
    pub(crate) fn standing(&self, _: &WorkflowContextView) -> Standing {
        self.state.standing()
    }

    #[update_validator(go_on)]
    fn check_round(&self, _: &WorkflowContextView, round: &NewRound) -> Result<(), Rejection> {
        Ok(self.state.check_round(round)?)
    }

    /// Resumes targets, as after an approval. The decisions themselves are in the store.
    #[update(name = "go_on")]
    pub(crate) fn go_on(&mut self, ctx: &mut SyncWorkflowContext<Self>, round: NewRound) {
        let now = self.note_message(ctx);
        self.state.add_round(round, Some(now));
    }

    /// A rejected update adds nothing to the history, so waiting is a rejection. Temporal allows
    /// only ten updates that are accepted and unanswered.
    #[update_validator(lease)]
    fn check_lease(&self, _: &WorkflowContextView, ask: &Ask) -> Result<(), Rejection> {
        if self.state.answer(ask) == Answer::Wait { Err("not now".into()) } else { Ok(()) }
    }

    #[update(name = "lease")]
    pub(crate) fn lease(&mut self, ctx: &mut SyncWorkflowContext<Self>, ask: Ask) -> Answer {
        self.note_message(ctx);
        let answer = self.state.answer(&ask);
        if answer == Answer::Granted {
            self.state.leases.grant(ask);
        }
        answer
    }

    #[update(name = "add_session")]
    pub(crate) fn add_session(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        holder: Holder,
    ) -> Answer {
        self.note_message(ctx);
        self.state.add_session(holder)
    }

    #[signal(name = "settle")]
    pub(crate) fn settle(&mut self, ctx: &mut SyncWorkflowContext<Self>, settlement: Settlement) {
        let now = self.note_message(ctx);
        self.state.leases.settle(settlement, now);
    }

    #[signal(name = "cool_down")]
    pub(crate) fn cool_down(&mut self, ctx: &mut SyncWorkflowContext<Self>, cool_down: CoolDown) {
        let now = self.note_message(ctx);
        self.state.leases.cool_down(cool_down, now);
    }

    #[signal(name = "report")]
    pub(crate) fn report(&mut self, ctx: &mut SyncWorkflowContext<Self>, report: Report) {
        let now = self.note_message(ctx);
        self.state.take_report(report, now);
    }
}

impl BatchWorkflow {
    /// Returns the time.
    fn note_message(&mut self, ctx: &SyncWorkflowContext<Self>) -> SystemTime {
        self.events = ctx.history_length();
        ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

fn now(ctx: &Context) -> SystemTime {
    ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
}

async fn drive(ctx: &Context) -> WorkflowResult<Standing> {
    loop {
        let is_cancelled = ctx.cancellation_token().is_cancelled();
        if is_cancelled && !ctx.state(|own| own.state.schedule.is_over()) {
            ctx.state_mut(|own| own.state.schedule.stop(Stop::Interrupted));
        }
        if ctx.state(|own| own.state.is_finished(is_cancelled)) {
            let standing = ctx.state(|own| own.state.standing());
            return if is_cancelled {
                Err(WorkflowTermination::cancelled_with_details(standing))
            } else {
                Ok(standing)
            };
        }
        if ctx.state(|own| own.state.must_cancel()) {
            cancel_targets(ctx).await;
        } else if ctx.history_length() > MAX_EVENTS {
            ctx.continue_as_new(
                ctx.state(|own| own.state.clone()),
                ContinueAsNewOptions::default(),
            )?;
        } else if ctx.state(|own| own.state.schedule.can_begin(&own.state.settings)) {
            start_targets(ctx).await;
        } else {
            let has_work = |BatchWorkflow { state, events }: &BatchWorkflow| {
                *events > MAX_EVENTS
                    || state.is_finished(is_cancelled)
                    || state.must_cancel()
                    || state.schedule.can_begin(&state.settings)
            };
            if is_cancelled {
                wait_until(ctx, has_work).await;
            } else {
                // This fails when the workflow is cancelled, which the next turn sees.
                let _ = ctx.wait_condition(has_work).await;
            }
        }
    }
}

/// Waits even after the workflow was cancelled.
async fn wait_until(ctx: &Context, holds: impl FnMut(&BatchWorkflow) -> bool) {
    let options =
        WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
    let _ = ctx.wait_condition_with_options(holds, options.build()).await;
}

/// Frees the rate as its minute passes, and ends the round at its time limit.
async fn keep_time(ctx: &Context) -> Infallible {
    loop {
        wait_until(ctx, |own| own.state.next_change().is_some()).await;
        let Some(due) = ctx.state(|own| own.state.next_change()) else { continue };
        let length = due.duration_since(now(ctx)).unwrap_or_default().max(MIN_TIMER);
        let options =
            TimerOptions::builder(length).cancellation_token(WorkflowCancellationToken::new());
        let is_sooner = |own: &BatchWorkflow| {
            own.state.next_change().is_some_and(|next| next + MIN_TIMER < due)
        };
        select! {
            _ = pin!(ctx.timer(options.build()).fuse()) => {}
            () = pin!(wait_until(ctx, is_sooner).fuse()) => {}
        }
        ctx.state_mut(|own| own.state.pass_time(now(ctx)));
    }
}

fn target_workflow_id(batch: &BatchId, Holder { target, round, .. }: Holder) -> String {
    format!("{batch}/target-{target}/round-{round}")
}

async fn start_targets(ctx: &Context) {
    let place = ctx.state(|own| own.state.place.clone());
    let begin = || ctx.state_mut(|own| own.state.schedule.begin(&own.state.settings));
    let holders = std::iter::from_fn(begin).take(MAX_COMMANDS);
    let holders =
        Vec::from_iter(holders.map(|(target, round)| Holder { target, round, attempt: 1 }));
    let start = |holder: &Holder| {
        let retries = RetryPolicy::builder()
            .maximum_attempts(MAX_ATTEMPTS)
            .maximum_interval(Duration::from_secs(30));
        let options = ChildWorkflowOptions::builder()
            .workflow_id(target_workflow_id(&place.batch, *holder))
            .parent_close_policy(ParentClosePolicy::Abandon)
            .cancellation_token(WorkflowCancellationToken::new())
            .retry_policy(retries.backoff_coefficient(1.5).build());
        let assignment = Assignment { place: place.clone(), holder: *holder };
        let input = RawValue::from_value(&assignment, ctx.payload_converter());
        ctx.start_child_workflow(UntypedWorkflow::new(TARGET_WORKFLOW), input, options.build())
    };
    let started = join_all(holders.iter().map(start)).await;
    for (holder, _) in holders.into_iter().zip(started).filter(|(_, started)| started.is_err()) {
        end(ctx, holder, Ending::Lost(Trouble::Stopped));
    }
}

async fn cancel_targets(ctx: &Context) {
    let (batch, active) = ctx.state_mut(|own| {
        own.state.has_cancelled = true;
        (own.state.place.batch.clone(), own.state.schedule.active().clone())
    });
    let holders = Vec::from_iter(active.into_iter().map(|(target, round)| Holder {
        target,
        round,
        attempt: 1,
    }));
    for holders in holders.chunks(MAX_COMMANDS) {
        let handle =
            |holder: &Holder| ctx.external_workflow(target_workflow_id(&batch, *holder), None);
        let handles = Vec::from_iter(holders.iter().map(handle));
        let cancelled = join_all(handles.iter().map(|handle| handle.cancel(None))).await;
        // One that somebody has terminated will never report.
        for (holder, _) in holders.iter().zip(cancelled).filter(|(_, cancelled)| cancelled.is_err())
        {
            end(ctx, *holder, Ending::Done(Verdict::Cancelled));
        }
    }
}

fn end(ctx: &Context, holder: Holder, ending: Ending) {
    let report = Report { holder, ending, is_retried: false };
    ctx.state_mut(|own| own.state.take_report(report, now(ctx)));
}
