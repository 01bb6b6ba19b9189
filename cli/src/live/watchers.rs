//! What follows a run's events besides the display. None of it can fail or hold up the run.

use std::sync::Arc;

use zuno_executor::Update;
use zuno_executor::state::RunState;

use crate::ledger::{Ledger, Tally};

pub(super) struct Watchers {
    ledger: Ledger,
    tally: Tally,
}

impl Watchers {
    pub(super) fn new(ledger: Ledger) -> Self {
        Self { ledger, tally: Tally::default() }
    }

    pub(super) fn take(&mut self, update: &Update) {
        match update {
            Update::History(records) => records.iter().for_each(|record| self.tally.add(record)),
            Update::Record(record) => self.tally.add(record),
            _ => {}
        }
    }

    /// `state` is absent if the run was refused.
    pub(super) async fn finish(self, state: Option<Arc<RunState>>) {
        let Self { ledger, tally } = self;
        if let Some(state) = state {
            let _ = tokio::task::spawn_blocking(move || ledger.note(&state, tally)).await;
        }
    }
}
