//! Decides what a command is confined to, or why it cannot be.
//!
//! Landlock and seccomp are the floor. Where bubblewrap works, a command also gets mount, PID and
//! network namespaces. `policy` says which paths are guarded, `view` turns that into mounts, and
//! `watch` and `undo` cover what no mount can.

mod confinement;
mod git;
mod git_config;
pub(crate) mod hints;
#[cfg(target_os = "linux")]
mod linux;
pub(crate) mod policy;
pub(crate) mod restrictions;
mod saved;
pub(crate) mod undo;
pub(crate) mod view;
pub(crate) mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use tempfile::TempDir;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::{Environment, plan};

pub use self::confinement::{Confinement, NoNamespaces, Unavailable};
#[cfg(target_os = "linux")]
pub(crate) use self::linux::restrict_this_thread;
use self::policy::{CheckoutMapping, Guarded, Machine, Policy, Reason};
use self::restrictions::Restrictions;
use self::undo::{Change, Undoer};
pub use self::view::View;
use self::watch::{Running, Watch};
use crate::files::create_private_folder;
use crate::paths::{find_program, resolve};

#[cfg(not(target_os = "linux"))]
pub(crate) fn restrict_this_thread(_: &Restrictions) -> Result<(), Unavailable> {
    Err(Unavailable::Platform)
}

/// Checks that this machine can confine commands, by confining a thread that is then thrown away.
pub fn probe() -> Result<(), Unavailable> {
    let trial = || restrict_this_thread(&Restrictions::default());
    std::thread::spawn(trial).join().unwrap_or(Err(Unavailable::Platform))
}

/// The bubblewrap program, if a trial has shown that it works.
type Bubblewrap = Result<PathBuf, NoNamespaces>;
type FindBubblewrap = Box<dyn FnOnce() -> Bubblewrap + Send>;

/// A plan's sandbox settings on this machine.
pub(crate) struct Sandbox {
    pub settings: plan::Sandbox,
    pub policy: Policy,
    watch: Arc<Watch>,
    available: Result<(), Unavailable>,
    /// Most runs start no command, so it is tried only when it is wanted.
    bubblewrap: Arc<LazyLock<Bubblewrap, FindBubblewrap>>,
    /// A setting that needs namespaces wherever commands may write.
    path_obstacle: Option<String>,
    run_scratch: Option<PathBuf>,
    /// Made when it is first wanted, if the run has no folder.
    fallback_scratch: Arc<OnceLock<TempDir>>,
}

impl Sandbox {
    /// Without `scratch`, the temporary folder goes with the sandbox. This blocks.
    pub(crate) fn new(
        settings: &plan::Sandbox,
        machine: Machine<'_>,
        scratch: Option<&Path>,
        available: Result<(), Unavailable>,
        try_bubblewrap: impl FnOnce(&Path) -> Result<(), NoNamespaces> + Send + 'static,
    ) -> Self {
        let policy = Policy::new(settings, machine);
        let search_path = machine.environment.get("PATH").unwrap_or_default().to_owned();
        let unsafe_folders = [&policy.writable[..], &[machine.workspace.to_owned()]].concat();
        let find = move || {
            let program = find_program("bwrap", &search_path, &unsafe_folders)
                .ok_or(NoNamespaces::NotInstalled)?;
            try_bubblewrap(&program).map(|()| program)
        };
        Self {
            settings: settings.clone(),
            path_obstacle: path_obstacle(&policy),
            policy,
            watch: Arc::default(),
            available,
            bubblewrap: Arc::new(LazyLock::new(Box::new(find))),
            run_scratch: scratch.and_then(|path| resolve(&machine.workspace.join(path)).ok()),
            fallback_scratch: Arc::default(),
        }
    }

    /// Shares the watch and the temporary folder of `other`, for commands that may run at the same
    /// time as its own.
    pub(crate) fn beside(self, other: &Self) -> Self {
        Self {
            watch: other.watch.clone(),
            fallback_scratch: other.fallback_scratch.clone(),
            ..self
        }
    }

    /// The same settings for `workspace` in a checkout. This blocks.
    pub(crate) fn moved(
        &self,
        mapping: &CheckoutMapping,
        workspace: &Path,
        environment: &Environment,
    ) -> Self {
        Self {
            settings: self.settings.clone(),
            policy: self.policy.moved(mapping, workspace, environment),
            watch: Arc::default(),
            available: self.available.clone(),
            bubblewrap: self.bubblewrap.clone(),
            path_obstacle: self.path_obstacle.clone(),
            run_scratch: self.run_scratch.clone(),
            fallback_scratch: self.fallback_scratch.clone(),
        }
    }

    /// The first call may block.
    pub(crate) fn bubblewrap(&self) -> &Bubblewrap {
        &self.bubblewrap
    }

    /// The first call blocks if a setting needs namespaces.
    pub(crate) fn confinement(&self, can_edit: bool) -> Result<Confinement, Unavailable> {
        let mode = if can_edit { self.settings.mode } else { SandboxMode::ReadOnly };
        let waived = match (self.obstacle(mode), self.settings.on_unavailable) {
            (Some(reason), OnUnavailable::Deny) => return Err(reason),
            (waived, _) => waived,
        };
        let network = match self.settings.network {
            Network::Loopback | Network::Hosts if waived.is_some() => Network::Allow,
            network => network,
        };
        Ok(Confinement { mode, network, writable: self.policy.writable_in(mode).to_vec(), waived })
    }

    fn obstacle(&self, mode: SandboxMode) -> Option<Unavailable> {
        if mode == SandboxMode::DangerFullAccess {
            return None;
        }
        if let Err(reason) = &self.available {
            return Some(reason.clone());
        }
        let setting = match self.settings.network {
            network @ (Network::Loopback | Network::Hosts) => {
                format!("`sandbox.network` `{network}`")
            }
            _ if mode == SandboxMode::ReadOnly => return None,
            _ => self.path_obstacle.clone()?,
        };
        Some(Unavailable::Namespaces { setting, cause: self.bubblewrap().clone().err()? })
    }

    /// What a command under `confinement` sees. If it has to be watched, the second value goes to
    /// `undo_changes` when it has ended. This blocks.
    pub(crate) fn begin_command(
        &self,
        confinement: &Confinement,
        scratch: &Path,
    ) -> io::Result<(View, Option<Running>)> {
        if !confinement.is_enforced() {
            return Ok((View::default(), None));
        }
        let bubblewrap = self.bubblewrap().clone().ok();
        let (mut running, mut mounted) = (None, Vec::new());
        if !confinement.writable.is_empty() {
            self.policy.create_missing_roots();
            let has_mounts = bubblewrap.is_some();
            let begun =
                self.watch.begin(&self.policy.protected_inside_roots(has_mounts), has_mounts)?;
            (running, mounted) = (Some(begun.0), begun.1);
        }
        let view = View::new(&self.policy, &confinement.writable, scratch, &mounted, bubblewrap);
        Ok((view, running))
    }

    /// Undoes what commands did to the protected paths that are watched. This blocks.
    pub(crate) fn undo_changes(&self, ended: Option<Running>) -> Vec<Change> {
        let Some(scratch) = self.known_scratch() else { return Vec::new() };
        self.watch.undo(ended, Undoer::new(scratch, &self.policy.writable))
    }

    /// The temporary folder, which is writable in every mode. This blocks.
    pub(crate) fn scratch(&self) -> io::Result<PathBuf> {
        if let Some(folder) = &self.run_scratch {
            create_private_folder(folder)?;
            return Ok(folder.clone());
        }
        if let Some(folder) = self.fallback_scratch.get() {
            return Ok(folder.path().to_owned());
        }
        let created =
            tempfile::Builder::new().prefix("zuno-").tempdir_in(resolve(&std::env::temp_dir())?)?;
        Ok(self.fallback_scratch.get_or_init(|| created).path().to_owned())
    }

    /// The temporary folder, if its place is settled.
    fn known_scratch(&self) -> Option<&Path> {
        self.run_scratch.as_deref().or_else(|| Some(self.fallback_scratch.get()?.path()))
    }

    pub(crate) fn is_scratch(&self, path: &Path) -> bool {
        self.known_scratch().is_some_and(|scratch| path.starts_with(scratch))
    }
}

/// The first setting that needs namespaces, in words: a protected or hidden path inside a writable
/// root. Landlock grants whole trees, and cannot exclude a part of one.
fn path_obstacle(policy: &Policy) -> Option<String> {
    let is_inside = |path: &Path| policy.is_in_writable_folder(path);
    for Guarded { path, reason } in &policy.protected {
        if *reason == Reason::Configured && is_inside(path) {
            return Some(format!(
                "keeping `{}` of `protectedPaths` inside a writable root",
                path.display()
            ));
        }
    }
    let mut hidden = policy.hidden.iter().filter(|Guarded { path, reason }| {
        let matters = match reason {
            Reason::CredentialFile => false,
            Reason::CredentialStore => is_inside(path) && path.exists(),
            _ => is_inside(path),
        };
        matters && policy.concealment(path).is_some()
    });
    let Guarded { path, reason } = hidden.next()?;
    Some(format!(
        "hiding `{}` (it is hidden {}) inside a writable root",
        path.display(),
        reason.describe()
    ))
}
