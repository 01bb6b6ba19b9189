//! Runs a command that has passed the gate.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod command;
#[cfg(target_os = "linux")]
mod helper;
mod local;
pub(crate) mod proxy;

use std::io;
use std::path::Path;

use futures_util::future::LocalBoxFuture;

pub use self::command::{Command, Exit, Step, Stream};
#[cfg(target_os = "linux")]
pub use self::helper::run_helper_if_requested;
use crate::sandbox::{self, NoNamespaces, Unavailable};

/// Does nothing, since there is a helper only on Linux.
#[cfg(not(target_os = "linux"))]
pub fn run_helper_if_requested() {}

/// Where commands run. [`LocalRunner`] is this machine; a test may put a script in its place.
pub trait CommandRunner: Send + Sync {
    /// Whether it can enforce a confinement. This may block.
    fn can_confine(&self) -> Result<(), Unavailable>;

    /// Whether it can give commands namespaces with this bubblewrap program. This may block.
    fn can_isolate(&self, _bubblewrap: &Path) -> Result<(), NoNamespaces> {
        Err(NoNamespaces::NoHelper)
    }

    /// Runs `command`, and passes both of its streams to `output` as they arrive. Dropping the
    /// future must stop the command and all that it started.
    fn run<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>>;

    /// Like [`CommandRunner::run`], but tells the streams apart if the command's step asks for that.
    fn run_with_streams<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(Stream, &[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        Box::pin(async move { self.run(command, &mut |bytes| output(Stream::Output, bytes)).await })
    }
}

/// Runs commands on this machine, in the sandbox.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LocalRunner;

impl CommandRunner for LocalRunner {
    fn can_confine(&self) -> Result<(), Unavailable> {
        sandbox::probe()
    }

    #[cfg(target_os = "linux")]
    fn can_isolate(&self, bubblewrap: &Path) -> Result<(), NoNamespaces> {
        helper::try_bubblewrap(bubblewrap)
    }

    fn run<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        Box::pin(async move { local::run(command, &mut |_, bytes| output(bytes)).await })
    }

    fn run_with_streams<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(Stream, &[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        Box::pin(local::run(command, output))
    }
}
