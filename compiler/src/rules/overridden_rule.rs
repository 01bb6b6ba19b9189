use zuno_diagnostics::{Rule, Severity};
use zuno_schema::permission::{Action, PermissionMode};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::PlacedRule;

pub(crate) static RULE: Rule = Rule {
    id: "overridden-rule",
    severity: Severity::Warning,
    summary: "A later permission rule always overrides an earlier one.",
    explanation: "\
        The last permission rule that matches decides, so a general rule cancels a specific rule \
        that comes before it. Write `\"*\"` first. If a higher config layer overrides a rule of a \
        lower layer, zuno assumes that this is intended and does not report it. The finding is an \
        error if the cancelled rule denies, or if it asks where nothing else would ask.",
};

/// How many later rules each rule is compared with. It keeps the search linear in a huge list.
const MAX_LOOKAHEAD: usize = 256;

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let is_strict = team.policy.mode(None) == PermissionMode::Strict;
    for rules in team.policy.lists() {
        for (index, earlier) in rules.iter().enumerate() {
            let covering = rules[index + 1..]
                .iter()
                .take(MAX_LOOKAHEAD)
                .take_while(|later| are_in_one_map(earlier, later))
                .filter(|later| later.rule.covers(&earlier.rule));
            if let Some(later) = covering.last()
                && later.rule.action != earlier.rule.action
            {
                let is_lost = match earlier.rule.action {
                    Action::Deny => true,
                    Action::Ask => later.rule.action == Action::Allow && !is_strict,
                    Action::Allow => false,
                };
                out.push(
                    RULE.report(format!("rule `{}` never applies", earlier.rule))
                        .severity(if is_lost { Severity::Error } else { Severity::Warning })
                        .at(earlier.span, "always overridden")
                        .at(later.span, "by this later rule")
                        .help("the last match wins, so put the more general rule first"),
                );
            }
        }
    }
}

/// Whether two rules are written under the same key of the same file.
fn are_in_one_map(a: &PlacedRule, b: &PlacedRule) -> bool {
    let file = |placed: &PlacedRule| placed.span.map(|span| span.file);
    file(a) == file(b) && a.rule.origin == b.rule.origin
}
