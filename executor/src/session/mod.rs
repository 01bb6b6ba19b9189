//! The one agent loop. Primary turns, tasks, workflow nodes and council seats all run through it.
//!
//! The loop keeps no history of its own: each step is decided from the state that its events have
//! built, so a resumed session is simply one whose state was built by an earlier process.

mod answer;
mod assignment;
mod clock;
mod context;
mod jobs;
mod prompt;
mod request;

use std::cell::Ref;
use std::time::Duration;

use serde_json::Value;
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::plan::{Model, PromptPart};
use zuno_schema::{ModelId, SessionId};

pub(crate) use self::answer::{output_instruction, unfenced};
pub(crate) use self::assignment::{Assignment, Worker};
use self::clock::Clock;
use self::jobs::Jobs;
pub use self::prompt::system_prompt;
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::gate::Gate;
use crate::run::{Run, Slot};
use crate::state::{Message, SessionState};
use crate::tools;
use zuno_providers::ToolSpec;

pub(crate) const PRIMARY: &str = "main";

/// The same calls with the same results, this many times in a row, fail the session.
const MOST_REPEATS: usize = 5;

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
            Some(Message::Assistant(_)) if state.closing.is_some() => Step::Conclude(
                state.conversation.answer().iter().map(|turn| turn.text.as_str()).collect(),
            ),
            _ if !state.pending.is_empty() => Step::RunCalls,
            Some(Message::Assistant(turn)) if !turn.paused => Step::Conclude(
                state.conversation.answer().iter().map(|turn| turn.text.as_str()).collect(),
            ),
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
