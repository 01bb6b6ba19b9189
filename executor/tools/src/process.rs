//! Child processes: no credentials, and a process group that dies with its owner.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Waits for its input to close, which it does however zuno ends, and then kills its group.
const WATCHER: &str = "trap '' HUP INT TERM; read _; kill -s KILL 0";

/// Keeps the other processes of this user out of zuno's memory and environment, which hold
/// credentials. It also turns core dumps off. See `PR_SET_DUMPABLE` in prctl(2).
pub(crate) fn shield_memory() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

/// A process group that is killed when this is dropped, or when zuno itself is killed.
pub(crate) struct Group {
    id: Pid,
    /// While it is not waited for, no other group can get this id.
    _leader: Child,
}

impl Group {
    pub(crate) fn new() -> io::Result<Self> {
        shield_memory()?;
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", WATCHER]).env_clear().process_group(0);
        let leader =
            watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { id: id.ok_or(io::ErrorKind::NotFound)?, _leader: leader })
    }

    /// Asks every process of the group to end. The watcher ignores this.
    pub(crate) fn terminate(&self) {
        let _ = kill_process_group(self.id, Signal::TERM);
    }

    /// A command in this group, with exactly `variables` and no standard input.
    pub(crate) fn command(
        &self,
        program: impl AsRef<OsStr>,
        folder: &Path,
        variables: Vec<(OsString, OsString)>,
    ) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).env_clear().envs(variables).stdin(Stdio::null());
        command.process_group(self.id.as_raw_nonzero().get());
        command
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // This fails only when the group has already ended.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}
