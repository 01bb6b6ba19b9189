//! The nodes of a frozen workflow.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::Command;
use crate::config::Isolation;
use crate::expression::{Expression, Variable};
use crate::json::Object;
use crate::{AgentName, Bounded, CategoryName, NodeId, WorkflowName};

/// One step of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// The node's name, unique among the nodes beside it.
    pub id: NodeId,
    /// The agent that does the step. It is empty, and left out of JSON, if no agent does.
    #[serde(default = "no_agent", skip_serializing_if = "str::is_empty")]
    pub agent: AgentName,
    /// What the node does, unless an agent does the step.
    #[serde(flatten)]
    pub action: Option<Action>,
    /// Routes the node by `categories`, else by its parent's model, never by the agent's route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<CategoryName>,
    /// What the step is for. It stands in for `prompt` when that is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The step's instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The nodes that must succeed first, and whose outputs an agent receives.
    pub depends_on: Vec<NodeId>,
    /// The JSON Schema of an agent's answer, or of what a command prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Object>,
    /// Fails the node after this many milliseconds, not counting time in a queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Bounded<1>>,
    /// The values that the node is given, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: BTreeMap<String, Expression>,
    /// If this is false, the node is omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Expression>,
    /// Gives the node an instance for each item of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<ForEach>,
    /// Runs each instance in rounds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// If this is false, an instance fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assert: Option<Expression>,
    /// Whether the workflow goes on, and can succeed, when an instance fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continue_on_error: bool,
    /// Whether the run's attached files are kept from the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_attachments: bool,
    /// Where each instance works, unless that is the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
}

fn no_agent() -> AgentName {
    AgentName::from("")
}

/// What a node does without a model of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "NodeAction")]
pub enum Action {
    /// It runs a command.
    Run(Box<Command>),
    /// It puts this question to a person.
    Approval(String),
    /// It runs a group of nodes.
    Nodes(Vec<Node>),
    /// It runs another workflow.
    Workflow(WorkflowName),
}

/// One instance of a node for each item of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ForEach {
    /// The list.
    #[serde(rename = "in")]
    pub list: Expression,
    /// The most items that it may have.
    pub max: Bounded<1, 10_000>,
}

impl ForEach {
    /// For each of at most `max` items of `list`.
    pub fn new(list: Expression, max: Bounded<1, 10_000>) -> Self {
        Self { list, max }
    }
}

/// Rounds of a node, until a condition holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repeat {
    /// The condition.
    pub until: Expression,
    /// The most rounds.
    pub max: Bounded<1, 1000>,
}

impl Repeat {
    /// At most `max` rounds, and no more once `until` holds.
    pub fn new(until: Expression, max: Bounded<1, 1000>) -> Self {
        Self { until, max }
    }
}

impl Node {
    /// The agent that does the step, if one does.
    pub fn runner(&self) -> Option<&AgentName> {
        self.action.is_none().then_some(&self.agent)
    }

    /// Its agent, or else the kind of node that it is.
    pub fn doer(&self) -> &str {
        match &self.action {
            None => &self.agent,
            Some(Action::Run(_)) => "run",
            Some(Action::Approval(_)) => "approval",
            Some(Action::Nodes(_)) => "group",
            Some(Action::Workflow(_)) => "workflow",
        }
    }

    /// The command, if it is a `run` node.
    pub fn command(&self) -> Option<&Command> {
        if let Some(Action::Run(command)) = &self.action { Some(command) } else { None }
    }

    /// Whether it is a command whose output is parsed from all that it prints.
    pub fn parses_output(&self) -> bool {
        self.command().is_some_and(|command| command.lines || self.output.is_some())
    }

    /// The nodes of its group. Any other node has none.
    pub fn members(&self) -> &[Self] {
        if let Some(Action::Nodes(nodes)) = &self.action { nodes } else { &[] }
    }

    /// The expressions that are evaluated before its work.
    fn expressions_before(&self) -> impl Iterator<Item = &Expression> {
        let list = self.for_each.as_ref().map(|each| &each.list);
        let stdin = self.command().and_then(|command| command.stdin.as_ref());
        self.when.iter().chain(list).chain(self.with.values()).chain(stdin)
    }

    /// The expressions that are evaluated after its work, which see the nodes of its group.
    fn expressions_after(&self) -> impl Iterator<Item = &Expression> {
        self.repeat.iter().map(|repeat| &repeat.until).chain(&self.assert)
    }

    /// The nodes outside it that it, or a node of its group, depends on or reads. Each is named once.
    pub fn waits_for(&self) -> Vec<&NodeId> {
        let members = self.members();
        let before = self.depends_on.iter().chain(self.expressions_before().flat_map(nodes_read));
        let of_members = members.iter().flat_map(Self::waits_for);
        let from_inside = self.expressions_after().flat_map(nodes_read).chain(of_members);
        let mut ids = IndexSet::<&NodeId>::from_iter(before);
        ids.extend(from_inside.filter(|id| members.iter().all(|member| member.id != **id)));
        Vec::from_iter(ids)
    }
}

fn nodes_read(expression: &Expression) -> impl Iterator<Item = &NodeId> {
    expression.reads().iter().filter_map(|read| match &read.variable {
        Variable::Node(id) => Some(id),
        _ => None,
    })
}

/// For each of `nodes`, the positions of those among them that it waits for.
pub fn dependencies_among(nodes: &[Node]) -> Vec<Vec<usize>> {
    let position = |id: &NodeId| nodes.iter().position(|node| node.id == *id);
    let of_node = |node: &Node| node.waits_for().into_iter().filter_map(position).collect();
    nodes.iter().map(of_node).collect()
}

/// `nodes` and those of their groups, each before its members.
pub fn with_members(nodes: &[Node]) -> Vec<&Node> {
    nodes.iter().flat_map(|node| [node].into_iter().chain(with_members(node.members()))).collect()
}
