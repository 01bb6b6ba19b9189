//! Puts asks to the person at the terminal, one at a time.

use std::collections::VecDeque;
use std::io;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::mpsc::UnboundedSender;
use zuno_diagnostics::text::one_line;
use zuno_executor::state::RunState;
use zuno_executor::{Answer, Ask, AskId};

use crate::{terminal, view};

pub(super) struct Questions {
    waiting: VecDeque<Box<Ask>>,
    on_screen: Option<Box<Ask>>,
    answers: UnboundedSender<(AskId, Answer)>,
}

impl Questions {
    pub(super) fn new(answers: UnboundedSender<(AskId, Answer)>) -> Self {
        Self { waiting: VecDeque::new(), on_screen: None, answers }
    }

    pub(super) fn add(&mut self, ask: Box<Ask>) {
        self.waiting.push_back(ask);
    }

    /// Returns whether it was on the screen.
    pub(super) fn withdraw(&mut self, id: AskId) -> bool {
        self.waiting.retain(|ask| ask.id != id);
        self.on_screen.take_if(|shown| shown.id == id).is_some()
    }

    pub(super) fn is_asking(&self) -> bool {
        self.on_screen.is_some()
    }

    /// Passes on the answer if one has been typed. Returns the next question, if one is due.
    pub(super) fn advance(&mut self, state: Option<&RunState>) -> Option<String> {
        if let Some(ask) = &self.on_screen {
            if !is_line_typed() {
                return None;
            }
            let answer = match &ask.approval {
                Some(_) => ruling(&terminal::read_line()),
                None if terminal::read_yes() => Answer::Allow,
                None => Answer::Deny(None),
            };
            let _ = self.answers.send((ask.id, answer));
            self.on_screen = None;
        }
        let ask = self.on_screen.insert(self.waiting.pop_front()?);
        terminal::drop_typed_input();
        if let Some((step, state)) = ask.approval.as_ref().zip(state) {
            let choices =
                "Type y or n, with any comment after a colon, or just Enter to decide later.";
            return Some(format!(
                "{}{choices}\n",
                view::approval::question(state, &step.instance, &step.detail)
            ));
        }
        let diff = ask.diff.as_deref().map(view::approval::diff).unwrap_or_default();
        Some(format!("{diff}{} [y/N]\n", one_line(&ask.to_string())))
    }
}

/// Only a plain yes or no decides. "yes, but not yet" leaves the approval waiting.
fn ruling(line: &str) -> Answer {
    let (word, comment) = line.split_once(':').unwrap_or((line, ""));
    match word.trim().to_lowercase().as_str() {
        "y" | "yes" => Answer::AllowWithComment(comment.trim().to_owned()),
        "n" | "no" => Answer::Deny(Some(comment.trim().to_owned())),
        _ => Answer::Unattended,
    }
}

/// Whether a whole line, or the end of input, waits to be read.
fn is_line_typed() -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}
