//! Proves the sandbox by trying it, in scratch folders and against a listener of its own.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::{Environment, plan};

use crate::runner::{Command, CommandRunner, Exit, LocalRunner};
use crate::sandbox::{Sandbox, Unavailable};

/// One thing that a confined command tried.
#[derive(serde::Serialize)]
pub struct Trial {
    /// What it tried.
    pub action: &'static str,
    /// Whether the settings allow that.
    pub should_work: bool,
    /// Whether it succeeded.
    pub worked: bool,
}

/// Why the sandbox could not be tried.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProofError {
    /// This machine has none.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    /// The trials could not be set up or started.
    #[error("cannot run the trials: {0}")]
    Io(#[from] io::Error),
}

/// Tries what should and what should not work under these settings.
pub async fn prove(mode: SandboxMode, network: Network) -> Result<Vec<Trial>, ProofError> {
    let (workspace, outside) = (tempfile::tempdir()?, tempfile::tempdir()?);
    std::fs::write(workspace.path().join("existing"), "text")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let settings = plan::Sandbox {
        shell: "bash".to_owned(),
        mode,
        network,
        on_unavailable: OnUnavailable::Deny,
        writable_roots: BTreeSet::new(),
        protected_paths: BTreeSet::new(),
        hidden_paths: BTreeSet::new(),
        readable_paths: BTreeSet::new(),
        env: BTreeSet::new(),
        hosts: BTreeSet::new(),
    };
    let available = LocalRunner.can_confine();
    let sandbox = Sandbox::new(&settings, workspace.path(), &Environment::default(), available);
    let mut command = Command {
        shell: settings.shell,
        line: String::new(),
        folder: workspace.path().to_owned(),
        variables: vec![
            ("OUTSIDE".into(), outside.path().into()),
            ("PORT".into(), listener.local_addr()?.port().to_string().into()),
        ],
        scratch: sandbox.scratch()?.to_owned(),
        confinement: sandbox.confinement(true)?,
        timeout: Duration::from_secs(60),
    };
    command.variables.extend(std::env::var_os("PATH").map(|path| ("PATH".into(), path)));

    let may_write = mode != SandboxMode::ReadOnly;
    let is_open = mode == SandboxMode::DangerFullAccess;
    let may_connect = is_open || network == Network::Allow;
    let mut trials = Vec::new();
    for (action, line, should_work) in [
        ("read the workspace", "read -n 1 < existing", true),
        ("write to the temporary folder", r#"echo > "$TMPDIR/new""#, true),
        ("write to the workspace", "echo > new", may_write),
        ("truncate a file in the workspace", ": > existing", may_write),
        ("write outside the workspace", r#"echo > "$OUTSIDE/new""#, is_open),
        ("connect to a local port", r#"echo > "/dev/tcp/127.0.0.1/$PORT""#, may_connect),
    ] {
        let command = Command { line: line.to_owned(), ..command.clone() };
        let exit = LocalRunner.run(command, &mut |_| {}).await?;
        trials.push(Trial { action, should_work, worked: exit == Exit::Code(0) });
    }
    Ok(trials)
}
