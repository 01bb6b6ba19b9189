//! What a workflow records between the starts and ends of its nodes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Caller;
use crate::NodeId;
use crate::json::Object;

/// One run of a node: the node itself, one of its items, or one of its rounds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Instance {
    /// The `workflow` call that ran it; absent if the workflow is the run's target.
    pub caller: Option<Caller>,
    /// Its path in the workflow, such as `each[3]` or `attempt[1].test`.
    pub node: NodeId,
}

impl Instance {
    /// The instance at the path `node` of the workflow that `caller` started.
    pub fn new(caller: Option<Caller>, node: NodeId) -> Self {
        Self { caller, node }
    }

    /// Whether a person could mean it by `name`: its path, or that with its caller before it.
    pub fn is_named(&self, name: &str) -> bool {
        self.node.as_str() == name || self.to_string() == name
    }
}

/// A name that no other instance of the run has: `each[3]`, or `main:0/each[3]` for the first call
/// of the session `main`.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Caller { session, call }) = &self.caller {
            write!(f, "{session}:{call}/")?;
        }
        f.write_str(&self.node)
    }
}

/// Whether `path` is that of an item, a round or a member of `outer`, at any depth.
pub fn is_inside(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['[', '.']))
}

/// Whether `path` is `outer` itself, or [inside](is_inside) it.
pub fn belongs_to(path: &str, outer: &str) -> bool {
    path == outer || is_inside(path, outer)
}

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
    /// The files that agents have written or edited so far.
    pub changes: Vec<String>,
}

impl Question {
    /// `text`, with what is shown beside it.
    pub fn new(text: String, with: Object, changes: Vec<String>) -> Self {
        Self { text, with, changes }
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
