//! Puts asks to the person at the terminal, one at a time.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::mpsc::UnboundedSender;
use zuno_diagnostics::text::{one_line, printable, shorten};
use zuno_executor::{Answer, Ask, AskId};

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

    pub(super) fn can_ask() -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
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
            let is_yes = ["y", "yes"].contains(&typed_line()?.trim().to_lowercase().as_str());
            let _ =
                self.answers.send((id, if is_yes { Answer::Allow } else { Answer::Deny(None) }));
            self.on_screen = None;
        }
        let ask = self.waiting.pop_front()?;
        // What was typed earlier must not answer this question.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        self.on_screen = Some(ask.id);
        let diff = ask.diff.as_deref().map(show_diff).unwrap_or_default();
        Some(format!("{diff}{} [y/N]\n", one_line(&ask.to_string())))
    }
}

/// The line that has been typed, if there is a whole one. The end of input counts as an empty line.
fn typed_line() -> Option<String> {
    let stdin = io::stdin();
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())) == Ok(0) {
        return None;
    }
    Some(stdin.lines().next().and_then(Result::ok).unwrap_or_default())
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
