//! Collects the permission rules of all layers, and gives each agent its authority.
//!
//! See "Child capability ceiling and required Skills" in the Zuno orchestration guide.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexMap;
use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Permission, SandboxMode};
use zuno_schema::permission::{Action, PermissionMode, Rule};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, NOT_PROVIDED, Tool, mcp_prefix};

use super::authority::{Authority, PlacedRule, Server, Withheld};
use crate::builtin::Role;
use crate::cursor::At;
use crate::names::has_wildcard;
use crate::written::Written;

/// The rules that come before any config: permission, pattern and action.
const BASE_RULES: [(&str, &str, Action); 5] = [
    ("*", "*", Action::Allow),
    (EXTERNAL_DIRECTORY, "*", Action::Ask),
    ("read", "*.env", Action::Ask),
    ("read", "*.env.*", Action::Ask),
    ("read", "*.env.example", Action::Allow),
];

/// The rules of all layers. They are not merged by key: a higher layer's come after a lower's.
pub(crate) struct Policy {
    base: Vec<Rc<PlacedRule>>,
    /// The top-level `tools` and `permission.rules`.
    pub global: Vec<Rc<PlacedRule>>,
    /// Each agent's own rules, by its key under `agents`.
    by_agent: BTreeMap<String, Vec<Rc<PlacedRule>>>,
    pub servers: Rc<[Server]>,
    global_mode: Option<PermissionMode>,
    has_full_access: bool,
}

impl Policy {
    pub(crate) fn new(written: &Written) -> Self {
        let mut global = Vec::new();
        let mut by_agent: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for layer in &written.layers {
            let config = layer.root();
            global.extend(tool_switches(config.tools()));
            global.extend(written_rules(config.permission(), "permission.rules", false));
            for (key, agent) in config.agents().entries() {
                if agent.permission().is_set() {
                    let origin = format!("agents.{key}.permission.rules");
                    let own = written_rules(agent.permission(), &origin, true);
                    by_agent.entry(key.to_owned()).or_default().extend(own);
                }
            }
        }
        let base = BASE_RULES.map(|(permission, pattern, action)| {
            shared(rule(permission, pattern, action, "base"), None)
        });
        let servers = written
            .enabled_servers()
            .map(|(name, _)| Server { name: name.clone(), prefix: mcp_prefix(name) });
        let config = written.root();
        Self {
            base: base.into(),
            global,
            by_agent,
            servers: servers.collect(),
            global_mode: config.permission().mode().get(),
            has_full_access: config.sandbox().mode().get() == Some(SandboxMode::DangerFullAccess),
        }
    }

    /// Every list of written rules: each agent's own, then the global one.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &[Rc<PlacedRule>]> {
        self.by_agent.values().chain([&self.global]).map(Vec::as_slice)
    }

    /// The rules that every agent starts from.
    pub(crate) fn common_rules(&self) -> impl Iterator<Item = &Rc<PlacedRule>> {
        self.base.iter().chain(&self.global)
    }

    /// The mode of an agent that sets `own`. Its own wins, but nothing loosens a global `strict`.
    pub(crate) fn mode(&self, own: Option<PermissionMode>) -> PermissionMode {
        if [self.global_mode, own].contains(&Some(PermissionMode::Strict)) {
            PermissionMode::Strict
        } else if self.has_full_access {
            PermissionMode::AllowAll
        } else {
            own.or(self.global_mode).unwrap_or_default()
        }
    }

    /// The authority of the agent that is configured at `entry`, under `key`.
    pub(super) fn authority(
        &self,
        key: &str,
        role: Option<&Role>,
        entry: At<'_, config::Agent>,
    ) -> Authority {
        let mut rules: Vec<_> = self.common_rules().cloned().collect();
        rules.extend(role.into_iter().flat_map(role_rules));
        rules.extend(self.by_agent.get(key).into_iter().flatten().cloned());
        let mut authority = Authority {
            mode: self.mode(entry.permission().mode().get()),
            rules,
            withheld: BTreeMap::new(),
            inherited_servers: None,
            mcp_tools: BTreeSet::new(),
            not_provided: BTreeSet::new(),
        };
        let list = entry.tools();
        let has_list = list.is_set() && !list.is_wholly_faulty();
        let listed: BTreeSet<&str> = list.texts().map(|(name, _)| name).collect();
        let is_listed = |name: &str| !has_list || listed.contains(name);

        for &tool in Tool::ALL {
            if let Some(denial) = hiding_rule(&authority, tool) {
                authority.withheld.insert(tool, Withheld::Denied(denial));
            } else if !is_listed(tool.name()) {
                authority.withheld.insert(tool, Withheld::NotListed(list.key_span()));
            }
        }

        let grants: Vec<_> = authority.own_grants().cloned().collect();
        let granted: BTreeSet<&str> =
            grants.iter().map(|placed| placed.rule.permission.as_str()).collect();
        let inherits_mcp = role.map_or(authority.can_edit(), |role| role.inherits_mcp);
        if inherits_mcp && !has_list {
            authority.inherited_servers = Some(Rc::clone(&self.servers));
        }
        for &name in granted.union(&listed) {
            if NOT_PROVIDED.contains(&name) {
                authority.not_provided.insert(name.to_owned());
            }
            // A `tools` list only narrows, so on its own it grants nothing to a read-only role.
            let is_granted = inherits_mcp || role.is_none() || granted.contains(name);
            if authority.inherited_servers.is_none()
                && is_granted
                && is_listed(name)
                && self.servers.iter().any(|server| name.starts_with(&server.prefix))
                && authority.hiding(name).is_none()
            {
                authority.mcp_tools.insert(name.to_owned());
            }
        }
        authority
    }
}

/// The rule that denies every call of `tool`. Denying `task` hides every tool that starts children.
fn hiding_rule(authority: &Authority, tool: Tool) -> Option<Rc<PlacedRule>> {
    match authority.hiding(tool.permission()) {
        None if tool.starts_children() => authority.hiding(Tool::Task.permission()).cloned(),
        rule => rule.cloned(),
    }
}

/// A deny for each tool outside a built-in role. `write` has no rule, since it goes by `edit`.
fn role_rules(role: &Role) -> impl Iterator<Item = Rc<PlacedRule>> {
    let outside =
        Tool::ALL.iter().filter(|tool| !role.tools.contains(tool) && **tool != Tool::Write);
    outside.map(|tool| shared(rule(tool.permission(), "*", Action::Deny, "role"), None))
}

/// The rules that the top-level `tools` of one layer is short for.
fn tool_switches(tools: At<'_, IndexMap<String, bool>>) -> impl Iterator<Item = Rc<PlacedRule>> {
    let mut switches: Vec<_> = tools.entries().collect();
    // Order matters only where a wildcard lets two cover one tool. Otherwise they are sorted, so
    // that their order does not change the digest.
    if !tools.names().any(has_wildcard) {
        switches.sort_by_key(|(name, _)| *name);
    }
    switches.into_iter().filter_map(|(name, switch)| {
        let action = if switch.get()? { Action::Allow } else { Action::Deny };
        let permission = name.parse().map_or(name, |tool: Tool| tool.permission());
        Some(shared(rule(permission, "*", action, "tools"), Some(switch.key_span())))
    })
}

/// The rules of one `permission`, in written order.
fn written_rules(owner: At<'_, Permission>, origin: &str, is_own: bool) -> Vec<Rc<PlacedRule>> {
    let mut rules = Vec::new();
    for (permission, actions) in owner.rules().entries() {
        for (pattern, at) in actions.by_pattern().entries().chain([("*", actions.always())]) {
            if let Some(action) = at.get() {
                let rule = rule(permission, pattern, action, origin);
                rules.push(Rc::new(PlacedRule { rule, is_own, span: Some(at.key_span()) }));
            }
        }
    }
    rules
}

fn rule(permission: &str, pattern: &str, action: Action, origin: &str) -> Rule {
    Rule { permission: permission.into(), pattern: pattern.into(), action, origin: origin.into() }
}

/// A rule that is not one agent's own.
fn shared(rule: Rule, span: Option<Span>) -> Rc<PlacedRule> {
    Rc::new(PlacedRule { rule, is_own: false, span })
}
