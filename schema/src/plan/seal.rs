//! A plan with its format number and digest: the document that is written, reviewed and run.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Plan;
use crate::Digest;
use crate::json::{MOST_VALUES, parse};

pub const FORMAT: u64 = 1;

/// A frozen zuno plan.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(title = "zuno plan")]
pub struct Sealed {
    /// The version of the plan format.
    format: u64,
    /// The SHA-256 of the RFC 8785 form of this document without `digest`.
    digest: Digest,
    #[serde(flatten)]
    plan: Plan,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it is not valid JSON ({0})")]
    NotJson(serde_json::Error),
    #[error("it is not a plan: it has no `format` and `digest`")]
    NotAPlan,
    #[error("it has format {0}, and this zuno reads format {FORMAT}")]
    OtherFormat(u64),
    #[error("it was changed after it was written: its digest is {stated}, its content {actual}")]
    Altered { stated: Digest, actual: Digest },
    #[error("it is malformed ({0})")]
    Malformed(serde_json::Error),
}

impl Sealed {
    pub fn new(plan: Plan) -> Self {
        let mut document = json!(plan);
        document["format"] = FORMAT.into();
        Self { format: FORMAT, digest: Digest::of_json(&document), plan }
    }

    /// Parses a plan file and proves that it is what its digest says.
    pub fn open(text: &str) -> Result<Self, OpenError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut document: Value = parse(text, MOST_VALUES).map_err(OpenError::NotJson)?;
        let format = document.get("format").and_then(Value::as_u64).ok_or(OpenError::NotAPlan)?;
        if format != FORMAT {
            return Err(OpenError::OtherFormat(format));
        }
        let stated = document
            .as_object_mut()
            .and_then(|members| Digest::deserialize(members.remove("digest")?).ok())
            .ok_or(OpenError::NotAPlan)?;
        let actual = Digest::of_json(&document);
        if stated != actual {
            return Err(OpenError::Altered { stated, actual });
        }
        let plan = Plan::deserialize(document).map_err(OpenError::Malformed)?;
        Ok(Self { format, digest: actual, plan })
    }

    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The text of the plan file.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a plan has only string keys") + "\n"
    }
}

impl Deref for Sealed {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}
