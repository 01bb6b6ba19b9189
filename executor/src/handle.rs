//! A front end's one connection to a run.

use std::io;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;
use zuno_schema::event::{Input, InputMode};
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, SessionId};

use crate::ask::{Answer, Answered, AskId};
use crate::link::{Command, ForInbox, InputError, Link, Reply};
use crate::refusal::Refusal;
use crate::state::RunState;
use crate::update::Update;

/// A run in progress. It is `Send` and `Sync`, and its futures work on any async runtime.
///
/// Input is in the journal, and synced, before its method returns `Ok`. Dropping the handle
/// interrupts the run.
pub struct Handle {
    link: Arc<Link>,
    commands: mpsc::UnboundedSender<Command>,
    result: oneshot::Receiver<Result<RunState, Refusal>>,
    _interrupt: DropGuard,
}

impl Handle {
    pub(crate) fn new(
        link: Arc<Link>,
        commands: mpsc::UnboundedSender<Command>,
        result: oneshot::Receiver<Result<RunState, Refusal>>,
    ) -> Self {
        Self { _interrupt: link.interrupt.clone().drop_guard(), link, commands, result }
    }

    /// Waits for the next update, or returns `None` once the run has ended. The run never waits
    /// for this to be called. Dropping the future loses nothing.
    pub async fn next(&self) -> Option<Update> {
        self.link.outbox.next().await
    }

    /// Gives a session more work, which it begins once its present work has ended. `None` means
    /// the primary agent's session.
    pub async fn prompt(
        &self,
        session: Option<&SessionId>,
        input: impl Into<Input>,
    ) -> Result<(), InputError> {
        let message =
            ForInbox { session: session.cloned(), mode: InputMode::Prompt, input: input.into() };
        self.command(|reply| Command::Send(message, reply)).await
    }

    /// Adds to the work that a session is doing. The text is in its next request, and it does not
    /// complete before it has made one.
    pub async fn steer(
        &self,
        session: &SessionId,
        input: impl Into<Input>,
    ) -> Result<(), InputError> {
        let message = ForInbox {
            session: Some(session.clone()),
            mode: InputMode::Steer,
            input: input.into(),
        };
        self.command(|reply| Command::Send(message, reply)).await
    }

    /// Answers an [`Update::Ask`].
    pub async fn answer(&self, ask: AskId, answer: Answer) -> Result<(), InputError> {
        let (receipt, received) = oneshot::channel();
        let waiting = self.link.asks.close(ask).ok_or(InputError::AskClosed)?;
        // If the work has gone, the receipt is dropped with the answer.
        let _ = waiting.send(Answered { answer, receipt });
        received.await.map_err(|_| InputError::AskClosed)
    }

    /// Stops all work in good order. A run that is kept open, and has begun, then waits for the next prompt.
    pub fn cancel(&self) {
        self.link.stop().cancel();
    }

    /// Stops one session and its children. Its parent is told, and goes on.
    pub async fn cancel_session(&self, session: &SessionId) -> Result<(), InputError> {
        self.command(|reply| Command::CancelSession(session.clone(), reply)).await
    }

    /// Moves a run that is kept open, and waits for a prompt, to another plan and perhaps another
    /// primary agent. The primary session keeps its history, and no limit is raised.
    pub async fn change_plan(
        &self,
        plan: Sealed,
        agent: Option<AgentName>,
    ) -> Result<(), InputError> {
        self.command(|reply| Command::ChangePlan(plan, agent, reply)).await
    }

    /// Has a run that waits for a prompt replace its primary session's history with a summary.
    /// That is a piece of work like any other, and this returns once it has begun.
    pub async fn compact(&self) -> Result<(), InputError> {
        self.command(Command::Compact).await
    }

    /// Has a run that waits for a prompt drop the messages that a cancel or a failure left unread.
    /// They would otherwise be read before the next one.
    pub async fn withdraw(&self) -> Result<(), InputError> {
        self.command(Command::Withdraw).await
    }

    /// Lets a run that is kept open end, once it has nothing left to do.
    pub fn close(&self) {
        let _ = self.commands.send(Command::Close);
    }

    /// Closes the run, and waits for its last state, in which `finished` is set. Fails if the run
    /// was refused before it began. From here on, asks are refused, since nobody can answer them.
    pub async fn finish(self) -> Result<RunState, Refusal> {
        self.close();
        self.link.asks.abandon();
        let lost = |_| Refusal::Thread(io::Error::other("it ended without a result"));
        self.result.await.map_err(lost)?
    }

    async fn command(&self, make: impl FnOnce(Reply) -> Command) -> Result<(), InputError> {
        let (reply, replied) = oneshot::channel();
        // If the run has ended, the reply is dropped with the command.
        let _ = self.commands.send(make(reply));
        replied.await.unwrap_or(Err(InputError::Ended))
    }
}
