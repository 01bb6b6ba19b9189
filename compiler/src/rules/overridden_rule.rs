use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::{PlacedRule, Policy};

pub(crate) static RULE: Rule = Rule {
    id: "overridden-rule",
    severity: Severity::Warning,
    summary: "A later permission rule always overrides an earlier one.",
    explanation: "\
        The last matching rule wins, so a general rule after a specific one erases it. Write \
        `\"*\"` first. A higher layer that overrides a lower one is taken to mean it, and is not \
        reported.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let policy = Policy::new(&team.written);
    for rules in policy.by_agent.values().chain([&policy.global]) {
        for (index, earlier) in rules.iter().enumerate() {
            let same_list = |later: &&PlacedRule| {
                later.span.map(|it| it.file) == earlier.span.map(|it| it.file)
                    && later.rule.origin == earlier.rule.origin
            };
            let covering = rules[index + 1..]
                .iter()
                .take(LOOKAHEAD)
                .take_while(same_list)
                .filter(|later| later.rule.covers(&earlier.rule));
            if let Some(later) =
                covering.last().filter(|later| later.rule.action != earlier.rule.action)
            {
                out.push(
                    RULE.report(format!("rule `{}` never applies", earlier.rule))
                        .at(earlier.span, "always overridden")
                        .at(later.span, "by this later rule")
                        .help("the last match wins, so put the more general rule first"),
                );
            }
        }
    }
}

/// Keeps the search linear in a huge list.
const LOOKAHEAD: usize = 256;
