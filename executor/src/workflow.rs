//! Drives the scheduler: builds each node's input, runs it, and publishes the results.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use zuno_schema::event::*;
use zuno_schema::plan::{Node, PromptPart, Workflow};
use zuno_schema::{Digest, NodeId, SessionId, WorkflowName};

use crate::run::Run;
use crate::scheduler::Scheduler;
use crate::session::{Assignment, Parent, Worker, output_instruction};
use crate::{reuse, session};

/// The workflow's outcome, and its nodes in template order.
pub(crate) async fn run<'a>(
    run: &'a Run,
    parent: &Parent<'a>,
    name: &WorkflowName,
    input: &Input,
) -> (Outcome, Vec<NodeResult>) {
    let workflow = &run.plan.workflows[name];
    let mut scheduler = Scheduler::new(workflow.dependencies(), workflow.max_parallel.count())
        .expect("the plan's invariants were checked");
    let parent = Parent { cancel: parent.cancel.child(), ..parent.clone() };
    let execution = Execution { run, parent, name, workflow, input };
    let mut running = FuturesUnordered::new();
    loop {
        while let Some(index) = scheduler.start_next() {
            let execution = &execution;
            running.push(async move { (index, execution.node(&workflow.nodes[index]).await) });
        }
        let Some((index, failure)) = running.next().await else { break };
        let id = &workflow.nodes[index].id;
        if failure.is_none() {
            scheduler.succeed(index);
        } else if run.proceed().and(execution.parent.cancel.check()).is_ok() {
            let reason = FailureKind::Dependency
                .because(format!("it depends on `{id}`, which did not complete"));
            execution.pass_over(scheduler.fail(index), &reason);
            if run.settings.fail_fast {
                let reason = FailureKind::Cancelled
                    .because(format!("`{id}` failed, and the run has `--fail-fast`"));
                execution.parent.cancel.cancel(reason);
            }
        }
        if let Err(reason) = execution.parent.cancel.check().and(run.proceed()) {
            let reason = FailureKind::Cancelled.because(format!("it never started: {reason}"));
            execution.pass_over(scheduler.abandon(), &reason);
        }
    }
    let results: Vec<_> =
        workflow.nodes.iter().filter_map(|node| execution.result_of(&node.id)).collect();
    (conclude(&results), results)
}

/// The last node's output, and the failure that best explains the others.
fn conclude(results: &[NodeResult]) -> Outcome {
    let output = results.last().map(|last| last.outcome.output.clone()).unwrap_or_default();
    let with_status = |status| results.iter().find(|result| result.outcome.status == status);
    let worst =
        [Status::Failed, Status::Uncertain, Status::Cancelled].into_iter().find_map(with_status);
    match worst.and_then(|node| Some((&node.id, node.outcome.error.as_ref()?))) {
        Some((id, error)) => {
            Outcome { output, ..error.kind.because(format!("node `{id}`: {error}")).into() }
        }
        None => Outcome::completed(output),
    }
}

struct Execution<'a, 'e> {
    run: &'a Run,
    parent: Parent<'a>,
    name: &'e WorkflowName,
    workflow: &'a Workflow,
    input: &'e Input,
}

impl<'a> Execution<'a, '_> {
    fn result_of(&self, id: &NodeId) -> Option<NodeResult> {
        let state = self.run.state();
        state
            .nodes
            .get(&(self.parent.caller.clone(), id.clone()))
            .map(|record| record.result.clone())
    }

    fn publish(&self, node: NodeResult, inputs: Option<Digest>, session: Option<SessionId>) {
        self.run.emit(
            session.as_ref(),
            Event::NodeFinished { caller: self.parent.caller.clone(), node, inputs },
        );
    }

    fn pass_over(&self, indexes: Vec<usize>, reason: &Failure) {
        for node in indexes.into_iter().map(|index| &self.workflow.nodes[index]) {
            // After a resume, a node that has not started in this process may be complete already.
            if !self.result_of(&node.id).is_some_and(|earlier| earlier.outcome.is_completed()) {
                self.publish(unworked(node, reason.clone().into()), None, None);
            }
        }
    }

    /// Runs one node, unless its result is already known. Returns its failure, if any.
    async fn node(&self, node: &'a Node) -> Option<Failure> {
        let Self { run, parent, .. } = self;
        if self.result_of(&node.id).is_some_and(|earlier| earlier.outcome.is_completed()) {
            return None;
        }
        let Some(routing) = run.plan.node_routing(node, &parent.model) else {
            let failure = session::no_inherited_route(&node.agent, &parent.model);
            self.publish(unworked(node, failure.clone().into()), None, None);
            return Some(failure);
        };
        let cause = Cause::Node {
            caller: parent.caller.clone(),
            workflow: self.name.clone(),
            node: node.id.clone(),
        };
        let authority = parent.authority.child(run, &node.agent, &run.plan.agents[&node.agent]);
        let input = self.input_for(node);
        let inputs = reuse::digest(run, &cause, &routing, &authority, &input);
        if let Some((earlier, outcome)) = run.reusable.find(&inputs) {
            self.publish(
                NodeResult { reused_from: Some(earlier), ..unworked(node, outcome) },
                Some(inputs),
                None,
            );
            return None;
        }

        let assignment = Assignment {
            output: node.output.as_ref(),
            timeout: node.timeout_ms.map(|millis| Duration::from_millis(millis.get())),
            ..Assignment::new(cause.clone(), Worker::New(routing), authority, input)
        };
        let outcome = assignment.delegate(run, &parent.cancel).await;
        let failure = outcome.error.clone();
        let session = run.state().session_for(&cause).map(|(id, _)| id.clone());
        let usage = session.as_ref().map(|id| run.state().usage_under(id)).unwrap_or_default();
        self.publish(NodeResult { usage, ..unworked(node, outcome) }, Some(inputs), session);
        failure
    }

    /// The run's prompt, each direct dependency's output, and the node's own prompt.
    fn input_for(&self, node: &Node) -> Input {
        let mut input = self.input.clone();
        for NodeResult { id, outcome, .. } in
            node.depends_on.iter().filter_map(|id| self.result_of(id))
        {
            let text = format!("<output node=\"{id}\">\n{}\n</output>", outcome.text());
            input.parts.push(PromptPart::new(format!("output of node {id}"), text));
        }
        let own = node.prompt.as_ref().or(node.description.as_ref());
        let task = own.map_or("Do your part of the work above.", String::as_str);
        input.parts.push(PromptPart::new(
            format!("node {}", node.id),
            format!("Your step, `{}`:\n{task}", node.id),
        ));
        input.parts.extend(node.output.as_ref().map(output_instruction));
        input
    }
}

fn unworked(node: &Node, outcome: Outcome) -> NodeResult {
    NodeResult {
        id: node.id.clone(),
        outcome,
        usage: Usage::default(),
        reused_from: None,
        skills: Default::default(),
    }
}
