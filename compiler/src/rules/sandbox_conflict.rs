use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{CommandSandbox, Network, SandboxMode};

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "sandbox-conflict",
    severity: Severity::Error,
    summary: "Sandbox settings contradict the sandbox mode.",
    explanation: "\
        Mode `read-only` cannot have writable roots. Mode `danger-full-access` enforces nothing, \
        so it cannot have a network limit, writable roots, protected paths or hidden paths. The \
        flag `--sandbox read-only` is not a conflict, and can narrow any config.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes() {
        check_command(team, node.sandbox(), out);
    }
    let sandbox = team.root().sandbox();
    let Some(mode) = sandbox.mode().get() else { return };
    let mut conflicts = Vec::new();
    let (forbids_roots, enforces_nothing) = match mode {
        SandboxMode::ReadOnly => (!team.written.is_flag(sandbox.mode().span()), false),
        SandboxMode::WorkspaceWrite => (false, false),
        SandboxMode::DangerFullAccess => (true, true),
    };
    if enforces_nothing && team.network().is_some_and(|network| network != Network::Allow) {
        conflicts.push(sandbox.network().untyped());
    }
    if forbids_roots && sandbox.writable_roots().has_items() {
        conflicts.push(sandbox.writable_roots().untyped());
    }
    for paths in [sandbox.protected_paths(), sandbox.hidden_paths()] {
        if enforces_nothing && paths.has_items() {
            conflicts.push(paths.untyped());
        }
    }
    for setting in conflicts {
        out.push(conflict(mode, sandbox.mode().span(), setting));
    }
}

fn check_command(team: &Team, own: At<'_, CommandSandbox>, out: &mut Findings<'_>) {
    let written = if own.mode().is_set() { own.mode() } else { team.root().sandbox().mode() };
    let Some(mode) = written.get() else { return };
    if team.written.is_flag(written.span()) {
        return;
    }
    if mode != SandboxMode::WorkspaceWrite && own.writable_roots().has_items() {
        out.push(conflict(mode, written.span(), own.writable_roots().untyped()));
    }
    let limits_network =
        own.network().is_set() && own.network().word().get() != Some(Network::Allow);
    if mode == SandboxMode::DangerFullAccess && limits_network {
        out.push(conflict(mode, written.span(), own.network().untyped()));
    }
}

fn conflict(mode: SandboxMode, mode_span: Span, setting: At<'_, Value>) -> Diagnostic {
    RULE.report(format!("sandbox mode `{mode}` cannot honour `{}`", setting.key()))
        .at(setting.key_span(), "not enforceable")
        .at(mode_span, "in this mode")
        .help("remove it, or use mode `workspace-write`")
}
