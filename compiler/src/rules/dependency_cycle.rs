use std::collections::HashSet;

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use zuno_diagnostics::{Rule, Severity, Span};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::NodeExt;

pub(crate) static RULE: Rule = Rule {
    id: "dependency-cycle",
    severity: Severity::Error,
    summary: "Nodes depend on each other in a circle.",
    explanation: "\
        None of them could ever start. Each cycle is shown in full from its earliest node, until \
        every dependency that lies on a cycle has been shown, or 64 cycles of one workflow have.",
};

const MOST_CYCLES: usize = 64;

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in &team.workflows {
        for cycle in cycles(&workflow.graph) {
            let graph = &workflow.graph;
            let id = |node: NodeIndex| workflow.nodes[node.index()].id();
            let path: Vec<_> = cycle.iter().chain(cycle.first()).map(|node| id(*node)).collect();
            let mut finding = RULE
                .report(format!(
                    "dependency cycle in workflow `{}`: {}",
                    workflow.name,
                    path.join(" -> ")
                ))
                .help("remove one of these dependencies");
            for (from, to) in steps(&cycle).take(MOST_CYCLES) {
                let span = graph.find_edge(from, to).map(|edge| graph[edge]);
                finding = finding.at(span, format!("`{}` depends on `{}`", id(from), id(to)));
            }
            out.push(finding);
        }
    }
}

/// For each edge on a cycle that is not shown yet, the shortest cycle through it.
fn cycles(graph: &DiGraph<(), Span>) -> Vec<Vec<NodeIndex>> {
    let mut component = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component[node.index()] = number);
    }
    let mut shown = HashSet::new();
    let mut cycles = Vec::new();
    for edge in graph.raw_edges() {
        let (from, to) = (edge.source(), edge.target());
        if component[from.index()] != component[to.index()]
            || shown.contains(&(from, to))
            || cycles.len() == MOST_CYCLES
        {
            continue;
        }
        if let Some((_, mut cycle)) = astar(graph, to, |node| node == from, |_| 1, |_| 0) {
            let earliest = (0..cycle.len()).min_by_key(|index| cycle[*index]).unwrap_or(0);
            cycle.rotate_left(earliest);
            shown.extend(steps(&cycle));
            cycles.push(cycle);
        }
    }
    cycles
}

fn steps(cycle: &[NodeIndex]) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
    cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1))
}
