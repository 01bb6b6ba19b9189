//! What a workflow means: which node runs when, with which values, and how each one ends.
//!
//! This crate does no I/O, and knows nothing of models, sandboxes or journals. A [`Host`] does the
//! work of agents, commands and approvals, and keeps the record. Each step is decided from that
//! record, so a resumed workflow is simply one whose record an earlier process began.

mod choices;
mod drive;
mod ending;
mod host;
mod inputs;
mod interpreter;
mod prompt;
mod results;
pub mod scheduler;
mod scope;
pub mod shape;
mod tasks;

pub use self::host::{AgentTask, CommandEnd, CommandTask, Host};
pub use self::inputs::{BadInputs, complete_inputs};
pub use self::interpreter::{Invocation, run};
pub use self::prompt::Prompt;
pub use self::results::NO_EXIT;
