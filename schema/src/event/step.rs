//! What a workflow records between the starts and ends of its nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ChangeList, Instance};
use crate::json::Object;

/// A step of a workflow that is no model's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step<T> {
    /// Where it is taken.
    #[serde(flatten)]
    pub instance: Instance,
    /// What it is.
    #[serde(flatten)]
    pub detail: T,
}

impl<T> Step<T> {
    /// The step `detail` of `instance`.
    pub fn new(instance: Instance, detail: T) -> Self {
        Self { instance, detail }
    }
}

/// The value of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Which condition it is.
    pub condition: Condition,
    /// Its value.
    pub holds: bool,
}

impl Verdict {
    /// That `condition` has the value `holds`.
    pub fn new(condition: Condition, holds: bool) -> Self {
        Self { condition, holds }
    }
}

/// A node's `when`, or the `until` after one round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// It decides whether a node runs.
    When,
    /// It decides whether a round is the last.
    Until,
}

/// The list of a `forEach`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Items {
    /// The items, as an array.
    pub items: Value,
}

impl From<Vec<Value>> for Items {
    fn from(items: Vec<Value>) -> Self {
        Self { items: items.into() }
    }
}

/// A command that is about to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Launched {
    /// Its text, cut short if that is long.
    pub command: String,
    /// Whether it may be run again, unasked, if it is cut off.
    pub idempotent: bool,
}

impl Launched {
    /// The command with this text.
    pub fn new(command: String, idempotent: bool) -> Self {
        Self { command, idempotent }
    }
}

/// What an approval shows a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// The node's question.
    pub text: String,
    /// The values of its `with`.
    pub with: Object,
    /// The files that have changed so far. Without checkpoints, those that agents wrote or edited.
    pub changes: Vec<String>,
    /// The same files by node, where there are checkpoints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes_by_node: Vec<ChangeList>,
}

impl Question {
    /// `text`, with what is shown beside it.
    pub fn new(text: String, with: Object, changes: Vec<String>) -> Self {
        Self { text, with, changes, changes_by_node: Vec::new() }
    }
}

/// A person's answer to an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether they said yes.
    pub approved: bool,
    /// What they added. It may be empty.
    pub comment: String,
}

impl Ruling {
    /// A yes or a no, with a comment.
    pub fn new(approved: bool, comment: String) -> Self {
        Self { approved, comment }
    }
}
