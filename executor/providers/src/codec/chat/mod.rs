//! Chat Completions, and the servers that imitate it.

mod calls;
mod decode;
mod encode;

pub(crate) use self::decode::Stream;
pub(crate) use self::encode::{defaults, request};
