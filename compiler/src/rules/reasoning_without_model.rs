use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "reasoning-without-model",
    severity: Severity::Error,
    summary: "An agent sets `reasoning`, `variant` or `fallback` but no `model`.",
    explanation: "\
        These belong to the agent's own route, and mean nothing for a model that a preset or a \
        parent supplies. Add `model`, or put the level in the preset's route.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, agent) in team.at("agents").members() {
        if agent.key("model").is_set() || agent.is_faulty() {
            continue;
        }
        for key in
            ["reasoning", "variant", "fallback"].into_iter().filter(|key| agent.key(key).is_set())
        {
            out.push(
                RULE.report(format!("agent `{name}` sets `{key}` but no `model`"))
                    .at(agent.key(key).key_span(), "needs `model`")
                    .help("add `model` beside it, or move it to the agent's route in a preset"),
            );
        }
    }
}
