//! The council's deadlines, on a paused clock.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::{Instant, sleep};
use zuno_schema::event::{FailureKind, Record, RunFinished, Status, Target};
use zuno_schema::plan::{Plan, Route, Sealed};

use crate::launch::start_with;
use crate::provider::Backend;
use crate::state::RunState;
use crate::{Environment, Flags, Host, Machine, Start, Store};
use zuno_providers::{Fault, Reply};

const PLAN: &str = include_str!("../../../testdata/formats/1/runs/fixture/plan.json");
const VALID: &str =
    r#"{"verdict":"v","confidence":1,"evidence":[],"risks":[],"recommendation":"r"}"#;
const NEVER: u64 = 10_000;

/// After so many seconds, this text; no text is a failure.
type Turn = (u64, Option<&'static str>);

/// The turns of each speaker, who is known by words of its prompt, and the requests so far.
#[derive(Default)]
struct Script {
    turns: RefCell<Vec<(&'static str, VecDeque<Turn>)>>,
    heard: RefCell<Vec<String>>,
}

impl Backend for Rc<Script> {
    fn send<'a>(
        &'a self,
        _: &'a Route,
        body: bytes::Bytes,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        let body = String::from_utf8(body.to_vec()).unwrap();
        let mut turns = self.turns.borrow_mut();
        let (_, own) = turns.iter_mut().find(|(speaker, _)| body.contains(speaker)).unwrap();
        let (seconds, text) = own.pop_front().expect("a request that the script does not allow");
        self.heard.borrow_mut().push(body);
        let reply = text.map(Reply::text);
        sleep(Duration::from_secs(seconds))
            .map(|()| reply.ok_or_else(|| Fault::permanent(FailureKind::Provider, "down")))
            .boxed_local()
    }
}

struct Nobody;

impl Host for Nobody {
    fn observe(&self, _: &Record, _: &RunState) {}

    fn ask(&self, _: String) -> Option<LocalBoxFuture<'_, bool>> {
        None
    }
}

struct Sat {
    finished: RunFinished,
    seconds: u64,
    heard: Vec<String>,
}

impl Sat {
    fn seats(&self) -> Vec<Status> {
        self.finished
            .council
            .as_ref()
            .unwrap()
            .seats
            .iter()
            .map(|seat| seat.outcome.status)
            .collect()
    }

    fn failure(&self) -> Option<FailureKind> {
        self.finished.outcome.error.as_ref().map(|error| error.kind)
    }
}

async fn sit(slots: u64, turns: [&[Turn]; 4]) -> Sat {
    let speakers =
        ["You are the explorer", "You are the librarian", "You are the oracle", "You chair"];
    let script = Rc::new(Script::default());
    script.turns.replace(
        speakers.into_iter().zip(turns.map(|own| own.iter().copied().collect())).collect(),
    );
    let mut plan = Plan::clone(&Sealed::open(PLAN).unwrap());
    plan.limits.delegations = slots.try_into().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let start = Start {
        plan: Sealed::new(plan),
        workspace: folder.path().to_owned(),
        agent: None,
        target: Target::Council("balanced-review".into()),
        prompt: Some("question".to_owned()),
        files: Vec::new(),
        skills: Vec::new(),
        reuse: None,
        dry_run: false,
        flags: Flags::default(),
    };
    let machine = Machine {
        environment: Environment::default(),
        store: Store::new(folder.path()),
        host: Rc::new(Nobody),
        interrupt: Default::default(),
    };
    let began = Instant::now();
    let state = start_with(start, machine, |setup| setup.backend = Some(Box::new(script.clone())))
        .await
        .unwrap();
    Sat {
        finished: state.finished.unwrap(),
        seconds: began.elapsed().as_secs(),
        heard: script.heard.take(),
    }
}

const OK: &[Turn] = &[(10, Some(VALID))];
const ANSWER: &[Turn] = &[(5, Some("answer"))];

#[tokio::test(start_paused = true)]
async fn all_valid() {
    let sat = sit(8, [OK, OK, OK, ANSWER]).await;
    assert_eq!((sat.failure(), sat.seats(), sat.seconds), (None, vec![Status::Completed; 3], 15));
    assert!(sat.heard[0].contains("You have 540 seconds left. The hard deadline is 2"));
}

#[tokio::test(start_paused = true)]
async fn one_times_out_and_keeps_its_progress() {
    let sat = sit(8, [OK, &[(100, Some("not a report")), (NEVER, None)], OK, ANSWER]).await;
    assert_eq!((sat.failure(), sat.seconds), (None, 545));
    let late = &sat.finished.council.as_ref().unwrap().seats[1];
    assert_eq!(late.outcome.error.as_ref().unwrap().kind, FailureKind::Timeout);
    assert_eq!((late.session_id.as_deref(), late.progress.turns), (Some("s2"), 1));
    assert!(sat.finished.outcome.text().contains("librarian: no report"));
}

#[tokio::test(start_paused = true)]
async fn two_fail_and_neither_is_retried_nor_synthesized() {
    let sat = sit(8, [&[(1, None)], OK, &[(1, None)], &[]]).await;
    assert_eq!(sat.seats(), [Status::Failed, Status::Completed, Status::Failed]);
    assert_eq!((sat.failure(), sat.heard.len()), (Some(FailureKind::Quorum), 3));
}

#[tokio::test(start_paused = true)]
async fn an_invalid_report_gets_one_more_attempt_in_the_same_time() {
    let sat = sit(
        8,
        [&[(100, Some("{}")), (1, Some(VALID))], &[(1, Some("no")), (1, Some("no"))], OK, ANSWER],
    )
    .await;
    assert_eq!(
        (sat.failure(), sat.seats()),
        (None, vec![Status::Completed, Status::Failed, Status::Completed])
    );
    assert!(
        sat.heard[4].contains("missing field `verdict`")
            && sat.heard[4].contains("You have 440 seconds left")
    );
}

#[tokio::test(start_paused = true)]
async fn the_synthesis_times_out() {
    let sat = sit(8, [OK, OK, OK, &[(NEVER, None)]]).await;
    assert_eq!((sat.failure(), sat.seconds), (Some(FailureKind::Timeout), 70));
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_slot_spends_the_seats_time() {
    let sat = sit(1, [&[(300, Some(VALID))], &[(300, Some(VALID))], OK, &[]]).await;
    assert_eq!((sat.failure(), sat.seconds, sat.heard.len()), (Some(FailureKind::Quorum), 540, 2));
    assert!(sat.heard[1].contains("You have 240 seconds left"));
}
