//! Says when checkpoints are taken and whose changes they hold, and journals them. How they are made
//! is up to `zuno_tools::checkpoint`.
//!
//! A checkpoint is taken before and after each side effect that may change files. The difference
//! between two is attributed to the side effects that ran in between. If none ran, it was made
//! outside the run, and is not recorded as a change.

mod effects;
mod rewrite;
mod site;
mod source;

pub(crate) use self::effects::{Effect, undo_leftovers};
pub(crate) use self::rewrite::Rewritten;
pub(crate) use self::site::Site;
pub(crate) use self::source::{Checkpoints, RUN_CHECKOUT, needs_its_checkout, open_store};
