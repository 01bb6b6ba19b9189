//! MCP servers, over stdio and streamable HTTP.

mod connection;
mod content;
mod server;
mod servers;
mod settings;
mod tool;

pub use self::connection::StartError;
pub use self::servers::{Servers, ServersError};
pub use self::settings::ServerSettings;
pub use self::tool::McpTool;
