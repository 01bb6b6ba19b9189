//! Follows a run: events as JSON, a live tree on a terminal, and plain lines elsewhere.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io::{self, IsTerminal};
use std::pin::Pin;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::Mutex;
use zuno_diagnostics::text::{one_line, shorten};
use zuno_executor::Host;
use zuno_executor::state::RunState;
use zuno_schema::NodeId;
use zuno_schema::event::{Event, Record, RequestStarted, Unsent};

use super::table::Table;
use super::tree::{self, Row, label};
use super::{list, or_dash, time};
use crate::args::Format;
use crate::{advice, terminal};

const FRAME: Duration = Duration::from_millis(100);

pub(crate) struct Progress {
    format: Format,
    /// Of the run's own workflow.
    nodes: Vec<NodeId>,
    /// Present on a terminal.
    live: Option<Live>,
    requests_shown: Cell<usize>,
    /// Held while a question is on the screen.
    asking: Mutex<()>,
}

struct Live {
    bar: ProgressBar,
    rows: RefCell<Vec<Row>>,
    updated: Cell<Instant>,
}

impl Progress {
    pub(crate) fn new(format: Format, nodes: Vec<NodeId>) -> Self {
        // Events on the same terminal would tear the tree apart.
        let is_shared = format == Format::Json && io::stdout().is_terminal();
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{msg}").expect("the template is valid"));
        let live = (!bar.is_hidden() && !is_shared).then(|| Live {
            bar,
            rows: RefCell::default(),
            updated: Cell::new(Instant::now()),
        });
        Self { format, nodes, live, requests_shown: Cell::new(0), asking: Mutex::new(()) }
    }

    pub(crate) async fn animate(&self) -> Infallible {
        let Some(live) = &self.live else { return std::future::pending().await };
        loop {
            tokio::time::sleep(FRAME).await;
            let _quiet = self.asking.lock().await;
            live.bar.set_message(self.frame(live));
        }
    }

    pub(crate) fn clear(&self) {
        self.live.iter().for_each(|live| live.bar.finish_and_clear());
    }

    fn frame(&self, live: &Live) -> String {
        let (height, width) = Term::stderr().size();
        let mut rows = live.rows.borrow().clone();
        rows.iter_mut().for_each(|row| row.advance(live.updated.get().elapsed()));

        // On a short screen, what is at work stays.
        let room = usize::from(height).saturating_sub(3).max(1);
        let hidden = rows.len().saturating_sub(room);
        rows.extract_if(.., |row| row.activity.is_none()).take(hidden).for_each(drop);
        rows.truncate(room);

        // On a narrow one, names are cut and the tokens go.
        let (longest, has_tokens) =
            if width < 120 { (usize::from(width) / 5, false) } else { (40, true) };
        let mut table = Table::headless();
        for row in rows {
            let [id, name, status, model, time, tokens, cost] = row.cells();
            let used = if has_tokens { format!("{tokens}  {cost}") } else { cost };
            let activity = shorten(&row.activity.unwrap_or_default(), 60);
            table.row([
                id,
                shorten(&name, longest),
                status,
                shorten(&model, longest),
                time,
                used,
                activity,
            ]);
        }
        let table = table.unwrapped();
        let lines = table
            .lines()
            .map(|line| truncate_str(line, usize::from(width).saturating_sub(1), "…").into_owned());
        Vec::from_iter(lines.chain((hidden > 0).then(|| format!("and {hidden} more")))).join("\n")
    }

    fn above_tree(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.bar.suspend(print),
            None => print(),
        }
    }

    fn show_request(&self, who: &str, request: &RequestStarted, unsent: &Unsent) {
        self.requests_shown.update(|count| count + 1);
        let mut table = Table::headless().indented();
        table.row(["model", &request.model]);
        table.row(["reasoning", &or_dash(request.reasoning.as_ref())]);
        table.row(["address", &unsent.url]);
        table.row(["parameters", &serde_json::json!(unsent.parameters).to_string()]);
        table.row(["tools", &list(&unsent.tools)]);
        table.row([
            "prompt",
            &format!("about {} tokens, in a body of {} bytes", unsent.prompt_tokens, request.bytes),
        ]);
        let title = super::heading(&format!("request {}: {who}", self.requests_shown.get()));
        self.above_tree(|| terminal::out(&format!("{title}{table}")));
    }

    /// What a person should hear of at once. Without a tree, that includes who starts and ends.
    fn news(&self, record: &Record, who: &str, state: &RunState) -> Option<String> {
        let is_quiet = self.live.is_some() || state.started.dry_run;
        let line = match &record.event {
            Event::Warning { message } => return Some(terminal::warning(message)),
            Event::RequestFailed { error, retry_in_ms: Some(wait), .. } => {
                format!("{who}: {error}; retrying in {}", time(Duration::from_millis(*wait)))
            }
            Event::Fallback { to, reason, .. } => {
                format!("{who}: falling back to {to} after: {reason}")
            }
            Event::Compacted { .. } => format!("{who}: compacted its history"),
            Event::RunStarted(_) | Event::RunResumed { .. } if !state.started.dry_run => {
                format!("Run {}", state.started.run)
            }
            Event::SessionStarted(started) if !is_quiet => {
                format!("{who}: started on {}", started.routing.route)
            }
            Event::SessionFinished(outcome) if !is_quiet => match &outcome.error {
                Some(error) if state.sessions.len() > 1 => {
                    format!("{who}: {}: {error}", outcome.status)
                }
                _ => format!("{who}: {}", outcome.status),
            },
            _ => return None,
        };
        Some(terminal::foreign(&one_line(&line)) + "\n")
    }
}

impl Host for Progress {
    fn observe(&self, record: &Record, state: &RunState) {
        let record = &*advice::in_record(record, state);
        let who = record
            .session
            .as_ref()
            .and_then(|id| state.sessions.get(id))
            .map(label)
            .unwrap_or_default();
        match (self.format, &record.event) {
            (Format::Json, _) => terminal::out(&format!("{}\n", serde_json::json!(record))),
            (Format::Text, Event::RequestStarted(request)) => {
                request.unsent.iter().for_each(|unsent| self.show_request(&who, request, unsent));
            }
            (Format::Text, Event::Response { turn, .. }) if state.started.dry_run => {
                self.above_tree(|| {
                    terminal::out(&format!("  answer      {}\n\n", one_line(&turn.text)))
                });
            }
            _ => {}
        }
        if let Some(news) = self.news(record, &who, state) {
            self.above_tree(|| terminal::err(&news));
        }
        if let Some(live) = self.live.as_ref().filter(|_| !state.started.dry_run) {
            live.rows.replace(tree::rows(state, &self.nodes, true));
            live.updated.set(Instant::now());
        }
    }

    fn ask(&self, question: String) -> Option<Pin<Box<dyn Future<Output = bool> + '_>>> {
        let answer = async move {
            let _turn = self.asking.lock().await;
            self.live.iter().for_each(|live| live.bar.set_message(""));
            let show =
                || self.above_tree(|| terminal::err(&format!("{} [y/N]\n", one_line(&question))));
            let line = terminal::answer_to(show).await.unwrap_or_default();
            ["y", "yes"].contains(&line.trim().to_lowercase().as_str())
        };
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Box::pin(answer) as _)
    }
}
