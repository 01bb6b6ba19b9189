//! One worker takes a run over from another, at chosen moments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;

use super::cluster::{Cluster, send};
use crate::support::*;

const QUICKLY: &str = "--worker-timeout 5";

/// A project whose commands can write to `../outside`, which is `$OUTSIDE` in `yaml`.
pub(super) fn with_outside(
    provider: &Provider,
    config: Value,
    yaml: &str,
    repositories: usize,
) -> Project {
    let project = Project::empty();
    let outside = project.write("../outside/marks", "").path("../outside");
    project.configure(
        &provider.url,
        merged(config, json!({ "sandbox": { "writableRoots": [outside] } })),
    );
    project.write(WORKFLOW_FILE, yaml.replace("$OUTSIDE", outside.to_str().unwrap()));
    project.zuno("plan --trust-project -o plan.json").exits(0);
    project.with_repositories(repositories)
}

/// Holds the first request of the node `held` until the flag is set.
fn holding(held: &'static str) -> (Provider, Arc<AtomicBool>) {
    let (is_free, was_held) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
    let flag = is_free.clone();
    let provider = Provider::new(move |request| {
        if request.node() == held && !was_held.swap(true, SeqCst) {
            wait_until(|| flag.load(SeqCst));
        }
        let large = "long ".repeat(20_000);
        match (request.node().as_str(), request.turn()) {
            ("edit", 0) => {
                Answer::call("write", json!({ "filePath": "note", "content": "noted\n" }))
            }
            ("edit", _) => Answer::text(&large),
            _ => Answer::text("done"),
        }
    });
    (provider, is_free)
}

/// A worker may die after any line, and a call that has ended is not made again. The journal must be
/// of a run that does one thing at a time.
fn assert_no_end_precedes_its_checkpoint(journal: &str) {
    let (mut is_editing, mut edits) = (false, 0);
    for record in journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        match record["type"].as_str().unwrap() {
            "checkpoint" if !record["begins"].is_null() => (is_editing, edits) = (true, edits + 1),
            "checkpoint" if !record["ends"].is_null() => is_editing = false,
            "tool_finished" | "node_finished" => assert!(!is_editing, "{record}"),
            _ => {}
        }
    }
    assert_eq!(edits, 3);
}

const EDIT_THEN_THINK: &str = "
  nodes:
    - { id: edit, agent: fixer }
    - { id: first, run: 'echo first >> $OUTSIDE/marks; rm name; echo made > made', dependsOn: [edit] }
    - { id: think, agent: explorer, dependsOn: [edit, first] }
    - { id: last, run: 'echo last >> $OUTSIDE/marks; ls; cat note made', dependsOn: [think] }";

#[test]
#[ignore = "needs Temporal"]
fn a_killed_workers_run_goes_on_from_its_journal_and_checkpoint_on_another_disk() {
    let isolated = EDIT_THEN_THINK.replace("agent: fixer", "agent: fixer, isolation: worktree");
    for (yaml, flags) in [(EDIT_THEN_THINK, ""), (EDIT_THEN_THINK, "--worktree"), (&isolated, "")] {
        let (provider, is_free) = holding("think");
        let config = served_as(json!({ "concurrency": 1 }), json!({}));
        let cluster = Cluster::new(with_outside(&provider, config, yaml, 1));
        let (project, first) = (&cluster.project, cluster.worker("worker-1", ""));
        let submitter =
            cluster.batch_command("urls", &format!("{QUICKLY} {flags}")).spawn().unwrap();
        wait_until(|| provider.count() == 3);
        drop(first);
        project.shell("rm -rf ../worker-1/.local; cd repo-01; echo later > later; git add later; git commit -qm later").exits(0);
        is_free.store(true, SeqCst);

        let _second = cluster.worker("worker-2", "");
        let item = Ran::of(submitter).exits(0).items().remove(0);
        assert_eq!(item["output"], "made\nnote\nnoted\nmade\n", "{flags}");
        assert_eq!(provider.nodes(), ["edit", "edit", "think", "think"]);
        assert_eq!(provider.requests()[3].prompt(), provider.requests()[2].prompt());
        assert_eq!(project.read("../outside/marks"), "first\nlast\n");
        assert_has(&project.patch_of(&item), &["+noted", "+made", "-repo-01"]);
        assert_no_end_precedes_its_checkpoint(&project.journal());
    }
}

#[test]
#[ignore = "needs Temporal and an S3 server"]
fn a_worker_that_was_given_up_for_dead_neither_acts_nor_pays_when_it_wakes() {
    let then_agent = EDIT_THEN_THINK.replace(
        "dependsOn: [think] }",
        "dependsOn: [more] }\n    - { id: more, agent: explorer, dependsOn: [think] }",
    );
    for (yaml, requests) in [(EDIT_THEN_THINK, 4), (&then_agent, 5)] {
        let (provider, is_free) = holding("think");
        let cluster = Cluster::on_s3(with_outside(&provider, json!({}), yaml, 1));
        let sleeper = cluster.worker("worker-1", "");
        let submitter = cluster.batch_command("urls", QUICKLY).spawn().unwrap();
        wait_until(|| provider.count() == 3);
        send(&sleeper, Signal::STOP);
        is_free.store(true, SeqCst);
        let _second = cluster.worker("worker-2", "");
        Ran::of(submitter).exits(0).says(&["given up for dead"]);

        send(&sleeper, Signal::CONT);
        wait_until(|| {
            cluster.log_of("worker-1").contains("given up: another worker has taken the run over")
        });
        assert_eq!(
            (cluster.project.read("../outside/marks").as_str(), provider.count()),
            ("first\nlast\n", requests)
        );
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_command_that_was_cut_off_is_named_and_one_retry_makes_it_once() {
    let yaml = "nodes: [{ id: push, run: 'echo push >> $OUTSIDE/marks; test -e $OUTSIDE/go || sleep 100' }]";
    let cluster = Cluster::new(with_outside(&Provider::echoing(), json!({}), yaml, 1));
    let project = &cluster.project;
    let mut worker = cluster.worker("worker", "--grace 0");
    let mut submitter = cluster.batch_command("urls", QUICKLY).spawn().unwrap();
    for (pushes, stop) in [(1, Signal::TERM), (2, Signal::KILL)] {
        wait_until(|| project.read("../outside/marks").lines().count() == pushes);
        send(&worker, stop);
        wait_for_exit(&mut worker.0);
        worker = cluster.worker("worker", "");
        let item = Ran::of(submitter).exits(1).says(&["--retry push"]).items().remove(0);
        assert_eq!(
            (&item["status"], &item["uncertain"][0]["path"]),
            (&json!("uncertain"), &json!("push"))
        );
        assert_eq!(project.read("../outside/marks").lines().count(), pushes);
        if stop == Signal::KILL {
            project.write("../outside/go", "");
        }
        submitter = project
            .command(&format!("resume {} --retry push --format json", project.batch_id()))
            .spawn()
            .unwrap();
    }
    Ran::of(submitter).exits(0);
    assert_eq!(project.read("../outside/marks"), "push\n".repeat(3));
    assert_eq!(project.shell("ls -A ../worker/.local/state/zuno/batches | wc -l").stdout, "1\n");
}

#[test]
#[ignore = "needs Temporal"]
fn a_folder_that_lacks_its_runs_changes_is_not_worked_in() {
    let cluster = Cluster::new(
        Project::planned(&Provider::echoing(), json!({}), PUBLISH).with_repositories(2),
    );
    let (project, _worker) = (&cluster.project, cluster.worker("worker", ""));
    cluster.batch("folders", "").exits(5);
    project.shell("rm repo-01/log").exits(0);
    let ran = project.resume_batch("--approve ok").exits(1).says(&["the same one on every worker"]);
    assert_eq!(ran.statuses(), "failed completed");
    assert_eq!(
        [project.read("repo-01/log"), project.read("repo-02/log")],
        ["", "changed\npublished\n"]
    );
}
