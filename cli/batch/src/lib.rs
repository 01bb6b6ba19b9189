//! A batch runs one plan on many targets, each of which becomes an ordinary run.
//!
//! An [`Order`] says what is to be done, and never changes. Starting or resuming the batch is a
//! [`Round`]: a [`Schedule`] says which target is next, a [`Job`] runs it, and its [`Item`] goes into
//! the batch's [`Book`]. `zuno` drives these on one machine, and `zuno-temporal` on many. Nothing
//! here prints or knows Temporal.

mod error;
mod list;
mod number;

pub use error::Error;
pub use list::{List, MAX_LIST_BYTES, Source, Target, read_list};
pub use number::{Numbers, TargetNumber};
