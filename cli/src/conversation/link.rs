//! A conversation's connection to its run. The run is started or reopened only once there is work for it.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use zuno_executor::state::RunState;
use zuno_executor::{
    Engine, Environment, Flags, Handle, Presence, Refusal, Start, StartOptions, Store, Update,
};
use zuno_schema::RunId;
use zuno_schema::event::{Event, Input, Record, Target};

use super::protocol::Notice;
use super::team::Team;
use crate::live::Watchers;
use crate::replica::fold;

/// Where and how a conversation's runs happen.
pub(crate) struct Setup {
    pub state_folder: PathBuf,
    pub workspace: PathBuf,
    pub flags: Flags,
    pub presence: Presence,
    /// The id that a new run gets, or that of the run to go on with.
    pub run: RunId,
    /// The records of that run, if it exists.
    pub history: Vec<Arc<Record>>,
}

pub(super) type Notify = Arc<dyn Fn(Notice) + Send + Sync>;

pub(super) struct Link {
    pub setup: Setup,
    pub notify: Notify,
    /// Absent until the run has a record.
    pub state: Option<RunState>,
    /// Whether a turn is running.
    pub is_busy: bool,
    handle: Option<Arc<Handle>>,
    watchers: Option<Watchers>,
}

impl Link {
    pub(super) fn new(mut setup: Setup, notify: Notify) -> Self {
        let history = std::mem::take(&mut setup.history);
        let mut link =
            Self { setup, notify, state: None, is_busy: false, handle: None, watchers: None };
        link.take(Update::History(history));
        link
    }

    pub(super) fn store(&self) -> Store {
        Store::new(&self.setup.state_folder)
    }

    pub(super) fn handle(&self) -> Option<Arc<Handle>> {
        self.handle.clone()
    }

    /// Whether there is a conversation to go on with. A run that was stopped at once has none.
    pub(super) fn has_begun(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.primary().is_some())
    }

    pub(super) fn engine(&self, team: &Team) -> Engine {
        Engine::new(Environment::of_process().with(team.secrets.clone()), self.store())
            .attended(true)
            .presence(self.setup.presence)
            .deltas(true)
            .titles(true)
            .keep_open(true)
    }

    pub(super) fn start(&mut self, team: &Team, input: Input) {
        let (store, run) = (self.store(), &self.setup.run);
        // An earlier start under this id may have been stopped before its agent began.
        let _ = store.remove(run);
        self.state = None;
        let start = Start {
            plan: team.plan.clone(),
            workspace: self.setup.workspace.clone(),
            agent: Some(team.agent.clone()),
            target: Target::Agent,
            prompt: None,
            files: Vec::new(),
            skills: Vec::new(),
            reuse: None,
            dry_run: false,
            flags: self.setup.flags.clone(),
        };
        let mut options = StartOptions::default();
        (options.id, options.input) = (Some(run.clone()), Some(input));
        self.hold(self.engine(team).start_with(start, options));
    }

    /// `team` has the credentials of the plan that the run is on.
    pub(super) fn reopen(&mut self, team: &Team) {
        self.hold(self.engine(team).reopen(self.setup.run.clone(), self.setup.flags.clone()));
    }

    fn hold(&mut self, handle: Handle) {
        let notify = self.notify.clone();
        self.watchers = Some(Watchers::new(&self.setup.state_folder, move |text| {
            notify(Notice::Warning(text))
        }));
        self.handle = Some(Arc::new(handle));
    }

    /// Waits for the next update. `None` means that the run has ended, or was refused.
    pub(super) async fn next(&self) -> Option<Update> {
        match &self.handle {
            Some(handle) => handle.next().await,
            None => std::future::pending().await,
        }
    }

    /// Passes on the updates that are there already.
    pub(super) fn catch_up(&mut self) {
        while let Some(Some(update)) = self.next().now_or_never() {
            self.take(update);
        }
    }

    pub(super) fn take(&mut self, mut update: Update) {
        if let Some(watchers) = &mut self.watchers {
            watchers.take(&update);
        }
        match &mut update {
            Update::History(records) => {
                let last_seq = self.state.as_ref().map_or(0, |state| state.last_seq);
                records.retain(|record| record.seq > last_seq);
                records.iter().for_each(|record| fold(&mut self.state, record));
            }
            Update::Record(record) => {
                fold(&mut self.state, record);
                self.is_busy = is_busy_after(&record.event).unwrap_or(self.is_busy);
            }
            _ => {}
        }
        (self.notify)(Notice::Update(update));
    }

    /// Lets the run end, so that another process or an undo can take it over. No clone of the handle
    /// may be left. Fails if the run was refused.
    pub(super) async fn release(&mut self) -> Result<(), Refusal> {
        let Some(handle) = &self.handle else { return Ok(()) };
        handle.close();
        while let Some(update) = self.next().await {
            self.take(update);
        }
        self.is_busy = false;
        let Some(handle) = self.handle.take().and_then(Arc::into_inner) else { return Ok(()) };
        let ended = handle.finish().await.map(Arc::new);
        if let Some(watchers) = self.watchers.take() {
            watchers.finish(ended.as_ref().ok().cloned()).await;
        }
        ended.map(drop)
    }
}

/// Whether a turn is running after `event`, if that begins or ends one.
pub(crate) fn is_busy_after(event: &Event) -> Option<bool> {
    match event {
        Event::RunStarted(_) | Event::RunResumed { .. } => Some(true),
        Event::RunFinished(_) => Some(false),
        _ => None,
    }
}

/// Whether a session has answered, and is at work only because its background jobs are.
pub(crate) fn waits_for_jobs(state: &RunState, id: &str) -> bool {
    let has_answered = state
        .sessions
        .get(id)
        .is_some_and(|session| session.outcome.is_none() && session.has_answered());
    has_answered
        && state.jobs.values().any(|job| job.caller.session.as_str() == id && job.outcome.is_none())
}
