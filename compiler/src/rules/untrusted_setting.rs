use std::path::Path;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::TrustedProjects;

use crate::findings::Findings;
use crate::places::Trust;
use crate::resolve::Team;
use crate::untyped::At;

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

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for layer in team.written.layers.iter().filter(|layer| layer.origin.trust == Trust::Untrusted) {
        let top = layer.tree.at();
        let mut refuse = |key: &str, at: At<'_>| {
            let finding = RULE.report(format!("a project's config may not set {key}"));
            let help =
                "pass `--trust-project` if you trust this project, or move it to your own config";
            out.push(finding.at(at.key_span(), "needs trust").help(help));
        };
        if top.key("trust").is_set() {
            refuse("`trust`", top.key("trust"));
        }
        let sandbox = top.key("sandbox");
        for (key, harmless) in [
            ("mode", "read-only"),
            ("network", "deny"),
            ("onUnavailable", "deny"),
            ("backend", "auto"),
        ] {
            if let Some(value) = sandbox.key(key).str().filter(|value| *value != harmless) {
                refuse(&format!("`sandbox.{key}` to `{value}`"), sandbox.key(key));
            }
        }
        if sandbox.key("writableRoots").items().next().is_some() {
            refuse("`sandbox.writableRoots`", sandbox.key("writableRoots"));
        }
        if may_name_programs(team, &layer.origin.folder) {
            continue;
        }
        if top.key("shell").is_set() {
            refuse("`shell`", top.key("shell"));
        }
        for section in ["mcp", "lsp", "formatter", "productAgent"] {
            for (name, entry) in top.key(section).members() {
                // A program's variables and folder decide what it runs as much as its name does.
                let keys = if section == "mcp" {
                    &["command", "environment", "cwd"][..]
                } else {
                    &["command"]
                };
                if let Some(key) = keys.iter().find(|key| entry.key(key).is_set()) {
                    refuse(&format!("`{section}.{name}.{key}`"), entry.key(key));
                }
            }
        }
    }
}

fn may_name_programs(team: &Team, folder: &Path) -> bool {
    let at = team.at("trust").key("project_host_commands");
    let is_from_outside =
        team.written.origin_of(at.span()).is_some_and(|it| it.trust == Trust::Trusted);
    match team.config().trust.as_ref().and_then(|trust| trust.project_host_commands.as_ref()) {
        Some(TrustedProjects::All(all)) => is_from_outside && *all,
        Some(TrustedProjects::Under(roots)) => {
            is_from_outside
                && roots
                    .iter()
                    .any(|root| Path::new(root).is_absolute() && folder.starts_with(root))
        }
        None => false,
    }
}
