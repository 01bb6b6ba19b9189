//! JSON values that remember where they were written.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_diagnostics::Span;

/// The members of an object, in written order.
pub(crate) type Members = IndexMap<String, Node, foldhash::fast::RandomState>;

/// Rules ask each small object for many keys, and comparing a few keys is quicker than hashing one.
const MAX_SCANNED_MEMBERS: usize = 8;

/// One value of a layer, or of the merged config.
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
    /// Replaces a value whose fault is already reported. Were it removed, later rules would report
    /// it again as missing.
    Faulty,
}

/// How much a tree holds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub values: usize,
    /// Of its strings and keys.
    pub text_bytes: usize,
    /// Of the keys that lead to each value, added up over all values.
    pub path_bytes: u64,
    /// The levels of nesting. A scalar has none.
    pub depth: usize,
}

impl Extent {
    /// Counts in what is below `key`.
    pub(crate) fn add_child(&mut self, key: &str, child: Self) {
        self.values += child.values;
        self.text_bytes += key.len() + child.text_bytes;
        self.path_bytes += key.len() as u64 * child.values as u64 + child.path_bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// `path`, followed by `keys`.
pub(crate) fn joined(path: &[impl AsRef<str>], keys: &[&str]) -> Vec<String> {
    path.iter().map(AsRef::as_ref).chain(keys.iter().copied()).map(str::to_owned).collect()
}

impl Node {
    pub(crate) fn new(kind: Kind, span: Span) -> Self {
        Self { kind, span, key_span: span, shadowed: Vec::new(), incomplete: false }
    }

    pub(crate) fn string(text: &str, span: Span) -> Self {
        Self::new(Kind::Scalar(text.into()), span)
    }

    /// An object without members.
    pub(crate) fn empty(span: Span) -> Self {
        Self::new(Kind::Object(Box::default()), span)
    }

    /// Wraps this value in one object for each key of `path`.
    pub(crate) fn nested(self, path: &[&str]) -> Self {
        path.iter().rev().fold(self, |inner, key| {
            let span = inner.key_span;
            let members = Members::from_iter([((*key).to_owned(), inner)]);
            Self::new(Kind::Object(Box::new(members)), span)
        })
    }

    pub(crate) fn scalar(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        self.scalar()?.as_str()
    }

    pub(crate) fn is_null(&self) -> bool {
        self.scalar().is_some_and(Value::is_null)
    }

    /// The items of an array. Any other value has none.
    pub(crate) fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::Array(items) => items,
            _ => &[],
        }
    }

    pub(crate) fn members(&self) -> Option<&Members> {
        match &self.kind {
            Kind::Object(members) => Some(members),
            _ => None,
        }
    }

    /// The member of an object that has this key, with the key as the object holds it.
    pub(crate) fn member(&self, key: &str) -> Option<(&String, &Node)> {
        let members = self.members()?;
        if members.len() <= MAX_SCANNED_MEMBERS {
            return members.iter().find(|(own, _)| *own == key);
        }
        members.get_key_value(key)
    }

    pub(crate) fn members_mut(&mut self) -> Option<&mut Members> {
        match &mut self.kind {
            Kind::Object(members) => Some(members),
            _ => None,
        }
    }

    /// The items of an array, or the values of an object.
    pub(crate) fn children(&self) -> impl DoubleEndedIterator<Item = &Node> {
        self.items().iter().chain(self.members().into_iter().flat_map(Members::values))
    }

    /// Whether a reported fault hides this value or a part of it, at any depth.
    pub(crate) fn has_fault_within(&self) -> bool {
        matches!(self.kind, Kind::Faulty)
            || self.incomplete
            || self.children().any(Self::has_fault_within)
    }

    /// What a finding about the whole value marks. A list or an object can start on the line after
    /// its key and fill a page, so the key stands for it.
    pub(crate) fn short_span(&self) -> Span {
        if self.children().next().is_some() { self.key_span } else { self.span }
    }

    /// Whether `span` lies in this value, or in a key within it.
    pub(crate) fn covers(&self, span: Span) -> bool {
        let in_child = |child: &Node| child.key_span.contains(span) || child.covers(span);
        self.span.contains(span) || self.children().any(in_child)
    }

    /// The value at `path`, which holds keys and array positions.
    pub(crate) fn get(&self, path: &[String]) -> Option<&Node> {
        path.iter().try_fold(self, |node, step| match &node.kind {
            Kind::Object(members) => members.get(step),
            Kind::Array(items) => items.get(step.parse::<usize>().ok()?),
            Kind::Scalar(_) | Kind::Faulty => None,
        })
    }

    /// Puts `value` at `path`, and makes the objects that lead there. It does nothing if another
    /// kind of value is in the way.
    pub(crate) fn put(&mut self, path: &[String], value: Node) {
        let Some((key, below)) = path.split_first() else { return *self = value };
        if let Some(inner) = self.get_mut(&path[..1]) {
            inner.put(below, value);
        } else if let Some(members) = self.members_mut() {
            let below = Vec::from_iter(below.iter().map(String::as_str));
            members.insert(key.clone(), value.nested(&below));
        }
    }

    /// Takes the member at `path` out of its object.
    pub(crate) fn take(&mut self, path: &[String]) -> Option<Node> {
        let (key, object) = path.split_last()?;
        self.get_mut(object)?.members_mut()?.shift_remove(key)
    }

    pub(crate) fn get_mut(&mut self, path: &[String]) -> Option<&mut Node> {
        path.iter().try_fold(self, |node, step| match &mut node.kind {
            Kind::Object(members) => members.get_mut(step),
            Kind::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Kind::Scalar(_) | Kind::Faulty => None,
        })
    }

    /// Calls `visit` on every string, with the keys that lead to it. Array positions are left out.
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
            Kind::Array(items) => {
                for item in items {
                    item.walk_strings(path, visit);
                }
            }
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

    /// Removes the faulty items of arrays, so that positions here and in [`Self::to_json`] agree.
    pub(crate) fn drop_faulty_items(&mut self) {
        match &mut self.kind {
            Kind::Array(items) => {
                let before = items.len();
                items.retain(|item| !matches!(item.kind, Kind::Faulty));
                self.incomplete |= items.len() < before;
                for item in items {
                    item.drop_faulty_items();
                }
            }
            Kind::Object(members) => {
                for member in members.values_mut() {
                    member.drop_faulty_items();
                }
            }
            Kind::Scalar(_) | Kind::Faulty => {}
        }
    }

    /// How much this value holds, itself included.
    pub(crate) fn extent(&self) -> Extent {
        let mut extent = Extent { values: 1, ..Extent::default() };
        match &self.kind {
            Kind::Scalar(Value::String(text)) => extent.text_bytes = text.len(),
            Kind::Array(items) => {
                for item in items {
                    extent.add_child("", item.extent());
                }
            }
            Kind::Object(members) => {
                for (key, member) in members.iter() {
                    extent.add_child(key, member.extent());
                }
            }
            Kind::Scalar(_) | Kind::Faulty => {}
        }
        extent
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
}
