//! A front end's own copy of a run's state.

use std::sync::Arc;

use zuno_executor::state::RunState;
use zuno_schema::event::{Event, Record};

/// Takes a record into `state`, which the first record of a run begins.
pub(crate) fn fold(state: &mut Option<RunState>, record: &Arc<Record>) {
    match (&record.event, state.as_mut()) {
        (Event::RunStarted(_), _) => *state = RunState::new(record).ok(),
        // The executor has folded the same records, so none is out of place.
        (_, Some(state)) => _ = state.fold(record),
        (_, None) => {}
    }
}
