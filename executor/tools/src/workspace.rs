//! The folder that tools work in, and what they may do around it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zuno_schema::config::SandboxMode;
use zuno_schema::{Environment, plan};

use crate::paths::resolve;
use crate::runner::CommandRunner;
use crate::sandbox::{Confinement, Sandbox, Unavailable};

/// No rule lets a tool write below a folder with one of these names.
const RESERVED_NAMES: [&str; 2] = [".git", ".zuno"];

/// A folder, with a plan's sandbox settings applied to this machine.
pub struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    /// The variables that a command or an MCP server inherits.
    pub(crate) inherited: Vec<(OsString, OsString)>,
    pub(crate) sandbox: Sandbox,
    pub(crate) runner: Arc<dyn CommandRunner>,
    journals: Option<PathBuf>,
}

impl Workspace {
    /// `root` must be canonical. A command inherits only `inherited`, and no tool writes below
    /// `journals`. This follows links, so it blocks.
    pub fn open(
        root: PathBuf,
        settings: &plan::Sandbox,
        environment: Environment,
        inherited: Vec<(OsString, OsString)>,
        journals: Option<PathBuf>,
        runner: Arc<dyn CommandRunner>,
    ) -> Self {
        let sandbox = Sandbox::new(settings, &root, &environment, runner.can_confine());
        Self { root, environment, inherited, sandbox, runner, journals }
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What an agent's commands run under, or why `shell` has to be withheld from it.
    pub fn confinement(&self, can_edit: bool) -> Result<Confinement, Unavailable> {
        self.sandbox.confinement(can_edit)
    }

    /// Relative to the workspace for a path inside it, and otherwise absolute.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        let name = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
        if name.is_empty() { ".".to_owned() } else { name.into_owned() }
    }

    /// Why no rule can allow writing to `path`, which has no links left. This blocks.
    pub(crate) fn protection(&self, path: &Path) -> Option<String> {
        let is_below = |folder: &Path| resolve(folder).is_ok_and(|real| path.starts_with(real));
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        for name in RESERVED_NAMES {
            if relative.iter().any(|part| part.eq_ignore_ascii_case(name))
                || is_below(&self.root.join(name))
            {
                return Some(format!("`{name}` is protected and never written to"));
            }
        }
        let reason = if self.journals.as_deref().is_some_and(is_below) {
            "the journals of runs are protected and never written to"
        } else if self.sandbox.protects(path) {
            "it is protected by `sandbox.protectedPaths`"
        } else if self.sandbox.settings.mode == SandboxMode::ReadOnly {
            "the sandbox mode is `read-only`"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}
