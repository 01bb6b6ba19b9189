//! The two processes between zuno and a command. Both are this program, started again.
//!
//! ```text
//! zuno → keeper → (bubblewrap →) starter, which becomes the shell
//! ```
//!
//! The keeper adopts every process that the command leaves, and kills them all when the command
//! ends or zuno hangs up. The starter confines itself, which must come after bubblewrap's mounts and
//! outside zuno's memory. Their standard input is a socket from zuno, and their error output is the
//! command's.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IoSlice, IoSliceMut, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, setsid, wait,
};
use serde::{Deserialize, Serialize};

use super::bubblewrap;
use super::command::{Channels, Command};
use super::proxy;
use crate::sandbox::restrictions::Restrictions;
use crate::sandbox::{self, NoNamespaces, View};

const KEEPER: &str = "--zuno-keeper";
const STARTER: &str = "--zuno-starter";
const TRIAL: &str = "--zuno-trial";
/// This works even after the file has been replaced.
const THIS_PROGRAM: &str = "/proc/self/exe";
/// Inside the namespaces this program's path may be hidden, so it is handed in as an open file.
const STANDARD_OUTPUT: &str = "/proc/self/fd/1";
const MAX_START_TIME: Duration = Duration::from_secs(60);

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Lets this program serve as the helper that starts commands. Call it first in `main`: it does not
/// return if the program was started as that helper.
///
/// Without it commands get no namespaces, and one that leaves its process group is not killed.
pub fn run_helper_if_requested() {
    let mut arguments = std::env::args_os().skip(1);
    let ended = match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some(KEEPER) => keep(arguments),
        Some(STARTER) => start_program(),
        Some(TRIAL) => sandbox::probe().map(|()| 0).map_err(io::Error::other),
        _ => return IS_AVAILABLE.store(true, Ordering::Relaxed),
    };
    process::exit(ended.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        127
    }));
}

pub(super) fn is_available() -> bool {
    IS_AVAILABLE.load(Ordering::Relaxed) && Path::new(THIS_PROGRAM).exists()
}

/// Checks that bubblewrap works, by running it once with every kind of namespace that we use.
pub(super) fn try_bubblewrap(program: &Path) -> Result<(), NoNamespaces> {
    if !is_available() {
        return Err(NoNamespaces::NoHelper);
    }
    let refused = |error: io::Error| NoNamespaces::Refused(error.to_string());
    let mut trial = process::Command::new(program);
    trial.args(bubblewrap::arguments(&View::default(), true)).args([STANDARD_OUTPUT, TRIAL]);
    trial.env_clear().current_dir("/").stdout(File::open(THIS_PROGRAM).map_err(refused)?);
    let output = trial.output().map_err(refused)?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(()),
        "" => Err(NoNamespaces::Refused(output.status.to_string())),
        said => Err(NoNamespaces::Refused(said.to_owned())),
    }
}

/// What the starter is told. It goes through the socket, since any process can read arguments.
#[derive(Serialize, Deserialize)]
struct Job {
    /// The program, and then its arguments.
    words: Vec<String>,
    folder: OsString,
    variables: Vec<(OsString, OsString)>,
    restrictions: Option<Restrictions>,
    wants_proxy: bool,
    has_input: bool,
    splits_streams: bool,
    /// The keeper and bubblewrap both turn a signal into a code, so only the starter can tell it.
    reports_signal: bool,
}

/// zuno's end of the socket. Dropping it kills the command and all that it started.
pub(super) struct Link(UnixStream);

impl Link {
    /// Starts the keeper, which then waits for [`Link::send`].
    pub(super) fn open(
        command: &Command,
        output: PipeWriter,
    ) -> io::Result<(Self, tokio::process::Child)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut keeper = tokio::process::Command::new(THIS_PROGRAM);
        keeper.arg(KEEPER);
        if let Some(program) = &command.view.bubblewrap {
            let has_private_network = command.confinement.has_private_network();
            keeper.arg(program).args(bubblewrap::arguments(&command.view, has_private_network));
        }
        keeper.args([STANDARD_OUTPUT, STARTER]).env_clear().current_dir("/").process_group(0);
        keeper.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(output);
        Ok((Self(ours), keeper.spawn()?))
    }

    /// Waits until the command is confined, and returns what the starter has made for it.
    pub(super) fn send(&self, command: &Command) -> io::Result<Channels> {
        let job = Job {
            words: command.words(),
            folder: command.folder.clone().into(),
            variables: command.environment(),
            restrictions: command.restrictions(),
            wants_proxy: command.proxy.is_some(),
            has_input: command.input().is_some(),
            splits_streams: command.splits_streams(),
            reports_signal: command.step.is_some(),
        };
        self.0.set_write_timeout(Some(MAX_START_TIME))?;
        self.0.set_read_timeout(Some(MAX_START_TIME))?;
        (&self.0).write_all((serde_json::to_string(&job)? + "\n").as_bytes())?;

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        let received = retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags)
        })?;
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Some(RecvAncillaryMessage::ScmRights(mut files)) = attached.drain().next() else {
            return Ok(Channels::default());
        };
        let [listener, input, output] = [job.wants_proxy, job.has_input, job.splits_streams]
            .map(|is_wanted| if is_wanted { files.next() } else { None });
        Ok(Channels { listener, input, output })
    }

    /// Once the keeper has ended, fails if the program could not be started. Returns the signal
    /// that killed it, if the starter told of one.
    pub(super) fn finish(mut self) -> io::Result<Option<i32>> {
        let mut said = String::new();
        let _ = self.0.set_nonblocking(true).and_then(|()| self.0.read_to_string(&mut said));
        match said.parse() {
            Ok(signal) => Ok(Some(signal)),
            Err(_) if said.is_empty() => Ok(None),
            Err(_) => Err(io::Error::other(said)),
        }
    }
}

/// The keeper. It exits as its child does, with 128 added to a signal as a shell would.
fn keep(mut arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
    set_child_subreaper(Some(getpid()))?;
    let program = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    let child =
        process::Command::new(program).args(arguments).stdout(File::open(THIS_PROGRAM)?).spawn()?;
    let first = Pid::from_child(&child);
    std::thread::spawn(move || {
        // With no event asked for, only a hang-up ends this.
        let _ = retry_on_intr(|| poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None));
        let _ = kill_process(first, Signal::KILL);
    });
    let status = loop {
        match retry_on_intr(|| wait(WaitOptions::empty()))? {
            Some((id, status)) if id == first => break status,
            _ => {}
        }
    };
    let _ = rustix::process::kill_process_group(first, Signal::KILL);
    // The children of a killed child come to this process, and are killed in the next round.
    while kill_children()
        && retry_on_intr(|| wait(WaitOptions::empty())).err() != Some(Errno::CHILD)
    {}
    Ok(status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Returns whether there were any. A child's id is not reused until it has been waited for.
fn kill_children() -> bool {
    let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    let ids = children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?));
    ids.filter(|id| kill_process(*id, Signal::KILL).is_ok()).count() > 0
}

/// The starter. The program takes its place, unless it has to report a signal.
fn start_program() -> io::Result<i32> {
    let mut text = String::new();
    io::stdin().lock().read_line(&mut text)?;
    let job: Job = serde_json::from_str(&text)?;
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // It then has no terminal, and a signal to its group does not reach the keeper.
    setsid()?;

    let (program, arguments) = job.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = process::Command::new(program);
    command.args(arguments).current_dir(job.folder).env_clear().envs(job.variables);
    let mut channels =
        Channels::connect(&mut command, job.has_input, job.splits_streams, io::stderr())?;
    if job.wants_proxy {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = format!("http://{}", bound.local_addr()?);
        command.envs(proxy::ADDRESS_VARIABLES.map(|name| (name, &address)));
        channels.listener = Some(bound.into());
    }
    if let Some(restrictions) = job.restrictions {
        sandbox::restrict_this_thread(&restrictions).map_err(io::Error::other)?;
    }
    hand_over(&socket, channels)?;

    let ended = if job.reports_signal { command.status() } else { Err(command.exec()) };
    match ended {
        Ok(status) if let Some(code) = status.code() => return Ok(code),
        Ok(status) => write!(socket, "{}", status.signal().unwrap_or_default())?,
        Err(error) => write!(socket, "{error}")?,
    }
    Ok(127)
}

/// Sends `channels` to zuno, which also tells it that the command is confined.
fn hand_over(socket: &UnixStream, channels: Channels) -> io::Result<()> {
    let all = [channels.listener, channels.input, channels.output];
    let files = Vec::from_iter(all.iter().flatten().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(&files));
    }
    sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    Ok(())
}
