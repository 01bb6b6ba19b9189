//! Checks the limits on the size of a config.

use zuno_diagnostics::Diagnostic;
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::raised::too_large::{MAX_AGENTS, MAX_COPIES, MAX_RULES, report};
use crate::resolve::Team;
use crate::resolve::policy::Policy;
use crate::resolve::reasoning::available;
use crate::written::Written;

/// The limits that must hold before anything is resolved.
pub(crate) fn check_written(written: &Written, policy: &Policy) -> Result<(), Box<Diagnostic>> {
    let agents = written.root().agents();
    let count = agents.names().count();
    if let Some(span) = policy.lists().filter_map(|list| list.get(MAX_RULES)?.span).min() {
        return Err(report(MAX_RULES, "permission rules in one list", span).into());
    }
    if count > MAX_AGENTS {
        return Err(report(MAX_AGENTS, "agents", agents.key_span()).into());
    }
    if count * policy.global.len() > MAX_COPIES {
        return Err(report(MAX_COPIES, "agents times global rules", agents.key_span()).into());
    }
    Ok(())
}

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let children = || team.agents.values().filter(|agent| agent.mode.can_be_child());
    let inheriting = children().filter(|agent| agent.as_child.winner().is_none()).count();
    let models =
        team.allowed_models.iter().flatten().filter_map(|choice| choice.model.as_ref().ok());
    let selectable: usize = models.map(|model| 1 + available(model).len()).sum();
    if inheriting * team.routed_models().len() + children().count() * selectable > MAX_COPIES {
        out.push(report(MAX_COPIES, "agents times routes", team.root().agents().key_span()));
    }
}
