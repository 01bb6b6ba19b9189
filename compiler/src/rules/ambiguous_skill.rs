use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "ambiguous-skill",
    severity: Severity::Error,
    summary: "A required skill has two sources.",
    explanation: "\
        Skills of the same name live side by side, and none wins. Rename one, or switch it off \
        under `skills.config`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, span) in
        team.required_skills().filter(|(name, _)| team.skills_named(name).nth(1).is_some())
    {
        let sources = quoted(team.skills_named(name).map(|skill| &skill.frozen.source));
        let finding = RULE
            .report(format!("required skill `{name}` is ambiguous: it is in {sources}"))
            .at(span, "which one?")
            .help("rename one, or switch it off under `skills.config`");
        out.push(
            team.skills_named(name)
                .fold(finding, |finding, it| finding.at(it.span, "defined here")),
        );
    }
}
