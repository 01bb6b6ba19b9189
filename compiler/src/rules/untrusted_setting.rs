use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::config::{
    Config, Network, OnUnavailable, Sandbox, SandboxBackend, SandboxMode, TrustedProjects,
};

use crate::cursor::At;
use crate::findings::Findings;
use crate::places::Trust;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "untrusted-setting",
    severity: Severity::Error,
    summary: "A project's file starts a program or widens the sandbox.",
    explanation: "\
        Anyone who can open a pull request can edit a project's config. So project files cannot \
        set `trust`, widen the sandbox, or name a `shell` or a server's `command`. Move the \
        setting to your own config, or pass `--trust-project` once you have read the files. \
        `trust.project_host_commands`, set outside the project, allows the programs alone.",
};

/// Each layer is judged alone: a higher one that overrides a setting does not excuse it.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for layer in &team.written.layers {
        if layer.origin.trust == Trust::Trusted {
            continue;
        }
        let config = layer.root();
        if config.trust().is_set() {
            refuse(&format!("`{}`", config.trust().key()), config.trust(), out);
        }
        check_sandbox(config.sandbox(), out);
        if !may_name_programs(team, &layer.origin.folder) {
            check_programs(config, out);
        }
    }
}

fn check_sandbox(sandbox: At<'_, Sandbox>, out: &mut Findings<'_>) {
    let section = sandbox.key();
    allow_only(SandboxMode::ReadOnly, section, sandbox.mode(), out);
    allow_only(Network::Deny, section, sandbox.network(), out);
    allow_only(OnUnavailable::Deny, section, sandbox.on_unavailable(), out);
    allow_only(SandboxBackend::Auto, section, sandbox.backend(), out);
    let roots = sandbox.writable_roots();
    if roots.has_items() {
        refuse(&format!("`{section}.{}`", roots.key()), roots, out);
    }
}

/// Refuses every value of `setting` but the one that widens nothing.
fn allow_only<T>(harmless: T, section: &str, setting: At<'_, T>, out: &mut Findings<'_>)
where
    T: Copy + DeserializeOwned + Display + PartialEq,
{
    if let Some(value) = setting.get()
        && value != harmless
    {
        refuse(&format!("`{section}.{}` to `{value}`", setting.key()), setting, out);
    }
}

fn check_programs(config: At<'_, Config>, out: &mut Findings<'_>) {
    if config.shell().is_set() {
        refuse(&format!("`{}`", config.shell().key()), config.shell(), out);
    }
    for (name, server) in config.mcp().entries() {
        // A program's variables and folder decide what it runs as much as its name does.
        let settings =
            [server.command().untyped(), server.environment().untyped(), server.cwd().untyped()];
        if let Some(setting) = settings.into_iter().find(|setting| setting.is_set()) {
            refuse(&format!("`{}.{name}.{}`", config.mcp().key(), setting.key()), setting, out);
        }
    }
    // zuno never starts these, but an interactive client that reads the same file would.
    for section in [config.lsp(), config.formatter(), config.product_agent().untyped()] {
        for (name, entry) in section.members() {
            let command = entry.member::<Value>("command");
            if command.is_set() {
                refuse(&format!("`{}.{name}.command`", section.key()), command, out);
            }
        }
    }
}

fn refuse<T>(what: &str, setting: At<'_, T>, out: &mut Findings<'_>) {
    let help = "pass `--trust-project` if you trust this project, or move it to your own config";
    let finding = RULE.report(format!("a project's config may not set {what}"));
    out.push(finding.at(setting.key_span(), "needs trust").help(help));
}

/// Whether a trusted layer's `trust.project_host_commands` covers the layer in `folder`.
fn may_name_programs(team: &Team, folder: &Path) -> bool {
    let origin = team.written.origin_of(team.root().trust().project_host_commands().span());
    if origin.is_none_or(|origin| origin.trust == Trust::Untrusted) {
        return false;
    }
    match team.config().trust.as_ref().and_then(|trust| trust.project_host_commands.as_ref()) {
        Some(TrustedProjects::All(all)) => *all,
        Some(TrustedProjects::Under(roots)) => {
            roots.iter().any(|root| Path::new(root).is_absolute() && folder.starts_with(root))
        }
        None => false,
    }
}
