//! What one agent may do: its rules in order, and the tools that they leave it.

use std::collections::{BTreeMap, BTreeSet};

use zuno_diagnostics::Span;
use zuno_schema::ServerName;
use zuno_schema::config::{self, SandboxMode};
use zuno_schema::permission::{self, Action, PermissionMode, Rule};
use zuno_schema::plan::McpGrants;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, NOT_PROVIDED, Tool, mcp_prefix};

use crate::builtin::Role;
use crate::untyped::At;
use crate::written::Written;

const BASE: [(&str, &str, Action); 5] = [
    ("*", "*", Action::Allow),
    (EXTERNAL_DIRECTORY, "*", Action::Ask),
    ("read", "*.env", Action::Ask),
    ("read", "*.env.*", Action::Ask),
    ("read", "*.env.example", Action::Allow),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Base,
    Global,
    Role,
    Own,
}

#[derive(Clone)]
pub(crate) struct PlacedRule {
    pub rule: Rule,
    pub scope: Scope,
    /// The rule's last key: its pattern, or else its tool.
    pub span: Option<Span>,
}

/// Why an agent lacks a tool.
#[derive(Clone)]
pub(crate) enum Lack {
    Denied(PlacedRule),
    /// Its exact `tools` list, at this span, leaves the tool out.
    NotListed(Span),
    /// The tool would have nothing to act on.
    Idle(&'static str),
}

impl Lack {
    pub(crate) fn span(&self) -> Option<Span> {
        match self {
            Self::Denied(placed) => placed.span,
            Self::NotListed(list) => Some(*list),
            Self::Idle(_) => None,
        }
    }
}

pub(crate) struct Authority {
    pub mode: PermissionMode,
    pub rules: Vec<PlacedRule>,
    /// The agent has every native tool that is not here.
    pub lacks: BTreeMap<Tool, Lack>,
    pub mcp: McpGrants,
    pub not_provided: BTreeSet<String>,
}

impl Authority {
    pub(crate) fn has(&self, tool: Tool) -> bool {
        !self.lacks.contains_key(&tool)
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = Tool> {
        Tool::ALL.iter().copied().filter(|tool| self.has(*tool))
    }

    pub(crate) fn can_edit(&self) -> bool {
        self.tools().any(Tool::changes_files)
    }

    fn plain(&self) -> impl DoubleEndedIterator<Item = &Rule> {
        self.rules.iter().map(|placed| &placed.rule)
    }

    fn place(&self, rule: &Rule) -> Option<&PlacedRule> {
        self.rules.iter().find(|placed| std::ptr::eq(&placed.rule, rule))
    }

    pub(crate) fn deciding(&self, permission: &str, resource: &str) -> Option<&PlacedRule> {
        self.place(permission::deciding(self.plain(), permission, resource)?)
    }

    pub(crate) fn denying(&self, permission: &str, resource: &str) -> Option<&PlacedRule> {
        self.deciding(permission, resource).filter(|placed| placed.rule.action == Action::Deny)
    }

    pub(crate) fn hiding(&self, permission: &str) -> Option<&PlacedRule> {
        self.place(permission::hiding(self.plain(), permission)?)
    }

    /// The agent's own rules that name one tool and do not deny it.
    pub(crate) fn own_grants(&self) -> impl Iterator<Item = &PlacedRule> {
        self.rules.iter().filter(|it| {
            it.scope == Scope::Own
                && it.rule.action != Action::Deny
                && !it.rule.permission.contains(['*', '?'])
        })
    }
}

/// The rules of all layers. They are not merged by key: a higher layer's come after a lower's.
pub(crate) struct Policy<'a> {
    written: &'a Written,
    pub global: Vec<PlacedRule>,
    pub by_agent: BTreeMap<&'a str, Vec<PlacedRule>>,
}

impl<'a> Policy<'a> {
    pub(crate) fn new(written: &'a Written) -> Self {
        let mut policy = Self { written, global: Vec::new(), by_agent: BTreeMap::new() };
        for layer in written.layers.iter().map(|layer| layer.tree.at()) {
            let mut switches = Vec::from_iter(layer.key("tools").members());
            // Their order means something only where a wildcard lets two cover one tool.
            if switches.iter().all(|(tool, _)| !tool.contains(['*', '?'])) {
                switches.sort_by_key(|(tool, _)| *tool);
            }
            for (tool, at) in switches {
                let Some(allowed) = at.scalar().and_then(|it| it.as_bool()) else { continue };
                let action = if allowed { Action::Allow } else { Action::Deny };
                let permission = tool.parse().map_or(tool, |tool: Tool| tool.permission());
                let rule = rule(permission, "*", action, "tools");
                policy.global.push(PlacedRule {
                    rule,
                    scope: Scope::Global,
                    span: Some(at.key_span()),
                });
            }
            policy.global.extend(flatten(layer, Scope::Global, "permission.rules"));
            for (key, entry) in layer.key("agents").members() {
                let own = flatten(entry, Scope::Own, &format!("agents.{key}.permission.rules"));
                policy.by_agent.entry(key).or_default().extend(own);
            }
        }
        policy
    }

    pub(crate) fn authority(
        &self,
        key: &str,
        role: Option<&Role>,
        config: &config::Agent,
    ) -> Authority {
        let unplaced = |scope, rule| PlacedRule { rule, scope, span: None };
        let base = BASE.map(|(tool, pattern, action)| {
            unplaced(Scope::Base, rule(tool, pattern, action, "base"))
        });
        let outside_role = Tool::ALL
            .iter()
            .filter(|tool| {
                role.is_some_and(|role| !role.tools.contains(tool)) && **tool != Tool::Write
            })
            .map(|tool| unplaced(Scope::Role, rule(tool.permission(), "*", Action::Deny, "role")));
        let own = self.by_agent.get(key).into_iter().flatten().cloned();
        let mut authority = Authority {
            mode: self.mode(config),
            rules: base
                .into_iter()
                .chain(self.global.clone())
                .chain(outside_role)
                .chain(own)
                .collect(),
            lacks: BTreeMap::new(),
            mcp: McpGrants::default(),
            not_provided: BTreeSet::new(),
        };

        let list_span = self.written.at("agents").key(key).key("tools").key_span();
        let is_listed =
            |name: &str| config.tools.as_ref().is_none_or(|it| it.iter().any(|it| it == name));
        for &tool in Tool::ALL {
            let as_task = || authority.hiding(Tool::Task.name()).filter(|_| tool.starts_children());
            let lack = match authority.hiding(tool.permission()).or_else(as_task) {
                Some(rule) => Lack::Denied(rule.clone()),
                None if is_listed(tool.name()) => continue,
                None => Lack::NotListed(list_span),
            };
            authority.lacks.insert(tool, lack);
        }

        let listed = config.tools.iter().flatten();
        let granted = authority.own_grants().map(|placed| placed.rule.permission.clone());
        let named: BTreeSet<String> = granted.chain(listed.cloned()).collect();
        authority.not_provided =
            named.iter().filter(|name| NOT_PROVIDED.contains(&name.as_str())).cloned().collect();

        let inherits = role.map_or(authority.can_edit(), |role| role.inherits_mcp);
        let servers = || self.written.enabled_servers().map(|(name, _)| name);
        if inherits && config.tools.is_none() {
            let is_open = |server: &&ServerName| !hides_server(&authority, server);
            authority.mcp.servers = servers().filter(is_open).cloned().collect();
        } else {
            // A `tools` list only narrows, so on its own it grants nothing to a read-only role.
            let is_granted = |id: &str| {
                inherits
                    || role.is_none()
                    || authority.own_grants().any(|it| it.rule.permission == id)
            };
            authority.mcp.tools = named
                .into_iter()
                .filter(|id| servers().any(|server| id.starts_with(&mcp_prefix(server))))
                .filter(|id| is_listed(id) && is_granted(id) && authority.hiding(id).is_none())
                .collect();
        }
        authority
    }

    /// An agent's own mode wins, except that nothing loosens a global `strict`.
    fn mode(&self, agent: &config::Agent) -> PermissionMode {
        let config = &self.written.config;
        let global = config.permission.as_ref().and_then(|it| it.mode);
        let chosen = agent.permission.as_ref().and_then(|it| it.mode).or(global);
        let sandbox = config.sandbox.as_ref().and_then(|it| it.mode);
        if [global, chosen].contains(&Some(PermissionMode::Strict)) {
            PermissionMode::Strict
        } else if sandbox == Some(SandboxMode::DangerFullAccess) {
            PermissionMode::AllowAll
        } else {
            chosen.unwrap_or_default()
        }
    }
}

/// Whether the rules leave none of a server's tools, whatever they turn out to be called.
fn hides_server(authority: &Authority, server: &ServerName) -> bool {
    let prefix = mcp_prefix(server);
    let names_one =
        |it: &PlacedRule| it.rule.action != Action::Deny && it.rule.permission.starts_with(&prefix);
    authority.hiding(&format!("{prefix}*")).is_some() && !authority.rules.iter().any(names_one)
}

fn rule(permission: &str, pattern: &str, action: Action, origin: &str) -> Rule {
    Rule { permission: permission.into(), pattern: pattern.into(), action, origin: origin.into() }
}

/// The rules under `owner`'s `permission`, in written order.
fn flatten(owner: At<'_>, scope: Scope, origin: &str) -> Vec<PlacedRule> {
    let mut rules = Vec::new();
    for (permission, at) in owner.key("permission").key("rules").members() {
        for (pattern, at) in at.members().chain([("*", at)]) {
            let action = at.scalar().and_then(|it| serde::Deserialize::deserialize(it).ok());
            let place = |action| PlacedRule {
                rule: rule(permission, pattern, action, origin),
                scope,
                span: Some(at.key_span()),
            };
            rules.extend(action.map(place));
        }
    }
    rules
}
