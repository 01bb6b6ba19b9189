//! Names a place in the config by its keys, for stages that walk a tree and ask where they are.
//!
//! A path is built with the same derived steps as a cursor, so it cannot drift from the config
//! types: `KeyPath::ROOT.provider().any().options().api_key()`.

use std::marker::PhantomData;

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::config::fields::*;
use zuno_schema::config::{Config, Cursor};

use crate::tree::Node;

/// No path that the compiler names is longer.
const MAX_STEPS: usize = 8;

/// The step that matches every key.
const ANY: &str = "*";

/// The keys that lead from the top of a config to a `T`. Positions in lists are not part of it.
pub(crate) struct KeyPath<T = Value> {
    steps: [&'static str; MAX_STEPS],
    len: usize,
    target: PhantomData<fn() -> T>,
}

impl<T> Clone for KeyPath<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for KeyPath<T> {}

impl<T> Cursor<T> for KeyPath<T> {
    type To<U> = KeyPath<U>;

    fn step<U>(mut self, key: &'static str) -> KeyPath<U> {
        self.steps[self.len] = key;
        self.len += 1;
        self.cast()
    }

    fn cast<U>(self) -> KeyPath<U> {
        KeyPath { steps: self.steps, len: self.len, target: PhantomData }
    }
}

impl KeyPath<Config> {
    /// The top of a layer, or of the merged config.
    pub(crate) const ROOT: Self = Self { steps: [""; MAX_STEPS], len: 0, target: PhantomData };
}

impl<T> KeyPath<T> {
    /// The same path, without the type that it leads to.
    pub(crate) fn untyped(self) -> KeyPath {
        self.cast()
    }

    pub(crate) fn steps(&self) -> &[&'static str] {
        &self.steps[..self.len]
    }

    /// The last key of the path.
    pub(crate) fn key(&self) -> &'static str {
        self.steps().last().copied().unwrap_or_default()
    }

    /// Whether `path` leads to this place.
    pub(crate) fn matches(&self, path: &[impl AsRef<str>]) -> bool {
        path.len() == self.len && self.strip_from(path).is_some()
    }

    /// The rest of `path`, if it leads to this place or below it.
    pub(crate) fn strip_from<'p, S: AsRef<str>>(&self, path: &'p [S]) -> Option<&'p [S]> {
        let (start, rest) = path.split_at_checked(self.len)?;
        let mut pairs = self.steps().iter().zip(start);
        pairs.all(|(step, key)| step_matches(step, key.as_ref())).then_some(rest)
    }

    /// Calls `visit` on each value of `root` that is at this place, with the keys that lead to it.
    pub(crate) fn visit_mut(&self, root: &mut Node, mut visit: impl FnMut(&[&str], &mut Node)) {
        visit_below(root, &mut Vec::new(), self.steps(), &mut visit);
    }
}

impl<K, V> KeyPath<IndexMap<K, V>> {
    /// Any entry of the map.
    pub(crate) fn any(self) -> KeyPath<V> {
        self.step(ANY)
    }
}

impl<T> KeyPath<Vec<T>> {
    /// Any item of the list.
    pub(crate) fn item(self) -> KeyPath<T> {
        self.cast()
    }
}

impl KeyPath {
    /// A member of free-form JSON.
    pub(crate) fn member(self, key: &'static str) -> Self {
        self.step(key)
    }

    pub(crate) fn any_member(self) -> Self {
        self.step(ANY)
    }
}

/// Whether `path` leads to a map of permission rules: the global one or an agent's.
pub(crate) fn is_rules(path: &[impl AsRef<str>]) -> bool {
    let root = KeyPath::ROOT;
    root.permission().rules().matches(path)
        || root.agents().any().permission().rules().matches(path)
}

fn step_matches(step: &str, key: &str) -> bool {
    step == ANY || step == key
}

fn visit_below<'a>(
    node: &'a mut Node,
    path: &mut Vec<&'a str>,
    steps: &[&str],
    visit: &mut dyn FnMut(&[&str], &mut Node),
) {
    let Some((step, rest)) = steps.split_first() else { return visit(path, node) };
    for (key, member) in node.members_mut().into_iter().flatten() {
        if step_matches(step, key) {
            path.push(key);
            visit_below(member, path, rest, visit);
            path.pop();
        }
    }
}
