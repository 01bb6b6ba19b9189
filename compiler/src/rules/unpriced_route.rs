use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unpriced-route",
    severity: Severity::Warning,
    summary: "There is a cost budget, and a route has no price.",
    explanation: "\
        Spending on that model could not be counted, so a run that can reach it is refused. A \
        free local model takes `\"cost\": {\"input\": 0, \"output\": 0}`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(budget) = team.at("budget").key("maxCost").span_if_set() else { return };
    for choice in team.routed_choices() {
        if choice
            .model
            .as_ref()
            .is_ok_and(|it| it.price().is_none() && !team.model_entry(it).key("cost").is_set())
        {
            out.push(
                RULE.report(format!(
                    "`{}` has no price, so the cost budget cannot be kept",
                    choice.id
                ))
                .at(choice.span, "unpriced")
                .at(budget, "the budget")
                .help("give the model a `cost` with `input` and `output`"),
            );
        }
    }
}
