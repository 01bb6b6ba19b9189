//! The published formats (config, plan, run events, tests) and the vocabulary they share.
//!
//! Nothing here touches the disk or the network.

pub mod agenda;
pub mod auth;
mod bounded;
pub mod config;
pub mod delegation;
mod digest;
mod environment;
pub mod event;
pub mod expression;
pub mod graph;
pub mod host;
mod ids;
pub mod json;
pub mod json_schema;
pub mod mask;
pub mod permission;
pub mod plan;
pub mod secret;
mod status;
pub mod template;
pub mod test;
mod tidy;
pub mod tool;

pub use bounded::Bounded;
pub use digest::Digest;
pub use environment::Environment;
pub use ids::*;

/// A rough, provider-neutral token count for `bytes` of text.
pub fn estimate_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(4)
}

/// The start of `text`, short enough for an event or a denial.
pub fn abridge(text: &str) -> String {
    match text.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
