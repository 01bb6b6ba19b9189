//! Commands that run beside their session, and the `bg` tool that follows them.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Bg, BgAction, Shell};

use super::shell::{self, MAX_TIMEOUT_MS};
use crate::arguments::invalid;
use crate::call::{Context, Intent, Stop};
use crate::execute::{Permitted, execute};
use crate::gate::{Access, Gate, Objection};
use crate::output::{MaskedText, abridge};

const MAX_RUNNING: usize = 8;
/// How much of the end of a command's output is kept, at least.
const KEPT_BYTES: usize = 1 << 20;
const DEFAULT_READ_BYTES: usize = 16 << 10;
const DEFAULT_WAIT_MS: u64 = 30_000;
const MAX_WAIT_MS: u64 = 60_000;

/// The background commands of one session. Dropping this stops them.
#[derive(Default)]
pub struct Background(RefCell<Vec<Rc<Task>>>);

struct Task {
    id: String,
    line: String,
    start: Instant,
    /// The end of its output, and how many bytes came before that.
    output: RefCell<(String, usize)>,
    /// Where the model's last read stopped.
    cursor: Cell<usize>,
    ending: OnceCell<ToolResult>,
    stop: CancellationToken,
    has_ended: CancellationToken,
}

impl Background {
    /// Begins a `shell` call as the command `id`. The future runs that, must be driven to its end,
    /// and gives what the sandbox refused.
    pub async fn start(
        &self,
        context: Context<'_>,
        id: String,
        mut shell: Shell,
    ) -> Result<(ToolResult, impl Future<Output = Vec<Objection>> + use<>), Stop> {
        if self.running().len() >= MAX_RUNNING {
            return Err(Stop::Rejected(format!(
                "{MAX_RUNNING} commands are running already. Wait for one, or cancel it."
            )));
        }
        shell.timeout.get_or_insert(MAX_TIMEOUT_MS);
        let permitted = shell::begin(context, shell).await?;
        let result = ToolResult::ok(format!("taskID: {id}\nIt is running. `bg` follows it."));
        let task = Rc::new(Task {
            id,
            line: abridge(&permitted.line),
            start: Instant::now(),
            output: RefCell::default(),
            cursor: Cell::new(0),
            ending: OnceCell::new(),
            stop: CancellationToken::new(),
            has_ended: CancellationToken::new(),
        });
        self.0.borrow_mut().push(task.clone());
        Ok((result, task.run(context.gate.clone(), permitted)))
    }

    /// The lines of the commands that have not ended.
    pub fn running(&self) -> Vec<String> {
        let tasks = self.0.borrow();
        let running = tasks.iter().filter(|task| task.ending.get().is_none());
        running.map(|task| task.line.clone()).collect()
    }

    /// The `bg` tool.
    pub async fn bg(&self, context: Context<'_>, bg: Bg) -> Result<ToolResult, Stop> {
        let id = bg.task_id.as_deref().unwrap_or("list");
        let access = Access::text(Tool::Bg.permission(), id);
        context.supervisor.begin(Intent::reading(context.gate, id, &[access])).await?;
        if bg.action == BgAction::List {
            let lines = Vec::from_iter(self.0.borrow().iter().map(|task| task.status()));
            return Ok(ToolResult::ok(context.cap.keep_ends(&lines.join("\n"))));
        }
        if bg.task_id.is_none() {
            return Err(invalid("this action needs `taskID`"));
        }
        let Some(task) = self.0.borrow().iter().find(|task| task.id == id).cloned() else {
            return Err(invalid(
                "`taskID` names no command of this work. Those of earlier work ended with it",
            ));
        };
        if bg.action == BgAction::Cancel {
            task.stop.cancel();
        }
        if bg.action != BgAction::Output {
            let wait = bg.timeout.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS);
            let _ =
                tokio::time::timeout(Duration::from_millis(wait), task.has_ended.cancelled()).await;
        }
        let limit = bg.limit.unwrap_or(DEFAULT_READ_BYTES).min(context.cap.bytes);
        let mut result =
            ToolResult::ok(format!("{}\n{}", task.status(), task.read(bg.cursor, limit)));
        result.is_error = task.ending.get().is_some_and(|ending| ending.is_error);
        Ok(result)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        for task in self.0.get_mut() {
            task.stop.cancel();
        }
    }
}

impl Task {
    async fn run(self: Rc<Self>, gate: Arc<Gate>, permitted: Permitted) -> Vec<Objection> {
        let mask = gate.workspace.mask.clone();
        let mut text = MaskedText::new(&mask);
        let mut collect = |_, bytes: &[u8]| self.add(&text.push(bytes));
        let work = execute(&gate.workspace, permitted.clone(), &mut collect);
        let ended = self.stop.run_until_cancelled(work).await;
        self.add(&text.finish());
        let (ending, denials) = match ended {
            None => (ToolResult::ok("[cancelled]"), Vec::new()),
            Some(Err(error)) => {
                (ToolResult::error(format!("[it cannot run: {error}]")), Vec::new())
            }
            Some(Ok(executed)) => {
                let denials = executed.denials.clone();
                let report = move || shell::report(&gate, &permitted, &executed, String::new());
                (spawn_blocking(report).await.unwrap_or_default(), denials)
            }
        };
        self.ending.get_or_init(|| ending);
        self.has_ended.cancel();
        denials
    }

    fn add(&self, text: &str) {
        let (kept, dropped) = &mut *self.output.borrow_mut();
        *kept += text;
        if kept.len() > 2 * KEPT_BYTES {
            let cut = kept.ceil_char_boundary(kept.len() - KEPT_BYTES);
            kept.drain(..cut);
            *dropped += cut;
        }
    }

    /// One line on the command. It includes the running time, so that repeated waits differ and are
    /// not taken for a loop.
    fn status(&self) -> String {
        let Self { id, line, .. } = self;
        match self.ending.get().map(|ending| ending.text.trim()) {
            None => format!("{id} `{line}` has run for {} s", self.start.elapsed().as_secs()),
            Some("") => format!("{id} `{line}` has ended [exit code 0]"),
            Some(ending) => format!("{id} `{line}` has ended {ending}"),
        }
    }

    fn read(&self, cursor: Option<usize>, limit: usize) -> String {
        let (kept, dropped) = &*self.output.borrow();
        let wanted = cursor.unwrap_or(self.cursor.get());
        let start = kept.ceil_char_boundary(wanted.saturating_sub(*dropped));
        let end = kept.ceil_char_boundary(start.saturating_add(limit));
        self.cursor.set(dropped + end);
        let mut text = kept[start..end].to_owned();
        if wanted < *dropped {
            text.insert_str(0, &format!("[the output before byte {dropped} is not kept]\n"));
        }
        if end < kept.len() {
            text += &format!("\n[{} more bytes, from cursor {}]", kept.len() - end, dropped + end);
        }
        text
    }
}
