//! The printing thread's part: events as JSON, a live tree on a terminal, and a log elsewhere.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use tokio::sync::mpsc::UnboundedSender;
use zuno_executor::state::RunState;
use zuno_executor::{Answer, AskId, Refusal, Update};
use zuno_schema::NodeId;
use zuno_schema::event::{Delta, Event, Record};
use zuno_schema::plan::Sealed;

use super::answer::AnswerStream;
use super::log::{self, Log};
use super::preview::Preview;
use super::questions::Questions;
use super::screen::Screen;
use super::tree::Tree;
use crate::args::Format;
use crate::exit::CommandError;
use crate::replica::fold;
use crate::view::summary;
use crate::{advice, terminal};

const FRAME: Duration = Duration::from_millis(100);

/// What the command line and the plan say about showing a run.
pub(crate) struct Options {
    pub format: Format,
    pub stream: bool,
    pub dry_run: bool,
    pub grants_asks: bool,
    /// The plan, if a dry run is to show its prompts.
    pub prompts_of: Option<Sealed>,
    /// The nodes of the run's own workflow, if they are known beforehand.
    pub nodes: Vec<NodeId>,
    /// The variables that a resume will need and cannot find by itself.
    pub secret_names: Vec<String>,
}

pub(super) enum Notice {
    Update(Update),
    /// A warning from outside the run, such as one about traces. It is not in the journal.
    Warning(String),
    /// The run has ended, or was refused.
    Ended(Option<Box<Refusal>>),
    /// The process is about to exit.
    Quit,
}

pub(super) struct Display {
    options: Options,
    /// Absent until the first record.
    state: Option<RunState>,
    screen: Screen,
    /// Present on a terminal.
    tree: Option<Tree>,
    /// Present if the answer is printed while it arrives.
    answer: Option<AnswerStream>,
    is_stdout_terminal: bool,
    log: Log,
    preview: Preview,
    questions: Questions,
}

pub(super) fn is_stdout_pipe() -> bool {
    let kind = fstat(io::stdout()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

impl Display {
    pub(super) fn new(options: Options, answers: UnboundedSender<(AskId, Answer)>) -> Self {
        let is_stdout_terminal = io::stdout().is_terminal();
        let is_text = options.format == Format::Text;
        // The tree erases lines, so nothing else may print to its terminal unseen. What goes into a
        // pipe often ends up there.
        let prints_unseen = if is_stdout_terminal {
            !is_text
        } else {
            (!is_text || options.stream) && is_stdout_pipe()
        };
        let has_tree = !options.dry_run && Screen::is_available() && !prints_unseen;
        let streams_answer = !options.dry_run && is_text && (is_stdout_terminal || options.stream);
        Self {
            preview: Preview::new(options.prompts_of.clone()),
            options,
            state: None,
            screen: Screen::default(),
            tree: has_tree.then(Tree::default),
            answer: streams_answer.then(AnswerStream::default),
            is_stdout_terminal,
            log: Log::default(),
            questions: Questions::new(answers),
        }
    }

    pub(super) fn wants_deltas(&self) -> bool {
        self.options.stream || self.tree.is_some() || self.answer.is_some()
    }

    /// Prints until the run has ended.
    pub(super) fn run(mut self, notices: &Receiver<Notice>) {
        let mut drawn = Instant::now();
        loop {
            match notices.recv_timeout(FRAME) {
                Ok(Notice::Update(update)) => self.take(update),
                Ok(Notice::Warning(message)) => self.say(&terminal::warning(&message)),
                Ok(Notice::Ended(refusal)) => return self.end(refusal),
                Ok(Notice::Quit) | Err(RecvTimeoutError::Disconnected) => return self.make_room(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(question) = self.questions.advance(self.state.as_ref()) {
                self.say(&question);
            }
            self.print_answer();
            if drawn.elapsed() >= FRAME {
                self.draw_tree();
                drawn = Instant::now();
            }
        }
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::History(records) => {
                for record in &records {
                    fold(&mut self.state, record);
                }
            }
            Update::Record(record) => {
                fold(&mut self.state, &record);
                self.show_record(&record);
            }
            Update::Delta(delta) => self.show_delta(&delta),
            Update::Ask(ask) => self.questions.add(ask),
            Update::AskWithdrawn(id) => {
                let was_on_screen = self.questions.withdraw(id);
                if was_on_screen {
                    self.say("\nThat question needs no answer any more.\n");
                }
            }
            _ => {}
        }
    }

    fn show_record(&mut self, record: &Record) {
        let Some(state) = &self.state else { return };
        let record = &*advice::in_record(record, state);
        if self.options.format == Format::Json {
            terminal::json_line(record);
        } else if self.options.dry_run
            && let Some(preview) = self.preview.show(record, state)
        {
            terminal::out(&preview);
        }
        if let Some(answer) = &mut self.answer {
            answer.add_record(record, state);
        }
        let mut line = log::notice(record, state);
        if let Some(tree) = &mut self.tree {
            if let Some(session) = &record.session {
                tree.forget(session);
            }
        } else if line.is_none() && !self.options.dry_run {
            line = self.log.step(record, state);
        }
        self.print_answer();
        if let Some(line) = line {
            self.say(&line);
        }
        if matches!(record.event, Event::RunFinished(_)) {
            self.show_result();
        }
    }

    fn show_delta(&mut self, delta: &Delta) {
        if self.options.format == Format::Json && self.options.stream {
            terminal::json_line(delta);
        }
        if let Some(tree) = &mut self.tree {
            tree.add_delta(delta);
        }
        if let (Some(answer), Some(state)) = (&mut self.answer, &self.state) {
            answer.add_delta(delta, state);
        }
    }

    fn print_answer(&mut self) {
        let Some(answer) = &mut self.answer else { return };
        // A model's text must not push a question out of sight.
        if !answer.is_active() || (self.is_stdout_terminal && self.questions.is_asking()) {
            return;
        }
        if self.is_stdout_terminal {
            self.screen.clear();
        }
        answer.print();
    }

    fn draw_tree(&mut self) {
        let (Some(tree), Some(state)) = (&self.tree, &self.state) else { return };
        let is_answering =
            self.is_stdout_terminal && self.answer.as_ref().is_some_and(AnswerStream::is_active);
        if !is_answering && !self.questions.is_asking() && state.finished.is_none() {
            self.screen.draw(tree.lines(state, &self.options.nodes));
        }
    }

    /// Leaves the cursor at the start of an empty line.
    fn make_room(&mut self) {
        self.screen.clear();
        if self.is_stdout_terminal
            && let Some(answer) = &mut self.answer
        {
            answer.break_line();
        }
    }

    fn say(&mut self, text: &str) {
        self.make_room();
        terminal::err(text);
    }

    fn show_result(&mut self) {
        self.make_room();
        let Some(finished) = self.state.as_ref().and_then(|state| state.finished.as_ref()) else {
            return;
        };
        let was_streamed = self.answer.as_ref().is_some_and(AnswerStream::has_shown_last_turn);
        if self.options.format == Format::Text && !self.options.dry_run && !was_streamed {
            summary::print_result(finished);
        }
    }

    fn end(mut self, refusal: Option<Box<Refusal>>) {
        self.make_room();
        if let Some(refusal) = refusal {
            CommandError::from(*refusal).report();
        } else if let Some(state) = &self.state {
            terminal::err(&summary::summary(state, &self.options.secret_names));
        }
    }
}
