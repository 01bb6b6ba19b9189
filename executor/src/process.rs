//! Child processes: no credentials, and a process group that dies with its owner.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// A command with exactly `variables`, no standard input, and a process group of its own.
pub(crate) fn command(
    program: impl AsRef<OsStr>,
    folder: &Path,
    variables: Vec<(OsString, OsString)>,
) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().envs(variables).stdin(Stdio::null()).process_group(0);
    command
}

/// Kills the whole group of a child when dropped.
pub(crate) struct Group(Option<Pid>);

impl Group {
    pub(crate) fn of(child: &Child) -> Self {
        Self(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // This fails only when the group has already ended.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
