//! A project whose batches go to a Temporal server of its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::servers::{Process, Temporal, free_address, serve};
use crate::support::*;

pub(super) const S3_SECRET: &str = "canary-of-the-store";

pub(super) struct Cluster {
    pub project: Project,
    pub temporal: Temporal,
    store: String,
    _s3: Option<Process>,
}

impl Cluster {
    /// Its store is a folder.
    pub(super) fn new(project: Project) -> Self {
        let temporal = Temporal::new("temporal");
        let store = project.path("../store").display().to_string();
        Self {
            project: project.with_env("TEMPORAL_ADDRESS", &temporal.address),
            temporal,
            store,
            _s3: None,
        }
    }

    /// Its store is on an S3 server.
    pub(super) fn on_s3(project: Project) -> Self {
        let (address, data) = (free_address(), project.path("../s3"));
        fs::create_dir_all(data.join("runs")).unwrap();
        let mut command = project.program("minio");
        command.args(["server", "--quiet", "--address", &address]).arg(data);
        command.env("MINIO_ROOT_USER", "tester").env("MINIO_ROOT_PASSWORD", S3_SECRET);
        command.env("MINIO_BROWSER", "off").env("MINIO_UPDATE", "off");
        let s3 = serve(&mut command, || is_serving(&address));
        let project = project
            .with_env("AWS_ENDPOINT", &format!("http://{address}"))
            .with_env("AWS_ALLOW_HTTP", "true")
            .with_env("AWS_ACCESS_KEY_ID", "tester")
            .with_env("AWS_SECRET_ACCESS_KEY", S3_SECRET);
        let mut cluster = Self::new(project);
        (cluster.store, cluster._s3) = ("s3://runs/of/zuno".to_owned(), Some(s3));
        cluster
    }

    pub(super) fn store(&self) -> &str {
        &self.store
    }

    /// The command of a worker, which has a home and a state folder of its own.
    pub(super) fn worker_command(&self, name: &str, flags: &str) -> Command {
        let home = self.project.path(&format!("../{name}"));
        fs::create_dir_all(&home).unwrap();
        let log = File::options().append(true).create(true).open(home.join("log")).unwrap();
        let mut command = self.project.program("zuno-temporal");
        command.arg("worker").args(flags.split_whitespace());
        command.current_dir(&home).env("HOME", &home).stderr(log);
        command
    }

    pub(super) fn worker(&self, name: &str, flags: &str) -> Process {
        Process(
            self.worker_command(name, flags).spawn().expect("`cargo test --workspace` builds it"),
        )
    }

    pub(super) fn log_of(&self, worker: &str) -> String {
        self.project.read(&format!("../{worker}/log"))
    }

    pub(super) fn batch_command(&self, list: &str, flags: &str) -> Command {
        self.project.command(&Project::batch_line(
            list,
            &format!("--temporal --store {} {flags}", self.store),
        ))
    }

    pub(super) fn batch(&self, list: &str, flags: &str) -> Ran {
        Ran::of(self.batch_command(list, flags).spawn().unwrap())
    }

    /// `ZUNO_TEST_RECORD=FOLDER` keeps the histories, for `testdata/formats/temporal/`.
    pub(super) fn assert_replays(&self) {
        let folder = std::env::var("ZUNO_TEST_RECORD").unwrap_or_else(|_| "histories".to_owned());
        let batch = self.project.batch_id();
        let script = format!(
            "zuno-temporal record {batch} '{folder}'; zuno-temporal replay '{folder}'/{batch}*"
        );
        self.project.shell(&script).exits(0);
    }

    /// The status of the batch's workflow, such as `RUNNING`.
    pub(super) fn status(&self) -> String {
        let described = self.temporal.ask(&[
            "workflow",
            "describe",
            "-o",
            "json",
            "-w",
            &self.project.batch_id(),
        ]);
        let described: Value = serde_json::from_str(&described.unwrap()).unwrap();
        described["workflowExecutionInfo"]["status"]
            .as_str()
            .unwrap()
            .replace("WORKFLOW_EXECUTION_STATUS_", "")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.project.shell("tail -n 60 ../worker*/log");
            io::stderr().write_all(logs.stdout.as_bytes()).unwrap();
        }
    }
}

fn is_serving(address: &str) -> bool {
    let ask = || -> io::Result<String> {
        let mut stream = TcpStream::connect(address)?;
        write!(stream, "GET /minio/health/cluster HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
        io::read_to_string(stream)
    };
    ask().is_ok_and(|answer| answer.contains(" 200 "))
}

pub(super) fn send(process: &Process, signal: Signal) {
    kill_process(Pid::from_child(&process.0), signal).unwrap();
}
