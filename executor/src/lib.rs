//! Runs a frozen plan: verify, schedule, loop, journal. Typed errors and events come out; nothing
//! is printed, and no config is read.
//!
//! A run is one task on one thread. Its sessions are futures inside that task, so a parent that
//! has returned has no child left.

#![allow(deprecated, reason = "the loop does not share outputs yet")]

#[allow(dead_code, unreachable_pub, reason = "the loop does not use it yet")]
mod activity;
pub mod admission;
#[allow(dead_code, unreachable_pub, reason = "the loop does not use it yet")]
mod ask;
mod authority;
#[expect(dead_code, reason = "the loop does not use it yet")]
pub mod backend;
mod budget;
mod cancel;
pub mod clock;
mod council;
mod download;
mod files;
mod gate;
mod journal;
mod launch;
mod mcp;
#[expect(dead_code, reason = "the loop does not use it yet")]
mod offload;
mod process;
mod provider;
mod refusal;
mod reuse;
mod run;
pub mod sandbox;
pub mod scheduler;
mod session;
#[allow(dead_code, unused_imports, reason = "the loop still reads the copies")]
pub mod state;
#[allow(dead_code, unreachable_pub, reason = "the loop does not use it yet")]
mod stopwatch;
mod store;
mod tools;
#[allow(dead_code, unreachable_pub, reason = "the loop does not use it yet")]
mod update;
mod verify;
mod workflow;

pub use download::download;
pub use files::write_atomically;
pub use launch::{Flags, Machine, Resume, Start, resume, start};
pub use refusal::Refusal;
pub use run::Host;
pub use session::system_prompt;
pub use store::{Store, StoredRun};
pub use verify::{load_plan, require_digest};
pub use zuno_schema::Environment;
