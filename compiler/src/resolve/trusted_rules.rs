//! Keeps the permission rules of untrusted layers from loosening the others.
//!
//! No order of one list lets a project narrow a rule and never loosen it, because patterns overlap
//! in part. So an agent gets a second list without the project's rules, and a call must pass both.

use std::rc::Rc;

use serde_json::json;
use zuno_diagnostics::Diagnostic;
use zuno_diagnostics::text::count;
use zuno_schema::permission::{Action, Rule};
use zuno_schema::tool::Tool;

use super::authority::PlacedRule;
use crate::raised::loosened_guard;
use crate::requests::{Request, Requests};

/// Whether an agent's mode is `allow_all`, and whether the user or an untrusted project set that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asks {
    Asked,
    SkippedByUser,
    SkippedByProject,
}

/// The rules of a list that are built in, come from a trusted layer, or have been granted.
#[derive(Clone, Default)]
pub(super) struct TrustedRules {
    rules: Vec<Rc<PlacedRule>>,
    /// Whether they can be stricter for some call than the whole list.
    is_needed: bool,
}

impl TrustedRules {
    /// Appends the trusted and granted rules of `more`, and reports each untrusted rule that would
    /// loosen an earlier one.
    pub(super) fn extend<'a>(
        &mut self,
        more: impl IntoIterator<Item = &'a Rc<PlacedRule>>,
        requests: &Requests,
        out: &mut Vec<Diagnostic>,
    ) {
        for placed in more {
            if placed.is_trusted || self.is_granted(placed, requests, out) {
                self.rules.push(Rc::clone(placed));
            } else {
                self.is_needed = self.is_needed || self.may_loosen(&placed.rule);
            }
        }
    }

    /// An agent's `trusted_rules`. The list is empty if it could never be stricter than the agent's
    /// full list, which is the usual case.
    pub(super) fn list(&self, asks: Asks) -> Vec<Rc<PlacedRule>> {
        if !self.is_needed && asks != Asks::SkippedByProject {
            return Vec::new();
        }
        // No mode applies to this list, so an ask that its user skips is written as an allow.
        let with_mode = |placed: &Rc<PlacedRule>| {
            if asks == Asks::SkippedByUser && placed.rule.action == Action::Ask {
                let rule = Rule { action: Action::Allow, ..placed.rule.clone() };
                return Rc::new(PlacedRule { rule, ..**placed });
            }
            Rc::clone(placed)
        };
        self.rules.iter().map(with_mode).collect()
    }

    /// Patterns are left out of this, since the gate tries a path or a command in several forms.
    fn may_loosen(&self, rule: &Rule) -> bool {
        let for_all = Rule { pattern: "*".to_owned(), ..rule.clone() };
        let mut earlier = self.rules.iter().map(|placed| &placed.rule);
        earlier.any(|guard| rule.action < guard.action && guard.may_overlap(&for_all))
            || may_name_private_host(rule)
    }

    /// Each guard is a request of its own, so a grant lifts no rule that its user writes later.
    fn is_granted(
        &self,
        placed: &PlacedRule,
        requests: &Requests,
        out: &mut Vec<Diagnostic>,
    ) -> bool {
        let (rule, Some(span)) = (&placed.rule, placed.span) else { return false };
        let guards = self.loosened_by(rule);
        if guards.iter().all(|guard| overlaps_by_chance(guard, rule)) {
            return false;
        }
        let mut standing = Vec::new();
        for guard in guards {
            let action = format!("lay `{rule}` ({}) over {}", rule.origin, describe(guard));
            if !requests.allows(Request::new(action, span, &json!([rule, guard.rule]))) {
                standing.push(guard);
            }
        }
        let Some((guard, others)) = standing.split_first() else { return true };
        let mut fact = format!("the project's rule `{rule}` cannot loosen {}", describe(guard));
        if !others.is_empty() {
            fact += &format!(", or {}", count(others.len(), "other rule"));
        }
        out.push(loosened_guard::report(fact, span, guard.span));
        false
    }

    /// The stricter rules that may decide a call which `rule` matches, the last one first.
    fn loosened_by(&self, rule: &Rule) -> Vec<&PlacedRule> {
        let mut guards = Vec::new();
        for guard in self.rules.iter().rev() {
            // Keep every trusted guard. One of the project's granted rules is kept only as the
            // first, since one makes this a request and there may be thousands.
            let is_wanted = guard.is_trusted || guards.is_empty();
            if is_wanted && rule.action < guard.rule.action && guard.rule.may_overlap(rule) {
                guards.push(guard.as_ref());
            }
            // Behind a granted rule that is stricter than this one, the user's rules still count.
            let is_last = guard.is_trusted || guard.rule.action <= rule.action;
            if is_last && guard.rule.covers(rule) {
                break;
            }
        }
        guards
    }
}

/// Whether `rule` overlaps a base rule for `.env` files only by accident, as `src/*.rs` does
/// through `src/a.env.rs`. Such an overlap is not reported.
fn overlaps_by_chance(guard: &PlacedRule, rule: &Rule) -> bool {
    guard.span.is_none()
        && guard.rule.pattern != "*"
        && !rule.pattern.ends_with('*')
        && !rule.pattern.contains(".env")
}

fn describe(guard: &PlacedRule) -> String {
    let whose = match guard.span {
        None => "the base",
        Some(_) if guard.is_trusted => "your",
        Some(_) => "its own granted",
    };
    format!("{whose} rule `{}`", guard.rule)
}

/// `webfetch` reaches a private address only if a rule names its host, and beyond this machine that
/// rule must be a trusted one. Whether a name is private is known only when it is fetched.
fn may_name_private_host(rule: &Rule) -> bool {
    let host = rule.pattern.split_once("://").map_or(rule.pattern.as_str(), |(_, rest)| rest);
    let is_this_machine = ["localhost", "127.0.0.1", "[::1]"]
        .iter()
        .any(|name| host.strip_prefix(name).is_some_and(|rest| rest.starts_with([':', '/'])));
    rule.action != Action::Deny
        && rule.pattern != "*"
        && rule.governs(Tool::Webfetch.permission())
        && !is_this_machine
}
