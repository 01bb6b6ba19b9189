//! The workflow of a batch, and all that goes into Temporal's history.
//!
//! Temporal replays this code, so it does no I/O and reads no clock but the workflow's. A change to
//! the commands that it gives needs `ctx.patched`; `tests/replay.rs` fails without that.

mod batch;
mod leases;
mod messages;
mod state;

pub(crate) use self::batch::{BatchHandle, BatchWorkflow, MAX_ATTEMPTS, handle_of, is_open};
pub(crate) use self::leases::{Answer, Ask, CoolDown, Settlement, is_leased, provider_limits};
pub(crate) use self::messages::{
    Assignment, AttemptEnd, Holder, NewRound, Place, Report, Snapshot, Trouble,
};
pub(crate) use self::state::{State, check_joins};
