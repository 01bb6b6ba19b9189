use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "no-route",
    severity: Severity::Error,
    summary: "The selected primary agent has no model.",
    explanation: "\
        zuno never picks a model for you. Set the top-level `model`, give the agent its own \
        `model`, add a route for the agent to the active preset, or pass `--model`.",
};

/// See "Top-level Agent model routing" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(agent) = team.primary() else { return };
    // The last layer holds the flags. Without another, only the catalog is being looked at.
    let [.., highest_file, _] = team.written.layers.as_slice() else { return };
    let candidates = &agent.as_primary;
    if candidates.choices().next().is_none() && !candidates.incomplete && !team.is_preset_missing()
    {
        let declared = team.catalog.models().find(|model| team.model_entry(model).is_set());
        let example = declared.map_or("provider/model", |model| &model.id);
        out.push(
            RULE.report(format!("agent `{}` has no model", agent.name))
                .at(highest_file.tree.span, "no `model` here")
                .help(format!("set one, such as `\"model\": \"{example}\"`")),
        );
    }
}
