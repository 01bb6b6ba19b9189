//! The command that a failed run prints must take it further.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;

use crate::support::*;

#[track_caller]
fn printed_command(ran: &Ran) -> &str {
    let line = ran.stderr.lines().find(|line| line.starts_with("To go on"));
    line.unwrap_or_else(|| panic!("{ran:#?}")).split_once(": zuno ").unwrap().1
}

#[test]
fn a_model_that_failed_gets_a_fresh_chance() {
    const REPORT: &str =
        r#"{"verdict":"v","confidence":1,"evidence":[],"risks":[],"recommendation":"r"}"#;
    let glob = Answer::call("glob", json!({ "pattern": "*" }));
    let with_schema = json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "explorer", "output": { "type": "object" } }] } } });
    for (kind, config, flags, wrong) in [
        ("empty_answer", json!({ "agents": { "orchestrator": { "steps": 1 } } }), "", glob.clone()),
        ("repetition", json!({}), "", glob.clone()),
        ("invalid_output", with_schema.clone(), "--workflow w", Answer::text("prose")),
        ("quorum", json!({}), "--council balanced-review", Answer::text("prose")),
    ] {
        let has_learned = Arc::new(AtomicBool::new(false));
        let learned = has_learned.clone();
        let provider =
            Provider::new(
                move |_| if learned.load(SeqCst) { Answer::text(REPORT) } else { wrong.clone() },
            );
        let project = Project::on(&provider, config);
        let failed = project.run(flags).exits(1);
        assert_eq!(failed.finished()["error"]["kind"], kind);
        has_learned.store(true, SeqCst);
        project.zuno(printed_command(&failed)).exits(0);
    }
}

#[test]
fn every_limit_that_is_used_up_is_raised() {
    for (flags, raised) in [
        ("--max-cost 0.001", "--max-cost 0.01"),
        ("--max-tokens 100", "--max-tokens 220"),
        ("--max-sessions 1", "--max-sessions 66"),
        ("--max-tokens 100 --max-sessions 1", "--max-tokens 220 --max-sessions 66"),
    ] {
        let provider = Provider::echoing();
        let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
        let stopped = project.run(&format!("--workflow w {flags}")).exits(4);
        assert!(printed_command(&stopped).ends_with(raised), "{stopped:#?}");
        assert_eq!(project.zuno(printed_command(&stopped)).exits(0).stdout, "out-b\n");
    }
}

#[test]
fn every_uncertain_call_is_decided_whatever_stopped_the_run() {
    for (flags, code) in [("", 130), (AMPLE_TIMEOUT, 4)] {
        let provider = Provider::new(|request| match request.turn() {
            0 => Answer::call(
                "shell",
                json!({ "command": "echo ran >> log; test -e go || sleep 600" }),
            ),
            _ => Answer::text("done"),
        });
        let nodes = json!([{ "id": "a", "agent": "general" }, { "id": "b", "agent": "general" }]);
        let project = Project::on(&provider, json!({ "workflows": { "w": { "nodes": nodes } } }));
        let child =
            project.command(&format!("run --workflow w {ANY_KERNEL} {flags}")).spawn().unwrap();
        wait_until(|| project.read("log") == "ran\nran\n");
        let stopped =
            if code == 130 { signal(child, Signal::INT) } else { Ran::of(child) }.exits(code);
        project.write("go", "");
        project.zuno(printed_command(&stopped)).exits(0);
        assert_eq!(project.read("log").lines().count(), 4);
    }
}

#[test]
fn a_credential_that_is_written_in_the_config_is_found_again_or_named() {
    let refusing = || Provider::playing([Answer::error(401, "invalid_api_key", "no")]);
    let written =
        json!({ "provider": { "p": { "options": { "apiKey": "sk-written-out-0451" } } } });
    let provider = refusing();
    let project = Project::on(&provider, written.clone());
    let failed = project.run("").exits(1).never_says("sk-written");
    // It is not taken from config that has since given it to another address.
    project.configure("https://llm.example/v1", written.clone());
    project.zuno(printed_command(&failed)).exits(3).says(&["ZUNO_SECRET_"]);
    project.configure(&provider.url, written.clone());
    project.zuno(printed_command(&failed)).exits(0);
    assert_eq!(provider.last().headers["authorization"], "Bearer sk-written-out-0451");

    let provider = refusing();
    let project = Project::on(&provider, json!({}));
    let failed = project.write("more.json", written.to_string()).run("--config more.json").exits(1);
    let variable = failed.stderr.split_once("First set `").unwrap().1.split('`').next().unwrap();
    project.with_env(variable, "sk-written-out-0451").zuno(printed_command(&failed)).exits(0);
}

#[test]
fn a_call_in_a_background_job_is_named_and_not_offered_for_a_retry() {
    let provider = Provider::new(|request| match (request.is_child(), request.turn()) {
        (true, _) => Answer::call("shell", json!({ "command": "echo > began; sleep 600" })),
        (false, 0) => Answer::call("task", task("general", json!({ "background": true }))),
        _ => Answer::text("done"),
    });
    let project = Project::on(&provider, json!({}));
    let child = project.command(&format!("run go {ANY_KERNEL}")).spawn().unwrap();
    wait_until(|| project.path("began").exists());
    let stopped = signal(child, Signal::INT).exits(130).says(&["It was in a background job"]);
    assert!(!printed_command(&stopped).contains("--retry"));
    project.zuno(printed_command(&stopped)).exits(0);
}

#[test]
fn a_failure_that_the_plan_causes_points_to_reuse_instead() {
    let provider = Provider::new(|request| match request.node().as_str() {
        "a" => Answer::text("kept"),
        _ => Answer::error(400, "context_length_exceeded", "too long"),
    });
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    project.run("--workflow w").exits(1).says(&["`--reuse 2"]).never_says("zuno resume");
}

#[test]
fn text_is_not_kept_for_a_run_that_has_no_time_left() {
    let provider = Provider::playing([Answer::silence()]);
    let project = Project::on(&provider, json!({}));
    project.run(AMPLE_TIMEOUT).exits(4);
    project.zuno("resume last DEPLOY").exits(4).says(&["`--timeout`"]);
    project.zuno("resume last DEPLOY --timeout 600").exits(0);
    assert_eq!(
        (provider.count(), provider.last().body.to_string().matches("DEPLOY").count()),
        (2, 1)
    );
}
