//! Runs the nodes of a workflow. A node's keys apply in this order, each around the next:
//! `dependsOn`, `when`, `forEach`, `continueOnError`, `isolation`, `assert`, `repeat`, and the
//! node's own work.
//!
//! Every function here takes `only`: the rest of the one path that is to run, or nothing.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::event::*;
use zuno_schema::expression::{Datum, Type, Variable};
use zuno_schema::graph::Dag;
use zuno_schema::json::Object;
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Action, ForEach, Node, Plan, Repeat, Workflow, dependencies_among};

use crate::choices::{decide, list_items, reason_to_omit};
use crate::drive::drive;
use crate::ending::{self, failed, with_failure};
use crate::host::Host;
use crate::inputs::complete_inputs;
use crate::prompt::Handout;
use crate::scope::{Common, Scope, failure_of};
use crate::{results, tasks};

/// A workflow of a verified plan, and what it is run with.
#[non_exhaustive]
pub struct Invocation<'p> {
    /// The plan.
    pub plan: &'p Plan,
    /// The workflow.
    pub workflow: &'p Workflow,
    /// What every agent is asked.
    pub request: Input,
    /// As [`complete_inputs`] gives them.
    pub inputs: Object,
    /// If this path is not empty, only its node runs, with what that needs.
    pub only: Vec<Hop<'p>>,
    /// Whether a failure cancels the nodes and items beside it.
    pub fail_fast: bool,
    /// Whether outputs are placeholders. Every branch is then taken, once, and nothing is asserted.
    pub dry_run: bool,
}

impl<'p> Invocation<'p> {
    /// All of `workflow`, for real.
    pub fn new(plan: &'p Plan, workflow: &'p Workflow, request: Input, inputs: Object) -> Self {
        Self { plan, workflow, request, inputs, only: Vec::new(), fail_fast: false, dry_run: false }
    }
}

/// The workflow's outcome, and the results of its own nodes in written order.
pub async fn run(host: &impl Host, invocation: Invocation<'_>) -> (Outcome, Vec<NodeResult>) {
    let Invocation { plan, workflow, request, inputs, only, fail_fast, dry_run } = invocation;
    let common = Common { plan, request: Arc::new(request), fail_fast, dry_run };
    let scope = Scope::new(host, &common, workflow, inputs);
    let (whole, nodes) = run_workflow(&scope, workflow, None, &only).await;
    (whole.outcome, nodes)
}

async fn run_workflow<'p, H: Host>(
    scope: &Scope<'p, H>,
    workflow: &'p Workflow,
    path: Option<&NodeId>,
    only: &[Hop<'p>],
) -> (NodeResult, Vec<NodeResult>) {
    let (mut whole, nodes) = run_nodes(scope, &workflow.nodes, path, only).await;
    if let Some(expression) = &workflow.output
        && only.is_empty()
    {
        // After a failure it may have no value. No other output then takes its place.
        let value = scope.with_nodes(&workflow.nodes, path).value("output", expression).await;
        whole.output_absent = value.is_err();
        let failure = value.as_ref().err().cloned();
        whole.outcome = whole.outcome.with_output(value.unwrap_or_default());
        if whole.outcome.is_completed() {
            whole = with_failure(whole, failure);
        }
    }
    (whole, nodes)
}

/// Runs the nodes of the group or the workflow at `path`. Returns its result, and theirs.
async fn run_nodes<'p, H: Host>(
    scope: &Scope<'p, H>,
    nodes: &'p [Node],
    path: Option<&NodeId>,
    only: &[Hop<'p>],
) -> (NodeResult, Vec<NodeResult>) {
    let scope = scope.under(scope.host.branch()).with_nodes(nodes, path);
    let dependencies = dependencies_among(nodes);
    let graph = Dag::new(&dependencies).expect("a verified workflow has no cycle");
    let target = only.first().and_then(|hop| nodes.iter().position(|node| node.id == hop.node.id));
    let needed = Vec::from_iter(target.into_iter().flat_map(|target| graph.ancestors(target)));
    let path_of = |position: usize| path::member(path, &nodes[position]);

    let start = async |position: usize| {
        let (node, path) = (&nodes[position], path_of(position));
        let is_target = target == Some(position);
        if let Some(target) = target
            && !is_target
            && !needed.contains(&position)
        {
            let reason = format!("`{}` does not need it", path_of(target));
            return finish_unless_final(&scope, ending::omitted(path, reason)).await;
        }
        let mut scope = scope.clone();
        // The outputs that the group received go only to its first agents, and not to those after
        // them.
        if !scope.handouts.is_empty()
            && graph.ancestors(position).any(|before| has_agents(scope.common.plan, &nodes[before]))
        {
            scope.handouts.clear();
        }
        run_node(scope, node, &path, if is_target { only } else { &[] }).await
    };
    let mut results = Vec::new();
    for (position, ended) in drive(&scope, dependencies, start).await.into_iter().enumerate() {
        let passed_over = |reason| NodeResult::new(path_of(position), Outcome::from(reason));
        results.push(match ended {
            Ok(result) => result,
            Err(reason) => finish_unless_final(&scope, passed_over(reason)).await,
        });
    }

    let mut whole = ending::total(&path.cloned().unwrap_or_else(|| "".into()), &results);
    if let Some(last) = target.map_or(results.last(), |target| results.get(target)) {
        whole = ending::with_output_of(whole, last);
    }
    (with_failure(whole, ending::failure_among(&results, scope.continues_on_error)), results)
}

fn has_agents(plan: &Plan, node: &Node) -> bool {
    node.runner().is_some() || plan.nodes_inside(node).iter().any(|inner| has_agents(plan, inner))
}

/// After a resume, a node that has not started in this process may have ended already.
async fn finish_unless_final<H: Host>(scope: &Scope<'_, H>, result: NodeResult) -> NodeResult {
    match scope.final_result(&result.id) {
        Some(earlier) => earlier,
        None => scope.host.finish(result, H::Trace::default()).await,
    }
}

/// Boxed, since the nodes of a group come back here.
fn run_node<'a, 'p: 'a, H: Host + 'a>(
    mut scope: Scope<'p, H>,
    node: &'p Node,
    path: &'a NodeId,
    only: &'a [Hop<'p>],
) -> LocalBoxFuture<'a, NodeResult> {
    Box::pin(async move {
        if let Some(result) = scope.final_result(path) {
            return result;
        }
        scope.continues_on_error |= node.continue_on_error;
        let reason = reason_to_omit(&scope, node, path).await;
        if reason == Ok(None) && has_agents(scope.common.plan, node) {
            scope.hand_outputs_to(node);
        }
        let result = match (reason, &node.for_each) {
            (Ok(Some(reason)), _) => ending::omitted(path.clone(), reason),
            (Ok(None), None) => return run_instance(&scope, node, path, only).await,
            (Ok(None), Some(each)) => fan_out(&scope, node, path, each, only).await,
            (Err(failure), None) => mark_tolerated(&scope, node, failed(node, path, failure)),
            (Err(failure), Some(_)) => NodeResult::new(path.clone(), failure.into()),
        };
        scope.host.finish(result, H::Trace::default()).await
    })
}

async fn fan_out<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    each: &ForEach,
    only: &[Hop<'p>],
) -> NodeResult {
    let wanted = only.first().and_then(|hop| hop.item);
    let items = match list_items(scope, path, each, wanted).await {
        Ok(items) => items,
        Err(failure) => return NodeResult::new(path.clone(), failure.into()),
    };
    let mut scope = scope.under(scope.host.branch());
    scope.withhold_lists_of(&each.list);
    let start = async |position: usize| {
        let (index, item) = &items[position];
        let mut scope = scope.clone();
        scope.bind(Variable::Index, Datum::plain(*index));
        scope.bind(Variable::Item, Datum::typed(item.clone(), Type::Unknown));
        scope.item = Some(item.clone());
        run_instance(&scope, node, &path::numbered(path, *index), only).await
    };
    let ended = drive(&scope, vec![Vec::new(); items.len()], start).await;
    let unstarted = ended.iter().find_map(|ended| ended.as_ref().err().cloned());
    let results = Vec::from_iter(ended.into_iter().flatten());

    let mut whole = ending::total(path, &results);
    whole.output_cut = results.iter().any(|item| item.output_cut);
    let mut failure = ending::failure_among(&results, scope.continues_on_error);
    if failure
        .as_ref()
        .is_none_or(|failure| scope.continues_on_error && ending::can_be_tolerated(failure))
    {
        failure = unstarted.or(failure);
    }
    let gather = move || {
        let completed =
            results.iter().filter(|item| item.outcome.is_completed() && item.has_output());
        let outputs = Value::from_iter(completed.map(|item| item.outcome.value().clone()));
        results::check_size(&outputs).map(|()| outputs)
    };
    match scope.host.compute(gather).await {
        Ok(outputs) => (whole.outcome, whole.output_absent) = (Outcome::completed(outputs), false),
        Err(limit) => {
            let message = format!("the list of its items' outputs {limit}");
            whole.outcome = FailureKind::InvalidOutput.because(message).into();
        }
    }
    with_failure(whole, failure)
}

/// Runs a node, or one of its items, to its recorded end.
async fn run_instance<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    only: &[Hop<'p>],
) -> NodeResult {
    if let Some(result) = scope.final_result(path) {
        return result;
    }
    let (result, trace) = if node.isolation.is_some() && !scope.common.dry_run {
        let work = async |host| run_checked(&scope.under(host), node, path, only).await;
        let merged = Box::pin(scope.host.isolated(path, work)).await;
        merged.unwrap_or_else(|failure| (failed(node, path, failure), H::Trace::default()))
    } else {
        run_checked(scope, node, path, only).await
    };
    scope.host.finish(mark_tolerated(scope, node, result), trace).await
}

/// Does the work of an instance, in all its rounds, and holds it to its `assert`.
async fn run_checked<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    only: &[Hop<'p>],
) -> (NodeResult, H::Trace) {
    let inner = only.get(1..).unwrap_or_default();
    // A path that leads into a loop, and names no round, means the first.
    let mut round = only.first().and_then(|hop| hop.round);
    if round.is_none() && !inner.is_empty() {
        round = Some(0);
    }
    let (mut result, trace, after) = match &node.repeat {
        Some(repeat) => {
            let only = round.map(|round| (round, inner));
            let (result, after) = Box::pin(run_rounds(scope, node, path, repeat, only)).await;
            (result, H::Trace::default(), after)
        }
        None => {
            let (result, trace) = work(scope, node, path, inner).await;
            (result, trace, scope.with_nodes(node.members(), Some(path)))
        }
    };
    if let Some(assertion) = &node.assert
        && result.outcome.is_completed()
        && round.is_none()
    {
        let failure = match with_own_result(after, node, &result).holds("assert", assertion).await {
            Ok(true) => None,
            Ok(false) => Some(failure_of(FailureKind::Assertion, "assert", "is false", assertion)),
            Err(failure) => Some(failure),
        };
        result = with_failure(result, failure);
    }
    (result, trace)
}

/// Applies `continueOnError`. After a cancel nothing is tolerated, since the cancel may have caused
/// the failure.
fn mark_tolerated<H: Host>(
    scope: &Scope<'_, H>,
    node: &Node,
    mut result: NodeResult,
) -> NodeResult {
    result.tolerated = node.continue_on_error
        && result.outcome.error.as_ref().is_some_and(ending::can_be_tolerated)
        && !scope.host.is_cancelled();
    result
}

/// Binds `output`, `exitCode` and `denials` to the instance's own result, for `assert` and `until`.
fn with_own_result<'p, H: Host>(
    mut scope: Scope<'p, H>,
    node: &Node,
    result: &NodeResult,
) -> Scope<'p, H> {
    let kind = results::output_type(scope.common.plan, node);
    scope.bind_output(Variable::Output, Some(result), &kind);
    scope.bind(Variable::ExitCode, Datum::plain(result.exit_code.unwrap_or(results::NO_EXIT)));
    scope.bind(Variable::Denials, Datum::plain(result.denials));
    scope
}

/// Returns the result of all rounds, and the scope after the last. With `only`, that round is the
/// last.
async fn run_rounds<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    repeat: &Repeat,
    only: Option<(usize, &[Hop<'p>])>,
) -> (NodeResult, Scope<'p, H>) {
    let mut rounds: Vec<NodeResult> = Vec::new();
    loop {
        let (number, round_path) = (rounds.len(), path::numbered(path, rounds.len()));
        let in_round = round_scope(scope, node, &rounds);
        let inner = only.filter(|(wanted, _)| *wanted == number).map(|(_, inner)| inner);
        let round = match scope.final_result(&round_path) {
            Some(round) => round,
            None => {
                let (mut round, trace) =
                    work(&in_round, node, &round_path, inner.unwrap_or(&[])).await;
                // An `until` that asks for the exit code means to go on after a bad one.
                round.tolerated = repeat.until.uses(&Variable::ExitCode)
                    && round.exit_code.is_some_and(|code| code != 0)
                    && round.outcome.error.as_ref().is_some_and(ending::can_be_tolerated);
                scope.host.finish(round, trace).await
            }
        };
        rounds.push(round.clone());
        let after = in_round.with_nodes(node.members(), Some(&round_path));
        let own_failure = round.outcome.error.clone().map(|error| error.of_node(&round_path));

        let failure = if !round.is_settled() || inner.is_some() {
            own_failure
        } else {
            let seen = with_own_result(after.clone(), node, &round);
            match (decide(&seen, &round_path, Condition::Until, &repeat.until).await, only) {
                (Err(failure), _) => Some(failure),
                (Ok(true), None) => own_failure,
                (Ok(true), Some((wanted, _))) if !scope.common.dry_run => {
                    let message =
                        format!("it ended with round {number}, and so has no round {wanted}");
                    Some(FailureKind::Unsupported.because(message))
                }
                _ if rounds.len() >= repeat.max.count() => {
                    let problem = format!("is still false after {} rounds", rounds.len());
                    Some(failure_of(FailureKind::Exhausted, "until", &problem, &repeat.until))
                }
                _ => match scope.host.may_go_on() {
                    Ok(()) => continue,
                    Err(reason) => Some(reason),
                },
            }
        };
        let mut whole = ending::with_output_of(ending::total(path, &rounds), &round);
        whole.exit_code = round.exit_code;
        return (with_failure(whole, failure), after);
    }
}

/// The scope of the round that follows `earlier`.
fn round_scope<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &Node,
    earlier: &[NodeResult],
) -> Scope<'p, H> {
    let (mut scope, previous) = (scope.clone(), earlier.last());
    let kind = results::output_type(scope.common.plan, node);
    scope.rounds.push(earlier.len());
    scope.bind(Variable::Index, Datum::plain(earlier.len()));
    scope.bind_output(Variable::Previous, previous, &kind);
    if let Some(round) = previous.filter(|round| round.has_output()) {
        scope.handouts.push(Handout::Previous(round.outcome.clone()));
    }
    scope
}

/// Does the work of a node once. The result is not recorded yet.
async fn work<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    only: &[Hop<'p>],
) -> (NodeResult, H::Trace) {
    // Each is boxed, so that an instance takes only the memory of its own kind.
    let done = match &node.action {
        None => match Box::pin(tasks::agent(scope, node, path)).await {
            Ok(traced) => return traced,
            Err(failure) => Err(failure),
        },
        Some(Action::Run(command)) => Box::pin(tasks::command(scope, node, path, command)).await,
        Some(Action::Approval(question)) => {
            Box::pin(tasks::approval(scope, node, path, question)).await
        }
        Some(Action::Nodes(_) | Action::Workflow(_)) => {
            Box::pin(run_timed(scope, node, path, only)).await
        }
    };
    (done.unwrap_or_else(|failure| failed(node, path, failure)), H::Trace::default())
}

/// Runs a group or a workflow within its `timeoutMs`.
async fn run_timed<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    only: &[Hop<'p>],
) -> Result<NodeResult, Failure> {
    let Some(limit) = node.timeout_ms else { return run_inside(scope, node, path, only).await };
    let work = async |host| run_inside(&scope.under(host), node, path, only).await;
    let (result, timeout) = scope.host.timed(Duration::from_millis(limit.get()), work).await;
    let result = result?;
    // An effect that is uncertain matters more than what cut it off.
    let is_explained = result.outcome.error.as_ref().is_some_and(|error| {
        error.kind.status() == Status::Cancelled || ending::can_be_tolerated(error)
    });
    if is_explained {
        return Ok(with_failure(result, timeout));
    }
    Ok(result)
}

async fn run_inside<'p, H: Host>(
    scope: &Scope<'p, H>,
    node: &'p Node,
    path: &NodeId,
    only: &[Hop<'p>],
) -> Result<NodeResult, Failure> {
    let Some(Action::Workflow(name)) = &node.action else {
        return Ok(run_nodes(scope, node.members(), Some(path), only).await.0);
    };
    let (workflow, given) = (&scope.common.plan.workflows[name], scope.values_of(node).await?);
    let inputs = match complete_inputs(workflow, given.clone()) {
        Ok(inputs) => inputs,
        Err(_) if scope.common.dry_run => given,
        Err(problems) => {
            let message = format!("workflow `{name}` cannot take its `with`: {problems}");
            return Err(FailureKind::Expression.because(message));
        }
    };
    Ok(run_workflow(&scope.call(workflow, inputs), workflow, Some(path), only).await.0)
}
