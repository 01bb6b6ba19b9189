use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::RouteSource;

pub(crate) static RULE: Rule = Rule {
    id: "shadowed-preset-route",
    severity: Severity::Warning,
    summary: "The active preset routes an agent that has its own model.",
    explanation: "\
        `agents.<name>.model` overrides every preset, so switching presets does not change this \
        agent's model. Remove either the agent's `model` or the preset's route for the agent.",
};

/// See "Common configuration mistakes" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for agent in team.agents.values() {
        let candidates =
            if agent.mode.can_be_child() { &agent.as_child } else { &agent.as_primary };
        if let Some(own) = candidates.of_source(RouteSource::Agent)
            && let Some(preset) = candidates.of_source(RouteSource::Preset)
            && own.model.is_ok()
        {
            out.push(
                RULE.report(format!("the preset's route for `{}` is never used", agent.name))
                    .at(preset.span, "shadowed")
                    .at(own.span, "the agent's own model wins")
                    .help("remove the agent's `model` if the preset should decide"),
            );
        }
    }
}
