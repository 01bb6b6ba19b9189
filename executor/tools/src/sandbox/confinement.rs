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
    /// What they may connect to.
    pub network: Network,
    /// The folders that they may write to, besides the temporary one.
    pub writable: Vec<PathBuf>,
    /// Why some or all of this is not enforced, although the settings ask for it.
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
    /// This setting cannot be enforced without namespaces.
    #[error("{setting} needs namespaces, and {cause}")]
    Namespaces {
        /// The setting, in words.
        setting: String,
        /// Why there are none.
        cause: NoNamespaces,
    },
}

/// Why commands cannot have namespaces of their own.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NoNamespaces {
    /// There is no `bwrap` on the path, outside the folders that commands can write to.
    #[error("bubblewrap (`bwrap`) is not installed")]
    NotInstalled,
    /// A trial failed with this message.
    #[error("bubblewrap does not work here ({0})")]
    Refused(String),
    /// Commands are not run by this machine's runner, or its program lacks the helper.
    #[error("this program does not call `run_helper_if_requested`")]
    NoHelper,
}

impl Confinement {
    /// Whether a command has to be confined at all. A lack of namespaces waives only the setting
    /// that needs them, since otherwise a project could switch the sandbox off by adding one.
    pub fn is_enforced(&self) -> bool {
        self.mode != SandboxMode::DangerFullAccess
            && matches!(self.waived, None | Some(Unavailable::Namespaces { .. }))
    }

    /// Whether a command can change files, apart from its temporary ones.
    pub fn can_write(&self) -> bool {
        !self.is_enforced() || self.mode != SandboxMode::ReadOnly
    }

    /// Whether a command has a network of its own.
    pub(crate) fn has_private_network(&self) -> bool {
        self.is_enforced() && matches!(self.network, Network::Loopback | Network::Hosts)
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
