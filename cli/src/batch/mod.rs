//! Drives one round of a batch: here, or through `zuno-temporal`.

mod journals;
mod local;
mod temporal;

pub(crate) use self::journals::refresh;
pub(crate) use self::local::Local;
pub(crate) use self::temporal::{fetch, program, submit};
