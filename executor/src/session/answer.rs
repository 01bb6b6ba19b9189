//! Accepts a final answer, checking it against the node's schema where there is one.

use serde_json::Value;
use zuno_providers::{CALL_AS_TEXT_ADVICE, has_call_as_text};
use zuno_schema::event::{Event, Failure, FailureKind, Input, Note, Turn};
use zuno_workflow::shape::{self, unfenced};

use super::context::Session;
use crate::offload;
use crate::recorder::Warning;
use crate::state::Shared;

/// How often in a row a call written as text is pointed out, before the session fails.
const MAX_CALLS_AS_TEXT: usize = 2;

/// The output, or `None` if the model has been asked to repair its answer.
pub(super) async fn accept(session: &Session<'_>) -> Result<Option<Value>, Failure> {
    let turns = session.state().conversation.answer();
    let mut mismatch = None;
    if let Some(schema) = &session.prefix.output
        && session.run.backend.gives_real_answers()
    {
        let (schema, turns) = (schema.clone(), turns.clone());
        let parse = move || shape::parse(schema, unfenced(&text_of(&turns)), "the answer");
        // What matches the schema is the answer, even if it looks like a call.
        match session.cancel.guard(offload::blocking(parse)).await? {
            Ok(output) => return Ok(Some(output)),
            Err(problems) => mismatch = Some(problems),
        }
    }
    let Some(text) = text_unless_a_call(session, turns).await else {
        return point_out_call(session).map(|()| None);
    };
    let Some(problems) = mismatch else { return accept_text(text).map(Some) };
    if session.state().closing == Some(Note::Repair) {
        return Err(FailureKind::InvalidOutput.because(format!(
            "the answer does not match the `output` schema, even after a repair: {problems}"
        )));
    }
    let text = session.run.sentences().repair.fill(&[("problems", &problems)]);
    session.record_small(Event::Noted { note: Note::Repair, input: Input::new("repair", text) });
    Ok(None)
}

/// The whole answer, or `None` if it is a tool call that was written as text.
async fn text_unless_a_call(session: &Session<'_>, turns: Vec<Shared<Turn>>) -> Option<String> {
    let bytes = turns.iter().map(|turn| turn.text.len()).sum();
    let (prefix, may_call) = (session.prefix.clone(), session.model().tool_call);
    offload::sized(bytes, move || {
        let text = text_of(&turns);
        if may_call && has_call_as_text(unfenced(&text), &prefix.tools) { None } else { Some(text) }
    })
    .await
}

fn point_out_call(session: &Session<'_>) -> Result<(), Failure> {
    let model = session.state().route().model.clone();
    let fact = format!("`{model}` wrote a tool call as text, so nothing was run");
    if session.state().closing == Some(Note::StepLimit) {
        let failure = FailureKind::InvalidOutput.because(format!("at its step limit, {fact}"));
        return Err(failure.advising("raise the agent's `steps`"));
    }
    if session.state().closing.is_some() || session.state().calls_as_text >= MAX_CALLS_AS_TEXT {
        return Err(FailureKind::InvalidOutput.because(fact).advising(CALL_AS_TEXT_ADVICE));
    }
    session.run.recorder.warn(Warning { message: fact, advice: Some(CALL_AS_TEXT_ADVICE.into()) });
    let input = Input::new("call as text", session.run.sentences().call_as_text.as_str());
    session.record_small(Event::Noted { note: Note::CallAsText, input });
    Ok(())
}

fn accept_text(text: String) -> Result<Value, Failure> {
    if text.trim().is_empty() {
        let message = "the model reached its step limit and gave no closing answer";
        return Err(FailureKind::EmptyAnswer
            .because(message)
            .advising("raise the agent's `steps`"));
    }
    Ok(text.into())
}

fn text_of(turns: &[Shared<Turn>]) -> String {
    turns.iter().map(|turn| turn.text.as_str()).collect()
}
