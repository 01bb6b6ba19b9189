//! A test as it is written in `.zuno/test/`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::json::Object;
use crate::{AgentName, Bounded, WorkflowName};

/// The path of the primary agent's work, in a test that has no workflow.
pub const PRIMARY_PATH: &str = "main";

/// One run of a workflow or of the primary agent, on stand-ins, and what must come of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "zuno test")]
#[non_exhaustive]
pub struct TestFile {
    /// For editors. It has no effect.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The workflow to run. Without one, the primary agent is given `prompt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<WorkflowName>,
    /// The primary agent. Default: the plan's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    /// The run's prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The workflow's inputs.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub inputs: Object,
    /// Runs only the node at this path and what it needs, like `--only`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// Grants every permission ask, like `--yes`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub yes: bool,
    /// Cancels the other nodes when one fails, like `--fail-fast`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fail_fast: bool,
    /// Fails the run if a call was denied, like `--fail-on-denial`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fail_on_denial: bool,
    /// The stand-ins, by path. A path without indexes stands for every item and round.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub given: IndexMap<String, StandIn>,
    /// Expressions that must be true once the run has ended.
    pub expect: Vec<String>,
}

/// What takes the place of an agent's work, a command or a person's decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StandIn {
    /// The tool calls that an agent makes before it answers. Each passes the real gate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// An agent's answer, or what a command prints: text, or a value under the node's `output`.
    #[serde(deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// A command's exit code. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1, max = 255))]
    pub exit_code: Option<i32>,
    /// Fails an agent or a command with this message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail: Option<String>,
    /// How many things the sandbox refuses to the node's commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denials: Option<Bounded<0, 1_000_000>>,
    /// A person's decision on an approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approve: Option<bool>,
    /// What they add to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Leaves an approval undecided, so that the run waits.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wait: bool,
    /// Fails the merge of a node that has `isolation`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conflict: bool,
}

/// `null` is an output too, under a schema that allows it.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// What a model does in one turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Turn {
    /// Several calls at once.
    Several(Vec<Call>),
    /// One call.
    One(Call),
}

impl Turn {
    /// Its calls, in order.
    pub fn calls(&self) -> &[Call] {
        match self {
            Self::Several(calls) => calls,
            Self::One(call) => std::slice::from_ref(call),
        }
    }
}

/// A scripted tool call. It is judged, and never carried out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Call {
    /// The name that a model calls the tool by.
    pub tool: String,
    /// Its arguments.
    pub arguments: Object,
    /// What the model is told if the call is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// For `task`: starts the child, and stands in for its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<Box<StandIn>>,
}
