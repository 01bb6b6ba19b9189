//! One session: its conversation, and the requests in both directions that wait for a response.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use zuno_executor::{Ask, Update};
use zuno_schema::event::{Event, FailureKind, Note, Outcome, Record};

use super::content::{self, Block};
use super::feed::{Age, Feed};
use super::rpc::{self, Error};
use super::{asks, calls, options};
use crate::advice;
use crate::asking::Asking;
use crate::conversation::{Conversation, Notice, Opening, Reply, Request, Selector, Team, Ticket};
use crate::exit::CommandError;

/// The request that opened a session. It is answered once the history has been shown.
pub(super) struct Opened {
    pub id: Value,
    pub replays: bool,
}

/// A `session/prompt` that has no response yet.
struct Prompt {
    id: Value,
    /// Present until the conversation has taken the message.
    ticket: Option<Ticket>,
    /// How its work ended, once it has.
    outcome: Option<Outcome>,
    is_cancelled: bool,
    reached_step_limit: bool,
}

pub(super) struct Session {
    conversation: Conversation,
    team: Arc<Team>,
    feed: Feed,
    opened: Option<Opened>,
    prompt: Option<Prompt>,
    /// The requests that set a selector, each with its ticket.
    selections: Vec<(Ticket, Value)>,
    /// By the ids of our requests to the client.
    asks: HashMap<String, Box<Ask>>,
    asks_sent: u64,
    /// Held until the next prompt, since clients show no message of the agent's outside one.
    warnings: Vec<String>,
}

impl Session {
    pub(super) fn open(
        opening: Opening,
        opened: Opened,
        notify: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self, CommandError> {
        let mut feed = Feed::new(opening.setup.run.clone(), opening.setup.workspace.clone());
        feed.is_silent = !opened.replays;
        Ok(Self {
            team: Arc::new(opening.team.clone()),
            conversation: Conversation::open(opening, notify)?,
            feed,
            opened: Some(opened),
            prompt: None,
            selections: Vec::new(),
            asks: HashMap::new(),
            asks_sent: 0,
            warnings: Vec::new(),
        })
    }

    pub(super) fn prompt(&mut self, id: &Value, blocks: Vec<Block>) -> Result<(), Error> {
        if self.prompt.is_some() {
            return Err(Error::failed(
                "the session is at work; cancel that prompt, or wait for its end",
            ));
        }
        let message = content::message(blocks, &self.feed.workspace)?;
        for warning in self.warnings.drain(..) {
            self.feed.say(&format!("Warning: {warning}"));
        }
        let ticket = Some(self.conversation.request(Request::Say(message)));
        self.prompt = Some(Prompt {
            id: id.clone(),
            ticket,
            outcome: None,
            is_cancelled: false,
            reached_step_limit: false,
        });
        Ok(())
    }

    pub(super) fn select(&mut self, id: &Value, selector: Selector, value: String) {
        self.selections
            .push((self.conversation.request(Request::Select(selector, value)), id.clone()));
    }

    pub(super) fn cancel(&mut self) {
        if let Some(prompt) = &mut self.prompt {
            prompt.is_cancelled = true;
            self.conversation.request(Request::Cancel);
        }
    }

    pub(super) fn close(&mut self) {
        self.cancel();
        self.conversation.request(Request::Close);
    }

    /// Takes the client's response to request `id`, if that is one of this session's.
    pub(super) fn take_response(&mut self, id: &str, result: &Value) {
        let Some(ask) = self.asks.remove(id) else { return };
        match asks::answer(&ask, result) {
            Some(answer) => _ = self.conversation.request(Request::Answer(ask.id, answer)),
            None => self.cancel(),
        }
    }

    pub(super) fn take_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Update(Update::History(records)) => {
                for record in &records {
                    self.feed.take_record(record, Age::Replayed, &self.team.plan);
                }
            }
            Notice::Update(Update::Record(record)) => self.take_record(&record),
            Notice::Update(Update::Delta(delta)) => self.feed.take_delta(&delta),
            Notice::Update(Update::Ask(ask)) => self.put(Asking::new(ask)),
            Notice::Update(Update::AskWithdrawn(id)) => self.asks.retain(|_, ask| ask.id != id),
            Notice::Update(_) => {}
            Notice::Team { team, .. } => self.take_team(team),
            Notice::Warning(warning) if self.prompt.is_none() => self.warnings.push(warning),
            Notice::Warning(warning) => self.feed.say(&format!("Warning: {warning}")),
            Notice::Replied(ticket, reply) => self.take_reply(ticket, reply),
            Notice::Closed => self.end_prompt(Err(Error::failed("the session has ended"))),
        }
    }

    fn take_team(&mut self, team: Arc<Team>) {
        let before = std::mem::replace(&mut self.team, team);
        if let Some(Opened { id, .. }) = self.opened.take() {
            let mut result = options::of_session(&self.team);
            result["sessionId"] = json!(self.feed.run);
            rpc::respond(&id, Ok(result));
            self.feed.is_silent = false;
        } else {
            let options = options::config_options(&self.team);
            self.feed
                .send(json!({ "sessionUpdate": "config_option_update", "configOptions": options }));
            if before.agent != self.team.agent {
                self.feed.send(json!({ "sessionUpdate": "current_mode_update", "currentModeId": self.team.agent }));
            }
        }
        self.feed.send(options::available_commands(&self.team));
    }

    /// Sends an ask to the client as a request.
    fn put(&mut self, asking: Asking) {
        self.asks_sent += 1;
        let id = format!("{}/{}", self.feed.run, self.asks_sent);
        let (method, mut params) = asks::request(&asking, self.feed.state.as_ref(), self.asks_sent);
        params["sessionId"] = json!(self.feed.run);
        rpc::send(json!({ "id": id, "method": method, "params": params }));
        self.asks.insert(id, asking.ask);
    }

    fn take_record(&mut self, record: &Arc<Record>) {
        self.feed.take_record(record, Age::New, &self.team.plan);
        let Some(prompt) = &mut self.prompt else { return };
        let primary = self.feed.state.as_ref().and_then(|state| state.primary());
        match &record.event {
            Event::Noted { note: Note::StepLimit, .. }
                if record.session.as_ref() == primary.map(|(id, _)| id) =>
            {
                prompt.reached_step_limit = true;
            }
            Event::RunFinished(finished) => {
                prompt.outcome = Some(finished.outcome.clone());
                self.end_prompt_if_done();
            }
            _ => {}
        }
    }

    fn take_reply(&mut self, ticket: Ticket, reply: Result<Reply, CommandError>) {
        if let Some((_, id)) = self.selections.extract_if(.., |(own, _)| *own == ticket).next() {
            let options =
                reply.map(|_| json!({ "configOptions": options::config_options(&self.team) }));
            return rpc::respond(
                &id,
                options.map_err(|error| Error::invalid_params(error.with_help())),
            );
        }
        let Some(prompt) = self.prompt.as_mut().filter(|prompt| prompt.ticket == Some(ticket))
        else {
            return;
        };
        prompt.ticket = None;
        match reply {
            Ok(Reply::Sent) => return self.end_prompt_if_done(),
            Ok(Reply::Done(text)) => self.feed.say(text.as_deref().unwrap_or("Done.")),
            Ok(Reply::Patch(patch)) => self.feed.say(&calls::fenced(&patch, "diff")),
            Err(error) => return self.end_prompt(Err(error.into())),
        }
        self.end_prompt(Ok("end_turn"));
    }

    fn end_prompt_if_done(&mut self) {
        let Some(Prompt { ticket: None, outcome: Some(outcome), reached_step_limit, .. }) =
            &self.prompt
        else {
            return;
        };
        let reason = match outcome.error.as_ref().map(|error| (error.kind, error)) {
            None if *reached_step_limit => Ok("max_turn_requests"),
            None => Ok("end_turn"),
            Some((FailureKind::Truncated, _)) => Ok("max_tokens"),
            Some((FailureKind::Refused, _)) => Ok("refusal"),
            Some((_, error)) => Err(Error::failed(advice::in_failure(error).message)),
        };
        self.end_prompt(reason);
    }

    /// The protocol wants `cancelled` after a cancel, whatever the cancel has caused.
    fn end_prompt(&mut self, reason: Result<&str, Error>) {
        if let Some(Prompt { id, is_cancelled, .. }) = self.prompt.take() {
            let reason = if is_cancelled { Ok("cancelled") } else { reason };
            rpc::respond(&id, reason.map(|reason| json!({ "stopReason": reason })));
        }
    }
}
