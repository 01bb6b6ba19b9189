use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity};

use super::mentions;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "ambiguous-skill",
    severity: Severity::Error,
    summary: "A required skill has two sources.",
    explanation: "\
        When two skills have the same name, zuno keeps both, and neither overrides the other. It \
        therefore cannot tell which skill the agent requires. Rename one of the skills, or switch \
        it off under `skills.config`.",
};

/// See "Child capability ceiling and required Skills" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, span) in mentions::required_skills(team) {
        let skills = team.skills_named(name);
        if skills.len() > 1 && out.has_room() {
            let sources = quoted(skills.iter().map(|skill| &skill.frozen.source));
            let mut finding = RULE
                .report(format!("required skill `{name}` is ambiguous: it is in {sources}"))
                .at(span, "which one?")
                .help("rename one, or switch it off under `skills.config`");
            for skill in skills {
                finding = finding.at(skill.span, "defined here");
            }
            out.push(finding);
        }
    }
}
