use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::load::Written;
use crate::resolve::Team;
use crate::resolve::authority::Policy;
use crate::resolve::reasoning::available;

pub(crate) static RULE: Rule = Rule {
    id: "too-large",
    severity: Severity::Error,
    summary: "The config is past a limit on its size.",
    explanation: "\
        All layers together may hold 500,000 values and 5,000 agents, and one list 1,000 \
        permission rules. Each agent gets its own copy of the global rules and of each route that \
        it can inherit or be given; there may be 250,000 copies of either kind. Nesting ends at \
        64 levels, and front matter at 256 KiB or, with its aliases expanded, 250,000 values.",
};

pub(crate) const MOST_VALUES: usize = 500_000;
const MOST_AGENTS: usize = 5000;
const MOST_RULES: usize = 1000;
const MOST_COPIES: usize = 250_000;

pub(crate) fn report(limit: usize, what: &str, span: Span) -> Diagnostic {
    RULE.report(format!("the config is past the limit of {limit} {what}"))
        .at(span, "too much")
        .help("make it smaller; several teams can each have a config, chosen with `--config`")
}

/// The limits that must hold before anything is resolved.
pub(crate) fn check_written(written: &Written) -> Option<Diagnostic> {
    let (agents, policy) = (written.at("agents"), Policy::new(written));
    let count = agents.keys().count();
    let lists = policy.by_agent.values().chain([&policy.global]);
    if let Some(span) = lists.filter_map(|list| list.get(MOST_RULES)?.span).min() {
        Some(report(MOST_RULES, "permission rules in one list", span))
    } else if count > MOST_AGENTS {
        Some(report(MOST_AGENTS, "agents", agents.key_span()))
    } else {
        (count * policy.global.len() > MOST_COPIES)
            .then(|| report(MOST_COPIES, "agents times global rules", agents.key_span()))
    }
}

pub(super) fn check(team: &Team, out: &mut Vec<Diagnostic>) {
    let children = || team.agents.values().filter(|agent| agent.mode.can_be_child());
    let heirs = children().filter(|agent| agent.as_child.winner().is_none()).count();
    let allowed = team.allowed_models().unwrap_or_default();
    let models = allowed.iter().filter_map(|choice| choice.model.as_ref().ok());
    let choices: usize = models.map(|model| 1 + available(model).len()).sum();
    if heirs * team.routed_choices().len() + children().count() * choices > MOST_COPIES {
        out.push(report(MOST_COPIES, "agents times routes", team.at("agents").key_span()));
    }
}
