//! A whole plan, which the other modules here are the parts of.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::*;
use super::model::*;
use super::node::{Action, Node, with_members};
use super::runtime::*;
use super::services::{LanguageServer, WebSearch};
use super::wording::Wording;
use super::workflow::*;
use crate::permission::Rule;
use crate::template::Template;
use crate::{
    AgentName, CategoryName, CouncilName, Digest, ModelId, PresetName, ProviderId, ServerName,
    WorkflowName,
};

/// Everything that a run needs. The executor reads nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The primary agent of a run that names none.
    pub default_agent: AgentName,
    /// The preset that the routes came from.
    pub preset: Option<PresetName>,
    /// What must exist where the plan runs.
    pub needs: Needs,
    /// Budgets, and limits on depth, concurrency and tool output.
    pub limits: Limits,
    /// What commands can reach.
    pub sandbox: Sandbox,
    /// Whether a run takes no checkpoint but those that a worktree needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_checkpoints: bool,
    /// The providers of `models`.
    pub providers: BTreeMap<ProviderId, Provider>,
    /// Every model that some route names.
    pub models: BTreeMap<ModelId, Model>,
    /// Every agent that is not disabled.
    pub agents: BTreeMap<AgentName, Agent>,
    /// The routes of the categories that workflow nodes use.
    pub categories: BTreeMap<CategoryName, Routing>,
    /// Present when a `task` call may choose its child's model.
    pub model_selection: Option<ModelSelection>,
    /// The workflows, by name.
    pub workflows: BTreeMap<WorkflowName, Workflow>,
    /// The trusted layers' rules for `shell`, which a command that is marked `judged` must pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command_rules: Vec<Rule>,
    /// The councils whose seats can all be filled.
    pub councils: BTreeMap<CouncilName, Council>,
    /// Absent when history is never compacted.
    pub compaction: Option<Compaction>,
    /// Absent when no conversation gets a title. A run without a person never asks for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub titles: Option<Titles>,
    /// The MCP servers that some agent may use.
    pub mcp: BTreeMap<ServerName, McpServer>,
    /// The language servers, by id, if some agent has `lsp`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lsp: BTreeMap<String, LanguageServer>,
    /// Present if some agent has `web_search`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_search: Option<WebSearch>,
    /// Text that every agent receives after its own prompt.
    pub instructions: Vec<PromptPart>,
    /// Sorted by name. Two skills from different places may share a name.
    pub skills: Vec<Skill>,
    /// The words that zuno itself says to a model.
    pub wording: Wording,
}

impl Plan {
    /// The routing of `node` under a parent that runs on the model `parent`. A category node runs
    /// on the category's route, else on its parent's model, and never on its agent's own route. See
    /// "Host-owned category routing" in the Zuno orchestration guide.
    pub fn node_routing(&self, node: &Node, parent: &ModelId) -> Option<Routing> {
        let routes = &self.agents.get(&node.agent)?.routes;
        match &node.category {
            Some(category) => {
                self.categories.get(category).cloned().or_else(|| routes.inheriting(parent))
            }
            None => routes.under(parent),
        }
    }

    /// Every node that running the workflow `name` can come to, each once: its own, those of its
    /// groups, and those of the workflows that it runs.
    pub fn nodes_under(&self, name: &str) -> Vec<&Node> {
        let (mut nodes, mut names, mut seen) = (Vec::new(), vec![name], BTreeSet::from([name]));
        while let Some(name) = names.pop() {
            let own = self.workflows.get(name).map(|workflow| with_members(&workflow.nodes));
            for node in own.into_iter().flatten() {
                if let Some(Action::Workflow(inner)) = &node.action
                    && seen.insert(inner)
                {
                    names.push(inner);
                }
                nodes.push(node);
            }
        }
        nodes
    }

    /// The nodes of the group or the workflow that `node` runs. Any other node has none.
    pub fn nodes_inside<'p>(&'p self, node: &'p Node) -> &'p [Node] {
        match &node.action {
            Some(Action::Workflow(name)) => {
                self.workflows.get(name).map_or(&[], |inner| &inner.nodes)
            }
            _ => node.members(),
        }
    }

    /// Every node of every workflow, those of groups included.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.workflows.values().flat_map(|workflow| with_members(&workflow.nodes))
    }

    /// Every route, some of them more than once.
    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        let syntheses = self.councils.values().map(|council| &council.synthesis);
        let of_agents = self.agents.values().chain(syntheses).flat_map(|agent| agent.routes.all());
        let of_compaction = self.compaction.iter().flat_map(|compaction| compaction.routes.all());
        let of_categories = self.categories.values().flat_map(|routing| routing.all());
        let of_titles = self.titles.iter().flat_map(|titles| &titles.route);
        of_agents.chain(of_compaction).chain(of_categories).chain(of_titles)
    }

    /// Every value that is filled in when a run starts.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let credentials = self
            .providers
            .values()
            .flat_map(|provider| provider.credentials.iter().chain(&provider.credential_command));
        let models =
            self.models.values().flat_map(|model| model.headers.values().chain([&model.base_url]));
        let servers = self.mcp.values().flat_map(|server| server.connection.templates());
        let language_servers = self
            .lsp
            .values()
            .flat_map(|server| server.command.iter().chain(server.environment.values()));
        let search = self.web_search.iter().flat_map(|search| [&search.url, &search.credential]);
        credentials.chain(models).chain(servers).chain(language_servers).chain(search)
    }
}

/// What must exist where the plan runs. A given run may need only a part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Needs {
    /// The environment variables that templates refer to.
    pub variables: BTreeSet<String>,
    /// The hosts of models and remote MCP servers.
    pub hosts: BTreeSet<String>,
    /// The shell, and the programs of `run` nodes, local MCP servers and credentials.
    pub programs: BTreeSet<String>,
}

/// The policy under which a `task` call may choose its child's model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelSelection {
    /// The models that a call may name.
    pub allowed_models: BTreeSet<ModelId>,
    /// Identifies this policy on each request made under it.
    pub digest: Digest,
}
