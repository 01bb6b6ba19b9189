//! Gives work to a new or an existing session, once, however often the run is resumed.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{LocalBoxFuture, join};
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::plan::{PromptPart, Routing};
use zuno_schema::{ModelId, SessionId};

use super::agent;
use super::call::{Call, Delegation};
use super::context::Session;
use crate::authority::Authority;
use crate::cancel::{Cancel, by_a_person};
use crate::recorder::Warning;
use crate::run::{Run, Slot};
use crate::state::PRIMARY;
use crate::stopwatch::Stopwatch;

/// How much of what an MCP server says about its tools goes into a prompt.
const MAX_SERVER_INSTRUCTIONS_BYTES: usize = 8 << 10;

/// What work takes from whoever starts it.
#[derive(Clone)]
pub(crate) struct Parent<'a> {
    pub run: &'a Run<'a>,
    pub authority: Authority<'a>,
    pub model: ModelId,
    /// Absent where no model made a call.
    pub caller: Option<Caller>,
    pub cancel: Cancel,
    pub stopwatch: Option<Rc<Stopwatch>>,
    pub delegation: &'static dyn Delegation,
}

impl<'a> Parent<'a> {
    /// For the children of `call`, which can be cancelled apart from its session.
    pub(crate) fn of(call: &Call<'_, 'a>) -> Self {
        let session = call.session;
        Self {
            run: session.run,
            authority: session.authority.clone(),
            model: session.state().route().model.clone(),
            caller: Some(call.caller()),
            cancel: session.cancel.child(),
            stopwatch: Some(session.stopwatch.clone()),
            delegation: call.delegation,
        }
    }

    /// For some of its children, which can be cancelled apart from the others.
    pub(crate) fn branch(&self) -> Self {
        Self { cancel: self.cancel.child(), ..self.clone() }
    }

    /// Fails if its work was cancelled, or if the run has halted.
    pub(crate) fn may_go_on(&self) -> Result<(), Failure> {
        self.run.may_go_on(&self.cancel)
    }
}

pub(crate) struct Assignment<'a> {
    pub cause: Cause,
    pub worker: Worker,
    pub authority: Authority<'a>,
    pub input: Input,
    /// The JSON Schema that the answer must match.
    pub output: Option<Object>,
    pub timeout: Option<Duration>,
    pub intent: Option<String>,
}

pub(crate) enum Worker {
    New(Routing),
    Existing(SessionId),
}

impl<'a> Assignment<'a> {
    pub(crate) fn new(
        cause: Cause,
        worker: Worker,
        authority: Authority<'a>,
        input: Input,
    ) -> Self {
        Self { cause, worker, authority, input, output: None, timeout: None, intent: None }
    }

    /// Waits for a delegation slot, then does the work.
    pub(crate) async fn delegate(self, parent: &Parent<'a>) -> Outcome {
        match parent.run.slot(&parent.cancel).await {
            Ok(slot) => self.carry_out(parent, Some(slot)).await,
            Err(failure) => failure.into(),
        }
    }

    /// Work that is already complete is not done again, and work that was begun goes on.
    pub(crate) fn carry_out<'p>(
        self,
        parent: &'p Parent<'a>,
        slot: Option<Slot>,
    ) -> LocalBoxFuture<'p, Outcome> {
        // Boxed, because each future that holds this one would otherwise grow by its size.
        Box::pin(self.run_session(parent, slot))
    }

    async fn run_session(mut self, parent: &Parent<'a>, slot: Option<Slot>) -> Outcome {
        let run = parent.run;
        if let Some(outcome) = run.state().completed(&self.cause) {
            return outcome.clone();
        }
        let cancel = parent.cancel.child();
        let id = match self.open(run, &cancel).await {
            Ok(id) => id,
            Err(failure) => return failure.into(),
        };
        self.assign(run, &id).await;

        let Self { authority, output, timeout, .. } = self;
        let (session, background) =
            Session::new(run, id.clone(), authority, output, cancel, parent.stopwatch.clone());
        session.slot.replace(slot);
        let work = work_within(session, timeout, parent.delegation);
        let (outcome, ()) = join(work, background).await;

        run.recorder.record(Some(&id), Event::SessionFinished(outcome)).await;
        run.activity.leave(&id);
        // The recorded outcome is the one without credentials.
        run.state().sessions[&id].outcome.clone().expect("the session has just finished")
    }

    /// Finds or starts the session, and marks it as at work.
    async fn open(&mut self, run: &Run<'_>, cancel: &Cancel) -> Result<SessionId, Failure> {
        // For the run's own prompt, the servers have only just listed their tools.
        if self.cause != Cause::Prompt {
            cancel.guard(self.authority.drop_changed_tools(&run.tools.servers)).await?;
            run.report_servers();
        }
        run.may_go_on(cancel)?;
        let begun = run.state().session_for(&self.cause).map(|(id, _)| id.clone());
        let id = match (begun, &self.worker) {
            (Some(id), _) => id,
            (None, Worker::Existing(id)) => id.clone(),
            (None, Worker::New(routing)) => {
                let id = next_id(run, &self.cause)?;
                keep_to_tool_limit(run, &mut self.authority, routing);
                let mut started = describe(run, &self.authority, routing, &self.cause);
                started.intent = self.intent.take();
                run.recorder.record_small(Some(&id), Event::SessionStarted(Box::new(started)));
                id
            }
        };

        let started = run.state().sessions[&id].started.clone();
        // The session may have begun under another plan.
        if let Some(route) =
            started.routing.all().find(|route| !run.plan.models.contains_key(&route.model))
        {
            let message = format!("session {id} runs on `{}`, which the plan lacks", route.model);
            return Err(FailureKind::Unsupported.because(message));
        }
        if !run.activity.enter(&id, cancel) {
            return Err(FailureKind::Unsupported.because(format!("session {id} is still at work")));
        }
        self.authority.keep_only(&started.tools);
        keep_to_tool_limit(run, &mut self.authority, &started.routing);
        Ok(id)
    }

    /// Gives the session its input, unless it has it already.
    async fn assign(&mut self, run: &Run<'_>, id: &SessionId) {
        // If the session has had other work since, it is given this input again, so that its answer
        // to the other work is not taken for the answer to this.
        let needs_input = {
            let state = run.state();
            let session = &state.sessions[id];
            let can_move_on = session.uncertain_call().is_none() || run.activity.may_retry(id);
            !state.assigned.contains_key(&self.cause)
                || (session.cause != self.cause && can_move_on)
        };
        if needs_input {
            let (cause, input) = (self.cause.clone(), std::mem::take(&mut self.input));
            run.recorder.record(Some(id), Event::Assigned { cause, input }).await;
        }
    }
}

fn next_id(run: &Run<'_>, cause: &Cause) -> Result<SessionId, Failure> {
    let (count, max) = (run.state().sessions.len(), run.settings.budget.max_sessions);
    if count as u64 >= max {
        let failure =
            FailureKind::Budget.because(format!("the session budget is spent: {max} have started"));
        return Err(run
            .activity
            .halt(failure.advising(Advice::RaiseLimit { limit: Limit::Sessions })));
    }
    if *cause == Cause::Prompt {
        return Ok(PRIMARY.into());
    }
    let children = count - usize::from(run.state().primary().is_some());
    let mut number = children + 1;
    // A journal that was edited may have given the usual number away.
    while run.state().sessions.contains_key(format!("s{number}").as_str()) {
        number += 1;
    }
    Ok(format!("s{number}").into())
}

/// What a new session of this agent begins with.
pub(crate) fn describe(
    run: &Run<'_>,
    authority: &Authority<'_>,
    routing: &Routing,
    cause: &Cause,
) -> SessionStarted {
    let mut started = SessionStarted {
        agent: authority.name.clone(),
        cause: cause.clone(),
        intent: None,
        routing: routing.clone(),
        tools: Vec::new(),
        skills: authority.agent.required_skills.clone(),
        server_instructions: Vec::new(),
    };
    if *cause == Cause::Prompt {
        for skill in &run.state().started.skills {
            if !started.skills.contains(skill) {
                started.skills.push(skill.clone());
            }
        }
    }
    if run.model(&routing.route).tool_call {
        started.tools = authority.identities();
        for server in BTreeSet::from_iter(authority.mcp.iter().map(|tool| &tool.server)) {
            if let Some(text) = run.tools.servers.instructions(server) {
                let text = &text[..text.floor_char_boundary(MAX_SERVER_INSTRUCTIONS_BYTES)];
                started.server_instructions.push(PromptPart::new(server.as_str(), text));
            }
        }
    }
    started
}

/// An API refuses the whole request if it offers too many tools, so the last MCP tools are dropped.
fn keep_to_tool_limit(run: &Run<'_>, authority: &mut Authority<'_>, routing: &Routing) {
    let Some(max) = routing.all().filter_map(|route| run.model(route).dialect.max_tools).min()
    else {
        return;
    };
    let room = max.saturating_sub(authority.tools.len());
    if let Some(first) = authority.mcp.get(room) {
        let (agent, count) = (&authority.name, authority.mcp.len() - room);
        run.recorder.warn(Warning {
            message: format!(
                "`{agent}` has more tools than the {max} that its model's API takes, so {count} MCP \
                 tools are left out, from `{}` on",
                first.id
            ),
            advice: Some("narrow the agent's `tools`".into()),
        });
        authority.mcp.truncate(room);
    }
}

async fn work_within(
    session: Session<'_>,
    timeout: Option<Duration>,
    delegation: &'static dyn Delegation,
) -> Outcome {
    let out_of_time = async {
        let Some(limit) = timeout else { return std::future::pending().await };
        session.stopwatch.run_out(limit).await
    };
    let ended = session.cancel.when(out_of_time, Box::pin(agent::work(&session, delegation))).await;
    session.run.activity.stop_reading(&session.id);
    session.stopwatch.stop();
    for line in session.background.running() {
        let id = &session.id;
        session.run.recorder.warn(format!("`{line}` is killed, since the work of {id} has ended"));
    }
    let failure = match ended {
        Ok(output) => return Outcome::completed(output),
        Err(failure) => failure,
    };
    // Nobody is left to read the reports of its jobs. A halted run lets them end by themselves.
    if session.run.check_not_halted().is_ok() {
        session.cancel.cancel(FailureKind::Cancelled.because("its parent failed"));
    }
    let Some(uncertain) = agent::uncertainty(&session) else { return failure.into() };
    let message = format!("{failure}; {uncertain}");
    if failure == by_a_person() {
        // A person who cancels a session chooses to go on without its uncertain call, so the parent
        // must not fail over that call.
        skip_uncertain_call(session.run, &session.id);
        return failure.kind.because(message).into();
    }
    if failure.kind == FailureKind::Interrupted {
        session.run.activity.note_interrupted(&session.id);
    }
    if uncertain == failure || failure.kind.status() == Status::Cancelled {
        return uncertain.into();
    }
    Failure { kind: failure.kind, message, ..uncertain }.into()
}

/// Tells the model that the effect of the session's uncertain call is unknown, if it has one.
pub(crate) fn skip_uncertain_call(run: &Run<'_>, id: &SessionId) {
    let uncertain = run.state().sessions[id].uncertain_call();
    if let Some((call, _)) = uncertain {
        let result = ToolResult::error(run.sentences().call_uncertain.as_str());
        run.recorder.record_small(Some(id), Event::ToolFinished { call, result });
    }
}

/// The failure when `agent` has no route under the model `parent`. The compiler freezes one for
/// every model that can be inherited, so only a plan that was edited gets here.
pub(crate) fn no_inherited_route(agent: &str, parent: &ModelId) -> Failure {
    FailureKind::Unsupported
        .because(format!("the plan has no route for `{agent}` under `{parent}`"))
}
