//! Decides what a command is confined to, or why it cannot be.

mod confinement;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempDir;
use zuno_schema::config::{OnUnavailable, SandboxMode};
use zuno_schema::{Environment, plan};

pub use self::confinement::{Confinement, Unavailable};
#[cfg(target_os = "linux")]
pub(crate) use self::linux::restrict_this_thread;
use crate::paths::resolve;

#[cfg(not(target_os = "linux"))]
pub(crate) fn restrict_this_thread(_: &Confinement, _: &Path) -> Result<(), Unavailable> {
    Err(Unavailable::Platform)
}

/// Checks that this machine can confine commands, by confining a thread that is then thrown away.
pub fn probe() -> Result<(), Unavailable> {
    let strictest = || restrict_this_thread(&Confinement::strictest(), Path::new("/dev/null"));
    std::thread::spawn(strictest).join().unwrap_or(Err(Unavailable::Platform))
}

/// A plan's sandbox settings on this machine.
pub(crate) struct Sandbox {
    pub settings: plan::Sandbox,
    /// The workspace first.
    writable: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    available: Result<(), Unavailable>,
    scratch: OnceLock<TempDir>,
}

impl Sandbox {
    pub(crate) fn new(
        settings: &plan::Sandbox,
        workspace: &Path,
        environment: &Environment,
        available: Result<(), Unavailable>,
    ) -> Self {
        let real = |written: &String| {
            let path = environment.path(workspace, written);
            resolve(&path).unwrap_or(path)
        };
        let mut writable = vec![workspace.to_owned()];
        writable.extend(settings.writable_roots.iter().map(real));
        Self {
            settings: settings.clone(),
            writable,
            protected: settings.protected_paths.iter().map(real).collect(),
            available,
            scratch: OnceLock::new(),
        }
    }

    pub(crate) fn confinement(&self, can_edit: bool) -> Result<Confinement, Unavailable> {
        let mode = if can_edit { self.settings.mode } else { SandboxMode::ReadOnly };
        let writable =
            if mode == SandboxMode::WorkspaceWrite { self.writable.clone() } else { Vec::new() };
        let obstacle = self.obstacle(mode, &writable);
        match (obstacle, self.settings.on_unavailable) {
            (Some(reason), OnUnavailable::Deny) => Err(reason),
            (waived, _) => {
                Ok(Confinement { mode, network: self.settings.network, writable, waived })
            }
        }
    }

    fn obstacle(&self, mode: SandboxMode, writable: &[PathBuf]) -> Option<Unavailable> {
        if mode == SandboxMode::DangerFullAccess {
            return None;
        }
        // Landlock grants whole trees, and cannot take a part of one back.
        for path in &self.protected {
            if writable.iter().any(|root| path.starts_with(root) || root.starts_with(path)) {
                return Some(Unavailable::ProtectedPath(path.clone()));
            }
        }
        self.available.clone().err()
    }

    pub(crate) fn protects(&self, path: &Path) -> bool {
        self.protected.iter().any(|protected| path.starts_with(protected))
    }

    /// The temporary folder, which is writable in every mode and is removed with the sandbox.
    pub(crate) fn scratch(&self) -> io::Result<&Path> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch.path());
        }
        let created = tempfile::Builder::new().prefix("zuno-").tempdir()?;
        Ok(self.scratch.get_or_init(|| created).path())
    }

    pub(crate) fn is_scratch(&self, path: &Path) -> bool {
        let Some(scratch) = self.scratch.get() else { return false };
        resolve(scratch.path()).is_ok_and(|real| path.starts_with(real))
    }
}
