use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;

use crate::builtin::RESERVED;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "preset-unknown-agent",
    severity: Severity::Warning,
    summary: "A preset routes an agent that does not exist.",
    explanation: "\
        A preset does not create agents, so the route is never applied, and the agent that was \
        meant runs on another model. Inactive presets are checked too.",
};

/// See "Presets" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (preset, entry) in team.root().presets().entries() {
        let routes = entry.agents();
        for (name, route) in routes.entries() {
            if team.is_unknown_agent(name) && !RESERVED.contains(&name) && out.has_room() {
                let meant = suggest(name, team.agent_names());
                out.push(
                    RULE.report(format!("preset `{preset}` routes unknown agent `{name}`"))
                        .at(route.key_span(), "no such agent")
                        .help("define it under `agents`, or remove the route")
                        .did_you_mean(name, meant.map(|meant| routes.uncertain_if_taken(meant))),
                );
            }
        }
    }
}
