//! The one walk over a workflow's graph, shared by the lints, the views and the scheduler.

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::{has_path_connecting, maximum_matching, toposort};
use petgraph::graph::{DiGraph, NodeIndex, UnGraph};
use petgraph::visit::{Dfs, Reversed, Walker};

/// A graph without a cycle. Nodes are known by their position in the workflow.
#[derive(Clone, Debug)]
pub struct Dag {
    /// An edge leads from a node to one that waits for it.
    graph: DiGraph<(), ()>,
    /// Each node comes after all that it waits for.
    order: Vec<NodeIndex>,
}

impl Dag {
    /// Takes, for each node, the nodes that it waits for. Returns `None` if one of those does not
    /// exist, or if they form a cycle.
    pub fn new(dependencies: &[Vec<usize>]) -> Option<Self> {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = dependencies.iter().map(|_| graph.add_node(())).collect();
        for (node, before) in dependencies.iter().enumerate() {
            for &dependency in before {
                graph.add_edge(*nodes.get(dependency)?, nodes[node], ());
            }
        }
        let order = toposort(&graph, None).ok()?;
        Some(Self { graph, order })
    }

    /// The nodes that `node` waits for directly.
    pub fn dependencies(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(node), Incoming).map(NodeIndex::index)
    }

    /// The nodes that wait for `node` directly.
    pub fn dependents(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(node), Outgoing).map(NodeIndex::index)
    }

    /// The nodes that `node` waits for, directly or not.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        let graph = Reversed(&self.graph);
        Dfs::new(graph, NodeIndex::new(node)).iter(graph).skip(1).map(NodeIndex::index)
    }

    /// The nodes that wait for `node`, directly or not.
    pub fn descendants(&self, node: usize) -> impl Iterator<Item = usize> {
        Dfs::new(&self.graph, NodeIndex::new(node)).iter(&self.graph).skip(1).map(NodeIndex::index)
    }

    /// Whether one of the two nodes must end before the other starts.
    pub fn are_ordered(&self, a: usize, b: usize) -> bool {
        let (a, b) = (NodeIndex::new(a), NodeIndex::new(b));
        has_path_connecting(&self.graph, a, b, None) || has_path_connecting(&self.graph, b, a, None)
    }

    /// For each node, the length of the longest chain of nodes that it waits for.
    pub fn stages(&self) -> Vec<usize> {
        self.longest_chains(self.order.iter(), Incoming)
    }

    /// For each node, the length of the longest chain of nodes that wait for it.
    pub fn chains_ahead(&self) -> Vec<usize> {
        self.longest_chains(self.order.iter().rev(), Outgoing)
    }

    /// `order` must visit a node after its neighbours in `direction`.
    fn longest_chains<'a>(
        &self,
        order: impl Iterator<Item = &'a NodeIndex>,
        direction: Direction,
    ) -> Vec<usize> {
        let mut lengths = vec![0; self.order.len()];
        for &node in order {
            for neighbour in self.graph.neighbors_directed(node, direction) {
                lengths[node.index()] = lengths[node.index()].max(lengths[neighbour.index()] + 1);
            }
        }
        lengths
    }

    /// The most nodes that can run at once, whatever their timing.
    ///
    /// By Dilworth's theorem that is the fewest chains that cover the graph, which is the number
    /// of nodes less a largest matching of nodes to their descendants.
    pub fn width(&self) -> usize {
        let count = self.order.len();
        let mut pairs = UnGraph::<(), ()>::default();
        let sides: Vec<NodeIndex> = (0..2 * count).map(|_| pairs.add_node(())).collect();
        for node in 0..count {
            for descendant in self.descendants(node) {
                pairs.add_edge(sides[node], sides[count + descendant], ());
            }
        }
        count - maximum_matching(&pairs).len()
    }
}

#[cfg(test)]
mod tests {
    use super::Dag;

    #[test]
    fn a_diamond_beside_a_lone_node() {
        let dag = Dag::new(&[vec![1, 2], vec![3], vec![3], vec![], vec![]]).unwrap();
        assert_eq!(dag.stages(), [2, 1, 1, 0, 0]);
        assert_eq!(dag.chains_ahead(), [0, 1, 1, 2, 0]);
        assert_eq!(dag.width(), 3);
        assert!(dag.are_ordered(0, 3) && dag.are_ordered(3, 0) && !dag.are_ordered(1, 2));
    }

    #[test]
    fn a_cycle_and_a_missing_node_are_refused() {
        assert!(Dag::new(&[vec![1], vec![0]]).is_none());
        assert!(Dag::new(&[vec![0]]).is_none());
        assert!(Dag::new(&[vec![7]]).is_none());
    }
}
