//! The loop itself. It keeps no history of its own: each step is decided from the state that its
//! events have built, so a resumed session is simply one whose state an earlier process built.

use serde_json::Value;
use zuno_schema::event::*;

use super::call::Delegation;
use super::context::Session;
use super::{answer, tools, turn};
use crate::offload;
use crate::state::Entry;

/// The same calls with the same results, this many times in a row, fail the session.
const MAX_REPEATS: usize = 5;

/// What a session has to do next.
enum Step {
    RunCalls,
    Request,
    Conclude,
}

/// Works until the model has given its answer.
pub(super) async fn work(
    session: &Session<'_>,
    delegation: &'static dyn Delegation,
) -> Result<Value, Failure> {
    let may_retry = session.run.activity.take_retry(&session.id);
    if !may_retry && let Some(uncertain) = uncertainty(session) {
        return Err(uncertain);
    }
    loop {
        session.cancel.check()?;
        match next_step(session) {
            Step::RunCalls => tools::run_open_calls(session, delegation).await?,
            Step::Request => {
                read_messages(session).await;
                refuse_repetition(session)?;
                close_at_step_limit(session);
                turn::take_turn(session).await?;
            }
            Step::Conclude => {
                if let Some(output) = conclude(session).await? {
                    return Ok(output);
                }
            }
        }
    }
}

fn next_step(session: &Session<'_>) -> Step {
    let state = session.state();
    match state.conversation.entries.last() {
        // A model may call a tool although it was offered none. Its text is then all there is.
        Some(Entry::Turn(_)) if state.closing.is_some() => Step::Conclude,
        _ if state.open_calls().next().is_some() => Step::RunCalls,
        Some(Entry::Turn(turn)) if !turn.paused => Step::Conclude,
        _ => Step::Request,
    }
}

/// The output, unless there is a new message or a repair, for which the model gets another turn.
async fn conclude(session: &Session<'_>) -> Result<Option<Value>, Failure> {
    let can_go_on = || !session.jobs.must_be_awaited() || session.is_steered();
    if !can_go_on() {
        let wait = session.cancel.guard(session.run.activity.wait_until(can_go_on));
        session.wait_for_children(wait).await?;
    }
    if read_messages(session).await {
        return Ok(None);
    }
    let output = answer::accept(session).await?;
    // A person may have written while the answer was being checked.
    Ok(if session.is_steered() { None } else { output })
}

/// Adds jobs' reports and a person's steering to the conversation. Returns whether there were any.
async fn read_messages(session: &Session<'_>) -> bool {
    let mut has_read = session.jobs.deliver_reports(session.cap()).await;
    loop {
        let Some(queued) = session.state().next_input(InputMode::Steer).cloned() else {
            return has_read;
        };
        let input =
            offload::sized(offload::input_bytes(&queued), move || Input::clone(&queued)).await;
        session.record(Event::Noted { note: Note::Steer, input }).await;
        has_read = true;
    }
}

fn refuse_repetition(session: &Session<'_>) -> Result<(), Failure> {
    let state = session.state();
    let Some(Entry::Results(results)) = state.conversation.entries.last() else { return Ok(()) };
    if state.repeats < MAX_REPEATS {
        return Ok(());
    }
    let names = Vec::from_iter(results.iter().map(|(call, _)| call.name.as_str())).join("`, `");
    let message = format!(
        "the model repeated the same `{names}` call with the same result {MAX_REPEATS} times in a row"
    );
    Err(FailureKind::Repetition
        .because(message)
        .advising("reword the prompt, or use a stronger model"))
}

fn close_at_step_limit(session: &Session<'_>) {
    let limit = session.authority.agent.steps.get();
    if session.state().steps < limit || session.state().closing.is_some() {
        return;
    }
    let (agent, id) = (&session.authority.name, &session.id);
    session.run.recorder.warn(format!(
        "`{agent}` ({id}) reached its step limit of {limit}, so its answer may be incomplete"
    ));
    let input = Input::new("step limit", session.run.sentences().step_limit.as_str());
    session.record_small(Event::Noted { note: Note::StepLimit, input });
}

/// The failure of a session that has a side effect whose end is unknown.
pub(super) fn uncertainty(session: &Session<'_>) -> Option<Failure> {
    let state = session.state();
    let (_, call) = state.uncertain_call()?;
    let name = match &state.cause {
        Cause::Node { caller: None, node, .. } => node.to_string(),
        _ => session.id.to_string(),
    };
    let message = format!("the call `{call}` began, and whether it took effect is unknown");
    Some(FailureKind::Uncertain.because(message).advising(Advice::DecideCall { name }))
}
