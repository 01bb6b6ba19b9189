use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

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

/// See "Reasoning levels and variants" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, agent) in team.root().agents().entries() {
        if agent.model().is_set() || agent.is_faulty() {
            continue;
        }
        let settings =
            [agent.reasoning().untyped(), agent.variant().untyped(), agent.fallback().untyped()];
        for setting in settings {
            if setting.is_set() {
                out.push(
                    RULE.report(format!("agent `{name}` sets `{}` but no `model`", setting.key()))
                        .at(setting.key_span(), "needs `model`")
                        .help("add `model` beside it, or move it to the agent's route in a preset"),
                );
            }
        }
    }
}
