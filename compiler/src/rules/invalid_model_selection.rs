use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use super::unknown_model;
use crate::findings::{Findings, MAX_FINDINGS};
use crate::names::repeats;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-model-selection",
    severity: Severity::Error,
    summary: "`subagent_model_selection` is enabled with a faulty allowlist.",
    explanation: "\
        An agent that delegates may pick the subagent's model from `allowed_models`. The list must \
        not be empty or name a model twice, and every model in it must be in the catalog.",
};

/// See "The child model and effort allowlist" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(allowed) = &team.allowed_models else { return };
    let list = team.root().subagent_model_selection().allowed_models();
    if allowed.is_empty() && !list.is_faulty() {
        out.push(
            RULE.report("`subagent_model_selection` is enabled, but `allowed_models` is empty")
                .at(list.span(), "allows nothing")
                .help("list the models that a `task` call may choose"),
        );
    }
    for (id, again, first) in repeats(list.texts()) {
        let finding = RULE.report(format!("`allowed_models` names `{id}` twice"));
        out.push(finding.at(again, "again").at(first, "first here").help("remove one"));
    }
    let unknown = allowed.iter().filter_map(|choice| unknown_model::describe(&RULE, team, choice));
    out.extend(unknown.take(MAX_FINDINGS + 1));
}
