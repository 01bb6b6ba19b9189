//! Temporal's dev server, on loopback. The benchmark uses this file too.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A process that is killed when this is dropped.
pub(crate) struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// Starts a server again if it ends before it `is_ready`, as when one of its ports was just taken.
pub(crate) fn serve(command: &mut Command, is_ready: impl Fn() -> bool) -> Process {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut start = || Process(command.spawn().expect("the server is on the path"));
    let (mut server, deadline) = (start(), Instant::now() + Duration::from_secs(120));
    while !is_ready() {
        assert!(Instant::now() < deadline, "the server never became ready");
        std::thread::sleep(Duration::from_millis(50));
        if server.0.try_wait().unwrap().is_some() {
            server = start();
        }
    }
    server
}

pub(crate) struct Temporal {
    pub address: String,
    pub process: Option<Process>,
    program: PathBuf,
    folder: TempDir,
}

impl Temporal {
    /// `program` is Temporal's own command.
    pub(crate) fn new(program: impl Into<PathBuf>) -> Self {
        let mut server = Self {
            address: free_address(),
            process: None,
            program: program.into(),
            folder: tempfile::tempdir().unwrap(),
        };
        server.start();
        server
    }

    /// It has all that it had before it was killed.
    pub(crate) fn start(&mut self) {
        let (ip, port) = self.address.split_once(':').unwrap();
        let mut command = self.command();
        command.args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            ip,
            "--port",
            port,
            "--db-filename",
            "db",
        ]);
        command.args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]);
        // It would ask the internet for a newer version.
        command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        let is_ready = || {
            TcpStream::connect(&self.address).is_ok() && self.ask(&["workflow", "count"]).is_some()
        };
        self.process = Some(serve(&mut command, is_ready));
    }

    /// What Temporal's own command prints, if it succeeds.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Option<String> {
        let output =
            self.command().args(arguments).args(["--address", &self.address]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn command(&self) -> Command {
        let (mut command, home) = (Command::new(&self.program), self.folder.path());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", home).current_dir(home);
        command
    }
}
