//! Puts asks to the person at the terminal, one at a time.

use std::collections::VecDeque;
use std::io;

use console::{Term, style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::mpsc::UnboundedSender;
use zuno_diagnostics::text::one_line;
use zuno_executor::state::RunState;
use zuno_executor::{Answer, Ask, AskId};

use crate::asking::{Asking, Tone};
use crate::terminal;

pub(super) struct Questions {
    waiting: VecDeque<Box<Ask>>,
    on_screen: Option<Asking>,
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
        self.on_screen.take_if(|shown| shown.ask.id == id).is_some()
    }

    pub(super) fn is_asking(&self) -> bool {
        self.on_screen.is_some()
    }

    /// Passes on the answer if one has been typed. Returns the next question, if one is due.
    pub(super) fn advance(&mut self, state: Option<&RunState>) -> Option<String> {
        if let Some(asking) = &mut self.on_screen {
            if !is_line_typed() {
                return None;
            }
            let Some(answer) = asking.take_line(&terminal::read_line()) else {
                return Some(show(asking, state));
            };
            let _ = self.answers.send((asking.ask.id, answer));
            self.on_screen = None;
        }
        let asking = self.on_screen.insert(Asking::new(self.waiting.pop_front()?));
        terminal::drop_typed_input();
        Some(show(asking, state))
    }
}

fn show(asking: &Asking, state: Option<&RunState>) -> String {
    let mut text = String::new();
    let body = asking.body(state);
    for (tone, line) in &body {
        let line = style(one_line(&line.replace('\t', "    "))).for_stderr();
        let line = match tone {
            Tone::Plain => line,
            Tone::Heading => line.cyan(),
            Tone::Added => line.green(),
            Tone::Removed => line.red(),
        };
        text += &format!("{line}\n");
    }
    if body.len() + 2 > usize::from(Term::stderr().size().0) {
        text += &format!("The {} lines above belong to this question.\n", body.len());
    }
    let empty_line = match asking.ask.approval {
        Some(_) => " Just Enter decides later.",
        None if asking.is_permission() => " [y/N]",
        None => "",
    };
    let question = style(one_line(&asking.question())).bold().for_stderr();
    format!("{text}{question}\n{}{empty_line}\n", one_line(&asking.choices()))
}

/// Whether a whole line, or the end of input, waits to be read.
fn is_line_typed() -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}
