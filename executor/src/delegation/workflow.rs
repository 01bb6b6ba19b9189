//! Hosts a workflow in a run. `zuno_workflow` decides what is done, and this has it done and recorded.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::plan::path::Hop;
use zuno_schema::{NodeId, WorkflowName};
use zuno_workflow::{AgentTask, CommandEnd, CommandTask, Host, Invocation};

use super::node_agents::{self, Trace};
use super::{approvals, commands, worktrees};
use crate::offload;
use crate::recorder::Warning;
use crate::session::Parent;
use crate::state::StepState;
use crate::stopwatch::Stopwatch;

/// The workflow's outcome, and its own nodes in template order. `inputs` must be complete.
pub(crate) async fn run<'a>(
    parent: &Parent<'a>,
    name: &WorkflowName,
    request: Input,
    inputs: Object,
    only: Vec<Hop<'a>>,
) -> (Outcome, Vec<NodeResult>) {
    let run = parent.run;
    let mut invocation = Invocation::new(&run.plan, &run.plan.workflows[name], request, inputs);
    invocation.only = only;
    invocation.fail_fast = run.settings.fail_fast;
    invocation.dry_run = run.state().started.dry_run;
    let host = InRun { parent: Rc::new(parent.clone()), name, parallel_limits: Vec::new() };
    Box::pin(zuno_workflow::run(&host, invocation)).await
}

#[derive(Clone)]
struct InRun<'w, 'a> {
    parent: Rc<Parent<'a>>,
    name: &'w WorkflowName,
    /// The `maxParallel` of each workflow around the work, innermost first.
    parallel_limits: Vec<Rc<Semaphore>>,
}

impl<'a> InRun<'_, 'a> {
    fn under(&self, parent: Parent<'a>) -> Self {
        Self { parent: Rc::new(parent), ..self.clone() }
    }

    fn instance(&self, path: &NodeId) -> Instance {
        Instance::new(self.parent.caller.clone(), path.clone())
    }

    fn step<T>(&self, path: &NodeId, read: impl FnOnce(&StepState) -> Option<T>) -> Option<T> {
        read(self.parent.run.state().steps().get(&self.instance(path))?)
    }

    /// Takes a permit of each of `parallel_limits`. All work takes them in the same order, so there
    /// is no deadlock. After a cancel it does not wait, since the work will not begin.
    async fn acquire_permits(&self) -> Vec<SemaphorePermit<'_>> {
        let mut taken = Vec::new();
        for limit in &self.parallel_limits {
            taken.extend(self.parent.cancel.guard(limit.acquire()).await.into_iter().flatten());
        }
        taken
    }
}

impl Host for InRun<'_, '_> {
    type Trace = Trace;

    fn branch(&self) -> Self {
        self.under(self.parent.branch())
    }

    fn limited_to(&self, max: usize) -> Self {
        let mut host = self.clone();
        host.parallel_limits.insert(0, Rc::new(Semaphore::new(max)));
        host
    }

    async fn timed<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnOnce(Self) -> T,
    ) -> (T, Option<Failure>) {
        let stopwatch =
            Stopwatch::start(self.parent.run.clock.clone(), self.parent.stopwatch.clone());
        // The group does no work itself, so the stopwatch runs only while work inside it does.
        stopwatch.stop();
        let host =
            self.under(Parent { stopwatch: Some(stopwatch.clone()), ..self.parent.branch() });
        let cancel = host.parent.cancel.clone();
        let done = cancel.when(stopwatch.run_out(limit), work(host)).await;
        // A cancel from outside is no timeout.
        if self.is_cancelled() {
            return (done, None);
        }
        (done, cancel.check().err())
    }

    async fn isolated(
        &self,
        path: &NodeId,
        work: impl AsyncFnOnce(Self) -> (NodeResult, Trace),
    ) -> Result<(NodeResult, Trace), Failure> {
        let instance = self.instance(path);
        let stand_ins = self.parent.run.tools.stand_ins.as_ref();
        // Stand-ins change no file, so a test can only script that the merge conflicts.
        let work = async |inner| {
            let (mut result, trace) = work(self.under(inner)).await;
            if result.outcome.is_completed()
                && let Some(conflict) = stand_ins.and_then(|all| all.conflict(&instance))
            {
                result.outcome = result.outcome.with_failure(conflict);
            }
            (result, trace)
        };
        if stand_ins.is_some_and(|stand_ins| !stand_ins.runs_commands()) {
            return Ok(work(Parent::clone(&self.parent)).await);
        }
        worktrees::isolated(&self.parent, instance.clone(), work).await
    }

    fn cancel(&self, reason: Failure) {
        self.parent.cancel.cancel(reason);
    }

    fn is_cancelled(&self) -> bool {
        self.parent.cancel.check().is_err()
    }

    fn may_go_on(&self) -> Result<(), Failure> {
        self.parent.may_go_on()
    }

    async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        offload::blocking(work).await
    }

    fn result(&self, path: &NodeId) -> Option<NodeResult> {
        self.parent.run.state().result_of(&self.instance(path)).cloned()
    }

    fn final_result(&self, path: &NodeId) -> Option<NodeResult> {
        let keeps_failures = self.parent.run.activity.keeps_failures();
        let stands = |step: &StepState| {
            Some(step.command().is_some() && (keeps_failures || step.has_just_ended()))
        };
        self.result(path).filter(|result| {
            let is_failed_command =
                result.outcome.status == Status::Failed && result.exit_code.is_some();
            result.is_settled() || (is_failed_command && self.step(path, stands) == Some(true))
        })
    }

    async fn finish(&self, node: NodeResult, Trace { session, inputs }: Trace) -> NodeResult {
        let (path, caller) = (node.id.clone(), self.parent.caller.clone());
        let event = Event::NodeFinished { caller, node, inputs };
        if self.parent.run.tools.checkpoints.precede_ends {
            commands::record_changes(&self.parent, self.instance(&path)).await;
        }
        self.parent.run.recorder.record(session.as_ref(), event).await;
        commands::record_changes(&self.parent, self.instance(&path)).await;
        self.result(&path).unwrap_or_else(|| NodeResult::new(path, worktrees::lost().into()))
    }

    fn warn(&self, message: String, advice: &str) {
        self.parent.run.recorder.warn(Warning { message, advice: Some(advice.into()) });
    }

    fn verdict(&self, path: &NodeId, condition: Condition) -> Option<bool> {
        self.step(path, |step| step.verdict(condition))
    }

    fn record_verdict(&self, path: &NodeId, verdict: Verdict) {
        let event = Event::ConditionEvaluated(Step::new(self.instance(path), verdict));
        self.parent.run.recorder.record_small(None, event);
    }

    fn items(&self, path: &NodeId) -> Option<Vec<Value>> {
        self.step(path, |step| step.items().map(<[Value]>::to_vec))
    }

    async fn record_items(&self, path: &NodeId, items: Vec<Value>) {
        let event = Event::ItemsListed(Step::new(self.instance(path), items.into()));
        self.parent.run.recorder.record(None, event).await;
    }

    async fn agent(&self, task: AgentTask<'_>) -> (NodeResult, Trace) {
        let _permits = self.acquire_permits().await;
        node_agents::run(&self.parent, self.name, task).await
    }

    async fn command(&self, task: CommandTask<'_>) -> CommandEnd {
        let _permits = self.acquire_permits().await;
        commands::run(&self.parent, self.instance(task.path), task).await
    }

    async fn approval(
        &self,
        path: &NodeId,
        question: &str,
        with: Object,
    ) -> Result<Ruling, Failure> {
        approvals::ruling(&self.parent, self.instance(path), question, with).await
    }
}
