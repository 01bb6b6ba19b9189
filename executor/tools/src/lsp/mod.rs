//! The `lsp` tool, and the language servers behind it.
//!
//! See <https://microsoft.github.io/language-server-protocol/specifications/lsp/3.17/specification/>.

mod answers;
mod client;
mod server;
mod tool;

pub use self::tool::LanguageServers;
