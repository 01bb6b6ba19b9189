use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "reasoning-and-variant",
    severity: Severity::Error,
    summary: "An agent sets both `reasoning` and `variant`.",
    explanation: "\
        Both settings choose how the model reasons, so only one of them can apply. The two \
        settings may come from different config layers.",
};

/// See "Agent definitions" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, agent) in team.root().agents().entries() {
        let (reasoning, variant) = (agent.reasoning(), agent.variant());
        if reasoning.is_set() && variant.is_set() {
            out.push(
                RULE.report(format!("agent `{name}` sets both `reasoning` and `variant`"))
                    .at(variant.key_span(), "a variant")
                    .at(reasoning.key_span(), "and a level")
                    .help("keep one of them"),
            );
        }
    }
}
