use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::Modality;

use super::mentions::{self, Mention};
use crate::findings::Findings;
use crate::resolve::{Team, Unavailable};

pub(crate) static RULE: Rule = Rule {
    id: "looker-without-vision",
    severity: Severity::Error,
    summary: "`looker` is required, and its model takes no images.",
    explanation: "\
        The built-in `looker` agent is available only if its model accepts images. That model is \
        the one in its route, or else the one that it would inherit. The model must list `image` \
        in `modalities.input`, and must not have `\"attachment\": false`. If nothing names \
        `looker`, zuno leaves it out without a finding. Naming it in `delegates` or in a node is \
        an error.",
};

/// See "Built-in agent responsibilities" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Mention { name, span, parent } in mentions::children(team) {
        if let Err(Unavailable::NoVision) = team.child(parent, name)
            && let Some(looker) = team.agents.get(name)
        {
            let route = team.usual_route(looker);
            let listed = route.and_then(|route| route.model.listed_inputs()).unwrap_or_default();
            let help = if listed.contains(&Modality::Image) {
                "the model has `\"attachment\": false`; if it takes images, declare it with `true`"
            } else {
                "route it to a model with `image` in `modalities.input`"
            };
            out.push(
                RULE.report(format!("`{name}` has no route that accepts images"))
                    .at(span, "needed here")
                    .at(route.map(|route| route.choice.span), "takes no images")
                    .help(help),
            );
        }
    }
}
