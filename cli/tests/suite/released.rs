//! What earlier releases wrote, and programs written against them, keep working.

use std::fs;

use crate::support::*;

#[rustfmt::skip]
#[allow(unreachable_pub)]
#[path = "../../../testdata/formats/1/embed.rs"]
mod embed;

/// The runs of `testdata/formats/1`, moved to a scratch workspace. Each is of a workflow whose node
/// `b` follows `a` and runs one command.
fn format_1(provider: &Provider) -> Project {
    let project = Project::copy_of(&repository().join("testdata/formats/1"));
    for run in ["finished", "killed", "uncertain"] {
        let journal = format!("runs/{run}/journal.jsonl");
        project.write(
            &journal,
            project.read(&journal).replace("\"/project\"", &json!(project.path("")).to_string()),
        );
    }
    project.with_env("ZUNO_STATE_DIR", ".").with_env("MODEL_URL", &provider.url)
}

#[test]
fn a_run_of_format_1_is_shown_whole() {
    let project = format_1(&Provider::echoing());
    project
        .zuno("exec runs/fixture/plan.json go --workflow w --dry-run")
        .exits(0)
        .says(&["request 2"]);
    let shown = project.zuno("runs show fixture --format json").exits(0).stdout;
    expect_file![repository().join("testdata/formats/1/shown.json")].assert_eq(&shown);
    project.zuno("runs show fixture --session main").exits(0).says(&["[call workflow #2]"]);
    let runs = project.zuno("runs list --format json").exits(0).json()["runs"].take();
    let statuses = Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["status"].clone()));
    assert_eq!(statuses, ["interrupted", "interrupted", "completed", "completed"]);
}

#[test]
fn a_finished_run_of_format_1_is_kept_continued_and_reused() {
    let provider = Provider::new(|_| Answer::text("more"));
    let project = format_1(&provider);
    assert_eq!(project.zuno("resume finished").exits(0).stdout, "out-b\n");
    let reusing = "exec runs/finished/plan.json go --workflow w --reuse finished";
    project.zuno(reusing).exits(0).says(&["Reused from run finished: a, b."]);
    assert_eq!(provider.count(), 0);
    assert_eq!(project.zuno("resume finished again --session b").exits(0).stdout, "more\n");
    assert!(provider.last().has("out-b") && provider.last().has("again"));
}

#[test]
fn a_killed_run_of_format_1_sends_the_very_request_that_was_lost() {
    let provider = Provider::echoing();
    let project = format_1(&provider);
    let (plan, journal) =
        (project.read("runs/killed/plan.json"), project.read("runs/killed/journal.jsonl"));
    let ran = project.zuno("resume killed --format json").exits(0);
    assert_eq!(ran.nodes(), ["a completed", "b completed"]);
    assert_eq!(ran.records()[0]["format"], 2);

    let lost: Value = serde_json::from_str(&project.read("last-request-of-killed.json")).unwrap();
    assert_eq!(Vec::from_iter(provider.requests().into_iter().map(|request| request.body)), [lost]);
    assert_eq!(project.read("log"), "");
    assert_eq!(project.read("runs/killed/plan.json"), plan);
    assert!(project.read("runs/killed/journal.jsonl").starts_with(&journal));
    project.zuno("runs show killed").exits(0).says(&["completed"]);
}

#[test]
fn an_uncertain_run_of_format_1_waits_for_a_decision() {
    for (decision, log) in [("--retry b", "ran\n"), ("--skip b", "")] {
        let provider = Provider::echoing();
        let project = format_1(&provider);
        project.write("again", "");
        project.zuno("resume uncertain").exits(1).says(&["--retry b"]);
        assert_eq!((provider.count(), project.read("log").as_str()), (0, ""));
        assert_eq!(
            project.zuno(&format!("resume uncertain {decision}")).exits(0).stdout,
            "out-b\n"
        );
        assert_eq!((provider.count(), project.read("log").as_str()), (1, log));
    }
}

#[tokio::test]
async fn a_program_written_against_the_first_release_compiles_and_runs() {
    let provider = Provider::echoing();
    let nodes = json!([{ "id": "a", "agent": "explorer" }]);
    let project =
        Project::on(&provider, json!({ "workflows": { "release-check": { "nodes": nodes } } }));
    fs::write(project.path("plan.json"), embed::plan(project.path("")).unwrap().to_text()).unwrap();
    let plan = embed::load(&project.path("plan.json")).unwrap();
    assert!(
        embed::run_then_resume(plan, project.path(""), &project.path("../state")).await.unwrap()
    );
    assert_eq!(provider.nodes(), ["a"]);
}

#[tokio::test]
#[expect(deprecated, reason = "the field was released")]
async fn the_first_releases_callbacks_get_owned_outputs_histories_and_questions() {
    use std::cell::RefCell;
    use std::rc::Rc;

    use futures_util::future::LocalBoxFuture;
    use zuno_executor::state::RunState;
    use zuno_executor::{Host, Machine};
    use zuno_schema::event::Record;

    #[derive(Default)]
    struct Agreeable {
        seen: RefCell<Vec<(u64, u64)>>,
        asked: RefCell<Vec<String>>,
    }
    impl Host for Agreeable {
        fn observe(&self, record: &Record, state: &RunState) {
            self.seen.borrow_mut().push((record.seq, state.last_seq));
        }

        fn ask(&self, question: String) -> Option<LocalBoxFuture<'_, bool>> {
            self.asked.borrow_mut().push(question);
            Some(Box::pin(async { true }))
        }
    }

    let provider = Provider::playing([Answer::call("glob", json!({ "pattern": "*.json" }))]);
    let project = Project::on(&provider, json!({ "permission": { "rules": { "glob": "ask" } } }));
    let host = Rc::new(Agreeable::default());
    let machine = Machine {
        environment: Default::default(),
        store: project.store(),
        host: host.clone(),
        interrupt: Default::default(),
    };
    let state = zuno_executor::start(project.start(), machine).await.unwrap();

    assert_has(&provider.last().results()[0], &["zuno.json"]);
    assert_has(&host.asked.borrow().concat(), &["to call `glob *.json`?"]);
    assert_eq!(*host.seen.borrow(), Vec::from_iter((1..=state.last_seq).map(|seq| (seq, seq))));
    for state in [project.store().state(&state.started.run).unwrap(), state] {
        assert_eq!(state.sessions["main"].history.len(), 4);
        assert_eq!(state.finished.unwrap().outcome.output, "done");
    }
}
