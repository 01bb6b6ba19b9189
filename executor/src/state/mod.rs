//! What a run's events add up to. The agent loop, resume and every view read this one fold, so a
//! live run and its journal cannot disagree.

mod copies;
mod files;
mod history;
mod run;
mod session;
mod shared;
mod steps;
mod tree;

pub use self::copies::{Message, PendingCall};
pub use self::files::{Files, NoSelection, RecordedChange};
pub(crate) use self::history::{CallResult, Entry, History};
pub use self::run::{Job, NodeRecord, OutOfPlace, PRIMARY, RunState};
pub use self::session::SessionState;
pub(crate) use self::shared::Shared;
pub use self::steps::{StepState, Steps};
