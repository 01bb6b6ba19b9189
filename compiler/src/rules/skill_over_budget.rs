use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::estimate_tokens;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "skill-over-budget",
    severity: Severity::Error,
    summary: "An agent's required skills do not fit its model's skill budget.",
    explanation: "\
        Loaded skills may take 10% of `limit.context`, between 2,000 and 32,000 tokens, or \
        `skills.maxSelectedContextTokens`. A required skill is never cut short.",
};

/// See "Child capability ceiling and required Skills" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let help = "require fewer or shorter skills, or raise `skills.maxSelectedContextTokens`";
    for agent in team.agents.values() {
        let Some(required) = &agent.config.required_skills else { continue };
        let Some(route) = team.usual_route(agent) else { continue };
        let skills = required.iter().filter_map(|name| team.skills_named(name).first());
        let tokens: u64 = skills.map(|skill| estimate_tokens(skill.frozen.body.len())).sum();
        let budget = team.skill_budget(route.model).loaded_tokens;
        if tokens > budget {
            out.push(
                RULE.report(format!(
                    "the skills of `{}` take about {tokens} tokens, and `{}` allows {budget}",
                    agent.name, route.model.id
                ))
                .at(team.entry(agent).required_skills().key_span(), "too large")
                .help(help),
            );
        }
    }
}
