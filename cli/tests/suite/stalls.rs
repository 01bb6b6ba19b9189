//! Nothing that is stuck, and no input that is costly, may keep a run from stopping.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn an_unread_pipe_stops_neither_the_run_nor_a_signal_nor_the_timeout() {
    let timed = format!("--format json {AMPLE_TIMEOUT}");
    for (flags, signals, code) in [("", 1, 130), ("--format json", 2, 130), (timed.as_str(), 0, 4)]
    {
        let provider = Provider::new(|_| Answer::text(&"x".repeat(300_000)));
        let project = Project::on(&provider, json!({}));
        let mut child = project.command(&format!("run go {flags}")).spawn().unwrap();
        wait_until(|| project.journal().contains("run_finished"));
        for signal in [Signal::TERM, Signal::INT].into_iter().take(signals) {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        assert_eq!(wait_for_exit(&mut child), Some(code), "{flags}");
        if signals < 2 {
            Ran::of(child).says(&[
                "completed: ",
                "nothing is reading it",
                "--format json` has all of it",
            ]);
        }
    }
}

#[test]
fn a_signal_and_the_timeout_work_at_every_question() {
    let provider = Provider::new(|_| Answer::call("glob", json!({ "pattern": "*" })));
    let asks = json!({ "permission": { "rules": { "glob": "ask", "workflow": "ask" } } });
    let project = Project::on(&provider, merged(workflow(&[("a", &[])]), asks));
    for command in ["run go", "run --workflow w"] {
        let terminal = Terminal::start(project.command(command));
        terminal.wait_for("[y/N]").signal(Signal::INT);
        terminal.exits(130);
        assert_has(
            &Terminal::start(project.command(&format!("{command} {AMPLE_TIMEOUT}"))).exits(4),
            &["[y/N]", "time budget"],
        );
    }
}

#[test]
fn a_git_that_hangs_holds_up_neither_a_signal_nor_the_run() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project
        .write(".git/HEAD", "")
        .write("../bin/git", "#!/bin/sh\necho > asked\nexec /bin/sleep 600\n");
    fs::set_permissions(project.path("../bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    let bin = project.path("../bin");
    let project = project.with_env("PATH", bin.to_str().unwrap());

    let child = project.command("run go").spawn().unwrap();
    wait_until(|| project.path("asked").exists());
    signal(child, Signal::INT).exits(130);
    project.run("--timeout 1").exits(4).says(&["before the work began"]);
    assert_eq!(provider.count(), 0);
    assert_eq!(project.run("").exits(0).records()[0]["commit"], Value::Null);
}

fn node_with_output(schema: Value) -> Value {
    json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "explorer", "output": schema }] } } })
}

#[test]
fn a_wrong_answer_to_a_recursive_schema_is_explained_at_any_depth() {
    let operation = |name| json!({ "type": "object", "properties": { "of": { "$ref": "#/$defs/term" }, "op": { "const": name } }, "required": ["of", "op"] });
    for union in ["anyOf", "oneOf"] {
        let schema = json!({
            "type": "object",
            "properties": { "term": { "$ref": "#/$defs/term" } },
            "$defs": { "term": { union: [operation("not"), operation("neg"), { "type": "string" }] } },
        });
        let answer =
            format!("{{\"term\":{}1{}}}", "{\"of\":".repeat(100), ",\"op\":\"neg\"}".repeat(100));
        let provider = Provider::new(move |_| Answer::text(&answer));
        let ran = Project::on(&provider, node_with_output(schema)).run("--workflow w").exits(1);
        assert_eq!(ran.finished()["error"]["kind"], "invalid_output");
        assert!(provider.last().has("/term has none of the forms that are allowed there"));
    }
}

#[test]
fn the_deepest_json_that_a_model_can_give_is_read_back() {
    let deep = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for (depth, code) in [(127, 0), (500, 1)] {
        let provider = Provider::new(move |_| Answer::text(&deep(depth)));
        let project = Project::on(&provider, node_with_output(json!({ "type": "array" })));
        project.zuno("run --workflow w").exits(code);
        project.zuno("runs show last --format json").exits(0);
        project.zuno("resume last").exits(code).never_says("damaged");
    }
}

#[test]
fn a_large_value_is_stored_once_and_a_listing_leaves_it_on_disk() {
    let large = String::from_iter((0..150_000).map(|number| format!("{number} ")));
    let answer = large.clone();
    let provider = Provider::new(move |request| {
        Answer::text(if request.node() == "a" { &answer } else { "short" })
    });
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    assert_eq!(project.run("--workflow w").exits(0).finished()["nodes"][0]["output"], large);
    assert!(provider.last().has(&large));

    let files = Vec::from_iter(
        fs::read_dir(project.run_folder().unwrap()).unwrap().map(|file| file.unwrap().path()),
    );
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(bytes < large.len() as u64 + 100_000, "{bytes} bytes in {files:#?}");
    assert_eq!(
        project.zuno("runs show last --format json").exits(0).json()["nodes"][0]["output"],
        large
    );
    project.run("--workflow w --reuse last").exits(0);
    assert_eq!(provider.count(), 2);

    let value = files.iter().find(|file| file.to_str().unwrap().contains("value-")).unwrap();
    fs::write(value, "changed").unwrap();
    let id = value.parent().unwrap().file_name().unwrap().to_str().unwrap();
    project.zuno("runs list").exits(0).says(&[id]).never_says("warning");
    project.zuno(&format!("resume {id}")).exits(3).says(&["does not match its digest"]);
}

#[test]
fn delegation_to_the_greatest_depth_fits_the_stack() {
    let provider = Provider::new(|request| {
        if request.tools().contains(&"task") && request.turn() == 0 {
            return Answer::call("task", task("relay", json!({})));
        }
        Answer::text("bottom")
    });
    let agents = json!({ "relay": { "delegates": ["relay"] } });
    let project = Project::on(&provider, json!({ "subagent_depth": 16, "agents": agents }));
    assert_eq!(project.run("--agent relay").exits(0).events("session_started").len(), 17);
}

#[test]
fn a_text_that_repeats_an_earlier_value_is_stored_in_few_pieces() {
    let provider = Provider::new(|request| {
        Answer::text(&"x".repeat(if request.node() == "a" { 64 << 10 } else { 2 << 20 }))
    });
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    project.zuno("run --workflow w").exits(0);
    assert!(project.journal().lines().all(|line| line.matches("\"file\"").count() <= 5));
    assert_eq!(project.zuno("resume last").exits(0).stdout.len(), (2 << 20) + 1);
}
