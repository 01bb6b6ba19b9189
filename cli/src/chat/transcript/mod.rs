//! One session as a person reads it: what its records amount to, how each entry looks, and which
//! rows are in view.

mod entry;
mod log;
mod viewport;

pub(super) use self::entry::Entry;
pub(super) use self::log::Transcript;
