//! Which nodes, and which sides of their conditions, the tests have reached.

use std::collections::HashSet;

use serde::Serialize;
use zuno_schema::event::{Condition, FailureKind, NodeResult, Status};
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Action, Node, Plan};
use zuno_schema::{NodeId, WorkflowName};

use super::run::TestRun;

/// Something that a test can reach.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Point {
    pub workflow: WorkflowName,
    /// Its path in that workflow, without indexes.
    pub node: NodeId,
    /// Absent for the node's own work.
    #[serde(flatten)]
    pub side: Option<Side>,
}

/// One value of a condition.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Side {
    pub condition: Key,
    pub value: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Key {
    When,
    Until,
    Assert,
}

#[derive(Default, Serialize)]
pub(crate) struct Coverage {
    pub nodes: Count,
    pub sides: Count,
    /// In written order. The sides of a node that is itself never reached are here too.
    pub unreached: Vec<Point>,
}

#[derive(Default, Serialize)]
pub(crate) struct Count {
    pub reached: usize,
    pub total: usize,
}

impl Coverage {
    /// Of all workflows of `plan`.
    pub(crate) fn new<'r>(plan: &Plan, runs: impl Iterator<Item = &'r TestRun>) -> Self {
        let mut reached = HashSet::new();
        for run in runs {
            add_reached(run, &mut reached);
        }
        let mut coverage = Self::default();
        for (name, workflow) in &plan.workflows {
            coverage.count(name, None, &workflow.nodes, &reached);
        }
        coverage
    }

    fn count(
        &mut self,
        workflow: &WorkflowName,
        outer: Option<&NodeId>,
        nodes: &[Node],
        reached: &HashSet<Point>,
    ) {
        for node in nodes {
            let path = path::member(outer, node);
            let keys = [
                (Key::When, node.when.is_some()),
                (Key::Until, node.repeat.is_some()),
                (Key::Assert, node.assert.is_some()),
            ];
            let written = keys.into_iter().filter(|(_, is_written)| *is_written);
            let sides = written.flat_map(|(condition, _)| {
                [true, false].map(|value| Some(Side { condition, value }))
            });
            for side in [None].into_iter().chain(sides) {
                let point = Point { workflow: workflow.clone(), node: path.clone(), side };
                let count = if side.is_some() { &mut self.sides } else { &mut self.nodes };
                count.total += 1;
                if reached.contains(&point) {
                    count.reached += 1;
                } else {
                    self.unreached.push(point);
                }
            }
            self.count(workflow, Some(&path), node.members(), reached);
        }
    }
}

fn add_reached(TestRun { player, state, .. }: &TestRun, reached: &mut HashSet<Point>) {
    let Some(top) = &player.test.run.workflow else { return };
    let missing = &player.notes().missing;
    let mut add = |hops: &[Hop<'_>], side: Option<Side>| {
        reached.insert(point(top, hops, side));
        // To come to a node is to come into all around it.
        reached.extend((1..hops.len()).map(|length| point(top, &hops[..length], None)));
    };
    for (instance, step) in state.steps().iter() {
        let hops = player.hops(&instance.node);
        for (condition, key) in [(Condition::When, Key::When), (Condition::Until, Key::Until)] {
            if let Some(value) = step.verdict(condition) {
                add(&hops, Some(Side { condition: key, value }));
            }
        }
        if step.question().is_some() && !missing.contains(&instance.node) {
            add(&hops, None);
        }
    }
    for result in state.nodes.values().map(|node| &node.result) {
        let hops = player.hops(&result.id);
        let Some(last) = hops.last() else { continue };
        let has_run = matches!(result.outcome.status, Status::Completed | Status::Failed);
        if has_run && last.is_work() && !missing.contains(&result.id) {
            add(&hops, None);
        }
        if let Some(value) = assertion(result)
            && last.is_instance()
        {
            add(&hops, Some(Side { condition: Key::Assert, value }));
        }
    }
}

/// The value that the instance's `assert` had, if it has one that was evaluated.
fn assertion(result: &NodeResult) -> Option<bool> {
    let Some(failure) = &result.outcome.error else {
        return result.outcome.is_completed().then_some(true);
    };
    match failure.kind {
        _ if failure.is_of_a_part(&result.id) => None,
        FailureKind::Assertion => Some(false),
        FailureKind::Conflict => Some(true),
        _ => None,
    }
}

/// A node belongs to the innermost workflow on its path.
fn point(top: &WorkflowName, hops: &[Hop<'_>], side: Option<Side>) -> Point {
    let (mut workflow, mut start) = (top, 0);
    for (position, hop) in hops.iter().enumerate() {
        if let Some(Action::Workflow(inner)) = &hop.node.action
            && position + 1 < hops.len()
        {
            (workflow, start) = (inner, position + 1);
        }
    }
    Point { workflow: workflow.clone(), node: path::without_indexes(&hops[start..]).into(), side }
}
