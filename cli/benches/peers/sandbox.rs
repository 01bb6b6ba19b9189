//! What the sandbox adds to a command.

use std::process::Command;

use serde_json::{Value, json};

use crate::measure::{Job, in_turn, ms};
use crate::mock::Mock;
use crate::{Bench, report};

const COMMANDS: usize = 50;

/// An agent that runs `true` so many times, in a repository below a home folder with credentials.
fn zuno<'a>(bench: &'a Bench, mock: &Mock, mode: &str, commands: usize) -> Job<'a> {
    let model = format!("commands-{commands}");
    let config = json!({
        "model": format!("mock/{model}"),
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": { model: {} } } },
        "sandbox": { "mode": mode },
    });
    bench.write("config.json", &config.to_string());
    let plan = format!("../{mode}-{commands}.plan.json");
    bench.zuno(&format!("-C repository plan --config ../config.json -o {plan}")).wall_ms();

    let arguments = format!("-C repository exec {plan} --agent build Go.");
    let events = bench.zuno(&format!("{arguments} --format json")).output();
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(events.filter(|event| event["result"]["is_error"] == false).count(), commands);
    mock.take_traffic();
    bench.zuno(&arguments)
}

pub(crate) fn against_no_sandbox(bench: &Bench, mock: &Mock) {
    let folder = bench.folder.path();
    assert!(
        Command::new("git")
            .args(["init", "-q", "repository"])
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
    std::fs::create_dir(folder.join(".ssh")).unwrap();
    bench.write(".netrc", "");
    let in_force = bench.zuno("debug sandbox").output();
    assert!(in_force.contains("and namespaces"), "{in_force}");

    for (work, commands, rounds) in [
        ("`exec`, each of 50 sandboxed `true`s", COMMANDS, 11),
        ("`exec`, a whole run with one", 1, 51),
    ] {
        let jobs =
            ["workspace-write", "danger-full-access"].map(|mode| zuno(bench, mock, mode, commands));
        let [ours, open] =
            in_turn(rounds, Some(mock), jobs).map(|measured| measured.wall_ms / commands as f64);
        report(work, ms(ours), format!("unconfined, {}", ms(open)), ours - open, 15.0, " ms more");
    }
}
