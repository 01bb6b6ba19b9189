//! Runs a frozen plan: verify, schedule, loop, journal. It prints nothing and reads no config.
//!
//! A front end sets up an [`Engine`], starts or resumes a run with it, and gets one [`Handle`].
//! Prompts, steering, answers and cancellation go in through the handle, and [`Update`]s come out.
//! `cli/examples/steer.rs` is a whole program that does so.
//!
//! A run is one task on a thread of its own. Its sessions are futures inside that task, so a parent
//! that has returned has no child left. That thread never waits for a disk or a consumer, and works
//! on no large value.

mod activity;
pub mod admission;
mod ask;
mod authority;
pub mod backend;
mod cancel;
mod checkpoints;
pub mod clock;
mod compat;
mod consent;
mod delegation;
mod drift;
mod engine;
mod handle;
pub mod journal;
mod launch;
mod link;
mod listing;
mod offload;
mod reach;
mod recorder;
mod refusal;
mod reuse;
mod run;
mod session;
pub mod stand_ins;
pub mod state;
mod stopwatch;
mod store;
mod update;
mod verify;

pub use ask::{Answer, Ask, AskId, AskedCall, Presence};
pub use compat::{Host, Machine, StoredRun, download, resume, sandbox, start};
pub use engine::Engine;
pub use handle::Handle;
pub use launch::{
    Flags, Resume, Start, StartOptions, UndoError, Undone, gather_input, new_run_id,
    read_attachment,
};
pub use link::InputError;
pub use refusal::Refusal;
pub use session::system_prompt;
pub use store::{SavedRun, Store};
pub use update::{Measures, Update};
pub use verify::{load_plan, require_digest};
pub use zuno_schema::Environment;
pub use zuno_tools::files::write_atomically;
pub use zuno_tools::runner;
pub use zuno_workflow::scheduler;
