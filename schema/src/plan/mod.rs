//! The plan: everything that a run needs, decided and frozen.
//!
//! The digest ignores key order, so maps are sorted and anything ordered is an array.

mod agent;
mod model;
mod runtime;
mod seal;
mod wording;
mod workflow;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::agent::*;
pub use self::model::*;
pub use self::runtime::*;
pub use self::seal::*;
pub use self::wording::*;
pub use self::workflow::*;
use crate::template::Template;
use crate::{
    AgentName, CategoryName, CouncilName, Digest, ModelId, PresetName, ProviderId, ServerName,
    WorkflowName,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The primary agent of a run that names none.
    pub default_agent: AgentName,
    /// The preset that the routes came from.
    pub preset: Option<PresetName>,
    pub needs: Needs,
    pub limits: Limits,
    pub sandbox: Sandbox,
    pub providers: BTreeMap<ProviderId, Provider>,
    /// Every model that some route names.
    pub models: BTreeMap<ModelId, Model>,
    pub agents: BTreeMap<AgentName, Agent>,
    /// The routes of the categories that workflow nodes use.
    pub categories: BTreeMap<CategoryName, Routing>,
    /// Present when a `task` call may choose its child's model.
    pub model_selection: Option<ModelSelection>,
    pub workflows: BTreeMap<WorkflowName, Workflow>,
    pub councils: BTreeMap<CouncilName, Council>,
    pub compaction: Option<Compaction>,
    pub mcp: BTreeMap<ServerName, McpServer>,
    /// Text that every agent receives after its own prompt.
    pub instructions: Vec<PromptPart>,
    /// Sorted by name. Two skills from different places may share a name.
    pub skills: Vec<Skill>,
    /// The words that zuno itself says to a model.
    pub wording: Wording,
}

impl Plan {
    /// A category node runs on the category's route, else on its parent's model, and never on
    /// its agent's own route.
    pub fn node_routing(&self, node: &Node, parent: &ModelId) -> Option<Routing> {
        let routes = &self.agents.get(&node.agent)?.routes;
        match &node.category {
            Some(category) => {
                self.categories.get(category).cloned().or_else(|| routes.inheriting(parent))
            }
            None => routes.under(parent),
        }
    }

    /// Every value that is filled in when a run starts.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let credentials = self.providers.values().flat_map(|provider| &provider.credentials);
        let models = self.models.values().flat_map(|it| it.headers.values().chain([&it.base_url]));
        credentials.chain(models).chain(self.mcp.values().flat_map(|it| it.connection.templates()))
    }
}

/// What must exist where the plan runs. A given run may need only a part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Needs {
    pub variables: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub programs: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelSelection {
    pub allowed_models: BTreeSet<ModelId>,
    /// Identifies this policy on each request made under it.
    pub digest: Digest,
}
