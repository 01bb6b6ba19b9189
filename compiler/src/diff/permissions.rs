//! Compares lists of permission rules, and decides whether some call is now treated more leniently.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use zuno_schema::permission::Rule;

use super::differences::{Difference, Differences};

/// The comparisons made so far. When global rules change, most agents have the same two lists.
#[derive(Default)]
pub(super) struct RuleComparisons<'a>(HashMap<[&'a [Rule]; 2], Vec<Difference>>);

impl<'a> RuleComparisons<'a> {
    pub(super) fn compare(&mut self, out: &mut Differences, old: &'a [Rule], new: &'a [Rule]) {
        if old != new {
            for difference in self.0.entry([old, new]).or_insert_with(|| compare(old, new)) {
                out.push(difference.clone());
            }
        }
    }

    /// Compares two `trusted_rules` lists. If the new one is empty, calls are decided by
    /// `new_rules` alone, so the old list is compared with that.
    pub(super) fn compare_trusted(
        &mut self,
        out: &mut Differences,
        old: &'a [Rule],
        new: &'a [Rule],
        new_rules: &'a [Rule],
    ) {
        if old == new {
            return;
        }
        let (summary, limit) = match (old, new) {
            ([], _) => return out.push(Difference::new("is now held to the trusted rules")),
            (_, []) => ("is no longer held to the trusted rules", new_rules),
            _ => ("is held to other trusted rules", new),
        };
        let differences = self.0.entry([old, limit]).or_insert_with(|| compare(old, limit));
        let is_wider = differences.iter().any(|difference| difference.wider);
        out.push(Difference::new(summary).wider_if(is_wider));
    }
}

fn compare(old_list: &[Rule], new_list: &[Rule]) -> Vec<Difference> {
    let (old, new) = (ranked(old_list, new_list), ranked(new_list, old_list));
    let (kept_before, lost): (Vec<_>, Vec<_>) = old.iter().partition(|rule| rule.is_in_both);
    let (kept_after, gained): (Vec<_>, Vec<_>) = new.iter().partition(|rule| rule.is_in_both);
    let mut differences = Vec::new();
    if !gained.is_empty() {
        let is_wider = loosens(&Vec::from_iter(&old), &gained);
        differences.push(listing("gains", &gained).wider_if(is_wider));
    }
    if !lost.is_empty() {
        let is_wider = loosens(&lost, &Vec::from_iter(&new));
        differences.push(listing("loses", &lost).wider_if(is_wider));
    }
    let texts =
        |rules: &[&Ranked<'_>]| Vec::from_iter(rules.iter().map(|kept| kept.rule.to_string()));
    let (before, after) = (texts(&kept_before), texts(&kept_after));
    if before != after || differences.is_empty() {
        let moved = after.iter().zip(&before).filter(|(after, before)| after != before);
        let moved = Vec::from_iter(moved.map(|(rule, _)| format!("`{rule}`"))).join(" then ");
        let summary = format!("reorders its permission rules, now {moved}");
        differences.push(Difference::new(summary).wider_if(loosens(&kept_before, &kept_after)));
    }
    differences
}

fn listing(verb: &str, rules: &[&Ranked<'_>]) -> Difference {
    let names = rules.iter().map(|Ranked { rule, .. }| format!("`{rule}` ({})", rule.origin));
    let plural = if rules.len() > 1 { "s" } else { "" };
    Difference::new(format!("{verb} rule{plural} {}", Vec::from_iter(names).join(", ")))
}

/// A rule of one list, and how it stands in that list and in the other.
struct Ranked<'a> {
    rule: &'a Rule,
    position: usize,
    is_in_both: bool,
    own_list: &'a [Rule],
    other_list: &'a [Rule],
    /// Each takes a pass over a list, and few rules need them, so they are found on demand.
    is_overridden: OnceCell<bool>,
    cover_in_other: OnceCell<Option<usize>>,
}

fn ranked<'a>(own_list: &'a [Rule], other_list: &'a [Rule]) -> Vec<Ranked<'a>> {
    let other: HashSet<&Rule> = other_list.iter().collect();
    let rank = |(position, rule)| Ranked {
        rule,
        position,
        is_in_both: other.contains(rule),
        own_list,
        other_list,
        is_overridden: OnceCell::new(),
        cover_in_other: OnceCell::new(),
    };
    own_list.iter().enumerate().map(rank).collect()
}

impl Ranked<'_> {
    /// Whether a later rule of its own list matches all that it does, so that it decides nothing.
    fn is_overridden(&self) -> bool {
        let later = &self.own_list[self.position + 1..];
        *self.is_overridden.get_or_init(|| later.iter().any(|later| later.covers(self.rule)))
    }

    /// Whether, in the other list, a rule after `rival` matches all that this one does.
    fn is_covered_after(&self, rival: &Self) -> bool {
        let last_cover = || self.other_list.iter().rposition(|other| other.covers(self.rule));
        *self.cover_in_other.get_or_init(last_cover) > Some(rival.position)
    }
}

/// Whether one of the `new` rules may now decide a call that a stricter one of the `old` decided.
fn loosens(old: &[&Ranked<'_>], new: &[&Ranked<'_>]) -> bool {
    old.iter().any(|was| {
        new.iter().any(|now| {
            now.rule.action < was.rule.action
                && now.rule.may_overlap(was.rule)
                && !now.is_overridden()
                && !now.is_covered_after(was)
                && !was.is_overridden()
                && !was.is_covered_after(now)
        })
    })
}
