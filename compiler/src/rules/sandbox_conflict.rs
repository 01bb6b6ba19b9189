use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Network, SandboxMode};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "sandbox-conflict",
    severity: Severity::Error,
    summary: "Sandbox settings contradict the sandbox mode.",
    explanation: "\
        `read-only` has no writable roots, and `danger-full-access` enforces nothing: no limit on \
        the network, no roots, no protected or hidden paths. `--sandbox read-only` may \
        narrow any config.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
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
        out.push(
            RULE.report(format!("sandbox mode `{mode}` cannot honour `{}`", setting.key()))
                .at(setting.key_span(), "not enforceable")
                .at(sandbox.mode().span(), "in this mode")
                .help("remove it, or use mode `workspace-write`"),
        );
    }
}
