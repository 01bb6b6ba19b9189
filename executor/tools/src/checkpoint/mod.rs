//! Checkpoints: Git trees of a workspace's files, in an object store of their own.
//!
//! A [`Tracker`] takes them. The [`Store`] compares them, merges them three-way, writes their files
//! back, and checks them out. Git is given a scratch Git folder for all that, so it knows none of the
//! user's hooks, filters or monitors, and their index and refs are only read. A checkpoint holds each
//! file's own bytes, whatever Git would convert when committing it.
//!
//! Paths in a tree are relative to the workspace. Everything here blocks.

mod apply;
mod branch;
mod combine;
mod coverage;
mod cutoff;
mod disk;
mod git_folder;
mod history;
mod pack;
mod pulse;
mod seed;
mod store;
mod traces;
mod tracker;
mod trees;
mod worktree;

pub use self::apply::Permissions;
pub use self::combine::{Patch, Prepared};
pub use self::history::History;
pub use self::pack::is_exported;
pub use self::pulse::Pulse;
pub use self::store::Store;
pub use self::tracker::{LeftOut, Scanned, Scope, Tracker};
pub use self::trees::{Difference, Step};
pub use self::worktree::copy;

/// The name of a store's folder, inside the folder of its run.
pub const FOLDER: &str = "checkpoints";
