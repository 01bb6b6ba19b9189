//! An output or a failure.
#![expect(deprecated, reason = "this is the one place that knows both homes of an output")]

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Failure, Status};
use crate::plan::Sentences;

/// An output or a failure.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Outcome {
    /// How the work ended.
    pub status: Status,
    /// A string, or JSON under an `output` schema. `null` when there is none.
    #[deprecated = "use `value()`: this is `null` in an outcome that shares its output"]
    #[schemars(transform = keep_current)]
    pub output: Value,
    /// Present unless the status is `completed` or `omitted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// The output, once [`Outcome::share`] has moved it here.
    #[serde(skip)]
    pub shared: Option<Arc<Value>>,
}

/// Only the Rust field is deprecated, and not the key in JSON.
fn keep_current(schema: &mut schemars::Schema) {
    schema.remove("deprecated");
}

impl Outcome {
    /// Success, with this output.
    pub fn completed(output: impl Into<Value>) -> Self {
        Self { status: Status::Completed, output: output.into(), error: None, shared: None }
    }

    /// The outcome of a node that was not to run.
    pub fn omitted() -> Self {
        Self { status: Status::Omitted, ..Self::completed(Value::Null) }
    }

    /// Whether the work succeeded.
    pub fn is_completed(&self) -> bool {
        self.status == Status::Completed
    }

    /// The output: a string, JSON under an `output` schema, or `null` when there is none.
    pub fn value(&self) -> &Value {
        self.shared.as_deref().unwrap_or(&self.output)
    }

    /// The output as a person or a model reads it.
    pub fn text(&self) -> Cow<'_, str> {
        match self.value() {
            Value::String(text) => text.into(),
            Value::Null if !self.is_completed() => "".into(),
            json => json.to_string().into(),
        }
    }

    /// `text`, which tells a model of this work, after its failure if it has one.
    pub fn report(&self, sentences: &Sentences, text: &str) -> String {
        let Some(error) = &self.error else { return text.to_owned() };
        let values: [(_, &dyn Display); 3] =
            [("status", &self.status), ("error", error), ("text", &text)];
        sentences.failed_result.fill(&values).trim_end().to_owned()
    }

    /// The same ending, with another output.
    pub fn with_output(self, output: impl Into<Value>) -> Self {
        Self { output: output.into(), shared: None, ..self }
    }

    /// The same output, for work that ended with `failure`.
    pub fn with_failure(self, failure: Failure) -> Self {
        Self { status: failure.kind.status(), error: Some(failure), ..self }
    }

    /// Makes clones cheap. A session, its node and the run all end with the same output, and a
    /// large one should be in memory once.
    pub fn share(&mut self) {
        if self.shared.is_none() {
            self.shared = Some(Arc::new(self.output.take()));
        }
    }

    /// The output, which is not copied if it is shared already.
    pub fn shared_value(&self) -> Arc<Value> {
        self.shared.clone().unwrap_or_else(|| Arc::new(self.output.clone()))
    }

    /// Puts the output back in the `output` field.
    pub fn unshare(&mut self) {
        if let Some(shared) = self.shared.take() {
            self.output = Arc::unwrap_or_clone(shared);
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::completed(Value::Null).with_failure(failure)
    }
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        self.status == other.status && self.error == other.error && self.value() == other.value()
    }
}

impl Serialize for Outcome {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            status: Status,
            output: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: &'a Option<Failure>,
        }
        Written { status: self.status, output: self.value(), error: &self.error }
            .serialize(serializer)
    }
}
