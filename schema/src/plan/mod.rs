//! The plan: everything that a run needs, decided and frozen.
//!
//! The digest ignores key order, so maps are sorted and anything ordered is an array.

mod agent;
mod model;
mod runtime;
mod seal;
mod whole;
mod wording;
mod workflow;

pub use self::agent::*;
pub use self::model::*;
pub use self::runtime::*;
pub use self::seal::*;
pub use self::whole::*;
pub use self::wording::*;
pub use self::workflow::*;
