//! Drives one round of a batch: here, or through `zuno-temporal`.

mod local;
mod temporal;

pub(crate) use self::local::{Local, refresh};
pub(crate) use self::temporal::{fetch, program, submit};
