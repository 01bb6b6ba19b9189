//! What every session of a run shares, and the one place where events are emitted.

use std::cell::{OnceCell, Ref, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use zuno_schema::event::{Event, Failure, FailureKind, Record, RunStarted, Settings};
use zuno_schema::plan::{Model, Route, Sealed};
use zuno_schema::{ProviderId, SessionId};

use crate::budget::Purse;
use crate::cancel::Cancel;
use crate::journal::Journal;
use crate::mcp::Servers;
use crate::provider::Backend;
use crate::reuse::Reusable;
use crate::sandbox::Sandbox;
use crate::state::RunState;
use zuno_providers::{Limiter, mask::Mask};
use zuno_schema::Environment;

/// Whoever started the run.
pub trait Host {
    /// Called for every event, with the state that includes it.
    fn observe(&self, record: &Record, state: &RunState);

    /// Puts a yes-or-no question to a person, if there is one to ask.
    fn ask(&self, question: String) -> Option<LocalBoxFuture<'_, bool>>;
}

/// What is settled before the first event.
pub(crate) struct Setup {
    pub plan: Sealed,
    pub workspace: PathBuf,
    pub settings: Settings,
    pub environment: Environment,
    pub redactor: Mask,
    pub host: Rc<dyn Host>,
    /// Absent in a dry run.
    pub backend: Option<Box<dyn Backend>>,
    pub servers: Servers,
    pub sandbox: Sandbox,
    pub runs_folder: PathBuf,
    pub reusable: Reusable,
    /// Sessions whose uncertain call may be made again.
    pub retries: HashSet<SessionId>,
}

pub(crate) struct Run {
    setup: Setup,
    state: RefCell<RunState>,
    journal: RefCell<Option<Journal>>,
    /// Once set, no request and no side effect begins.
    halted: OnceCell<Failure>,
    limiters: BTreeMap<ProviderId, Limiter>,
    slots: Semaphore,
    pub purse: Purse,
    /// Sessions that are at work in this process.
    pub busy: RefCell<HashSet<SessionId>>,
    pub job_settled: Notify,
}

impl std::ops::Deref for Run {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl Run {
    pub(crate) fn begin(setup: Setup, started: RunStarted, journal: Option<Journal>) -> Self {
        let event = Event::RunStarted(Box::new(started));
        let (record, line) = redact(
            &setup,
            Record { seq: 1, time: Timestamp::now(), session: None, advice: None, event },
        );
        let state = RunState::new(&record).expect("the first event is `run_started`");
        let run = Self::take_over(setup, state, journal);
        run.publish(&record, &line);
        run
    }

    pub(crate) fn take_over(setup: Setup, state: RunState, journal: Option<Journal>) -> Self {
        let limiter = |provider: &zuno_schema::plan::Provider| {
            Limiter::new(provider.concurrency.map_or(usize::MAX, |most| most.count()))
        };
        Self {
            limiters: setup
                .plan
                .providers
                .iter()
                .map(|(id, it)| (id.clone(), limiter(it)))
                .collect(),
            slots: Semaphore::new(setup.plan.limits.delegations.count()),
            purse: Purse::new(setup.settings.budget.clone(), state.charge()),
            state: RefCell::new(state),
            journal: RefCell::new(journal),
            halted: OnceCell::new(),
            busy: RefCell::default(),
            job_settled: Notify::new(),
            setup,
        }
    }

    /// Never hold this across an `await` or an `emit`.
    pub(crate) fn state(&self) -> Ref<'_, RunState> {
        self.state.borrow()
    }

    pub(crate) fn into_state(self) -> RunState {
        self.state.into_inner()
    }

    pub(crate) fn model(&self, route: &Route) -> &Model {
        &self.plan.models[&route.model]
    }

    pub(crate) fn limiter(&self, model: &Model) -> &Limiter {
        &self.limiters[&model.provider]
    }

    pub(crate) fn is_dry(&self) -> bool {
        self.backend.is_none()
    }

    pub(crate) fn emit(&self, session: Option<&SessionId>, event: Event) {
        let seq = self.state().last_seq + 1;
        let record =
            Record { seq, time: Timestamp::now(), session: session.cloned(), advice: None, event };
        let (record, line) = redact(self, record);
        self.state.borrow_mut().apply(&record).expect("the executor emits events in order");
        self.publish(&record, &line);
    }

    pub(crate) fn warn(&self, message: String) {
        self.emit(None, Event::Warning { message });
    }

    fn publish(&self, record: &Record, line: &str) {
        let mut journal = self.journal.borrow_mut();
        if let Some(Err(error)) =
            journal.as_mut().map(|journal| journal.append(line, &record.event))
        {
            // Writing on after a torn record would leave damage in the middle of the file.
            let path = journal.take().map(|journal| journal.path).unwrap_or_default();
            let message = format!(
                "cannot write the journal `{}`: {error}; free some space, then resume",
                path.display()
            );
            self.halt(FailureKind::Journal.because(message));
        }
        self.host.observe(record, &self.state());
    }

    /// Stops the run gently: what is in flight ends and is recorded.
    pub(crate) fn halt(&self, reason: Failure) -> Failure {
        self.halted.get_or_init(|| reason).clone()
    }

    pub(crate) fn proceed(&self) -> Result<(), Failure> {
        self.halted.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits for one of the slots that tasks, nodes and seats share, first come, first served.
    pub(crate) async fn admit(&self, cancel: &Cancel) -> Result<Slot<'_>, Failure> {
        let permit = cancel.guard(self.slots.acquire()).await?.ok();
        Ok(Slot { slots: &self.slots, permit: RefCell::new(permit) })
    }

    /// The primary agent is not a delegation, and takes no slot.
    pub(crate) fn no_slot(&self) -> Slot<'_> {
        Slot { slots: &self.slots, permit: RefCell::new(None) }
    }
}

/// The record without credentials, and its line.
fn redact(setup: &Setup, record: Record) -> (Record, String) {
    let line = serde_json::to_string(&record).expect("a record has only string keys") + "\n";
    if !setup.redactor.occurs_in_json_text(&line) {
        return (record, line);
    }
    let mut value = json!(record);
    setup.redactor.json(&mut value);
    let clean = value.to_string() + "\n";
    serde_json::from_value(value).map_or((record, line), |record| (record, clean))
}

pub(crate) struct Slot<'a> {
    slots: &'a Semaphore,
    permit: RefCell<Option<SemaphorePermit<'a>>>,
}

impl Slot<'_> {
    /// Gives the slot up while `wait` is pending: a parent that waits for a child holds none.
    pub(crate) async fn lend<T>(&self, cancel: &Cancel, wait: impl Future<Output = T>) -> T {
        let was_held = self.permit.take().is_some();
        let done = wait.await;
        if was_held {
            // A cancelled session only has its ending left to record.
            self.permit.replace(cancel.guard(self.slots.acquire()).await.ok().and_then(Result::ok));
        }
        done
    }
}
