//! How the results of its parts add up to that of a group, a fan-out or a loop.

use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::event::*;
use zuno_schema::plan::Node;

/// The result of an instance that failed before its work. A command's text is then empty, and not
/// absent, so that an expression can always read it.
pub(crate) fn failed(node: &Node, path: &NodeId, failure: Failure) -> NodeResult {
    let mut outcome = Outcome::from(failure);
    if node.command().is_some() && !node.parses_output() {
        outcome = outcome.with_output("");
    }
    NodeResult::new(path.clone(), outcome)
}

pub(crate) fn omitted(path: NodeId, reason: String) -> NodeResult {
    let mut result = NodeResult::new(path, Outcome::omitted());
    result.reason = Some(reason);
    result
}

pub(crate) fn with_failure(mut result: NodeResult, failure: Option<Failure>) -> NodeResult {
    if let Some(failure) = failure {
        result.outcome = result.outcome.with_failure(failure);
    }
    result
}

/// A completed result without an output, that has used what `parts` have.
pub(crate) fn total(path: &NodeId, parts: &[NodeResult]) -> NodeResult {
    let mut total = NodeResult::new(path.clone(), Outcome::completed(Value::Null));
    for part in parts {
        total.usage += part.usage;
        total.denials += part.denials;
        total.skills.extend(part.skills.iter().cloned());
    }
    total.output_absent = true;
    total
}

/// Gives `total` the output of `part`, if that has one.
pub(crate) fn with_output_of(mut total: NodeResult, part: &NodeResult) -> NodeResult {
    if part.has_output() {
        total.outcome = Outcome { status: Status::Completed, error: None, ..part.outcome.clone() };
        (total.output_absent, total.output_cut) = (false, part.output_cut);
    }
    total
}

/// Whether `continueOnError` may let the workflow go on after `failure`.
pub(crate) fn can_be_tolerated(failure: &Failure) -> bool {
    failure.kind.status() == Status::Failed
        && !matches!(
            failure.kind,
            FailureKind::Budget | FailureKind::Journal | FailureKind::Worktree
        )
        && !matches!(failure.advice, Some(Advice::DecideCall { .. }))
}

/// The failure that best explains why `parts` did not complete. One that `continueOnError` could
/// tolerate ranks low, so that it never hides one that cannot be tolerated.
pub(crate) fn failure_among(parts: &[NodeResult], continues_on_error: bool) -> Option<Failure> {
    let open = parts.iter().filter(|part| !part.is_settled());
    let failures = open.filter_map(|part| Some((&part.id, part.outcome.error.as_ref()?)));
    let (path, failure) = failures.min_by_key(|(_, failure)| match failure.kind.status() {
        Status::Failed if continues_on_error && can_be_tolerated(failure) => 4,
        Status::Failed => 0,
        Status::Uncertain => 1,
        Status::Cancelled => 2,
        // Only the approval itself has the advice, and not the nodes after it.
        Status::Waiting if failure.advice.is_some() => 3,
        _ => 5,
    })?;
    Some(failure.clone().of_node(path))
}
