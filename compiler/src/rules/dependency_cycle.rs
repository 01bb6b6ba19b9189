use std::collections::HashSet;

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::workflows::{Wait, Workflow};

pub(crate) static RULE: Rule = Rule {
    id: "dependency-cycle",
    severity: Severity::Error,
    summary: "Nodes depend on each other in a circle.",
    explanation: "\
        No node in the cycle could ever start. Besides its `dependsOn`, a node waits for the nodes \
        that its expressions read. A group waits for every node that the nodes inside it wait for. \
        Each cycle is shown in full, starting at its earliest node. zuno reports cycles until it \
        has shown every dependency that is part of a cycle, up to 64 cycles for one workflow.",
};

const MAX_CYCLES: usize = 64;
const MAX_LABELS: usize = 64;

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (Workflow { name, .. }, level) in team.levels() {
        let graph = level.graph(&team.expressions);
        let id = |node: NodeIndex| level.nodes[node.index()].name();
        for cycle in cycles(&graph) {
            let path: Vec<_> = cycle.iter().chain(cycle.first()).map(|node| id(*node)).collect();
            let mut finding = RULE
                .report(format!("dependency cycle in workflow `{name}`: {}", path.join(" -> ")))
                .help("remove one of these dependencies");
            if let [node] = cycle[..]
                && graph
                    .find_edge(node, node)
                    .is_some_and(|edge| matches!(graph[edge], Wait::Read(..)))
            {
                finding = finding.help("`until` and `assert` see the node's own `output` and `exitCode` under those names");
            }
            for (from, to) in edges(&cycle).take(MAX_LABELS) {
                let Some(wait) = graph.find_edge(from, to).map(|edge| graph[edge]) else {
                    continue;
                };
                let verb = if let Wait::Read(..) = wait { "reads" } else { "depends on" };
                finding = finding.at(wait.span(), format!("`{}` {verb} `{}`", id(from), id(to)));
            }
            out.push(finding);
        }
    }
}

/// For each edge on a cycle that is not shown yet, the shortest cycle through it.
fn cycles(graph: &DiGraph<(), Wait<'_>>) -> Vec<Vec<NodeIndex>> {
    let mut component = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(graph).into_iter().enumerate() {
        for node in members {
            component[node.index()] = number;
        }
    }
    let mut shown = HashSet::new();
    let mut cycles = Vec::new();
    for edge in graph.raw_edges() {
        let (from, to) = (edge.source(), edge.target());
        let is_on_a_cycle = component[from.index()] == component[to.index()];
        if is_on_a_cycle
            && !shown.contains(&(from, to))
            && cycles.len() < MAX_CYCLES
            && let Some((_, mut cycle)) = astar(graph, to, |node| node == from, |_| 1, |_| 0)
        {
            let earliest = (0..cycle.len()).min_by_key(|index| cycle[*index]).unwrap_or(0);
            cycle.rotate_left(earliest);
            shown.extend(edges(&cycle));
            cycles.push(cycle);
        }
    }
    cycles
}

/// Each node of a cycle with the one after it.
fn edges(cycle: &[NodeIndex]) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
    cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1))
}
