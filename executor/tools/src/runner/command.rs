//! A command that is ready to run, and how it ends.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;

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
    /// Present if it is a step of a workflow, and no model's call.
    pub step: Option<Step>,
}

/// What a workflow's command has beside its line.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Step {
    /// The program and its arguments, if no shell is needed. The line then says the same.
    pub arguments: Option<Vec<String>>,
    /// Variables of its own. They are in the command's `variables` too.
    pub variables: Vec<(String, String)>,
    /// Its standard input.
    pub input: Option<Arc<str>>,
    /// Whether its standard output is wanted apart from its error output.
    pub splits_streams: bool,
    /// What is written after `input`, as it comes.
    pub(crate) feed: Option<Feed>,
}

pub(crate) type Feed = Arc<Mutex<UnboundedReceiver<Vec<u8>>>>;

/// Where a command wrote some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stream {
    /// To its standard output, or to a stream that cannot be told from that.
    Output,
    /// To its error output.
    Error,
}

impl Command {
    /// The program, and then its arguments.
    pub(super) fn words(&self) -> Vec<String> {
        let arguments = self.step.as_ref().and_then(|step| step.arguments.clone());
        arguments.unwrap_or_else(|| vec![self.shell.clone(), "-c".to_owned(), self.line.clone()])
    }

    pub(super) fn input(&self) -> Option<Arc<str>> {
        self.step.as_ref()?.input.clone()
    }

    pub(super) fn splits_streams(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.splits_streams)
    }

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

/// zuno's ends of what a command has beside its common output.
#[derive(Default)]
pub(super) struct Channels {
    /// Its proxy listens here.
    pub listener: Option<OwnedFd>,
    pub input: Option<OwnedFd>,
    /// Its standard output, if that is apart.
    pub output: Option<OwnedFd>,
}

impl Channels {
    /// Sets the standard input and output of `process`. Without a pipe of its own, that is `common`.
    pub(super) fn connect(
        process: &mut process::Command,
        has_input: bool,
        splits_streams: bool,
        common: impl Into<Stdio>,
    ) -> io::Result<Self> {
        let mut channels = Self::default();
        process.stdin(Stdio::null()).stdout(common);
        if has_input {
            let (reader, writer) = io::pipe()?;
            process.stdin(reader);
            channels.input = Some(writer.into());
        }
        if splits_streams {
            let (reader, writer) = io::pipe()?;
            process.stdout(writer);
            channels.output = Some(reader.into());
        }
        Ok(channels)
    }
}
