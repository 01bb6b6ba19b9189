use zuno_diagnostics::{Diagnostic, Rule, Severity};

use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "no-route",
    severity: Severity::Error,
    summary: "The selected primary agent has no model.",
    explanation: "\
        zuno never picks a model unasked. Set the top-level `model`, give the agent its own, \
        route it in the active preset, or pass `--model`.",
};

pub(super) fn check(team: &Team, out: &mut Vec<Diagnostic>) {
    let Some(agent) = team.primary() else { return };
    let preset_is_lost = team.active_preset().is_some() && !team.router().preset().is_set();
    if agent.as_primary.candidates.is_empty() && !agent.as_primary.incomplete && !preset_is_lost {
        let top = team.written.layers.iter().rev().nth(1).map(|layer| layer.tree.span);
        let first = team.catalog.models().next().map_or("provider/model", |model| &model.id);
        let finding = RULE.report(format!("agent `{}` has no model", agent.name));
        out.push(
            finding
                .at(top, "no `model` here")
                .help(format!("set one, such as `\"model\": \"{first}\"`")),
        );
    }
}
