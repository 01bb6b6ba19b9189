use zuno_diagnostics::{Diagnostic, Rule, Severity};

use super::{unknown_model, unsupported_reasoning};
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "inactive-preset-route",
    severity: Severity::Warning,
    summary: "A preset that is not active has a faulty route.",
    explanation: "\
        The route names an unknown model, or a reasoning level that its model lacks. Nothing is \
        wrong today, but it will be on the day that someone switches presets.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (preset, at) in team.at("presets").members() {
        if team.active_preset().is_some_and(|active| active.as_str() == preset) {
            continue;
        }
        for (_, choice) in team.preset_routes(at) {
            for choice in choice.fallback.iter().chain([&choice]) {
                if !out.has_room() {
                    return;
                }
                let finding = unknown_model::describe(&RULE, team, choice)
                    .or_else(|| unsupported_reasoning::describe(&RULE, team, choice, None));
                out.extend(finding.map(|finding| Diagnostic {
                    message: format!("{} (in inactive preset `{preset}`)", finding.message),
                    ..finding
                }));
            }
        }
    }
}
