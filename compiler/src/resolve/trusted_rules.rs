//! Weighs the permission rules of untrusted layers against the others.
//!
//! No order of one list lets a project narrow a rule and never loosen it, because patterns overlap
//! in part. So an agent gets a second list without the project's rules, and a call must pass both.

use std::rc::Rc;

use serde_json::json;
use zuno_diagnostics::Diagnostic;
use zuno_schema::permission::{Action, Rule};
use zuno_schema::tool::Tool;

use super::authority::PlacedRule;
use crate::raised::loosened_guard;
use crate::requests::{Request, Requests};

/// Whether an agent's mode is `allow_all`, and on whose word.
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
    /// Goes on with `more`, and reports each untrusted rule that would loosen an earlier one.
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

    /// The second list of an agent. It is empty where it would decide nothing, as it mostly would.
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

    fn is_granted(
        &self,
        placed: &PlacedRule,
        requests: &Requests,
        out: &mut Vec<Diagnostic>,
    ) -> bool {
        let (rule, Some(span)) = (&placed.rule, placed.span) else { return false };
        let Some(guard) = self.loosened_by(rule) else { return false };
        let loosened = match guard.span {
            Some(_) => format!("your rule `{}`", guard.rule),
            None => format!("the base rule `{}`", guard.rule),
        };
        let action = format!("lay `{rule}` ({}) over {loosened}", rule.origin);
        let is_granted = requests.allows(Request::new(action, span, &json!(rule)));
        if !is_granted {
            let fact = format!("the project's rule `{rule}` cannot loosen {loosened}");
            out.push(loosened_guard::report(fact, span, guard.span));
        }
        is_granted
    }

    /// The last stricter rule that decides some call which `rule` seems meant for.
    fn loosened_by(&self, rule: &Rule) -> Option<&PlacedRule> {
        for guard in self.rules.iter().rev() {
            // `src/*.rs` can match `src/a.env.rs`, but that is not why anyone writes it.
            let is_by_chance = guard.span.is_none()
                && guard.rule.pattern != "*"
                && !rule.pattern.ends_with('*')
                && !rule.pattern.contains(".env");
            if rule.action < guard.rule.action && guard.rule.may_overlap(rule) && !is_by_chance {
                return Some(guard);
            }
            if guard.rule.covers(rule) {
                break;
            }
        }
        None
    }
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
