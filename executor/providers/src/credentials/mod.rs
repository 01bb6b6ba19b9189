//! Where a provider's credential comes from: the plan's references, `auth.json`, or a command.

mod command;
mod references;
mod source;

pub use self::command::CommandError;
pub use self::references::{Missing, References, inheritable};
pub(crate) use self::source::Kind;
pub use self::source::Source;
