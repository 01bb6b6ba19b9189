//! Accepts a final answer, checking it against the node's schema where there is one.

use serde_json::Value;
use zuno_schema::event::{Event, Failure, FailureKind, Input, Note, Turn};
use zuno_workflow::shape;

use super::context::Session;
use crate::offload;
use crate::state::Shared;

/// Models like to put JSON in a Markdown code fence.
pub(crate) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    fenced.unwrap_or(text)
}

/// The output, or `None` if the model has been asked to repair its answer.
pub(super) async fn accept(session: &Session<'_>) -> Result<Option<Value>, Failure> {
    let turns = session.state().conversation.answer();
    let schema = match &session.prefix.output {
        Some(schema) if session.run.backend.gives_real_answers() => schema.clone(),
        _ => return accept_text(turns).await.map(Some),
    };
    let checked =
        offload::blocking(move || shape::parse(schema, unfenced(&text_of(&turns)), "the answer"));
    let problems = match session.cancel.guard(checked).await? {
        Ok(output) => return Ok(Some(output)),
        Err(mismatch) => mismatch,
    };
    if session.state().closing == Some(Note::Repair) {
        return Err(FailureKind::InvalidOutput.because(format!(
            "the answer does not match the `output` schema, even after a repair: {problems}"
        )));
    }
    let text = session.run.sentences().repair.fill(&[("problems", &problems)]);
    session.record_small(Event::Noted { note: Note::Repair, input: Input::new("repair", text) });
    Ok(None)
}

async fn accept_text(turns: Vec<Shared<Turn>>) -> Result<Value, Failure> {
    let bytes = turns.iter().map(|turn| turn.text.len()).sum();
    let text = offload::sized(bytes, move || text_of(&turns)).await;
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
