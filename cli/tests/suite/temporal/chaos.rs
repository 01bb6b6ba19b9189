//! Workers, the submitter and the server are killed at random, and one worker sleeps until it is
//! given up for dead. `ZUNO_TEST_CHAOS=N` tries N seeds.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::cluster::{Cluster, send};
use super::servers::Process;
use super::takeover::with_outside;
use crate::support::*;

const TARGETS: usize = 24;
const CONCURRENCY: usize = 4;

/// Each agent is followed by a side effect, so a mark shows that its agent had finished. The last
/// target waits, so that every blow meets a batch at work.
const WORKFLOW: &str = "
  nodes:
    - id: name
      run: 'while grep -q repo-24 name && test ! -e $OUTSIDE/over; do sleep 0.1; done; cat name'
      idempotent: true
    - { id: edit, agent: fixer, dependsOn: [name] }
    - { id: first, run: 'echo $(cat name) edit >> $OUTSIDE/marks; echo first >> log', dependsOn: [edit] }
    - { id: think, agent: explorer, dependsOn: [name, first] }
    - { id: last, run: 'echo $(cat name) think >> $OUTSIDE/marks; cat note log', dependsOn: [think] }";

#[derive(Default)]
struct Watch {
    marks: OnceLock<PathBuf>,
    holds_answers: AtomicBool,

    /// The requests of nodes that had finished.
    paid_again: Mutex<Vec<String>>,
}

fn provider(watch: Arc<Watch>) -> Provider {
    Provider::new(move |request| {
        let (repository, node) = (repository_of(request), request.node());
        let mark = format!("{repository} {node}");
        if std::fs::read_to_string(watch.marks.get().unwrap()).unwrap().contains(&mark) {
            watch.paid_again.lock().unwrap().push(mark);
        }
        sleep(Duration::from_millis(300));
        wait_until(|| !watch.holds_answers.load(SeqCst));
        let note = json!({ "filePath": "note", "content": format!("on {repository}\n") });
        if node == "edit" && request.turn() == 0 {
            Answer::call("write", note)
        } else {
            Answer::text("done")
        }
    })
}

#[derive(Clone, Copy, Debug)]
enum Blow {
    Worker,
    Submitter,
    Server,
    Sleep,
}

#[test]
#[ignore = "needs Temporal and an S3 server"]
fn every_target_completes_or_names_an_uncertain_call_and_nothing_happens_twice() {
    let seeds = std::env::var("ZUNO_TEST_CHAOS").map_or(1, |count| count.parse().unwrap());
    (0..seeds).for_each(survives);
}

fn survives(seed: u64) {
    let (mut random, watch) = (fastrand::Rng::with_seed(seed), Arc::new(Watch::default()));
    let provider = provider(watch.clone());
    let config = served_as(json!({ "concurrency": CONCURRENCY }), json!({}));
    let mut cluster = Cluster::on_s3(with_outside(&provider, config, WORKFLOW, TARGETS));
    watch.marks.set(cluster.project.path("../outside/marks")).unwrap();
    let start_worker =
        |cluster: &Cluster, number: usize| cluster.worker(&format!("worker-{number}"), "--jobs 2");
    let mut workers = [0, 1, 2].map(|number| start_worker(&cluster, number));
    let mut submitter =
        cluster.batch_command("urls", "--worker-timeout 4 --max-cost 100").spawn().unwrap();

    let mut blows =
        [Blow::Worker, Blow::Worker, Blow::Worker, Blow::Submitter, Blow::Server, Blow::Sleep];
    random.shuffle(&mut blows);
    for blow in blows {
        let paid = provider.count() + random.usize(1..6);
        wait_a_while(|| provider.count() >= paid);
        sleep(Duration::from_millis(random.u64(..400)));
        let victim = random.usize(..workers.len());
        match blow {
            Blow::Worker => {
                send(&workers[victim], Signal::KILL);
                workers[victim] = start_worker(&cluster, victim);
            }
            Blow::Submitter => {
                signal(submitter, Signal::KILL);
                let line = format!("resume {} --format json", cluster.project.batch_id());
                submitter = cluster.project.command(&line).spawn().unwrap();
            }
            Blow::Server => {
                // A worker that has not connected yet would give up.
                wait_until(|| {
                    (0..3).all(|number| has_connected(&cluster, number, &workers[number]))
                });
                cluster.temporal.process = None;
                sleep(Duration::from_millis(random.u64(..2000)));
                cluster.temporal.start();
            }
            Blow::Sleep => sleep_until_given_up(&cluster, &watch, &workers),
        }
    }

    cluster.project.write("../outside/over", "");
    let mut ran = Ran::of(submitter);
    if ran.stderr.contains("cannot reach Temporal") {
        // It began just as the server was killed.
        ran = cluster.project.resume_batch("");
    }
    let marks = cluster.project.read("../outside/marks");
    assert_eq!(
        marks.lines().count(),
        HashSet::<&str>::from_iter(marks.lines()).len(),
        "seed {seed}: {marks}"
    );
    assert_eq!(*watch.paid_again.lock().unwrap(), [""; 0], "seed {seed}");
    assert!(provider.peak() <= CONCURRENCY, "seed {seed}");
    for (number, item) in (1..).zip(ran.items()) {
        let name = format!("repo-{number:02}");
        if item["status"] == "completed" {
            assert_eq!(item["output"], format!("on {name}\nfirst\n"), "seed {seed}");
            assert_has(&marks, &[&format!("{name} edit"), &format!("{name} think")]);
            assert_has(&cluster.project.patch_of(&item), &[&format!("+on {name}"), "+first"]);
        } else {
            assert!(
                item["status"] == "uncertain" && item["uncertain"][0]["call"].is_string(),
                "seed {seed}: {item:#}"
            );
        }
    }
    assert!(
        ran.statuses().matches("completed").count() >= TARGETS / 2,
        "seed {seed}: {}",
        ran.statuses()
    );
    cluster.assert_replays();
}

/// For what only times a blow, and may never happen.
fn wait_a_while(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    wait_until(|| holds() || start.elapsed() > Duration::from_secs(30));
}

fn has_connected(cluster: &Cluster, number: usize, Process(worker): &Process) -> bool {
    cluster.log_of(&format!("worker-{number}")).contains(&format!("Worker {} ", worker.id()))
}

/// The targets that the present process of a worker has begun and not ended.
fn targets_at_work(log: &str) -> HashSet<&str> {
    let mut at_work = HashSet::new();
    for (target, what) in
        log.rsplit("Worker ").next().unwrap().lines().filter_map(|line| line.split_once(": "))
    {
        if what.ends_with("begins") {
            at_work.insert(target);
        } else {
            at_work.remove(target);
        }
    }
    at_work
}

/// Stops a busy worker until another has taken over one of its targets. No answer comes before the
/// stop, since a request that was about to leave at that instant would still leave later.
fn sleep_until_given_up(cluster: &Cluster, watch: &Watch, workers: &[Process; 3]) {
    let log = |number: usize| cluster.log_of(&format!("worker-{number}"));
    let busy = || {
        (0..3).find(|number| targets_at_work(&log(*number)).iter().any(|it| it.contains("target ")))
    };
    watch.holds_answers.store(true, SeqCst);
    sleep(Duration::from_secs(2));
    wait_until(|| busy().is_some());
    let sleeper = busy().unwrap();
    send(&workers[sleeper], Signal::STOP);
    let own = log(sleeper);
    let attempts = || -> usize {
        let logs = String::from_iter((0..3).map(log));
        targets_at_work(&own)
            .iter()
            .map(|target| logs.matches(&format!("{target}: attempt")).count())
            .sum()
    };
    let before = attempts();
    watch.holds_answers.store(false, SeqCst);
    wait_a_while(|| attempts() > before);
    sleep(Duration::from_secs(1));
    send(&workers[sleeper], Signal::CONT);
}
