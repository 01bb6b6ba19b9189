use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::plan::WorstCases;

use crate::findings::Findings;
use crate::freeze;
use crate::nodes::Node;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "sessions-above-budget",
    severity: Severity::Warning,
    summary: "A workflow's worst case is above `budget.maxSessions`.",
    explanation: "\
        In the worst case, every `forEach` and every `repeat` reaches its `max`. The workflow \
        would then use up the budget (256 sessions by default) and stop before it finishes. \
        `zuno plan` shows the worst case.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let (limit, max) = (team.root().budget().max_sessions(), team.max_sessions());
    let multiplies = |node: Node<'_>| {
        node.for_each().is_set() || node.repeat().is_set() || node.workflow().is_set()
    };
    if limit.is_faulty() || !(limit.is_set() || team.written.nodes().any(multiplies)) {
        return;
    }
    let frozen = freeze::workflows(team);
    let mut worst_cases = WorstCases::new(&frozen);
    for workflow in team.workflows.iter().filter(|workflow| workflow.has_allowed_size()) {
        let Some(worst) = worst_cases.of(&workflow.name) else { continue };
        if worst.sessions <= max {
            continue;
        }
        let entry = team.workflow_entry(workflow);
        let mut nodes = entry.nodes().with_members();
        nodes.retain(|node| {
            node.runner().is_some() || node.nodes().is_set() || node.workflow().is_set()
        });
        let of_lists = nodes.iter().filter_map(|node| {
            Some((node.for_each().max().get()?.get(), node.for_each().max().span()))
        });
        let of_loops = nodes.iter().filter_map(|node| {
            Some((node.repeat().max().get()?.get(), node.repeat().max().span()))
        });
        let largest = of_lists.chain(of_loops).max().map(|(_, span)| span);
        out.push(
            RULE.report(format!(
                "workflow `{}` can start {} sessions, and `budget.maxSessions` is {max}",
                workflow.name, worst.sessions
            ))
            .at(largest.unwrap_or(entry.key_span()), "too many in the worst case")
            .at(limit.span_if_set(), "the budget")
            .help(format!("lower a `max`, or raise `budget.maxSessions` to {}", worst.sessions)),
        );
    }
}
