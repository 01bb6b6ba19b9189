//! How runs, sessions and requests begin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cause, Input, RunWorktree};
use crate::config::OnUnavailable;
use crate::json::Object;
use crate::plan::{Budget, PromptPart, Routing};
use crate::{AgentName, CouncilName, Digest, ModelId, RunId, SkillName, WorkflowName};

/// What a run was started with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunStarted {
    /// The run's id.
    pub run: RunId,
    /// The version of the event format.
    pub format: u64,
    /// The digest of the plan.
    pub digest: Digest,
    /// The folder that the run works in.
    pub workspace: String,
    /// The workspace's Git commit, if it has one.
    pub commit: Option<String>,
    /// The primary agent.
    pub agent: AgentName,
    /// What the run is for.
    pub target: Target,
    /// The prompt and its attachments.
    pub input: Input,
    /// Skills loaded into the primary agent.
    pub skills: Vec<SkillName>,
    /// The limits and choices of the run.
    pub settings: Settings,
    /// The run whose finished nodes may be adopted.
    pub reuse: Option<RunId>,
    /// Whether requests are shown instead of sent.
    pub dry_run: bool,
    /// The inputs of the run's workflow, defaults included.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub inputs: Object,
    /// The path of the one node that is to run, with what it needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// The folder that the run began in, if it was imported to another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
    /// Present if it works in a private checkout of the workspace, and leaves a branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<RunWorktree>,
}

/// What a run is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The primary agent answers the prompt.
    Agent,
    /// A workflow runs under the primary agent's authority.
    Workflow(WorkflowName),
    /// A council does.
    Council(CouncilName),
}

/// What whoever started or resumed the run decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The limits in force.
    pub budget: Budget,
    /// Whether a node's failure cancels the other nodes.
    pub fail_fast: bool,
    /// Whether every ask is granted.
    pub yes: bool,
    /// What becomes of `shell` where the sandbox cannot be enforced.
    pub sandbox_on_unavailable: OnUnavailable,
    /// Whether the run fails if a call was denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fail_on_denial: bool,
}

/// What a session was given when it began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStarted {
    /// The agent that it runs.
    pub agent: AgentName,
    /// What it was started for.
    pub cause: Cause,
    /// What its parent called the task, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    /// Its route and fallbacks.
    pub routing: Routing,
    /// The tools that it holds. It never gets more.
    pub tools: Vec<ToolIdentity>,
    /// The skills whose text is in the system prompt.
    pub skills: Vec<SkillName>,
    /// What the MCP servers of its tools say about using them, each under its server's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub server_instructions: Vec<PromptPart>,
}

/// Identifies a tool across processes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolIdentity {
    /// The name that a model calls it by.
    pub name: String,
    /// For an MCP tool, the digest of its schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Digest>,
}

/// One attempt at a model request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestStarted {
    /// The model that is asked.
    pub model: ModelId,
    /// The route's reasoning level or variant.
    pub reasoning: Option<String>,
    /// Counts from 1.
    pub attempt: u64,
    /// The size of the request body.
    pub bytes: usize,
    /// The digest of the plan's `model_selection`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Digest>,
    /// In a dry run, what would have been sent.
    #[serde(flatten)]
    pub unsent: Option<Unsent>,
}

/// A request that a dry run shows instead of sending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unsent {
    /// Where it would go, with references such as `{env:NAME}` as written.
    pub url: String,
    /// The route's frozen parameters.
    pub parameters: Object,
    /// The names of the tools that it offers.
    pub tools: Vec<String>,
    /// An estimate of its size.
    pub prompt_tokens: u64,
    /// Its whole body.
    pub body: Value,
}
