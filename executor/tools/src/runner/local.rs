//! Runs a command on this machine.

use std::cell::RefCell;
use std::future::pending;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Child;
use tokio::time::timeout;

use super::command::{Channels, Command, Exit, Stream};
#[cfg(target_os = "linux")]
use super::helper::{self, Link};
use super::proxy::Proxy;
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
    channels: Channels,
}

pub(super) async fn run(
    command: Command,
    output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Exit> {
    let (limit, proxy, input) = (command.timeout, command.proxy.clone(), command.input());
    let later_input = command.step.as_ref().and_then(|step| step.feed.clone());
    let (Started { killer, mut child, channels }, common) =
        tokio::task::spawn_blocking(move || start(&command)).await??;
    let common = Receiver::from_owned_fd(common.into())?;
    let (first, second) = match channels.output {
        Some(own) => (Receiver::from_owned_fd(own)?, Some(common)),
        None => (common, None),
    };
    let output = RefCell::new(output);
    let pass_on = async |stream, pipe: Option<Receiver>| {
        let Some(mut pipe) = pipe else { return };
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            output.borrow_mut()(stream, &chunk[..length]);
            // A command that prints without pause must not keep timers waiting.
            tokio::task::yield_now().await;
        }
    };
    let mut forward =
        pin!(join(pass_on(Stream::Output, Some(first)), pass_on(Stream::Error, second)));
    let sender = channels.input.map(Sender::from_owned_fd).transpose()?;
    let feed = async {
        if let Some((mut sender, input)) = sender.zip(input) {
            // A command need not read all of its input.
            let _ = sender.write_all(input.as_bytes()).await;
            while let Some(feed) = &later_input
                && let Some(bytes) = feed.lock().await.recv().await
            {
                let _ = sender.write_all(&bytes).await;
            }
        }
        pending().await
    };
    let serve = |(proxy, listener): (Arc<Proxy>, OwnedFd)| proxy.serve(listener.into());
    let _serving = proxy.zip(channels.listener).map(serve).transpose()?;
    let mut end = pin!(async {
        let ended = tokio::select! {
            ended = timeout(limit, child.wait()) => ended,
            never = feed => never,
        };
        let Ok(status) = ended else {
            drop(killer);
            let _ = timeout(KILL_WAIT, child.wait()).await;
            return Ok(Exit::TimedOut);
        };
        #[cfg(target_os = "linux")]
        if let KillOnDrop::Helper(link) = killer
            && let Some(signal) = link.finish()?
        {
            return Ok(Exit::Signal(signal));
        }
        let status = status?;
        Ok(status.code().map_or(Exit::Signal(status.signal().unwrap_or_default()), Exit::Code))
    });
    tokio::select! {
        ended = &mut end => {
            let _ = timeout(LAST_OUTPUT_WAIT, forward).await;
            ended
        }
        _ = &mut forward => end.await,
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
            Ok(channels) => {
                Ok((Started { killer: KillOnDrop::Helper(link), child, channels }, reader))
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
    let words = command.words();
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut process = group.command(program, &command.folder, command.environment());
    process.args(arguments).stderr(output.try_clone()?);
    let (has_input, splits) = (command.input().is_some(), command.splits_streams());
    let channels = Channels::connect(process.as_std_mut(), has_input, splits, output)?;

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
    Ok(Started { killer: KillOnDrop::Group { _group: group }, child, channels })
}
