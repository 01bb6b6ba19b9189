//! Settles what an earlier process left open and a resume will not go on with.

use std::collections::HashSet;

use zuno_schema::SessionId;
use zuno_schema::event::*;

use crate::run::Run;
use crate::state::RunState;

/// A job that never began is cancelled, one that was running is uncertain, and neither is
/// replayed. Returns a warning for each job whose report its parent never got.
pub(super) fn settle_jobs(run: &Run) -> Vec<String> {
    let open: Vec<_> = (run.state().jobs.iter())
        .filter(|(_, job)| job.outcome.is_none())
        .map(|(id, job)| (id.clone(), job.caller.clone()))
        .collect();
    for (job, caller) in open {
        let failure = match run.state().has_begun(&caller) {
            true => FailureKind::Uncertain
                .because("the job was running when its process ended, and is not replayed"),
            false => FailureKind::Cancelled.because("the job had not begun when its process ended"),
        };
        end_children(run, &caller, &failure);
        let outcome = Outcome { output: account(&run.state(), &caller).into(), ..failure.into() };
        run.emit(Some(&caller.session), Event::JobFinished { job, outcome });
    }

    let state = run.state();
    let unheard = state.jobs.iter().filter(|(_, job)| !job.delivered);
    let warnings = unheard.filter_map(|(id, job)| match job.outcome.as_ref()?.status {
        Status::Completed if job.delivery == Delivery::Quiet => None,
        Status::Completed => {
            Some(format!("the report of job {id} was never delivered, and stays stored"))
        }
        status => {
            let calls = state.working_for(&job.caller).filter_map(|(_, it)| it.uncertain_call());
            let calls = calls.map(|(_, call)| format!("; whether `{call}` took effect is unknown"));
            Some(format!(
                "background job {id} is {status} and is not replayed{}",
                String::from_iter(calls)
            ))
        }
    });
    warnings.collect()
}

pub(super) fn skip_uncertain_calls(run: &Run, sessions: &HashSet<SessionId>) {
    let calls: Vec<_> = (run.state().sessions.iter())
        .filter(|(id, _)| sessions.contains(*id))
        .filter_map(|(id, session)| Some((id.clone(), session.uncertain_call()?.0)))
        .collect();
    for (id, call) in calls {
        run.emit(
            Some(&id),
            Event::ToolFinished {
                call,
                result: ToolResult::error(run.plan.wording.sentences.call_uncertain.as_str()),
            },
        );
    }
}

/// Ends the open calls for which children have worked, and tells the model how far those got, so
/// that it does not take their work for undone.
pub(super) fn abandon_children(run: &Run, id: &SessionId) {
    let open = Vec::from_iter(run.state().sessions[id].open_calls().map(|(number, _)| number));
    for call in open {
        let caller = Caller { session: id.clone(), call };
        if run.state().has_begun(&caller) {
            end_children(
                run,
                &caller,
                &FailureKind::Cancelled.because("its parent was given other work"),
            );
            let text = format!("This call was interrupted.\n{}", account(&run.state(), &caller));
            run.emit(Some(id), Event::ToolFinished { call, result: ToolResult::error(text) });
        }
    }
}

fn end_children(run: &Run, caller: &Caller, reason: &Failure) {
    let stranded: Vec<_> = (run.state().working_for(caller))
        .filter(|(_, session)| session.outcome.is_none())
        .map(|(id, _)| id.clone())
        .collect();
    stranded
        .iter()
        .for_each(|id| run.emit(Some(id), Event::SessionFinished(reason.clone().into())));
}

/// What the children of a call have done, for the model that made it.
fn account(state: &RunState, caller: &Caller) -> String {
    let lines = state.working_for(caller).map(|(id, session)| {
        let name = match &session.cause {
            Cause::Task { caller: own } if own == caller => format!("task_id {id}"),
            cause => {
                cause.node().map_or_else(|| session.started.agent.to_string(), ToString::to_string)
            }
        };
        let ending = match (
            session.outcome.as_ref().filter(|it| it.is_completed()),
            session.uncertain_call(),
        ) {
            (Some(outcome), _) => format!("It completed:\n{}", outcome.text()),
            (None, Some((_, call))) => format!("Whether its `{call}` took effect is unknown."),
            (None, None) => "It is unfinished.".to_owned(),
        };
        format!(
            "{name}: the effects of its {} tool calls stand. {ending}",
            session.progress.tool_calls
        )
    });
    Vec::from_iter(lines).join("\n")
}
