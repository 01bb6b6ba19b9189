//! Sets up where and how a run happens, and gives it a thread.

use std::sync::Arc;
use std::{io, thread};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use zuno_schema::event::Ruling;
use zuno_schema::{Environment, RunId};
use zuno_tools::runner::{CommandRunner, LocalRunner};

use crate::admission::{Admission, Limits};
use crate::ask::Presence;
use crate::backend::Backend;
use crate::clock::{Clock, SystemClock};
use crate::handle::Handle;
use crate::journal::JournalStore;
use crate::launch::{
    self, Extent, Flags, Launch, Resume, Seams, Start, StartOptions, UndoError, Undone,
};
use crate::link::{Command, Link};
use crate::refusal::Refusal;
use crate::stand_ins::StandIns;
use crate::state::RunState;

/// As much as a main thread has. Nested delegation and deep JSON both recurse.
const STACK_BYTES: usize = 8 << 20;

/// Starts and resumes runs. By default a run calls the plan's providers, runs commands on this
/// machine, asks nobody, and ends with its work.
#[derive(Clone)]
#[must_use]
pub struct Engine {
    seams: Seams,
    interrupt: CancellationToken,
}

impl Engine {
    /// Credentials come from `environment`, and runs are kept in `store`.
    pub fn new(environment: Environment, store: impl JournalStore + 'static) -> Self {
        let seams = Seams {
            environment,
            store: Arc::new(store),
            backend: None,
            runner: Arc::new(LocalRunner::default()),
            stand_ins: None,
            clock: Arc::new(SystemClock),
            admission: Arc::new(|limits| Box::new(limits)),
            is_attended: false,
            presence: Presence::Nobody,
            shows_deltas: false,
            stays_open: false,
            gives_titles: false,
            in_worktree: false,
        };
        Self { seams, interrupt: CancellationToken::new() }
    }

    /// Sends requests to `backend` instead of the plan's providers, which then need no credentials.
    pub fn backend(mut self, backend: Arc<dyn Backend>) -> Self {
        self.seams.backend = Some(backend);
        self
    }

    /// Has `runner` run the commands of the `shell` tool and of `run` nodes.
    pub fn runner(mut self, runner: Arc<dyn CommandRunner>) -> Self {
        self.seams.runner = runner;
        self
    }

    /// Has `stand_ins` take the place of tools, commands and MCP servers. It needs a `backend` too.
    pub fn stand_ins(mut self, stand_ins: Arc<dyn StandIns>) -> Self {
        self.seams.stand_ins = Some(stand_ins);
        self
    }

    /// Takes the time from `clock`.
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.seams.clock = clock;
        self
    }

    /// Admits work through what `wrap` makes of the run's own limits.
    pub fn admission(
        mut self,
        wrap: impl Fn(Limits) -> Box<dyn Admission> + Send + Sync + 'static,
    ) -> Self {
        self.seams.admission = Arc::new(wrap);
        self
    }

    /// Cancelling `token` ends every run of this engine in good order.
    pub fn interrupt(mut self, token: CancellationToken) -> Self {
        self.interrupt = token;
        self
    }

    /// Whether somebody answers asks. If so, a call that needs approval waits for
    /// [`Handle::answer`]. If not, it is refused.
    pub fn attended(mut self, is_attended: bool) -> Self {
        self.seams.is_attended = is_attended;
        self
    }

    /// Whether a person is there. Questions come as asks, so those need [`Engine::attended`] too.
    pub fn presence(mut self, presence: Presence) -> Self {
        self.seams.presence = presence;
        self
    }

    /// Whether the handle gets text while it arrives.
    pub fn deltas(mut self, shows_deltas: bool) -> Self {
        self.seams.shows_deltas = shows_deltas;
        self
    }

    /// Whether a run that has nothing to do waits for a prompt, until [`Handle::close`].
    pub fn keep_open(mut self, stays_open: bool) -> Self {
        self.seams.stays_open = stays_open;
        self
    }

    /// Whether a new run of an agent asks for a title, beside its first turn.
    pub fn titles(mut self, gives_titles: bool) -> Self {
        self.seams.gives_titles = gives_titles;
        self
    }

    /// Whether a new run works in a private checkout of its workspace, and leaves its changes on a
    /// branch. A resumed run goes on where it began.
    pub fn in_worktree(mut self, in_worktree: bool) -> Self {
        self.seams.in_worktree = in_worktree;
        self
    }

    /// Starts a run, and returns at once. The plan is verified first. If the run is refused, the
    /// updates end, and [`Handle::finish`] says why.
    pub fn start(&self, start: Start) -> Handle {
        self.start_with(start, StartOptions::default())
    }

    /// Like [`Engine::start`], with the inputs of a workflow, or other options.
    pub fn start_with(&self, start: Start, options: StartOptions) -> Handle {
        self.open(async move |launch| launch::start(launch, start, options).await)
    }

    /// Takes over a run from its journal, and returns at once like [`Engine::start`].
    pub fn resume(&self, resume: Resume) -> Handle {
        self.resume_with(resume, Vec::new())
    }

    /// Like [`Engine::resume`], and first decides the approvals that wait at these paths.
    pub fn resume_with(&self, resume: Resume, rulings: Vec<(String, Ruling)>) -> Handle {
        self.open(async move |launch| launch::resume(launch, resume, rulings).await)
    }

    /// Takes over a run that is to be [kept open](Engine::keep_open), and goes on with none of its
    /// work. A call whose effect is unknown is not made again: the next prompt tells the model of it.
    pub fn reopen(&self, run: RunId, flags: Flags) -> Handle {
        self.open(async move |launch| launch::reopen(launch, run, flags).await)
    }

    /// Takes the changes of a run, or of its node or session `name`, out of its workspace. If they
    /// are all out already, it brings back those that were taken out last. It changes nothing where
    /// that would lose a later edit. This blocks.
    pub fn undo(&self, run: &RunId, name: Option<&str>) -> Result<Undone, UndoError> {
        self.rewrite(run, Extent::Named(name))
    }

    /// Like [`Engine::undo`], for the latest prompt whose changes still stand.
    pub fn undo_turn(&self, run: &RunId) -> Result<Undone, UndoError> {
        self.rewrite(run, Extent::LatestTurn)
    }

    /// Brings back the changes that were taken out last. This blocks.
    pub fn redo(&self, run: &RunId) -> Result<Undone, UndoError> {
        self.rewrite(run, Extent::LatestUndo)
    }

    fn rewrite(&self, run: &RunId, extent: Extent<'_>) -> Result<Undone, UndoError> {
        let (launch, _) = self.launch();
        thread::scope(|scope| {
            let undo =
                move || block_on(launch, async |launch| launch::undo(launch, run, extent).await);
            let thread =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, undo)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?
        })
    }

    fn launch(&self) -> (Launch, mpsc::UnboundedSender<Command>) {
        let link = Arc::new(Link::new(self.interrupt.child_token()));
        let (sender, commands) = mpsc::unbounded_channel();
        (Launch { seams: self.seams.clone(), link, commands, earlier_plans: Vec::new() }, sender)
    }

    fn open(
        &self,
        work: impl AsyncFnOnce(Launch) -> Result<RunState, Refusal> + Send + 'static,
    ) -> Handle {
        let (launch, command_sender) = self.launch();
        let link = launch.link.clone();
        let (result_sender, result) = oneshot::channel();
        let closer = CloseOutbox(link.clone());
        let spawned = thread::Builder::new()
            .name("zuno-run".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let _closer = closer;
                let _ =
                    result_sender.send(block_on(launch, work).map_err(Refusal::Thread).flatten());
            });
        if let Err(error) = spawned {
            let (refusal_sender, refusal) = oneshot::channel();
            let _ = refusal_sender.send(Err(Refusal::Thread(error)));
            return Handle::new(link, command_sender, refusal);
        }
        Handle::new(link, command_sender, result)
    }
}

fn block_on<T>(launch: Launch, work: impl AsyncFnOnce(Launch) -> T) -> io::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    // The I/O driver opens a pair of sockets for signals.
    if launch.seams.starts_programs() || launch.seams.backend.is_none() {
        builder.enable_io();
    }
    let runtime = builder.enable_time().thread_stack_size(STACK_BYTES).build()?;
    let done = runtime.block_on(work(launch));
    // A read that was given up on may never return, so nothing waits for it.
    runtime.shutdown_background();
    Ok(done)
}

/// Ends the updates however the run's thread ends.
struct CloseOutbox(Arc<Link>);

impl Drop for CloseOutbox {
    fn drop(&mut self) {
        self.0.outbox.close();
    }
}
