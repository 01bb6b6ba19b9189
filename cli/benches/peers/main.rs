//! Runs zuno and its peers in turn on the same work, and prints each result beside its goal.
//!
//! `cargo bench` measures everything, and `cargo bench -- check exec` some parts.
//! `docs/benchmark.md` lists the parts, and gives the method.
#![cfg(test)]

mod batch;
mod build;
mod chat;
mod check;
mod checkpoints;
mod editor;
mod exec;
mod floor;
mod history;
mod items;
mod measure;
mod mock;
mod sandbox;
#[path = "../../tests/suite/temporal/servers.rs"]
mod servers;
mod temporal;
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Where the work happens, and where the peers are installed.
struct Bench {
    folder: tempfile::TempDir,
    peers: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let peers = scratch.join("peers");
        assert!(Command::new(source("install.sh")).arg(&peers).status().unwrap().success());
        // The system's temporary folder may be in memory, where a sync costs nothing.
        Self { folder: tempfile::tempdir_in(scratch).unwrap(), peers }
    }

    fn write(&self, name: &str, content: &str) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// Arguments are split at spaces.
    fn job(&self, program: impl Into<PathBuf>, arguments: &str) -> measure::Job<'_> {
        let arguments = arguments.split_whitespace().map(Into::into).collect();
        measure::Job { bench: self, program: program.into(), arguments }
    }

    fn zuno(&self, arguments: &str) -> measure::Job<'_> {
        let other = std::env::var_os("ZUNO_BENCH_BIN");
        self.job(other.unwrap_or_else(|| env!("CARGO_BIN_EXE_zuno").into()), arguments)
    }
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(name)
}

/// One line of the table: `result` is `ours` set against `other`, and may be `goal` at most.
fn report(work: &str, ours: String, other: String, result: f64, goal: f64, unit: &str) {
    let verdict = if result <= goal { "met" } else { "**missed**" };
    let digits = if result < 1.1 { 3 } else { 2 };
    let goal = format!("{goal:.3}");
    let goal = goal.trim_end_matches('0').trim_end_matches('.');
    println!("| {work} | {ours} | {other} | {result:.digits$}{unit} | {goal}{unit} | {verdict} |");
}

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [role, url, requests] = &arguments[..]
        && role == "floor"
    {
        return floor::run(url, requests.parse().unwrap());
    }
    let is_wanted =
        |part| arguments.is_empty() || arguments.iter().any(|argument| argument == part);
    let bench = Bench::new();
    println!("| Work | zuno | Beside | Result | Goal, at most | |\n|---|---|---|---|---|---|");
    if is_wanted("check") {
        check::against_actionlint(&bench);
        check::with_expressions(&bench);
        check::with_a_catalog(&bench);
        check::at_ten_times_the_size(&bench);
    }
    if is_wanted("editor") {
        editor::against_a_check(&bench);
    }
    if is_wanted("tests") {
        tests::against_a_check(&bench);
    }
    if is_wanted("exec") {
        let mock = mock::Mock::start();
        exec::against_langgraph(&bench, &mock);
        exec::growth(&bench, &mock);
    }
    if is_wanted("answers") {
        exec::large_answers(&bench, &mock::Mock::start());
    }
    if is_wanted("items") {
        items::against_langgraph_and_a_tenth(&bench, &mock::Mock::start());
    }
    if is_wanted("sandbox") {
        sandbox::against_no_sandbox(&bench, &mock::Mock::start());
    }
    if is_wanted("checkpoints") {
        checkpoints::against_git_status(&bench, &mock::Mock::start());
    }
    if is_wanted("history") {
        history::against_the_first_release(&bench, &mock::Mock::start());
    }
    if is_wanted("traces") {
        history::with_a_silent_collector(&bench, &mock::Mock::start());
    }
    if is_wanted("batch") {
        batch::against_a_tenth(&bench, &mock::Mock::start());
    }
    if is_wanted("temporal") {
        temporal::run(&bench, &mock::Mock::start());
    }
    if is_wanted("chat") {
        chat::against_a_short_one(&bench, &mock::Mock::start());
        check::against_a_zuno_without_clients(&bench);
    }
    if is_wanted("build") {
        build::against_the_first_release(&bench);
    }
}
