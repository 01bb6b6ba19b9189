//! What it takes to list many runs and to add up their spend, and what a collector can cost a run.

use std::net::TcpListener;

use serde_json::json;

use crate::measure::{Job, in_turn, ms};
use crate::mock::Mock;
use crate::{Bench, report};

const RUNS: usize = 2000;

/// `env` starts both sides of each row.
fn with<'b>(bench: &'b Bench, variable: &str, mut job: Job<'b>) -> Job<'b> {
    let mut outer = bench.job("env", variable);
    outer.arguments.push(job.program.into());
    outer.arguments.append(&mut job.arguments);
    outer
}

fn write_config(bench: &Bench, mock: &Mock) {
    let priced = json!({ "cost": { "input": 1, "output": 2 } });
    let models = json!({ "delay-0": priced, "turns-40": priced });
    let config = json!({
        "model": "mock/delay-0",
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": models } },
    });
    bench.write("history.json", &config.to_string());
    bench.write("lines.txt", &"a line of text\n".repeat(100));
}

pub(crate) fn against_the_first_release(bench: &Bench, mock: &Mock) {
    write_config(bench, mock);
    let first = bench.peers.join("released/target/release/zuno");
    let in_folder = |folder: &str, job| with(bench, &format!("ZUNO_STATE_DIR={folder}"), job);
    let run = "run --config history.json Look --model mock/";
    for job in [
        in_folder("first", bench.job(&first, &format!("{run}delay-0"))),
        in_folder("short", bench.zuno(&format!("{run}delay-0"))),
        in_folder("long", bench.zuno(&format!("{run}turns-40"))),
    ] {
        for _ in 0..RUNS {
            job.wall_ms();
            mock.take_traffic();
        }
    }
    for command in ["runs list", "usage"] {
        let jobs = [
            in_folder("short", bench.zuno(command)),
            in_folder("long", bench.zuno(command)),
            in_folder("first", bench.job(&first, "runs list")),
        ];
        assert_eq!(jobs[2].output().lines().count(), RUNS + 1);
        for job in &jobs[..2] {
            let text = job.output();
            assert!(text.lines().count() == RUNS + 1 || text.contains(&format!(" {RUNS} ")));
        }
        let [short, long, first] = in_turn(51, None, jobs).map(|measured| measured.wall_ms);
        let other = format!("`runs list` at 9abf8c6, {}", ms(first));
        report(&format!("`{command}`, 2,000 runs"), ms(short), other, short / first, 0.2, "×");
        let other = format!("of 1 request, {}", ms(short));
        report("… of 41 requests each", ms(long), other, long / short, 1.05, "×");
    }
}

pub(crate) fn with_a_silent_collector(bench: &Bench, mock: &Mock) {
    write_config(bench, mock);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let run = |endpoint: &str| {
        let variable = format!("OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}");
        with(bench, &variable, bench.zuno("run --config history.json Look"))
    };
    let jobs = [run(&format!("http://{}", silent.local_addr().unwrap())), run("")];
    let [traced, plain] = in_turn(5, Some(mock), jobs).map(|measured| measured.wall_ms);
    let (work, other) =
        ("`run` with a collector that never answers", format!("with none, {}", ms(plain)));
    report(work, ms(traced), other, traced - plain, 2000.0, " ms more");
}
