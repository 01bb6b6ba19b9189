//! Decides which nodes, or which items of a node, run when. Outcomes go in, and starts come out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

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
    /// For each node, how many of its dependencies have not succeeded yet.
    unmet: Vec<usize>,
    /// The nodes that have no such dependency, each with its chain ahead.
    ready: BinaryHeap<(usize, Reverse<usize>)>,
    free_slots: usize,
}

impl Scheduler {
    /// Takes, for each node, the nodes that it waits for. Returns `None` if one of those does not
    /// exist, or if they form a cycle.
    pub fn new(dependencies: Vec<Vec<usize>>, max_parallel: usize) -> Option<Self> {
        let graph = Dag::new(&dependencies)?;
        let chains_ahead = graph.chains_ahead();
        let unmet = Vec::from_iter(dependencies.iter().map(Vec::len));
        let first = (0..unmet.len()).filter(|node| unmet[*node] == 0);
        let ready = first.map(|node| (chains_ahead[node], Reverse(node))).collect();
        let states = vec![State::Waiting; unmet.len()];
        Some(Self { graph, chains_ahead, states, unmet, ready, free_slots: max_parallel })
    }

    /// The next node to start, if one is ready and a slot is free: the one with the longest chain
    /// ahead, and among equals the earliest.
    pub fn start_next(&mut self) -> Option<usize> {
        while self.free_slots > 0 {
            let (_, Reverse(node)) = self.ready.pop()?;
            if self.states[node] == State::Waiting {
                self.states[node] = State::Running;
                self.free_slots -= 1;
                return Some(node);
            }
        }
        None
    }

    /// Records that a running node has succeeded.
    pub fn succeed(&mut self, node: usize) {
        if self.end(node, State::Succeeded) == State::Succeeded {
            return;
        }
        for dependent in self.graph.dependents(node) {
            self.unmet[dependent] = self.unmet[dependent].saturating_sub(1);
            if self.unmet[dependent] == 0 {
                self.ready.push((self.chains_ahead[dependent], Reverse(dependent)));
            }
        }
    }

    /// Records that a running node has failed. Returns the descendants that can now never run, in
    /// template order.
    pub fn fail(&mut self, node: usize) -> Vec<usize> {
        self.end(node, State::Lost);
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

    /// Returns the state that the node had.
    fn end(&mut self, node: usize, state: State) -> State {
        let earlier = std::mem::replace(&mut self.states[node], state);
        if earlier == State::Running {
            self.free_slots += 1;
        }
        earlier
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
