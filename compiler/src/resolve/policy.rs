//! Collects the permission rules of all layers, and gives each agent its authority.
//!
//! See "Child capability ceiling and required Skills" in the Zuno orchestration guide.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexMap;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Permission, SandboxMode};
use zuno_schema::permission::{Action, PermissionMode, Rule};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, NOT_PROVIDED, Tool, mcp_prefix};

use super::authority::{Authority, PlacedRule, Server, Withheld};
use super::trusted_rules::{Asks, TrustedRules};
use crate::builtin::Role;
use crate::cursor::At;
use crate::names::has_wildcard;
use crate::places::Trust;
use crate::requests::Requests;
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
    /// The trusted part of the base and global rules. It is empty until `apply_trust` has run.
    trusted_common: TrustedRules,
    /// The same, followed by the trusted part of an agent's own rules.
    trusted_by_agent: BTreeMap<String, TrustedRules>,
    pub servers: Rc<[Server]>,
    global_mode: Option<PermissionMode>,
    global_mode_span: Option<Span>,
    /// Where an untrusted layer sets `allow_all`, and has not been granted that.
    refused_modes: BTreeSet<Span>,
    has_full_access: bool,
}

impl Policy {
    pub(crate) fn new(written: &Written) -> Self {
        let mut global = Vec::new();
        let mut by_agent: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for layer in &written.layers {
            let config = layer.root();
            let is_trusted = layer.origin.trust == Trust::Trusted;
            let place = |is_own| {
                move |(rule, span)| {
                    Rc::new(PlacedRule { rule, is_own, is_trusted, span: Some(span) })
                }
            };
            let rules = written_rules(config.permission(), "permission.rules");
            global.extend(tool_switches(config.tools()).chain(rules).map(place(false)));
            for (key, agent) in config.agents().entries() {
                if agent.permission().is_set() {
                    let origin = format!("agents.{key}.permission.rules");
                    let own =
                        written_rules(agent.permission(), &origin).into_iter().map(place(true));
                    by_agent.entry(key.to_owned()).or_default().extend(own);
                }
            }
        }
        let base = BASE_RULES.map(|(permission, pattern, action)| {
            built_in(rule(permission, pattern, action, "base"))
        });
        let servers = written
            .enabled_servers()
            .map(|(name, _)| Server { name: name.clone(), prefix: mcp_prefix(name) });
        let config = written.root();
        Self {
            base: base.into(),
            global,
            by_agent,
            trusted_common: TrustedRules::default(),
            trusted_by_agent: BTreeMap::new(),
            servers: servers.collect(),
            global_mode: config.permission().mode().get(),
            global_mode_span: config.permission().mode().key_span_if_set(),
            refused_modes: BTreeSet::new(),
            has_full_access: config.sandbox().mode().get() == Some(SandboxMode::DangerFullAccess),
        }
    }

    /// Builds the trusted lists, and reports each untrusted rule that would loosen a trusted one.
    /// It compares pairs of rules, so call it after their number has been checked.
    pub(crate) fn apply_trust(
        &mut self,
        written: &Written,
        requests: &Requests,
        out: &mut Vec<Diagnostic>,
    ) {
        let own = written.root().agents().values().map(|agent| agent.permission().mode());
        let spans = own.filter_map(At::key_span_if_set).chain(self.global_mode_span);
        self.refused_modes = spans.filter(|span| requests.has_refused(*span)).collect();
        self.trusted_common.extend(self.base.iter().chain(&self.global), requests, out);
        for (key, own) in &self.by_agent {
            let mut trusted = self.trusted_common.clone();
            trusted.extend(own, requests, out);
            self.trusted_by_agent.insert(key.clone(), trusted);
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

    /// The `trusted_rules` of an agent without rules of its own.
    pub(crate) fn common_trusted_rules(&self) -> Vec<Rc<PlacedRule>> {
        self.trusted_common.list(self.asks(self.mode(None), None))
    }

    /// `own_span` is where the agent sets a mode of its own, if it does.
    fn asks(&self, mode: PermissionMode, own_span: Option<Span>) -> Asks {
        let span = own_span.or(self.global_mode_span);
        let is_refused = span.is_some_and(|span| self.refused_modes.contains(&span));
        match mode {
            PermissionMode::AllowAll if is_refused && !self.has_full_access => {
                Asks::SkippedByProject
            }
            PermissionMode::AllowAll => Asks::SkippedByUser,
            PermissionMode::Standard | PermissionMode::Strict => Asks::Asked,
        }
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
        let trusted = self.trusted_by_agent.get(key).unwrap_or(&self.trusted_common);
        let own_mode = entry.permission().mode();
        let mode = self.mode(own_mode.get());
        let mut authority = Authority {
            mode,
            rules,
            trusted_rules: trusted.list(self.asks(mode, own_mode.key_span_if_set())),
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
        None if tool == Tool::ApplyPatch => authority.hiding(tool.name()).cloned(),
        rule => rule.cloned(),
    }
}

/// A deny for each tool outside a built-in role. Those that go by `edit` need none.
fn role_rules(role: &Role) -> impl Iterator<Item = Rc<PlacedRule>> {
    let outside = Tool::ALL.iter().filter(|tool| !role.has(**tool) && tool.has_own_permission());
    outside.map(|tool| built_in(rule(tool.permission(), "*", Action::Deny, "role")))
}

/// The rules that the top-level `tools` of one layer is short for.
fn tool_switches(tools: At<'_, IndexMap<String, bool>>) -> impl Iterator<Item = (Rule, Span)> {
    let mut switches: Vec<_> = tools.entries().collect();
    // Order matters only where a wildcard lets two cover one tool. Otherwise they are sorted, so
    // that their order does not change the digest.
    if !tools.names().any(has_wildcard) {
        switches.sort_by_key(|(name, _)| *name);
    }
    switches.into_iter().filter_map(|(name, switch)| {
        let action = if switch.get()? { Action::Allow } else { Action::Deny };
        // `apply_patch` is switched alone: it is only another way to do what `edit` does.
        let permission = if name == Tool::Write.name() { Tool::Write.permission() } else { name };
        Some((rule(permission, "*", action, "tools"), switch.key_span()))
    })
}

/// The rules of one `permission`, in written order.
fn written_rules(owner: At<'_, Permission>, origin: &str) -> Vec<(Rule, Span)> {
    let mut rules = Vec::new();
    for (permission, actions) in owner.rules().entries() {
        for (pattern, at) in actions.by_pattern().entries().chain([("*", actions.always())]) {
            if let Some(action) = at.get() {
                rules.push((rule(permission, pattern, action, origin), at.key_span()));
            }
        }
    }
    rules
}

fn rule(permission: &str, pattern: &str, action: Action, origin: &str) -> Rule {
    Rule { permission: permission.into(), pattern: pattern.into(), action, origin: origin.into() }
}

fn built_in(rule: Rule) -> Rc<PlacedRule> {
    Rc::new(PlacedRule { rule, is_own: false, is_trusted: true, span: None })
}
