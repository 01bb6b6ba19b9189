//! Accepts a final answer, checking it against the node's schema where there is one.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};
use zuno_schema::event::{Event, Failure, FailureKind, Input, Note, Turn};
use zuno_schema::json::{self, MAX_VALUES, Object};
use zuno_schema::plan::{PromptPart, Sentences};
use zuno_tools::output::abridge;

use super::context::Session;
use crate::offload;
use crate::state::Shared;

/// How many of an answer's problems the model is told.
const MAX_PROBLEMS: usize = 8;
/// Of a longer answer, only the first problem is looked for.
const MAX_EXAMINED_BYTES: usize = 64 << 10;

/// How an answer differs from its schema, in words for the model.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
struct Mismatch(Vec<String>);

/// Not every API can be told the schema natively, so it is always in the prompt too.
pub(crate) fn output_instruction(sentences: &Sentences, schema: &Object) -> PromptPart {
    let text = sentences.output_schema.fill(&[("schema", &Value::from(schema.clone()))]);
    PromptPart::new("output schema", text)
}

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
    let checked = offload::blocking(move || check(schema, &text_of(&turns)));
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

fn check(schema: Object, text: &str) -> Result<Value, Mismatch> {
    let answer = json::parse(unfenced(text), MAX_VALUES)
        .map_err(|error| Mismatch(vec![format!("it is not JSON ({error})")]))?;
    let schema = Value::from(schema);
    let validator =
        jsonschema::validator_for(&schema).map_err(|error| Mismatch(vec![error.to_string()]))?;
    if validator.is_valid(&answer) {
        return Ok(answer);
    }
    // The library builds every error before it yields one. Through references, their number can
    // double with each level of the answer.
    if text.len() <= MAX_EXAMINED_BYTES && !has_references(&schema) {
        return Err(Mismatch(
            validator.iter_errors(&answer).take(MAX_PROBLEMS).map(describe).collect(),
        ));
    }
    let problem =
        first_problem(schema, &answer).unwrap_or_else(|| "the answer is not valid".to_owned());
    Err(Mismatch(vec![problem]))
}

fn has_references(schema: &Value) -> bool {
    let text = schema.to_string();
    ["\"$ref\"", "\"$dynamicRef\"", "\"$recursiveRef\""]
        .iter()
        .any(|keyword| text.contains(keyword))
}

fn first_problem(schema: Value, answer: &Value) -> Option<String> {
    let mut schema = Schema::try_from(schema).ok()?;
    silence_unions(&mut schema);
    jsonschema::validator_for(schema.as_value()).ok()?.validate(answer).err().map(describe)
}

/// The error for a union holds every error of every branch. Under `if`, a union is only tested.
fn silence_unions(schema: &mut Schema) {
    transform_subschemas(&mut silence_unions, schema);
    for keyword in ["anyOf", "oneOf"] {
        let Some(branches) = schema.remove(keyword) else { continue };
        if let Value::Array(conditions) = schema.ensure_object().entry("allOf").or_insert(json!([]))
        {
            conditions.push(json!({ "if": { keyword: branches }, "else": false }));
        }
    }
}

fn describe(error: ValidationError<'_>) -> String {
    let path = error.instance_path().as_str();
    let place = if path.is_empty() { "the answer" } else { path };
    if matches!(error.kind(), ValidationErrorKind::FalseSchema) {
        return abridge(&format!("{place} has none of the forms that are allowed there"));
    }
    abridge(&error.masked_with(place.to_owned()).to_string())
}
