//! Puts asks to the person at the terminal, one at a time.

use std::collections::VecDeque;
use std::io;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::mpsc::UnboundedSender;
use zuno_diagnostics::text::{one_line, printable, shorten};
use zuno_executor::{Answer, Ask, AskId};

use crate::terminal;

/// More of a diff would scroll out of sight before the question is read.
const MAX_DIFF_LINES: usize = 200;
const MAX_DIFF_COLUMNS: usize = 400;

pub(super) struct Questions {
    waiting: VecDeque<Box<Ask>>,
    on_screen: Option<AskId>,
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
        self.on_screen.take_if(|shown| *shown == id).is_some()
    }

    pub(super) fn is_asking(&self) -> bool {
        self.on_screen.is_some()
    }

    /// Passes on the answer if one has been typed. Returns the next question, if one is due.
    pub(super) fn advance(&mut self) -> Option<String> {
        if let Some(id) = self.on_screen {
            if !is_line_typed() {
                return None;
            }
            let answer = if terminal::read_yes() { Answer::Allow } else { Answer::Deny(None) };
            let _ = self.answers.send((id, answer));
            self.on_screen = None;
        }
        let ask = self.waiting.pop_front()?;
        terminal::drop_typed_input();
        self.on_screen = Some(ask.id);
        let diff = ask.diff.as_deref().map(show_diff).unwrap_or_default();
        Some(format!("{diff}{} [y/N]\n", one_line(&ask.to_string())))
    }
}

/// Whether a whole line, or the end of input, waits to be read.
fn is_line_typed() -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}

fn show_diff(diff: &str) -> String {
    let mut lines = diff.lines();
    let mut text = String::new();
    for line in lines.by_ref().take(MAX_DIFF_LINES) {
        text += &format!("  {}\n", printable(&shorten(line, MAX_DIFF_COLUMNS)));
    }
    match lines.count() {
        0 => text,
        more => format!("{text}  and {more} more lines\n"),
    }
}
