//! Shows a batch while it goes on, on a thread of its own.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use serde_json::json;
use zuno_batch::{Budget, Counts, Definition, Notice, Spend, TargetNumber};
use zuno_executor::Update;
use zuno_executor::state::RunState;

use super::display::is_stdout_pipe;
use super::preview::Preview;
use super::screen::Screen;
use crate::args::Format;
use crate::replica::fold;
use crate::terminal;
use crate::view::batch::{self, Event, ItemView};
use crate::view::{heading, line};

/// How a batch is shown.
#[derive(Clone, Copy)]
pub(crate) struct BatchOptions {
    pub format: Format,
    /// Whether the events of every run are printed too.
    pub stream: bool,
    /// Whether a dry run shows its prompts.
    pub verbose: bool,
}

enum Message {
    Notice(Notice),
    Update(TargetNumber, Update),
}

/// Sends notices and updates to the [`BatchDisplay`], without blocking.
#[derive(Clone)]
pub(crate) struct BatchFeed {
    sender: Sender<Message>,
    streams: bool,
    /// The target whose requests a dry run shows.
    previewed: Option<TargetNumber>,
}

impl BatchFeed {
    pub(crate) fn tell(&self, notice: Notice) {
        let _ = self.sender.send(Message::Notice(notice));
    }

    pub(crate) fn show(&self, number: TargetNumber, update: &Update) {
        if self.streams || self.previewed == Some(number) {
            let _ = self.sender.send(Message::Update(number, update.clone()));
        }
    }

    pub(crate) fn wants_deltas(&self) -> bool {
        self.streams
    }
}

pub(crate) struct BatchDisplay {
    definition: Arc<Definition>,
    format: Format,
    messages: Receiver<Message>,
    /// Present if there is a progress bar.
    screen: Option<Screen>,
    /// Present once the round has begun.
    budget: Option<Budget>,
    /// When the batch was first seen, and how many targets were due then.
    first_seen: Option<(Instant, usize)>,
    warnings: HashSet<String>,
    preview: Preview,
    /// The state of the run whose requests a dry run shows.
    preview_state: Option<RunState>,
}

impl BatchDisplay {
    pub(crate) fn new(definition: Arc<Definition>, options: BatchOptions) -> (Self, BatchFeed) {
        let (sender, messages) = mpsc::channel();
        let (is_text, is_dry) = (options.format == Format::Text, definition.order.dry_run);
        // The bar erases lines, so no events may reach its terminal, even through a pipe.
        let prints_unseen = !is_text && (io::stdout().is_terminal() || is_stdout_pipe());
        let has_bar = Screen::is_available() && !is_dry && !prints_unseen;
        let display = Self {
            preview: Preview::new(options.verbose.then(|| definition.plan.clone())),
            definition,
            format: options.format,
            messages,
            screen: has_bar.then(Screen::default),
            budget: None,
            first_seen: None,
            warnings: HashSet::new(),
            preview_state: None,
        };
        let previewed = (is_dry && is_text).then(|| TargetNumber::at(0));
        (display, BatchFeed { sender, streams: options.stream, previewed })
    }

    /// Prints until every feed is dropped. Returns whether the round had begun.
    pub(crate) fn run(mut self) -> bool {
        while let Ok(message) = self.messages.recv() {
            match message {
                Message::Notice(notice) => self.take(notice),
                Message::Update(number, update) => self.show_update(number, update),
            }
        }
        self.say("");
        self.budget.is_some()
    }

    fn take(&mut self, notice: Notice) {
        let definition = self.definition.clone();
        let (order, is_json) = (&definition.order, self.format == Format::Json);
        match notice {
            Notice::Began(budget) => {
                self.budget = Some(budget);
                if is_json {
                    terminal::json_line(&Event::started(order));
                }
                self.say(&batch::opening(order));
            }
            Notice::Totals(counts, spend) => self.draw(counts, spend),
            Notice::Started(number) if is_json => {
                terminal::json_line(&Event::target_started(order, number))
            }
            Notice::Finished(number, item) => {
                let view = ItemView::ended(order, number, *item);
                let has_bar = self.screen.is_some();
                if !order.dry_run && (!has_bar || view.error.is_some()) {
                    self.say(&line(&view.brief()));
                }
                if is_json {
                    terminal::json_line(&Event::target_finished(order, view));
                }
            }
            Notice::Warning(message) if self.warnings.insert(message.clone()) => {
                self.say(&terminal::warning(&message));
            }
            _ => {}
        }
    }

    fn show_update(&mut self, number: TargetNumber, update: Update) {
        let order = &self.definition.order;
        match (update, self.format) {
            (Update::Record(record), Format::Json) => {
                terminal::json_line(&Event::of_run(order, number, json!(*record)));
            }
            (Update::Delta(delta), Format::Json) => {
                terminal::json_line(&Event::of_run(order, number, json!(delta)));
            }
            (Update::Record(record), Format::Text) => {
                if self.preview_state.is_none() {
                    let name = order.target(number).name();
                    terminal::out(&heading(&format!("The first target, {name}:")));
                }
                fold(&mut self.preview_state, &record);
                if let Some(state) = &self.preview_state
                    && let Some(text) = self.preview.show(&record, state)
                {
                    terminal::out(&text);
                }
            }
            _ => {}
        }
    }

    fn draw(&mut self, counts: Counts, spend: Spend) {
        let (since, due) = *self.first_seen.get_or_insert((Instant::now(), counts.due));
        let Some(screen) = &mut self.screen else { return };
        let ended = due.saturating_sub(counts.due);
        let left = (ended > 0).then(|| since.elapsed().mul_f64(counts.due as f64 / ended as f64));
        let columns = console::Term::stderr().size().1.into();
        screen.draw(vec![batch::progress(
            counts,
            spend,
            self.budget.unwrap_or_default(),
            left,
            columns,
        )]);
    }

    fn say(&mut self, text: &str) {
        if let Some(screen) = &mut self.screen {
            screen.clear();
        }
        terminal::err(text);
    }
}
