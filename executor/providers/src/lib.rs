//! The four model APIs behind one interface: a conversation goes in, and a turn and its deltas
//! come out. This crate knows nothing of runs, sessions or tools.
//!
//! A request has three parts: [`request::body`] encodes a [`Conversation`], [`request::url`] gives
//! its address, and [`credentials`] finds its key. [`Http::send`] makes one attempt with them. When
//! to make another is for [`Attempts`] and [`Limiter`] to say.
//!
//! How one vendor differs from the next is in the plan's dialects, not here.

mod address;
mod codec;
mod conversation;
pub mod cost;
pub mod credentials;
mod endpoint;
mod fault;
mod http;
mod json;
mod limiter;
mod media;
mod meter;
mod rate;
mod reply;
pub mod request;
mod retry;
mod stream;
#[cfg(test)]
mod tests;
mod text_call;

pub use conversation::{Conversation, Message, ToolSpec};
pub use endpoint::EndpointError;
pub use fault::{Fault, Recovery};
pub use http::{ConnectError, Http};
pub use limiter::{InFlight, Limiter};
pub use meter::{Meter, Streamed};
pub use reply::{DeltaSink, Reply, Tokens};
pub use retry::Attempts;
pub use text_call::{CALL_AS_TEXT_ADVICE, has_call_as_text};
