//! Describes the common kinds of difference: of a value, of a set, and of a text.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use zuno_diagnostics::text::shorten;

/// A longer value is cut in a summary.
const MAX_VALUE_CHARS: usize = 120;

/// After this long, the search for the shortest diff of a text settles for a longer one.
const MAX_TEXT_DIFF_TIME: Duration = Duration::from_secs(1);

/// One difference in one entry or section.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Difference {
    pub wider: bool,
    pub summary: String,
    pub detail: Option<String>,
}

impl Difference {
    /// A difference that does not widen authority.
    pub(super) fn new(summary: impl Into<String>) -> Self {
        Self { wider: false, summary: summary.into(), detail: None }
    }

    pub(super) fn wider_if(self, wider: bool) -> Self {
        Self { wider, ..self }
    }
}

/// Which change of a set widens authority.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Widens {
    ByGaining,
    ByLosing,
    Never,
}

/// The differences in one entry or section. A method that compares adds nothing for equal values.
#[derive(Default)]
pub(super) struct Differences(Vec<Difference>);

impl Differences {
    pub(super) fn as_slice(&self) -> &[Difference] {
        &self.0
    }

    pub(super) fn into_vec(self) -> Vec<Difference> {
        self.0
    }

    pub(super) fn push(&mut self, difference: Difference) {
        self.0.push(difference);
    }

    pub(super) fn added(&mut self) {
        self.push(Difference::new("is added"));
    }

    pub(super) fn removed(&mut self) {
        self.push(Difference::new("is removed"));
    }

    pub(super) fn unclassified(&mut self) {
        self.push(Difference::new("differs in a way that cannot be classified").wider_if(true));
    }

    /// Compares a value that cannot widen authority.
    pub(super) fn value<T: PartialEq + Serialize>(&mut self, label: &str, old: &T, new: &T) {
        self.value_wider_if(label, old, new, false);
    }

    /// Compares a value of which any change may widen authority, such as an address.
    pub(super) fn sensitive<T: PartialEq + Serialize>(&mut self, label: &str, old: &T, new: &T) {
        self.value_wider_if(label, old, new, true);
    }

    pub(super) fn value_wider_if<T>(&mut self, label: &str, old: &T, new: &T, wider: bool)
    where
        T: PartialEq + Serialize,
    {
        if old != new {
            let summary = format!("{label} {} → {}", show(old), show(new));
            self.push(Difference::new(summary.trim_start()).wider_if(wider));
        }
    }

    /// Compares each value of a map, such as the headers, as a [`Self::sensitive`] one.
    pub(super) fn sensitive_map<T: PartialEq + Serialize>(
        &mut self,
        label: &str,
        old: &BTreeMap<String, T>,
        new: &BTreeMap<String, T>,
    ) {
        self.map_wider_if(label, old, new, true);
    }

    /// Compares two maps key by key.
    pub(super) fn map_wider_if<T: PartialEq + Serialize>(
        &mut self,
        label: &str,
        old: &BTreeMap<String, T>,
        new: &BTreeMap<String, T>,
        wider: bool,
    ) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            self.value_wider_if(&format!("{label}.{key}"), &old.get(key), &new.get(key), wider);
        }
    }

    /// Compares two lists as sets of `noun`. If they hold the same, it compares their order.
    pub(super) fn set<I>(&mut self, noun: &str, old: I, new: I, widens: Widens)
    where
        I: IntoIterator<Item: Serialize>,
    {
        let values = |list: I| Vec::from_iter(list.into_iter().map(|item| json!(item)));
        let (old, new) = (values(old), values(new));
        let (gained, lost) = (only_in(&new, &old), only_in(&old, &new));
        if gained.is_empty() && lost.is_empty() && old != new {
            self.push(Difference::new(format!("reorders {noun} {}", show(&new))));
        }
        for (verb, items, way) in
            [("gains", gained, Widens::ByGaining), ("loses", lost, Widens::ByLosing)]
        {
            if !items.is_empty() {
                // A noun that ends in a preposition, such as "text from", takes no plural.
                let is_plural =
                    items.len() > 1 && !noun.ends_with(" on") && !noun.ends_with(" from");
                let summary =
                    format!("{verb} {noun}{} {}", if is_plural { "s" } else { "" }, show(&items));
                self.push(Difference::new(summary).wider_if(widens == way));
            }
        }
    }

    /// Compares two texts line by line, with a unified diff as the detail.
    pub(super) fn text(&mut self, label: &str, old: &str, new: &str) {
        if old == new {
            return;
        }
        let (old, new) = (format!("{old}\n"), format!("{new}\n"));
        let diff = TextDiff::configure().timeout(MAX_TEXT_DIFF_TIME).diff_lines(&old, &new);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let (added, removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
        self.push(Difference {
            wider: false,
            summary: format!("{label} changes (+{added} -{removed} lines)"),
            detail: Some(diff.unified_diff().context_radius(1).to_string()),
        });
    }
}

fn only_in<'a>(one: &'a [Value], other: &[Value]) -> Vec<&'a Value> {
    let other: HashSet<&Value> = other.iter().collect();
    one.iter().filter(|item| !other.contains(item)).collect()
}

/// A value as a summary shows it: as the plan spells it, but with `none` for nothing.
pub(super) fn show(value: &impl Serialize) -> String {
    show_json(&json!(value))
}

fn show_json(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Array(list) if list.is_empty() => "none".to_owned(),
        Value::Array(list) => Vec::from_iter(list.iter().map(show_json)).join(", "),
        Value::String(text) => shorten(text, MAX_VALUE_CHARS),
        other => shorten(&other.to_string(), MAX_VALUE_CHARS),
    }
}
