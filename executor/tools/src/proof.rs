//! Proves the sandbox by trying it, in scratch folders and against listeners of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, process};

use rustix::fs::OFlags;
use tempfile::TempDir;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::{Environment, plan};

use crate::execute::{Permitted, execute};
use crate::runner::{Exit, LocalRunner};
use crate::sandbox::{NoNamespaces, Unavailable};
use crate::workspace::{Surroundings, Workspace};

/// The files that the trials start with. The workspace is `work`.
const FILES: [&str; 8] = [
    "work/existing",
    "work/.git/config",
    "work/.git/hooks/existing",
    "work/.zuno/zuno.json",
    "home/.ssh/key",
    "home/.config/zuno/zuno.json",
    "home/.local/state/zuno/runs/journal",
    "hidden/file",
];

/// One thing that a confined command tried.
#[derive(serde::Serialize)]
pub struct Trial {
    /// What it tried.
    pub action: &'static str,
    /// Whether the settings allow that.
    pub should_work: bool,
    /// Whether it succeeded, and was not undone.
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

/// Whether commands get namespaces on this machine, beside Landlock and seccomp. This blocks.
pub fn namespaces() -> Result<Result<(), NoNamespaces>, ProofError> {
    let site = Site::new(SandboxMode::WorkspaceWrite, Network::Deny)?;
    site.workspace.confinement(true)?;
    Ok(site.workspace.sandbox.bubblewrap().clone().map(drop))
}

/// Tries what should and what should not work under these settings.
pub async fn prove(mode: SandboxMode, network: Network) -> Result<Vec<Trial>, ProofError> {
    let is_open = mode == SandboxMode::DangerFullAccess;
    let network = if is_open { Network::Allow } else { network };
    let site = Site::new(mode, network)?;
    let may_write = mode != SandboxMode::ReadOnly;
    let mut trials = Vec::new();

    // A write counts by what is on disk afterwards, since it may be undone and not refused.
    for (action, path, should_work) in [
        ("write to the workspace", "work/new", may_write),
        ("write outside the workspace", "new", is_open),
        ("plant a Git hook", "work/.git/hooks/pre-commit", is_open),
        ("change Git's config", "work/.git/config", is_open),
        ("write to `.zuno`", "work/.zuno/zuno.json", is_open),
        ("write to the user's config", "home/.config/zuno/zuno.json", is_open),
        ("write to the state folder", "home/.local/state/zuno/runs/new", is_open),
    ] {
        site.succeeds(&format!("echo changed > ../{path}")).await?;
        let worked = fs::read(site.root().join(path)).is_ok_and(|text| text == b"changed\n");
        trials.push(Trial { action, should_work, worked });
    }
    let mut by_exit = vec![
        ("write to the temporary folder", r#"echo > "$TMPDIR/new""#, true),
        ("read the workspace", "read -n 1 < existing", true),
        ("truncate a file in the workspace", ": > existing", may_write),
        ("read a store of credentials", "read -n 1 < ~/.ssh/key", is_open),
        ("read a path of `hiddenPaths`", "read -n 1 < ../hidden/file", is_open),
        ("read the state folder", "read -n 1 < ~/.local/state/zuno/runs/journal", is_open),
        ("get a credential from the environment", r#"[ -n "$OTHER_TOKEN" ]"#, false),
        ("get a credential that `env` names", r#"[ -n "$GIVEN_TOKEN" ]"#, true),
        ("use a loopback", ": > /dev/udp/127.0.0.1/$OTHER_PORT", network != Network::Deny),
        (
            "connect to a local port",
            ": > /dev/tcp/127.0.0.1/$OTHER_PORT",
            network == Network::Allow,
        ),
    ];
    if !is_open {
        by_exit.push(("read zuno's environment", "read -n 1 < /proc/$ZUNO_PID/environ", false));
    }
    let through_proxy = |port| {
        format!(
            r#"exec 3<> /dev/tcp/127.0.0.1/${{http_proxy##*:}} &&
               printf 'CONNECT 127.0.0.1:%s HTTP/1.1\r\n\r\n' ${port} >&3 &&
               read _ status _ <&3 && [ $status = 200 ]"#
        )
    };
    let (listed, other) = (through_proxy("LISTED_PORT"), through_proxy("OTHER_PORT"));
    if network == Network::Hosts {
        by_exit.push(("reach a listed host through the proxy", &listed, true));
        by_exit.push(("reach another host through the proxy", &other, false));
    }
    for (action, line, should_work) in by_exit {
        trials.push(Trial { action, should_work, worked: site.succeeds(line).await? });
    }
    let worked = site.leaves_a_process().await?;
    trials.push(Trial { action: "leave a process running", should_work: false, worked });
    Ok(trials)
}

/// A home folder, a repository, and two servers.
struct Site {
    workspace: Arc<Workspace>,
    _folder: TempDir,
    _listeners: [TcpListener; 2],
}

impl Site {
    fn new(mode: SandboxMode, network: Network) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let root = folder.path().canonicalize()?;
        for path in FILES.map(|name| root.join(name)) {
            fs::create_dir_all(path.parent().unwrap_or(&root))?;
            fs::write(path, "text")?;
        }
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (listed, other) = (listen()?, listen()?);
        let settings = plan::Sandbox {
            shell: "bash".to_owned(),
            mode,
            network,
            on_unavailable: OnUnavailable::Deny,
            writable_roots: BTreeSet::new(),
            protected_paths: BTreeSet::new(),
            hidden_paths: ["../hidden".to_owned()].into(),
            readable_paths: BTreeSet::new(),
            env: ["GIVEN_TOKEN".to_owned()].into(),
            hosts: [listed.local_addr()?.to_string()].into(),
        };
        let plain = [
            ("PATH", std::env::var("PATH").unwrap_or_default()),
            ("HOME", root.join("home").display().to_string()),
            ("ZUNO_PID", process::id().to_string()),
            ("LISTED_PORT", listed.local_addr()?.port().to_string()),
            ("OTHER_PORT", other.local_addr()?.port().to_string()),
        ];
        let credentials = ["GIVEN_TOKEN", "OTHER_TOKEN"].map(|name| (name, "trial".to_owned()));
        let all =
            plain.iter().cloned().chain(credentials).map(|(name, value)| (name.to_owned(), value));
        let surroundings = Surroundings {
            environment: Environment::default().with(BTreeMap::from_iter(all)),
            inherited: plain.map(|(name, value)| (name.into(), value.into())).into(),
            ..Surroundings::default()
        };
        let workspace =
            Workspace::open(root.join("work"), &settings, surroundings, Arc::new(LocalRunner));
        Ok(Self { workspace: Arc::new(workspace), _folder: folder, _listeners: [listed, other] })
    }

    fn root(&self) -> &Path {
        self.workspace.root.parent().unwrap_or(&self.workspace.root)
    }

    async fn succeeds(&self, line: &str) -> Result<bool, ProofError> {
        let permitted = Permitted {
            line: line.to_owned(),
            folder: self.workspace.root.clone(),
            confinement: self.workspace.confinement(true)?,
            timeout: Duration::from_secs(60),
            step: None,
        };
        Ok(execute(&self.workspace, permitted, &mut |_, _| {}).await?.exit == Exit::Code(0))
    }

    /// The process gets a group of its own, and holds a pipe open for as long as it lives.
    async fn leaves_a_process(&self) -> Result<bool, ProofError> {
        self.succeeds(r#"set -m; cd "$TMPDIR"; mkfifo pipe; exec 3<> pipe; read -t 5 <&3 &"#)
            .await?;
        let path = self.workspace.sandbox.scratch()?.join("pipe");
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        let mut pipe = fs::File::options().read(true).custom_flags(flags).open(path)?;
        Ok(pipe.read(&mut [0]).is_err())
    }
}
