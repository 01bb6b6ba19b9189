//! Config as people write it. Every field is optional, because a layer may set any part alone.
//!
//! The doc comments here are also the tooltips of the published JSON Schema.

mod agent;
mod command;
mod cursor;
mod dialect;
mod price;
mod provider;
mod runtime;
mod services;
mod untrusted;
mod workflow;

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::agent::*;
pub use self::command::*;
pub use self::cursor::{Cursor, Keys};
pub use self::dialect::DialectName;
pub use self::price::*;
pub use self::provider::*;
pub use self::runtime::*;
pub use self::services::*;
pub use self::untrusted::{Classified, Lookup, Untrusted};
pub use self::workflow::*;
use crate::json::Object;
use crate::{AgentName, Bounded, ModelId, PresetName, ProviderId, ServerName, WorkflowName};

/// The steps of every config type, for a glob import. See [`Cursor`].
pub mod fields {
    pub use super::{
        ActionsFields, AgentFields, BudgetFields, CommandLineFields, CommandSandboxFields,
        CompactionFields, ConcurrencyFields, ConfigFields, CostFields, DetailedChoiceFields,
        ForEachFields, HostListFields, LanguageServerFields, LimitFields, LspSettingFields,
        McpServerFields, ModalitiesFields, ModelChoiceFields, ModelFields, ModelProviderFields,
        ModelSelectionFields, NetworkSettingFields, NodeFields, OutputSettingFields,
        PermissionFields, PresetFields, ProviderFields, ProviderOptionsFields,
        ReasoningOptionFields, RepeatFields, RetryFields, SandboxFields, SkillSettingFields,
        SkillsFields, SlashCommandFields, TierSizeFields, TimeoutFields, ToolOutputFields,
        TrustFields, TrustedProjectsFields, VariantFields, WebSearchFields, WorkflowFields,
    };
}

/// One layer of zuno config.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[schemars(title = "zuno config")]
pub struct Config {
    /// The default model, as `provider/model`. A primary agent with no route of its own uses it.
    #[untrusted(Free)]
    pub model: Option<ModelId>,
    /// The model for cheap side work such as compaction, as `provider/model`.
    #[untrusted(Free)]
    pub small_model: Option<ModelId>,
    /// The active entry of `presets`. `null` does not clear a lower layer's choice.
    #[untrusted(Free)]
    pub preset: Option<PresetName>,
    /// Named teams: a model and a reasoning level for each agent and category.
    #[untrusted(Within)]
    pub presets: Option<IndexMap<PresetName, Preset>>,
    /// Providers and their models, by the id that routes use before the slash.
    #[untrusted(Within)]
    pub provider: Option<IndexMap<ProviderId, Provider>>,
    /// When set, only these providers can be routed to.
    #[untrusted(Allowlist)]
    pub enabled_providers: Option<Vec<ProviderId>>,
    /// Providers that can never be routed to.
    #[untrusted(Restrictions)]
    pub disabled_providers: Option<Vec<ProviderId>>,
    /// New agents, and changes to the built-in ones.
    #[untrusted(Within)]
    pub agents: Option<IndexMap<AgentName, Agent>>,
    /// The primary agent of a run. Default: `orchestrator`.
    #[untrusted(PrimaryAgent)]
    pub default_agent: Option<AgentName>,
    /// How many levels of children a run may have. A ceiling, not a grant. Default: 1.
    #[untrusted(Ceiling)]
    pub subagent_depth: Option<Bounded<0, 16>>,
    /// Lets a delegating model pick its child's model from a fixed list.
    #[untrusted(Within)]
    pub subagent_model_selection: Option<ModelSelection>,
    /// Fixed graphs of agents, commands and approvals, run with `--workflow` or through the `workflow` tool.
    #[untrusted(Within)]
    pub workflows: Option<IndexMap<WorkflowName, Workflow>>,
    /// Rules for every agent. They can narrow a built-in role but never widen it.
    #[untrusted(Within)]
    pub permission: Option<Permission>,
    /// Shorthand for rules that allow (`true`) or deny (`false`) whole tools.
    #[untrusted(Rules)]
    pub tools: Option<IndexMap<String, bool>>,
    /// Where skills are found and how much of the context they may take.
    #[untrusted(Within)]
    pub skills: Option<Skills>,
    /// Files or globs whose text every agent receives, beside `AGENTS.md`. Layers add up.
    #[untrusted(Free)]
    pub instructions: Option<Vec<String>>,
    /// MCP servers. Their tools are named `<server>_<tool>`.
    #[untrusted(Within)]
    pub mcp: Option<IndexMap<ServerName, McpServer>>,
    /// The language servers of the `lsp` tool, by id. `true` means all that zuno knows. Default: none.
    #[untrusted(Service)]
    #[schemars(with = "Option<LspSetting>")]
    pub lsp: Option<Value>,
    /// The service behind the `web_search` tool. Without it there is no such tool.
    #[untrusted(Within(<WebSearch as Classified>::untrusted))]
    #[schemars(with = "Option<WebSearch>")]
    pub web_search: Option<Object>,
    /// Prompts that a person in a chat sends by name, as `/name`. They are not in the plan.
    #[untrusted(Free)]
    #[schemars(with = "Option<IndexMap<String, SlashCommand>>")]
    pub command: Option<Object>,
    /// How much work may run at once.
    #[untrusted(Within)]
    pub concurrency: Option<Concurrency>,
    /// Ceilings on a whole run, children included.
    #[untrusted(Within)]
    pub budget: Option<Budget>,
    /// What a `shell` command can reach.
    #[untrusted(Within)]
    pub sandbox: Option<Sandbox>,
    /// The program that runs `shell` commands, called with `-c`. Default: `bash`.
    #[untrusted(Program)]
    pub shell: Option<String>,
    /// Whether a run takes checkpoints, by which its changes can be listed and undone. Default: true.
    #[untrusted(Keeps(true))]
    pub snapshot: Option<bool>,
    /// How much of a tool's output reaches the model.
    #[untrusted(Within)]
    pub tool_output: Option<ToolOutput>,
    /// How a long history is summarised to fit the model's context.
    #[untrusted(Within)]
    pub compaction: Option<Compaction>,
    /// What project files may do. Only a layer outside the project can set it.
    #[untrusted(Within)]
    pub trust: Option<Trust>,

    /// The JSON Schema that editors check this file against.
    #[serde(rename = "$schema")]
    #[untrusted(Free)]
    pub schema: Option<String>,
    /// For interactive clients; not used by zuno.
    #[serde(rename = "logLevel")]
    #[untrusted(Free)]
    pub log_level: Option<String>,
    /// For interactive clients; not used by zuno.
    #[serde(rename = "productAgent")]
    #[untrusted(Free)]
    pub product_agent: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub acp: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub attachment: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub continuity: Option<Value>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub formatter: Option<Value>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub goal: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub learning: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub mcp_tool_exposure: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub memory: Option<Value>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub navigation: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub references: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub runtime: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub server: Option<Object>,
    /// For interactive clients; not used by zuno.
    #[untrusted(Free)]
    pub watcher: Option<Object>,
}

/// Top-level keys that are accepted and left out of the plan.
pub const CLIENT_KEYS: &[&str] = &[
    "$schema",
    "acp",
    "attachment",
    "command",
    "continuity",
    "formatter",
    "goal",
    "learning",
    "logLevel",
    "mcp_tool_exposure",
    "memory",
    "navigation",
    "productAgent",
    "references",
    "runtime",
    "server",
    "watcher",
];

#[cfg(test)]
mod tests {
    use super::fields::*;
    use super::{Agent, CLIENT_KEYS, Config, Cursor, Keys, McpServer, ProviderOptions, Sandbox};

    /// A cursor that only remembers its last key.
    struct LastKey<T>(&'static str, Option<T>);

    impl<T> Cursor<T> for LastKey<T> {
        type To<U> = LastKey<U>;

        fn step<U>(self, key: &'static str) -> LastKey<U> {
            LastKey(key, None)
        }

        fn cast<U>(self) -> LastKey<U> {
            LastKey(self.0, None)
        }
    }

    fn at<T>() -> LastKey<T> {
        LastKey("", None)
    }

    #[test]
    fn a_step_takes_the_key_that_serde_reads() {
        assert_eq!(at::<Config>().sandbox().writable_roots().0, "writableRoots");
        assert_eq!(at::<ProviderOptions>().base_url().0, "baseURL");
        assert_eq!(at::<McpServer>().kind().0, "type");
    }

    #[test]
    fn the_keys_of_a_type_are_those_of_its_schema() {
        let schema = crate::json_schema::config();
        let definitions = &schema["definitions"];
        for (keys, object) in [
            (Config::KEYS, &schema),
            (Agent::KEYS, &definitions["Agent"]),
            (ProviderOptions::KEYS, &definitions["ProviderOptions"]),
            (Sandbox::KEYS, &definitions["Sandbox"]),
        ] {
            assert_eq!(Vec::from_iter(object["properties"].as_object().unwrap().keys()), keys);
        }
    }

    #[test]
    fn every_client_key_is_a_key_of_the_config() {
        for key in CLIENT_KEYS {
            assert!(Config::KEYS.contains(key), "{key}");
        }
    }
}
