//! A run driven through its handle, as a front end would.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zuno_executor::{
    Answer as Reply, Ask, Engine, Environment, Handle, InputError, Refusal, Start, StartOptions,
    Update,
};
use zuno_schema::SessionId;
use zuno_schema::event::{Advice, Event, Limit, Target};
use zuno_schema::plan::{Plan, Sealed};

use crate::support::*;

#[allow(dead_code, reason = "its `main` is not called here")]
#[path = "../../examples/steer.rs"]
mod example;

fn id(name: &str) -> SessionId {
    name.into()
}

async fn next_ask(handle: &Handle) -> Box<Ask> {
    next_update(handle, |update| if let Update::Ask(ask) = update { Some(ask) } else { None }).await
}

/// Holds back a provider's answer until the only run in `runs` has been sent something.
fn wait_for_queued_input(runs: &Path) {
    let journal = runs.read_dir().unwrap().next().unwrap().unwrap().path().join("journal.jsonl");
    wait_until(|| std::fs::read_to_string(&journal).unwrap().contains("input_queued"));
}

/// The primary agent delegates once, and its child gives `answer`.
fn delegating(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Provider {
    Provider::new(move |request| match (request.is_child(), request.turn()) {
        (true, _) => answer(request),
        (false, 0) => Answer::call("task", task("explorer", json!({}))),
        (false, _) => Answer::text(&request.results().concat()),
    })
}

#[tokio::test]
async fn the_example_steers_a_running_child() {
    let project = Project::empty();
    let runs = project.path(".zuno/state/runs");
    let provider = delegating(move |request| {
        wait_for_queued_input(&runs);
        Answer::text(if request.has("SKIP-THE-TESTS") { "without tests" } else { "with tests" })
    });
    project.configure(&provider.url, json!({}));

    let answer = example::run(project.path(""), "look around", "SKIP-THE-TESTS").await.unwrap();
    assert_eq!(answer, "task_id: s1\n\nwithout tests");
    let requests = provider.requests();
    let steered = Vec::from_iter(
        requests.iter().map(|request| (request.is_child(), request.has("SKIP-THE-TESTS"))),
    );
    assert_eq!(steered, [(false, false), (true, false), (true, true), (false, false)]);
}

#[tokio::test]
async fn what_was_acknowledged_is_read_after_the_process_has_gone() {
    let provider =
        Provider::playing([Answer::silence(), Answer::text("first"), Answer::text("second")]);
    let project = Project::on(&provider, json!({}));
    let handle = project.engine().start(project.start());
    wait_until(|| provider.count() == 1);
    handle.prompt(None, "LATER").await.unwrap();
    handle.steer(&id("main"), "NOW").await.unwrap();
    assert_has(&project.journal(), &["LATER", "NOW"]);
    drop(handle);
    wait_until(|| !project.store().is_live(&project.store().list().unwrap()[0]));

    assert_eq!(project.zuno("resume last").exits(0).stdout, "first\nsecond\n");
    let told = Vec::from_iter(
        provider.requests().iter().map(|request| (request.has("NOW"), request.has("LATER"))),
    );
    assert_eq!(told, [(false, false), (true, false), (true, true)]);
}

#[tokio::test]
async fn a_run_that_is_kept_open_takes_prompts_and_survives_a_cancel() {
    let provider =
        Provider::playing([Answer::text("one"), Answer::silence(), Answer::text("three")]);
    let project = Project::on(&provider, json!({}));
    let handle = project.engine().keep_open(true).start(project.start());
    assert_eq!(next_ending(&handle).await, "completed one");
    assert!(matches!(handle.steer(&id("main"), "late").await, Err(InputError::NotAtWork(_))));
    assert!(matches!(
        handle.prompt(Some(&id("s9")), "who").await,
        Err(InputError::Refused(Refusal::Unknown { .. }))
    ));
    assert!(matches!(handle.prompt(None, " ").await, Err(InputError::Refused(_))));

    handle.prompt(None, "TWO").await.unwrap();
    wait_until(|| provider.count() == 2);
    handle.cancel();
    assert_eq!(next_ending(&handle).await, "cancelled ");
    handle.prompt(None, "THREE").await.unwrap();
    assert_eq!(handle.finish().await.unwrap().outcome.unwrap().text(), "three");
    assert!(["one", "TWO", "THREE"].iter().all(|text| provider.last().has(text)));
}

#[tokio::test]
async fn one_child_can_be_cancelled_and_its_parent_is_told() {
    let provider = delegating(|_| Answer::silence());
    let project = Project::on(&provider, json!({}));
    let handle = project.engine().start(project.start());
    next_request_of(&handle, "s1").await;
    handle.cancel_session(&id("s1")).await.unwrap();
    assert_has(
        &next_ending(&handle).await,
        &["completed Status: cancelled (a person cancelled it)"],
    );
    assert!(matches!(handle.prompt(None, "more").await, Err(InputError::Ended)));
}

#[tokio::test]
async fn a_completed_child_takes_a_prompt_while_the_run_goes_on() {
    let provider = Provider::new(|request| match request.node().as_str() {
        "b" => Answer::silence(),
        _ => Answer::text(if request.has("WHY") { "because" } else { "out-a" }),
    });
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    let start = Start { target: Target::Workflow("w".into()), ..project.start() };
    let handle = project.engine().start(start);
    next_request_of(&handle, "s2").await;
    handle.prompt(Some(&id("a")), "WHY").await.unwrap();
    let reply =
        next_record(&handle, |record| matches!(record.event, Event::SessionFinished(_))).await;
    assert_has(&json!(*reply).to_string(), &["\"session\":\"s1\"", "because"]);

    handle.cancel();
    let nodes = handle.finish().await.unwrap().finished.unwrap().nodes.unwrap();
    assert_eq!(nodes[0].outcome.text(), "out-a");
}

#[tokio::test]
async fn steering_wakes_a_parent_that_waits_for_its_job() {
    let provider = Provider::new(|request| match request.turn() {
        _ if request.is_child() => Answer::silence(),
        0 => Answer::call("task", task("explorer", json!({ "background": true }))),
        2 => Answer::call("job_cancel", json!({ "jobID": "j1" })),
        _ => Answer::text("waiting"),
    });
    let project = Project::on(&provider, json!({}));
    let handle = project.engine().start(project.start());
    next_record(
        &handle,
        |record| matches!(&record.event, Event::Response { turn, .. } if turn.text == "waiting"),
    )
    .await;
    handle.steer(&id("main"), "STOP-IT").await.unwrap();
    assert_eq!(next_ending(&handle).await, "completed waiting");
    assert!(provider.last().has("STOP-IT") && provider.last().has("Job j1 is cancelled"));
}

#[tokio::test]
async fn an_ask_is_structured_and_can_be_granted_refused_or_withdrawn() {
    let write =
        |content: &str| Answer::call("write", json!({ "filePath": "a.txt", "content": content }));
    let provider = Provider::playing([write("one\n"), write("two\n"), write("three\n")]);
    let project = Project::on(
        &provider,
        json!({ "permission": { "rules": { "edit": { "*.txt": "ask" } } } }),
    );
    let handle = project.engine().attended(true).start(project.start());

    let ask = next_ask(&handle).await;
    let (call, rule) = (ask.call.as_ref().unwrap(), ask.rule.as_ref().unwrap());
    assert_eq!((call.session.as_str(), call.number, call.id.as_str()), ("main", 0, "c0"));
    assert_eq!(
        (ask.tool.as_str(), ask.resource.as_str(), rule.pattern.as_str()),
        ("write", "a.txt", "*.txt")
    );
    handle.answer(ask.id, Reply::Allow).await.unwrap();
    assert_has(&project.journal(), &["ask_answered"]);
    assert!(matches!(handle.answer(ask.id, Reply::Allow).await, Err(InputError::AskClosed)));

    let ask = next_ask(&handle).await;
    assert_has(ask.diff.as_ref().unwrap(), &["-one\n+two\n"]);
    handle.answer(ask.id, Reply::Deny(Some("keep it".to_owned()))).await.unwrap();

    let ask = next_ask(&handle).await;
    assert_has(&provider.last().results()[1], &["which was refused: keep it"]);
    handle.cancel();
    let withdrawn =
        next_update(
            &handle,
            |update| if let Update::AskWithdrawn(id) = update { Some(id) } else { None },
        );
    assert_eq!(withdrawn.await, ask.id);
    assert_eq!(
        (next_ending(&handle).await.as_str(), project.read("a.txt").as_str()),
        ("cancelled ", "one\n")
    );
}

#[tokio::test]
async fn the_plan_changes_between_turns_and_a_resume_keeps_to_the_new_one() {
    let provider = Provider::playing([Answer::text("one"), Answer::text("two"), Answer::silence()]);
    let project = Project::on(&provider, json!({}));
    let handle = project.engine().keep_open(true).start(project.start());
    next_ending(&handle).await;

    project
        .configure(&provider.url, json!({ "model": "p/small", "budget": { "maxTokens": 5000 } }));
    let refused = handle.change_plan(project.sealed_plan(), Some("explorer".into())).await;
    assert!(matches!(refused, Err(InputError::Refused(Refusal::NotPrimary(_)))));
    handle.change_plan(project.sealed_plan(), Some("plan".into())).await.unwrap();
    handle.prompt(None, "again").await.unwrap();
    assert_eq!(next_ending(&handle).await, "completed two");
    handle.prompt(None, "hang").await.unwrap();
    wait_until(|| provider.count() == 3);
    assert!(matches!(handle.change_plan(project.sealed_plan(), None).await, Err(InputError::Busy)));
    handle.cancel();
    handle.finish().await.unwrap();

    let resumed = project.zuno("resume last --format json").exits(0);
    assert_eq!(resumed.records()[0]["settings"]["budget"]["max_tokens"], 5000);
    let used = Vec::from_iter(
        provider
            .requests()
            .iter()
            .map(|request| (request.model().to_owned(), request.tools().contains(&"edit"))),
    );
    assert_eq!(
        json!(used),
        json!([["big", true], ["small", false], ["small", false], ["small", false]])
    );
    assert!(provider.last().has("one"));
}

#[tokio::test]
async fn only_a_verified_plan_can_be_started() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    let mut start = project.start();
    let mut plan = Plan::clone(&start.plan);
    plan.models.clear();
    start.plan = Sealed::new(plan);
    let handle = project.engine().start(start);
    assert!(handle.next().await.is_none());
    assert!(matches!(handle.finish().await, Err(Refusal::BrokenInvariant(_))));
    assert_eq!((provider.count(), project.run_folder()), (0, None));
}

#[tokio::test]
async fn the_librarys_failures_keep_fact_and_advice_apart_and_name_no_flag() {
    let provider = Provider::new(|_| Answer::call("read", json!({ "filePath": ".env" })));
    let project = Project::on(&provider, json!({ "budget": { "maxTokens": 10 } }));
    let finished =
        project.engine().start(project.start()).finish().await.unwrap().finished.unwrap();
    let failure = finished.outcome.error.unwrap();
    assert_eq!(failure.message, "the token budget is spent: 110 of 10");
    assert_eq!(failure.advice, Some(Advice::RaiseLimit { limit: Limit::Tokens }));
    assert_eq!(finished.denials[0].advice, Some(Advice::GrantAsks));
    assert!(!project.journal().contains("--"));
    project.zuno("runs show last").says(&["nobody to ask (`--yes` grants it)"]);
}

#[tokio::test]
async fn an_ask_shows_no_credential_and_does_not_outlast_the_handle() {
    let provider = Provider::new(|request| match request.turn() {
        0 | 1 => Answer::call(
            "edit",
            json!({ "filePath": "a.txt", "oldString": "old", "newString": "new" }),
        ),
        _ => Answer::text("done"),
    });
    let config = json!({ "permission": { "rules": { "edit": "ask" } }, "provider": { "p": { "env": ["KEY"] } } });
    let project = Project::on(&provider, config);
    project.write("a.txt", "token=sk-CANARY-0451-abcdef\nold\n");
    let environment = Environment::default()
        .with([("KEY".to_owned(), "sk-CANARY-0451-abcdef".to_owned())].into());
    let handle = Engine::new(environment, project.store()).attended(true).start(project.start());
    assert_has(
        &next_ask(&handle).await.diff.unwrap(),
        &[" token=[credential withheld by zuno]\n-old"],
    );
    assert_eq!(handle.finish().await.unwrap().denials.len(), 2);
}

#[tokio::test]
async fn steering_reaches_a_request_that_waits_to_be_retried() {
    let project = Project::empty();
    let runs = project.path("../home/.local/state/zuno/runs");
    let provider = Provider::new(move |request| {
        wait_for_queued_input(&runs);
        if request.number == 0 { Answer::error(503, "busy", "later") } else { Answer::text("done") }
    });
    project.configure(&provider.url, json!({}));
    let handle = project.engine().start(project.start());
    next_request_of(&handle, "main").await;
    handle.steer(&id("main"), "NOW").await.unwrap();
    assert_eq!(next_ending(&handle).await, "completed done");
    assert_eq!(
        Vec::from_iter(provider.requests().iter().map(|request| request.has("NOW"))),
        [false, true]
    );
}

#[tokio::test]
async fn a_person_who_cancels_a_command_can_go_on_without_it() {
    let provider = Provider::new(|request| match (request.is_child(), request.turn()) {
        (false, 0) => Answer::call("task", task("general", json!({}))),
        (true, 0) | (false, 1) => {
            Answer::call("shell", json!({ "command": "echo ran >> log; sleep 600" }))
        }
        _ => Answer::text("done"),
    });
    let project =
        Project::on(&provider, json!({ "sandbox": { "onUnavailable": "run-unconfined" } }));
    let environment =
        Environment::default().with([("PATH".to_owned(), std::env::var("PATH").unwrap())].into());
    let handle = Engine::new(environment, project.store()).keep_open(true).start(project.start());
    wait_until(|| project.read("log") == "ran\n");
    handle.cancel_session(&id("s1")).await.unwrap();
    wait_until(|| project.read("log") == "ran\nran\n");
    // The prompt is sent while the run is still winding down.
    handle.cancel();
    handle.prompt(None, "something else").await.unwrap();

    assert_eq!(handle.finish().await.unwrap().outcome.unwrap().text(), "done");
    assert_each_has(
        &provider.last().results(),
        &["a person cancelled it; the call `shell", "whether it took effect is unknown"],
    );
    assert_eq!(project.read("log"), "ran\nran\n");
}

#[tokio::test]
async fn a_childs_prompt_outlasts_a_stop_and_never_hides_the_runs_failure() {
    let is_resumed = Arc::new(AtomicBool::new(false));
    let resumed = is_resumed.clone();
    let provider = Provider::new(move |request| match (request.node().as_str(), request.turn()) {
        ("a", 0) => Answer::text("out-a"),
        _ if !resumed.load(SeqCst) => Answer::silence(),
        ("b", _) if !request.has("LATER") => Answer::error(400, "bad", "no"),
        _ => Answer::text("because"),
    });
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    let handle =
        project.engine().start(Start { target: Target::Workflow("w".into()), ..project.start() });
    next_request_of(&handle, "s2").await;
    handle.prompt(Some(&id("a")), "WHY").await.unwrap();
    handle.prompt(Some(&id("b")), "LATER").await.unwrap();
    wait_until(|| provider.count() == 3);
    handle.cancel();
    handle.finish().await.unwrap();

    is_resumed.store(true, SeqCst);
    assert_eq!(
        project.zuno("resume last --format json").exits(1).nodes(),
        ["a completed", "b failed"]
    );
    project.zuno("runs show last --session a").says(&["WHY", "because"]);
}

#[tokio::test]
async fn an_earlier_plans_credential_stays_hidden_after_a_change_and_a_resume() {
    let provider = Provider::new(|request| match request.turn() {
        1 => Answer::call("shell", json!({ "command": "echo \"[$FIRST]\"; cat notes" })),
        _ => Answer::text("done"),
    });
    let project = Project::on(&provider, json!({ "provider": { "p": { "env": ["FIRST"] } } }));
    let environment = Environment::default()
        .with([("FIRST".to_owned(), "sk-CANARY-0451-abcdef".to_owned())].into());
    let handle = Engine::new(environment, project.store()).keep_open(true).start(project.start());
    next_ending(&handle).await;
    project.configure(&provider.url, json!({}));
    handle.change_plan(project.sealed_plan(), None).await.unwrap();
    handle.finish().await.unwrap();

    project.write("notes", "sk-CANARY-0451-abcdef");
    project
        .with_env("FIRST", "sk-CANARY-0451-abcdef")
        .zuno(&format!("resume last more {ANY_KERNEL}"))
        .exits(0);
    assert_has(&provider.last().results()[0], &["[]\n[credential withheld by zuno]"]);
}

/// This program has no helper, so its commands are started directly.
#[tokio::test]
async fn a_front_end_gives_a_workflow_its_inputs_and_decides_its_approval() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::offline_workflow(
        "
inputs: { words: { type: string } }
nodes:
  - { id: ok, approval: Go?, with: { words: inputs.words } }
  - id: echo
    run: [/bin/sh, -c, 'read -r line; echo noise >&2; echo \"$line $C\"']
    with: { C: nodes.ok.output.comment }
    stdin: inputs.words
    output: lines",
    );
    let mut options = StartOptions::default();
    options.inputs.insert("words".to_owned(), "some words".into());
    let start = Start { target: Target::Workflow("w".into()), ..project.start() };
    let handle = project.engine().attended(true).start_with(start, options);
    let ask = next_ask(&handle).await;
    assert_eq!(ask.approval.as_ref().unwrap().detail.with["words"], "some words");
    handle.answer(ask.id, Reply::AllowWithComment("approved".to_owned())).await.unwrap();
    assert_eq!(next_ending(&handle).await, r#"completed ["some words approved"]"#);
}
