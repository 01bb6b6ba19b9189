//! Compares limits, the sandbox, compaction, MCP servers, and what a run needs.

use std::collections::BTreeMap;

use serde::Serialize;
use zuno_schema::config::Network;
use zuno_schema::plan::{
    Budget, Compaction, LanguageServer, Limits, McpConnection, McpServer, Needs, Routes, Sandbox,
    Titles,
};
use zuno_schema::template::Template;

use super::differences::{Difference, Differences, Widens, show};
use super::report::Entry;
use super::routes::{self, Plans};

pub(super) fn needs(out: &mut Differences, old: &Needs, new: &Needs) {
    let Needs { variables, hosts, programs } = old;
    out.set("variable", variables, &new.variables, Widens::ByGaining);
    out.set("host", hosts, &new.hosts, Widens::ByGaining);
    out.set("program", programs, &new.programs, Widens::ByGaining);
}

pub(super) fn limits(out: &mut Differences, old: &Limits, new: &Limits) {
    let Limits {
        budget: Budget { max_cost, max_tokens, max_sessions, timeout_ms },
        subagent_depth,
        delegations,
        tool_calls,
        mcp_connections,
        tool_output_lines,
        tool_output_bytes,
    } = old;
    ceiling(out, "budget.max_cost", *max_cost, new.budget.max_cost);
    ceiling(out, "budget.max_tokens", *max_tokens, new.budget.max_tokens);
    ceiling(out, "budget.max_sessions", Some(*max_sessions), Some(new.budget.max_sessions));
    ceiling(out, "budget.timeout_ms", *timeout_ms, new.budget.timeout_ms);
    ceiling(out, "subagent_depth", Some(*subagent_depth), Some(new.subagent_depth));
    out.value("delegations", delegations, &new.delegations);
    out.value("tool_calls", tool_calls, &new.tool_calls);
    out.value("mcp_connections", mcp_connections, &new.mcp_connections);
    out.value("tool_output_lines", tool_output_lines, &new.tool_output_lines);
    out.value("tool_output_bytes", tool_output_bytes, &new.tool_output_bytes);
}

/// Compares a limit that is wider when it rises or goes away.
fn ceiling<T: PartialOrd + Serialize>(
    out: &mut Differences,
    label: &str,
    old: Option<T>,
    new: Option<T>,
) {
    let is_wider = match (&old, &new) {
        (Some(old), Some(new)) => new > old,
        (Some(_), None) => true,
        (None, _) => false,
    };
    out.value_wider_if(label, &old, &new, is_wider);
}

pub(super) fn sandbox(out: &mut Differences, old: &Sandbox, new: &Sandbox) {
    let Sandbox {
        shell,
        mode,
        network,
        on_unavailable,
        writable_roots,
        protected_paths,
        hidden_paths,
        readable_paths,
        env,
        hosts,
    } = old;
    out.sensitive("shell", shell, &new.shell);
    // The variants of these three are declared from narrowest to widest.
    ceiling(out, "mode", Some(*mode), Some(new.mode));
    ceiling(out, "network", Some(*network), Some(new.network));
    ceiling(out, "on_unavailable", Some(*on_unavailable), Some(new.on_unavailable));
    out.set("writable root", writable_roots, &new.writable_roots, Widens::ByGaining);
    out.set("protected path", protected_paths, &new.protected_paths, Widens::ByLosing);
    out.set("hidden path", hidden_paths, &new.hidden_paths, Widens::ByLosing);
    out.set("readable path", readable_paths, &new.readable_paths, Widens::ByGaining);
    out.set("variable", env, &new.env, Widens::ByGaining);
    let widens = if *network == Network::Allow { Widens::Never } else { Widens::ByGaining };
    out.set("host", hosts, &new.hosts, widens);
}

pub(super) fn compaction(
    out: &mut Differences,
    plans: Plans<'_>,
    old: &Option<Compaction>,
    new: &Option<Compaction>,
) {
    let (Some(old), Some(new)) = (old, new) else { return out.value("", old, new) };
    let Compaction { threshold_percent, reserved_tokens, tail_turns, tail_tokens, routes, prompt } =
        old;
    out.value("threshold_percent", threshold_percent, &new.threshold_percent);
    out.value("reserved_tokens", reserved_tokens, &new.reserved_tokens);
    out.value("tail_turns", tail_turns, &new.tail_turns);
    out.value("tail_tokens", tail_tokens, &new.tail_tokens);
    routes::routes(out, plans, routes, &new.routes);
    out.text("prompt", prompt, &new.prompt);
}

pub(super) fn titles(
    out: &mut Differences,
    plans: Plans<'_>,
    old: &Option<Titles>,
    new: &Option<Titles>,
) {
    let routes_of = |titles: &Titles| Routes {
        child: titles.route.clone().map(Into::into),
        ..Routes::default()
    };
    match (old, new) {
        (Some(old), Some(new)) => {
            routes::routes(out, plans, &routes_of(old), &routes_of(new));
            out.text("prompt", &old.prompt, &new.prompt);
        }
        (None, Some(new)) => {
            out.added();
            routes::routes(out, plans, &Routes::default(), &routes_of(new));
        }
        (_, None) => out.removed(),
    }
}

pub(super) fn server(out: &mut Differences, entry: Entry<'_, McpServer>) {
    let (old, new) = match entry {
        Entry::Added(new) => {
            let summary = format!("is added: {}", target(&new.connection));
            return out.push(Difference::new(summary).wider_if(true));
        }
        Entry::Removed(_) => return out.removed(),
        Entry::Changed(old, new) => (old, new),
    };
    let McpServer { connection, start_timeout_ms, call_timeout_ms } = old;
    connections(out, &ConnectionFields::of(connection), &ConnectionFields::of(&new.connection));
    out.value("start_timeout_ms", start_timeout_ms, &new.start_timeout_ms);
    out.value("call_timeout_ms", call_timeout_ms, &new.call_timeout_ms);
}

/// Any change may run another program, or show it other files.
pub(super) fn language_server(out: &mut Differences, entry: Entry<'_, LanguageServer>) {
    match entry {
        Entry::Added(new) => {
            out.push(Difference::new(format!("is added: {}", show(&new.command))).wider_if(true));
        }
        Entry::Removed(_) => out.removed(),
        Entry::Changed(old, new) => out.sensitive("", old, new),
    }
}

/// What a server's connection starts or calls.
fn target(connection: &McpConnection) -> String {
    match connection {
        McpConnection::Local { program, arguments, cwd: _, environment: _ } => {
            show(&(program, arguments))
        }
        McpConnection::Remote { url, headers: _ } => show(url),
    }
}

static NO_TEMPLATES: BTreeMap<String, Template> = BTreeMap::new();

/// The fields of both kinds of connection, so that a local one can be compared with a remote one.
struct ConnectionFields<'a> {
    kind: &'static str,
    program: Option<&'a str>,
    arguments: &'a [Template],
    cwd: Option<&'a str>,
    environment: &'a BTreeMap<String, Template>,
    url: Option<&'a Template>,
    headers: &'a BTreeMap<String, Template>,
}

impl<'a> ConnectionFields<'a> {
    fn of(connection: &'a McpConnection) -> Self {
        match connection {
            McpConnection::Local { program, arguments, cwd, environment } => Self {
                kind: "local",
                program: Some(program),
                arguments,
                cwd: cwd.as_deref(),
                environment,
                url: None,
                headers: &NO_TEMPLATES,
            },
            McpConnection::Remote { url, headers } => Self {
                kind: "remote",
                program: None,
                arguments: &[],
                cwd: None,
                environment: &NO_TEMPLATES,
                url: Some(url),
                headers,
            },
        }
    }
}

/// Any change may run another program, or reach another host or account.
fn connections<'a>(out: &mut Differences, old: &ConnectionFields<'a>, new: &ConnectionFields<'a>) {
    let ConnectionFields { kind, program, arguments, cwd, environment, url, headers } = old;
    out.sensitive("type", kind, &new.kind);
    out.sensitive("program", program, &new.program);
    out.sensitive("arguments", arguments, &new.arguments);
    out.sensitive("cwd", cwd, &new.cwd);
    out.sensitive_map("environment", environment, new.environment);
    out.sensitive("url", url, &new.url);
    out.sensitive_map("headers", headers, new.headers);
}
