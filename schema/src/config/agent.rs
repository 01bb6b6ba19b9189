//! Agents, their permissions, and the presets that route them.

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::untrusted::{Classified, Untrusted};
use crate::json::Object;
use crate::permission::{Action, PermissionMode};
use crate::{AgentName, Bounded, CategoryName, ModelId, SkillName};

/// An agent. Keys other than those listed are sent to the provider, like `options`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Agent {
    /// What the agent is for. A delegating model reads this to choose a child.
    #[untrusted(Free)]
    pub description: Option<String>,
    /// The system prompt. On a built-in agent it replaces the built-in one.
    #[untrusted(Free)]
    pub prompt: Option<String>,
    /// Where the agent may run. Default for a new agent: `all`.
    #[untrusted(Free)]
    pub mode: Option<AgentMode>,
    /// Pins the agent to `provider/model`, whatever the active preset says.
    #[untrusted(Free)]
    pub model: Option<ModelId>,
    /// How hard `model` thinks. Needs `model`; excludes `variant`.
    #[untrusted(Free)]
    pub reasoning: Option<Level>,
    /// One of the `variants` of `model`. Needs `model`; excludes `reasoning`.
    #[untrusted(Free)]
    pub variant: Option<String>,
    /// Routes to try in order when `model` is out of retries or quota. Needs `model`.
    #[untrusted(Within)]
    pub fallback: Option<Vec<ModelChoice>>,
    /// Sampling temperature. Sent only to models declared with `"temperature": true`.
    #[schemars(range(min = 0, max = 2))]
    #[untrusted(Free)]
    pub temperature: Option<f64>,
    /// Nucleus sampling threshold.
    #[schemars(range(min = 0, max = 1))]
    #[untrusted(Free)]
    pub top_p: Option<f64>,
    /// Model turns before one closing request without tools. Default: 200.
    #[untrusted(Ceiling)]
    pub steps: Option<Bounded<1>>,
    /// The exact tools that the agent may see. It only removes tools, never adds them.
    #[untrusted(Allowlist)]
    pub tools: Option<Vec<String>>,
    /// The exact agents that this one may delegate to. It replaces the default list.
    #[untrusted(Allowlist)]
    pub delegates: Option<Vec<AgentName>>,
    /// Skills whose text is always part of the agent's prompt.
    #[serde(rename = "requiredSkills")]
    #[untrusted(Free)]
    pub required_skills: Option<Vec<SkillName>>,
    /// The agent's own rules, which come after the global ones and after its role.
    #[untrusted(Within)]
    pub permission: Option<Permission>,
    /// Request options, such as `maxTokens`, laid over the model's.
    #[untrusted(Free)]
    pub options: Option<Object>,
    /// Leaves the agent out of `zuno agent list`.
    #[untrusted(Free)]
    pub hidden: Option<bool>,
    /// Removes the agent.
    #[untrusted(Keeps(true))]
    pub disable: Option<bool>,
    /// For interactive clients, such as `#rrggbb` or a theme colour. It changes no run.
    #[untrusted(Free)]
    pub color: Option<String>,
    /// Renames the agent. Presets, workflows and `delegates` then use the new name.
    #[untrusted(AgentName)]
    pub name: Option<AgentName>,
    /// The keys that are not listed above. They are request options too.
    #[serde(flatten)]
    #[untrusted(Free)]
    pub other_options: Object,
}

/// `primary` runs only at the top of a run, `subagent` only as a child, `all` as either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentMode {
    /// Only at the top of a run.
    Primary,
    /// Only as a child.
    Subagent,
    /// As either.
    All,
}

impl AgentMode {
    /// Whether the agent may be the primary agent of a run.
    pub fn can_lead(self) -> bool {
        self != Self::Subagent
    }

    /// Whether the agent may be a delegate, a workflow node or a council seat.
    pub fn can_be_child(self) -> bool {
        self != Self::Primary
    }
}

/// A provider-neutral reasoning level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Deserialize, JsonSchema, Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// No reasoning.
    Off,
    /// The least reasoning.
    Low,
    /// More than `low`.
    Medium,
    /// More than `medium`. `--thinking` chooses it where it can.
    High,
    /// More than `high`.
    Xhigh,
    /// The most that the model can do.
    Max,
}

/// What tools may do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Permission {
    /// How asks are treated. Default: `standard`.
    #[untrusted(PermissionMode)]
    pub mode: Option<PermissionMode>,
    /// An action for each tool, or for each pattern under a tool. The last match wins.
    #[untrusted(Rules)]
    pub rules: Option<IndexMap<String, Actions>>,
}

/// One action for every call, or an action for each path, command, URL or agent pattern.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
pub enum Actions {
    /// The action for every call.
    Always(Action),
    /// An action for each pattern. The last match wins.
    ByPattern(IndexMap<String, Action>),
}

/// Routes for a whole team. A preset never creates agents or grants tools.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// A route for each agent. An agent's own `model` wins over it.
    #[untrusted(Within)]
    pub agents: Option<IndexMap<AgentName, ModelChoice>>,
    /// A route for each workflow node `category`. `council` routes the council's synthesis.
    #[untrusted(Within)]
    pub categories: Option<IndexMap<CategoryName, ModelChoice>>,
}

/// `provider/model`, alone or with a reasoning level.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
pub enum ModelChoice {
    /// The model alone.
    Bare(ModelId),
    /// The model with its reasoning level or fallbacks.
    Detailed(DetailedChoice),
}

impl Classified for ModelChoice {
    fn untrusted(key: &str) -> Untrusted {
        DetailedChoice::untrusted(key)
    }
}

/// A model with its reasoning level and fallbacks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct DetailedChoice {
    /// The model, as `provider/model`. Required once all layers are merged.
    #[untrusted(Free)]
    pub model: Option<ModelId>,
    /// How hard the model thinks on this route.
    #[untrusted(Free)]
    pub reasoning: Option<Level>,
    /// Routes to try in order when `model` is out of retries or quota.
    #[untrusted(Within)]
    pub fallback: Option<Vec<ModelChoice>>,
}

/// The models that a delegating model may pick for its child.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct ModelSelection {
    /// Adds `model` and `effort` to the `task` tool. Default: false.
    #[untrusted(Keeps(false))]
    pub enabled: Option<bool>,
    /// The exact `provider/model` ids that a `task` call may name.
    #[untrusted(Allowlist)]
    pub allowed_models: Option<Vec<ModelId>>,
}
