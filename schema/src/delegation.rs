//! Who may start a workflow or a council.
//!
//! This is the one answer that `check`, a run's target and the delegating tools all give. See
//! "Depth, permissions, and capacity" in the Zuno orchestration guide.

use std::collections::BTreeSet;
use std::fmt;

use crate::AgentName;
use crate::plan::{Node, Plan};
use crate::tool::Tool;

/// A fixed set of agents that is started as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group<'a> {
    /// The workflow of this name.
    Workflow(&'a str),
    /// The council of this name.
    Council(&'a str),
}

/// Something that the starting agent's permission rules must not deny.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirement {
    /// The key that the rules are looked up under.
    pub permission: &'static str,
    /// What their patterns are matched against.
    pub resource: String,
}

/// A member of a group is an agent that the starting agent may not delegate to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{agent}` is not one of its delegates")]
#[non_exhaustive]
pub struct NotADelegate {
    /// The member.
    pub agent: AgentName,
}

impl Group<'_> {
    /// The tool that the starting agent must hold.
    pub fn tool(self) -> Tool {
        match self {
            Self::Workflow(_) => Tool::Workflow,
            Self::Council(_) => Tool::CouncilRun,
        }
    }

    /// The agents that run its nodes or seats in `plan`. Empty if the plan lacks the group.
    pub fn members(self, plan: &Plan) -> Vec<&AgentName> {
        match self {
            Self::Workflow(name) => {
                plan.nodes_under(name).into_iter().filter_map(Node::runner).collect()
            }
            Self::Council(name) => {
                plan.councils.get(name).into_iter().flat_map(|found| &found.seats).collect()
            }
        }
    }

    /// What an agent with these `delegates` needs from its rules to start the group, whose nodes
    /// or seats are run by `members`.
    pub fn requirements<'m>(
        self,
        members: impl IntoIterator<Item = &'m str>,
        delegates: &BTreeSet<AgentName>,
    ) -> Result<Vec<Requirement>, NotADelegate> {
        let task = |resource| Requirement { permission: Tool::Task.permission(), resource };
        let mut requirements = Vec::new();
        for member in members {
            if !delegates.contains(member) {
                return Err(NotADelegate { agent: member.into() });
            }
            let requirement = task(member.to_owned());
            if !requirements.contains(&requirement) {
                requirements.push(requirement);
            }
        }
        let (kind, name) = self.kind_and_name();
        requirements.push(task(format!("{kind}:{name}")));
        requirements
            .push(Requirement { permission: self.tool().permission(), resource: name.to_owned() });
        Ok(requirements)
    }

    fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Workflow(name) => ("workflow", name),
            Self::Council(name) => ("council", name),
        }
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.kind_and_name();
        write!(f, "{kind} `{name}`")
    }
}
