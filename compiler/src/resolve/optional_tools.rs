//! Withholds the optional tools that a team has not asked for, since each tool's definition costs
//! tokens in every request.
//!
//! A child holds no more than its parent, so naming a tool for one agent switches it on for all
//! whose roles and rules allow it.

use std::collections::BTreeSet;

use zuno_schema::config::fields::*;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use super::agent::Agent;
use super::authority::Withheld;
use super::team::Team;
use crate::builtin::DEEP;

pub(super) fn resolve(team: &mut Team) {
    let named = named_tools(team);
    let mut unconfigured = Vec::new();
    if team.services.language_servers.is_empty() {
        unconfigured.push((Tool::Lsp, "`lsp` names no language server"));
    }
    if team.services.web_search.is_none() {
        unconfigured.push((Tool::WebSearch, "`web_search` is not enabled"));
    }
    for index in 0..team.agents.len() {
        for (tool, reason) in &unconfigured {
            team.agents[index].authority.withheld.insert(*tool, Withheld::Unconfigured(reason));
        }
        for &tool in Tool::ALL {
            if team.agents[index].authority.has(tool)
                && let Some(reason) = reason_to_withhold(&team.agents[index], tool, &named)
            {
                team.agents[index].authority.withheld.insert(tool, reason);
            }
        }
    }
}

/// The tools that some `tools` list has, or that some rule lets through by name.
fn named_tools(team: &Team) -> BTreeSet<Tool> {
    let rules = team.policy.lists().flatten().map(|placed| &placed.rule);
    let granted = rules.filter(|rule| rule.action != Action::Deny).map(|rule| &*rule.permission);
    let listed = team.root().agents().values().flat_map(|agent| agent.tools().texts());
    granted.chain(listed.map(|(name, _)| name)).filter_map(|name| name.parse().ok()).collect()
}

fn reason_to_withhold(agent: &Agent, tool: Tool, named: &BTreeSet<Tool>) -> Option<Withheld> {
    match tool {
        Tool::ApplyPatch if !named.contains(&tool) => {
            Some(Withheld::Useless("`edit` does its work, unless some `tools` names it"))
        }
        Tool::Bg if !agent.authority.has(Tool::Shell) => {
            Some(Withheld::Useless("the agent has no `shell`"))
        }
        Tool::Bg if !named.contains(&tool) => Some(Withheld::Unattended),
        Tool::Question => Some(Withheld::Unattended),
        // See "Built-in agent responsibilities" in the Zuno orchestration guide.
        _ if tool.tracks_progress() && agent.has_role(DEEP) => None,
        _ if tool.tracks_progress() && !named.contains(&tool) => Some(Withheld::Unattended),
        _ => None,
    }
}
