//! What checkpoints cost in a large repository.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::measure::{Job, in_turn, median, ms};
use crate::mock::Mock;
use crate::{Bench, report};

const FOLDERS: usize = 1000;
const FILES_IN_EACH: usize = 100;
const ROUNDS: usize = 11;

fn git<'a>(bench: &'a Bench, arguments: &str) -> Job<'a> {
    bench.job("git", &format!("-C large -c user.name=b -c user.email=b@example.com {arguments}"))
}

fn make_repository(bench: &Bench) {
    for folder in 0..FOLDERS {
        let path = format!("large/part{}/folder{folder}", folder % 10);
        fs::create_dir_all(bench.folder.path().join(&path)).unwrap();
        for file in 0..FILES_IN_EACH {
            bench
                .write(&format!("{path}/file{file}.txt"), &format!("{folder} {file}\n").repeat(20));
        }
    }
    bench.write("large/lines.txt", "a line\n");
    // Git reads again every file that is as new as its index.
    sleep(Duration::from_secs(2));
    for arguments in ["init -q", "add -A", "-c gc.auto=0 commit -qm all", "gc -q"] {
        git(bench, arguments).wall_ms();
    }
}

fn zuno<'a>(bench: &'a Bench, mock: &Mock, model: &str, snapshot: bool) -> Job<'a> {
    let config = json!({
        "model": format!("mock/{model}"),
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": { model: {} } } },
        "snapshot": snapshot,
    });
    bench.write("config.json", &config.to_string());
    let plan = format!("../{model}-{snapshot}.plan.json");
    bench.zuno(&format!("-C large plan --config ../config.json -o {plan}")).wall_ms();
    bench.zuno(&format!("-C large exec {plan} --agent build Go. --format json"))
}

/// For each checkpoint, the time since the record before it, and whether it found a change.
fn checkpoints(run: &Job<'_>) -> Vec<(f64, bool)> {
    let output = run.output();
    let records: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    let time = |record: &Value| record["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let pairs = records.windows(2).filter(|pair| pair[1]["type"] == "checkpoint");
    let measure = |pair: &[Value]| {
        let took = time(&pair[1]).duration_since(time(&pair[0]));
        (took.as_secs_f64() * 1000.0, pair[1]["change"].is_object())
    };
    pairs.map(measure).collect()
}

pub(crate) fn against_git_status(bench: &Bench, mock: &Mock) {
    make_repository(bench);
    let readers = [true, false].map(|snapshot| zuno(bench, mock, "turns-1", snapshot));
    assert_eq!(checkpoints(&readers[0]), []);
    let [on, off] = in_turn(51, Some(mock), readers).map(|measured| measured.wall_ms);
    let beside = format!("without checkpoints, {}", ms(off));
    report("`exec`, only reading in 100,000 files", ms(on), beside, on - off, 1.0, " ms more");

    let editor = zuno(bench, mock, "changes-3", true);
    let (mut status, mut first, mut later) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        status.push(git(bench, "status --porcelain").wall_ms());
        let taken = checkpoints(&editor);
        mock.take_traffic();
        first.push(taken[0].0);
        later.extend(taken.iter().filter(|(_, has_change)| *has_change).map(|(took, _)| *took));
        git(bench, "checkout -q lines.txt").wall_ms();
    }
    assert_eq!(later.len(), 3 * ROUNDS);
    let status = median(status.into_iter());
    for (work, times, goal) in
        [("… the first checkpoint", first, 3.0), ("… a later one", later, 1.5)]
    {
        let ours = median(times.into_iter());
        report(work, ms(ours), format!("`git status` {}", ms(status)), ours / status, goal, "×");
    }
}
