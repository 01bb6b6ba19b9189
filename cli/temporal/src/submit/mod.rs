//! The submitter: hands a round to Temporal, follows it, and copies each run that ends to this machine.

mod commands;
mod mirror;
mod notices;
mod server;
mod submitter;

pub(crate) use self::commands::{cancel, fetch, run};
pub(crate) use self::notices::tell;
