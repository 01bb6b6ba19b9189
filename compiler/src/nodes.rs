//! Reads the nodes of workflows as they are written.

use std::borrow::Cow;

use serde_json::Value;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Cursor, OutputSetting, WrittenExpression};
use zuno_schema::plan::Line;

use crate::builtin::GENERAL;
use crate::cursor::At;
use crate::key_path::KeyPath;

/// A node, and where it is written.
pub(crate) type Node<'a> = At<'a, config::Node>;

/// The place of an expression.
pub(crate) type Site<'a> = At<'a, WrittenExpression>;

/// What does a node's work.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NodeKind {
    Agent,
    Command,
    Approval,
    Group,
    Workflow,
}

impl NodeKind {
    /// With its article.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Agent => "an agent",
            Self::Command => "a command",
            Self::Approval => "an approval",
            Self::Group => "a group",
            Self::Workflow => "a workflow",
        }
    }
}

impl<'a> Node<'a> {
    /// Its id, which is empty if it is missing or faulty.
    pub(crate) fn name(self) -> &'a str {
        self.id().text().unwrap_or_default()
    }

    /// Each key that says what does the node's work, whether or not it is set.
    pub(crate) fn targets(self) -> [(At<'a, Value>, NodeKind); 6] {
        [
            (self.agent().untyped(), NodeKind::Agent),
            (self.category().untyped(), NodeKind::Agent),
            (self.run().untyped(), NodeKind::Command),
            (self.approval().untyped(), NodeKind::Approval),
            (self.nodes().untyped(), NodeKind::Group),
            (self.workflow().untyped(), NodeKind::Workflow),
        ]
    }

    /// Each key that only some kinds of node take, with those kinds.
    pub(crate) fn keys_of_some_kinds(
        self,
        has_lines: bool,
    ) -> [(At<'a, Value>, &'static [NodeKind]); 9] {
        use NodeKind::{Agent, Approval, Command, Group, Workflow};
        [
            (self.prompt().untyped(), &[Agent]),
            (self.attachments().untyped(), &[Agent]),
            (self.stdin().untyped(), &[Command]),
            (self.idempotent().untyped(), &[Command]),
            (self.sandbox().untyped(), &[Command]),
            (self.output().untyped(), if has_lines { &[Command] } else { &[Agent, Command] }),
            (self.with().untyped(), &[Agent, Command, Approval, Workflow]),
            (self.timeout_ms().untyped(), &[Agent, Command, Group, Workflow]),
            (self.isolation().untyped(), &[Agent, Command, Group, Workflow]),
        ]
    }

    /// Whether `key` says what does a node's work, and this node has nothing that does.
    pub(crate) fn lacks_target(self, key: &str) -> bool {
        let targets = self.targets().map(|(target, _)| target);
        targets.iter().any(|target| target.key() == key)
            && !targets.iter().any(|target| target.is_set())
    }

    /// Whether a node of this one's kind can have `key`.
    pub(crate) fn can_have(self, key: &str) -> bool {
        let mut targets = self.targets().into_iter();
        if targets.any(|(target, _)| target.key() == key) {
            return self.lacks_target(key);
        }
        let mut limited = self.keys_of_some_kinds(false).into_iter();
        let kinds = limited.find(|(limited, _)| limited.key() == key).map(|(_, kinds)| kinds);
        kinds.zip(self.node_kind()).is_none_or(|(kinds, kind)| kinds.contains(&kind))
    }

    /// Absent unless exactly one of its targets is set.
    pub(crate) fn node_kind(self) -> Option<NodeKind> {
        let mut set = self.targets().into_iter().filter(|(key, _)| key.is_set());
        let (_, kind) = set.next()?;
        set.next().is_none().then_some(kind)
    }

    /// The agent that runs it: its own, or `general` for a category.
    pub(crate) fn runner(self) -> Option<&'a str> {
        self.agent().text().or(self.category().text().map(|_| GENERAL))
    }

    pub(crate) fn command_line(self) -> Option<Line> {
        let run = self.run();
        if let Some(line) = run.line().text() {
            return Some(Line::Shell(line.to_owned()));
        }
        let words = run.arguments().texts().map(|(word, _)| word.to_owned());
        run.is_set().then(|| Line::Arguments(words.collect()))
    }

    /// Whether its `output` is `lines`.
    pub(crate) fn has_lines(self) -> bool {
        self.output().cast::<OutputSetting>().word().get().is_some()
    }

    pub(crate) fn continues_on_error(self) -> bool {
        self.continue_on_error().get() == Some(true)
    }

    /// Where values are given to it: its `with` and its `stdin`.
    pub(crate) fn value_sites(self) -> impl Iterator<Item = Site<'a>> {
        self.with().values().chain([self.stdin()])
    }

    /// The places of the expressions that are evaluated before its work.
    pub(crate) fn sites_before(self) -> impl Iterator<Item = Site<'a>> {
        [self.when(), self.for_each().list()].into_iter().chain(self.value_sites())
    }

    /// The places of those that are evaluated after it, and see the nodes of its group.
    pub(crate) fn sites_after(self) -> [Site<'a>; 2] {
        [self.repeat().until(), self.assert()]
    }
}

impl<'a> At<'a, Vec<config::Node>> {
    /// The nodes of this list and of their groups, each before its members.
    pub(crate) fn with_members(self) -> Vec<Node<'a>> {
        let mut all = Vec::new();
        for node in self.items() {
            all.push(node);
            all.extend(node.nodes().with_members());
        }
        all
    }
}

impl<'a> At<'a, config::Workflow> {
    /// Every place in the workflow at which an expression is written.
    pub(crate) fn sites(self) -> impl Iterator<Item = Site<'a>> {
        let nodes = self.nodes().with_members().into_iter();
        let of_nodes = nodes.flat_map(|node| node.sites_before().chain(node.sites_after()));
        of_nodes.chain([self.output()]).filter(|site| site.is_set())
    }
}

impl<'a> Site<'a> {
    /// The text of the expression, if one is written here.
    pub(crate) fn source(self) -> Option<Cow<'a, str>> {
        match self.node()?.scalar()? {
            Value::Null => None,
            Value::String(text) => Some(text.into()),
            literal => Some(literal.to_string().into()),
        }
    }
}

/// What a string of a workflow is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Text {
    Prompt,
    Command,
    Expression,
}

impl Text {
    /// What the string that the keys in `path` lead to is, if it is one of these.
    pub(crate) fn at(path: &[&str]) -> Option<Self> {
        let workflow = KeyPath::ROOT.workflows().any();
        if workflow.output().matches(path) {
            return Some(Self::Expression);
        }
        let node = workflow.nodes().item();
        let mut keys = node.strip_from(path)?;
        while keys.first() == Some(&node.nodes().key()) {
            keys = &keys[1..];
        }
        let with_expressions = [
            node.with().key(),
            node.when().key(),
            node.for_each().key(),
            node.repeat().key(),
            node.assert().key(),
            node.stdin().key(),
        ];
        match *keys.first()? {
            key if key == node.prompt().key() || key == node.approval().key() => Some(Self::Prompt),
            key if key == node.run().key() => Some(Self::Command),
            key => with_expressions.contains(&key).then_some(Self::Expression),
        }
    }
}
