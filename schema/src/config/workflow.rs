//! Workflows as written.

use std::borrow::Cow;

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::runtime::{NetworkSetting, SandboxMode};
use crate::json::Object;
use crate::{AgentName, Bounded, CategoryName, NodeId, WorkflowName};

/// A fixed graph of agents, commands and approvals.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Workflow {
    /// How many agents and commands may run at once. Default: 4.
    #[untrusted(Free)]
    pub max_parallel: Option<Bounded<1, 64>>,
    /// How many agent nodes the workflow may have, as they are written. Default: 12.
    #[untrusted(Free)]
    pub max_agents: Option<Bounded<1, 64>>,
    /// What a run is given, each as a JSON Schema. One without a `default` is required.
    #[untrusted(Free)]
    pub inputs: Option<IndexMap<String, Object>>,
    /// The nodes.
    #[untrusted(Within)]
    pub nodes: Option<Vec<Node>>,
    /// An expression for the workflow's output. Default: its last node's output.
    #[untrusted(Free)]
    pub output: Option<WrittenExpression>,
}

/// One step of a workflow. It has exactly one of `agent`, `category`, `run`, `approval`, `nodes`
/// and `workflow`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Node {
    /// The node's name, unique among the nodes beside it.
    #[untrusted(Free)]
    pub id: Option<NodeId>,
    /// The agent that does the step.
    #[untrusted(Free)]
    pub agent: Option<AgentName>,
    /// Runs `general` on the active preset's route for this category.
    #[untrusted(Free)]
    pub category: Option<CategoryName>,
    /// A shell line, or a program and its arguments. It runs in the sandbox, without a model.
    #[untrusted(Command)]
    pub run: Option<CommandLine>,
    /// A question for a person. The nodes after this one wait for a yes.
    #[untrusted(Free)]
    pub approval: Option<String>,
    /// A group of nodes. Its output is its last node's.
    #[untrusted(Within)]
    pub nodes: Option<Vec<Node>>,
    /// Another workflow to run, whose inputs are given in `with`.
    #[untrusted(Free)]
    pub workflow: Option<WorkflowName>,

    /// What the step is for. It stands in for `prompt` when that is absent.
    #[untrusted(Free)]
    pub description: Option<String>,
    /// An agent's instructions, sent after the run's prompt.
    #[untrusted(Free)]
    pub prompt: Option<String>,
    /// Nodes that must succeed first. An agent receives their outputs.
    #[untrusted(Command)]
    pub depends_on: Option<Vec<NodeId>>,
    /// Named expressions. An agent gets their values in its prompt, a command as environment
    /// variables, an approval beside its question, and a workflow as its inputs.
    #[untrusted(Command)]
    pub with: Option<IndexMap<String, WrittenExpression>>,
    /// A condition. If it is false the node is omitted, which is no failure.
    #[untrusted(Command)]
    pub when: Option<WrittenExpression>,
    /// Runs the node once for each item of a list.
    #[untrusted(Free)]
    pub for_each: Option<ForEach>,
    /// Runs the node again until a condition holds.
    #[untrusted(Free)]
    pub repeat: Option<Repeat>,
    /// A condition on the node's result. If it is false the node fails. No model sees it.
    #[untrusted(Free)]
    pub assert: Option<WrittenExpression>,
    /// Lets the workflow go on, and succeed, if the node or one of its items fails.
    #[untrusted(Free)]
    pub continue_on_error: Option<bool>,
    /// A JSON Schema that the node's answer or standard output must match. A command can also
    /// have `lines`, for a list of the lines that it prints.
    #[serde(default, deserialize_with = "schema_of_output")]
    #[schemars(with = "Option<OutputSetting>")]
    #[untrusted(Free)]
    pub output: Option<Object>,
    /// Fails the node after this many milliseconds, not counting time in a queue. Default: one
    /// hour for a command, and otherwise none.
    #[untrusted(Free)]
    pub timeout_ms: Option<Bounded<1>>,
    /// `false` keeps the run's attached files from this agent.
    #[untrusted(Free)]
    pub attachments: Option<bool>,
    /// An expression for a command's standard input.
    #[untrusted(Command)]
    pub stdin: Option<WrittenExpression>,
    /// Whether a command that was cut off midway may simply be run again. Default: false.
    #[untrusted(Free)]
    pub idempotent: Option<bool>,
    /// What this command alone can reach.
    #[untrusted(Within)]
    pub sandbox: Option<CommandSandbox>,
    /// `worktree` gives the node, or each of its items, a private checkout. Its changes are merged
    /// back if it succeeds.
    #[untrusted(Free)]
    pub isolation: Option<Isolation>,
}

/// `worktree` is a private checkout of the workspace as it is when the node starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Isolation {
    /// A checkout whose changes are merged back, three-way.
    Worktree,
}

/// An expression in CEL. A number or a boolean stands for itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct WrittenExpression(pub Value);

impl JsonSchema for WrittenExpression {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "boolean", "number"] })
    }
}

/// What a `run` node runs.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
#[non_exhaustive]
pub enum CommandLine {
    /// A line for the shell.
    Line(String),
    /// A program and its arguments, which no shell reads.
    Arguments(Vec<String>),
}

/// A node's `output` as it is written.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
#[non_exhaustive]
pub enum OutputSetting {
    /// A JSON Schema.
    Schema(Object),
    /// `lines`.
    Word(OutputWord),
}

/// `lines` gives the lines that a command prints, as a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutputWord {
    /// Each line of standard output that is not empty.
    Lines,
}

fn schema_of_output<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Object>, D::Error> {
    Ok(match Option::deserialize(input)? {
        Some(OutputSetting::Schema(schema)) => Some(schema),
        Some(OutputSetting::Word(_)) | None => None,
    })
}

/// One instance of a node for each item of a list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ForEach {
    /// An expression for the list.
    #[serde(rename = "in")]
    #[untrusted(Free)]
    pub list: Option<WrittenExpression>,
    /// The most items. A longer list fails the node before any item starts.
    #[untrusted(Free)]
    pub max: Option<Bounded<1, 10_000>>,
}

/// Rounds of a node, until a condition holds.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Repeat {
    /// The condition, which is tried after each round. It sees the nodes of a group.
    #[untrusted(Free)]
    pub until: Option<WrittenExpression>,
    /// The most rounds. If the condition is still false then, the node fails as `exhausted`.
    #[untrusted(Free)]
    pub max: Option<Bounded<1, 1000>>,
}

/// What one command can reach, beside what `sandbox` gives every command.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CommandSandbox {
    /// Where it may write. Default: as `sandbox.mode` says.
    #[untrusted(CommandMode)]
    pub mode: Option<SandboxMode>,
    /// What it may connect to. Default: as `sandbox.network` says.
    #[untrusted(Only("deny"))]
    pub network: Option<NetworkSetting>,
    /// The names of more variables that it gets although they hold a credential.
    #[untrusted(Grant)]
    pub env: Option<Vec<String>>,
    /// More folders outside the workspace that it may write to.
    #[untrusted(Grant)]
    pub writable_roots: Option<Vec<String>>,
}
