//! A plan with its format number and digest: the document that is written, reviewed and run.

use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dialect::{Api, Dialect};
use super::whole::Plan;
use super::wording::Sentences;
use crate::Digest;
use crate::json::{MAX_VALUES, is_exact, parse};
use crate::tool::{Tool, arguments};

/// The format of the plans that this version writes. It reads every earlier one too.
pub const FORMAT: u64 = 2;

/// The size of the largest plan file that can be run.
pub const MAX_BYTES: u64 = 256 << 20;

/// What the zuno that wrote format 1 said to models. It was in the program then, not in the plan.
/// A format 1 plan was reviewed with these words, so they never change.
const FORMAT_1_WORDING: &str = include_str!("format-1-wording.json");

/// The sentences that came after format 1. A plan from before one of them gets its current text.
const LATER_SENTENCES: &[&str] = &[
    "call_as_text",
    "council_request",
    "files_rewritten",
    "input_schemas",
    "item_output",
    "node_input",
    "node_item",
    "node_value",
    "previous_round",
    "results_received",
    "shell_background",
    "subtask_request",
    "workflow_inputs",
    "workflow_request",
];

/// A frozen zuno plan.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(title = "zuno plan")]
pub struct Sealed {
    /// The version of the plan format.
    format: u64,
    /// The SHA-256 of the RFC 8785 form of this document without `digest`.
    digest: Digest,
    #[serde(flatten)]
    plan: Arc<Plan>,
    /// The text that the plan was opened from.
    #[serde(skip)]
    original: Option<Arc<str>>,
    #[serde(skip)]
    predates_chats: bool,
}

/// Why a text cannot be used as a plan.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The text does not parse.
    #[error("it is not valid JSON ({0})")]
    NotJson(serde_json::Error),
    /// It is some other JSON document.
    #[error("it is not a plan: it has no `format` and `digest`")]
    NotAPlan,
    /// This version does not know its format.
    #[error("it has format {0}, and this zuno reads formats 1 to {FORMAT}")]
    OtherFormat(u64),
    /// Its content does not match its digest.
    #[error("it was changed after it was written: its digest is {stated}, its content {actual}")]
    Altered {
        /// The digest in the document.
        stated: Digest,
        /// The digest of the content.
        actual: Digest,
    },
    /// A field is missing or has the wrong type.
    #[error("it is malformed ({0})")]
    Malformed(serde_json::Error),
    /// It has a field, at this path, that would be ignored. The field may be a guard.
    #[error("it has the field `{0}`, which this zuno does not know and so could not obey")]
    UnknownField(String),
}

impl Sealed {
    /// Seals `plan` in the current format.
    pub fn new(plan: Plan) -> Self {
        let mut document = json!(plan);
        document["format"] = FORMAT.into();
        let digest = Digest::of_json(&document);
        Self { format: FORMAT, digest, plan: Arc::new(plan), original: None, predates_chats: false }
    }

    /// Parses a plan file of any released format, and proves that it is what its digest says.
    pub fn open(text: &str) -> Result<Self, OpenError> {
        let json = text.trim_start_matches('\u{feff}');
        let mut document: Value = parse(json, MAX_VALUES).map_err(OpenError::NotJson)?;
        let format = format_of(&document).ok_or(OpenError::NotAPlan)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(OpenError::OtherFormat(format));
        }
        let stated = take(&mut document, "digest").ok_or(OpenError::NotAPlan)?;
        let stated = Digest::deserialize(stated).map_err(|_| OpenError::NotAPlan)?;
        let actual = Digest::of_json(&document);
        if stated != actual {
            return Err(OpenError::Altered { stated, actual });
        }

        if has_inexact_integer(&document) {
            let problem = "it has an integer above 2^53, which its digest does not cover exactly";
            return Err(OpenError::Malformed(serde::de::Error::custom(problem)));
        }

        take(&mut document, "format");
        if format == 1 {
            migrate_format_1(&mut document)?;
        }
        let predates_chats = document["wording"]["tools"].get(Tool::Question.name()).is_none();
        add_later_sentences(&mut document);
        add_later_tools(&mut document);
        add_dialects(&mut document);
        let plan = Plan::deserialize(&document).map_err(OpenError::Malformed)?;
        if let Some(path) = first_unread_field(&document, &json!(plan)) {
            return Err(OpenError::UnknownField(path));
        }
        Ok(Self {
            format,
            digest: actual,
            plan: Arc::new(plan),
            original: Some(text.into()),
            predates_chats,
        })
    }

    /// The format that the plan was written in. In memory it has the shape of the current one.
    pub fn format(&self) -> u64 {
        self.format
    }

    /// Whether the zuno that wrote it had no chats, and so none of what is only for them.
    pub fn predates_chats(&self) -> bool {
        self.predates_chats
    }

    /// The digest of the plan as it was written.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The text of the plan file. For a plan that was opened, these are the original bytes.
    pub fn to_text(&self) -> String {
        match &self.original {
            Some(text) => text.as_ref().to_owned(),
            None => serde_json::to_string_pretty(self).expect("a plan has only string keys") + "\n",
        }
    }
}

/// Gives the document that the digest covers, and so leaves out what a migration added.
impl Serialize for Sealed {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            format: u64,
            digest: &'a Digest,
            #[serde(flatten)]
            plan: &'a Plan,
        }
        match &self.original {
            Some(text) => parse::<Value>(text.trim_start_matches('\u{feff}'), MAX_VALUES)
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
            None => Document { format: self.format, digest: &self.digest, plan: &self.plan }
                .serialize(serializer),
        }
    }
}

impl Deref for Sealed {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// RFC 8785 gives `2` and `2.0` one digest, so they are one format.
fn format_of(document: &Value) -> Option<u64> {
    let number = document.get("format")?.as_f64()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}

fn has_inexact_integer(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_i128().is_some_and(|integer| !is_exact(integer)),
        Value::Array(items) => items.iter().any(has_inexact_integer),
        Value::Object(members) => members.values().any(has_inexact_integer),
        Value::Null | Value::Bool(_) | Value::String(_) => false,
    }
}

fn take(document: &mut Value, key: &str) -> Option<Value> {
    document.as_object_mut()?.shift_remove(key)
}

fn migrate_format_1(document: &mut Value) -> Result<(), OpenError> {
    if document.get("wording").is_some() {
        return Err(OpenError::UnknownField("wording".to_owned()));
    }
    document["wording"] = serde_json::from_str(FORMAT_1_WORDING).map_err(OpenError::Malformed)?;
    Ok(())
}

fn add_later_sentences(document: &mut Value) {
    let Some(Value::Object(written)) = document.pointer_mut("/wording/sentences") else { return };
    for (name, sentence) in Sentences::current().iter() {
        if LATER_SENTENCES.contains(&name) {
            written.entry(name).or_insert_with(|| sentence.as_str().into());
        }
    }
}

/// No agent of a plan from before a tool holds it, so its definition is never sent.
fn add_later_tools(document: &mut Value) {
    let Some(Value::Object(written)) = document.pointer_mut("/wording/tools") else { return };
    for &tool in Tool::ALL.iter().filter(|tool| !tool.is_of_format_1()) {
        written.entry(tool.name()).or_insert_with(|| json!(arguments::definition(tool)));
    }
}

/// A plan from before there were dialects speaks each API plainly.
fn add_dialects(document: &mut Value) {
    let Some(Value::Object(models)) = document.get_mut("models") else { return };
    for model in models.values_mut().filter_map(Value::as_object_mut) {
        if let Some(Ok(api)) = model.get("api").map(Api::deserialize) {
            model.entry("dialect").or_insert_with(|| json!(Dialect::plain(api)));
        }
    }
}

/// The path of the first field of `written` that did not survive parsing.
///
/// `deny_unknown_fields` cannot do this: serde does not support it beside `flatten`, and events,
/// whose readers ignore unknown fields, share some of the plan's types.
fn first_unread_field(written: &Value, read: &Value) -> Option<String> {
    match (written, read) {
        (Value::Object(written), Value::Object(read)) => written.iter().find_map(|(key, value)| {
            let Some(read) = read.get(key) else { return Some(key.clone()) };
            Some(format!("{key}.{}", first_unread_field(value, read)?))
        }),
        (Value::Array(written), Value::Array(read)) => {
            written.iter().zip(read).enumerate().find_map(|(index, (value, read))| {
                Some(format!("{index}.{}", first_unread_field(value, read)?))
            })
        }
        _ => None,
    }
}
