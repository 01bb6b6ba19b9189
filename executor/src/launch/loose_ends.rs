//! Ends the jobs, calls and sessions that earlier work left open and that will not be continued.

use std::collections::HashSet;

use zuno_schema::event::*;
use zuno_schema::{JobId, SessionId};
use zuno_tools::output::Cap;

use crate::run::Run;
use crate::session;
use crate::state::{Job, RunState};

/// A job that never began is cancelled, one that was running is uncertain, and neither is replayed.
/// Each job whose report its parent never got earns a warning.
pub(super) async fn settle_jobs(run: &Run<'_>) {
    let jobs = Vec::from_iter(run.state().jobs.keys().cloned());
    for id in jobs {
        let Job { caller, outcome, .. } = run.state().jobs[&id].clone();
        if outcome.is_none() {
            let failure = if run.state().has_begun(&caller) {
                FailureKind::Uncertain
                    .because("the job was running when its process ended, and is not replayed")
            } else {
                FailureKind::Cancelled.because("the job had not begun when its process ended")
            };
            end_children(run, &caller, &failure);
            let outcome = Outcome::from(failure).with_output(describe_children(run, &caller));
            run.recorder
                .record(Some(&caller.session), Event::JobFinished { job: id.clone(), outcome })
                .await;
        }
        let warning = unheard_report(&run.state(), &id);
        if let Some(warning) = warning {
            run.recorder.warn(warning);
        }
    }
}

fn unheard_report(state: &RunState, id: &JobId) -> Option<String> {
    let job = &state.jobs[id];
    let status = job.outcome.as_ref()?.status;
    if job.delivered || (status == Status::Completed && job.delivery == Delivery::Quiet) {
        return None;
    }
    if status == Status::Completed {
        return Some(format!("the report of job {id} was never delivered, and stays stored"));
    }
    let mut warning = format!("background job {id} is {status} and is not replayed");
    for (_, call) in
        state.working_for(&job.caller).filter_map(|(_, session)| session.uncertain_call())
    {
        warning += &format!("; whether `{call}` took effect is unknown");
    }
    for open in state.commands_for(&job.caller).filter_map(|(_, step)| step.uncertain_command()) {
        warning += &format!("; whether `{}` took effect is unknown", open.command);
    }
    Some(warning)
}

pub(super) fn skip_uncertain_calls(run: &Run<'_>, sessions: &HashSet<SessionId>) {
    let ids =
        Vec::from_iter(run.state().sessions.keys().filter(|id| sessions.contains(*id)).cloned());
    for id in ids {
        session::skip_uncertain_call(run, &id);
    }
}

/// Ends each open call of the session that has started children. Its result tells the model how far
/// they got, so that it does not assume that nothing was done.
pub(super) async fn abandon_children(run: &Run<'_>, id: &SessionId) {
    let open = run.state().open_calls_of(id);
    for caller in open {
        if run.state().has_begun(&caller) {
            end_children(
                run,
                &caller,
                &FailureKind::Cancelled.because("its parent was given other work"),
            );
            let text =
                run.sentences().call_abandoned.fill(&[("text", &describe_children(run, &caller))]);
            let cap = Cap::new(&run.plan.limits, run.model(run.state().sessions[id].route()));
            let result = ToolResult::error(cap.keep_error(&text));
            run.recorder.record(Some(id), Event::ToolFinished { call: caller.call, result }).await;
        }
    }
}

fn end_children(run: &Run<'_>, caller: &Caller, reason: &Failure) {
    let stranded: Vec<SessionId> = run
        .state()
        .working_for(caller)
        .filter(|(_, session)| session.outcome.is_none())
        .map(|(id, _)| id.clone())
        .collect();
    for id in stranded {
        run.recorder.record_small(Some(&id), Event::SessionFinished(reason.clone().into()));
    }
}

/// What the children of a call have done, for the model that made it.
fn describe_children(run: &Run<'_>, caller: &Caller) -> String {
    let (state, sentences) = (run.state(), run.sentences());
    let tell = |child: &str, calls: usize, ending: &str| {
        sentences.child_account.fill(&[("child", &child), ("calls", &calls), ("ending", &ending)])
    };
    let mut lines = Vec::new();
    for (id, session) in state.working_for(caller) {
        let child = match &session.cause {
            Cause::Task { caller: own } if own == caller => format!("task_id {id}"),
            Cause::Node { node, .. } => node.to_string(),
            _ => session.started.agent.to_string(),
        };
        let ending = if let Some(outcome) =
            session.outcome.as_ref().filter(|outcome| outcome.is_completed())
        {
            sentences.child_completed.fill(&[("text", &outcome.text())])
        } else if let Some((_, call)) = session.uncertain_call() {
            sentences.child_uncertain.fill(&[("call", &call)])
        } else {
            sentences.child_unfinished.as_str().to_owned()
        };
        lines.push(tell(&child, session.progress.tool_calls, &ending));
    }
    for (instance, step) in state.commands_for(caller) {
        let outcome = state.result_of(instance).map(|result| &result.outcome);
        let ending = match (step.open_command(), outcome) {
            (Some(open), _) => sentences.child_uncertain.fill(&[("call", &open.command)]),
            (None, Some(outcome)) if outcome.is_completed() => {
                sentences.child_completed.fill(&[("text", &outcome.text())])
            }
            _ => sentences.child_unfinished.as_str().to_owned(),
        };
        lines.push(tell(&instance.node, 1, &ending));
    }
    lines.join("\n")
}
