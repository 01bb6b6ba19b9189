//! The Agent Client Protocol, version 1: JSON-RPC in lines over the standard streams. Each of its
//! sessions is a `conversation`, and has the id of its run.
//!
//! See <https://agentclientprotocol.com/protocol/overview>.

mod asks;
mod calls;
mod content;
mod feed;
mod options;
mod rpc;
mod server;
mod session;

pub(crate) use self::server::serve;
