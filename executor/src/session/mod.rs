//! The one agent loop. Primary turns, tasks, workflow nodes and council seats all run through it.
//!
//! An agent calls tools, and some tools start agents. That circle is cut by the [`Delegation`]
//! trait: this module knows only the trait, and `delegation` above it implements it.

mod agent;
mod answer;
mod assignment;
mod background;
mod call;
mod compaction;
mod context;
mod exchange;
mod jobs;
mod offer;
mod people;
mod prompt;
mod report;
mod size;
mod tools;
mod turn;

pub(crate) use self::assignment::{
    Assignment, Parent, Worker, describe, no_inherited_route, skip_uncertain_call,
};
pub(crate) use self::call::{Call, Delegation};
pub(crate) use self::compaction::{check_compactable, compact_now};
pub use self::prompt::system_prompt;
pub(crate) use self::report::report;
