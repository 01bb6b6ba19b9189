//! Settings of the run itself, as written.

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use crate::Bounded;

/// How much work may run at once.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Concurrency {
    /// Read-only tool calls of one turn that run at once. Default: 8.
    #[untrusted(Free)]
    pub tool_calls: Option<Bounded<1, 64>>,
    /// Tasks, workflow nodes and council seats that run at once. Default: 8.
    #[untrusted(Free)]
    pub delegations: Option<Bounded<1, 64>>,
    /// MCP servers that start at once. Default: 8.
    #[untrusted(Free)]
    pub mcp_connections: Option<Bounded<1, 64>>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub lsp_requests: Option<Bounded<1, 64>>,
}

/// Ceilings on a whole run, children included.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Budget {
    /// US dollars. Every model that a run can reach then needs a `cost`.
    #[schemars(range(min = 0))]
    #[untrusted(Ceiling)]
    pub max_cost: Option<f64>,
    /// Input and output tokens together.
    #[untrusted(Ceiling)]
    pub max_tokens: Option<Bounded<1>>,
    /// Sessions started by one run. Default: 256.
    #[untrusted(Ceiling)]
    pub max_sessions: Option<Bounded<1>>,
    /// Milliseconds of running time.
    #[untrusted(Ceiling)]
    pub timeout_ms: Option<Bounded<1>>,
}

/// What a `shell` command can reach.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Sandbox {
    /// Where commands may write. Default: `workspace-write`.
    #[untrusted(Only("read-only"))]
    pub mode: Option<SandboxMode>,
    /// What commands may connect to: `deny` (the default), `loopback`, `allow`, or `{"hosts": []}`.
    #[serde(default, deserialize_with = "kind_of_network")]
    #[schemars(with = "Option<NetworkSetting>")]
    #[untrusted(Only("deny"))]
    pub network: Option<Network>,
    /// What happens where the sandbox cannot be enforced. Default: `deny`, which withholds `shell`.
    #[untrusted(Only("deny"))]
    pub on_unavailable: Option<OnUnavailable>,
    /// Not used: zuno has one backend.
    #[untrusted(Free)]
    pub backend: Option<SandboxBackend>,
    /// Folders outside the workspace that commands may write to.
    #[untrusted(Grant)]
    pub writable_roots: Option<Vec<String>>,
    /// Paths that nothing may write to.
    #[untrusted(Restrictions)]
    pub protected_paths: Option<Vec<String>>,
    /// Paths that nothing may read, beside the usual stores of credentials such as `~/.ssh`.
    #[untrusted(Restrictions)]
    pub hidden_paths: Option<Vec<String>>,
    /// Paths that may be read although they are hidden.
    #[untrusted(Grant)]
    pub readable_paths: Option<Vec<String>>,
    /// The names of variables that commands get although they hold a credential.
    #[untrusted(Grant)]
    pub env: Option<Vec<String>>,
}

/// `sandbox.network` as it is written.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
#[non_exhaustive]
pub enum NetworkSetting {
    /// `deny`, `loopback` or `allow`.
    Word(Network),
    /// The only hosts that commands may reach.
    Listed(HostList),
}

/// The hosts that commands may reach, through a proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HostList {
    /// Each is like `example.com`, `example.com:443` or `*.example.com`.
    #[untrusted(Grant)]
    pub hosts: Option<Vec<String>>,
}

fn kind_of_network<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Network>, D::Error> {
    Ok(Option::deserialize(input)?.map(|setting| match setting {
        NetworkSetting::Word(network) => network,
        NetworkSetting::Listed(_) => Network::Hosts,
    }))
}

/// Where commands may write, from narrowest to widest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SandboxMode {
    /// Not in the workspace.
    ReadOnly,
    /// In the workspace and the writable roots.
    #[default]
    WorkspaceWrite,
    /// Anywhere: there is no sandbox.
    DangerFullAccess,
}

/// What commands may connect to, from narrowest to widest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Network {
    /// Nothing.
    #[default]
    Deny,
    /// A loopback of each command's own, where it reaches only what it started.
    Loopback,
    /// That, and the listed hosts. In config it is written `{"hosts": [...]}`.
    Hosts,
    /// Anything.
    Allow,
}

/// What happens on a machine that cannot enforce the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OnUnavailable {
    /// The `shell` tool is withheld.
    #[default]
    Deny,
    /// Commands run without a sandbox.
    RunUnconfined,
}

/// The sandbox's implementation. zuno has one, so this has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SandboxBackend {
    /// The program chooses.
    Auto,
    /// The native backend.
    Native,
}

/// How much of a tool's output reaches the model. The rest is cut.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct ToolOutput {
    /// The most lines. Default: 2000.
    #[untrusted(Free)]
    pub max_lines: Option<Bounded<1>>,
    /// The most bytes. Default: 51200, and less for a model with a small context.
    #[untrusted(Free)]
    pub max_bytes: Option<Bounded<1, 16_777_216>>,
}

/// How a long history is summarised to fit the model's context.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Compaction {
    /// Whether history is compacted at all. Default: true.
    #[untrusted(Free)]
    pub auto: Option<bool>,
    /// How full the context gets before compaction. Default: 80.
    #[untrusted(Free)]
    pub threshold_percent: Option<Bounded<1, 100>>,
    /// Not used.
    #[untrusted(Free)]
    pub prune: Option<bool>,
    /// The latest turns, kept word for word if they fit. Default: 2.
    #[untrusted(Free)]
    pub tail_turns: Option<Bounded<0>>,
    /// The most tokens that the kept turns may take. Default: a quarter of the context.
    #[untrusted(Free)]
    pub preserve_recent_tokens: Option<Bounded<0>>,
    /// Tokens of the context to keep free, if that is more than the threshold leaves.
    #[untrusted(Free)]
    pub reserved: Option<Bounded<0>>,
}

/// What project files may do without `--trust-project`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// Lets project files name programs to run: `true`, or the absolute folders that may.
    #[untrusted(Grant)]
    pub project_host_commands: Option<TrustedProjects>,
}

/// Every project or none, or the projects below some folders.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
pub enum TrustedProjects {
    /// Whether every project is trusted.
    All(bool),
    /// The absolute folders whose projects are trusted.
    Under(Vec<String>),
}

/// Where skills are found and how much of the context they may take.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Skills {
    /// More folders to search for `SKILL.md` files.
    #[untrusted(Free)]
    pub paths: Option<Vec<String>>,
    /// Skipped with a warning: compiling never uses the network.
    #[untrusted(Free)]
    pub urls: Option<Vec<String>>,
    /// Whether prompts list the available skills. Default: true.
    #[untrusted(Free)]
    pub include_instructions: Option<bool>,
    /// Tokens for that list. Default: 2% of the model's context, at most 10000.
    #[untrusted(Free)]
    pub max_context_tokens: Option<Bounded<1>>,
    /// Tokens for loaded skills. Default: 10% of the model's context, from 2000 to 32000.
    #[untrusted(Free)]
    pub max_selected_context_tokens: Option<Bounded<1>>,
    /// Settings by path. The last match wins.
    #[untrusted(Within)]
    pub config: Option<Vec<SkillSetting>>,
}

/// Settings for the skill at a path, or for all skills below it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct SkillSetting {
    /// A skill's folder or its `SKILL.md`.
    #[untrusted(Free)]
    pub path: Option<String>,
    /// `false` removes the skill.
    #[untrusted(Free)]
    pub enabled: Option<bool>,
    /// Applies to every skill below `path`.
    #[untrusted(Free)]
    pub recursive: Option<bool>,
    /// How a model learns of the skill.
    #[untrusted(Free)]
    pub exposure: Option<Exposure>,
}

/// `index` lists a skill in the prompt, `search` only in the `skill` tool, `explicit` nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    /// Listed in the prompt.
    Index,
    /// Listed by the `skill` tool.
    Search,
    /// Loaded only by name.
    Explicit,
}

/// An MCP server: a program to start, or an address to call.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct McpServer {
    /// `local` starts `command`; `remote` calls `url`.
    #[serde(rename = "type")]
    #[untrusted(Address)]
    pub kind: Option<McpKind>,
    /// `false` switches the server off, even one from a lower layer.
    #[untrusted(Keeps(false))]
    pub enabled: Option<bool>,
    /// The program and its arguments.
    #[untrusted(Program)]
    pub command: Option<Vec<String>>,
    /// The program's folder, relative to the workspace.
    #[untrusted(Program)]
    pub cwd: Option<String>,
    /// Variables for the program. Credentials reach it only through here.
    #[untrusted(Program)]
    pub environment: Option<IndexMap<String, String>>,
    /// The address of a streamable HTTP server.
    #[untrusted(Address)]
    pub url: Option<String>,
    /// HTTP headers for `url`.
    #[untrusted(Credential)]
    pub headers: Option<IndexMap<String, String>>,
    /// Not used: signing in needs a person. Put a token in `headers`.
    #[untrusted(Free)]
    pub oauth: Option<Value>,
    /// Milliseconds to start and list tools (default 30000), and for each call (default 120000).
    #[untrusted(Free)]
    pub timeout: Option<Bounded<1>>,
}

/// How an MCP server is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum McpKind {
    /// A program that zuno starts.
    Local,
    /// A streamable HTTP server.
    Remote,
}
