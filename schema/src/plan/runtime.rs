//! Frozen limits, sandbox and MCP servers.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Routes;
use crate::Bounded;
use crate::config::{Network, OnUnavailable, SandboxMode};
use crate::template::Template;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub budget: Budget,
    pub subagent_depth: Bounded<0, 16>,
    pub delegations: Bounded<1, 64>,
    pub tool_calls: Bounded<1, 64>,
    pub mcp_connections: Bounded<1, 64>,
    pub tool_output_lines: Bounded<1>,
    pub tool_output_bytes: Bounded<1, 16_777_216>,
}

/// Ceilings on a whole run. `null` means no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// US dollars.
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_sessions: u64,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sandbox {
    /// The program that runs commands, with `-c`.
    pub shell: String,
    /// For a session that can edit. Any other gets `read-only`.
    pub mode: SandboxMode,
    pub network: Network,
    pub on_unavailable: OnUnavailable,
    pub writable_roots: BTreeSet<String>,
    pub protected_paths: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    pub threshold_percent: Bounded<1, 100>,
    pub reserved_tokens: u64,
    pub tail_turns: u64,
    pub tail_tokens: Option<u64>,
    /// `child` is `small_model`; without it the session's own model is inherited.
    pub routes: Routes,
    pub prompt: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpServer {
    #[serde(flatten)]
    pub connection: McpConnection,
    pub start_timeout_ms: Bounded<1>,
    pub call_timeout_ms: Bounded<1>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum McpConnection {
    Local {
        program: String,
        arguments: Vec<Template>,
        cwd: Option<String>,
        environment: BTreeMap<String, Template>,
    },
    Remote {
        url: Template,
        headers: BTreeMap<String, Template>,
    },
}

impl McpConnection {
    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Local { arguments, environment, .. } => {
                environment.values().chain(arguments).collect()
            }
            Self::Remote { url, headers } => headers.values().chain([url]).collect(),
        }
    }
}
