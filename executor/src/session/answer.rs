//! Accepts a final answer, checking it against the node's schema where there is one.

use serde_json::Value;
use zuno_schema::event::{Event, Failure, FailureKind, Input, Note};
use zuno_schema::json::{MAX_VALUES, Object, parse};
use zuno_schema::plan::PromptPart;

use super::Session;

/// Not every API can be told the schema natively, so it is always in the prompt too.
pub(crate) fn output_instruction(schema: &Object) -> PromptPart {
    let schema = Value::from(schema.clone());
    let text = format!(
        "Your final message must be JSON that matches this schema, and nothing else:\n{schema}"
    );
    PromptPart::new("output schema", text)
}

impl Session<'_> {
    /// The output, or nothing if the model has been asked to repair its answer.
    pub(super) fn accept(&self, text: String) -> Result<Option<Value>, Failure> {
        let checked = match self.output.filter(|_| !self.run.is_dry()) {
            Some(schema) => check(schema, &text),
            None if text.trim().is_empty() => {
                let message = "the model reached its step limit and gave no closing answer; raise the agent's `steps`";
                return Err(FailureKind::EmptyAnswer.because(message));
            }
            None => Ok(text.into()),
        };
        match checked {
            Ok(output) => Ok(Some(output)),
            Err(problems) if self.state().closing == Some(Note::Repair) => {
                Err(FailureKind::InvalidOutput.because(format!(
                    "the answer does not match the `output` schema, even after a repair: {problems}"
                )))
            }
            Err(problems) => {
                let text = format!(
                    "That does not match the schema: {problems}\nReply with the corrected JSON only."
                );
                self.emit(Event::Noted { note: Note::Repair, input: Input::new("repair", text) });
                Ok(None)
            }
        }
    }
}

/// Models like to put JSON in a Markdown code fence.
pub(crate) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    fenced.unwrap_or(text)
}

fn check(schema: &Object, text: &str) -> Result<Value, String> {
    let answer =
        parse(unfenced(text), MAX_VALUES).map_err(|error| format!("it is not JSON ({error})"))?;
    let validator =
        jsonschema::validator_for(&schema.clone().into()).map_err(|error| error.to_string())?;
    let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => error.masked_with("the answer").to_string(),
        path => error.masked_with(path.to_owned()).to_string(),
    };
    let problems: Vec<String> = validator.iter_errors(&answer).take(8).map(describe).collect();
    if problems.is_empty() { Ok(answer) } else { Err(problems.join("; ")) }
}
