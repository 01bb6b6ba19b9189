//! Runs a command on this machine.

use std::io::{self, PipeReader, PipeWriter};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::timeout;

use super::command::{Command, Exit};
#[cfg(target_os = "linux")]
use super::helper::{self, Link};
use crate::process::{Group, shield_memory};
use crate::sandbox;

/// How long to wait for output that a process which could not be killed keeps open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);
/// How long to wait for a command's processes to be gone, once they have been killed.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// Ends the command, and all that it started.
enum KillOnDrop {
    #[cfg(target_os = "linux")]
    Helper(Link),
    Group {
        _group: Group,
    },
}

struct Started {
    killer: KillOnDrop,
    child: Child,
    listener: Option<TcpListener>,
}

pub(super) async fn run(command: Command, output: &mut dyn FnMut(&[u8])) -> io::Result<Exit> {
    let (limit, proxy) = (command.timeout, command.proxy.clone());
    let (Started { killer, mut child, listener }, pipe) =
        tokio::task::spawn_blocking(move || start(&command)).await??;
    let mut pipe = Receiver::from_owned_fd(pipe.into())?;
    let mut forward = pin!(async {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            output(&chunk[..length]);
            // A command that prints without pause must not keep timers waiting.
            tokio::task::yield_now().await;
        }
    });
    let _serving =
        proxy.zip(listener).map(|(proxy, listener)| proxy.serve(listener)).transpose()?;
    let mut end = pin!(async {
        let Ok(status) = timeout(limit, child.wait()).await else {
            drop(killer);
            let _ = timeout(KILL_WAIT, child.wait()).await;
            return Ok(Exit::TimedOut);
        };
        #[cfg(target_os = "linux")]
        if let KillOnDrop::Helper(link) = killer {
            link.finish()?;
        }
        let status = status?;
        Ok(status.code().map_or(Exit::Signal(status.signal().unwrap_or_default()), Exit::Code))
    });
    tokio::select! {
        ended = &mut end => {
            let _ = timeout(LAST_OUTPUT_WAIT, forward).await;
            ended
        }
        () = &mut forward => end.await,
    }
}

fn start(command: &Command) -> io::Result<(Started, PipeReader)> {
    shield_memory()?;
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    #[cfg(target_os = "linux")]
    if helper::is_available() {
        let (link, child) = Link::open(command, writer)?;
        return match link.send(command) {
            Ok(listener) => {
                Ok((Started { killer: KillOnDrop::Helper(link), child, listener }, reader))
            }
            Err(error) => {
                drop(link);
                let said = io::read_to_string(reader)?;
                let cause = if said.is_empty() { error.to_string() } else { said };
                Err(io::Error::other(format!("the sandbox could not be set up: {}", cause.trim())))
            }
        };
    }
    Ok((start_directly(command, writer)?, reader))
}

/// For a program that has no helper.
fn start_directly(command: &Command, output: PipeWriter) -> io::Result<Started> {
    let group = Group::new()?;
    let mut process = group.command(&command.shell, &command.folder, command.environment());
    process.args(["-c", &command.line]).stdout(output.try_clone()?).stderr(output);

    // Restrictions belong to a thread and pass to what it starts, so one thread is spent on them.
    let (runtime, restrictions) = (tokio::runtime::Handle::current(), command.restrictions());
    let confined = std::thread::Builder::new().spawn(move || {
        let _inside = runtime.enter();
        if let Some(restrictions) = restrictions {
            sandbox::restrict_this_thread(&restrictions).map_err(io::Error::other)?;
        }
        process.spawn()
    })?;
    let child =
        confined.join().map_err(|_| io::Error::other("the sandbox could not be set up"))??;
    Ok(Started { killer: KillOnDrop::Group { _group: group }, child, listener: None })
}
