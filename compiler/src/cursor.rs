//! Reads a tree through the types of [`zuno_schema::config`], keeping its spans.
//!
//! With `zuno_schema::config::fields::*` in scope, a cursor has a method for each field of its
//! type: `config.agents().entry("deep").permission().mode().get()`. Only a cursor at free-form
//! JSON, `At<Value>`, takes a key as a string.

use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zuno_diagnostics::{Span, Suggestion};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Actions, Cursor, Keys};
use zuno_schema::permission::Action;

use crate::tree::{Kind, Node};

/// The place in a tree where a `T` belongs, whether or not one is written there.
///
/// Stepping never fails. Where nothing is written, the cursor keeps the nearest value above that
/// is, so a finding about a missing key still has a span.
pub(crate) struct At<'a, T> {
    node: &'a Node,
    /// Whether `node` is the value at this place, and not one above it.
    exists: bool,
    key: &'a str,
    expected: PhantomData<fn() -> T>,
}

impl<T> Clone for At<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for At<'_, T> {}

impl<'a, T> Cursor<T> for At<'a, T> {
    type To<U> = At<'a, U>;

    fn step<U>(self, key: &'static str) -> At<'a, U> {
        At { key, ..self.look_up(key) }
    }

    fn cast<U>(self) -> At<'a, U> {
        At { node: self.node, exists: self.exists, key: self.key, expected: PhantomData }
    }
}

impl<'a, T> At<'a, T> {
    /// The top of a tree that holds a `T`.
    pub(crate) fn root(node: &'a Node) -> Self {
        Self::found("", node)
    }

    fn found(key: &'a str, node: &'a Node) -> Self {
        Self { node, exists: true, key, expected: PhantomData }
    }

    /// A place below this one at which nothing is written.
    pub(crate) fn nothing<U>(self) -> At<'a, U> {
        At { node: self.node, exists: false, key: "", expected: PhantomData }
    }

    fn look_up<U>(self, key: &str) -> At<'a, U> {
        match self.node().and_then(|node| node.member(key)) {
            Some((key, member)) => At::found(key, member),
            None => self.nothing(),
        }
    }

    fn typed_members<U>(self) -> impl Iterator<Item = (&'a str, At<'a, U>)> + Clone {
        let members = self.node().and_then(Node::members).into_iter().flatten();
        members.map(|(key, member)| (key.as_str(), At::found(key, member)))
    }

    fn typed_items<U>(self) -> impl Iterator<Item = At<'a, U>> {
        self.node().map_or(&[][..], Node::items).iter().map(move |item| At::found(self.key, item))
    }

    /// The same place, read as free-form JSON.
    pub(crate) fn untyped(self) -> At<'a, Value> {
        self.cast()
    }

    /// Every member of the object that is written here, whatever its key.
    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, At<'a, Value>)> + Clone {
        self.typed_members()
    }

    /// The value that is written here, if any.
    pub(crate) fn node(self) -> Option<&'a Node> {
        if self.exists { Some(self.node) } else { None }
    }

    /// The key that leads here, for messages. An item of a list has the list's key.
    pub(crate) fn key(self) -> &'a str {
        self.key
    }

    pub(crate) fn is_null(self) -> bool {
        self.node().is_some_and(Node::is_null)
    }

    pub(crate) fn is_object(self) -> bool {
        self.node().and_then(Node::members).is_some()
    }

    /// Whether something other than `null` is written here, even something faulty.
    pub(crate) fn is_set(self) -> bool {
        self.exists && !self.is_null()
    }

    /// Whether a reported fault hides what is, or might have been, written here.
    pub(crate) fn is_faulty(self) -> bool {
        matches!(self.node.kind, Kind::Faulty) || self.node.incomplete
    }

    /// Whether a value is written here of which nothing is usable.
    pub(crate) fn is_wholly_faulty(self) -> bool {
        self.node().is_some_and(|node| matches!(node.kind, Kind::Faulty))
    }

    /// Like [`Self::is_faulty`], for this value or any below it.
    pub(crate) fn has_fault_within(self) -> bool {
        self.is_faulty() || self.node().is_some_and(Node::has_fault_within)
    }

    /// The value. Where there is none, the key of the nearest value above.
    pub(crate) fn span(self) -> Span {
        if self.exists { self.node.span } else { self.node.key_span }
    }

    /// Like [`Self::span`], but the key stands for a list or an object. See [`Node::short_span`].
    pub(crate) fn short_span(self) -> Span {
        self.node().map_or(self.span(), Node::short_span)
    }

    /// The value's key. Where there is none, the key of the nearest value above.
    pub(crate) fn key_span(self) -> Span {
        self.node.key_span
    }

    pub(crate) fn span_if_set(self) -> Option<Span> {
        self.is_set().then(|| self.span())
    }

    pub(crate) fn key_span_if_set(self) -> Option<Span> {
        self.is_set().then(|| self.key_span())
    }

    /// Makes a suggestion uncertain if applying it would give this object a key twice.
    pub(crate) fn uncertain_if_taken(self, meant: Suggestion<'_>) -> Suggestion<'_> {
        let is_taken = self.look_up::<Value>(meant.name).exists;
        Suggestion { certain: meant.certain && !is_taken, ..meant }
    }
}

/// Flags, numbers and fixed words.
impl<T: Copy + DeserializeOwned> At<'_, T> {
    /// The value, if one of this type is written here.
    pub(crate) fn get(self) -> Option<T> {
        T::deserialize(self.node()?.scalar()?).ok()
    }
}

/// Strings and names.
impl<'a, T: AsRef<str>> At<'a, T> {
    /// The text, if a string is written here.
    pub(crate) fn text(self) -> Option<&'a str> {
        self.node()?.as_str()
    }

    pub(crate) fn spanned_text(self) -> Option<(&'a str, Span)> {
        Some((self.text()?, self.span()))
    }
}

impl<'a, T: Keys> At<'a, T> {
    /// The members that are no field of `T`.
    pub(crate) fn other_members(self) -> impl Iterator<Item = (&'a str, At<'a, Value>)> {
        self.members().filter(|(key, _)| !T::KEYS.contains(key))
    }
}

/// Maps whose keys the user chooses.
impl<'a, K, V> At<'a, IndexMap<K, V>> {
    pub(crate) fn entry(self, name: &str) -> At<'a, V> {
        self.look_up(name)
    }

    /// Each name with its value, in written order.
    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, At<'a, V>)> + Clone {
        self.typed_members()
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'a str> {
        self.entries().map(|(name, _)| name)
    }

    pub(crate) fn values(self) -> impl Iterator<Item = At<'a, V>> {
        self.entries().map(|(_, value)| value)
    }
}

impl<'a, T> At<'a, Vec<T>> {
    pub(crate) fn items(self) -> impl Iterator<Item = At<'a, T>> {
        self.typed_items()
    }

    pub(crate) fn has_items(self) -> bool {
        self.items().next().is_some()
    }
}

impl<'a, T: AsRef<str>> At<'a, Vec<T>> {
    /// The strings of the list, with their spans.
    pub(crate) fn texts(self) -> impl Iterator<Item = (&'a str, Span)> {
        self.items().filter_map(At::spanned_text)
    }
}

impl At<'_, Actions> {
    /// Whether some call is denied or asked about.
    pub(crate) fn restricts(self) -> bool {
        let mut actions = self.by_pattern().values().chain([self.always()]).filter_map(At::get);
        actions.any(|action| action != Action::Allow)
    }
}

/// JSON whose keys are not zuno's: request options, output schemas, a skill's front matter.
impl<'a> At<'a, Value> {
    /// The member `key`, where a `U` is expected.
    pub(crate) fn member<U>(self, key: &str) -> At<'a, U> {
        self.look_up(key)
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        self.node()?.as_str()
    }

    /// The value at `path`, which holds keys and array positions.
    pub(crate) fn follow(self, path: &[String]) -> Self {
        path.iter().fold(self, |at, step| {
            let item = step.parse().ok().and_then(|index| at.typed_items().nth(index));
            item.unwrap_or_else(|| at.member(step))
        })
    }
}
