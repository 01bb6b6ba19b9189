//! Decides what the merged config means. It reports nothing: where config is at fault it records
//! what it found, and the rules speak.

pub(crate) mod authority;
pub(crate) mod delegation;
pub(crate) mod parameters;
pub(crate) mod reasoning;
mod roster;
pub(crate) mod routes;
mod skills;
pub(crate) mod workflows;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use zuno_diagnostics::Span;
use zuno_schema::config::{self, AgentMode};
use zuno_schema::plan::PromptPart;
use zuno_schema::{AgentName, PresetName};

use self::authority::Authority;
use self::routes::Ladder;
use self::workflows::Workflow;
use crate::builtin::{self, Role};
use crate::catalog::Catalog;
use crate::load::Loaded;
use crate::skills::Skill;
use crate::untyped::At;
use crate::written::Written;

pub(crate) struct Team {
    pub written: Written,
    pub catalog: Catalog,
    pub instructions: Vec<PromptPart>,
    pub skills: Vec<Skill>,
    /// The built-in agents first.
    pub agents: IndexMap<AgentName, Agent>,
    /// Each with the span of its `disable`.
    pub disabled: BTreeMap<AgentName, Span>,
    /// The primary agent, which may not exist.
    pub selected: AgentName,
    pub workflows: Vec<Workflow>,
}

pub(crate) struct Agent {
    pub name: AgentName,
    /// Its key under `agents`, which differs from `name` after a rename.
    pub key: AgentName,
    pub role: Option<&'static Role>,
    pub config: config::Agent,
    pub mode: AgentMode,
    /// Its candidates at the top of a run.
    pub as_primary: Ladder,
    /// Its candidates as a child. Without a winner it inherits its parent's model.
    pub as_child: Ladder,
    pub authority: Authority,
    pub delegates: BTreeSet<AgentName>,
}

pub(crate) fn resolve(loaded: Loaded) -> Team {
    let Loaded { written, catalog, instructions, skills } = loaded;
    let roster::Roster { agents, disabled, selected } = roster::resolve(&written, &catalog);
    let workflows = workflows::resolve(&written);
    let mut team =
        Team { written, catalog, instructions, skills, agents, disabled, selected, workflows };
    delegation::resolve(&mut team);
    team
}

impl Team {
    pub(crate) fn config(&self) -> &config::Config {
        &self.written.config
    }

    pub(crate) fn at(&self, key: &str) -> At<'_> {
        self.written.at(key)
    }

    /// Where an agent is configured.
    pub(crate) fn entry(&self, agent: &Agent) -> At<'_> {
        self.at("agents").key(&agent.key)
    }

    pub(crate) fn primary(&self) -> Option<&Agent> {
        self.agents.get(&self.selected).filter(|agent| agent.mode.can_lead())
    }

    pub(crate) fn active_preset(&self) -> Option<&PresetName> {
        self.config().preset.as_ref()
    }

    pub(crate) fn subagent_depth(&self) -> u64 {
        self.config().subagent_depth.map_or(1, |depth| depth.get())
    }

    pub(crate) fn max_delegations(&self) -> u64 {
        self.config().concurrency.as_ref().and_then(|it| it.delegations).map_or(8, |it| it.get())
    }
}

impl Agent {
    pub(crate) fn is(&self, role: &str) -> bool {
        self.role.is_some_and(|own| own.name == role)
    }

    pub(crate) fn description(&self) -> &str {
        let built_in = self.role.map(|role| role.description);
        self.config.description.as_deref().or(built_in).unwrap_or_default()
    }

    pub(crate) fn prompt(&self) -> Vec<PromptPart> {
        match (&self.config.prompt, self.role) {
            (Some(own), _) => vec![PromptPart::new(format!("agents.{}.prompt", self.key), own)],
            (None, Some(role)) => vec![
                PromptPart::new(format!("built-in {}", role.name), role.prompt.trim()),
                PromptPart::new("built-in ground rules", builtin::GROUND_RULES.trim()),
            ],
            (None, None) => {
                let role = format!("You are the agent `{}`. {}", self.name, self.description());
                vec![
                    PromptPart::new(format!("agents.{}.description", self.key), role.trim()),
                    PromptPart::new("built-in ground rules", builtin::GROUND_RULES.trim()),
                ]
            }
        }
    }

    /// The winning routes, as primary and as child.
    pub(crate) fn winners(&self) -> impl Iterator<Item = routes::Resolved<'_>> {
        self.as_primary.winner().into_iter().chain(self.as_child.winner())
    }
}
