//! Drives the scheduler: builds each node's input, runs it, and records the results.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use zuno_schema::event::*;
use zuno_schema::plan::{Node, PromptPart, Sentences, Workflow};
use zuno_schema::{Digest, NodeId, SessionId, WorkflowName};

use crate::offload;
use crate::reuse::{self, Reused};
use crate::scheduler::Scheduler;
use crate::session::{self, Assignment, Parent, Worker};

/// The workflow's outcome, and all its nodes in template order.
pub(crate) async fn run(
    parent: &Parent<'_>,
    name: &WorkflowName,
    input: Input,
) -> (Outcome, Vec<NodeResult>) {
    let workflow = &parent.run.plan.workflows[name];
    let nodes = Nodes { parent: parent.branch(), name, workflow, input: Arc::new(input) };
    nodes.run_all().await;
    let results =
        Vec::from_iter(workflow.nodes.iter().filter_map(|node| nodes.result_of(&node.id)));
    (conclude(&results), results)
}

/// The last node's output, and the failure that best explains the others.
fn conclude(results: &[NodeResult]) -> Outcome {
    let last = results.last().map_or(Outcome::completed(()), |last| last.outcome.clone());
    for status in [Status::Failed, Status::Uncertain, Status::Cancelled] {
        if let Some(node) = results.iter().find(|node| node.outcome.status == status)
            && let Some(error) = node.outcome.error.clone()
        {
            return last.with_failure(error.within(format!("node `{}`", node.id)));
        }
    }
    last
}

/// One run of a workflow.
struct Nodes<'w, 'a> {
    parent: Parent<'a>,
    name: &'w WorkflowName,
    workflow: &'a Workflow,
    input: Arc<Input>,
}

impl Nodes<'_, '_> {
    async fn run_all(&self) {
        let Parent { run, cancel, .. } = &self.parent;
        let nodes = &self.workflow.nodes;
        let mut scheduler =
            Scheduler::new(self.workflow.dependencies(), self.workflow.max_parallel.count())
                .expect("a verified workflow has no cycle");
        let may_go_on = || cancel.check().and(run.proceed());
        let mut running = FuturesUnordered::new();
        loop {
            while let Some(index) = scheduler.start_next() {
                running.push(async move { (index, self.run_node(&nodes[index]).await) });
            }
            let Some((index, ())) = running.next().await else { return };
            let id = &nodes[index].id;
            if self.is_complete(id) {
                scheduler.succeed(index);
            } else if may_go_on().is_ok() {
                let reason = format!("it depends on `{id}`, which did not complete");
                self.pass_over(scheduler.fail(index), FailureKind::Dependency.because(reason));
                if run.settings.fail_fast {
                    let reason = format!("`{id}` failed, and the run stops at its first failure");
                    cancel.cancel(FailureKind::Cancelled.because(reason));
                }
            }
            if let Err(reason) = may_go_on() {
                let reason = format!("it never started: {reason}");
                self.pass_over(scheduler.abandon(), FailureKind::Cancelled.because(reason));
            }
        }
    }

    fn result_of(&self, id: &NodeId) -> Option<NodeResult> {
        let state = self.parent.run.state();
        state.nodes.get(&(self.parent.caller.clone(), id.clone())).map(|node| node.result.clone())
    }

    fn is_complete(&self, id: &NodeId) -> bool {
        self.result_of(id).is_some_and(|result| result.outcome.is_completed())
    }

    fn finished(&self, node: NodeResult, inputs: Option<Digest>) -> Event {
        Event::NodeFinished { caller: self.parent.caller.clone(), node, inputs }
    }

    /// Records that these nodes do not run.
    fn pass_over(&self, indexes: Vec<usize>, reason: Failure) {
        for index in indexes {
            let node = &self.workflow.nodes[index];
            // After a resume, a node that has not started in this process may be complete already.
            if !self.is_complete(&node.id) {
                self.fail_unstarted(node, reason.clone());
            }
        }
    }

    fn fail_unstarted(&self, node: &Node, reason: Failure) {
        let result = without_usage(node, reason.into());
        self.parent.run.recorder.record_small(None, self.finished(result, None));
    }

    /// Runs one node, unless its result is already known.
    async fn run_node(&self, node: &Node) {
        let (parent, run) = (&self.parent, self.parent.run);
        if self.is_complete(&node.id) {
            return;
        }
        let Some(routing) = run.plan.node_routing(node, &parent.model) else {
            return self
                .fail_unstarted(node, session::no_inherited_route(&node.agent, &parent.model));
        };
        let cause = Cause::Node {
            caller: parent.caller.clone(),
            workflow: self.name.clone(),
            node: node.id.clone(),
        };
        let authority = parent.authority.child(&node.agent);
        let system = session::system_prompt(
            &run.plan,
            &session::describe(run, &authority, &routing, &cause),
        );
        let (input, inputs) =
            self.input_for(node, reuse::setting(&authority, &routing, &system)).await;

        if let Some(reusable) = &run.reusable
            && let Some(Reused { origin, outcome, skills }) =
                reusable.find(&inputs, node, &parent.authority, &parent.model)
        {
            let result =
                NodeResult { reused_from: Some(origin), skills, ..without_usage(node, outcome) };
            run.recorder.record(None, self.finished(result, Some(inputs))).await;
            return;
        }

        let mut assignment = Assignment::new(cause.clone(), Worker::New(routing), authority, input);
        assignment.output = node.output.clone();
        assignment.timeout = node.timeout_ms.map(|millis| Duration::from_millis(millis.get()));
        let mut result = without_usage(node, assignment.delegate(parent).await);
        let session: Option<SessionId> = run.state().session_for(&cause).map(|(id, _)| id.clone());
        if let Some(id) = &session {
            result.usage = run.state().usage_under(id);
            result.skills = reuse::skills_used(&run.state(), id);
        }
        run.recorder.record(session.as_ref(), self.finished(result, Some(inputs))).await;
    }

    /// The node's input, and the digest of that together with its `setting`.
    async fn input_for(&self, node: &Node, setting: serde_json::Value) -> (Input, Digest) {
        let dependencies =
            Vec::from_iter(node.depends_on.iter().filter_map(|id| self.result_of(id)));
        let outputs = dependencies.iter().map(|result| offload::json_bytes(result.outcome.value()));
        let bytes = offload::input_bytes(&self.input) + outputs.sum::<usize>();
        let (plan, prompt, node) = (self.parent.run.plan.clone(), self.input.clone(), node.clone());
        offload::sized(bytes, move || {
            let input = compose(&plan.wording.sentences, &prompt, &dependencies, &node);
            let digest = reuse::digest(setting, &input);
            (input, digest)
        })
        .await
    }
}

/// The workflow's prompt, each direct dependency's output, and the node's own prompt.
fn compose(
    sentences: &Sentences,
    prompt: &Input,
    dependencies: &[NodeResult],
    node: &Node,
) -> Input {
    let mut input = prompt.clone();
    for NodeResult { id, outcome, .. } in dependencies {
        let text = sentences.node_output.fill(&[("node", id), ("text", &outcome.text())]);
        input.parts.push(PromptPart::new(format!("output of node {id}"), text));
    }
    let own = node.prompt.as_deref().or(node.description.as_deref());
    let task = own.unwrap_or(sentences.node_without_prompt.as_str());
    let step = sentences.node_step.fill(&[("node", &node.id), ("task", &task)]);
    input.parts.push(PromptPart::new(format!("node {}", node.id), step));
    if let Some(schema) = &node.output {
        input.parts.push(session::output_instruction(sentences, schema));
    }
    input
}

fn without_usage(node: &Node, outcome: Outcome) -> NodeResult {
    NodeResult::new(node.id.clone(), outcome)
}
