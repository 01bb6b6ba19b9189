//! Changes the structure of one file.
//!
//! Each change is made twice: to the text, and to the value that the text stands for. It is kept
//! only if the new text parses to the new value, so a repair cannot change anything else.

use serde_json::Value;
use zuno_diagnostics::{Change, FileId};

use super::layout::{Fragment, Layout};
use crate::discover::Format;
use crate::outline::{ALL_KEYS, Outline};
use crate::parse::Syntax;
use crate::tree::{Node, joined};

pub(super) struct Document<'a> {
    text: String,
    /// As it is written, with no reference filled in.
    tree: Node,
    file: FileId,
    format: &'a Format,
}

impl<'a> Document<'a> {
    /// Returns `None` if the text has a fault.
    pub(super) fn parse(text: String, file: FileId, format: &'a Format) -> Option<Self> {
        let mut faults = Vec::new();
        let tree = format.syntax().parse(file, &text, &mut faults)?;
        faults.is_empty().then_some(Self { text, tree, file, format })
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    /// Returns `None` if the change does not fit the file as it is now.
    pub(super) fn change(self, change: &Change) -> Option<Self> {
        match change {
            Change::Move { from, to } => {
                let (from, to) = (self.own_path(from)?, self.own_path(to)?);
                let moved = self.layout().fragment(from)?;
                match to.strip_prefix(from) {
                    Some(keys) => self.replace(from, &moved.nested(keys)),
                    None => self.add(to, &moved)?.remove(from),
                }
            }
            Change::Replace { path, value } => {
                let path = self.own_path(path)?;
                // The new value is made from the old one with its references filled in.
                let old = self.tree.get(path)?.to_json()?.to_string();
                if old.contains("{env:") || old.contains("{file:") {
                    return None;
                }
                self.replace(path, &Fragment::new(value.clone()))
            }
            Change::Add { path, value } => {
                let path = self.own_path(path)?;
                if self.tree.get(path).and_then(Node::to_json).as_ref() == Some(value) {
                    return Some(self);
                }
                self.add(path, &Fragment::new(value.clone()))
            }
            Change::Remove(path) => {
                let path = self.own_path(path)?;
                self.remove(path)
            }
            _ => None,
        }
    }

    /// The part of a path from the top of the config that lies within this file.
    fn own_path<'p>(&self, path: &'p [String]) -> Option<&'p [String]> {
        let Some(map) = self.format.entry_of() else { return Some(path) };
        let [first, _name, within @ ..] = path else { return None };
        (first == map).then_some(within)
    }

    fn layout(&self) -> Layout<'_> {
        Layout { text: &self.text, tree: &self.tree, is_json: self.format.syntax() == Syntax::Json }
    }

    fn replace(self, path: &[String], new: &Fragment) -> Option<Self> {
        let mut expected = self.tree.to_json()?;
        *value_at(&mut expected, path)? = new.value();
        let text = self.layout().replace(path, new)?;
        self.becomes(text, &expected)
    }

    fn add(self, path: &[String], new: &Fragment) -> Option<Self> {
        let exists = |length: &usize| self.tree.get(&path[..*length]).is_some();
        let (object, keys) = path.split_at((0..=path.len()).rfind(exists)?);
        let (key, below) = keys.split_first()?;
        let new = new.clone().nested(below);
        let mut expected = self.tree.to_json()?;
        value_at(&mut expected, object)?.as_object_mut()?.insert(key.clone(), new.value());
        let text = self.layout().append(object, key, &new)?;
        self.becomes(text, &expected)
    }

    /// An object that this would leave empty is removed too, unless its name alone declares something.
    fn remove(self, path: &[String]) -> Option<Self> {
        let (key, object) = path.split_last()?;
        if !object.is_empty() && self.tree.get(object)?.members()?.len() == 1 {
            if self.is_named_entry(object) {
                return self.replace(object, &Fragment::new(serde_json::json!({})));
            }
            return self.remove(object);
        }
        let mut expected = self.tree.to_json()?;
        value_at(&mut expected, object)?.as_object_mut()?.shift_remove(key)?;
        let text = self.layout().remove(path)?;
        self.becomes(text, &expected)
    }

    fn is_named_entry(&self, path: &[String]) -> bool {
        let above = self.format.entry_of().map(|map| joined(&[map], &[""])).unwrap_or_default();
        let holder = Outline::at(&[&above, &path[..path.len() - 1]].concat());
        // A key that is moved out of a map is no entry of it.
        let is_key = path.last().is_some_and(|name| ALL_KEYS.contains(name.as_str()));
        holder.is_some_and(|holder| holder.entry().is_some()) && !is_key
    }

    fn becomes(self, text: String, expected: &Value) -> Option<Self> {
        let changed = Self::parse(text, self.file, self.format)?;
        (changed.tree.to_json()? == *expected).then_some(changed)
    }
}

fn value_at<'v>(top: &'v mut Value, path: &[String]) -> Option<&'v mut Value> {
    path.iter().try_fold(top, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        other => other.get_mut(step),
    })
}
