//! Finds a value in a layer, with the way that leads to it.

use crate::outline::Outline;
use crate::tree::Node;

/// A value, and the values around it.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub value: &'a Node,
    /// Each object or list above it, outermost first, with the key that is taken there.
    pub above: Vec<(&'a Node, Option<&'a str>)>,
}

impl<'a> Place<'a> {
    /// The first value in `layer` that `is_wanted` takes. It is given the value's key, if it has one.
    pub(super) fn find(
        layer: &'a Node,
        is_wanted: impl Fn(Option<&str>, &Node) -> bool,
    ) -> Option<Self> {
        let mut above = Vec::new();
        let value = search(layer, &mut above, &is_wanted)?;
        Some(Self { value, above })
    }

    /// The object or the list that holds the value.
    pub(super) fn holder(&self) -> Option<Self> {
        let ((value, _), above) = self.above.split_last()?;
        Some(Self { value, above: above.to_vec() })
    }

    pub(super) fn key(&self) -> Option<&'a str> {
        self.above.last()?.1
    }

    /// The keys that lead here, without positions in lists.
    pub(super) fn keys(&self) -> Vec<&'a str> {
        self.above.iter().filter_map(|(_, key)| *key).collect()
    }

    pub(super) fn outline(&self) -> Option<Outline> {
        Outline::at(&Vec::from_iter(
            self.above.iter().map(|(_, key)| key.unwrap_or("0").to_owned()),
        ))
    }
}

fn search<'a>(
    holder: &'a Node,
    above: &mut Vec<(&'a Node, Option<&'a str>)>,
    is_wanted: &impl Fn(Option<&str>, &Node) -> bool,
) -> Option<&'a Node> {
    let members =
        holder.members().into_iter().flatten().map(|(key, member)| (Some(key.as_str()), member));
    for (key, value) in members.chain(holder.items().iter().map(|item| (None, item))) {
        above.push((holder, key));
        if is_wanted(key, value) {
            return Some(value);
        }
        if let Some(found) = search(value, above, is_wanted) {
            return Some(found);
        }
        above.pop();
    }
    None
}
