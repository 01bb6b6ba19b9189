//! The workflow of a batch.
//!
//! Each target is a child workflow that outlives this run of its parent, and reports by a signal. So
//! the parent can continue as new at any moment, without waiting for its slowest target.

use std::cell::RefCell;
use std::convert::Infallible;
use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use temporalio_client::{Client, UntypedSignal, WorkflowExecutionStatus, WorkflowHandle};
use temporalio_common::data_converters::RawValue;
use temporalio_common::{RetryPolicy, UntypedWorkflow};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::{join_all, select};
use temporalio_sdk::{
    ChildWorkflowOptions, ContinueAsNewOptions, ExternalWorkflowHandle, ParentClosePolicy,
    SignalWorkflowOptions, SyncWorkflowContext, TimerOptions, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};
use zuno_batch::Stop;
use zuno_schema::BatchId;

use super::leases::{Answer, Ask, CoolDown, Settlement};
use super::messages::{Assignment, AttemptEnd, Holder, NewRound, Report, Snapshot, Trouble};
use super::state::State;

/// The names of the workflow in `worker/target.rs`, and of its signal.
const TARGET_WORKFLOW: &str = "zuno-target";
const PROBE_SIGNAL: &str = "probe";
/// A target that kills every worker must not go round for ever.
pub(crate) const MAX_ATTEMPTS: u32 = 15;

/// The history length at which the workflow continues as new, if no target is active. It is short,
/// since a worker that takes over replays the history and grants no lease meanwhile.
const MIN_EVENTS: u32 = 500;
/// The upper bound of that length. Each child adds two events or more, so a run stays below
/// Temporal's limit of 2,000 children.
const MAX_EVENTS: u32 = 3000;
/// After this long without a message, the workflow checks that its children are still there.
const MAX_QUIET: Duration = Duration::from_secs(60);
/// How many children are started, cancelled or probed at once.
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
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Snapshot> {
        let ctx = &*ctx;
        ctx.state_mut(|own| own.state.begin(now(ctx)));
        let children = Children::default();
        select! {
            ended = pin!(drive(ctx, &children).fuse()) => ended,
            never = pin!(children.watch(ctx).fuse()) => match never {},
            never = pin!(probe_when_quiet(ctx).fuse()) => match never {},
            never = pin!(keep_time(ctx).fuse()) => match never {},
        }
    }

    #[query(name = "snapshot")]
    pub(crate) fn snapshot(&self, _: &WorkflowContextView) -> Snapshot {
        self.state.snapshot()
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

    /// Rejects an ask that has to wait, and its worker asks again. A rejected update adds nothing
    /// to the history, and Temporal allows only ten accepted updates to be pending.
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
    /// The history length at which to continue as new. It grows with the active targets, since they
    /// make the state that is handed on larger.
    fn max_events(&self) -> u32 {
        let active = u32::try_from(self.state.schedule.active().len()).unwrap_or(MAX_EVENTS);
        (MIN_EVENTS + 2 * active).min(MAX_EVENTS)
    }

    /// Notes how long the history is by now, and returns the time.
    fn note_message(&mut self, ctx: &SyncWorkflowContext<Self>) -> SystemTime {
        self.events = ctx.history_length();
        ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

fn now(ctx: &Context) -> SystemTime {
    ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
}

async fn drive(ctx: &Context, children: &Children) -> WorkflowResult<Snapshot> {
    loop {
        let is_cancelled = ctx.cancellation_token().is_cancelled();
        if is_cancelled && !ctx.state(|own| own.state.schedule.is_over()) {
            ctx.state_mut(|own| own.state.schedule.stop(Stop::Interrupted));
        }
        if ctx.state(|own| own.state.is_finished(is_cancelled)) {
            let snapshot = ctx.state(|own| own.state.snapshot());
            return if is_cancelled {
                Err(WorkflowTermination::cancelled_with_details(snapshot))
            } else {
                Ok(snapshot)
            };
        }
        if ctx.state(|own| own.state.must_cancel()) {
            cancel_children(ctx).await;
        } else if ctx.history_length() > ctx.state(BatchWorkflow::max_events) {
            ctx.continue_as_new(
                ctx.state(|own| own.state.clone()),
                ContinueAsNewOptions::default(),
            )?;
        } else if ctx.state(|own| own.state.schedule.can_begin(&own.state.settings)) {
            children.start(ctx).await;
        } else {
            let has_work = |own: &BatchWorkflow| {
                let state = &own.state;
                own.events > own.max_events()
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

/// Expires requests from the one-minute rate window, and stops the round at its time limit.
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

fn child_id(batch: &BatchId, Holder { target, round, .. }: Holder) -> String {
    format!("{batch}/target-{target}/round-{round}")
}

/// The children that this run has started, each with the future of its end.
#[derive(Default)]
struct Children(RefCell<Vec<(Holder, LocalBoxFuture<'static, ()>)>>);

impl Children {
    async fn start(&self, ctx: &Context) {
        let place = ctx.state(|own| own.state.place.clone());
        let begin = || ctx.state_mut(|own| own.state.schedule.begin(&own.state.settings));
        let holders =
            Vec::from_iter(std::iter::from_fn(begin).take(MAX_COMMANDS).map(Holder::first_attempt));
        let start = |holder: &Holder| {
            let retries = RetryPolicy::builder()
                .maximum_attempts(MAX_ATTEMPTS)
                .maximum_interval(Duration::from_secs(30));
            let options = ChildWorkflowOptions::builder()
                .workflow_id(child_id(&place.batch, *holder))
                .parent_close_policy(ParentClosePolicy::Abandon)
                .cancellation_token(WorkflowCancellationToken::new())
                .retry_policy(retries.backoff_coefficient(1.5).build());
            let assignment = Assignment { place: place.clone(), holder: *holder };
            let input = RawValue::from_value(&assignment, ctx.payload_converter());
            ctx.start_child_workflow(UntypedWorkflow::new(TARGET_WORKFLOW), input, options.build())
        };
        let started = join_all(holders.iter().map(start)).await;
        for (holder, child) in holders.into_iter().zip(started) {
            match child {
                Ok(child) => {
                    self.0.borrow_mut().push((holder, child.result().map(drop).boxed_local()))
                }
                Err(_) => end_silent_child(ctx, holder),
            }
        }
    }

    /// A child reports before it ends, unless somebody terminates it.
    async fn watch(&self, ctx: &Context) -> Infallible {
        poll_fn(|task| {
            let has_ended =
                |(_, end): &mut (Holder, LocalBoxFuture<'_, ()>)| end.poll_unpin(task).is_ready();
            for (holder, _) in self.0.borrow_mut().extract_if(.., has_ended) {
                end_silent_child(ctx, holder);
            }
            Poll::Pending
        })
        .await
    }
}

fn active_children(ctx: &Context) -> Vec<(Holder, ExternalWorkflowHandle)> {
    ctx.state(|BatchWorkflow { state, .. }| {
        let holders = state.schedule.active().clone().into_iter().map(Holder::first_attempt);
        holders
            .map(|holder| {
                (holder, ctx.external_workflow(child_id(&state.place.batch, holder), None))
            })
            .collect()
    })
}

async fn cancel_children(ctx: &Context) {
    ctx.state_mut(|own| own.state.has_cancelled = true);
    // The newest go first, or a slot that a cancellation frees would begin one that is still queued.
    for children in active_children(ctx).rchunks(MAX_COMMANDS) {
        join_all(children.iter().map(|(_, child)| child.cancel(None))).await;
        probe(ctx, children).await;
    }
}

/// A child of an earlier run may have been terminated unseen. Signalling that one fails.
async fn probe(ctx: &Context, children: &[(Holder, ExternalWorkflowHandle)]) {
    let probes = children.iter().map(|(_, child)| {
        let options =
            SignalWorkflowOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let nothing = RawValue::from_value(&(), ctx.payload_converter());
        child.signal(UntypedSignal::<UntypedWorkflow>::new(PROBE_SIGNAL), nothing, options.build())
    });
    let probed = join_all(probes).await;
    for ((holder, _), _) in children.iter().zip(probed).filter(|(_, probed)| probed.is_err()) {
        end_silent_child(ctx, *holder);
    }
}

async fn probe_when_quiet(ctx: &Context) -> Infallible {
    loop {
        wait_until(ctx, |own| !own.state.schedule.active().is_empty()).await;
        let before = ctx.state(|own| own.events);
        ctx.timer(
            TimerOptions::builder(MAX_QUIET)
                .cancellation_token(WorkflowCancellationToken::new())
                .build(),
        )
        .await;
        if ctx.state(|own| own.events) == before {
            for children in active_children(ctx).chunks(MAX_COMMANDS) {
                probe(ctx, children).await;
            }
        }
        ctx.state_mut(|own| own.events = ctx.history_length());
    }
}

/// Records a child as terminated, unless it has reported its end.
fn end_silent_child(ctx: &Context, holder: Holder) {
    let report =
        Report { holder, ending: AttemptEnd::Lost(Trouble::Terminated), is_retried: false };
    ctx.state_mut(|own| own.state.take_report(report, now(ctx)));
}
