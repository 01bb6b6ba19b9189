use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "no-route",
    severity: Severity::Error,
    summary: "The selected primary agent has no model.",
    explanation: "\
        zuno never picks a model unasked. Set the top-level `model`, give the agent its own, \
        route it in the active preset, or pass `--model`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    // The last layer holds the flags. Without another, only the catalog is being looked at.
    let (Some(agent), Some(highest)) = (team.primary(), team.written.layers.iter().nth_back(1))
    else {
        return;
    };
    let preset_is_lost = team.active_preset().is_some() && !team.router().preset().is_set();
    if agent.as_primary.candidates.is_empty() && !agent.as_primary.incomplete && !preset_is_lost {
        let declared = team.catalog.models().find(|model| team.model_entry(model).is_set());
        let example = declared.map_or("provider/model", |model| &model.id);
        out.push(
            RULE.report(format!("agent `{}` has no model", agent.name))
                .at(highest.tree.span, "no `model` here")
                .help(format!("set one, such as `\"model\": \"{example}\"`")),
        );
    }
}
