//! What a batch does on one machine, it does on Temporal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;

use super::cluster::Cluster;
use super::servers::free_address;
use crate::support::*;

pub(super) const ONE_AGENT: &str =
    "nodes: [{ id: name, run: cat name }, { id: a, agent: explorer, dependsOn: [name] }]";

/// A provider that answers nothing while the flag is set.
pub(super) fn stuck_provider() -> (Provider, Arc<AtomicBool>) {
    let is_stuck = Arc::new(AtomicBool::new(true));
    let flag = is_stuck.clone();
    (
        Provider::new(
            move |_| if flag.load(SeqCst) { Answer::silence() } else { Answer::text("done") },
        ),
        is_stuck,
    )
}

#[test]
#[ignore = "needs Temporal and an S3 server"]
fn thirty_repositories_give_the_same_results_here_and_on_three_workers_within_the_limits() {
    let provider = upgrader(Duration::from_millis(100));
    let config = served_as(json!({ "concurrency": 2 }), json!({}));
    let cluster =
        Cluster::on_s3(Project::planned(&provider, config, UPGRADE).with_repositories(30));
    let project = &cluster.project;
    let results = |ran: Ran| {
        let result = |item: &Value| {
            let same = ["workspace", "commit", "status", "output", "files", "usage"]
                .map(|key| item[key].clone());
            (same, project.patch_of(item))
        };
        Vec::from_iter(ran.exits(0).items().iter().map(result))
    };
    let here = results(project.batch("urls", "--jobs 12"));
    assert_has(&here[29].1, &["b/log", "b/note", "+on repo-30"]);
    assert_eq!((provider.count(), provider.peak()), (60, 2));
    provider.forget();

    let _workers =
        ["worker-1", "worker-2", "worker-3"].map(|name| cluster.worker(name, "--jobs 3"));
    assert_eq!(results(cluster.batch("urls", "--jobs 12")), here);
    assert_eq!((provider.count(), provider.peak()), (60, 2));
    assert!(
        (1..=3).all(|number| cluster.log_of(&format!("worker-{number}")).contains("completed"))
    );
    assert_eq!(project.zuno("usage --format json").json()["total"]["requests"], 120);
    let left = project.shell("find ../worker-*/.local -type f").stdout;
    assert_eq!(left, "", "a worker keeps nothing");
}

#[test]
#[ignore = "needs Temporal"]
fn one_budget_holds_for_all_workers_and_a_resume_pays_for_nothing_twice() {
    let provider = Provider::new(|_| {
        std::thread::sleep(Duration::from_millis(100));
        Answer::text("done")
    });
    let cluster =
        Cluster::new(Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(12));
    let _workers =
        ["worker-1", "worker-2", "worker-3"].map(|name| cluster.worker(name, "--jobs 3"));
    for (flag, low, high) in [
        ("--max-cost", "0.0055", "1"),
        ("--max-tokens", "550", "99999"),
        ("--max-sessions", "5", "12"),
    ] {
        provider.forget();
        let ran = cluster.batch("folders", &format!("{flag} {low}")).exits(4);
        assert_eq!(
            (provider.count(), ran.statuses().matches("completed").count()),
            (5, 5),
            "{flag}"
        );
        cluster.project.resume_batch("").exits(4);
        assert_eq!(provider.count(), 5, "what was spent still counts");
        cluster.project.resume_batch(&format!("{flag} {high}")).exits(0);
        assert_eq!((provider.count(), requests_by_repository(&provider).len()), (12, 12));
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_rate_limit_holds_for_all_workers_and_the_time_budget_ends_the_wait() {
    let provider = Provider::echoing();
    let config = served_as(json!({ "requestsPerMinute": 3 }), json!({}));
    let cluster = Cluster::new(Project::planned(&provider, config, ONE_AGENT).with_repositories(6));
    let _workers = ["worker-1", "worker-2"].map(|name| cluster.worker(name, "--jobs 3"));
    wait_until(|| {
        ["worker-1", "worker-2"].iter().all(|name| cluster.log_of(name).contains("task queue"))
    });
    let ran = cluster.batch("folders", "--timeout 15").exits(4);
    assert_eq!((provider.count(), ran.statuses().matches("completed").count()), (3, 3));
}

#[test]
#[ignore = "needs Temporal"]
fn targets_fail_alone_and_failures_and_a_limit_stop_early() {
    let yaml = "nodes: [{ id: a, run: echo once >> log; test ! -e bad }]";
    let cluster =
        Cluster::new(Project::planned(&Provider::echoing(), json!({}), yaml).with_repositories(3));
    let (project, _worker) = (&cluster.project, cluster.worker("worker", ""));
    project.write("repo-02/bad", "").write("list", "nowhere\nrepo-01\nrepo-02\nrepo-03\n");
    let ran = cluster
        .batch("list", "--jobs 1 --max-failures 2")
        .exits(1)
        .says(&["cannot enter", "exited with code 1"]);
    assert_eq!(ran.statuses(), "failed completed failed skipped");
    project.shell("rm repo-02/bad; mkdir nowhere").exits(0);
    project.resume_batch("").exits(0);
    assert_eq!(project.shell("cat repo-*/log | wc -l").stdout, "4\n");
    assert_eq!(
        cluster.batch("list", "--limit 1").exits(0).statuses(),
        "completed omitted omitted omitted"
    );
}

#[test]
#[ignore = "needs Temporal"]
fn approvals_are_messages_and_the_run_goes_on_in_a_new_clone_with_its_commits() {
    let yaml = "
      nodes:
        - id: change
          run: |
            git switch -qc fix; echo fixed >> name; git -c user.name=a -c user.email=a@example.com commit -qam fixed
            git tag v2; echo staged > new; git add new; echo loose > other; chmod +x other
            echo meant > meant; git add --intent-to-add meant
        - { id: ok, approval: Publish it?, dependsOn: [change] }
        - { id: publish, run: 'git log --format=%s%d -1; git status --short; cat name; test -x other', dependsOn: [ok] }";
    let cluster =
        Cluster::new(Project::planned(&Provider::echoing(), json!({}), yaml).with_repositories(4));
    let (project, first) = (&cluster.project, cluster.worker("worker-1", "--jobs 1"));
    let waiting = cluster.batch("urls", "--jobs 1").exits(5);
    assert_eq!(
        (waiting.statuses().as_str(), cluster.status().as_str()),
        ("waiting waiting waiting waiting", "RUNNING")
    );
    assert_has(&project.patch_of(&waiting.items()[0]), &["+fixed", "+loose"]);
    let run = waiting.items()[0]["run"].as_str().unwrap().to_owned();
    project.zuno(&format!("runs show {run}")).exits(0).says(&["runs diff"]).never_says("runs undo");
    drop(first);
    project.shell("cd repo-02; echo later > name; git commit -qam later").exits(0);

    let _second = cluster.worker("worker-2", "");
    let ran = project.resume_batch("--approve ok --target repo-02").exits(5);
    assert_eq!(ran.statuses(), "waiting completed waiting waiting");
    assert_eq!(
        ran.items()[1]["output"],
        "fixed (HEAD -> fix, tag: v2)\n A meant\nA  new\n?? other\nrepo-02\nfixed\n"
    );
    assert_eq!(ran.items()[1]["commit"], waiting.items()[1]["commit"]);
    let run = ran.items()[2]["run"].as_str().unwrap().to_owned();
    let ran = project.zuno(&format!("resume {run} --reject ok --format json")).exits(1);
    assert_eq!(ran.statuses(), "waiting completed failed waiting");

    let elsewhere = project.path("../elsewhere").display().to_string();
    let line = format!(
        "resume {} --store {} --approve ok --format json",
        project.batch_id(),
        cluster.store()
    );
    let ran = Ran::of(project.command(&line).env("ZUNO_STATE_DIR", elsewhere).spawn().unwrap());
    assert_eq!(ran.exits(1).statuses(), "completed completed failed completed");
    assert_eq!(cluster.status(), "COMPLETED");
    assert_eq!(project.resume_batch("").statuses(), "completed completed failed completed");
}

#[test]
#[ignore = "needs Temporal"]
fn it_is_cancelled_by_ctrl_c_or_by_a_message_and_goes_on_when_its_submitter_leaves() {
    let (provider, is_stuck) = stuck_provider();
    let cluster =
        Cluster::new(Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(3));
    let project = &cluster.project;
    cluster.batch("folders", "--jobs 2 --detach").exits(0).says(&["zuno resume batch-"]);
    let (batch, _worker) = (project.batch_id(), cluster.worker("worker", "--jobs 2"));
    let resume = || project.command(&format!("resume {batch} --format json")).spawn().unwrap();

    wait_until(|| provider.count() == 2);
    cluster.temporal.ask(&["workflow", "cancel", "-w", &batch]).unwrap();
    assert_eq!(Ran::of(resume()).exits(130).statuses(), "cancelled cancelled skipped");
    assert_eq!(cluster.status(), "CANCELED");

    let submitter = resume();
    wait_until(|| provider.count() == 4);
    assert_eq!(signal(submitter, Signal::INT).exits(130).statuses(), "cancelled cancelled skipped");

    let submitter = resume();
    wait_until(|| provider.count() == 6);
    signal(submitter, Signal::TERM);
    assert_eq!(cluster.status(), "RUNNING");
    project.shell(&format!("zuno-temporal cancel {batch}")).exits(0);
    Ran::of(resume()).exits(130);

    is_stuck.store(false, SeqCst);
    Ran::of(resume()).exits(0);
    assert_eq!(provider.count(), 9);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_runs_only_a_plan_that_it_allows_and_that_has_its_digest() {
    let provider = Provider::echoing();
    let cluster =
        Cluster::new(Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(2));
    let project = &cluster.project;
    let digest = serde_json::from_str::<Value>(&project.read("plan.json")).unwrap()["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    let other = cluster.worker("worker-1", &format!("--digest {}", "0".repeat(64)));
    let ran = cluster
        .batch("folders", "--jobs 1")
        .exits(3)
        .says(&["limited to plans with other digests"]);
    assert_eq!((ran.statuses().as_str(), provider.count()), ("failed skipped", 0));
    drop(other);

    let _worker = cluster.worker("worker-2", &format!("--digest {digest} --task-queue reviewed"));
    for is_resealed in [false, true] {
        cluster.batch("folders", "--task-queue later --detach").exits(0);
        let stored = format!("../store/{}/", project.batch_id());
        let mut plan = project.read("plan.json").replace("cat name", "cat else");
        if is_resealed {
            project.write(WORKFLOW_FILE, ONE_AGENT.replace("cat name", "cat else"));
            project.zuno("plan --trust-project -o other.json").exits(0);
            plan = project.read("other.json");
        }
        project.write(&format!("{stored}plan.json"), plan);
        let _worker = cluster.worker("worker-3", &format!("--digest {digest} --task-queue later"));
        project.resume_batch("").exits(3).says(&["does not have the batch's digest"]);
    }
    assert_eq!(provider.count(), 0);
    cluster.batch("folders", "--task-queue reviewed").exits(0);
}

#[test]
fn what_cannot_reach_temporal_is_refused_and_leaves_no_batch() {
    let project = Project::planned(&Provider::echoing(), json!({}), ONE_AGENT).with_repositories(1);
    let project = project.with_env("TEMPORAL_ADDRESS", &free_address());
    for (store, said) in
        [("ftp://host/a", "is not a store"), ("s3://id:hunter2@bucket", "holds a credential")]
    {
        project
            .batch("urls", &format!("--temporal --store {store}"))
            .exits(2)
            .says(&[said])
            .never_says("hunter2");
    }
    project.batch("urls", "--store store").exits(2).says(&["add `--temporal`"]);
    project.batch("urls", "--detach").exits(2);
    // Without `--workspace`, Cargo does not build the program.
    let ran = project.batch("urls", "--temporal --store store").exits(3);
    assert!(
        ran.stderr.contains("cannot reach Temporal at 127.0.0.1:")
            || ran.stderr.contains("cargo install"),
        "{ran:#?}"
    );
    assert_eq!(project.zuno("runs batches --format json").json(), json!({ "batches": [] }));

    project.configure("https://llm.example/v1", json!({ "snapshot": false }));
    project.zuno("plan --trust-project -o plan.json").exits(0);
    project.batch("urls", "--temporal --store store").exits(3).says(&["takes no checkpoints"]);
}

#[test]
#[ignore = "needs Temporal"]
fn an_approval_is_decided_while_the_batch_is_at_work_and_followed() {
    let yaml = PUBLISH.replace("echo changed >> log", "'while test -e hold; do sleep 0.05; done'");
    let cluster =
        Cluster::new(Project::planned(&Provider::echoing(), json!({}), &yaml).with_repositories(2));
    let (project, _worker) = (&cluster.project, cluster.worker("worker", "--jobs 2"));
    project.write("repo-02/hold", "");
    let submitter = cluster.batch_command("folders", "").spawn().unwrap();
    wait_until(|| {
        project.zuno("runs batches --format json").json()["batches"][0]["counts"]["waiting"] == 1
    });
    project.zuno("resume batch-last --approve ok").exits(0).says(&["goes on with 1 target"]);
    wait_until(|| project.read("repo-01/log") == "published\n");
    project.shell("rm repo-02/hold").exits(0);
    assert_eq!(Ran::of(submitter).exits(5).statuses(), "completed waiting");
}
