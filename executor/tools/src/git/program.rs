//! Starts Git, outside the sandbox, so that it starts nothing else and cannot hang a run.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio_util::sync::CancellationToken;
use zuno_schema::Environment;
use zuno_schema::event::ObjectId;

use crate::paths::find_program;

/// Git waits for ever on an ignore file that is a pipe.
const MAX_TIME: Duration = Duration::from_secs(300);
const STOP_CHECK_TIME: Duration = Duration::from_millis(50);
const MAX_ERROR_BYTES: u64 = 1000;
/// The variables that tell Git where the user's own config is.
const PERSONAL_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

/// The Git program of this machine.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    pub(crate) environment: Environment,
    stop: CancellationToken,
}

impl Git {
    /// Finds it on the path, outside the folders that commands can write to.
    pub fn find(environment: &Environment, writable: &[PathBuf]) -> io::Result<Self> {
        let program = find_program("git", environment.get("PATH").unwrap_or_default(), writable);
        let program = program.ok_or_else(|| io::Error::other("Git is not installed"))?;
        Ok(Self { program, environment: environment.clone(), stop: CancellationToken::new() })
    }

    /// The same program, whose calls are killed once `stop` is cancelled.
    #[must_use]
    pub fn until(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
    }

    /// A call that reads no config but that of `git_folder`.
    pub(crate) fn private(&self, git_folder: &Path, arguments: &[&str]) -> Call {
        let call = self.call(git_folder, arguments);
        call.variable("GIT_CONFIG_NOSYSTEM", "1").variable("GIT_ATTR_NOSYSTEM", "1")
    }

    /// A call that reads the user's config. It must be one that runs no filter.
    pub(crate) fn personal(&self, git_folder: &Path, arguments: &[&str]) -> Call {
        let mut call = self.call(git_folder, arguments).variable("GIT_OPTIONAL_LOCKS", "0");
        for name in PERSONAL_VARIABLES {
            call.command.envs(self.environment.get(name).map(|value| (name, value)));
        }
        call
    }

    fn call(&self, git_folder: &Path, arguments: &[&str]) -> Call {
        let mut command = Command::new(&self.program);
        command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).args(arguments);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C");
        command.env("GIT_DIR", git_folder).env("GIT_NO_LAZY_FETCH", "1").current_dir("/");
        // Ctrl-C at a terminal must not reach it: the run records its last changes as it stops.
        command.process_group(0);
        let name = arguments.iter().find(|word| !word.starts_with('-') && !word.contains('='));
        let name = name.copied().unwrap_or_default().to_owned();
        Call { command, name, stop: self.stop.clone(), accepted_code: 0 }
    }
}

/// One call of Git.
pub(crate) struct Call {
    command: Command,
    name: String,
    stop: CancellationToken,
    accepted_code: i32,
}

impl Call {
    pub(crate) fn argument(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub(crate) fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Makes it in `folder`, of the working tree at `top`.
    pub(crate) fn within(mut self, top: &Path, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self.variable("GIT_WORK_TREE", top)
    }

    /// For a query that exits with 1 when it finds nothing.
    pub(crate) fn may_find_nothing(self) -> Self {
        Self { accepted_code: 1, ..self }
    }

    pub(crate) fn output(self) -> io::Result<Vec<u8>> {
        self.output_for(&[])
    }

    pub(crate) fn output_for(self, input: &[u8]) -> io::Result<Vec<u8>> {
        self.output_while(|pipe| pipe.write_all(input))
    }

    pub(crate) fn output_while(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        self.stream(write, |pipe| pipe.read_to_end(&mut output).map(drop))?;
        Ok(output)
    }

    /// Writes its input and reads its output at the same time.
    pub(crate) fn stream(
        mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
    ) -> io::Result<()> {
        let piped = self.command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.stderr(Stdio::piped()).spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(mut errors)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (id, stop) = (Pid::from_child(&child), &self.stop);
        let (done, has_ended) = mpsc::channel::<()>();
        let (written, taken, said, killed) = thread::scope(|scope| {
            let writing = scope.spawn(move || {
                let mut input = BufWriter::new(input);
                write(&mut input).and_then(|()| input.flush())
            });
            let listening = scope.spawn(move || {
                let mut said = Vec::new();
                let _ = errors.by_ref().take(MAX_ERROR_BYTES).read_to_end(&mut said);
                let _ = io::copy(&mut errors, &mut io::sink());
                said
            });
            let watching = scope.spawn(move || kill_if_late(id, stop, &has_ended));
            let taken = read(&mut BufReader::new(output));
            let (written, said) = (writing.join(), listening.join());
            drop(done);
            (written, taken, said.unwrap_or_default(), watching.join().unwrap_or_default())
        });
        let status = child.wait()?;
        if let Some(reason) = killed {
            return Err(io::Error::other(format!("`git {}` {reason}", self.name)));
        }
        // A closed pipe only shows that the other side has failed.
        match written.unwrap_or_else(|_| Err(io::ErrorKind::Other.into())) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ if taken.is_err() && said.is_empty() => taken,
            _ => self.check(status, &said).and(taken),
        }
    }

    fn check(&self, status: ExitStatus, said: &[u8]) -> io::Result<()> {
        if status.success() || status.code() == Some(self.accepted_code) {
            return Ok(());
        }
        let said = String::from_utf8_lossy(said);
        let cause = said.lines().next().map_or_else(|| status.to_string(), str::to_owned);
        Err(io::Error::other(format!("`git {}` failed: {cause}", self.name)))
    }
}

/// Kills the process group `id` if it is stopped or takes too long, and returns why. The caller
/// must not reap the process before this returns, or its id could be reused.
fn kill_if_late(id: Pid, stop: &CancellationToken, ended: &mpsc::Receiver<()>) -> Option<String> {
    let start = Instant::now();
    while ended.recv_timeout(STOP_CHECK_TIME) == Err(RecvTimeoutError::Timeout) {
        let reason = if stop.is_cancelled() {
            "was stopped".to_owned()
        } else if start.elapsed() > MAX_TIME {
            format!("took longer than {MAX_TIME:?}")
        } else {
            continue;
        };
        let _ = kill_process_group(id, Signal::KILL);
        return Some(reason);
    }
    None
}

/// The parts of output that was asked for with `-z`.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).filter_map(|field| field.strip_suffix(b"\0"))
}

/// Input for `-z --stdin`.
pub(crate) fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let mut list = OsString::new();
    for path in paths {
        list.extend([path.as_ref().as_os_str(), "\0".as_ref()]);
    }
    list.into_encoded_bytes()
}

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The id in a piece of Git's output.
pub(crate) fn object_id(output: &[u8]) -> io::Result<ObjectId> {
    String::from_utf8_lossy(output).trim().to_owned().try_into().map_err(io::Error::other)
}
