//! What one command may do.

use std::fmt;
use std::path::PathBuf;

use zuno_schema::config::{Network, SandboxMode};

/// What one agent's commands run under.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confinement {
    /// Where they may write.
    pub mode: SandboxMode,
    /// Whether they may open sockets.
    pub network: Network,
    /// The folders that they may write to, besides the temporary one.
    pub writable: Vec<PathBuf>,
    /// Why nothing is enforced although `mode` asks for it.
    pub waived: Option<Unavailable>,
}

/// Why a confinement cannot be enforced.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// This system has no sandbox.
    #[error("there is a sandbox only on Linux")]
    Platform,
    /// The kernel refused Landlock, with this error.
    #[error("Landlock, from Linux 6.2 on, is not available ({0})")]
    Landlock(String),
    /// It refused to drop capabilities, with this error.
    #[error("capabilities cannot be dropped ({0})")]
    Capabilities(String),
    /// It refused seccomp, with this error.
    #[error("seccomp is not available ({0})")]
    Seccomp(String),
    /// This protected path overlaps a writable folder.
    #[error("`{}` of `protectedPaths` is inside a writable root", .0.display())]
    ProtectedPath(PathBuf),
}

impl Confinement {
    pub(crate) fn strictest() -> Self {
        let (mode, network) = (SandboxMode::ReadOnly, Network::Deny);
        Self { mode, network, writable: Vec::new(), waived: None }
    }

    /// Whether a command has to be confined at all.
    pub fn is_enforced(&self) -> bool {
        self.mode != SandboxMode::DangerFullAccess && self.waived.is_none()
    }
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_enforced() {
            return write!(f, "sandbox: mode {}, not enforced", self.mode);
        }
        write!(f, "sandbox: mode {}, network {}, writable: ", self.mode, self.network)?;
        for root in &self.writable {
            write!(f, "{}, ", root.display())?;
        }
        f.write_str("$TMPDIR")
    }
}
