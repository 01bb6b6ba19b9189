//! The one agent loop. Primary turns, tasks, workflow nodes and council seats all run through it.
//!
//! The loop keeps no history of its own: each step is decided from the state that its events have
//! built, so a resumed session is simply one whose state was built by an earlier process.

mod answer;
mod clock;
mod context;
mod jobs;
mod prompt;
mod request;

use std::cell::Ref;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{self, LocalBoxFuture};
use serde_json::Value;
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::plan::{Model, PromptPart, Routing};
use zuno_schema::{ModelId, SessionId, SkillName};

pub(crate) use self::answer::{output_instruction, unfenced};
use self::clock::Clock;
use self::jobs::Jobs;
pub use self::prompt::system_prompt;
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::gate::Gate;
use crate::provider::ToolSpec;
use crate::run::{Run, Slot};
use crate::state::{Message, SessionState};
use crate::tools;

pub(crate) const PRIMARY: &str = "main";

/// The same calls with the same results, this many times in a row, fail the session.
const MOST_REPEATS: usize = 5;

pub(crate) struct Assignment<'a> {
    pub cause: Cause,
    pub worker: Worker,
    pub authority: Authority<'a>,
    pub input: Input,
    /// The JSON Schema that the answer must match.
    pub output: Option<&'a Object>,
    pub timeout: Option<Duration>,
    pub intent: Option<String>,
}

pub(crate) enum Worker {
    New(Routing),
    Existing(SessionId),
}

/// What a child takes from whoever starts it.
#[derive(Clone)]
pub(crate) struct Parent<'a> {
    pub authority: Authority<'a>,
    pub model: ModelId,
    /// Absent under `--workflow` and `--council`, where no model made a call.
    pub caller: Option<Caller>,
    pub cancel: Cancel,
}

pub(crate) struct Session<'a> {
    pub run: &'a Run,
    pub id: SessionId,
    pub authority: Authority<'a>,
    pub gate: Gate,
    pub cancel: Cancel,
    pub slot: Slot<'a>,
    pub jobs: Jobs<'a>,
    system: Vec<PromptPart>,
    tools: Vec<ToolSpec>,
    output: Option<&'a Object>,
    pub clock: Clock,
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
    pub(crate) async fn delegate(self, run: &'a Run, cancel: &Cancel) -> Outcome {
        match run.admit(cancel).await {
            Ok(slot) => self.carry_out(run, cancel.clone(), slot).await,
            Err(failure) => failure.into(),
        }
    }

    /// Work that is already complete is not done again, and work that was begun goes on.
    pub(crate) fn carry_out(
        mut self,
        run: &'a Run,
        cancel: Cancel,
        slot: Slot<'a>,
    ) -> LocalBoxFuture<'a, Outcome> {
        async move {
            let earlier = run.state().work.get(&self.cause).and_then(|work| work.outcome.clone());
            if let Some(outcome) = earlier.filter(Outcome::is_completed) {
                return outcome;
            }
            let opened = match cancel.guard(self.authority.refresh(run)).await {
                Ok(()) => self.open(run),
                Err(failure) => Err(failure),
            };
            let id = match opened {
                Ok(id) => id,
                Err(failure) => return failure.into(),
            };
            let (jobs, background) = Jobs::new(&run.state(), &id);
            let timeout = self.timeout;
            let session = Session::new(run, id.clone(), self, cancel.child(), slot, jobs);
            let (outcome, ()) = future::join(session.work_within(timeout), background).await;
            run.busy.borrow_mut().remove(&id);
            run.emit(Some(&id), Event::SessionFinished(outcome.clone()));
            // The recorded outcome is the one without credentials.
            run.state().sessions[&id].outcome.clone().unwrap_or(outcome)
        }
        .boxed_local()
    }

    /// Finds or starts the session, and gives it the input unless it has it already.
    fn open(&mut self, run: &Run) -> Result<SessionId, Failure> {
        run.proceed()?;
        let begun = run.state().session_for(&self.cause).map(|(id, _)| id.clone());
        let id = match (begun, &self.worker) {
            (Some(id), _) => id,
            (None, Worker::Existing(id)) => id.clone(),
            (None, Worker::New(routing)) => self.start(run, routing)?,
        };
        if !run.busy.borrow_mut().insert(id.clone()) {
            return Err(FailureKind::Unsupported.because(format!("session {id} is still at work")));
        }
        self.authority.keep_only(&run.state().sessions[&id].started.tools);
        // A session that was given other work in between is set its task again, so that the reply to
        // that is not taken for the answer to this.
        let is_diverted = {
            let session = &run.state().sessions[&id];
            session.cause != self.cause
                && (session.uncertain_call().is_none() || run.retries.contains(&id))
        };
        if is_diverted || !run.state().work.contains_key(&self.cause) {
            let input = std::mem::take(&mut self.input);
            run.emit(Some(&id), Event::Assigned { cause: self.cause.clone(), input });
        }
        Ok(id)
    }

    fn start(&self, run: &Run, routing: &Routing) -> Result<SessionId, Failure> {
        let (count, most) = (run.state().sessions.len(), run.settings.budget.max_sessions);
        if count as u64 >= most {
            let message = format!(
                "the session budget is spent: {most} have started; resume with a higher `--max-sessions`"
            );
            return Err(run.halt(FailureKind::Budget.because(message)));
        }
        let mut skills: Vec<SkillName> = self.authority.agent.required_skills.clone();
        let id = if self.cause == Cause::Prompt {
            skills.extend(
                run.state()
                    .started
                    .skills
                    .iter()
                    .filter(|it| !skills.contains(it))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
            PRIMARY.into()
        } else {
            SessionId::from(format!(
                "s{}",
                count + usize::from(!run.state().sessions.contains_key(PRIMARY))
            ))
        };
        let started = SessionStarted {
            agent: self.authority.name.clone(),
            cause: self.cause.clone(),
            intent: self.intent.clone(),
            routing: routing.clone(),
            tools: if run.model(&routing.route).tool_call {
                self.authority.identities()
            } else {
                Vec::new()
            },
            skills,
        };
        run.emit(Some(&id), Event::SessionStarted(Box::new(started)));
        Ok(id)
    }
}

/// What a session has to do next.
enum Step {
    RunCalls,
    Ask,
    Conclude(String),
}

impl<'a> Session<'a> {
    fn new(
        run: &'a Run,
        id: SessionId,
        work: Assignment<'a>,
        cancel: Cancel,
        slot: Slot<'a>,
        jobs: Jobs<'a>,
    ) -> Self {
        let Assignment { authority, output, .. } = work;
        let system = system_prompt(&run.plan, &run.state().sessions[&id].started);
        Self {
            gate: Gate::new(run, &authority),
            tools: tools::offered(run, &authority),
            clock: Clock::default(),
            run,
            id,
            authority,
            cancel,
            slot,
            jobs,
            system,
            output,
        }
    }

    pub(crate) fn state(&self) -> Ref<'a, SessionState> {
        Ref::map(self.run.state(), |state| &state.sessions[&self.id])
    }

    pub(crate) fn emit(&self, event: Event) {
        self.run.emit(Some(&self.id), event);
    }

    pub(crate) fn model(&self) -> &'a Model {
        self.run.model(self.state().route())
    }

    pub(crate) fn as_parent(&self, call: CallNumber) -> Parent<'a> {
        Parent {
            authority: self.authority.clone(),
            model: self.state().route().model.clone(),
            caller: Some(Caller { session: self.id.clone(), call }),
            cancel: self.cancel.clone(),
        }
    }

    async fn work_within(self, timeout: Option<Duration>) -> Outcome {
        let failure = match self.cancel.on(self.clock.expiry(timeout), self.work()).await {
            Ok(output) => return Outcome::completed(output),
            Err(failure) => failure,
        };
        // Nobody is left to read the reports of its jobs.
        if self.run.proceed().is_ok() {
            self.cancel.cancel(FailureKind::Cancelled.because("its parent failed"));
        }
        match self.uncertainty() {
            Some(uncertain) if failure.kind.status() == Status::Cancelled => uncertain.into(),
            Some(uncertain) if failure.kind != FailureKind::Uncertain => {
                failure.kind.because(format!("{failure}; {uncertain}")).into()
            }
            _ => failure.into(),
        }
    }

    async fn work(&self) -> Result<Value, Failure> {
        if let Some(uncertain) = self.uncertainty().filter(|_| !self.run.retries.contains(&self.id))
        {
            return Err(uncertain);
        }
        loop {
            self.cancel.check()?;
            match self.next_step() {
                Step::RunCalls => tools::run_pending(self).await?,
                Step::Ask => {
                    self.refuse_repetition()?;
                    self.deliver_reports();
                    self.close_at_step_limit();
                    self.take_turn().await?;
                }
                Step::Conclude(text) => {
                    if !self.await_report().await?
                        && let Some(output) = self.accept(text)?
                    {
                        return Ok(output);
                    }
                }
            }
        }
    }

    fn next_step(&self) -> Step {
        let state = self.state();
        match state.history.last() {
            // A model may call a tool although it was offered none; its text is then all there is.
            Some(Message::Assistant(_)) if state.closing.is_some() => {
                Step::Conclude(state.answer())
            }
            _ if !state.pending.is_empty() => Step::RunCalls,
            Some(Message::Assistant(turn)) if !turn.paused => Step::Conclude(state.answer()),
            _ => Step::Ask,
        }
    }

    fn uncertainty(&self) -> Option<Failure> {
        let state = self.state();
        let (_, call) = state.uncertain_call()?;
        let name = match &state.cause {
            Cause::Node { caller: None, node, .. } => node.as_str(),
            _ => self.id.as_str(),
        };
        Some(FailureKind::Uncertain.because(format!(
            "the call `{call}` began, and whether it took effect is unknown; check, then resume with \
             `--retry {name}` to make it again, or `--skip {name}` to go on without"
        )))
    }

    fn refuse_repetition(&self) -> Result<(), Failure> {
        let state = self.state();
        match state.history.last() {
            Some(Message::Results(results)) if state.repeats >= MOST_REPEATS => {
                let names: Vec<_> = results.iter().map(|(call, _)| call.name.as_str()).collect();
                Err(FailureKind::Repetition.because(format!(
                    "the model repeated the same `{}` call with the same result {MOST_REPEATS} times in a row; \
                     reword the prompt, or use a stronger model",
                    names.join("`, `")
                )))
            }
            _ => Ok(()),
        }
    }

    fn close_at_step_limit(&self) {
        let limit = self.authority.agent.steps.get();
        if self.state().steps >= limit && self.state().closing.is_none() {
            let (agent, id) = (&self.authority.name, &self.id);
            self.run.warn(format!("`{agent}` ({id}) reached its step limit of {limit}, so its answer may be incomplete"));
            let text = "You have reached the step limit, and can call no more tools. \
                        Give your final answer now, and say what is unfinished.";
            self.emit(Event::Noted {
                note: Note::StepLimit,
                input: Input::new("step limit", text),
            });
        }
    }
}

/// The compiler freezes a route for every model that can be inherited, so this takes a plan that
/// it did not write.
pub(crate) fn no_inherited_route(agent: &str, parent: &ModelId) -> Failure {
    FailureKind::Unsupported
        .because(format!("the plan has no route for `{agent}` under `{parent}`"))
}
