//! Frozen limits, sandbox and MCP servers.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Route, Routes};
use crate::Bounded;
use crate::config::{Network, OnUnavailable, SandboxMode};
use crate::template::Template;

/// The limits of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// Ceilings on the whole run.
    pub budget: Budget,
    /// How many levels of children a run may have.
    pub subagent_depth: Bounded<0, 16>,
    /// Tasks, workflow nodes and council seats that run at once.
    pub delegations: Bounded<1, 64>,
    /// Read-only tool calls of one turn that run at once.
    pub tool_calls: Bounded<1, 64>,
    /// MCP servers that start at once.
    pub mcp_connections: Bounded<1, 64>,
    /// The most lines of a tool's output that reach the model.
    pub tool_output_lines: Bounded<1>,
    /// The most bytes of a tool's output that reach the model.
    pub tool_output_bytes: Bounded<1, 16_777_216>,
}

/// Ceilings on a whole run. `null` means no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// US dollars.
    pub max_cost: Option<f64>,
    /// Input and output tokens together.
    pub max_tokens: Option<u64>,
    /// Sessions started by the run.
    pub max_sessions: u64,
    /// Milliseconds of running time.
    pub timeout_ms: Option<u64>,
}

/// What commands can reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sandbox {
    /// The program that runs commands, with `-c`.
    pub shell: String,
    /// For a session that can edit. Any other gets `read-only`.
    pub mode: SandboxMode,
    /// What commands may connect to.
    pub network: Network,
    /// What happens where the sandbox cannot be enforced.
    pub on_unavailable: OnUnavailable,
    /// Folders outside the workspace that commands may write to.
    pub writable_roots: BTreeSet<String>,
    /// Paths that nothing may write to.
    pub protected_paths: BTreeSet<String>,
    /// Paths that nothing may read, beside the usual stores of credentials.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden_paths: BTreeSet<String>,
    /// Paths that may be read although they are hidden.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub readable_paths: BTreeSet<String>,
    /// Variables that commands get although they hold a credential.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub env: BTreeSet<String>,
    /// What commands may reach if `network` is `hosts`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
}

/// How a long history is summarised to fit the model's context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    /// How full the context gets before compaction.
    pub threshold_percent: Bounded<1, 100>,
    /// Tokens of the context to keep free, if that is more than the threshold leaves.
    pub reserved_tokens: u64,
    /// The latest turns, kept word for word if they fit.
    pub tail_turns: u64,
    /// The most tokens that the kept turns may take. `null` means a quarter of the context.
    pub tail_tokens: Option<u64>,
    /// `child` is `small_model`; without it the session's own model is inherited.
    pub routes: Routes,
    /// The system prompt of the request for a summary.
    pub prompt: String,
}

/// How a conversation gets its title.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Titles {
    /// `small_model`. Without it the primary agent's model is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// The system prompt of the request.
    pub prompt: String,
}

impl Titles {
    /// Titles from `route`, asked for with `prompt`.
    pub fn new(route: Option<Route>, prompt: String) -> Self {
        Self { route, prompt }
    }
}

/// An MCP server that some agent may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpServer {
    /// How the server is reached.
    #[serde(flatten)]
    pub connection: McpConnection,
    /// Milliseconds to start and list its tools.
    pub start_timeout_ms: Bounded<1>,
    /// Milliseconds for each call.
    pub call_timeout_ms: Bounded<1>,
}

/// How an MCP server is reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum McpConnection {
    /// A program that is started, and spoken to over its standard streams.
    Local {
        /// The program.
        program: String,
        /// Its arguments.
        arguments: Vec<Template>,
        /// Its folder, relative to the workspace.
        cwd: Option<String>,
        /// Variables that are set for it.
        environment: BTreeMap<String, Template>,
    },
    /// A streamable HTTP server.
    Remote {
        /// Its address.
        url: Template,
        /// HTTP headers for every request.
        headers: BTreeMap<String, Template>,
    },
}

impl McpConnection {
    /// Every value that is filled in when a run starts.
    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Local { arguments, environment, .. } => {
                environment.values().chain(arguments).collect()
            }
            Self::Remote { url, headers } => headers.values().chain([url]).collect(),
        }
    }
}
