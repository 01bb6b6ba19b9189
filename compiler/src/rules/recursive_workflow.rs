use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "recursive-workflow",
    severity: Severity::Error,
    summary: "A workflow runs itself, directly or through others.",
    explanation: "\
        A workflow that runs itself would have no limit on how much work it does. For a loop, use \
        `repeat`, which has a `max`.",
};

const MAX_LABELS: usize = 64;

/// One workflow runs another, as is written at the span.
type Call<'a> = (&'a str, &'a str, Span);

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for calls in recursive_calls(team) {
        let mut finding = RULE.report(format!("workflow `{}` runs itself", calls[0].0));
        for (caller, called, span) in calls.into_iter().take(MAX_LABELS) {
            finding = finding.at(span, format!("`{caller}` runs `{called}`"));
        }
        out.push(finding.help("use `repeat` for a loop"));
    }
}

/// For each set of workflows that run each other, those calls in written order.
pub(super) fn recursive_calls(team: &Team) -> Vec<Vec<Call<'_>>> {
    let mut graph = DiGraphMap::<&str, Span>::new();
    for (caller, workflow) in team.root().workflows().entries() {
        let nodes = workflow.nodes().with_members();
        for (called, span) in nodes.iter().filter_map(|node| node.workflow().spanned_text()) {
            graph.add_edge(caller, called, span);
        }
    }
    let mut circles = Vec::new();
    for mut members in kosaraju_scc(&graph) {
        members.sort_unstable();
        let calls = members.iter().flat_map(|member| graph.edges(member));
        let inside = calls.filter(|(_, called, _)| members.binary_search(called).is_ok());
        let mut calls =
            Vec::from_iter(inside.map(|(caller, called, span)| (caller, called, *span)));
        calls.sort_by_key(|(.., span)| *span);
        if !calls.is_empty() {
            circles.push(calls);
        }
    }
    circles
}
