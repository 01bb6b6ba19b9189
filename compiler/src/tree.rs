//! JSON values that remember where they were written.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_diagnostics::{Span, Suggestion};

pub(crate) type Members = IndexMap<String, Node, foldhash::fast::RandomState>;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub span: Span,
    /// The key that names this value, or the value itself where there is none.
    pub key_span: Span,
    /// The values of lower layers that this one replaced, lowest first.
    pub shadowed: Vec<Span>,
    /// Something was dropped from this array or object for a fault that is already reported.
    pub incomplete: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Scalar(Value),
    Array(Vec<Node>),
    Object(Box<Members>),
    /// Stands for a value whose fault is already reported, so that its absence is not.
    Faulty,
}

impl Node {
    pub(crate) fn new(kind: Kind, span: Span) -> Self {
        Self { kind, span, key_span: span, shadowed: Vec::new(), incomplete: false }
    }

    pub(crate) fn string(text: &str, span: Span) -> Self {
        Self::new(Kind::Scalar(text.into()), span)
    }

    pub(crate) fn empty(span: Span) -> Self {
        Self::new(Kind::Object(Box::default()), span)
    }

    /// This value as the only content of an object, at `path`.
    pub(crate) fn nested(self, path: &[&str]) -> Self {
        path.iter().rev().fold(self, |inner, key| {
            let span = inner.key_span;
            Self::new(
                Kind::Object(Box::new(Members::from_iter([((*key).to_owned(), inner)]))),
                span,
            )
        })
    }

    pub(crate) fn members_mut(&mut self) -> Option<&mut Members> {
        match &mut self.kind {
            Kind::Object(members) => Some(members),
            _ => None,
        }
    }

    /// `path` holds keys and array positions.
    pub(crate) fn get_mut(&mut self, path: &[String]) -> Option<&mut Node> {
        path.iter().try_fold(self, |node, step| match &mut node.kind {
            Kind::Object(members) => members.get_mut(step),
            Kind::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Kind::Scalar(_) | Kind::Faulty => None,
        })
    }

    /// Calls `visit` on every value that is a string, with its path.
    pub(crate) fn for_each_string(&mut self, visit: &mut impl FnMut(&[&str], &mut Node)) {
        self.walk_strings(&mut Vec::new(), visit);
    }

    fn walk_strings<'a>(
        &'a mut self,
        path: &mut Vec<&'a str>,
        visit: &mut impl FnMut(&[&str], &mut Node),
    ) {
        if let Kind::Scalar(Value::String(_)) = self.kind {
            return visit(path, self);
        }
        match &mut self.kind {
            Kind::Array(items) => items.iter_mut().for_each(|item| item.walk_strings(path, visit)),
            Kind::Object(members) => {
                for (key, member) in members.iter_mut() {
                    path.push(key);
                    member.walk_strings(path, visit);
                    path.pop();
                }
            }
            Kind::Scalar(_) | Kind::Faulty => {}
        }
    }

    /// Removes faulty array items, which have no name to be missed by, to match `to_json`.
    pub(crate) fn drop_faulty_items(&mut self) {
        match &mut self.kind {
            Kind::Array(items) => {
                let before = items.len();
                items.retain(|item| !matches!(item.kind, Kind::Faulty));
                self.incomplete |= items.len() < before;
                items.iter_mut().for_each(Self::drop_faulty_items);
            }
            Kind::Object(members) => members.values_mut().for_each(Self::drop_faulty_items),
            Kind::Scalar(_) | Kind::Faulty => {}
        }
    }

    /// How many values this is, itself included.
    pub(crate) fn size(&self) -> usize {
        let inner = self.at().items().chain(self.at().members().map(|(_, member)| member));
        1 + inner.map(|at| at.node.size()).sum::<usize>()
    }

    /// The value without its faulty parts.
    pub(crate) fn to_json(&self) -> Option<Value> {
        Some(match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::Array(items) => items.iter().filter_map(Self::to_json).collect(),
            Kind::Object(members) => members
                .iter()
                .filter_map(|(key, member)| Some((key.clone(), member.to_json()?)))
                .collect(),
            Kind::Faulty => return None,
        })
    }

    pub(crate) fn at(&self) -> At<'_> {
        At { node: self, exists: true }
    }
}

/// A place in a tree. Where nothing is written, it rests on the nearest value that is.
#[derive(Clone, Copy, Debug)]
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
