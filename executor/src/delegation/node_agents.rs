//! Has an agent do one instance of a workflow's node, unless an earlier run's result can be adopted.

use std::time::Duration;

use zuno_schema::event::{Cause, Instance, NodeResult};
use zuno_schema::{Digest, SessionId, WorkflowName};
use zuno_workflow::AgentTask;

use crate::offload;
use crate::reuse::{self, Reused};
use crate::session::{self, Assignment, Parent, Worker};

/// What `node_finished` holds beside an agent's result.
#[derive(Default)]
pub(super) struct Trace {
    pub session: Option<SessionId>,
    /// The digest of what it was given.
    pub inputs: Option<Digest>,
}

pub(super) async fn run(
    parent: &Parent<'_>,
    workflow: &WorkflowName,
    AgentTask { path, node, prompt, rounds, .. }: AgentTask<'_>,
) -> (NodeResult, Trace) {
    let run = parent.run;
    let Some(routing) = run.plan.node_routing(node, &parent.model) else {
        let failure = session::no_inherited_route(&node.agent, &parent.model);
        return (NodeResult::new(path.clone(), failure.into()), Trace::default());
    };
    let cause = Cause::Node {
        caller: parent.caller.clone(),
        workflow: workflow.clone(),
        node: path.clone(),
    };
    let authority = parent.authority.child(&node.agent);
    let system =
        session::system_prompt(&run.plan, &session::describe(run, &authority, &routing, &cause));
    let setting = reuse::setting(&authority, &routing, &system);
    let bytes = offload::input_bytes(prompt.request())
        + prompt.values().map(offload::json_bytes).sum::<usize>();
    let (plan, rounds) = (run.plan.clone(), rounds.to_vec());
    let (input, inputs) = offload::sized(bytes, move || {
        let input = prompt.compose(&plan.wording.sentences);
        let digest = reuse::digest(setting, &input, &rounds);
        (input, digest)
    })
    .await;

    if let Some(reusable) = &run.reusable
        && let Some(Reused { origin, outcome, skills, denials }) =
            reusable.find(&inputs, node, &parent.authority, &parent.model)
    {
        let result = NodeResult {
            reused_from: Some(origin),
            skills,
            denials,
            ..NodeResult::new(path.clone(), outcome)
        };
        return (result, Trace { session: None, inputs: Some(inputs) });
    }

    let mut assignment = Assignment::new(cause.clone(), Worker::New(routing), authority, input);
    assignment.output = node.output.clone();
    assignment.timeout = node.timeout_ms.map(|millis| Duration::from_millis(millis.get()));
    let mut result = NodeResult::new(path.clone(), assignment.delegate(parent).await);
    let state = run.state();
    let session = state.session_for(&cause).map(|(id, _)| id.clone());
    if let Some(id) = &session {
        result.usage = state.usage_under(id);
        result.skills = reuse::skills_used(&state, id);
        result.denials = state.family(id).map(|(_, session)| session.denials.len()).sum();
    }
    if let Some(stand_ins) = &run.tools.stand_ins {
        result.denials += stand_ins.denials(&Instance::new(parent.caller.clone(), path.clone()));
    }
    (result, Trace { session, inputs: Some(inputs) })
}
