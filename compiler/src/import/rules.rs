//! Lists of rules, and how one is written as a `permission.rules`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};
use zuno_schema::json::Object;
use zuno_schema::permission::{self, Action, Rule};
use zuno_schema::tool::Tool;

use crate::names::has_wildcard;
use crate::raised::too_large::MAX_RULES;

pub(super) fn rule(permission: &str, pattern: &str, action: Action) -> Rule {
    Rule {
        permission: permission.to_owned(),
        pattern: pattern.to_owned(),
        action,
        origin: String::new(),
    }
}

pub(super) fn deny_all() -> Rule {
    rule("*", "*", Action::Deny)
}

/// Whether `rule` would let through a call that one of `earlier` may hold back.
pub(super) fn loosens<'a>(rule: &Rule, earlier: impl IntoIterator<Item = &'a Rule>) -> bool {
    earlier.into_iter().any(|guard| guard.action > rule.action && guard.may_overlap(rule))
}

/// Lets the patterns of `task` decide for an agent as they did under its old name.
pub(super) fn follow_renames(rules: &mut Vec<Rule>, renames: &[(String, String)]) {
    for written in std::mem::take(rules) {
        rules.push(written.clone());
        if written.permission != Tool::Task.permission() || !has_wildcard(&written.pattern) {
            continue;
        }
        for (old, new) in renames {
            match [old, new].map(|name| permission::matches(&written.pattern, name)) {
                [true, false] => rules.push(Rule { pattern: new.clone(), ..written.clone() }),
                [false, true] => rules.push(rule(&written.permission, new, Action::Deny)),
                _ => {}
            }
        }
    }
}

/// The rules to append to `shared` so that the whole list decides as `rules` does. `rules` must
/// cover each call that `shared` covers.
pub(super) fn rules_to_append(shared: &[Rule], rules: Vec<Rule>) -> Vec<Rule> {
    if let Some(added) = rules.strip_prefix(shared) {
        return added.to_vec();
    }
    // Rules are compared in pairs below.
    if rules.len() > MAX_RULES {
        return rules;
    }
    let mut tools = BTreeSet::from_iter(rules.iter().map(|own| own.permission.as_str()));
    tools.retain(|tool| {
        let every_call = rule(tool, "*", Action::Deny);
        let is_for_tool = |other: &&Rule| other.may_overlap(&every_call);
        rules.iter().filter(is_for_tool).ne(shared.iter().filter(is_for_tool))
    });
    let changed =
        Vec::from_iter(rules.iter().filter(|own| tools.contains(own.permission.as_str())).cloned());
    // One for several tools could override a shared rule that is not repeated.
    if changed.iter().any(|rule| has_wildcard(&rule.permission)) { rules } else { changed }
}

/// A map that decides no call more loosely than `rules` do, where those come after `earlier`.
///
/// A map keeps the rules of one tool together, and a list need not.
pub(super) fn as_map(rules: &[Rule], earlier: &[Rule]) -> Object {
    // Such an allow repeats the default, and would be taken for one that asks to read `.env` files.
    let is_default = |rule: &Rule| {
        rule.action == Action::Allow
            && ["*", Tool::Read.permission()].contains(&rule.permission.as_str())
    };
    let mut needed = Vec::new();
    for rule in without_erased(rules) {
        if !is_default(&rule) || loosens(&rule, earlier.iter().chain(&needed)) {
            needed.push(rule);
        }
    }

    let mut by_tool: IndexMap<String, Object> = IndexMap::new();
    for Rule { permission, pattern, action, .. } in without_erased(&grouped(&needed)) {
        by_tool.entry(permission).or_default().insert(pattern, json!(action));
    }
    let shorten = |(tool, patterns): (String, Object)| match patterns.get("*") {
        Some(only) if patterns.len() == 1 => (tool, only.clone()),
        _ => (tool, Value::Object(patterns)),
    };
    by_tool.into_iter().map(shorten).collect()
}

/// `rules` without those that a later one always overrides.
fn without_erased(rules: &[Rule]) -> Vec<Rule> {
    let is_erased =
        |position: usize| rules[position + 1..].iter().any(|later| later.covers(&rules[position]));
    (0..rules.len())
        .filter(|position| !is_erased(*position))
        .map(|position| rules[position].clone())
        .collect()
}

/// Moves each rule to the last one of its tool. One that thereby passes a stricter rule, which may
/// match the same call, becomes as strict.
fn grouped(rules: &[Rule]) -> Vec<Rule> {
    let last_of_tool =
        |rule: &Rule| rules.iter().rposition(|other| other.permission == rule.permission);
    let mut placed = Vec::from_iter(rules.iter().map(|rule| (last_of_tool(rule), rule.clone())));
    for position in 0..rules.len() {
        for later in position + 1..rules.len() {
            if placed[later].0 < placed[position].0 && rules[later].may_overlap(&rules[position]) {
                placed[position].1.action = placed[position].1.action.max(rules[later].action);
            }
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, rule)| rule).collect()
}
