//! The events of a run. The journal, the JSON output, the views and resume all read these.

mod advice;
mod cause;
mod delta;
mod failure;
mod files;
mod instance;
mod message;
mod outcome;
mod record;
mod results;
mod start;
mod step;
mod usage;

pub use self::advice::*;
pub use self::cause::*;
pub use self::delta::*;
pub use self::failure::*;
pub use self::files::*;
pub use self::instance::*;
pub use self::message::*;
pub use self::outcome::*;
pub use self::record::*;
pub use self::results::*;
pub use self::start::*;
pub use self::step::*;
pub use self::usage::*;
pub use crate::tool::arguments::Delivery;

/// The format of the journals that this version writes. It reads every earlier one too.
pub const FORMAT: u64 = 2;
