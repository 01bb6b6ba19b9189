//! A workspace and what acts on it: the permission gate, the sandbox, the file, shell and web
//! tools, and MCP servers. This crate knows nothing of runs, sessions or providers.
//!
//! A tool gets a [`Context`]. It works out what its call would do, has the [`Gate`] judge that, and
//! hands the verdict to its [`Supervisor`]. Only when that agrees does it act. Whatever touches the
//! disk or scans a model's text runs off the caller's thread.

pub mod agenda;
pub mod arguments;
mod call;
pub mod checkpoint;
mod execute;
pub mod files;
mod folder;
mod gate;
mod git;
mod grant;
mod ignored;
pub mod lsp;
pub mod mcp;
pub mod native;
pub mod output;
mod paths;
mod process;
pub mod proof;
pub mod runner;
pub mod sandbox;
mod shell_line;
pub mod step;
mod text_file;
mod walk;
pub mod web;
mod workspace;

pub use call::{Context, Effect, FileEdit, Intent, Reach, Skills, Stop, Supervisor};
pub use gate::{Access, Gate, Objection};
pub use git::Git;
pub use grant::Grant;
pub use workspace::{Surroundings, Workspace};
