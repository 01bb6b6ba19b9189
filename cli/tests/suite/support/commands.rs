//! For tests that run commands in the sandbox.

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use rustix::fs::OFlags;

use super::{Project, Value, json, make_calls};

/// Starts a line. The command, and all that it starts, then holds a pipe open while it lives.
/// A process id would not do, since a command has ids of its own.
pub(crate) const HOLD_A_PIPE: &str = "[ -p alive ] || mkfifo alive; exec 9<> alive;";

pub(crate) fn shell(line: &str) -> (&'static str, Value) {
    ("shell", json!({ "command": line }))
}

/// Says so where the kernel cannot confine. `.ci/run` does not accept that.
pub(crate) fn lacks_sandbox() -> bool {
    lacks("landlock")
}

pub(crate) fn lacks_namespaces() -> bool {
    lacks("namespaces")
}

fn lacks(mechanism: &str) -> bool {
    let probe = Project::empty().zuno("debug sandbox --format json");
    let works = probe.code == Some(0) && probe.json()["mechanism"].to_string().contains(mechanism);
    if !works {
        assert!(std::env::var_os("ZUNO_TEST_NEEDS_SANDBOX").is_none(), "{probe:#?}");
        // Written past the harness, which hides what a passing test prints.
        writeln!(std::io::stderr(), "skipped: this machine has no {mechanism}").unwrap();
    }
    !works
}

/// An empty project without namespaces and one with them, as far as this machine can.
pub(crate) fn under_each_mechanism() -> Vec<Project> {
    let mut projects = Vec::new();
    if !lacks_sandbox() {
        projects.push(Project::empty().without_namespaces());
    }
    if !lacks_namespaces() {
        projects.push(Project::empty());
    }
    projects
}

impl Project {
    /// Its bubblewrap fails, as it does where a kernel or a container forbids user namespaces.
    pub(crate) fn without_namespaces(self) -> Self {
        self.write_program("../bin/bwrap", "echo 'bwrap: No permissions' >&2; exit 1");
        self
    }

    pub(crate) fn has_namespaces(&self) -> bool {
        !self.path("../bin/bwrap").exists()
    }

    pub(crate) fn write_program(&self, relative: &str, script: &str) {
        let path = self.write(relative, format!("#!/bin/sh\n{script}\n")).path(relative);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Has the primary agent run each line, with `sandbox` trusted, and returns each one's result.
    pub(crate) fn commands(&self, sandbox: Value, lines: &[&str]) -> Vec<String> {
        let calls = Vec::from_iter(lines.iter().map(|line| shell(line)));
        make_calls(self, json!({ "sandbox": sandbox }), "--trust-project", &calls).1
    }

    /// Whether a process that began with [`HOLD_A_PIPE`] is left.
    pub(crate) fn holds_the_pipe(&self) -> bool {
        assert!(self.path("alive").exists());
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        std::fs::File::options().write(true).custom_flags(flags).open(self.path("alive")).is_ok()
    }
}
