//! The four model APIs behind one interface: a conversation goes in, and a turn and its deltas
//! come out. This crate knows nothing of runs, sessions or tools.
//!
//! [`request::body`] encodes a [`Conversation`], and [`Http::send`] makes one attempt with it.
//! When to make another is for [`Attempts`] and [`Limiter`] to say.

mod codec;
mod conversation;
pub mod cost;
pub mod credentials;
mod endpoint;
mod fault;
mod http;
mod json;
mod limiter;
mod reply;
pub mod request;
mod retry;
mod stream;
#[cfg(test)]
mod tests;

pub use conversation::{Conversation, Message, ToolSpec};
pub use endpoint::EndpointError;
pub use fault::{Fault, Recovery};
pub use http::{ConnectError, Http};
pub use limiter::{InFlight, Limiter};
pub use reply::{DeltaSink, Reply, Tokens};
pub use retry::Attempts;
