//! A run on another backend, clock, command runner, admission and journal store.

use std::any::Any;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use zuno_executor::admission::{Admission, Demand, Limits, Permit};
use zuno_executor::backend::{Backend, DeltaSink, Fault, Reply, Request};
use zuno_executor::clock::Clock;
use zuno_executor::journal::{Journal, JournalStore};
use zuno_executor::runner::{Command, CommandRunner, Exit};
use zuno_executor::{Engine, Environment, Handle, Refusal, Store};
use zuno_schema::event::{Event, Failure, FailureKind, RunFinished, Status, Target, ToolCall};
use zuno_schema::{ProviderId, RunId};
use zuno_tools::sandbox::Unavailable;

use crate::support::{
    Answer, Project, Provider, assert_has, json, merged, next_ending, next_record, task, wait_until,
};

const REPORT: &str =
    r#"{"verdict":"v","confidence":1,"evidence":[],"risks":[],"recommendation":"r"}"#;

/// Its time passes only when a test says so.
struct ManualClock {
    start: Instant,
    passed: watch::Sender<Duration>,
}

impl Clock for ManualClock {
    fn now(&self) -> Instant {
        self.start + *self.passed.borrow()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + *self.passed.borrow()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        let due = self.passed.borrow().saturating_add(duration);
        Box::pin(
            async move { drop(self.passed.subscribe().wait_for(|passed| *passed >= due).await) },
        )
    }
}

/// A request that waits for the test. Dropping it fails the request.
struct Pending {
    agent: String,
    body: String,
    reply: oneshot::Sender<Reply>,
}

impl Pending {
    fn say(self, text: &str) {
        self.reply.send(Reply::text(text)).unwrap();
    }

    fn delegate(self, agents: &[&str]) {
        let call = |agent: &&str| ToolCall {
            id: "c".to_owned(),
            name: "task".to_owned(),
            arguments: task(agent, json!({})).to_string(),
        };
        self.reply.send(Reply::calls(agents.iter().map(call).collect())).unwrap();
    }
}

struct ManualBackend(mpsc::UnboundedSender<Pending>);

impl Backend for ManualBackend {
    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        let (reply, replied) = oneshot::channel();
        let body = String::from_utf8(request.body.to_vec()).unwrap();
        let _ = self.0.send(Pending { agent: request.agent.to_string(), body, reply });
        Box::pin(async {
            replied.await.map_err(|_| Fault::permanent(FailureKind::Provider, "down"))
        })
    }
}

/// A run whose time and answers are in the test's hands.
struct Staged {
    handle: Handle,
    clock: Arc<ManualClock>,
    requests: mpsc::UnboundedReceiver<Pending>,
    _project: Project,
}

impl Staged {
    fn new(config: serde_json::Value, target: Target) -> Self {
        let project = Project::offline(config);
        let clock =
            Arc::new(ManualClock { start: Instant::now(), passed: watch::Sender::default() });
        let (sender, requests) = mpsc::unbounded_channel();
        let engine = project.engine().clock(clock.clone()).backend(Arc::new(ManualBackend(sender)));
        let handle = engine.start(zuno_executor::Start { target, ..project.start() });
        Self { handle, clock, requests, _project: project }
    }

    fn council(slots: u64) -> Self {
        Self::new(
            json!({ "concurrency": { "delegations": slots } }),
            Target::Council("balanced-review".into()),
        )
    }

    fn set_time(&self, seconds: u64) {
        self.clock.passed.send_replace(Duration::from_secs(seconds));
    }

    async fn request_of(&mut self, agent: &str) -> Pending {
        let request = tokio::time::timeout(Duration::from_secs(60), self.requests.recv())
            .await
            .unwrap()
            .unwrap();
        assert_eq!(request.agent, agent);
        request
    }

    async fn seats(&mut self) -> [Pending; 3] {
        [
            self.request_of("explorer").await,
            self.request_of("librarian").await,
            self.request_of("oracle").await,
        ]
    }

    /// How the run ended. No further request may have been made.
    async fn finish(mut self) -> (Option<FailureKind>, RunFinished) {
        let finished = self.handle.finish().await.unwrap().finished.unwrap();
        assert!(self.requests.try_recv().is_err());
        (finished.outcome.error.as_ref().map(|error| error.kind), finished)
    }
}

fn statuses(finished: &RunFinished) -> Vec<Status> {
    finished.council.as_ref().unwrap().seats.iter().map(|seat| seat.outcome.status).collect()
}

#[tokio::test]
async fn a_seat_that_runs_out_of_time_keeps_its_progress_and_the_others_stand() {
    let mut run = Staged::council(8);
    let [first, second, third] = run.seats().await;
    assert_has(
        &first.body,
        &["You have 540 seconds left. The hard deadline is 1970-01-01T00:09:00Z"],
    );
    run.set_time(100);
    first.say(REPORT);
    third.say(REPORT);
    second.say("{}");
    let retry = run.request_of("librarian").await;
    assert_has(&retry.body, &["missing field `verdict`", "You have 440 seconds left"]);
    run.set_time(540);
    run.request_of("council-synth").await.say("answer");

    let (failure, finished) = run.finish().await;
    assert_eq!(
        (failure, statuses(&finished)),
        (None, vec![Status::Completed, Status::Failed, Status::Completed])
    );
    let late = &finished.council.as_ref().unwrap().seats[1];
    assert_eq!(late.outcome.error.as_ref().unwrap().kind, FailureKind::Timeout);
    assert_eq!((late.session_id.as_deref(), late.execution.progress.turns), (Some("s2"), 1));
    assert_has(&finished.outcome.text(), &["answer", "librarian: no report"]);
}

#[tokio::test]
async fn a_seat_gets_one_more_attempt_at_an_invalid_report_and_none_after_a_failure() {
    let mut run = Staged::council(8);
    let [first, second, third] = run.seats().await;
    drop(first);
    second.say(REPORT);
    third.say("no");
    run.request_of("oracle").await.say("no");
    let (failure, finished) = run.finish().await;
    assert_eq!(
        (failure, statuses(&finished)),
        (Some(FailureKind::Quorum), vec![Status::Failed, Status::Completed, Status::Failed])
    );
}

#[tokio::test]
async fn the_synthesis_has_only_its_own_time() {
    let mut run = Staged::council(8);
    run.seats().await.into_iter().for_each(|seat| seat.say(REPORT));
    let _unanswered = run.request_of("council-synth").await;
    run.set_time(60);
    assert_eq!(run.finish().await.0, Some(FailureKind::Timeout));
}

#[tokio::test]
async fn waiting_for_a_slot_spends_the_seats_time() {
    let mut run = Staged::council(1);
    let first = run.request_of("explorer").await;
    run.set_time(300);
    first.say(REPORT);
    let second = run.request_of("librarian").await;
    assert_has(&second.body, &["You have 240 seconds left"]);
    run.set_time(540);
    assert_eq!(run.finish().await.0, Some(FailureKind::Quorum));
}

/// Node `a` has 10 seconds. It and node `b` can delegate.
fn timed_node(more: serde_json::Value) -> Staged {
    let nodes = json!([{ "id": "a", "agent": "lead", "timeoutMs": 10_000 }, { "id": "b", "agent": "lead" }]);
    let config = json!({
        "subagent_depth": 2,
        "agents": { "lead": { "delegates": ["explorer", "oracle"] } },
        "workflows": { "w": { "nodes": nodes } },
    });
    Staged::new(merged(config, more), Target::Workflow("w".into()))
}

#[tokio::test]
async fn a_childs_work_is_its_nodes_time_and_its_wait_for_a_provider_is_not() {
    for (child_seconds, failure) in [(9, None), (10, Some(FailureKind::Timeout))] {
        let mut run = timed_node(json!({ "provider": { "p": { "concurrency": 1 } } }));
        next_record(&run.handle, |record| record.session.as_deref() == Some("s2")).await;
        run.request_of("lead").await.delegate(&["explorer"]);
        let sibling = run.request_of("lead").await;
        run.set_time(1000);
        sibling.say("b");
        let child = run.request_of("explorer").await;
        run.set_time(1000 + child_seconds);
        if failure.is_none() {
            child.say("found");
            run.request_of("lead").await.say("a");
        }
        assert_eq!(run.finish().await.0, failure);
    }
}

#[tokio::test]
async fn a_childs_wait_for_a_slot_is_not_its_nodes_time() {
    let mut run = timed_node(json!({ "concurrency": { "delegations": 2 } }));
    let (timed, sibling) = (run.request_of("lead").await, run.request_of("lead").await);
    sibling.delegate(&["oracle", "oracle"]);
    let first = run.request_of("oracle").await;
    timed.delegate(&["explorer"]);
    let second = run.request_of("oracle").await;
    run.set_time(1000);
    first.say("done");
    run.request_of("explorer").await.say("found");
    run.request_of("lead").await.say("a");
    second.say("done");
    run.request_of("lead").await.say("b");
    assert_eq!(run.finish().await.0, None);
}

struct Recording(Mutex<Vec<String>>);

impl CommandRunner for Recording {
    fn can_confine(&self) -> Result<(), Unavailable> {
        Ok(())
    }

    fn run<'a>(
        &'a self,
        command: Command,
        output: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        self.0.lock().unwrap().push(command.line);
        output(b"scripted");
        Box::pin(async { Ok(Exit::Code(0)) })
    }
}

/// Admits no request that can use more than 1000 tokens.
struct Frugal(Limits);

impl Admission for Frugal {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        self.0.slot()
    }

    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        demand: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        if demand.worst.tokens > 1000 {
            return Box::pin(async {
                Err(FailureKind::Budget.because("the team's budget is spent"))
            });
        }
        self.0.request(provider, demand)
    }

    fn cool_down(&self, provider: &ProviderId, wait: Duration) {
        self.0.cool_down(provider, wait);
    }
}

#[tokio::test]
async fn commands_go_to_the_runner_and_requests_through_the_admission() {
    let provider = Provider::playing([Answer::call("shell", json!({ "command": "touch made" }))]);
    let project = Project::on(&provider, json!({}));
    let frugal = project.engine().admission(|limits| Box::new(Frugal(limits)));
    let outcome = frugal.start(project.start()).finish().await.unwrap().outcome.unwrap();
    assert_eq!(
        (outcome.error.unwrap().message.as_str(), provider.count()),
        ("the team's budget is spent", 0)
    );

    let runner = Arc::new(Recording(Mutex::default()));
    project.engine().runner(runner.clone()).start(project.start()).finish().await.unwrap();
    assert_eq!(*runner.0.lock().unwrap(), ["touch made"]);
    assert_has(&provider.last().results()[0], &["scripted"]);
    assert!(!project.path("made").exists());
}

/// A store whose syncs hang while `is_stuck` holds.
struct SlowDisk<T> {
    inner: T,
    is_stuck: Arc<AtomicBool>,
}

impl JournalStore for SlowDisk<Store> {
    fn create(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        Ok(Box::new(SlowDisk { inner: self.inner.create(run)?, is_stuck: self.is_stuck.clone() }))
    }

    fn take_over(&self, run: &RunId) -> Result<Box<dyn Journal>, Refusal> {
        self.inner.take_over(run)
    }

    fn open(&self, run: &RunId, name: &str) -> io::Result<Box<dyn Read + Send>> {
        self.inner.open(run, name)
    }

    fn location(&self, run: &RunId, name: &str) -> PathBuf {
        self.inner.location(run, name)
    }
}

impl Journal for SlowDisk<Box<dyn Journal>> {
    fn append(&self, lines: &[u8]) -> io::Result<()> {
        self.inner.append(lines)
    }

    fn sync(&self) -> io::Result<()> {
        wait_until(|| !self.is_stuck.load(SeqCst));
        self.inner.sync()
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.inner.truncate(length)
    }

    fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.inner.put(name, content)
    }
}

#[tokio::test]
async fn a_stuck_sync_holds_back_a_side_effect_and_nothing_else() {
    let provider =
        Provider::playing([Answer::call("write", json!({ "filePath": "a.txt", "content": "x" }))]);
    let project = Project::on(&provider, json!({}));
    let is_stuck = Arc::new(AtomicBool::new(true));
    let store = SlowDisk { inner: project.store(), is_stuck: is_stuck.clone() };
    let handle = Engine::new(Environment::default(), store).start(project.start());
    next_record(&handle, |record| matches!(record.event, Event::ToolStarted { .. })).await;
    handle.cancel();
    assert_eq!(next_ending(&handle).await, "cancelled ");
    is_stuck.store(false, SeqCst);
    handle.finish().await.unwrap();

    assert!(!project.path("a.txt").exists());
    project.zuno("resume last").exits(0);
    assert_eq!(provider.last().results(), ["This call was not carried out."]);
}
