//! What follows a run's events besides the display. None of it can fail the run.

use std::path::Path;
use std::sync::Arc;

use zuno_executor::state::RunState;
use zuno_executor::{Environment, Store, Update};

use crate::ledger::{Ledger, Tally};
use crate::traces::Tracer;

pub(crate) struct Watchers {
    ledger: Ledger,
    tally: Tally,
    tracer: Option<Tracer>,
}

impl Watchers {
    pub(crate) fn new(state_folder: &Path, warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        let tracer = Tracer::start(&Environment::of_process(), Store::new(state_folder), warn);
        Self { ledger: Ledger::new(state_folder), tally: Tally::default(), tracer }
    }

    pub(crate) fn take(&mut self, update: &Update) {
        match update {
            Update::History(records) => records.iter().for_each(|record| self.tally.add(record)),
            Update::Record(record) => self.tally.add(record),
            _ => {}
        }
        if let Some(tracer) = &self.tracer {
            tracer.take(update);
        }
    }

    /// `state` is absent if the run was refused.
    pub(crate) async fn finish(self, state: Option<Arc<RunState>>) {
        let Self { ledger, tally, tracer } = self;
        if let Some(state) = state {
            let _ = tokio::task::spawn_blocking(move || ledger.note(&state, tally)).await;
        }
        if let Some(tracer) = tracer {
            tracer.finish().await;
        }
    }
}
