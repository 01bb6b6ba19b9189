//! One stretch of work, from its first event to `run_finished`.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join;
use futures_util::stream::FuturesUnordered;
use zuno_schema::SessionId;
use zuno_schema::event::{self, *};

use super::inbox;
use super::seams::Launch;
use super::work::{Ending, Work};
use crate::cancel::Cancel;
use crate::link::{Command, ForInbox, InputError, Reply};
use crate::run::Run;
use crate::state::PRIMARY;

/// Records the first event of a stretch that is not the run's first.
pub(super) fn begin(run: &Run<'_>, work: &Work) {
    let resumed = Event::RunResumed {
        run: run.state().started.run.clone(),
        format: event::FORMAT,
        digest: run.plan.digest().clone(),
        settings: run.settings.clone(),
        aside: work.aside().cloned(),
    };
    run.recorder.record_small(None, resumed);
    run.activity.lift_halt();
}

/// Does `work` until it ends, or is stopped and has wound down, and records the last event.
/// Returns whether the run was stopped.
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
    let all_work = Box::pin(with_side_work(run, &work, &cancel));
    let ending = take_commands(launch, run, cancel.when(stopped, all_work)).await;

    // What stopped the whole run explains more than how one of its parts ended.
    let Ending { mut outcome, nodes, council } = ending;
    if let Err(reason) = cancel.check()
        && !outcome.is_completed()
    {
        outcome = outcome.with_failure(reason);
    } else if let Err(reason) = run.proceed() {
        outcome = outcome.with_failure(reason);
    }
    run.report_servers();
    let finished = {
        let state = run.state();
        let (usage, agents) = (state.usage, state.usage_by_agent());
        let (denials, warnings) = (state.denials.clone(), state.warnings.clone());
        RunFinished { outcome, usage, agents, nodes, council, denials, warnings }
    };
    run.recorder.record(None, Event::RunFinished(Box::new(finished))).await;
    cancel.check().and(run.proceed()).is_err()
}

/// A child that has completed need not wait for the whole stretch before it takes a prompt.
async fn with_side_work<'a>(run: &'a Run<'a>, work: &Work, cancel: &Cancel) -> Ending {
    let (mut last_number, main_session) = match work {
        Work::FollowUp { number, session } => (*number, Some(session)),
        Work::Target => (0, None),
    };
    let is_free_child = |id: &SessionId| {
        let has_completed =
            run.state().sessions[id].outcome.as_ref().is_some_and(Outcome::is_completed);
        has_completed && id.as_str() != PRIMARY && Some(id) != main_session
    };
    let next_child = || inbox::prompted(run).into_iter().find(is_free_child);
    let has_ended = Cell::new(false);
    let main = async {
        let ending = work.carry_out(run, cancel.clone()).await;
        has_ended.set(true);
        run.activity.notify();
        ending
    };
    let side = async {
        loop {
            run.activity.wait_until(|| has_ended.get() || next_child().is_some()).await;
            let Some(session) = next_child() else { return };
            if has_ended.get() || cancel.check().and(run.proceed()).is_err() {
                return;
            }
            last_number = last_number.max(run.state().last_follow_up()) + 1;
            Work::FollowUp { number: last_number, session }.carry_out(run, cancel.clone()).await;
        }
    };
    join(main, side).await.0
}

/// Serves the handle until `work` has ended.
async fn take_commands<T>(launch: &mut Launch, run: &Run<'_>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let mut deliveries = FuturesUnordered::new();
    let done = loop {
        let command = tokio::select! {
            biased;
            done = &mut work => break done,
            Some(()) = deliveries.next() => continue,
            Some(command) = launch.commands.recv() => command,
        };
        match command {
            Command::Send(message, reply) => deliveries.push(deliver(run, message, reply)),
            Command::CancelSession(id, reply) => {
                let _ = reply.send(cancel_session(run, id));
            }
            Command::ChangePlan(.., reply) => {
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
    cancel.cancel(FailureKind::Cancelled.because("a person cancelled it"));
    Ok(())
}
