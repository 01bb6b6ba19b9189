//! The view of an agent, with the reason for each tool that it has or lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use zuno_diagnostics::Sources;
use zuno_diagnostics::text::shorten;
use zuno_schema::config::SandboxMode;
use zuno_schema::config::fields::*;
use zuno_schema::permission::{Action, PermissionMode, Rule};
use zuno_schema::tool::Tool;

use super::routes;
use super::views::{AgentView, Permissions, RuleView, ToolView};
use crate::findings::MAX_MESSAGE_CHARS;
use crate::resolve::authority::{Authority, PlacedRule, Withheld};
use crate::resolve::{Agent, Team};

/// `parents` holds, for each agent's name, the agents that can start it.
pub(super) fn view(
    team: &Team,
    sources: &Sources,
    agent: &Agent,
    parents: &BTreeMap<&str, Vec<&Agent>>,
) -> AgentView {
    let authority = &agent.authority;
    let selected = agent.name == team.selected;
    // The selected agent runs at the top, where no parent limits it.
    let parents = match parents.get(agent.name.as_str()) {
        Some(parents) if !selected => parents.as_slice(),
        _ => &[],
    };
    AgentView {
        name: agent.name.clone(),
        description: agent.description().to_owned(),
        mode: agent.mode,
        selected,
        hidden: agent.config.hidden == Some(true),
        as_primary: agent.mode.can_lead().then(|| routes::as_primary(team, sources, agent)),
        as_child: agent.mode.can_be_child().then(|| routes::as_child(team, sources, agent)),
        tools: Tool::ALL.iter().map(|tool| tool_view(sources, authority, *tool, parents)).collect(),
        not_provided: authority.not_provided.clone(),
        not_configured: not_configured(team, agent),
        mcp: authority.mcp_grants(),
        delegates: agent.effective_delegates().cloned().collect(),
        required_skills: agent.config.required_skills.clone().unwrap_or_default(),
        skill_budget: team.usual_route(agent).map(|route| team.skill_budget(route.model)),
        sandbox: if authority.can_edit() { team.sandbox_mode() } else { SandboxMode::ReadOnly },
        permissions: permissions(
            sources,
            authority.mode,
            authority.rules.iter(),
            &authority.trusted_rules,
        ),
    }
}

fn not_configured(team: &Team, agent: &Agent) -> BTreeSet<Tool> {
    let granted = agent.authority.own_grants().map(|placed| placed.rule.permission.as_str());
    let named = granted.chain(team.entry(agent).tools().texts().map(|(name, _)| name));
    let withheld = &agent.authority.withheld;
    let tools = named.filter_map(|name| name.parse().ok());
    tools.filter(|tool| matches!(withheld.get(tool), Some(Withheld::Unconfigured(_)))).collect()
}

fn tool_view(sources: &Sources, authority: &Authority, tool: Tool, parents: &[&Agent]) -> ToolView {
    let by_rule = |placed: &PlacedRule| (quote(&placed.rule), placed.span);
    let (reason, span) = match authority.withheld.get(&tool) {
        Some(Withheld::Denied(denial)) => by_rule(denial),
        Some(Withheld::NotListed(list)) => ("not in the agent's `tools`".to_owned(), Some(*list)),
        Some(Withheld::Useless(reason) | Withheld::Unconfigured(reason)) => {
            ((*reason).to_owned(), None)
        }
        Some(Withheld::Unattended) => ("offered only while a person is there".to_owned(), None),
        None => granting_rule(authority, tool).map(by_rule).unwrap_or_default(),
    };
    let held = authority.has(tool);
    let no_parent_has_it =
        !parents.is_empty() && !parents.iter().any(|parent| parent.authority.may_have(tool));
    ToolView {
        name: tool,
        held,
        needs_a_person: !held && authority.may_have(tool),
        above_ceiling: held && no_parent_has_it,
        reason,
        origin: span.map(|span| sources.start(span)),
    }
}

/// A rule as a reason. Every tool of every agent can quote the same one, so a long one is cut.
fn quote(rule: &Rule) -> String {
    let [permission, pattern, origin] = [&rule.permission, &rule.pattern, &rule.origin]
        .map(|text| shorten(text, MAX_MESSAGE_CHARS));
    let short = Rule { permission, pattern, action: rule.action, origin };
    format!("rule `{short}` ({})", short.origin)
}

/// The last rule that lets some call of `tool` through. The base rules about `.env` files are
/// skipped, since they would be a confusing reason for having `read`.
fn granting_rule(authority: &Authority, tool: Tool) -> Option<&PlacedRule> {
    authority.rules.iter().map(Rc::as_ref).rfind(|PlacedRule { rule, span, .. }| {
        rule.governs(tool.permission())
            && rule.action != Action::Deny
            && (span.is_some() || rule.pattern == "*")
    })
}

pub(super) fn permissions<'a>(
    sources: &Sources,
    mode: PermissionMode,
    rules: impl Iterator<Item = &'a Rc<PlacedRule>>,
    trusted_rules: &[Rc<PlacedRule>],
) -> Permissions {
    let view = |placed: &Rc<PlacedRule>| RuleView {
        rule: placed.rule.clone(),
        location: placed.span.map(|span| sources.start(span)),
    };
    let trusted_rules = trusted_rules.iter().map(view).collect();
    Permissions { mode, rules: rules.map(view).collect(), trusted_rules }
}
