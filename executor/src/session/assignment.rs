//! Gives work to a new or an existing session, once, however often the run is resumed.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{self, LocalBoxFuture};
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::plan::Routing;
use zuno_schema::{SessionId, SkillName};

use super::jobs::Jobs;
use super::{PRIMARY, Session};
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::run::{Run, Slot};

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
            let earlier =
                run.state().assigned.get(&self.cause).and_then(|work| work.outcome.clone());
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
        if is_diverted || !run.state().assigned.contains_key(&self.cause) {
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
            let mut asked_for = run.state().started.skills.clone();
            asked_for.retain(|skill| !skills.contains(skill));
            skills.extend(asked_for);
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
            server_instructions: Vec::new(),
        };
        run.emit(Some(&id), Event::SessionStarted(Box::new(started)));
        Ok(id)
    }
}
