use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::permission::{Action, PermissionMode};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool, mcp_prefix};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "headless-ask",
    severity: Severity::Note,
    summary: "A rule asks, and an unattended run would deny it.",
    explanation: "\
        Without a terminal nobody can answer, so the call is denied at once unless the run has \
        `--yes`. Mode `strict` asks before every side effect.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let help =
        "without a terminal an ask is denied; pass `--yes`, or decide it with `allow` or `deny`";
    let mut seen = HashSet::new();
    for agent in
        team.agents.values().filter(|agent| agent.authority.mode != PermissionMode::AllowAll)
    {
        let authority = &agent.authority;
        for placed in
            authority.rules.iter().filter(|it| it.rule.action == Action::Ask && it.span.is_some())
        {
            let tools = authority.tools().map(Tool::permission).chain([EXTERNAL_DIRECTORY]);
            let mcp = authority
                .mcp
                .servers
                .iter()
                .any(|it| placed.rule.permission.starts_with(&mcp_prefix(it)))
                || authority.mcp.tools.contains(&placed.rule.permission);
            let decides = |permission| {
                placed.rule.governs(permission)
                    && authority
                        .deciding(permission, &placed.rule.pattern)
                        .is_some_and(|it| it.span == placed.span)
            };
            if !seen.contains(&placed.span) && (mcp || tools.into_iter().any(decides)) {
                seen.insert(placed.span);
                let finding = RULE.report(format!("rule `{}` needs a person", placed.rule));
                out.push(finding.at(placed.span, "asks").help(help));
            }
        }
    }
    for owner in team.agents.values().map(|agent| team.entry(agent)).chain([team.written.tree.at()])
    {
        let mode = owner.key("permission").key("mode");
        if mode.str() == Some("strict") {
            let finding = RULE.report("mode `strict` needs a person for every side effect");
            out.push(
                finding
                    .at(mode.span(), "asks")
                    .help("without a terminal an ask is denied; pass `--yes`"),
            );
        }
    }
}
