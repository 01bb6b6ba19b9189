//! The client's state, and what keys and notices do to it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::KeyEvent;
use ratatui_textarea::CursorMove;
use zuno_executor::state::{PRIMARY, SessionState};
use zuno_executor::{Answer, Update};
use zuno_schema::SessionId;
use zuno_schema::event::{Cause, Event, Record};

use super::completion::Completion;
use super::composer::{self, Composer, Draft};
use super::dialog::Dialog;
use super::keys::{self, Action, Way};
use super::model::Model;
use super::text::theme::{ATTENTION, BAD, DIM};
use super::transcript::Entry;
use crate::conversation::{Conversation, Message, Notice, Reply, Request, Selector, Team, Ticket};
use crate::exit::CommandError;

/// An ask is shown only after this long without typing, so that no key meant for a draft answers it.
pub(super) const TYPING_PAUSE: Duration = Duration::from_secs(1);

/// What the event loop is to do after a key.
#[derive(PartialEq)]
pub(super) enum Effect {
    None,
    Redraw,
    Suspend,
    Quit,
}

/// A text that the conversation has not taken yet. If it is refused, it becomes a draft again.
pub(super) struct Unsent {
    ticket: Ticket,
    pub session: SessionId,
    pub text: String,
}

pub(super) struct App {
    pub model: Model,
    pub composer: Composer,
    pub completion: Option<Completion>,
    /// The asks that are open. The first is on the screen.
    pub dialogs: VecDeque<Dialog>,
    pub unsent: Vec<Unsent>,
    /// The session that is shown.
    pub view: SessionId,
    pub is_unfolded: bool,
    /// How many rows the transcript had in the last frame.
    pub page: usize,
    /// The previous key, if it begins a sequence: Ctrl+X, Esc or Ctrl+C.
    pub previous: Option<Action>,
    last_edit: Instant,
    /// The request that leaves the run for a new one.
    starting_over: Option<Ticket>,
    conversation: Conversation,
    workspace: PathBuf,
}

impl App {
    pub(super) fn new(conversation: Conversation, team: Team, workspace: PathBuf) -> Self {
        Self {
            model: Model::new(Arc::new(team)),
            composer: Composer::default(),
            completion: None,
            dialogs: VecDeque::new(),
            unsent: Vec::new(),
            view: PRIMARY.into(),
            is_unfolded: false,
            page: 0,
            previous: None,
            last_edit: Instant::now(),
            starting_over: None,
            conversation,
            workspace,
        }
    }

    pub(super) fn draft(&mut self) -> &mut Draft {
        self.composer.draft(&self.view)
    }

    pub(super) fn is_at_the_root(&self) -> bool {
        self.view.as_str() == PRIMARY
    }

    pub(super) fn child_in_view(&self) -> Option<&SessionState> {
        if self.is_at_the_root() { None } else { self.model.session(&self.view) }
    }

    /// The ask that has the keyboard, if one has.
    pub(super) fn dialog(&mut self) -> Option<&mut Dialog> {
        let is_typing = self.last_edit.elapsed() < TYPING_PAUSE && !self.draft().is_empty();
        if is_typing { None } else { self.dialogs.front_mut() }
    }

    /// Whether the screen has a clock, or an ask waits for a pause. If not, no timer runs.
    pub(super) fn changes_with_time(&mut self) -> bool {
        self.model.busy_since.is_some() && self.dialog().is_none()
    }

    pub(super) fn note(&mut self, entry: Entry) {
        let transcript = self.model.transcript(&self.view);
        transcript.add(entry);
        transcript.follow();
    }

    pub(super) fn close(&mut self) {
        self.conversation.request(Request::Close);
    }

    pub(super) fn take_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Update(Update::History(records)) => {
                for record in &records {
                    self.remember(record);
                    self.model.recall(record);
                }
            }
            Notice::Update(Update::Record(record)) => {
                if let (Event::InputWithdrawn { .. }, Some(id)) = (&record.event, &record.session) {
                    self.take_back_unread(id);
                }
                self.model.take_record(&record);
            }
            Notice::Update(Update::Delta(delta)) => self.model.take_delta(&delta),
            Notice::Update(Update::Ask(ask)) => self.dialogs.push_back(Dialog::new(ask)),
            Notice::Update(Update::AskWithdrawn(id)) => {
                self.dialogs.retain(|dialog| dialog.asking.ask.id != id)
            }
            Notice::Team { team, is_waiting } => {
                (self.model.team, self.model.is_team_waiting) = (team, is_waiting);
            }
            Notice::Warning(message) => self.note(Entry::Note(ATTENTION, message)),
            Notice::Replied(ticket, reply) => self.take_reply(ticket, reply),
            Notice::Update(_) | Notice::Closed => {}
        }
    }

    /// Adds a prompt from the run's earlier records to the composer's history.
    fn remember(&mut self, record: &Record) {
        if let Event::Assigned { cause: Cause::Prompt | Cause::FollowUp { .. }, input } =
            &record.event
            && let Some(first) = input.parts.first()
        {
            self.composer.remember(&first.text);
        }
    }

    fn take_back_unread(&mut self, id: &SessionId) {
        let inbox = self.model.session(id).into_iter().flat_map(SessionState::inbox);
        let texts = inbox.filter_map(|(_, input)| Some(input.parts.first()?.text.as_str()));
        self.composer.give_back(id, &Vec::from_iter(texts).join("\n"));
        let note = "what was still unread is in the draft again".to_owned();
        self.model.transcript(id).add(Entry::Note(DIM, note));
    }

    fn take_reply(&mut self, ticket: Ticket, reply: Result<Reply, CommandError>) {
        let unsent = self.unsent.extract_if(.., |unsent| unsent.ticket == ticket).next();
        match reply {
            Ok(_) if self.starting_over == Some(ticket) => {
                (self.model, self.view) = (Model::new(self.model.team.clone()), PRIMARY.into());
            }
            Ok(Reply::Sent | Reply::Done(None)) => {}
            Ok(Reply::Done(Some(text))) => self.note(Entry::Note(DIM, text)),
            Ok(Reply::Patch(patch)) => self.note(Entry::Patch(patch)),
            Err(error) => {
                self.note(Entry::Note(BAD, error.with_help()));
                // A short command is quicker to type again than to clear away.
                let is_worth_keeping = |unsent: &Unsent| {
                    !unsent.text.starts_with('/') || unsent.text.split_whitespace().count() > 2
                };
                if let Some(Unsent { session, text, .. }) = unsent.filter(is_worth_keeping) {
                    self.composer.give_back(&session, &text);
                }
            }
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        match self.dialog() {
            Some(dialog) => dialog.reply.insert(text),
            None => self.edit(|draft| draft.insert(text)),
        }
    }

    pub(super) fn scroll(&mut self, rows: isize) {
        match self.dialog() {
            Some(dialog) => dialog.scroll(rows),
            None => self.model.transcript(&self.view).scroll(rows),
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Effect {
        let previous = self.previous.take();
        let action = keys::action(key, matches!(previous, Some(Action::Leader)));
        match action {
            Action::Leader => self.previous = Some(action),
            Action::Go(way) => self.go(way),
            Action::Unfold => self.is_unfolded = !self.is_unfolded,
            Action::Page(pages) => {
                self.scroll(pages * self.page.saturating_sub(2).max(4).cast_signed())
            }
            Action::Redraw => return Effect::Redraw,
            Action::Suspend => return Effect::Suspend,
            Action::Interrupt => {
                return self.interrupt(matches!(previous, Some(Action::Interrupt)));
            }
            Action::Enter if self.dialog().is_some_and(|dialog| dialog.reply.text() == "/quit") => {
                return Effect::Quit;
            }
            _ if self.dialog().is_some() => self.answer(action),
            Action::EndOfInput if self.draft().is_empty() => return Effect::Quit,
            _ if self.complete(action) => {}
            Action::Enter => return self.submit(false),
            Action::Steer => return self.submit(true),
            Action::Command(text) => return self.command(text.to_owned(), false),
            Action::Escape if matches!(previous, Some(Action::Escape)) => self.stop_work(),
            Action::Escape => self.previous = Some(action),
            Action::Tab(by) if self.is_at_the_root() => self.cycle(Selector::Agent, by),
            Action::NextLevel if self.is_at_the_root() => self.cycle(Selector::Reasoning, 1),
            Action::Commands if self.is_at_the_root() && self.draft().is_empty() => {
                self.edit(|draft| draft.insert("/"))
            }
            Action::Arrow(by) => {
                let has_moved =
                    self.draft().step(if by < 0 { CursorMove::Up } else { CursorMove::Down });
                if !has_moved {
                    self.composer.recall(&self.view, by < 0);
                }
            }
            Action::NewLine => self.edit(|draft| draft.insert("\n")),
            Action::EndOfInput | Action::Edit(_) => self.edit(|draft| draft.edit(key)),
            _ => {}
        }
        Effect::None
    }

    fn edit(&mut self, change: impl FnOnce(&mut Draft)) {
        if self.model.takes_text(&self.view) {
            change(self.draft());
            self.last_edit = Instant::now();
            self.composer.stop_recalling();
            self.offer_completion();
        }
    }

    /// A child's text is literal, so nothing in it is completed.
    fn offer_completion(&mut self) {
        self.completion = None;
        if self.is_at_the_root() {
            self.completion =
                Completion::new(&self.model.team, &mut self.composer, &self.view, &self.workspace);
        }
    }

    /// Returns whether the list of completions has used the key.
    fn complete(&mut self, action: Action) -> bool {
        let Some(completion) = &mut self.completion else { return false };
        match action {
            Action::Arrow(by) => completion.picker.step(by),
            Action::Escape => self.completion = None,
            Action::Enter | Action::Tab(_) => {
                let is_ready = completion.accept(self.composer.draft(&self.view));
                self.offer_completion();
                return !(is_ready && matches!(action, Action::Enter));
            }
            _ => return false,
        }
        true
    }

    fn answer(&mut self, action: Action) {
        let Some(dialog) = self.dialogs.front_mut() else { return };
        let mut answer: Option<Answer> = None;
        match action {
            Action::Enter => answer = dialog.submit(),
            Action::Escape => answer = Some(dialog.dismissal()),
            Action::Arrow(by) => dialog.scroll(by),
            Action::Edit(key) => dialog.reply.edit(key),
            _ => {}
        }
        if let Some(answer) = answer {
            self.conversation.request(Request::Answer(dialog.asking.ask.id, answer));
            self.dialogs.pop_front();
        }
    }

    fn submit(&mut self, steers: bool) -> Effect {
        if self.draft().text().trim().is_empty() {
            return Effect::None;
        }
        let text = self.draft().take().trim_end().to_owned();
        self.completion = None;
        self.composer.remember(&text);
        self.model.transcript(&self.view).follow();
        if self.is_at_the_root() {
            return self.command(text, steers);
        }
        let ticket = self.conversation.request(Request::Tell(self.view.clone(), text.clone()));
        self.unsent.push(Unsent { ticket, session: self.view.clone(), text });
        Effect::None
    }

    /// The client's own commands are done here, and all else is the conversation's.
    fn command(&mut self, text: String, steers: bool) -> Effect {
        match text.as_str() {
            "/quit" | "/exit" => return Effect::Quit,
            "/help" => self.note(Entry::Note(DIM, keys::HELP.to_owned())),
            "/new" => self.starting_over = Some(self.conversation.request(Request::StartOver)),
            _ => {
                let mut message = Message::new(text.as_str());
                message.attachments = composer::mentioned(&text, &self.workspace);
                message.steers = steers;
                let ticket = self.conversation.request(Request::Say(message));
                self.unsent.push(Unsent { ticket, session: PRIMARY.into(), text });
            }
        }
        Effect::None
    }

    fn cycle(&mut self, selector: Selector, by: isize) {
        self.conversation.request(Request::Cycle(selector, by));
    }

    fn go(&mut self, way: Way) {
        let parent = self.model.session(&self.view).and_then(|session| session.parent());
        let target = match way {
            Way::FirstChild => self.model.children(&self.view).next().map(|(id, _)| id),
            Way::Parent => parent,
            Way::Sibling(by) => {
                let siblings = parent.into_iter().flat_map(|parent| self.model.children(parent));
                let siblings = Vec::from_iter(siblings.map(|(id, _)| id));
                let own = siblings.iter().position(|id| **id == self.view);
                own.map(|own| {
                    siblings[(own + siblings.len()).wrapping_add_signed(by) % siblings.len()]
                })
            }
        };
        if let Some(target) = target.cloned() {
            (self.view, self.completion) = (target, None);
            self.composer.stop_recalling();
        }
    }

    fn stop_work(&mut self) {
        if self.is_at_the_root() {
            self.conversation.request(Request::Cancel);
        } else if self.model.is_at_work(&self.view) {
            self.conversation.request(Request::CancelSession(self.view.clone()));
        }
    }

    fn interrupt(&mut self, is_second: bool) -> Effect {
        if is_second {
            return Effect::Quit;
        }
        if self.dialog().is_none() && !self.draft().is_empty() {
            let text = self.draft().take();
            self.composer.remember(&text);
            self.completion = None;
        } else {
            self.conversation.request(Request::Cancel);
            self.previous = Some(Action::Interrupt);
        }
        Effect::None
    }
}
