//! Findings as text, for people and for machines.

mod excerpt;
mod github;
mod human;
mod json;
mod message;
mod sarif;
mod short;

pub use github::github;
pub use human::human;
pub use json::{json, json_list};
pub use sarif::sarif;
pub use short::short;
