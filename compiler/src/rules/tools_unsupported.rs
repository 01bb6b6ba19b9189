use std::collections::{BTreeMap, BTreeSet};

use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "tools-unsupported",
    severity: Severity::Warning,
    summary: "An agent has tools, and its model cannot call any.",
    explanation: "\
        The model is declared with `\"tool_call\": false`, so its requests carry no tools and it \
        can only answer from its prompt. If that is meant, deny the agent every tool.",
};

/// See "Per-model catalog fields" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut agents_by_route: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for agent in team.agents.values().filter(|agent| agent.authority.tools().next().is_some()) {
        for route in agent.own_routes().filter(|route| !route.model.calls_tools()) {
            let agents = agents_by_route.entry((route.choice.span, &route.model.id)).or_default();
            agents.insert(&agent.name);
        }
    }
    for ((span, model), agents) in agents_by_route {
        out.push(
            RULE.report(format!("`{model}` cannot call the tools of {}", quoted(agents)))
                .at(span, "has `\"tool_call\": false`")
                .help("choose another model, or deny every tool with the rule `\"*\": \"deny\"`"),
        );
    }
}
