//! Who may delegate to whom, and which delegating tools that leaves useful.
//!
//! See "Depth, permissions, and capacity" in the Zuno orchestration guide.

use std::collections::BTreeSet;

use zuno_schema::AgentName;
use zuno_schema::delegation::Group;
use zuno_schema::tool::Tool;

use super::agent::Agent;
use super::authority::{PlacedRule, Withheld};
use super::team::Team;
use super::workflows::Workflow;
use crate::builtin::{COUNCIL, COUNCIL_SEATS, ORCHESTRATOR, REVIEW};

/// Why an agent cannot start a workflow or a council.
pub(crate) enum Obstacle<'a> {
    /// This member is not one of its delegates.
    NotADelegate(AgentName),
    /// This rule of its own denies the group or one of its members.
    Denied(&'a PlacedRule),
}

/// Gives each agent its delegates, and takes away the tools that it could then not use.
pub(super) fn resolve(team: &mut Team) {
    for index in 0..team.agents.len() {
        team.agents[index].delegates = delegates(team, &team.agents[index]);
        let useless = useless_tools(team, &team.agents[index]);
        let agent = &mut team.agents[index];
        for (tool, reason) in useless {
            agent.authority.withheld.entry(tool).or_insert(Withheld::Useless(reason));
        }
        if !agent.starts_children() {
            for tool in [Tool::Job, Tool::JobCancel] {
                let reason = Withheld::Useless("the agent can start no job");
                agent.authority.withheld.entry(tool).or_insert(reason);
            }
        }
    }
}

/// Its `delegates`. Without that list, the orchestrator has all other agents, `review` the
/// council's seats, and the rest none.
fn delegates(team: &Team, parent: &Agent) -> BTreeSet<AgentName> {
    let wanted: Vec<&AgentName> = match &parent.config.delegates {
        Some(exact) => exact.iter().collect(),
        None if parent.has_role(ORCHESTRATOR) => {
            team.agents.keys().filter(|name| **name != parent.name).collect()
        }
        None if parent.has_role(REVIEW.name) => {
            team.agents.keys().filter(|name| COUNCIL_SEATS.contains(&name.as_str())).collect()
        }
        None => Vec::new(),
    };
    wanted.into_iter().filter(|name| team.child(Some(parent), name).is_ok()).cloned().collect()
}

/// The delegating tools of which no call could succeed, each with the reason.
fn useless_tools(team: &Team, agent: &Agent) -> Vec<(Tool, &'static str)> {
    let all =
        |reason| [Tool::Task, Tool::Workflow, Tool::CouncilRun].map(|tool| (tool, reason)).into();
    if agent.delegates.is_empty() {
        return all("the agent has no delegates");
    }
    if team.subagent_depth() == 0 {
        return all("`subagent_depth` is 0");
    }
    let mut useless = Vec::new();
    // Its rules allow `task`, because convening a council takes that permission for each seat.
    if agent.has_role(REVIEW.name) {
        useless.push((Tool::Task, "the role only convenes the council"));
    }
    if team.workflows.iter().all(|workflow| workflow_obstacle(agent, workflow).is_some()) {
        useless.push((Tool::Workflow, "there is no workflow that the agent can run"));
    }
    if obstacle(agent, Group::Council(COUNCIL), COUNCIL_SEATS).is_some() {
        useless.push((Tool::CouncilRun, "the agent cannot delegate to every seat"));
    }
    useless
}

/// What keeps `agent` from starting `workflow`, apart from lacking the tool.
pub(crate) fn workflow_obstacle<'a>(agent: &'a Agent, workflow: &Workflow) -> Option<Obstacle<'a>> {
    let members = workflow.runners.iter().map(AgentName::as_str);
    obstacle(agent, Group::Workflow(&workflow.name), members)
}

fn obstacle<'a, 'm>(
    agent: &'a Agent,
    group: Group<'_>,
    members: impl IntoIterator<Item = &'m str>,
) -> Option<Obstacle<'a>> {
    match group.requirements(members, &agent.delegates) {
        Err(outsider) => Some(Obstacle::NotADelegate(outsider.agent)),
        Ok(requirements) => requirements
            .iter()
            .find_map(|needed| agent.authority.denying(needed.permission, &needed.resource))
            .map(|denial| Obstacle::Denied(denial)),
    }
}
