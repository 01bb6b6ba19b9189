//! What a plan gains only because a later zuno wrote it. That is no change of its config.

use zuno_schema::permission::{Action, Rule};
use zuno_schema::plan::{Agent, Plan};
use zuno_schema::tool::Tool;

use super::differences::Difference;
use super::report::{FORMAT, Report};
use crate::builtin::REVIEW;

/// Copies the fields that came with chats from `new` into `old`, so that they are reported as a
/// change of format and not of config.
pub(super) fn add_chats(report: &mut Report, old: &mut Plan, new: &Plan) {
    old.titles.clone_from(&new.titles);
    for (name, agent) in &mut old.agents {
        let Some(now) = new.agents.get(name) else { continue };
        agent.with_a_person.clone_from(&now.with_a_person);
        agent.tools.extend(now.tools.iter().filter(|tool| tool.tracks_progress()));
        agent.not_provided.retain(|name| name.parse::<Tool>().is_err());
        if now.rules.iter().filter(|rule| !denies_a_later_tool(rule)).eq(&agent.rules) {
            agent.rules.clone_from(&now.rules);
        }
    }
    let mut gains = Vec::new();
    if new.titles.is_some() {
        gains.push("titles");
    }
    if new.agents.values().any(|agent| !agent.with_a_person.is_empty()) {
        gains.push("the tools for a person who is there");
    }
    if let Some(review) = new.agents.get(REVIEW.name).filter(|agent| is_built_in_review(agent))
        && !old.agents.contains_key(REVIEW.name)
    {
        old.agents.insert(REVIEW.name.into(), review.clone());
        gains.push("the built-in agent review");
    }
    if !gains.is_empty() {
        report.add(FORMAT, None, Difference::new(format!("now has {}", gains.join(", and "))));
    }
}

fn denies_a_later_tool(rule: &Rule) -> bool {
    let is_later = rule.permission.parse().is_ok_and(|tool: Tool| !tool.is_of_format_1());
    is_later && rule.action == Action::Deny && rule.origin == "role"
}

fn is_built_in_review(agent: &Agent) -> bool {
    agent.prompt.first().is_some_and(|part| part.text == REVIEW.prompt.trim())
        && !agent.mode.can_be_child()
        && agent.mcp.is_empty()
        && agent.tools.iter().all(|tool| REVIEW.has(*tool))
}
