//! Serves a conversation's requests in order, and decides when a message or a switch has to wait.

use std::collections::{BTreeSet, VecDeque};
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use zuno_executor::state::{PRIMARY, SessionState};
use zuno_executor::{Handle, InputError, new_run_id};
use zuno_schema::event::Input;
use zuno_schema::plan::PromptPart;
use zuno_schema::{ModelId, SessionId};

use super::changes;
use super::link::{Link, waits_for_jobs};
use super::message::Message;
use super::protocol::{Notice, Reply, Request, Ticket};
use super::slash::{self, Meaning};
use super::team::{Selector, Team};
use crate::exit::CommandError;
use crate::view;

pub(super) struct Worker {
    link: Link,
    /// The team that a person has chosen for the next turn.
    team: Arc<Team>,
    /// The team that the run uses now. It catches up with `team` between turns.
    in_force: Arc<Team>,
    requests: UnboundedReceiver<(Ticket, Request)>,
    /// Requests that came while another was being served.
    deferred: VecDeque<(Ticket, Request)>,
    /// Messages that wait for the end of a turn, since it is stopping or is on another plan.
    held: VecDeque<(Ticket, Message)>,
    /// Whether the running turn has been cancelled, and is yet to end.
    is_stopping: bool,
    /// The files that `/undo` or `/redo` has changed. The next message tells the model of them.
    rewritten: BTreeSet<String>,
}

type Served = Result<Reply, CommandError>;

impl Worker {
    pub(super) fn new(
        link: Link,
        team: Team,
        in_force: Team,
        requests: UnboundedReceiver<(Ticket, Request)>,
    ) -> Self {
        Self {
            link,
            team: Arc::new(team),
            in_force: Arc::new(in_force),
            requests,
            deferred: VecDeque::new(),
            held: VecDeque::new(),
            is_stopping: false,
            rewritten: BTreeSet::new(),
        }
    }

    pub(super) async fn run(mut self) {
        self.announce_team();
        self.withdraw_unread().await;
        loop {
            let next = match self.deferred.pop_front() {
                Some(deferred) => Some(deferred),
                None => tokio::select! {
                    request = self.requests.recv() => request,
                    update = self.link.next() => {
                        let was_busy = self.link.is_busy;
                        match update {
                            Some(update) => self.link.take(update),
                            None => _ = self.link.release().await,
                        }
                        if was_busy && !self.link.is_busy {
                            self.between_turns().await;
                        }
                        continue;
                    }
                },
            };
            match next {
                None | Some((_, Request::Close)) => break,
                Some((ticket, request)) => self.serve(ticket, request).await,
            }
            self.between_turns().await;
        }
        self.cancel();
        let _ = self.link.release().await;
    }

    async fn serve(&mut self, ticket: Ticket, request: Request) {
        let done = |()| Reply::Done(None);
        let served = match request {
            Request::Say(message) => match self.say(ticket, message).await.transpose() {
                Some(served) => served,
                None => return,
            },
            Request::Tell(child, text) => self.tell(&child, text.into()).await,
            Request::Select(selector, value) => self.select(selector, &value).await,
            Request::Cycle(selector, by) => self.cycle(selector, by).await,
            Request::Answer(ask, answer) => {
                // It fails only if the ask was withdrawn meanwhile.
                let _ = self.call(async |handle| handle.answer(ask, answer).await).await;
                Ok(Reply::Done(None))
            }
            Request::CancelSession(id) => self
                .call(async |handle| handle.cancel_session(&id).await)
                .await
                .map(done)
                .map_err(Into::into),
            Request::Cancel | Request::Close => {
                self.cancel();
                Ok(Reply::Done(None))
            }
            Request::StartOver => self.start_over().await.map(done),
        };
        self.link.catch_up();
        (self.link.notify)(Notice::Replied(ticket, served));
    }

    /// Applies a switch that has waited, and sends the messages that have waited for it.
    async fn between_turns(&mut self) {
        self.link.catch_up();
        if !self.link.is_busy {
            self.is_stopping = false;
            self.withdraw_unread().await;
        }
        while !self.link.is_busy
            && let Some((ticket, message)) = self.held.pop_front()
        {
            self.serve(ticket, Request::Say(message)).await;
            // If it was held again, it goes back to the front, and the others wait behind it.
            if self.held.back().is_some_and(|(again, _)| *again == ticket) {
                return self.held.rotate_right(1);
            }
        }
        if !self.link.is_busy && self.link.handle().is_some() && !self.in_force.is_like(&self.team)
        {
            if let Err(error) = self.move_to(self.team.clone()).await {
                self.team = self.in_force.clone();
                (self.link.notify)(Notice::Warning(format!(
                    "the switch failed: {}",
                    error.message()
                )));
            }
            self.announce_team();
        }
    }

    /// What an interrupted turn left unread must not run before a person's next message.
    async fn withdraw_unread(&mut self) {
        let mut sessions = self.link.state.iter().flat_map(|state| state.sessions.values());
        if sessions.any(SessionState::has_input) {
            self.reopen();
            // After a turn that ended well, the run has taken its next prompt and is busy.
            let _ = self.call(async |handle| handle.withdraw().await).await;
            self.link.catch_up();
        }
    }

    fn cancel(&mut self) {
        self.is_stopping = self.link.is_busy;
        if let Some(handle) = self.link.handle() {
            handle.cancel();
        }
        for (ticket, _) in self.held.drain(..) {
            let error = CommandError::new("the message was not sent");
            (self.link.notify)(Notice::Replied(ticket, Err(error)));
        }
    }

    fn announce_team(&self) {
        let is_waiting = self.link.is_busy && !self.in_force.is_like(&self.team);
        (self.link.notify)(Notice::Team { team: self.team.clone(), is_waiting });
    }

    /// The models that the run's children use, which any new plan must keep.
    fn kept(&self) -> Vec<ModelId> {
        self.link.state.as_ref().map(|state| state.models_of_children()).unwrap_or_default()
    }

    /// Returns `None` if the message is held.
    async fn say(&mut self, ticket: Ticket, typed: Message) -> Result<Option<Reply>, CommandError> {
        let reply = match slash::read(&self.team, typed.clone())? {
            Meaning::Send(message, switches) => {
                let mut team = self.team.clone();
                for (selector, value) in switches {
                    team = Arc::new(team.select(selector, &value, &self.kept())?);
                }
                let sent = self.send(message, team).await?;
                if !sent {
                    self.held.push_back((ticket, typed));
                    return Ok(None);
                }
                Reply::Sent
            }
            Meaning::Select(selector, value) => self.select(selector, &value).await?,
            Meaning::Reload => {
                let team = self.team.reload(&self.kept())?;
                self.switch(team).await?
            }
            Meaning::List(choices) => Reply::Done(Some(format!(
                "The choices: {}.",
                view::list(choices.iter().map(|choice| &choice.name))
            ))),
            Meaning::Compact => {
                self.require_idle()?;
                self.move_to(self.team.clone()).await?;
                self.call(async |handle| handle.compact().await).await?;
                Reply::Sent
            }
            Meaning::Diff => changes::diff(&self.link)?,
            Meaning::Undo => self.undo(false).await?,
            Meaning::Redo => self.undo(true).await?,
        };
        Ok(Some(reply))
    }

    /// Returns false if the message has to wait for the end of the turn that is running.
    async fn send(&mut self, mut message: Message, team: Arc<Team>) -> Result<bool, CommandError> {
        if self.is_stopping && self.link.is_busy {
            return Ok(false);
        }
        let sentences = &team.plan.wording.sentences;
        if !self.rewritten.is_empty() {
            let text = sentences.files_rewritten.fill(&[("files", &view::list(&self.rewritten))]);
            message.additions.push(PromptPart::new("note of the undo", text));
        }
        let input = message.to_input(sentences, &self.link.setup.workspace)?;
        // An agent that has answered and only waits for its jobs is free to talk.
        let is_free = self.link.state.as_ref().is_some_and(|state| waits_for_jobs(state, PRIMARY));
        let may_join = if is_free {
            team.is_like(&self.in_force) && self.held.is_empty()
        } else {
            message.steers && team.is_like(&self.team)
        };
        if self.link.is_busy
            && may_join
            && self
                .call(async |handle| handle.steer(&PRIMARY.into(), input.clone()).await)
                .await
                .is_ok()
        {
            self.rewritten.clear();
            return Ok(true);
        }
        if self.link.is_busy
            && !(self.link.has_begun() && team.is_like(&self.in_force) && self.held.is_empty())
        {
            return Ok(false);
        }
        if !self.link.has_begun() {
            self.start(team, input).await?;
        } else if self.move_to(team).await? {
            self.call(async |handle| handle.prompt(None, input).await).await?;
        } else {
            return Ok(false);
        }
        self.rewritten.clear();
        Ok(true)
    }

    async fn start(&mut self, team: Arc<Team>, input: Input) -> Result<(), CommandError> {
        self.link.release().await?;
        self.link.start(&team, input);
        self.in_force = team;
        let first = self.call(async |handle| handle.next().await.ok_or(InputError::Ended)).await?;
        self.link.take(first);
        Ok(())
    }

    /// See "Interacting with an attached child" in the Zuno orchestration guide.
    async fn tell(&mut self, child: &SessionId, input: Input) -> Served {
        self.reopen();
        match self.call(async |handle| handle.steer(child, input.clone()).await).await {
            Err(InputError::NotAtWork(_)) => {
                self.call(async |handle| handle.prompt(Some(child), input).await).await?;
            }
            steered => steered?,
        }
        Ok(Reply::Sent)
    }

    async fn cycle(&mut self, selector: Selector, by: isize) -> Served {
        let value = self.team.neighbour(selector, by)?;
        self.select(selector, &value).await
    }

    async fn select(&mut self, selector: Selector, value: &str) -> Served {
        let team = self.team.select(selector, value, &self.kept())?;
        self.switch(team).await
    }

    /// Makes `team` that of the next turn. A run that is open and idle moves to it at once.
    async fn switch(&mut self, team: Team) -> Served {
        let team = Arc::new(team);
        if !self.link.is_busy && self.link.handle().is_some() {
            self.move_to(team.clone()).await?;
        }
        self.team = team;
        self.announce_team();
        Ok(Reply::Done(None))
    }

    fn reopen(&mut self) {
        if self.link.handle().is_none() {
            self.link.reopen(&self.in_force);
        }
    }

    /// Puts the run on `team`. Returns false if a turn is in the way.
    async fn move_to(&mut self, mut team: Arc<Team>) -> Result<bool, CommandError> {
        if self.in_force.is_like(&team) {
            self.reopen();
            return Ok(true);
        }
        // Children may have begun since the switch was compiled.
        if self.kept().iter().any(|model| !team.plan.models.contains_key(model)) {
            let is_chosen = Arc::ptr_eq(&team, &self.team);
            team = Arc::new(team.reload(&self.kept())?);
            if is_chosen {
                self.team = team.clone();
            }
        }
        if !team.secrets.keys().all(|name| self.in_force.secrets.contains_key(name)) {
            // A run takes its credentials when it is opened.
            self.link.release().await?;
            let mut both = Team::clone(&self.in_force);
            both.secrets = team.secrets.clone().into_iter().chain(both.secrets).collect();
            self.in_force = Arc::new(both);
        }
        self.reopen();
        let (plan, agent) = (team.plan.clone(), Some(team.agent.clone()));
        match self.call(async |handle| handle.change_plan(plan, agent).await).await {
            Err(InputError::Busy) => return Ok(false),
            changed => changed?,
        }
        self.in_force = team;
        if self.in_force.is_like(&self.team) {
            self.announce_team();
        }
        Ok(true)
    }

    fn require_idle(&self) -> Result<(), CommandError> {
        if self.link.is_busy {
            return Err(CommandError::new("a turn or a background job is running")
                .help("wait for its end, or stop it"));
        }
        if !self.link.has_begun() {
            return Err(CommandError::new("the conversation has not begun"));
        }
        Ok(())
    }

    async fn undo(&mut self, is_redo: bool) -> Served {
        self.require_idle()?;
        let undone = changes::undo(&mut self.link, &self.in_force, is_redo).await?;
        for warning in &undone.warnings {
            (self.link.notify)(Notice::Warning(warning.clone()));
        }
        self.rewritten.extend(undone.files.iter().map(|file| file.path.clone()));
        Ok(Reply::Done(Some(changes::describe(&undone))))
    }

    async fn start_over(&mut self) -> Result<(), CommandError> {
        if self.link.is_busy {
            self.require_idle()?;
        }
        self.link.release().await?;
        (self.link.state, self.link.setup.run) = (None, new_run_id(jiff::Timestamp::now()));
        self.rewritten.clear();
        Ok(())
    }

    /// Does `work` with the handle. Requests that come meanwhile are deferred, but a cancel also
    /// takes effect at once. If the run has ended, the error says why.
    async fn call<T>(
        &mut self,
        work: impl AsyncFnOnce(&Handle) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let handle = self.link.handle().ok_or(InputError::Ended)?;
        let done = {
            let mut work = pin!(work(&handle));
            loop {
                tokio::select! {
                    done = &mut work => break done,
                    Some((ticket, request)) = self.requests.recv() => {
                        if matches!(request, Request::Cancel | Request::Close) {
                            handle.cancel();
                        }
                        self.deferred.push_back((ticket, request));
                    }
                }
            }
        };
        drop(handle);
        if let Err(InputError::Ended) = done {
            self.link.release().await?;
        }
        done
    }
}
