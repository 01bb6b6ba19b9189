//! How a batch on Temporal grows with its targets and its workers, and how fast it can lease.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use crate::batch::{arguments, write_plan};
use crate::measure::{median, mib, ms};
use crate::mock::Mock;
use crate::servers::{Process, Temporal};
use crate::{Bench, report};

const ROUNDS: usize = 3;
/// More than the workers have slots, so that a target is always ready for one that is free.
const JOBS: &str = "--jobs 16";
const LEASED: &str = "--jobs 16 --max-cost 1000";

/// One batch, on a server and workers of its own.
#[derive(Clone, Copy)]
struct Case<'a> {
    model: &'a str,
    targets: usize,
    workers: usize,
    /// Of each worker.
    jobs: usize,
    flags: &'a str,
}

struct Measured {
    wall_ms: f64,
    worker_mib: f64,
    requests: usize,
}

pub(crate) fn run(bench: &Bench, mock: &Mock) {
    let build = ["build", "--release", "--locked", "--package", "zuno-temporal"];
    assert!(Command::new(env!("CARGO")).args(build).status().unwrap().success());
    for model in ["delay-0", "delay-200"] {
        write_plan(bench, mock, model);
    }

    let tenth = Case { model: "delay-0", targets: 100, workers: 1, jobs: 8, flags: JOBS };
    let [large, small] = in_turn(bench, mock, [Case { targets: 1000, ..tenth }, tenth]);
    let other = format!("100 targets, {}", ms(small.wall_ms));
    report(
        "`batch --temporal`, 1,000 targets",
        ms(large.wall_ms),
        other,
        large.wall_ms / small.wall_ms,
        12.0,
        "×",
    );
    let other = format!("100 targets, {}", mib(small.worker_mib));
    report(
        "… the worker's memory",
        mib(large.worker_mib),
        other,
        large.worker_mib / small.worker_mib,
        1.2,
        "×",
    );

    for (work, flags) in
        [("… 200 ms a request, on 4 workers", JOBS), ("… with a lease for each", LEASED)]
    {
        let one = Case { model: "delay-200", targets: 200, workers: 1, jobs: 1, flags };
        let [four, one] = in_turn(bench, mock, [Case { workers: 4, ..one }, one]);
        let other = format!(
            "on 1, {}: {:.2} times the throughput",
            ms(one.wall_ms),
            one.wall_ms / four.wall_ms
        );
        report(work, ms(four.wall_ms), other, four.wall_ms / one.wall_ms, 1.0 / 3.5, "×");
    }

    let [with, without] = [LEASED, JOBS].map(|flags| format!("{flags} --workflow chain"));
    let free = Case { model: "delay-0", targets: 64, workers: 4, jobs: 4, flags: &without };
    let [leased, free] = in_turn(bench, mock, [Case { flags: &with, ..free }, free]);
    let rate = |measured: &Measured| 1000.0 * measured.requests as f64 / measured.wall_ms;
    println!(
        "| … requests a second, with leases | {:.0} | without, {:.0} | | | |",
        rate(&leased),
        rate(&free)
    );
}

fn in_turn<const N: usize>(bench: &Bench, mock: &Mock, cases: [Case<'_>; N]) -> [Measured; N] {
    let samples = Vec::from_iter((0..ROUNDS).map(|_| cases.map(|case| measure(bench, mock, case))));
    std::array::from_fn(|case| Measured {
        wall_ms: median(samples.iter().map(|round| round[case].wall_ms)),
        worker_mib: median(samples.iter().map(|round| round[case].worker_mib)),
        requests: samples[0][case].requests,
    })
}

fn measure(bench: &Bench, mock: &Mock, case: Case<'_>) -> Measured {
    let server = Temporal::new(bench.peers.join("conda/bin/temporal"));
    let folder = tempfile::tempdir_in(bench.folder.path()).unwrap();
    let start =
        |number: usize| start_worker(&server, &folder.path().join(number.to_string()), case.jobs);
    let workers = Vec::from_iter((0..case.workers).map(start));

    let mut job = bench.job("env", &format!("TEMPORAL_ADDRESS={}", server.address));
    let zuno = bench.zuno(&format!(
        "{} {} --temporal --store",
        arguments(bench, case.model, case.targets),
        case.flags
    ));
    job.arguments.push(zuno.program.into());
    job.arguments.extend(zuno.arguments);
    job.arguments.push(folder.path().join("store").into());
    mock.take_traffic();
    let wall_ms = job.wall_ms();
    let requests = mock.take_traffic().requests;
    assert!(requests >= case.targets);
    Measured { wall_ms, worker_mib: peak_mib(&workers[0]), requests }
}

/// Returns once it has connected.
fn start_worker(server: &Temporal, home: &Path, jobs: usize) -> Process {
    let mut command =
        Command::new(PathBuf::from(env!("CARGO_BIN_EXE_zuno")).with_file_name("zuno-temporal"));
    command.args(["worker", "--jobs", &jobs.to_string()]).env_clear().env("HOME", home);
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TEMPORAL_ADDRESS", &server.address);
    let mut worker = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(worker.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("task queue"));
    thread::spawn(move || log.count());
    Process(worker)
}

fn peak_mib(Process(process): &Process) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}
