//! Starts and resumes runs: everything between a plan and its last event.
//!
//! A run's life is a series of stretches. Each begins with `run_started` or `run_resumed`, and ends
//! with `run_finished`.

mod checks;
mod decisions;
mod git;
mod inbox;
mod input;
mod loose_ends;
mod options;
mod preflight;
mod resume;
mod run_worktree;
mod seams;
mod serve;
mod services;
mod start;
mod stretch;
mod title;
mod undo;
mod work;

pub use self::input::{gather as gather_input, read_attachment};
pub use self::options::{Flags, Resume, Start, StartOptions};
pub(crate) use self::resume::{reopen, resume};
pub(crate) use self::seams::{Launch, Seams};
pub use self::start::new_run_id;
pub(crate) use self::start::start;
pub(crate) use self::undo::Extent;
pub(crate) use self::undo::undo;
pub use self::undo::{UndoError, Undone};
