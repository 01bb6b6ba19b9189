//! Frozen agents and the text that they receive.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Route, Routing};
use crate::config::{AgentMode, Exposure};
use crate::permission::{PermissionMode, Rule, hiding};
use crate::tool::{Tool, mcp_prefix};
use crate::{AgentName, Bounded, Digest, ModelId, ServerName, SkillName};

/// An agent, with everything about it decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// What a delegating model reads to choose a child.
    pub description: String,
    /// Where the agent may run.
    pub mode: AgentMode,
    /// The models that it can run on.
    pub routes: Routes,
    /// Model turns before the closing request.
    pub steps: Bounded<1>,
    /// The most that the agent can have. As a child it has only those that its parent has too.
    pub tools: BTreeSet<Tool>,
    /// What it has beside `tools` while a person is there to see and to answer.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub with_a_person: BTreeSet<Tool>,
    /// Tools that its config names and that zuno does not have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_provided: BTreeSet<String>,
    /// The MCP tools that it may receive.
    #[serde(default, skip_serializing_if = "McpGrants::is_empty")]
    pub mcp: McpGrants,
    /// The agents that it may start.
    pub delegates: BTreeSet<AgentName>,
    /// The skills that are always part of its prompt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_skills: Vec<SkillName>,
    /// The start of its system prompt.
    pub prompt: Vec<PromptPart>,
    /// How its asks are treated.
    pub permission_mode: PermissionMode,
    /// The last rule that matches a call decides it.
    pub rules: Vec<Rule>,
    /// The same list with only the base rules and those of trusted layers. A call gets the stricter
    /// verdict of the two lists, and `allow_all` skips no ask of this one. It is empty if no
    /// untrusted setting could be the laxer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trusted_rules: Vec<Rule>,
}

impl Agent {
    /// Whether it can come to have the native or MCP tool `name`.
    pub fn may_have(&self, name: &str) -> bool {
        if let Ok(tool) = name.parse() {
            return self.tools.contains(&tool) || self.with_a_person.contains(&tool);
        }
        let is_of_a_server =
            self.mcp.servers.iter().any(|server| name.starts_with(&mcp_prefix(server)));
        (is_of_a_server || self.mcp.tools.contains(name)) && self.hiding(name).is_none()
    }

    /// The deny that leaves no call of `permission` possible.
    pub fn hiding(&self, permission: &str) -> Option<&Rule> {
        hiding(&self.rules, permission).or_else(|| hiding(&self.trusted_rules, permission))
    }
}

/// Every way in which an agent, or a piece of side work, can be routed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routes {
    /// At the top of a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary: Option<Routing>,
    /// As a child. Without it, the parent's model is inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<Routing>,
    /// One for each model that can be inherited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Route>,
    /// One for each model and variant that a `task` call may choose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectable: Vec<Route>,
}

impl Routes {
    /// The routing of a child whose parent runs on `parent`.
    pub fn under(&self, parent: &ModelId) -> Option<Routing> {
        self.child.clone().or_else(|| self.inheriting(parent))
    }

    /// The routing that inherits the model `parent`.
    pub(super) fn inheriting(&self, parent: &ModelId) -> Option<Routing> {
        self.inherited.iter().find(|route| route.model == *parent).cloned().map(Routing::from)
    }

    /// Every route, fallbacks included.
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        let fixed = self.primary.iter().chain(&self.child).flat_map(Routing::all);
        fixed.chain(&self.inherited).chain(&self.selectable)
    }
}

/// The MCP tools that an agent may receive, before its rules and its parent narrow them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpGrants {
    /// Every tool of these servers.
    pub servers: BTreeSet<ServerName>,
    /// These exact tool ids.
    pub tools: BTreeSet<String>,
}

impl McpGrants {
    /// Whether nothing is granted.
    pub fn is_empty(&self) -> bool {
        self.servers.is_empty() && self.tools.is_empty()
    }

    /// Whether the tool `tool_id` of `server` is granted.
    pub fn covers(&self, server: &ServerName, tool_id: &str) -> bool {
        self.servers.contains(server) || self.tools.contains(tool_id)
    }

    /// Whether some tool of `server` may be granted.
    pub fn may_use(&self, server: &ServerName) -> bool {
        let prefix = mcp_prefix(server);
        self.servers.contains(server) || self.tools.iter().any(|id| id.starts_with(&prefix))
    }
}

/// A piece of a prompt, labelled with where it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PromptPart {
    /// A config key, a file, or the name of a built-in text.
    pub origin: String,
    /// The text itself.
    pub text: String,
}

impl PromptPart {
    /// A part with this origin and text.
    pub fn new(origin: impl Into<String>, text: impl Into<String>) -> Self {
        Self { origin: origin.into(), text: text.into() }
    }

    /// The texts of `parts`, with an empty line between them.
    pub fn join(parts: &[Self]) -> String {
        parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n\n")
    }
}

/// A text that an agent can load when it fits its task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    /// The `name` in its front matter.
    pub name: SkillName,
    /// What a model reads to decide whether to load it.
    pub description: String,
    /// `built-in`, or the path of its `SKILL.md`.
    pub source: String,
    /// How a model learns of it.
    pub exposure: Exposure,
    /// The folder from which resource files are read, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<String>,
    /// The native or MCP tools without which an agent is not given it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub required_tools: BTreeSet<String>,
    /// The digest of `body`.
    pub digest: Digest,
    /// The text after its front matter.
    pub body: String,
}

impl Skill {
    /// The first of its required tools that `is_held` denies.
    pub fn missing_tool(&self, is_held: impl Fn(&str) -> bool) -> Option<&str> {
        self.required_tools.iter().map(String::as_str).find(|tool| !is_held(tool))
    }
}
