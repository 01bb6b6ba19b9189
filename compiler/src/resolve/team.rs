//! The resolved config, and the questions that rules, views and freezing ask of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};
use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Config, Modality, Network, SandboxMode};
use zuno_schema::permission::Rule;
use zuno_schema::plan::{PromptPart, SkillBudget};
use zuno_schema::{AgentName, Bounded, CategoryName, PresetName};

use super::agent::Agent;
use super::expressions::Expressions;
use super::policy::Policy;
use super::routes::{Choice, Resolved, Router};
use super::services::Services;
use super::workflows::{NodeLevel, Workflow};
use crate::builtin::{COUNCIL_CATEGORY, LOOKER};
use crate::catalog::{Catalog, Model};
use crate::cursor::At;
use crate::skills::Skill;
use crate::written::Written;

pub(crate) struct Team {
    pub written: Written,
    pub catalog: Catalog,
    pub instructions: Vec<PromptPart>,
    /// Sorted by name.
    pub skills: Vec<Skill>,
    pub policy: Policy,
    /// The built-in agents first.
    pub agents: IndexMap<AgentName, Agent>,
    /// Each with the span of its `disable`.
    pub disabled: BTreeMap<AgentName, Span>,
    /// The name of the primary agent, which may not exist.
    pub selected: AgentName,
    /// The routes of the active preset's categories.
    pub categories: IndexMap<CategoryName, Choice>,
    pub small_model: Option<Choice>,
    /// The allowlist of `subagent_model_selection`, if that is enabled.
    pub allowed_models: Option<Vec<Choice>>,
    pub workflows: Vec<Workflow>,
    pub expressions: Expressions,
    pub command_rules: CommandRules,
    pub services: Services,
}

/// The rules that some commands of workflows must pass. See `commands`.
#[derive(Default)]
pub(crate) struct CommandRules {
    /// Empty if no command is judged.
    pub rules: Vec<Rule>,
    /// The span of each `run` that must pass these rules.
    pub judged: BTreeSet<Span>,
}

/// Why an agent cannot be a child.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unavailable {
    /// There is no such agent, or it is disabled.
    Missing,
    PrimaryOnly,
    /// It is `looker`, on a model that takes no images.
    NoVision,
}

/// Settings, and where they are written.
impl Team {
    pub(crate) fn config(&self) -> &Config {
        &self.written.config
    }

    pub(crate) fn root(&self) -> At<'_, Config> {
        self.written.root()
    }

    /// Where an agent is configured.
    pub(crate) fn entry(&self, agent: &Agent) -> At<'_, config::Agent> {
        self.root().agents().entry(&agent.key)
    }

    /// Where the provider of a model is declared.
    pub(crate) fn provider_entry(&self, model: &Model) -> At<'_, config::Provider> {
        self.root().provider().entry(&model.provider_id)
    }

    /// Where a model is declared.
    pub(crate) fn model_entry(&self, model: &Model) -> At<'_, config::Model> {
        self.provider_entry(model).models().entry(&model.key)
    }

    pub(crate) fn workflow_entry(&self, workflow: &Workflow) -> At<'_, config::Workflow> {
        self.root().workflows().entry(&workflow.name)
    }

    /// Every list of nodes, with the workflow that it is in.
    pub(crate) fn levels(&self) -> impl Iterator<Item = (&Workflow, NodeLevel<'_>)> {
        self.workflows.iter().flat_map(|workflow| {
            let levels = NodeLevel::all(self.workflow_entry(workflow).nodes());
            levels.into_iter().map(move |level| (workflow, level))
        })
    }

    pub(crate) fn active_preset(&self) -> Option<&PresetName> {
        self.config().preset.as_ref()
    }

    pub(crate) fn is_active_preset(&self, name: &str) -> bool {
        self.active_preset().is_some_and(|active| active.as_str() == name)
    }

    /// Whether a preset is chosen that is not there. What it would have routed is then unknown.
    pub(crate) fn is_preset_missing(&self) -> bool {
        self.active_preset().is_some() && !self.written.active_preset().is_set()
    }

    pub(crate) fn subagent_depth(&self) -> u64 {
        self.config().subagent_depth.map_or(1, Bounded::get)
    }

    pub(crate) fn max_delegations(&self) -> u64 {
        self.root().concurrency().delegations().get().map_or(8, Bounded::get)
    }

    pub(crate) fn max_sessions(&self) -> u64 {
        self.root().budget().max_sessions().get().map_or(256, Bounded::get)
    }

    pub(crate) fn sandbox_mode(&self) -> SandboxMode {
        self.root().sandbox().mode().get().unwrap_or_default()
    }

    /// `sandbox.network`, if it is set.
    pub(crate) fn network(&self) -> Option<Network> {
        self.config().sandbox.as_ref()?.network
    }
}

/// Agents.
impl Team {
    /// The selected agent, if it exists and can be the primary one.
    pub(crate) fn primary(&self) -> Option<&Agent> {
        self.agents.get(&self.selected).filter(|agent| agent.mode.can_lead())
    }

    pub(crate) fn agent_names(&self) -> impl Iterator<Item = &str> {
        self.agents.keys().map(AgentName::as_str)
    }

    /// Whether `name` is surely no agent, not even a disabled one or one that a fault hides.
    pub(crate) fn is_unknown_agent(&self, name: &str) -> bool {
        !self.agents.contains_key(name)
            && !self.disabled.contains_key(name)
            && !self.root().agents().is_faulty()
    }

    /// The agent of this name, if it can be a child of `parent`, or else of the primary agent.
    ///
    /// See "Built-in agent responsibilities" in the Zuno orchestration guide.
    pub(crate) fn child(&self, parent: Option<&Agent>, name: &str) -> Result<&Agent, Unavailable> {
        let child = self.agents.get(name).ok_or(Unavailable::Missing)?;
        if !child.mode.can_be_child() {
            return Err(Unavailable::PrimaryOnly);
        }
        if child.has_role(LOOKER) {
            let inherited = parent.into_iter().chain(self.primary()).flat_map(Agent::winners);
            let route = child.as_child.winner().into_iter().chain(inherited).next();
            if route.is_some_and(|route| !route.model.inputs().contains(&Modality::Image)) {
                return Err(Unavailable::NoVision);
            }
        }
        Ok(child)
    }

    /// For each agent's name, the agents that can start it.
    pub(crate) fn parents(&self) -> BTreeMap<&str, Vec<&Agent>> {
        let mut parents: BTreeMap<&str, Vec<&Agent>> = BTreeMap::new();
        for parent in self.agents.values() {
            for child in parent.effective_delegates() {
                parents.entry(child).or_default().push(parent);
            }
        }
        parents
    }
}

/// Routes.
impl Team {
    pub(crate) fn router(&self) -> Router<'_> {
        Router { written: &self.written, catalog: &self.catalog }
    }

    /// The agent's own route, or else the one that it inherits from the selected primary agent.
    pub(crate) fn usual_route<'a>(&'a self, agent: &'a Agent) -> Option<Resolved<'a>> {
        agent.winners().next().or_else(|| self.primary()?.as_primary.winner())
    }

    /// The active preset's route for a category, if it has one whose model exists.
    pub(crate) fn category_route(&self, name: &str) -> Option<Resolved<'_>> {
        self.categories.get(name)?.resolved()
    }

    /// The categories that workflow nodes use, each once, in written order.
    pub(crate) fn used_categories(&self) -> IndexSet<&str> {
        self.written.nodes().filter_map(|node| node.category().text()).collect()
    }

    /// Every route that an agent or a category chooses, fallbacks included, with its agent.
    pub(crate) fn choices(&self) -> impl Iterator<Item = (&Choice, Option<&Agent>)> {
        let of_agents = self
            .agents
            .values()
            .flat_map(|agent| agent.own_routes().map(move |route| (route.choice, Some(agent))));
        let of_categories = self.categories.values().flat_map(Choice::fallbacks_and_self);
        of_agents.chain(of_categories.map(|choice| (choice, None)))
    }

    /// For each model that ends up in the plan, the first route that names it.
    pub(crate) fn routed_models(&self) -> Vec<Resolved<'_>> {
        let categories = self.used_categories().into_iter().chain([COUNCIL_CATEGORY]);
        let others = self.small_model.iter().chain(self.allowed_models.iter().flatten());
        let mut seen = HashSet::new();
        self.agents
            .values()
            .flat_map(Agent::winners)
            .chain(categories.filter_map(|name| self.category_route(name)))
            .chain(others.filter_map(Choice::resolved))
            .flat_map(Resolved::with_fallbacks)
            // The catalog holds each model once, and its address is quicker to hash than its id.
            .filter(|route| seen.insert(std::ptr::from_ref(route.model)))
            .collect()
    }
}

/// Skills.
impl Team {
    /// The skills of this name. There are several if it is ambiguous.
    pub(crate) fn skills_named(&self, name: &str) -> &[Skill] {
        let start = self.skills.partition_point(|skill| skill.frozen.name.as_str() < name);
        let end = self.skills.partition_point(|skill| skill.frozen.name.as_str() <= name);
        &self.skills[start..end]
    }

    /// By default the list of skills may take 2% of the context, and loaded skills 10%.
    pub(crate) fn skill_budget(&self, model: &Model) -> SkillBudget {
        let skills = self.root().skills();
        let index = model.context().map_or(2000, |context| (context / 50).min(10_000));
        let loaded = model.context().map_or(8000, |context| (context / 10).clamp(2000, 32_000));
        let is_listed = skills.include_instructions().get().unwrap_or(true);
        SkillBudget {
            index_tokens: if is_listed {
                skills.max_context_tokens().get().map_or(index, Bounded::get)
            } else {
                0
            },
            loaded_tokens: skills.max_selected_context_tokens().get().map_or(loaded, Bounded::get),
        }
    }
}
