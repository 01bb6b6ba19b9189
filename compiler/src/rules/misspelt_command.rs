use zuno_diagnostics::{Rule, Severity, is_typo_of};
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::names::has_wildcard;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "misspelt-command",
    severity: Severity::Warning,
    summary: "A rule that denies or asks is one slip away from a well-known command.",
    explanation: "\
        A rule that denies `git psuh *` does not stop `git push`. zuno does not know every \
        program, so it looks only for typos of a short list of commands that rules often restrict.",
};

/// Each is two words, since one short word is often a slip away from another real program.
const COMMANDS: [&str; 24] = [
    "cargo install",
    "cargo publish",
    "docker push",
    "gh pr",
    "gh release",
    "gh repo",
    "git branch",
    "git checkout",
    "git clean",
    "git commit",
    "git config",
    "git merge",
    "git push",
    "git rebase",
    "git reset",
    "git restore",
    "helm uninstall",
    "kubectl apply",
    "kubectl delete",
    "npm publish",
    "pnpm publish",
    "terraform apply",
    "terraform destroy",
    "yarn publish",
];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for placed in team.policy.lists().flatten() {
        let rule = &placed.rule;
        if rule.action == Action::Allow || rule.permission != Tool::Shell.permission() {
            continue;
        }
        let words = rule.pattern.trim_end_matches(['*', ':']).split_whitespace().take(2);
        let command = Vec::from_iter(words).join(" ");
        if has_wildcard(&command) || COMMANDS.contains(&command.as_str()) {
            continue;
        }
        if let Some(meant) = COMMANDS.iter().find(|known| is_typo_of(&command, known)) {
            out.push(
                RULE.report(format!("rule `{rule}` does not hold back `{meant}`"))
                    .at(placed.span, "probably misspelt")
                    .help(format!("did you mean `{meant}`?")),
            );
        }
    }
}
