//! A scratch project, and the binary run inside it.

mod batches;
mod commands;
pub(crate) mod document;
mod embedded;
mod files;
mod hold;
mod provider;
mod terminal;
mod wire;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub(crate) use expect_test::expect_file;
use rustix::process::{Pid, Signal, kill_process};
pub(crate) use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) use self::batches::*;
pub(crate) use self::commands::*;
pub(crate) use self::embedded::*;
pub(crate) use self::files::*;
pub(crate) use self::hold::Hold;
pub(crate) use self::provider::{Provider, Request};
pub(crate) use self::terminal::Terminal;
pub(crate) use self::wire::Answer;

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// For tests whose subject is not the sandbox, so that a missing one does not withhold `shell`.
pub(crate) const ANY_KERNEL: &str = "--sandbox-on-unavailable run-unconfined";

/// For a run that must get under way and then run out of time. Setting a run up counts against the
/// limit and syncs the journal, so a short limit would refuse the run on a busy machine.
pub(crate) const AMPLE_TIMEOUT: &str = "--timeout 6";

pub(crate) const WORKFLOW_FILE: &str = ".zuno/workflow/w.yaml";

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn merged(base: Value, over: Value) -> Value {
    let mut base = zuno_schema::json::object(base);
    zuno_schema::json::merge(&mut base, &zuno_schema::json::object(over));
    base.into()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// There are as many texts as parts, and each text has its part.
#[track_caller]
pub(crate) fn assert_each_has(texts: &[String], parts: &[&str]) {
    assert_eq!(texts.len(), parts.len(), "{texts:#?}");
    for (text, part) in texts.iter().zip(parts) {
        assert_has(text, &[part]);
    }
}

/// Waits for something that must happen. The deadline only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The exit code, without reading any of the output.
#[track_caller]
pub(crate) fn wait_for_exit(child: &mut Child) -> Option<i32> {
    wait_until(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

pub(crate) fn signal(child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    Ran::of(child)
}

/// Provider `p` at `url`, with the models `big` (the default), `small` and `eye`.
pub(crate) fn base_config(url: &str) -> Value {
    json!({
        "model": "p/big",
        "provider": { "p": {
            "options": { "baseURL": url },
            "retry": { "initial_delay_ms": 1 },
            "models": {
                "big": { "reasoning": true, "cost": { "input": 10, "output": 20 } },
                "small": { "cost": { "input": 1, "output": 2 } },
                "eye": { "attachment": true, "cost": { "input": 1, "output": 2 } },
            },
        } },
    })
}

/// Settings of provider `p`, and of its model `big`.
pub(crate) fn served_as(provider: Value, model: Value) -> Value {
    json!({ "provider": { "p": merged(provider, json!({ "models": { "big": model } })) } })
}

/// The workflow `w` of one `explorer` node, `a`, whose answer must match `schema`.
pub(crate) fn answering(schema: &Value) -> Value {
    json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "explorer", "output": schema }] } } })
}

pub(crate) fn verdict_schema() -> Value {
    json!({ "type": "object", "properties": { "ok": { "type": "boolean" } }, "required": ["ok"] })
}

/// A harmless call.
pub(crate) fn look() -> Answer {
    Answer::call("glob", json!({ "pattern": "*" }))
}

/// The workflow `w` of `explorer` nodes, each given as its id and the ids that it depends on.
pub(crate) fn workflow(nodes: &[(&str, &[&str])]) -> Value {
    let node = |(id, after): &(&str, &[&str])| json!({ "id": id, "agent": "explorer", "prompt": format!("do {id}"), "dependsOn": after });
    json!({ "workflows": { "w": { "maxAgents": 64, "nodes": Vec::from_iter(nodes.iter().map(node)) } } })
}

/// The arguments of a valid `task` call.
pub(crate) fn task(agent: &str, more: Value) -> Value {
    let contract = json!({ "agent": agent, "objective": format!("work of {agent}"), "deliverable": "d", "instructions": "i", "success_evidence": "e" });
    merged(contract, more)
}

/// Holds `home/`, `bin/` and the workspace `work/`, with nothing of the real environment.
pub(crate) struct Project {
    root: TempDir,
    variables: Vec<(String, String)>,
}

impl Project {
    pub(crate) fn empty() -> Self {
        let project = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        ["", "../home"].iter().for_each(|folder| fs::create_dir_all(project.path(folder)).unwrap());
        project
    }

    /// A project that is only compiled; nothing listens at its provider's address.
    pub(crate) fn offline(config: Value) -> Self {
        let project = Self::empty();
        project.configure("https://llm.example/v1", config);
        project
    }

    pub(crate) fn on(provider: &Provider, config: Value) -> Self {
        let project = Self::empty();
        project.configure(&provider.url, config);
        project
    }

    /// A project whose workflow `w` is this YAML.
    pub(crate) fn with_workflow(provider: &Provider, yaml: &str) -> Self {
        let project = Self::on(provider, json!({}));
        project.write(WORKFLOW_FILE, yaml);
        project
    }

    /// The same, for a workflow that is only compiled or has no agent.
    pub(crate) fn offline_workflow(yaml: &str) -> Self {
        let project = Self::offline(json!({}));
        project.write(WORKFLOW_FILE, yaml);
        project
    }

    /// Runs `w` with `--format json`, whether or not the machine has a sandbox.
    pub(crate) fn run_workflow(&self, flags: &str) -> Ran {
        self.zuno(&format!("run --workflow w --format json {ANY_KERNEL} {flags}"))
    }

    pub(crate) fn resume(&self, flags: &str) -> Ran {
        self.zuno(&format!("resume last --format json {flags}"))
    }

    pub(crate) fn copy_of(folder: &Path) -> Self {
        let project = Self::empty();
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(folder.join("."))
                .arg(project.path(""))
                .status()
                .unwrap()
                .success()
        );
        project
    }

    pub(crate) fn example(name: &str) -> Self {
        Self::copy_of(&repository().join("testdata/examples").join(name))
    }

    pub(crate) fn config_files(&self) -> Vec<String> {
        let folders = ["", ".zuno/agent/", ".zuno/workflow/"];
        let files_in = |folder: &'static str| {
            let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
            let files = entries.filter(|entry| entry.path().is_file());
            files.map(move |entry| format!("{folder}{}", entry.file_name().display()))
        };
        let mut files = Vec::from_iter(folders.into_iter().flat_map(files_in));
        files.retain(|file| !file.ends_with(".txt") && !file.ends_with(".sh"));
        files.sort();
        files
    }

    pub(crate) fn configure(&self, url: &str, config: Value) {
        self.write("zuno.json", format!("{:#}", merged(base_config(url), config)));
    }

    pub(crate) fn with_env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        let root = self.root.path().canonicalize().unwrap();
        relative
            .strip_prefix("../")
            .map_or_else(|| root.join("work").join(relative), |outside| root.join(outside))
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
        self
    }

    pub(crate) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let binary = Path::new(env!("CARGO_BIN_EXE_zuno"));
        let first = [binary.parent().unwrap().to_owned(), self.path("../bin")];
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)))
            .unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear();
        command.env("PATH", path).env("HOME", self.path("../home")).envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Arguments are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_zuno"));
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs a bash script, with `zuno` on its path, until a command fails.
    pub(crate) fn shell(&self, script: &str) -> Ran {
        Ran::of(self.program("bash").args(["-e", "-o", "pipefail", "-c", script]).spawn().unwrap())
    }

    pub(crate) fn zuno(&self, arguments: &str) -> Ran {
        Ran::of(self.command(arguments).spawn().unwrap())
    }

    pub(crate) fn zuno_with_input(&self, arguments: &str, input: &str) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Ran::of(child)
    }

    /// `zuno run go --format json`, with more flags.
    pub(crate) fn run(&self, flags: &str) -> Ran {
        self.zuno(&format!("run go --format json {flags}"))
    }

    pub(crate) fn plan(&self, flags: &str) -> Value {
        self.zuno(&format!("plan --format json {flags}")).exits(0).json()
    }

    pub(crate) fn findings(&self, flags: &str) -> Vec<Value> {
        self.zuno(&format!("check --format json {flags}")).json()["diagnostics"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Each finding as `severity rule`.
    pub(crate) fn rules(&self, flags: &str) -> Vec<String> {
        let brief = |finding: &Value| {
            format!(
                "{} {}",
                finding["severity"].as_str().unwrap(),
                finding["rule"].as_str().unwrap()
            )
        };
        self.findings(flags).iter().map(brief).collect()
    }

    /// The folder of the only run.
    pub(crate) fn run_folder(&self) -> Option<PathBuf> {
        Some(
            fs::read_dir(self.path("../home/.local/state/zuno/runs")).ok()?.next()?.unwrap().path(),
        )
    }

    pub(crate) fn journal(&self) -> String {
        self.run_folder()
            .and_then(|folder| fs::read_to_string(folder.join("journal.jsonl")).ok())
            .unwrap_or_default()
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, parts: &[&str]) -> Self {
        assert_has(&format!("{}{}", self.stdout, self.stderr), parts);
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, part: &str) -> Self {
        assert!(
            !self.stdout.contains(part) && !self.stderr.contains(part),
            "{part:?} is in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }

    pub(crate) fn records(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        self.records().into_iter().filter(|event| event["type"] == kind).collect()
    }

    #[track_caller]
    pub(crate) fn finished(&self) -> Value {
        self.records()
            .pop()
            .filter(|last| last["type"] == "run_finished")
            .unwrap_or_else(|| panic!("no result: {self:#?}"))
    }

    /// The `node_finished` of the instance at `path`.
    #[track_caller]
    pub(crate) fn instance(&self, path: &str) -> Value {
        let ended = self.events("node_finished").into_iter().rfind(|node| node["id"] == path);
        ended.unwrap_or_else(|| panic!("`{path}` did not end: {self:#?}"))
    }

    /// The kind of the run's failure.
    pub(crate) fn failure(&self) -> Value {
        self.finished()["error"]["kind"].take()
    }

    /// Each node as `id status`.
    pub(crate) fn nodes(&self) -> Vec<String> {
        let brief = |node: &Value| {
            format!("{} {}", node["id"].as_str().unwrap(), node["status"].as_str().unwrap())
        };
        self.finished()["nodes"].as_array().unwrap().iter().map(brief).collect()
    }
}

/// Has the primary agent make `calls`, one a turn, and returns the run and each call's result.
pub(crate) fn make_calls(
    project: &Project,
    config: Value,
    flags: &str,
    calls: &[(&'static str, Value)],
) -> (Ran, Vec<String>) {
    let provider = Provider::playing(
        calls.iter().map(|(tool, arguments)| Answer::call(tool, arguments.clone())),
    );
    project.configure(&provider.url, config);
    let ran = project.run(flags).exits(0);
    (ran, provider.last().results())
}
