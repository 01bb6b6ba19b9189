//! Runs a command that has passed the gate.

use std::ffi::OsString;
use std::io::{self, PipeReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::timeout;

use crate::process::Group;
use crate::sandbox::{self, Confinement, Unavailable};

/// How long to wait for output that a process outside the command's group keeps open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);

/// Where commands run. [`LocalRunner`] is this machine; a test may put a script in its place.
pub trait CommandRunner: Send + Sync {
    /// Whether it can enforce a confinement. This may block.
    fn can_confine(&self) -> Result<(), Unavailable>;

    /// Runs `command`, and passes both of its streams to `output` as they arrive. Dropping the
    /// future must stop the command and all that it started.
    fn run<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>>;
}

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
    /// When it is killed.
    pub timeout: Duration,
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

/// Runs commands on this machine, under Landlock and seccomp.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LocalRunner;

impl CommandRunner for LocalRunner {
    fn can_confine(&self) -> Result<(), Unavailable> {
        sandbox::probe()
    }

    fn run<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        Box::pin(run(command, output))
    }
}

async fn run(command: Command, output: &mut dyn FnMut(&[u8])) -> io::Result<Exit> {
    let limit = command.timeout;
    let (group, mut child, pipe) = tokio::task::spawn_blocking(|| spawn(command)).await??;
    let mut pipe = Receiver::from_owned_fd(pipe.into())?;
    let mut forward = pin!(async {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            output(&chunk[..length]);
            // A command that prints without pause must not keep timers waiting.
            tokio::task::yield_now().await;
        }
    });
    let mut exit = pin!(timeout(limit, child.wait()));
    let ended = tokio::select! {
        ended = &mut exit => {
            drop(group);
            let _ = timeout(LAST_OUTPUT_WAIT, forward).await;
            ended
        }
        () = &mut forward => exit.await,
    };
    let Ok(status) = ended else { return Ok(Exit::TimedOut) };
    let status = status?;
    Ok(status.code().map_or(Exit::Signal(status.signal().unwrap_or_default()), Exit::Code))
}

fn spawn(command: Command) -> io::Result<(Group, Child, PipeReader)> {
    let Command { shell, line, folder, variables, scratch, confinement, .. } = command;
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let group = Group::new()?;
    let mut process = group.command(shell, &folder, variables);
    process.env("TMPDIR", &scratch).args(["-c", &line]).stdout(writer.try_clone()?).stderr(writer);

    // Restrictions belong to a thread and pass to what it starts, so one thread is spent on them.
    let runtime = tokio::runtime::Handle::current();
    let confined = std::thread::Builder::new().spawn(move || {
        let _inside = runtime.enter();
        if confinement.is_enforced() {
            sandbox::restrict_this_thread(&confinement, &scratch).map_err(io::Error::other)?;
        }
        process.spawn()
    })?;
    let child = confined.join().map_err(|_| io::Error::other("the sandbox could not be set up"))?;
    Ok((group, child?, reader))
}
