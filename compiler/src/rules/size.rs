use zuno_diagnostics::Diagnostic;
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::raised::too_large::*;
use crate::resolve::Team;
use crate::resolve::authority::Policy;
use crate::resolve::reasoning::available;
use crate::written::Written;

/// The limits that must hold before anything is resolved.
pub(crate) fn check_written(written: &Written) -> Option<Diagnostic> {
    let (agents, policy) = (written.root().agents(), Policy::new(written));
    let count = agents.names().count();
    let lists = policy.by_agent.values().chain([&policy.global]);
    if let Some(span) = lists.filter_map(|list| list.get(MAX_RULES)?.span).min() {
        Some(report(MAX_RULES, "permission rules in one list", span))
    } else if count > MAX_AGENTS {
        Some(report(MAX_AGENTS, "agents", agents.key_span()))
    } else {
        (count * policy.global.len() > MAX_COPIES)
            .then(|| report(MAX_COPIES, "agents times global rules", agents.key_span()))
    }
}

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let children = || team.agents.values().filter(|agent| agent.mode.can_be_child());
    let heirs = children().filter(|agent| agent.as_child.winner().is_none()).count();
    let allowed = team.allowed_models().unwrap_or_default();
    let models = allowed.iter().filter_map(|choice| choice.model.as_ref().ok());
    let choices: usize = models.map(|model| 1 + available(model).len()).sum();
    if heirs * team.routed_choices().len() + children().count() * choices > MAX_COPIES {
        out.push(report(MAX_COPIES, "agents times routes", team.at("agents").key_span()));
    }
}
