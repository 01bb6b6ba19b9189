//! What is in Temporal's history, and how large that gets.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::cluster::{Cluster, S3_SECRET};
use super::servers::Process;
use crate::support::*;

/// The id and the history of every run of every workflow.
fn histories(cluster: &Cluster, workflows: usize) -> Vec<(String, Value)> {
    let ask = |arguments: &[&str]| -> Value {
        serde_json::from_str(
            &cluster.temporal.ask(&[&["workflow"], arguments, &["-o", "json"]].concat()).unwrap(),
        )
        .unwrap()
    };
    // The list is a moment behind.
    let closed = || {
        ask(&[
            "list",
            "--query",
            "ExecutionStatus != 'Running' and ExecutionStatus != 'ContinuedAsNew'",
        ])
    };
    wait_until(|| closed().as_array().unwrap().len() >= workflows);
    let history = |listed: &Value| {
        let [id, run] =
            ["workflowId", "runId"].map(|key| listed["execution"][key].as_str().unwrap());
        (id.to_owned(), ask(&["show", "-w", id, "-r", run]))
    };
    ask(&["list"]).as_array().unwrap().iter().map(history).collect()
}

/// Each string of `value`, with those in Base64 decoded too.
fn all_text(mut value: Value) -> String {
    let mut text = String::new();
    zuno_schema::json::for_each_string(&mut value, &mut |string| {
        text += string;
        text += &String::from_utf8_lossy(&STANDARD.decode(&*string).unwrap_or_default());
    });
    text
}

#[test]
#[ignore = "needs Temporal and an S3 server"]
fn no_credential_prompt_or_output_is_in_any_history_and_each_replays() {
    let provider = Provider::new(|request| match repository_of(request).as_str() {
        "repo-02" => Answer::error(400, "invalid_request", "canary-of-an-error"),
        "repo-04" => Answer::silence(),
        _ => Answer::text("canary-of-an-answer"),
    });
    let yaml = "
      inputs: { topic: { type: string } }
      nodes:
        - { id: name, run: cat name; echo canary-of-a-command }
        - { id: a, agent: explorer, prompt: canary-of-a-node, dependsOn: [name] }
        - { id: ok, approval: canary-of-a-question, dependsOn: [a] }";
    let limits = json!({ "concurrency": 2, "requestsPerMinute": 100, "options": { "apiKey": "{env:THE_KEY}" } });
    let project =
        Project::planned(&provider, served_as(limits, json!({})), yaml).with_repositories(4);
    project
        .write("notes", "canary-of-a-file")
        .write("folders", project.read("folders") + "canary-of-a-target\n");
    let cluster = Cluster::on_s3(project);
    let (project, mut worker) = (&cluster.project, cluster.worker_command("worker", "--jobs 2"));
    let first = Process(worker.env("THE_KEY", "canary-of-a-key").spawn().unwrap());

    let flags = "canary-of-a-prompt --input topic=canary-of-an-input --file notes --max-cost 50 --max-sessions 9 --worker-timeout 5";
    cluster.batch("folders", &format!("{flags} --limit 3")).exits(1).says(&["canary-of-an-error"]);
    project.resume_batch("--approve ok --target 1 --comment canary-of-a-comment").exits(1);
    project.resume_batch("--target 4 --target 5 --detach").exits(0);
    let asked =
        |times| wait_until(|| requests_by_repository(&provider).get("repo-04") == Some(&times));
    asked(1);
    drop(first);
    let _second = Process(worker.spawn().unwrap());
    asked(2);
    project.shell(&format!("zuno-temporal cancel {}", project.batch_id())).exits(0);
    assert_eq!(
        project.resume_batch("").exits(130).statuses(),
        "completed failed waiting cancelled failed"
    );
    assert_has(&provider.last().headers["authorization"], &["canary-of-a-key"]);

    let histories = histories(&cluster, 8);
    let text = String::from_iter(histories.iter().map(|(_, history)| all_text(history.clone())));
    assert_has(&text, &["\"worst\"", "s3://runs/of/zuno", "\"waiting\""]);
    assert!(
        S3_SECRET.contains("canary") && !text.contains("canary") && !text.contains("repo-0"),
        "{text}"
    );
    assert_eq!(
        project.shell("grep -rl canary-of-a-key ../s3 ../home ../worker || true").stdout,
        ""
    );
    cluster.assert_replays();
}

#[test]
#[ignore = "needs Temporal"]
fn a_long_batch_continues_as_new_while_a_target_is_at_work_and_keeps_its_budget() {
    const TURNS: usize = 20;
    const TARGETS: usize = 10;
    let provider = Provider::new(|request| {
        if request.turn() + 1 < TURNS {
            Answer::call("glob", json!({ "pattern": format!("{}*", request.turn()) }))
        } else {
            Answer::text("done")
        }
    });
    let yaml = "nodes: [{ id: a, agent: explorer }]";
    let cluster =
        Cluster::new(Project::planned(&provider, json!({}), yaml).with_repositories(TARGETS));
    let _worker = cluster.worker("worker", "--jobs 2");
    let allowed = TARGETS * TURNS - 10;
    cluster.batch("folders", &format!("--jobs 2 --max-tokens {}", allowed * 110)).exits(4);
    assert_eq!(provider.count(), allowed);

    let mut runs = histories(&cluster, TARGETS);
    runs.retain(|(id, _)| !id.contains('/'));
    let lengths =
        Vec::from_iter(runs.iter().map(|(_, history)| history["events"].as_array().unwrap().len()));
    assert!(lengths.len() > 1 && lengths.iter().all(|length| *length < 700), "{lengths:?}");
    cluster.assert_replays();
}
