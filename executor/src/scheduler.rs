//! Decides which workflow nodes run when. It does no I/O: outcomes go in, nodes to start come out.

use std::cmp::Reverse;

use zuno_schema::graph::Dag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Not started. Ready once every dependency has succeeded.
    Waiting,
    Running,
    Succeeded,
    /// It failed, or will never run.
    Lost,
}

/// The state of one run of a workflow. Nodes are known by their position in the template.
#[derive(Debug)]
pub struct Scheduler {
    graph: Dag,
    /// For each node, the length of the longest chain of nodes that wait for it.
    chains_ahead: Vec<usize>,
    states: Vec<State>,
    max_parallel: usize,
}

impl Scheduler {
    /// Takes, for each node, the nodes that it waits for. Returns `None` if one of those does not
    /// exist, or if they form a cycle.
    pub fn new(dependencies: Vec<Vec<usize>>, max_parallel: usize) -> Option<Self> {
        let graph = Dag::new(&dependencies)?;
        let states = vec![State::Waiting; dependencies.len()];
        Some(Self { chains_ahead: graph.chains_ahead(), graph, states, max_parallel })
    }

    /// The next node to start, if one is ready and a slot is free: the one with the longest chain
    /// ahead, and among equals the earliest.
    pub fn start_next(&mut self) -> Option<usize> {
        if self.in_state(State::Running).count() >= self.max_parallel {
            return None;
        }
        let ready = self.in_state(State::Waiting).filter(|node| self.is_ready(*node));
        let node = ready.min_by_key(|node| Reverse(self.chains_ahead[*node]))?;
        self.states[node] = State::Running;
        Some(node)
    }

    /// Records that a running node has succeeded.
    pub fn succeed(&mut self, node: usize) {
        self.states[node] = State::Succeeded;
    }

    /// Records that a running node has failed. Returns the descendants that can now never run, in
    /// template order.
    pub fn fail(&mut self, node: usize) -> Vec<usize> {
        self.states[node] = State::Lost;
        let mut skipped: Vec<usize> = self.graph.descendants(node).collect();
        skipped.sort_unstable();
        self.give_up(skipped)
    }

    /// Starts nothing more. Returns the nodes that had not started.
    pub fn abandon(&mut self) -> Vec<usize> {
        self.give_up((0..self.states.len()).collect())
    }

    /// Returns those of `nodes` that were still waiting.
    fn give_up(&mut self, mut nodes: Vec<usize>) -> Vec<usize> {
        nodes.retain(|node| self.states[*node] == State::Waiting);
        for &node in &nodes {
            self.states[node] = State::Lost;
        }
        nodes
    }

    fn is_ready(&self, node: usize) -> bool {
        self.graph.dependencies(node).all(|dependency| self.states[dependency] == State::Succeeded)
    }

    fn in_state(&self, state: State) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(move |node| self.states[*node] == state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_dag(rng: &mut fastrand::Rng) -> Vec<Vec<usize>> {
        let mut order: Vec<usize> = (0..rng.usize(1..20)).collect();
        rng.shuffle(&mut order);
        let mut dependencies = vec![Vec::new(); order.len()];
        for (rank, node) in order.iter().enumerate() {
            dependencies[*node] =
                order[..rank].iter().copied().filter(|_| rng.u8(..5) == 0).collect();
        }
        dependencies
    }

    #[test]
    fn no_node_starts_early_and_no_slot_idles() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (dependencies, limit) = (random_dag(&mut rng), rng.usize(1..6));
            let mut scheduler = Scheduler::new(dependencies.clone(), limit).unwrap();
            let mut unstarted: Vec<usize> = (0..dependencies.len()).collect();
            let (mut running, mut succeeded, mut lost) = (Vec::new(), Vec::new(), Vec::new());
            loop {
                let is_ready = |node: &usize| {
                    dependencies[*node].iter().all(|other| succeeded.contains(other))
                };
                while let Some(node) = scheduler.start_next() {
                    assert!(
                        unstarted.contains(&node) && is_ready(&node),
                        "seed {seed}: early start"
                    );
                    unstarted.retain(|other| *other != node);
                    running.push(node);
                }
                assert!(running.len() <= limit, "seed {seed}: too many at once");
                assert!(
                    running.len() == limit || !unstarted.iter().any(is_ready),
                    "seed {seed}: idle slot"
                );
                if running.is_empty() {
                    break;
                }
                let ended = running.swap_remove(rng.usize(..running.len()));
                if rng.u8(..6) > 0 {
                    scheduler.succeed(ended);
                    succeeded.push(ended);
                } else {
                    let skipped = scheduler.fail(ended);
                    lost.extend(skipped.iter().chain([&ended]));
                    let descends =
                        |node: &usize| dependencies[*node].iter().any(|other| lost.contains(other));
                    assert!(skipped.iter().all(descends), "seed {seed}: skipped without cause");
                    unstarted.retain(|node| !skipped.contains(node));
                }
            }
            assert!(unstarted.is_empty(), "seed {seed}: a node neither ran nor was skipped");
        }
    }

    #[test]
    fn the_longest_path_goes_first() {
        let mut scheduler = Scheduler::new(vec![vec![], vec![], vec![1], vec![2]], 1).unwrap();
        assert_eq!(scheduler.start_next(), Some(1));
    }

    #[test]
    fn a_cycle_is_refused() {
        assert!(Scheduler::new(vec![vec![], vec![2], vec![1]], 1).is_none());
    }
}
