//! Freezes limits, the sandbox, MCP servers, and what a run needs from its machine.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use url::Url;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, McpKind, Network, SandboxMode};
use zuno_schema::plan::{self, McpConnection, Plan};
use zuno_schema::template::Template;
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, Bounded, ServerName};

use crate::builtin::{COMPACTION_PROMPT, TITLE, TITLE_PROMPT};
use crate::cursor::At;
use crate::resolve::Team;
use crate::resolve::parameters::route;
use crate::resolve::routes::Choice;

pub(super) fn limits(team: &Team) -> plan::Limits {
    let budget = team.config().budget.clone().unwrap_or_default();
    let concurrency = team.config().concurrency.clone().unwrap_or_default();
    let output = team.config().tool_output.clone().unwrap_or_default();
    plan::Limits {
        budget: plan::Budget {
            max_cost: budget.max_cost,
            max_tokens: budget.max_tokens.map(Bounded::get),
            max_sessions: team.max_sessions(),
            timeout_ms: budget.timeout_ms.map(Bounded::get),
        },
        subagent_depth: Bounded::nearest(team.subagent_depth()),
        delegations: Bounded::nearest(team.max_delegations()),
        tool_calls: concurrency.tool_calls.unwrap_or(Bounded::nearest(8)),
        mcp_connections: concurrency.mcp_connections.unwrap_or(Bounded::nearest(8)),
        tool_output_lines: output.max_lines.unwrap_or(Bounded::nearest(2000)),
        tool_output_bytes: output.max_bytes.unwrap_or(Bounded::nearest(51_200)),
    }
}

pub(crate) fn sandbox(team: &Team) -> plan::Sandbox {
    let (sandbox, mode) = (team.root().sandbox(), team.sandbox_mode());
    let paths = |list| {
        let written = team.written.paths(list);
        written.iter().map(|path| path.portable(&team.written.places)).collect()
    };
    let names = |list: At<'_, Vec<String>>| list.texts().map(|(name, _)| name.to_owned()).collect();
    plan::Sandbox {
        shell: team.root().shell().text().unwrap_or("bash").to_owned(),
        mode,
        network: match mode {
            SandboxMode::DangerFullAccess => Network::Allow,
            _ => team.network().unwrap_or_default(),
        },
        on_unavailable: sandbox.on_unavailable().get().unwrap_or_default(),
        writable_roots: match mode {
            SandboxMode::WorkspaceWrite => paths(sandbox.writable_roots()),
            _ => BTreeSet::new(),
        },
        protected_paths: paths(sandbox.protected_paths()),
        hidden_paths: paths(sandbox.hidden_paths()),
        readable_paths: paths(sandbox.readable_paths()),
        env: names(sandbox.env()),
        hosts: names(team.written.network().listed().hosts()),
    }
}

pub(super) fn compaction(team: &Team, routes: plan::Routes) -> plan::Compaction {
    let config = team.config().compaction.clone().unwrap_or_default();
    plan::Compaction {
        threshold_percent: config.threshold_percent.unwrap_or(Bounded::nearest(80)),
        reserved_tokens: config.reserved.map_or(0, Bounded::get),
        tail_turns: config.tail_turns.map_or(2, Bounded::get),
        tail_tokens: config.preserve_recent_tokens.map(Bounded::get),
        routes,
        prompt: COMPACTION_PROMPT.trim().to_owned(),
    }
}

/// See "The two top-level model keys" in the Zuno model routing guide.
pub(super) fn titles(team: &Team) -> Option<plan::Titles> {
    if team.root().agents().entry(TITLE).disable().get() == Some(true) {
        return None;
    }
    let small = team.small_model.as_ref().and_then(Choice::resolved);
    let route = small.map(|small| route(small.model, None, None));
    Some(plan::Titles::new(route, TITLE_PROMPT.trim().to_owned()))
}

/// The servers that one of `agents` may use.
pub(super) fn servers(
    team: &Team,
    agents: &BTreeMap<AgentName, plan::Agent>,
) -> BTreeMap<ServerName, plan::McpServer> {
    let is_used = |name| agents.values().any(|agent| agent.mcp.may_use(name));
    let used = team.written.enabled_servers().filter(|(name, _)| is_used(name));
    used.filter_map(|(name, config)| Some((name.clone(), server(config)?))).collect()
}

/// Returns `None` for a server that lacks a required key, which a rule reports as an error.
fn server(config: &config::McpServer) -> Option<plan::McpServer> {
    let templates = |map: &Option<IndexMap<String, String>>| {
        map.iter().flatten().map(|(name, value)| (name.clone(), Template(value.clone()))).collect()
    };
    let connection = match config.kind? {
        McpKind::Local => {
            let (program, arguments) = config.command.as_ref()?.split_first()?;
            McpConnection::Local {
                program: program.clone(),
                arguments: arguments.iter().cloned().map(Template).collect(),
                cwd: config.cwd.clone(),
                environment: templates(&config.environment),
            }
        }
        McpKind::Remote => McpConnection::Remote {
            url: Template(config.url.clone()?),
            headers: templates(&config.headers),
        },
    };
    Some(plan::McpServer {
        connection,
        start_timeout_ms: config.timeout.unwrap_or(Bounded::nearest(30_000)),
        call_timeout_ms: config.timeout.unwrap_or(Bounded::nearest(120_000)),
    })
}

/// What the rest of `plan` needs from the machine that runs it.
pub(super) fn needs(plan: &Plan) -> plan::Needs {
    let mut needs = plan::Needs::default();
    let mut addresses: Vec<_> = plan.models.values().map(|model| &model.base_url).collect();
    for server in plan.mcp.values() {
        match &server.connection {
            McpConnection::Local { program, .. } => {
                needs.programs.insert(program.clone());
            }
            McpConnection::Remote { url, .. } => addresses.push(url),
        }
    }
    addresses.extend(plan.web_search.iter().map(|search| &search.url));
    for server in plan.lsp.values() {
        needs.programs.extend(server.command.first().map(|program| program.0.clone()));
    }
    if plan.agents.values().any(|agent| agent.tools.contains(&Tool::Shell)) {
        needs.programs.insert(plan.sandbox.shell.clone());
    }
    for command in plan.nodes().filter_map(plan::Node::command) {
        needs.programs.extend(match &command.line {
            plan::Line::Shell(_) => Some(plan.sandbox.shell.clone()),
            plan::Line::Arguments(words) => words.first().cloned(),
        });
    }
    for provider in plan.providers.values() {
        needs.programs.extend(provider.credential_command.first().map(|program| program.0.clone()));
    }
    needs.hosts = addresses.into_iter().map(host).collect();
    needs.variables = plan.templates().flat_map(Template::variables).map(str::to_owned).collect();
    needs
}

/// The host and port of an address. One that a variable completes is given whole.
fn host(address: &Template) -> String {
    match Url::parse(&address.0) {
        Ok(url) if address.variables().next().is_none() => {
            url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()
        }
        _ => address.0.clone(),
    }
}
