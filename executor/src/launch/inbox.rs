//! Puts a person's messages in sessions' inboxes. An inbox is a part of the journal, so a message
//! that was acknowledged is read even if this process ends first.

use zuno_schema::SessionId;
use zuno_schema::event::{Cause, Event, Input, InputMode, Instance};
use zuno_schema::plan::Plan;

use super::input::check_attachments;
use crate::checkpoints::needs_its_checkout;
use crate::link::{ForInbox, InputError};
use crate::refusal::Refusal;
use crate::run::Run;
use crate::state::RunState;

/// The session that `name` means: its id or its node's, or by default the primary agent's.
pub(super) fn addressee(state: &RunState, name: Option<&SessionId>) -> Result<SessionId, Refusal> {
    let (id, _) = match name {
        Some(name) => state.find_session(name)?,
        None => state.primary().ok_or(Refusal::NoPrimarySession)?,
    };
    Ok(id.clone())
}

/// Checks that a session can be given new work. That ends its open calls, so none of them may be
/// uncertain, except in a session for which `is_accounted_for` holds.
pub(super) fn check_promptable(
    state: &RunState,
    plan: &Plan,
    id: &SessionId,
    is_accounted_for: impl Fn(&SessionId) -> bool,
) -> Result<(), Refusal> {
    let session = &state.sessions[id];
    if matches!(session.started.cause, Cause::Synthesis { .. }) {
        return Err(Refusal::CannotContinue(format!(
            "session {id} is a council's synthesis, not an agent"
        )));
    }
    let has_agents =
        state.lineage(id).all(|(_, member)| plan.agents.contains_key(&member.started.agent));
    if !has_agents
        || !session.started.routing.all().all(|route| plan.models.contains_key(&route.model))
    {
        return Err(Refusal::CannotContinue(format!(
            "the plan lacks the agent or a model of session {id}"
        )));
    }
    // A prompt works in the run's own folder, where the session would not find what it has done.
    let is_unfinished = |isolated: &Instance| {
        state.result_of(isolated).is_none_or(|result| needs_its_checkout(&result.outcome))
    };
    for (isolated, _) in state.files().unmerged().filter(|(isolated, _)| is_unfinished(isolated)) {
        if state.nodes_above(id).any(|node| node.belongs_to(isolated)) {
            return Err(Refusal::CannotContinue(format!(
                "session {id} works in the worktree of `{isolated}`, which has to end first"
            )));
        }
    }
    let callers = state.open_calls_of(id);
    let below = callers.iter().flat_map(|caller| state.working_for(caller));
    for (id, session) in [(id, session)].into_iter().chain(below) {
        if let Some((_, call)) = session.uncertain_call()
            && !is_accounted_for(id)
        {
            return Err(Refusal::UncertainCall { session: id.clone(), call });
        }
    }
    Ok(())
}

/// Checks a message, and returns the session that it is for.
pub(super) fn check(run: &Run<'_>, message: &ForInbox) -> Result<SessionId, InputError> {
    let state = run.state();
    let id = addressee(&state, message.session.as_ref())?;
    let Input { parts, media } = &message.input;
    if media.is_empty() && parts.iter().all(|part| part.text.trim().is_empty()) {
        return Err(Refusal::CannotContinue("the message is empty".to_owned()).into());
    }
    check_attachments(&run.plan, &state.sessions[&id].started.routing, &message.input)?;
    if message.mode == InputMode::Prompt {
        check_promptable(&state, &run.plan, &id, |id| run.activity.is_accounted_for(id))?;
    } else if !run.activity.reads_inbox(&id) {
        return Err(InputError::NotAtWork(id));
    }
    Ok(id)
}

/// Puts a checked message in the inbox of session `id`, and returns its record's `seq`.
pub(super) async fn add(
    run: &Run<'_>,
    id: &SessionId,
    mode: InputMode,
    input: Input,
) -> Result<u64, InputError> {
    let event = run.recorder.encode(Event::InputQueued { mode, input }).await;
    // Encoding a large message takes time, in which the session may have ended.
    if mode == InputMode::Steer && !run.activity.reads_inbox(id) {
        return Err(InputError::NotAtWork(id.clone()));
    }
    let seq = run.recorder.commit(Some(id), event, None);
    run.activity.notify();
    Ok(seq)
}

/// Empties every inbox.
pub(super) async fn withdraw(run: &Run<'_>) -> Result<(), InputError> {
    let with_input = Vec::from_iter(
        run.state()
            .addressed()
            .filter(|(_, session)| session.has_input())
            .map(|(id, _)| id.clone()),
    );
    for id in with_input {
        let seq = run.recorder.record_small(Some(&id), Event::InputWithdrawn {});
        run.recorder.writer.synced(seq).await?;
    }
    Ok(())
}

/// The sessions that have a prompt waiting, and could begin it now.
pub(super) fn prompted(run: &Run<'_>) -> Vec<SessionId> {
    let state = run.state();
    let waiting = state.addressed().filter(|(id, session)| {
        session.next_input(InputMode::Prompt).is_some()
            && !run.activity.is_at_work(id)
            && check_promptable(&state, &run.plan, id, |id| run.activity.is_accounted_for(id))
                .is_ok()
    });
    waiting.map(|(id, _)| id.clone()).collect()
}
