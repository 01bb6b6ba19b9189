//! One tool call on its way through the gate.

use std::path::PathBuf;

use zuno_schema::event::{CallNumber, Denial, Event, Failure};
use zuno_schema::permission::Action;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use super::arguments::{self, Arguments};
use super::output::{Cap, abridge};
use crate::files;
use crate::gate::{Access, Objection};
use crate::session::Session;
use zuno_providers::mask::WITHHELD;

#[derive(Clone, Copy)]
pub(super) struct Call<'c, 'a> {
    pub session: &'c Session<'a>,
    pub number: CallNumber,
    pub name: &'c str,
    pub arguments: &'c str,
}

/// Why a call has no result of its own.
pub(super) enum Stop {
    /// The model is told this, and can act on it.
    Rejected(String),
    /// The session cannot go on.
    CutShort(Failure),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Rejected(message)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::CutShort(failure)
    }
}

/// Whether making a call twice could differ from making it once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    None,
    Changes,
}

impl Call<'_, '_> {
    pub(super) fn parse<T: Arguments>(&self) -> Result<T, String> {
        arguments::parse(self.arguments)
    }

    pub(super) fn cap(&self) -> Cap {
        Cap::new(&self.session.run.plan.limits, self.session.model())
    }

    pub(super) fn path(
        &self,
        permission: &str,
        written: &str,
    ) -> Result<(PathBuf, Vec<Access>), String> {
        let Session { gate, run, .. } = self.session;
        let (path, mut accesses) =
            gate.path(permission, run.environment.expand_home(written).as_ref())?;
        if run.sandbox.is_scratch(&path) {
            accesses.retain(|access| access.permission != EXTERNAL_DIRECTORY);
        }
        Ok((path, accesses))
    }

    /// Passes the gate, and journals the start. Only then may the call do anything.
    pub(super) async fn begin(
        &self,
        subject: &str,
        accesses: &[Access],
        effect: Effect,
    ) -> Result<(), Stop> {
        let side_effect = effect == Effect::Changes;
        // Writing back what was read would replace the credential, and lose it.
        if side_effect && self.arguments.contains(WITHHELD) {
            return Err(format!(
                "`{WITHHELD}` stands for text that you cannot see. Leave that text as it is."
            )
            .into());
        }
        self.permit(subject, accesses, effect).await?;
        let (call, tool, subject) = (self.number, self.name.to_owned(), abridge(subject));
        self.session.cancel.check().and(self.session.run.proceed())?;
        self.session.emit(Event::ToolStarted { call, tool, subject, side_effect });
        Ok(self.session.run.proceed()?)
    }

    pub(super) async fn permit(
        &self,
        subject: &str,
        accesses: &[Access],
        effect: Effect,
    ) -> Result<(), Stop> {
        let session = self.session;
        let side_effect = (effect == Effect::Changes).then_some(subject);
        let Some(Objection { action, resource, reason }) =
            session.gate.judge(accesses, side_effect)
        else {
            return Ok(());
        };
        if action == Action::Deny {
            return Err(self.deny(resource, reason));
        }
        let who = session
            .state()
            .cause
            .node()
            .map_or_else(|| session.id.to_string(), ToString::to_string);
        let is_edit = self.name.parse().is_ok_and(Tool::changes_files);
        let change =
            if is_edit { format!(" with {}", abridge(self.arguments)) } else { String::new() };
        let question = format!(
            "Allow `{}` ({who}) to call `{} {subject}`{change}? This is asked by {reason}.",
            session.authority.name, self.name
        );
        let refusal = match session.run.host.ask(question) {
            None => "and there is nobody to ask (`--yes` grants it)",
            Some(answer) => match session.clock.pause_for(session.cancel.guard(answer)).await? {
                true => return Ok(()),
                false => "which was refused",
            },
        };
        Err(self.refuse(resource, format!("{reason} needs approval, {refusal}"), action))
    }

    pub(super) fn deny(&self, resource: String, reason: String) -> Stop {
        self.refuse(resource, reason, Action::Deny)
    }

    fn refuse(&self, resource: String, reason: String, action: Action) -> Stop {
        let (resource, asked) = (abridge(&resource), action == Action::Ask);
        let message = format!("Permission denied for `{resource}`: {reason}.");
        let (agent, tool) = (self.session.authority.name.clone(), self.name.to_owned());
        self.session.emit(Event::PermissionDenied(Denial {
            agent,
            tool,
            resource,
            reason,
            asked,
            advice: None,
        }));
        Stop::Rejected(message)
    }

    /// Runs file work off the run's thread.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, Stop> {
        let done = self.session.cancel.guard(files::patiently(work)).await?;
        Ok(done.map_err(|error| format!("The tool failed: {error}."))??)
    }
}
