//! Says when checkpoints are taken and whose changes they hold, and journals them. How they are made
//! is up to `zuno_tools::checkpoint`.
//!
//! One is taken before and after each side effect that may change files. What differs between two
//! is the change of those whose side effects were under way, and with none it is somebody else's.

mod effects;
mod rewrite;
mod site;
mod source;

pub(crate) use self::effects::{Effect, undo_leftovers};
pub(crate) use self::rewrite::Rewritten;
pub(crate) use self::site::Site;
pub(crate) use self::source::{Checkpoints, RUN_CHECKOUT, needs_its_checkout, open_store};
