//! Confines shell commands, or says why it cannot.

#[cfg(target_os = "linux")]
mod linux;
mod proof;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::plan;

#[cfg(target_os = "linux")]
use self::linux::{probe, restrict_this_thread};
pub use self::proof::{Trial, prove};
use crate::gate::resolve;
use zuno_schema::Environment;

#[cfg(not(target_os = "linux"))]
fn probe() -> Result<(), String> {
    Err("there is a sandbox only on Linux".to_owned())
}

#[cfg(not(target_os = "linux"))]
fn restrict_this_thread(_: &Confinement, _: &Path) -> Result<(), String> {
    probe()
}

/// Whether this machine can confine commands at all.
pub fn availability() -> Result<(), String> {
    probe()
}

/// A plan's sandbox settings on this machine.
pub(crate) struct Sandbox {
    mode: SandboxMode,
    network: Network,
    on_unavailable: OnUnavailable,
    /// The workspace first.
    writable: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
    available: OnceCell<Result<(), String>>,
    scratch: OnceCell<TempDir>,
}

/// What one session's commands run under.
#[derive(Clone, Debug)]
pub(crate) struct Confinement {
    pub mode: SandboxMode,
    network: Network,
    pub writable: Vec<PathBuf>,
    /// Why nothing is enforced although `mode` asks for it.
    pub waived: Option<String>,
}

impl Sandbox {
    pub(crate) fn new(
        plan: &plan::Sandbox,
        on_unavailable: OnUnavailable,
        workspace: &Path,
        environment: &Environment,
    ) -> Self {
        let real = |written: &String| {
            let path = environment.path(workspace, written);
            resolve(&path).unwrap_or(path)
        };
        Self {
            mode: plan.mode,
            network: plan.network,
            on_unavailable,
            writable: [workspace.to_owned()]
                .into_iter()
                .chain(plan.writable_roots.iter().map(real))
                .collect(),
            protected: plan.protected_paths.iter().map(real).collect(),
            available: OnceCell::new(),
            scratch: OnceCell::new(),
        }
    }

    /// Fails, with the reason, where `shell` has to be withheld.
    pub(crate) fn confinement(&self, can_edit: bool) -> Result<Confinement, String> {
        let mode = if can_edit { self.mode } else { SandboxMode::ReadOnly };
        let writable =
            if mode == SandboxMode::WorkspaceWrite { self.writable.clone() } else { Vec::new() };
        // Landlock grants whole trees, and cannot take a part of one back.
        let overlaps = |path: &&PathBuf| {
            writable.iter().any(|root| path.starts_with(root) || root.starts_with(path))
        };
        let obstacle = match self.protected.iter().find(overlaps) {
            _ if mode == SandboxMode::DangerFullAccess => None,
            Some(path) => {
                Some(format!("`{}` of `protectedPaths` is inside a writable root", path.display()))
            }
            None => self.available.get_or_init(probe).clone().err(),
        };
        match (obstacle, self.on_unavailable) {
            (Some(reason), OnUnavailable::Deny) => Err(reason),
            (waived, _) => Ok(Confinement { mode, network: self.network, writable, waived }),
        }
    }

    /// The run's temporary folder, which is writable in every mode and goes when the run ends.
    pub(crate) fn scratch(&self) -> io::Result<&Path> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch.path());
        }
        let created = tempfile::Builder::new().prefix("zuno-").tempdir()?;
        Ok(self.scratch.get_or_init(|| created).path())
    }

    pub(crate) fn is_scratch(&self, real: &Path) -> bool {
        self.scratch.get().is_some_and(|it| resolve(it.path()).is_ok_and(|it| real.starts_with(it)))
    }
}

impl Confinement {
    pub(crate) fn spawn(&self, mut command: Command, scratch: &Path) -> io::Result<Child> {
        command.env("TMPDIR", scratch);
        if self.mode == SandboxMode::DangerFullAccess || self.waived.is_some() {
            return command.spawn();
        }
        // Restrictions belong to a thread and pass to what it starts, so one thread is spent on it.
        let runtime = tokio::runtime::Handle::current();
        let confined = || {
            let _inside = runtime.enter();
            restrict_this_thread(self, scratch).map_err(io::Error::other)?;
            command.spawn()
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be set up")))
    }
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode == SandboxMode::DangerFullAccess || self.waived.is_some() {
            return write!(f, "sandbox: mode {}, not enforced", self.mode);
        }
        write!(f, "sandbox: mode {}, network {}, writable: ", self.mode, self.network)?;
        self.writable.iter().try_for_each(|root| write!(f, "{}, ", root.display()))?;
        f.write_str("$TMPDIR")
    }
}
