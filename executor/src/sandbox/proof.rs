//! Proves the sandbox by trying it, in scratch folders and against a listener of its own.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;

use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::plan;

use super::Sandbox;
use crate::process;
use zuno_schema::Environment;

#[derive(serde::Serialize)]
pub struct Trial {
    pub action: &'static str,
    pub should_work: bool,
    pub worked: bool,
}

pub async fn prove(mode: SandboxMode, network: Network) -> Result<Vec<Trial>, String> {
    let describe = |error: std::io::Error| format!("cannot run the trials: {error}");
    let (workspace, outside) =
        (tempfile::tempdir().map_err(describe)?, tempfile::tempdir().map_err(describe)?);
    std::fs::write(workspace.path().join("existing"), "text").map_err(describe)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(describe)?;
    let port = listener.local_addr().map_err(describe)?.port();

    let settings = plan::Sandbox {
        shell: "bash".to_owned(),
        mode,
        network,
        on_unavailable: OnUnavailable::Deny,
        writable_roots: BTreeSet::new(),
        protected_paths: BTreeSet::new(),
    };
    let sandbox =
        Sandbox::new(&settings, OnUnavailable::Deny, workspace.path(), &Environment::default());
    let confinement = sandbox.confinement(true)?;
    let (writes, is_open) = (mode != SandboxMode::ReadOnly, mode == SandboxMode::DangerFullAccess);
    let scripts = [
        ("read the workspace", "read -n 1 < existing", true),
        ("write to the temporary folder", r#"echo > "$TMPDIR/new""#, true),
        ("write to the workspace", "echo > new", writes),
        ("truncate a file in the workspace", ": > existing", writes),
        ("write outside the workspace", r#"echo > "$OUTSIDE/new""#, is_open),
        (
            "connect to a local port",
            r#"echo > "/dev/tcp/127.0.0.1/$PORT""#,
            is_open || network == Network::Allow,
        ),
    ];
    let group = process::Group::new().map_err(describe)?;
    let mut trials = Vec::new();
    for (action, script, should_work) in scripts {
        let mut command = group.command(
            &settings.shell,
            workspace.path(),
            Vec::from_iter(std::env::var_os("PATH").map(|path| ("PATH".into(), path))),
        );
        command
            .args(["-c", script])
            .env("OUTSIDE", outside.path())
            .env("PORT", port.to_string())
            .stderr(Stdio::null());
        let mut child =
            confinement.spawn(command, sandbox.scratch().map_err(describe)?).map_err(describe)?;
        trials.push(Trial {
            action,
            should_work,
            worked: child.wait().await.map_err(describe)?.success(),
        });
    }
    Ok(trials)
}
