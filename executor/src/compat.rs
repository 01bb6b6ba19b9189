//! The one-shot interface: run to the end, with callbacks. It is a thin layer over the handle, and
//! gives out owned values where the handle shares them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::{AbortHandle, LocalBoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;
use zuno_schema::event::Record;
use zuno_schema::plan::{Sealed, Workflow};
use zuno_schema::{Environment, RunId};

use crate::ask::{Answer, Ask, AskId};
use crate::engine::Engine;
use crate::handle::Handle;
use crate::journal::{self, Detail};
use crate::launch::{Resume, Start};
use crate::refusal::Refusal;
use crate::state::RunState;
use crate::store::{SavedRun, Store, target_workflow};
use crate::update::Update;

/// Whoever started the run.
pub trait Host {
    /// Called for every event, with the state that includes it.
    fn observe(&self, record: &Record, state: &RunState);

    /// Puts a yes-or-no question to a person, if there is one to ask.
    fn ask(&self, question: String) -> Option<LocalBoxFuture<'_, bool>>;
}

/// Where a run happens.
#[derive(Clone)]
pub struct Machine {
    /// Where credentials come from.
    pub environment: Environment,
    /// Where the run is kept.
    pub store: Store,
    /// Who watches it.
    pub host: Rc<dyn Host>,
    /// Cancelling this stops the run in good order.
    pub interrupt: CancellationToken,
}

impl Machine {
    fn engine(&self) -> Engine {
        Engine::new(self.environment.clone(), self.store.clone())
            .interrupt(self.interrupt.clone())
            .attended(true)
    }
}

/// Runs a plan to its end. The final state always has `finished` set.
pub async fn start(start: Start, machine: Machine) -> Result<RunState, Refusal> {
    follow(machine.engine().start(start), &*machine.host).await
}

/// Goes on with a run to its end. The final state always has `finished` set.
pub async fn resume(resume: Resume, machine: Machine) -> Result<RunState, Refusal> {
    follow(machine.engine().resume(resume), &*machine.host).await
}

async fn follow(handle: Handle, host: &dyn Host) -> Result<RunState, Refusal> {
    let mut state = None;
    let mut questions = FuturesUnordered::new();
    let mut open: HashMap<AskId, AbortHandle> = HashMap::new();
    loop {
        let update = tokio::select! {
            update = handle.next() => update,
            Some(_) = questions.next() => continue,
        };
        match update {
            Some(Update::History(records)) => {
                for record in records {
                    apply(&mut state, &owned(record));
                }
            }
            Some(Update::Record(record)) => {
                let record = owned(record);
                if let Some(state) = apply(&mut state, &record) {
                    host.observe(&record, state);
                }
            }
            Some(Update::Ask(ask)) => {
                let id = ask.id;
                let (question, abort) = abortable(put(&handle, host, *ask));
                questions.push(question);
                open.insert(id, abort);
            }
            Some(Update::AskWithdrawn(id)) => {
                if let Some(question) = open.remove(&id) {
                    question.abort();
                }
            }
            Some(Update::Delta(_) | Update::Measured(_)) => {}
            None => break,
        }
    }
    drop(questions);
    let last = handle.finish().await?;
    Ok(state.unwrap_or(last))
}

async fn put(handle: &Handle, host: &dyn Host, ask: Ask) {
    let question = match &ask.diff {
        Some(diff) => format!("{diff}{ask}"),
        None => ask.to_string(),
    };
    let answer = match host.ask(question) {
        Some(reply) => {
            if reply.await {
                Answer::Allow
            } else {
                Answer::Deny(None)
            }
        }
        None => Answer::Unattended,
    };
    // The ask may have been withdrawn meanwhile.
    let _ = handle.answer(ask.id, answer).await;
}

/// A copy whose outcomes hold their outputs in the `output` field.
fn owned(record: Arc<Record>) -> Record {
    let mut record = Arc::unwrap_or_clone(record);
    for outcome in record.event.outcomes_mut() {
        outcome.unshare();
    }
    record
}

/// Folds `record` into `state`. That cannot fail, since the executor has folded the same records.
fn apply<'s>(state: &'s mut Option<RunState>, record: &Record) -> Option<&'s RunState> {
    match state {
        Some(state) => state.apply(record).ok()?,
        None => *state = RunState::new(record).ok(),
    }
    state.as_ref()
}

/// A run as it is on disk. [`SavedRun`] holds the same in less memory.
pub struct StoredRun {
    /// The plan in force.
    pub plan: Sealed,
    /// What its records add up to.
    pub state: RunState,
    /// Its journal.
    pub records: Vec<Record>,
    /// Whether a process is working on it.
    pub live: bool,
}

impl StoredRun {
    /// The workflow that the run was started with, if any.
    pub fn workflow(&self) -> Option<&Workflow> {
        target_workflow(&self.plan, &self.state)
    }
}

impl Store {
    /// How a run stands, with every text and output.
    pub fn state(&self, run: &RunId) -> Result<RunState, Refusal> {
        let replayed = journal::replay(self, run, Detail::Whole)?;
        Ok(copy(replayed.state, replayed.records).0)
    }

    /// Like [`Store::load`], with owned values.
    pub fn read(&self, run: &RunId) -> Result<StoredRun, Refusal> {
        let SavedRun { plan, state, records, live } = self.load(run)?;
        let (state, records) = copy(state, records);
        Ok(StoredRun { plan, state, records, live })
    }
}

fn copy(shared: RunState, records: Vec<Arc<Record>>) -> (RunState, Vec<Record>) {
    let records: Vec<Record> = records.into_iter().map(owned).collect();
    let mut state = None;
    for record in &records {
        apply(&mut state, record);
    }
    (state.unwrap_or(shared), records)
}

/// Fetches one file. [`zuno_tools::web::download`] does so with a typed error.
pub async fn download(url: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    zuno_tools::web::download(url, max_bytes).await.map_err(|error| error.to_string())
}

/// Tries the sandbox. `zuno_tools` has these functions with typed errors.
pub mod sandbox {
    use zuno_schema::config::{Network, SandboxMode};
    pub use zuno_tools::proof::Trial;

    /// Whether this machine can confine commands at all.
    pub fn availability() -> Result<(), String> {
        zuno_tools::sandbox::probe().map_err(|error| error.to_string())
    }

    /// Tries what should and what should not work under these settings.
    pub async fn prove(mode: SandboxMode, network: Network) -> Result<Vec<Trial>, String> {
        zuno_tools::proof::prove(mode, network).await.map_err(|error| error.to_string())
    }
}
