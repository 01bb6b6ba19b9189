use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::permission::{Action, PermissionMode};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::{Authority, PlacedRule};

pub(crate) static RULE: Rule = Rule {
    id: "headless-ask",
    severity: Severity::Note,
    summary: "A rule asks, and an unattended run would deny it.",
    explanation: "\
        A permission rule with the action `ask` needs a person to answer. Without a terminal \
        nobody can answer, so the tool call is denied at once, unless the run has `--yes`. The \
        permission mode `strict` asks before every side effect.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    check_rules(team, out);
    check_modes(team, out);
}

/// Reports each written `ask` once, however many agents it applies to.
fn check_rules(team: &Team, out: &mut Findings<'_>) {
    let help =
        "without a terminal an ask is denied; pass `--yes`, or decide it with `allow` or `deny`";
    let mut reported = HashSet::new();
    for agent in team.agents.values() {
        if agent.authority.mode == PermissionMode::AllowAll {
            continue;
        }
        for placed in &agent.authority.rules {
            if placed.rule.action == Action::Ask
                && let Some(span) = placed.span
                && !reported.contains(&span)
                && can_apply(&agent.authority, placed)
            {
                reported.insert(span);
                let finding = RULE.report(format!("rule `{}` needs a person", placed.rule));
                out.push(finding.at(span, "asks").help(help));
            }
        }
    }
}

/// Whether the rule is about an MCP tool that the agent has, or decides some call of a native one.
fn can_apply(authority: &Authority, PlacedRule { rule, span, .. }: &PlacedRule) -> bool {
    let mut permissions = authority.tools().map(Tool::permission).chain([EXTERNAL_DIRECTORY]);
    authority.is_granted_mcp_tool(&rule.permission)
        || permissions.any(|permission| {
            rule.governs(permission)
                && authority
                    .deciding(permission, &rule.pattern)
                    .is_some_and(|deciding| deciding.span == *span)
        })
}

fn check_modes(team: &Team, out: &mut Findings<'_>) {
    let own = team.agents.values().map(|agent| team.entry(agent).permission());
    for permission in own.chain([team.root().permission()]) {
        if permission.mode().get() == Some(PermissionMode::Strict) {
            out.push(
                RULE.report("mode `strict` needs a person for every side effect")
                    .at(permission.mode().span(), "asks")
                    .help("without a terminal an ask is denied; pass `--yes`"),
            );
        }
    }
}
