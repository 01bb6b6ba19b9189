//! One agent, resolved.

use std::collections::BTreeSet;

use zuno_schema::AgentName;
use zuno_schema::config::{self, AgentMode};
use zuno_schema::plan::PromptPart;
use zuno_schema::tool::Tool;

use super::authority::Authority;
use super::routes::{Candidates, Resolved};
use crate::builtin::{GROUND_RULES, Role};

pub(crate) struct Agent {
    pub name: AgentName,
    /// Its key under `agents`, which differs from `name` after a rename.
    pub key: AgentName,
    /// Present for a built-in agent.
    pub role: Option<&'static Role>,
    pub config: config::Agent,
    pub mode: AgentMode,
    /// Its candidates at the top of a run.
    pub as_primary: Candidates,
    /// Its candidates as a child. Without a winner it inherits its parent's model.
    pub as_child: Candidates,
    pub authority: Authority,
    /// The agents that it may start, of those that can be its children.
    pub delegates: BTreeSet<AgentName>,
}

impl Agent {
    /// Whether this is the built-in agent `role`, under whatever name.
    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.role.is_some_and(|own| own.name == role)
    }

    pub(crate) fn description(&self) -> &str {
        let built_in = self.role.map(|role| role.description);
        self.config.description.as_deref().or(built_in).unwrap_or_default()
    }

    /// Its own prompt, or else that of its role, or else one made from its description.
    pub(crate) fn prompt(&self) -> Vec<PromptPart> {
        if let Some(own) = &self.config.prompt {
            return vec![PromptPart::new(format!("agents.{}.prompt", self.key), own)];
        }
        let first = match self.role {
            Some(role) => PromptPart::new(format!("built-in {}", role.name), role.prompt.trim()),
            None => {
                let text = format!("You are the agent `{}`. {}", self.name, self.description());
                PromptPart::new(format!("agents.{}.description", self.key), text.trim())
            }
        };
        vec![first, PromptPart::new("built-in ground rules", GROUND_RULES.trim())]
    }

    /// The winning routes, as primary and as child.
    pub(crate) fn winners(&self) -> impl Iterator<Item = Resolved<'_>> {
        self.as_primary.winner().into_iter().chain(self.as_child.winner())
    }

    /// The winning routes, each followed by its fallbacks.
    pub(crate) fn own_routes(&self) -> impl Iterator<Item = Resolved<'_>> {
        self.winners().flat_map(Resolved::with_fallbacks)
    }

    /// Those of its delegates that its tools and rules let it start.
    pub(crate) fn effective_delegates(&self) -> impl Iterator<Item = &AgentName> {
        let is_denied =
            |name: &str| self.authority.denying(Tool::Task.permission(), name).is_some();
        let starts_children = self.starts_children();
        self.delegates.iter().filter(move |name| starts_children && !is_denied(name))
    }

    pub(crate) fn starts_children(&self) -> bool {
        self.authority.tools().any(Tool::starts_children)
    }
}
