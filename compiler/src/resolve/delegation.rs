//! Who may delegate to whom, and which delegating tools that leaves useful.

use std::collections::{BTreeMap, BTreeSet};

use zuno_schema::config::Modality;
use zuno_schema::delegation::Group;
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId};

use super::authority::{Lack, PlacedRule};
use super::routes::Resolved;
use super::workflows::{NodeExt, Workflow};
use super::{Agent, Team};
use crate::builtin::{COUNCIL, COUNCIL_SEATS, LOOKER, ORCHESTRATOR};
use crate::catalog::Model;

/// Why a name cannot be a child.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unavailable {
    Unknown,
    Disabled,
    PrimaryOnly,
    /// `looker` on a model that takes no images.
    Blind,
}

/// Why an agent cannot start a workflow or a council.
pub(crate) enum Obstacle<'a> {
    NotADelegate(AgentName),
    Denied(&'a PlacedRule),
}

pub(super) fn resolve(team: &mut Team) {
    for index in 0..team.agents.len() {
        team.agents[index].delegates = delegates(team, &team.agents[index]);
        let idle = idle_tools(team, &team.agents[index]);
        let lacks = &mut team.agents[index].authority.lacks;
        for (tool, reason) in idle {
            lacks.entry(tool).or_insert(Lack::Idle(reason));
        }
        if Tool::ALL.iter().all(|tool| !tool.starts_children() || lacks.contains_key(tool)) {
            for tool in [Tool::Job, Tool::JobCancel] {
                lacks.entry(tool).or_insert(Lack::Idle("the agent can start no job"));
            }
        }
    }
}

fn delegates(team: &Team, parent: &Agent) -> BTreeSet<AgentName> {
    let wanted: Vec<&AgentName> = match &parent.config.delegates {
        Some(exact) => exact.iter().collect(),
        None if parent.is(ORCHESTRATOR) => {
            team.agents.keys().filter(|it| **it != parent.name).collect()
        }
        None => Vec::new(),
    };
    wanted.into_iter().filter(|name| team.child(Some(parent), name).is_ok()).cloned().collect()
}

fn idle_tools(team: &Team, agent: &Agent) -> Vec<(Tool, &'static str)> {
    let all =
        |reason| [Tool::Task, Tool::Workflow, Tool::CouncilRun].map(|tool| (tool, reason)).into();
    if agent.delegates.is_empty() {
        return all("the agent has no delegates");
    }
    if team.subagent_depth() == 0 {
        return all("`subagent_depth` is 0");
    }
    let mut idle = Vec::new();
    if team.workflows.iter().all(|workflow| agent.workflow_obstacle(workflow).is_some()) {
        idle.push((Tool::Workflow, "there is no workflow that the agent can run"));
    }
    if agent.obstacle(Group::Council(COUNCIL), COUNCIL_SEATS).is_some() {
        idle.push((Tool::CouncilRun, "the agent cannot delegate to every seat"));
    }
    idle
}

impl Agent {
    pub(crate) fn workflow_obstacle<'a>(&'a self, workflow: &'a Workflow) -> Option<Obstacle<'a>> {
        let agents = workflow.nodes.iter().filter_map(NodeExt::runner);
        self.obstacle(Group::Workflow(&workflow.name), agents)
    }

    fn obstacle<'a>(
        &self,
        group: Group<'_>,
        members: impl IntoIterator<Item = &'a str>,
    ) -> Option<Obstacle<'_>> {
        match group.requirements(members, &self.delegates) {
            Err(outsider) => Some(Obstacle::NotADelegate(outsider.agent)),
            Ok(requirements) => requirements
                .iter()
                .find_map(|needed| self.authority.denying(needed.permission, &needed.resource))
                .map(Obstacle::Denied),
        }
    }

    pub(crate) fn starts_children(&self) -> bool {
        self.authority.tools().any(Tool::starts_children)
    }
}

impl Team {
    /// The agent of this name, if it can be a child of `parent`.
    pub(crate) fn child(&self, parent: Option<&Agent>, name: &str) -> Result<&Agent, Unavailable> {
        let Some(child) = self.agents.get(name) else {
            let is_disabled = self.disabled.contains_key(name);
            return Err(if is_disabled { Unavailable::Disabled } else { Unavailable::Unknown });
        };
        if !child.mode.can_be_child() {
            return Err(Unavailable::PrimaryOnly);
        }
        if child.is(LOOKER) {
            let inherited = || parent.or(self.primary())?.winners().next();
            let route = child
                .as_child
                .winner()
                .or_else(inherited)
                .or_else(|| self.primary()?.winners().next());
            if route.is_some_and(|route| !route.model.inputs().contains(&Modality::Image)) {
                return Err(Unavailable::Blind);
            }
        }
        Ok(child)
    }

    /// For each agent, those that can start it.
    pub(crate) fn parents(&self) -> BTreeMap<&str, Vec<&Agent>> {
        let mut parents: BTreeMap<&str, Vec<&Agent>> = BTreeMap::new();
        for parent in self.agents.values().filter(|agent| agent.starts_children()) {
            for child in &parent.delegates {
                parents.entry(child).or_default().push(parent);
            }
        }
        parents
    }

    /// The models that `agents` run on by their own routes, fallbacks included.
    pub(crate) fn models_of<'a>(
        agents: impl Iterator<Item = &'a Agent>,
    ) -> BTreeMap<&'a ModelId, &'a Model> {
        let routes = agents.flat_map(Agent::winners).flat_map(Resolved::with_fallbacks);
        routes.map(|route| (&route.model.id, route.model)).collect()
    }
}
