//! One stretch of work, from its first event to `run_finished`.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join;
use futures_util::stream::FuturesUnordered;
use zuno_schema::SessionId;
use zuno_schema::event::{self, *};

use super::seams::Launch;
use super::work::{Ending, Work};
use super::{inbox, run_worktree, title};
use crate::cancel::{Cancel, by_a_person};
use crate::checkpoints::undo_leftovers;
use crate::link::{Command, ForInbox, InputError, Reply};
use crate::recorder::Warning;
use crate::run::Run;
use crate::state::PRIMARY;

/// Records the first event of a stretch that is not the run's first.
pub(super) fn begin(run: &Run<'_>, work: &Work) {
    let resumed = Event::RunResumed {
        run: run.state().started.run.clone(),
        format: event::FORMAT,
        digest: run.plan.digest().clone(),
        settings: run.settings.clone(),
        aside: work.aside(),
    };
    run.recorder.record_small(None, resumed);
    run.activity.lift_halt();
}

/// Does `work` until it ends, or is stopped and has wound down, and records the last event.
/// Returns whether prompts that are waiting should be begun next.
pub(super) async fn run<'a>(launch: &mut Launch, run: &'a Run<'a>, work: Work) -> bool {
    let cancel = Cancel::default();
    let limit = run.settings.budget.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
    let time_left = limit.saturating_sub(run.state().running_time);
    let stop = launch.link.stop();
    let reason_to_stop = || {
        if stop.is_cancelled() {
            return FailureKind::Interrupted.because("the run was interrupted");
        }
        let failure = FailureKind::Budget.because(format!("the time budget of {limit:?} is spent"));
        failure.advising(Advice::RaiseLimit { limit: Limit::Time })
    };
    if stop.is_cancelled() || time_left.is_zero() {
        cancel.cancel(reason_to_stop());
    }
    let stopped = async {
        stop.run_until_cancelled(run.clock.sleep(time_left)).await;
        reason_to_stop()
    };
    let wants_title = launch.seams.gives_titles
        && run.state().started.target == Target::Agent
        && run.state().sessions.is_empty();
    let all_work = Box::pin(async {
        match recover_files(run, &cancel).await {
            Ok(()) if wants_title => {
                join(with_child_prompts(run, &work, &cancel), title::give(run, &cancel)).await.0
            }
            Ok(()) => with_child_prompts(run, &work, &cancel).await,
            Err(failure) => Outcome::from(failure).into(),
        }
    });
    let ending = take_commands(launch, run, cancel.when(stopped, all_work)).await;

    // What stopped the whole run explains more than how one of its parts ended.
    let Ending { mut outcome, nodes, council } = ending;
    if let Err(reason) = cancel.check()
        && !outcome.is_completed()
    {
        outcome = outcome.with_failure(reason);
    } else if let Err(reason) = run.check_not_halted() {
        outcome = outcome.with_failure(reason);
    } else if outcome.is_completed()
        && let Some(failure) = forbidden_denial(run)
    {
        outcome = outcome.with_failure(failure);
    }
    // Queued prompts do not begin after a stop. Nor do they after a failure, unless the run is kept
    // open, since the next stretch's outcome would hide that failure.
    let is_stopped = run.may_go_on(&cancel).is_err();
    let goes_on = !is_stopped && (outcome.is_completed() || launch.seams.stays_open);
    run.report_servers();
    undo_leftovers(run.recorder, &run.tools.workspace).await;
    if let Err(failure) = secure_files(run, &cancel).await {
        outcome = outcome.with_failure(failure);
    }
    let checkpoints = &run.tools.checkpoints;
    if checkpoints.own.checkout().is_some() {
        // A child's prompt does not change how the run itself stands.
        let standing = if work.aside().is_some() { run.state().outcome.clone() } else { None };
        let mut ends = standing.iter().chain([&outcome]);
        checkpoints
            .keeps_own
            .set(ends.any(|end| checkpoints.keeps(run.recorder, &checkpoints.own, end)));
    }
    let finished = {
        let state = run.state();
        let (usage, agents) = (state.usage, state.usage_by_agent());
        let (denials, warnings) = (state.denials.clone(), state.warnings.clone());
        let (changes, branch) =
            (state.files().lists(), state.files().branch().map(|branch| branch.name.clone()));
        RunFinished { outcome, usage, agents, nodes, council, denials, warnings, changes, branch }
    };
    run.recorder.record(None, Event::RunFinished(Box::new(finished))).await;
    goes_on
}

/// Finishes a merge that a kill cut off, and records what its commands had changed.
async fn recover_files(run: &Run<'_>, cancel: &Cancel) -> Result<(), Failure> {
    let checkpoints = &run.tools.checkpoints;
    let recovered =
        cancel.guard_with_grace(checkpoints.recover(run.recorder, &checkpoints.own)).await?;
    recovered.map_err(|error| {
        FailureKind::Worktree.because(format!("a merge or an undo cannot be finished: {error}"))
    })
}

/// Records the open side effects, packs the checkpoints, and updates the run's branch.
async fn secure_files(run: &Run<'_>, cancel: &Cancel) -> Result<(), Failure> {
    let checkpoints = &run.tools.checkpoints;
    let secure = async {
        checkpoints.end_all(run.recorder, &checkpoints.own).await;
        checkpoints.pack(run.recorder).await;
        run_worktree::update_branch(run).await
    };
    cancel.guard_with_grace(secure).await?
}

fn forbidden_denial(run: &Run<'_>) -> Option<Failure> {
    if !run.settings.fail_on_denial {
        return None;
    }
    let state = run.state();
    let message = if let Some(Denial { agent, tool, resource, .. }) = state.denials.first() {
        format!("`{agent}` was denied `{tool} {resource}`")
    } else {
        let denied = &state.nodes.values().find(|node| node.result.denials > 0)?.result;
        let noun = if denied.reused_from.is_some() { "reused node" } else { "node" };
        format!("the {noun} `{}` was denied a call", denied.id)
    };
    Some(FailureKind::Denied.because(format!("{message}, and this run fails on a denial")))
}

/// Does `work`, and beside it, one at a time, the prompts of children that have completed.
async fn with_child_prompts<'a>(run: &'a Run<'a>, work: &Work, cancel: &Cancel) -> Ending {
    let (mut last_number, main_session) = match work {
        Work::FollowUp { number, session } => (*number, Some(session)),
        Work::Target | Work::Compaction => (0, None),
    };
    // Nothing else will give work to a child whose own work is complete.
    let is_free = |id: &SessionId| {
        let state = run.state();
        let has_completed = state.completed(&state.sessions[id].started.cause).is_some();
        has_completed && id.as_str() != PRIMARY && Some(id) != main_session
    };
    let mut cut_short = Work::cut_short(&run.state());
    cut_short.retain(|work| work.child().is_some_and(is_free));
    let prompted_child = || inbox::prompted(run).into_iter().find(is_free);

    let has_ended = Cell::new(false);
    let main = async {
        let ending = work.carry_out(run, cancel.clone()).await;
        has_ended.set(true);
        run.activity.notify();
        ending
    };
    let children = async {
        for work in cut_short {
            prompt_child(run, work, cancel).await;
        }
        loop {
            run.activity.wait_until(|| has_ended.get() || prompted_child().is_some()).await;
            let Some(session) = prompted_child() else { return };
            if run.may_go_on(cancel).is_err() {
                return;
            }
            last_number = last_number.max(run.state().last_follow_up()) + 1;
            prompt_child(run, Work::FollowUp { number: last_number, session }, cancel).await;
        }
    };
    join(main, children).await.0
}

/// The run's own outcome does not depend on this, so a failure is a warning.
async fn prompt_child<'a>(run: &'a Run<'a>, work: Work, cancel: &Cancel) {
    let outcome = work.carry_out(run, cancel.clone()).await.outcome;
    if let (Some(id), Some(Failure { message, advice, .. })) = (work.child(), outcome.error) {
        let message = format!("session {id} did not answer its prompt: {message}");
        run.recorder.warn(Warning { message, advice });
    }
}

/// Serves the handle until `work` has ended.
async fn take_commands<T>(launch: &mut Launch, run: &Run<'_>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let mut deliveries = FuturesUnordered::new();
    let stop = launch.link.stop();
    let done = loop {
        let is_stopped = stop.is_cancelled();
        let command = tokio::select! {
            biased;
            done = &mut work => break done,
            Some(()) = deliveries.next() => continue,
            // What is sent after a cancel is for the next stretch, and waits for it.
            () = stop.cancelled(), if !is_stopped => continue,
            Some(command) = launch.commands.recv(), if !is_stopped => command,
        };
        match command {
            Command::Send(message, reply) => deliveries.push(deliver(run, message, reply)),
            Command::CancelSession(id, reply) => {
                let _ = reply.send(cancel_session(run, id));
            }
            Command::ChangePlan(.., reply) | Command::Compact(reply) | Command::Withdraw(reply) => {
                let _ = reply.send(Err(InputError::Busy));
            }
            Command::Close => launch.seams.stays_open = false,
        }
    };
    deliveries.collect::<()>().await;
    done
}

async fn deliver(run: &Run<'_>, message: ForInbox, reply: Reply) {
    let delivered = async {
        let id = inbox::check(run, &message)?;
        let seq = inbox::add(run, &id, message.mode, message.input).await?;
        Ok(run.recorder.writer.synced(seq).await?)
    };
    let _ = reply.send(delivered.await);
}

pub(super) fn cancel_session(run: &Run<'_>, name: SessionId) -> Result<(), InputError> {
    let id = inbox::addressee(&run.state(), Some(&name))?;
    let cancel = run.activity.cancel_of(&id).ok_or(InputError::NotAtWork(id))?;
    cancel.cancel(by_a_person());
    Ok(())
}
