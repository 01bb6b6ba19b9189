//! Gathers differences into changes, joining the entries of a section that changed alike.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::differences::{Difference, Differences};

/// The section of a change of the plan's format.
pub(super) const FORMAT: &str = "format";

/// The section of zuno's own sentences and tool definitions.
pub(super) const WORDING: &str = "wording";

/// One change of meaning.
#[derive(Debug, Serialize)]
pub struct Change {
    /// Whether a run can now do, reach or spend more. Also true where that cannot be told.
    pub wider: bool,
    /// The part of the plan, such as `agents`.
    pub section: String,
    /// The entries of that part that changed in this same way.
    pub names: Vec<String>,
    /// What changed, as the rest of a sentence whose subject is the section and the names.
    pub summary: String,
    /// A unified diff, where text changed.
    pub detail: Option<String>,
}

impl Change {
    /// Whether this is a change of the plan's format or of zuno's own wording. No config can cause
    /// one, but another version of zuno does.
    pub fn is_upgrade(&self) -> bool {
        [FORMAT, WORDING].contains(&self.section.as_str())
    }
}

/// An entry of a section that is not the same in both plans.
pub(super) enum Entry<'a, T> {
    Added(&'a T),
    Removed(&'a T),
    /// The old one and the new one.
    Changed(&'a T, &'a T),
}

impl<'a, T> Entry<'a, T> {
    /// The old and the new value. An entry that only one plan has is reported to `out` instead, as
    /// a change that does not widen authority.
    pub(super) fn changed_or_report(self, out: &mut Differences) -> Option<(&'a T, &'a T)> {
        match self {
            Self::Added(_) => out.added(),
            Self::Removed(_) => out.removed(),
            Self::Changed(old, new) => return Some((old, new)),
        }
        None
    }
}

/// For each section and difference, the names of the entries that have it.
#[derive(Default)]
pub(super) struct Report(IndexMap<(&'static str, Difference), Vec<String>>);

impl Report {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Has `compare` describe a section that is one value, if that differs.
    pub(super) fn section<'a, T: PartialEq>(
        &mut self,
        section: &'static str,
        old: &'a T,
        new: &'a T,
        compare: impl FnOnce(&mut Differences, &'a T, &'a T),
    ) {
        if old != new {
            self.describe(section, None, |out| compare(out, old, new));
        }
    }

    /// Has `compare` describe each entry of a section that differs.
    pub(super) fn entries<'a, K: Ord + AsRef<str>, T: PartialEq>(
        &mut self,
        section: &'static str,
        old: &'a BTreeMap<K, T>,
        new: &'a BTreeMap<K, T>,
        mut compare: impl FnMut(&mut Differences, Entry<'a, T>),
    ) {
        for (name, before) in old {
            let entry = match new.get(name) {
                Some(after) if after == before => continue,
                Some(after) => Entry::Changed(before, after),
                None => Entry::Removed(before),
            };
            self.describe(section, Some(name.as_ref()), |out| compare(out, entry));
        }
        for (name, after) in new.iter().filter(|(name, _)| !old.contains_key(name)) {
            self.describe(section, Some(name.as_ref()), |out| compare(out, Entry::Added(after)));
        }
    }

    /// Describes something that is known to differ. If `compare` reports nothing, an unclassified
    /// difference is added, which counts as wider.
    fn describe(
        &mut self,
        section: &'static str,
        name: Option<&str>,
        compare: impl FnOnce(&mut Differences),
    ) {
        let mut differences = Differences::default();
        compare(&mut differences);
        if differences.as_slice().is_empty() {
            differences.unclassified();
        }
        for difference in differences.into_vec() {
            self.add(section, name, difference);
        }
    }

    pub(super) fn add(
        &mut self,
        section: &'static str,
        name: Option<&str>,
        difference: Difference,
    ) {
        let names = self.0.entry((section, difference)).or_default();
        if let Some(name) = name
            && names.last().is_none_or(|last| last != name)
        {
            names.push(name.to_owned());
        }
    }

    /// Wider authority comes first. Within each half the format leads, and then the agents.
    pub(super) fn into_changes(self) -> Vec<Change> {
        let mut changes = Vec::new();
        for ((section, Difference { wider, summary, detail }), names) in self.0 {
            changes.push(Change { wider, section: section.to_owned(), names, summary, detail });
        }
        changes.sort_by_key(|change| {
            (!change.wider, change.section != FORMAT, change.section != "agents")
        });
        changes
    }
}
