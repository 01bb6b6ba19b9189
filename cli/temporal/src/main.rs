//! The `zuno-temporal` binary.
#![expect(unused, reason = "no command uses these yet")]

mod connection;
mod log;
mod store;
mod worker;
mod workflow;

fn main() {}
