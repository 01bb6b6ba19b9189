//! What one agent may do: its rules in order, and the tools that they leave it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use zuno_diagnostics::Span;
use zuno_schema::ServerName;
use zuno_schema::permission::{self, Action, PermissionMode, Rule};
use zuno_schema::plan::McpGrants;
use zuno_schema::tool::Tool;

use crate::names::has_wildcard;

/// A permission rule, with where it is written.
pub(crate) struct PlacedRule {
    pub rule: Rule,
    /// Whether it is under one agent's `permission`, and not a base, global or role rule.
    pub is_own: bool,
    /// Whether it is built in, or comes from a trusted layer.
    pub is_trusted: bool,
    /// The rule's last key: its pattern, or else its tool. A base or role rule has none.
    pub span: Option<Span>,
}

/// An enabled MCP server.
pub(crate) struct Server {
    pub name: ServerName,
    /// What the ids of its tools start with.
    pub prefix: String,
}

/// Why an agent does not have a tool.
pub(crate) enum Withheld {
    /// This rule denies every call of it.
    Denied(Rc<PlacedRule>),
    /// The agent's exact `tools` list, at this span, leaves it out.
    NotListed(Span),
    /// It would have nothing to act on, for this reason.
    Useless(&'static str),
    /// No service is behind it, whatever the rules say.
    Unconfigured(&'static str),
    /// It is offered only while a person is there.
    Unattended,
}

impl Withheld {
    /// What is written that withholds the tool.
    pub(crate) fn span(&self) -> Option<Span> {
        match self {
            Self::Denied(placed) => placed.span,
            Self::NotListed(list) => Some(*list),
            Self::Useless(_) | Self::Unconfigured(_) | Self::Unattended => None,
        }
    }
}

/// Rules and servers are shared between agents, since there can be thousands of either.
pub(crate) struct Authority {
    pub mode: PermissionMode,
    /// Base, global, role and own rules, in that order. The last match decides.
    pub rules: Vec<Rc<PlacedRule>>,
    /// A second list that each call must pass, unless it is empty. See `trusted_rules`.
    pub trusted_rules: Vec<Rc<PlacedRule>>,
    /// The agent has every native tool that is not here.
    pub withheld: BTreeMap<Tool, Withheld>,
    /// The servers whose tools the agent inherits, unless its rules hide them all.
    pub inherited_servers: Option<Rc<[Server]>>,
    /// The MCP tools that it is granted by their exact ids.
    pub mcp_tools: BTreeSet<String>,
    /// Tools that its config names and that zuno does not have.
    pub not_provided: BTreeSet<String>,
}

impl Authority {
    pub(crate) fn has(&self, tool: Tool) -> bool {
        !self.withheld.contains_key(&tool)
    }

    /// Whether it has `tool`, if only while a person is there.
    pub(crate) fn may_have(&self, tool: Tool) -> bool {
        matches!(self.withheld.get(&tool), None | Some(Withheld::Unattended))
    }

    /// Like [`Self::may_have`], for the native or MCP tool `name`.
    pub(crate) fn holds(&self, name: &str) -> bool {
        match name.parse() {
            Ok(tool) => self.may_have(tool),
            Err(_) => self.is_granted_mcp_tool(name) && self.hiding(name).is_none(),
        }
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = Tool> {
        Tool::ALL.iter().copied().filter(|tool| self.has(*tool))
    }

    /// What it has beside `tools` while a person is there.
    pub(crate) fn with_a_person(&self) -> impl Iterator<Item = Tool> {
        let unattended =
            self.withheld.iter().filter(|(_, why)| matches!(why, Withheld::Unattended));
        unattended.map(|(tool, _)| *tool)
    }

    pub(crate) fn can_edit(&self) -> bool {
        self.tools().any(Tool::changes_files)
    }

    /// The rule that decides a call of `permission` on `resource`.
    pub(crate) fn deciding(&self, permission: &str, resource: &str) -> Option<&Rc<PlacedRule>> {
        let decide = |list| placed(list, permission::deciding(plain(list), permission, resource)?);
        let verdicts = decide(&self.trusted_rules).into_iter().chain(decide(&self.rules));
        verdicts.max_by_key(|placed| placed.rule.action)
    }

    /// That rule, if it denies the call.
    pub(crate) fn denying(&self, permission: &str, resource: &str) -> Option<&Rc<PlacedRule>> {
        self.deciding(permission, resource).filter(|placed| placed.rule.action == Action::Deny)
    }

    /// The rule that denies every call of `permission`, if there is one.
    pub(crate) fn hiding(&self, permission: &str) -> Option<&Rc<PlacedRule>> {
        let hide = |list| placed(list, permission::hiding(plain(list), permission)?);
        hide(&self.rules).or_else(|| hide(&self.trusted_rules))
    }

    /// The agent's own rules that name one tool and do not deny it.
    pub(crate) fn own_grants(&self) -> impl Iterator<Item = &Rc<PlacedRule>> {
        self.rules.iter().filter(|placed| {
            placed.is_own
                && placed.rule.action != Action::Deny
                && !has_wildcard(&placed.rule.permission)
        })
    }

    /// Whether the MCP tool `id` is granted, by its id or with its server.
    pub(crate) fn is_granted_mcp_tool(&self, id: &str) -> bool {
        self.mcp_tools.contains(id)
            || self.servers().any(|server| id.starts_with(&server.prefix) && !self.hides(server))
    }

    pub(crate) fn mcp_grants(&self) -> McpGrants {
        let visible = self.servers().filter(|server| !self.hides(server));
        McpGrants {
            servers: visible.map(|server| server.name.clone()).collect(),
            tools: self.mcp_tools.clone(),
        }
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.inherited_servers.as_deref().unwrap_or_default().iter()
    }

    /// Whether the rules leave none of a server's tools, whatever they turn out to be called.
    fn hides(&self, Server { prefix, .. }: &Server) -> bool {
        let grants_one =
            |rule: &Rule| rule.action != Action::Deny && rule.permission.starts_with(prefix);
        self.hiding(&format!("{prefix}*")).is_some() && !plain(&self.rules).any(grants_one)
    }
}

/// The rules of a list, without their places.
pub(crate) fn plain(list: &[Rc<PlacedRule>]) -> impl DoubleEndedIterator<Item = &Rule> {
    list.iter().map(|placed| &placed.rule)
}

fn placed<'a>(list: &'a [Rc<PlacedRule>], rule: &Rule) -> Option<&'a Rc<PlacedRule>> {
    list.iter().rfind(|placed| std::ptr::eq(&placed.rule, rule))
}
