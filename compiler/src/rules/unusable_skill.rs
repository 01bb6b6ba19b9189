use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unusable-skill",
    severity: Severity::Warning,
    summary: "A skill needs a tool that the agent which requires it lacks, or that no agent has.",
    explanation: "\
        A skill's `requiredTools` do not give an agent those tools. An agent that lacks one of the \
        tools is not offered the skill. If that agent lists the skill in `requiredSkills`, it gets \
        instructions that it cannot follow.",
};

/// See "First-party Skills and slash entry points" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for skill in team.skills.iter().filter(|skill| !skill.frozen.required_tools.is_empty()) {
        let name = &skill.frozen.name;
        let is_held_at_all =
            |tool: &str| team.agents.values().any(|agent| agent.authority.holds(tool));
        if let (Some(tool), Some(span)) = (skill.frozen.missing_tool(is_held_at_all), skill.span) {
            out.push(
                RULE.report(format!("skill `{name}` needs `{tool}`, which no agent has"))
                    .at(span, "is never offered")
                    .help("correct its `requiredTools`, or switch that tool on"),
            );
            continue;
        }
        for agent in team.agents.values() {
            let mut required = team.entry(agent).required_skills().texts();
            if let Some((_, span)) = required.find(|(required, _)| *required == name.as_str())
                && let Some(tool) = skill.frozen.missing_tool(|tool| agent.authority.holds(tool))
            {
                out.push(
                    RULE.report(format!(
                        "skill `{name}` needs `{tool}`, which `{}` lacks",
                        agent.name
                    ))
                    .at(span, "cannot be followed")
                    .help(format!("give the agent `{tool}`, or take the skill off its list")),
                );
            }
        }
    }
}
