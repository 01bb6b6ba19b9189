//! A command that is ready to run, and how it ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::proxy::Proxy;
use crate::sandbox::restrictions::Restrictions;
use crate::sandbox::{Confinement, View};

/// A shell line and all that it runs with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Command {
    /// The program that is given `-c` and the line.
    pub shell: String,
    /// The line.
    pub line: String,
    /// The working folder.
    pub folder: PathBuf,
    /// Its whole environment, apart from `TMPDIR`.
    pub variables: Vec<(OsString, OsString)>,
    /// Its `TMPDIR`, which it can write to under any confinement.
    pub scratch: PathBuf,
    /// What it may do.
    pub confinement: Confinement,
    /// What it can see.
    pub view: View,
    /// Its way to the hosts that it may reach.
    pub(crate) proxy: Option<Arc<Proxy>>,
    /// When it is killed.
    pub timeout: Duration,
}

impl Command {
    pub(super) fn restrictions(&self) -> Option<Restrictions> {
        let is_enforced = self.confinement.is_enforced();
        is_enforced.then(|| Restrictions::new(&self.confinement, &self.view, &self.scratch))
    }

    pub(super) fn environment(&self) -> Vec<(OsString, OsString)> {
        [&self.variables[..], &[("TMPDIR".into(), self.scratch.clone().into())]].concat()
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By this signal.
    Signal(i32),
    /// It was killed at its timeout.
    TimedOut,
}
