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
        By default, the skills that an agent loads may use 10% of the model's `limit.context`, but \
        at least 2,000 and at most 32,000 tokens. `skills.maxSelectedContextTokens` sets another \
        budget. zuno never truncates a required skill to make it fit.",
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
