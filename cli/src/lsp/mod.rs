//! The language server. It only translates: the answers are those of [`zuno_compiler::editor`].

mod documents;
mod findings;
mod positions;
mod requests;
mod server;
mod transport;

pub(crate) use self::server::serve;
