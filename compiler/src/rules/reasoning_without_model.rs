use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "reasoning-without-model",
    severity: Severity::Error,
    summary: "An agent sets `reasoning`, `variant` or `fallback` but no `model`.",
    explanation: "\
        These settings apply only to the agent's own `model`. They have no effect on a model that \
        comes from a preset or from a parent agent. Add `model` to the agent, or put the reasoning \
        level in the preset's route.",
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
