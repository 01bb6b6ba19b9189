use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};

use super::mentions;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "missing-skill",
    severity: Severity::Error,
    summary: "A required skill does not exist.",
    explanation: "\
        A skill is a `SKILL.md` file. zuno looks for skills below `.zuno/skill` and \
        `.agents/skills`, below the same folders in your own config, and below `skills.paths`. A \
        skill's name is the `name` in its front matter.",
};

/// See "Child capability ceiling and required Skills" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let names = || team.skills.iter().map(|skill| skill.frozen.name.as_str());
    for (name, span) in mentions::required_skills(team) {
        if team.skills_named(name).is_empty() && out.has_room() {
            out.push(
                RULE.report(format!("required skill `{name}` was not found"))
                    .at(span, "no such skill")
                    .help(format!(
                        "add `.zuno/skill/{name}/SKILL.md`; the skills now are {}",
                        quoted(names())
                    ))
                    .did_you_mean(name, suggest(name, names())),
            );
        }
    }
}
