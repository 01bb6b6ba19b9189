//! The plan: everything that a run needs, decided and frozen.
//!
//! The digest ignores key order, so maps are sorted and anything ordered is an array.

mod agent;
mod command;
mod dialect;
mod model;
mod node;
pub mod path;
mod runtime;
mod seal;
mod services;
mod whole;
mod wording;
mod workflow;
mod worst_case;

pub use self::agent::*;
pub use self::command::*;
pub use self::dialect::*;
pub use self::model::*;
pub use self::node::*;
pub use self::runtime::*;
pub use self::seal::*;
pub use self::services::*;
pub use self::whole::*;
pub use self::wording::*;
pub use self::workflow::*;
pub use self::worst_case::*;
