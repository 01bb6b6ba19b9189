//! Reads a tree by string keys, for the stages that do not use [`crate::cursor`] yet.

use serde_json::Value;
use zuno_diagnostics::{Span, Suggestion};
use zuno_schema::config::{self, Keys};

use crate::places::WrittenPath;
use crate::tree::{Kind, Node};
use crate::written::Written;

impl Node {
    pub(crate) fn at(&self) -> At<'_> {
        At { node: self, exists: true }
    }
}

impl Written {
    pub(crate) fn at(&self, key: &str) -> At<'_> {
        self.tree.at().key(key)
    }

    pub(crate) fn named<'a>(&'a self, at: At<'a>) -> Option<WrittenPath<'a>> {
        Some(WrittenPath { path: at.str()?, span: at.span(), origin: self.origin_of(at.span())? })
    }
}

pub(crate) fn keys_of(definition: &str) -> impl Iterator<Item = &'static str> + use<> {
    let keys = match definition {
        "ProviderOptions" => config::ProviderOptions::KEYS,
        _ => &[],
    };
    keys.iter().copied()
}

/// A place in a tree. Where nothing is written, it rests on the nearest value that is.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    node: &'a Node,
    exists: bool,
}

impl<'a> At<'a> {
    fn step(self, next: Option<&'a Node>) -> Self {
        next.map_or(Self { exists: false, ..self }, Node::at)
    }

    pub(crate) fn node(self) -> Option<&'a Node> {
        self.exists.then_some(self.node)
    }

    pub(crate) fn kind(self) -> Option<&'a Kind> {
        self.node().map(|node| &node.kind)
    }

    pub(crate) fn key(self, key: &str) -> Self {
        self.step(match self.kind() {
            Some(Kind::Object(members)) => members.get(key),
            _ => None,
        })
    }

    pub(crate) fn item(self, index: usize) -> Self {
        self.step(match self.kind() {
            Some(Kind::Array(items)) => items.get(index),
            _ => None,
        })
    }

    /// `path` holds keys and array positions.
    pub(crate) fn path(self, path: &[impl AsRef<str>]) -> Self {
        path.iter().map(AsRef::as_ref).fold(self, |at, step| match (at.kind(), step.parse()) {
            (Some(Kind::Array(_)), Ok(index)) => at.item(index),
            _ => at.key(step),
        })
    }

    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, At<'a>)> + Clone {
        let members = match self.kind() {
            Some(Kind::Object(members)) => Some(members.iter()),
            _ => None,
        };
        members.into_iter().flatten().map(|(key, node)| (key.as_str(), node.at()))
    }

    pub(crate) fn keys(self) -> impl Iterator<Item = &'a str> {
        self.members().map(|(key, _)| key)
    }

    pub(crate) fn items(self) -> impl Iterator<Item = At<'a>> {
        let items = match self.kind() {
            Some(Kind::Array(items)) => items.as_slice(),
            _ => &[],
        };
        items.iter().map(Node::at)
    }

    /// The items of an array that are strings, with their spans.
    pub(crate) fn strings(self) -> impl Iterator<Item = (&'a str, Span)> {
        self.items().filter_map(|item| Some((item.str()?, item.span())))
    }

    pub(crate) fn scalar(self) -> Option<&'a Value> {
        match self.kind()? {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn str(self) -> Option<&'a str> {
        self.scalar()?.as_str()
    }

    pub(crate) fn is_null(self) -> bool {
        self.scalar().is_some_and(Value::is_null)
    }

    /// Whether something other than `null` is written here, even something faulty.
    pub(crate) fn is_set(self) -> bool {
        self.exists && !self.is_null()
    }

    /// Whether a reported fault hides what is, or might have been, written here.
    pub(crate) fn is_faulty(self) -> bool {
        matches!(self.node.kind, Kind::Faulty) || self.node.incomplete
    }

    pub(crate) fn has_fault_within(self) -> bool {
        self.is_faulty()
            || self.items().chain(self.members().map(|(_, at)| at)).any(Self::has_fault_within)
    }

    pub(crate) fn span(self) -> Span {
        if self.exists { self.node.span } else { self.node.key_span }
    }

    pub(crate) fn key_span(self) -> Span {
        self.node.key_span
    }

    /// A repair that would give this object a key twice is not certain.
    pub(crate) fn vacant(self, meant: Suggestion<'_>) -> Suggestion<'_> {
        Suggestion { certain: meant.certain && !self.key(meant.name).exists, ..meant }
    }

    pub(crate) fn span_if_set(self) -> Option<Span> {
        self.is_set().then(|| self.span())
    }
}
