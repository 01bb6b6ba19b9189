//! What an operator, or a second server, can do to a batch.

use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;

use super::batches::{ONE_AGENT, stuck_provider};
use super::cluster::{Cluster, send};
use super::servers::{Process, Temporal};
use crate::support::*;

#[test]
#[ignore = "needs Temporal"]
fn a_terminated_target_fails_alone_and_a_terminated_batch_waits_for_its_targets() {
    let yaml = "nodes: [{ id: a, run: 'touch begun; while test -e hold; do sleep 0.05; done', idempotent: true }]";
    let cluster =
        Cluster::new(Project::planned(&Provider::echoing(), json!({}), yaml).with_repositories(2));
    let (project, _worker) = (&cluster.project, cluster.worker("worker", "--jobs 4"));
    for suffix in ["/target-1/round-1", ""] {
        project.shell("rm -f */begun; touch repo-01/hold repo-02/hold").exits(0);
        let submitter = cluster.batch_command("folders", "").spawn().unwrap();
        wait_until(|| {
            project.path("repo-01/begun").exists() && project.path("repo-02/begun").exists()
        });
        cluster
            .temporal
            .ask(&["workflow", "terminate", "-w", &(project.batch_id() + suffix)])
            .unwrap();
        if suffix.is_empty() {
            // Long enough for a submitter that does not wait to have ended.
            std::thread::sleep(std::time::Duration::from_secs(2));
            project.shell("rm */hold").exits(0);
            assert_eq!(Ran::of(submitter).statuses(), "completed completed");
        } else {
            project.shell("rm repo-02/hold").exits(0);
            assert_eq!(
                Ran::of(submitter).exits(1).says(&["was terminated"]).statuses(),
                "failed completed"
            );
        }
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_lost_request_counts_against_the_budget_in_every_later_round() {
    let (provider, is_stuck) = stuck_provider();
    let cluster =
        Cluster::new(Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(2));
    let first = cluster.worker("worker", "");
    let submitter = cluster
        .batch_command("folders", "--jobs 1 --max-cost 0.01 --worker-timeout 5")
        .spawn()
        .unwrap();
    wait_until(|| provider.count() == 1);
    drop(first);
    is_stuck.store(false, SeqCst);
    let _second = cluster.worker("worker", "");
    let ran = Ran::of(submitter).exits(4).says(&["lost with a worker"]);
    let lost = ran.batch_finished()["lost"]["cost"].as_f64().unwrap();
    cluster.project.resume_batch("").exits(4);
    assert_eq!(provider.count(), 1);
    let ran = cluster.project.resume_batch(&format!("--max-cost {}", lost + 0.01)).exits(0);
    assert_eq!((provider.count(), &ran.batch_finished()["lost"]["cost"]), (3, &json!(lost)));
}

#[test]
#[ignore = "needs Temporal"]
fn another_server_takes_a_batch_only_when_told_to_and_a_bare_resume_repeats_nothing() {
    let yaml = "nodes: [{ id: a, run: 'echo once >> log; test -e fixed' }]";
    let mut cluster =
        Cluster::new(Project::planned(&Provider::echoing(), json!({}), yaml).with_repositories(1));
    let worker = cluster.worker("worker", "");
    cluster.batch("folders", "--detach").exits(0);
    wait_until(|| cluster.status() == "COMPLETED");
    drop(worker);

    cluster.temporal = Temporal::new("temporal");
    let resume = |flags: &str| {
        let mut command =
            cluster.project.command(&format!("resume batch-last --format json {flags}"));
        Ran::of(command.env("TEMPORAL_ADDRESS", &cluster.temporal.address).spawn().unwrap())
    };
    resume("").exits(3).says(&["which was sent to 127.0.0.1:", "--new-server"]);
    let mut command = cluster.worker_command("worker", "");
    let _worker =
        Process(command.env("TEMPORAL_ADDRESS", &cluster.temporal.address).spawn().unwrap());
    assert_eq!(resume("--new-server").statuses(), "failed");
    assert_eq!(cluster.project.read("repo-01/log"), "once\n");
    cluster.project.write("repo-01/fixed", "");
    resume("").exits(0);

    let mut command = cluster.worker_command("worker-2", "");
    command.env("TEMPORAL_ADDRESS", &cluster.temporal.address).env("TEMPORAL_NAMESPACE", "other");
    let _lost = Process(command.spawn().unwrap());
    wait_until(|| cluster.log_of("worker-2").contains("has no namespace `other`"));
}

#[test]
#[ignore = "needs Temporal"]
fn the_last_worker_can_stop_while_its_targets_wait_for_leases() {
    let (provider, is_stuck) = stuck_provider();
    let config = served_as(json!({ "concurrency": 1 }), json!({}));
    let cluster = Cluster::new(
        Project::planned(&provider, config, "nodes: [{ id: a, agent: explorer }]")
            .with_repositories(3),
    );
    let mut worker = cluster.worker("worker", "--jobs 3 --grace 2");
    let submitter = cluster.batch_command("folders", "").spawn().unwrap();
    wait_until(|| provider.count() == 1 && cluster.log_of("worker").matches("begins").count() == 3);
    send(&worker, Signal::TERM);
    assert_eq!(wait_for_exit(&mut worker.0), Some(0));
    is_stuck.store(false, SeqCst);
    let _next = cluster.worker("worker", "");
    Ran::of(submitter).exits(0);
}

#[test]
#[ignore = "needs Temporal"]
fn a_target_that_is_terminated_after_its_batch_has_continued_as_new_does_not_hang_it() {
    let yaml =
        "nodes: [{ id: a, run: 'while test -e hold; do sleep 0.2; done', idempotent: true }]";
    let project = Project::planned(&Provider::echoing(), json!({}), yaml);
    project.shell("seq 70 | tee list | xargs mkdir; touch 1/hold").exits(0);
    let cluster = Cluster::new(project);
    let (project, _worker) = (&cluster.project, cluster.worker("worker", "--jobs 2"));
    cluster.batch("list", "--jobs 2 --detach").exits(0);
    for done in [30, 69] {
        wait_until(|| cluster.log_of("worker").matches("completed").count() >= done);
    }
    let (batch, earlier) =
        (project.batch_id(), ["workflow", "list", "--query", "ExecutionStatus = 'ContinuedAsNew'"]);
    wait_until(|| cluster.temporal.ask(&earlier).unwrap().contains(&batch));
    cluster
        .temporal
        .ask(&["workflow", "terminate", "-w", &format!("{batch}/target-1/round-1")])
        .unwrap();
    let ran = project.resume_batch("").exits(1).says(&["was terminated"]);
    assert_eq!(ran.batch_finished()["counts"], json!({ "completed": 69, "failed": 1 }));
}

#[test]
#[ignore = "needs Temporal"]
fn a_long_queue_is_cancelled_before_any_slot_is_free_to_take_from_it() {
    let (provider, _) = stuck_provider();
    let yaml = "nodes: [{ id: a, agent: explorer, prompt: Look }]";
    let cluster = Cluster::new(Project::planned(&provider, json!({}), yaml));
    let (project, _worker) = (&cluster.project, cluster.worker("worker", "--jobs 4"));
    project.shell("seq -f folder-%g 300 > list; xargs mkdir < list").exits(0);
    let submitter = cluster.batch_command("list", "--jobs 300").spawn().unwrap();
    let count = || cluster.temporal.ask(&["workflow", "count", "-q", "WorkflowType='zuno-target'"]);
    wait_until(|| provider.count() == 4 && count().is_some_and(|total| total.contains("300")));

    let statuses = signal(submitter, Signal::INT).exits(130).statuses();
    // The first hundred are cancelled together, so one of those may still begin.
    assert_eq!(Vec::from_iter(statuses.split(' ').skip(100)), ["skipped"; 200]);
}
