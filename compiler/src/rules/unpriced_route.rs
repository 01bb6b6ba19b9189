use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Resolved;

pub(crate) static RULE: Rule = Rule {
    id: "unpriced-route",
    severity: Severity::Warning,
    summary: "There is a cost budget, and a route has no price.",
    explanation: "\
        zuno cannot count spending on a model without a price, so it refuses a run that can reach \
        that model. For a free local model, set `\"cost\": {\"input\": 0, \"output\": 0}`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(budget) = team.root().budget().max_cost().span_if_set() else { return };
    for Resolved { choice, model } in team.routed_models() {
        // A `cost` that is written but incomplete is reported by `missing-key`.
        if model.price().is_none() && !team.model_entry(model).cost().is_set() {
            out.push(
                RULE.report(format!(
                    "`{}` has no price, so the cost budget cannot be kept",
                    model.id
                ))
                .at(choice.span, "unpriced")
                .at(budget, "the budget")
                .help("give the model a `cost` with `input` and `output`"),
            );
        }
    }
}
