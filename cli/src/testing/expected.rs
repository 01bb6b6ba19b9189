//! The expectations of a new test: that a run ends as an earlier one did.

use std::collections::HashSet;

use serde_json::Value;
use zuno_compiler::testing::Pattern;
use zuno_executor::state::{NodeRecord, RunState};
use zuno_schema::event::{NodeResult, Status, Target};
use zuno_schema::expression::Expression;
use zuno_schema::plan::Plan;
use zuno_schema::plan::path::{self, Hop, parse_path};

/// How an instance has ended, and the way to it.
pub(super) type Ended<'r> = (Vec<Hop<'r>>, &'r NodeRecord);

/// Each instance of the run's own workflow, in the order in which the nodes are written.
pub(super) fn instances<'r>(plan: &'r Plan, state: &'r RunState) -> Vec<Ended<'r>> {
    let Target::Workflow(name) = &state.started.target else { return Vec::new() };
    let nodes = plan.workflows.get(name).map_or(&[][..], |workflow| &workflow.nodes);
    let own = state.nodes.iter().filter(|((caller, _), _)| caller.is_none());
    let mut all = Vec::from_iter(
        own.filter_map(|((_, path), node)| Some((parse_path(plan, nodes, path).ok()?, node))),
    );
    all.sort_by_cached_key(|(hops, _)| Pattern::new(hops));
    all
}

/// Whether an instance has no end of its own.
pub(super) fn was_cut_off(result: &NodeResult) -> bool {
    matches!(result.outcome.status, Status::Cancelled | Status::Uncertain)
}

/// That the run and each of the workflow's own nodes end as they have in `state`.
pub(super) fn of_nodes(plan: &Plan, state: &RunState) -> Vec<String> {
    let all = instances(plan, state);
    let nodes = all.iter().filter(|(hops, _)| is_top(hops));
    [of_status(status(state))].into_iter().chain(nodes.flat_map(of_instance)).collect()
}

/// The same for every instance, and that there is no other.
pub(super) fn of_instances(state: &RunState, all: &[Ended<'_>]) -> Vec<String> {
    let mut expect = vec![of_status(status(state))];
    expect.extend(all.iter().flat_map(of_instance));
    if !all.iter().all(|(hops, _)| is_top(hops)) {
        expect.push(format!("size(instances) == {}", all.len()));
    }
    expect
}

/// That the run fails, and that each instance with no parts ends as it has, unless it was cut off.
pub(super) fn of_finished_work(all: &[Ended<'_>]) -> Vec<String> {
    let mut with_parts = HashSet::new();
    for (hops, _) in all {
        with_parts.extend(path::along(hops).into_iter().rev().skip(1));
    }
    let is_known = |result: &NodeResult| !was_cut_off(result) && !with_parts.contains(&result.id);
    let known = all.iter().filter(|(_, node)| is_known(&node.result));
    [of_status(Status::Failed)].into_iter().chain(known.flat_map(of_instance)).collect()
}

pub(super) fn status(state: &RunState) -> Status {
    state.outcome.as_ref().map_or(Status::Failed, |outcome| outcome.status)
}

fn of_status(status: Status) -> String {
    format!("status == '{status}'")
}

fn of_instance((hops, NodeRecord { result, .. }): &Ended<'_>) -> Vec<String> {
    let name = member(if is_top(hops) { "nodes" } else { "instances" }, &result.id);
    let mut expect = vec![format!("{name}.status == '{}'", result.outcome.status)];
    if is_top(hops) && result.denials > 0 {
        expect.push(format!("{name}.denials == {}", result.denials));
    }
    expect
}

fn is_top(hops: &[Hop<'_>]) -> bool {
    matches!(hops, [Hop { item: None, round: None, .. }])
}

/// `object.name`, or `object['name']` where CEL would not take that.
fn member(object: &str, name: &str) -> String {
    let dotted = format!("{object}.{name}");
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && Expression::parse(&dotted).is_ok() {
        dotted
    } else if name.contains(|letter: char| letter.is_control() || "'\\".contains(letter)) {
        format!("{object}[{}]", Value::from(name))
    } else {
        format!("{object}['{name}']")
    }
}
