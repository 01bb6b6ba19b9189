use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use super::{unknown_model, unsupported_reasoning};
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "inactive-preset-route",
    severity: Severity::Warning,
    summary: "A preset that is not active has a faulty route.",
    explanation: "\
        The route names an unknown model, or a reasoning level that its model does not have. This \
        affects no run yet, but it will when someone switches to that preset.",
};

/// See "Switching teams at run time" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, preset) in team.root().presets().entries() {
        if team.is_active_preset(name) {
            continue;
        }
        let routes = preset.agents().values().chain(preset.categories().values());
        for route in routes.filter_map(|route| team.router().choice(route)) {
            for choice in route.fallbacks_and_self() {
                if !out.has_room() {
                    return;
                }
                if let Some(mut finding) = unknown_model::describe(&RULE, team, choice)
                    .or_else(|| unsupported_reasoning::describe(&RULE, team, choice, None))
                {
                    finding.message += &format!(" (in inactive preset `{name}`)");
                    out.push(finding);
                }
            }
        }
    }
}
