//! `zuno batch` on one machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const ONE_AGENT: &str =
    "nodes: [{ id: name, run: cat name }, { id: a, agent: explorer, dependsOn: [name] }]";
const FAILS_IF_BAD: &str = "nodes: [{ id: a, run: test ! -e bad }]";

fn offline(yaml: &str, count: usize) -> Project {
    Project::planned(&Provider::echoing(), json!({}), yaml).with_repositories(count)
}

#[test]
fn thirty_repositories_share_one_limiter_and_each_has_its_own_patch() {
    let provider = upgrader(Duration::from_millis(20));
    let config = served_as(json!({ "concurrency": 2 }), json!({}));
    let project = Project::planned(&provider, config, UPGRADE).with_repositories(30);
    let ran = project.batch("folders", "--jobs 20").exits(0);

    assert_eq!((provider.count(), provider.peak()), (60, 2));
    let finished = ran.batch_finished();
    assert_eq!(finished["status"], "completed");
    assert!((finished["usage"]["cost"].as_f64().unwrap() - 60.0 * REQUEST_COST).abs() < 1e-9);
    for (number, item) in (1..).zip(ran.items()) {
        let name = format!("repo-{number:02}");
        assert_eq!(
            (&item["workspace"], &item["output"]),
            (&json!(name), &json!(format!("on {name}\n")))
        );
        assert_eq!(project.read(&format!("{name}/log")), format!("on {name}\n"));
        assert_has(&project.patch_of(&item), &["b/note", &format!("+on {name}")]);
    }
    let usage = project.zuno("usage --format json").exits(0).json();
    assert_eq!(usage["total"]["requests"], 60, "{usage:#}");
}

#[test]
fn one_budget_holds_for_all_targets_and_a_resume_pays_for_nothing_twice() {
    for (flag, low, high) in [
        ("--max-cost", "0.006", "1"),
        ("--max-tokens", "550", "99999"),
        ("--max-sessions", "5", "12"),
    ] {
        let provider = Provider::echoing();
        let project = Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(12);
        let ran = project.batch("folders", &format!("{flag} {low}")).exits(4).says(&[flag]);
        // Sums of money are not exact, so a sixth request may find the budget not quite spent.
        let paid = provider.count();
        assert!(paid == 5 || (paid, flag) == (6, "--max-cost"), "{flag}: {paid}");
        assert_eq!(ran.batch_finished()["stopped"], "budget");
        assert_eq!(ran.statuses().matches("completed").count(), paid);

        project.resume_batch("").exits(4);
        assert_eq!(provider.count(), paid, "what was spent still counts");
        project.resume_batch(&format!("{flag} {high}")).exits(0);
        assert_eq!((provider.count(), requests_by_repository(&provider).len()), (12, 12));
    }
}

#[test]
fn a_rate_limit_holds_for_all_targets_and_the_time_budget_ends_the_wait() {
    let provider = Provider::echoing();
    let config = served_as(json!({ "requestsPerMinute": 3 }), json!({}));
    let project = Project::planned(&provider, config, "nodes: [{ id: a, agent: explorer }]")
        .with_repositories(6);
    let ran = project.batch("folders", AMPLE_TIMEOUT).exits(4).says(&["The time is up"]);
    assert_eq!((provider.count(), ran.statuses().matches("completed").count()), (3, 3));
}

#[test]
fn the_plans_own_budget_holds_for_each_run_and_fails_only_that_target() {
    let provider = Provider::new(|request| {
        if repository_of(request) == "repo-02" { look() } else { Answer::text("done") }
    });
    let project = Project::planned(&provider, json!({ "budget": { "maxCost": 0.002 } }), ONE_AGENT)
        .with_repositories(3);
    let ran = project.batch("folders", "--max-cost 1 --jobs 1").exits(1);
    let ran = ran.says(&["the plan's limit for each run"]).never_says("zuno resume");
    assert_eq!(ran.statuses(), "completed failed completed");
    assert_eq!(requests_by_repository(&provider)["repo-02"], 2);
}

#[test]
fn a_target_that_fails_or_is_missing_fails_alone() {
    let project = offline(FAILS_IF_BAD, 3);
    project.write("repo-02/bad", "");
    let missing = format!("file://{}", project.path("gone.git").display());
    project.write(
        "list",
        format!("repo-01\nnowhere\nrepo-02\n{missing}\nrepo-03#v9\nrepo-01/name\nrepo-03\n"),
    );
    let ran = project.batch("list", "").exits(1);
    assert_eq!(ran.statuses(), "completed failed failed failed failed failed completed");
    let errors = ran
        .items()
        .into_iter()
        .filter_map(|item| Some(item["error"]["message"].as_str()?.to_owned()));
    assert_each_has(
        &Vec::from_iter(errors),
        &[
            "No such file",
            "exited with code 1",
            "cannot clone",
            "no branch, tag or commit `v9`",
            "Not a directory",
        ],
    );

    project.shell("rm repo-02/bad; mkdir nowhere").exits(0);
    let ran = project.resume_batch("").exits(1);
    assert_eq!(ran.statuses(), "completed completed completed failed failed failed completed");
    assert_eq!(ran.events("target_started").len(), 5);
}

#[test]
fn failures_stop_it_early_and_a_limit_tries_a_few_first() {
    let project = offline(FAILS_IF_BAD, 5);
    project.write("repo-02/bad", "").write("repo-03/bad", "");
    let ran = project.batch("folders", "--jobs 1 --fail-fast").exits(1);
    assert_eq!(ran.statuses(), "completed failed skipped skipped skipped");
    let ran = project.batch("folders", "--jobs 1 --max-failures 2").exits(1);
    assert_eq!(ran.statuses(), "completed failed failed skipped skipped");
    assert_eq!(
        (&ran.batch_finished()["stopped"], &ran.items()[4]["run"]),
        (&json!("failures"), &Value::Null)
    );

    let ran = project.resume_batch("").exits(1);
    assert_eq!(
        ran.statuses(),
        "completed failed failed completed completed",
        "those that failed come last"
    );

    project.shell("rm */bad").exits(0);
    let ran = project.batch("folders", "--limit 2").exits(0).says(&["zuno resume batch-"]);
    assert_eq!(ran.statuses(), "completed completed omitted omitted omitted");
    let ran = project.resume_batch("--limit 1").exits(0);
    assert_eq!(ran.statuses(), "completed completed completed omitted omitted");
    assert_eq!(project.resume_batch("").exits(0).events("target_started").len(), 2);
}

#[test]
fn what_would_refuse_every_target_stops_the_batch_once() {
    let provider = Provider::echoing();
    let config = json!({ "provider": { "p": { "options": { "apiKey": "{env:THE_KEY}" } } } });
    let project = Project::planned(&provider, config, ONE_AGENT).with_repositories(4);
    let ran = project
        .batch("folders", "--jobs 1")
        .exits(3)
        .says(&["error: the run needs variable `THE_KEY`"]);
    assert_eq!(ran.statuses(), "failed skipped skipped skipped");
    let project = project.with_env("THE_KEY", "a-key-of-some-length");
    project.resume_batch("").exits(0);

    project.zuno("batch plan.json --each folders --workflow x").exits(3).says(&["no workflow `x`"]);
    project.zuno("batch plan.json --each folders").exits(2).says(&["no prompt for line 1"]);
    project.batch("folders", "--digest 00").exits(3).says(&["not the plan that was reviewed"]);
    assert_eq!(provider.count(), 4);
}

#[test]
fn a_cost_budget_refuses_a_model_without_a_price() {
    let provider = Provider::echoing();
    let config = json!({ "model": "p/free", "provider": { "p": { "models": { "free": {} } } } });
    let project = Project::planned(&provider, config, ONE_AGENT).with_repositories(2);
    project.batch("folders", "--max-cost 1").exits(3).says(&["no price for `p/free`"]);
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_url_is_cloned_at_a_recorded_commit_and_its_origin_is_left_alone() {
    let project = offline(
        "nodes: [{ id: a, run: echo new >> name; git branch --show-current; cat name }]",
        1,
    );
    let script = "cd repo-01; git tag -a v1 -m v1; git switch -qc next; echo two >> name; git commit -qam two
        git update-ref refs/pull/7/head $(git commit-tree -p HEAD -m pull HEAD^{tree}); git switch -q main
        git clone -q --bare . ../bare.git; git rev-parse main next refs/pull/7/head";
    let commits = project.shell(script).exits(0).stdout;
    let [main, next, pull] = Vec::from_iter(commits.lines())[..] else { panic!("{commits}") };
    let url = project.read("urls").trim().to_owned();
    let object = json!({ "workspace": "repo-01", "ref": &next[..12] });
    project.write(
        "list",
        format!("{url}\n{url}#next\n{url}#v1\n{url}#refs/pull/7/head\n{object}\nbare.git\n"),
    );

    let items = project.batch("list", "").exits(0).items();
    let expected = [
        (main, "main\nrepo-01\nnew\n"),
        (next, "next\nrepo-01\ntwo\nnew\n"),
        (main, "repo-01\nnew\n"),
        (pull, "repo-01\ntwo\nnew\n"),
        (next, "repo-01\ntwo\nnew\n"),
        (main, "main\nrepo-01\nnew\n"),
    ];
    assert_eq!(items.len(), expected.len());
    for (item, (commit, output)) in items.iter().zip(expected) {
        assert_eq!((&item["commit"], &item["output"]), (&json!(commit), &json!(output)));
    }
    project.write("patch", project.patch_of(&items[0]));
    project.shell("cd repo-01; git diff --exit-code; git apply ../patch; grep new name").exits(0);

    project.zuno("runs prune --older-than 0").exits(0);
    let left =
        project.shell("cd ~/.local/state/zuno; find clones batches runs -mindepth 1").exits(0);
    assert_eq!(left.stdout, "");
}

#[test]
fn a_command_in_a_clone_cannot_read_the_batch_or_its_runs() {
    if lacks_sandbox() {
        return;
    }
    let project = offline(
        "nodes: [{ id: a, run: 'cat ../../../batches/*/order.json ../../../runs/*/plan.json; cat name' }]",
        1,
    );
    let output = project.batch("urls", "").exits(0).items()[0]["output"].to_string();
    assert!(output.contains("repo-01") && !output.contains("sha256"), "{output}");
}

#[test]
fn approvals_hold_no_slot_and_are_decided_one_by_one_or_all_at_once() {
    let project = offline(PUBLISH, 6);
    let ran = project
        .batch("folders", "--jobs 1 --limit 5")
        .exits(5)
        .says(&["in 5 targets: Publish it?"]);
    assert_eq!(ran.statuses(), "waiting waiting waiting waiting waiting omitted");
    assert_eq!(ran.items()[0]["approvals"][0]["path"], "ok");
    project.resume_batch("--approve okay").exits(3).says(&["`okay`", "`--approve ok`"]);
    project.resume_batch("--approve ok --target repo-09").exits(3).says(&["no target `repo-09`"]);

    let ran = project.resume_batch("--approve ok --target repo-02").exits(5);
    assert_eq!(ran.statuses(), "waiting completed waiting waiting waiting omitted");
    project.resume_batch("--reject ok --target 3 --comment no").exits(1);
    let run = ran.items()[3]["run"].as_str().unwrap().to_owned();
    project.zuno(&format!("resume {run} --approve ok")).exits(0);

    let ran = project.resume_batch("--approve ok").exits(1);
    assert_eq!(ran.statuses(), "completed completed failed completed completed omitted");
    let logs = project.shell("cat repo-*/log | sort | uniq -c | tr -s ' '").exits(0).stdout;
    assert_eq!(logs, " 5 changed\n 4 published\n");
}

#[test]
fn a_batch_that_is_killed_or_interrupted_goes_on_where_it_stopped() {
    for stop in [Signal::KILL, Signal::INT] {
        let is_stuck = Arc::new(AtomicBool::new(true));
        let flag = is_stuck.clone();
        let provider = Provider::new(move |request| {
            if flag.load(SeqCst) && request.node() == "b" {
                Answer::silence()
            } else {
                Answer::text("done")
            }
        });
        let yaml = "nodes:
          - { id: mark, run: echo once >> log; cat name }
          - { id: a, agent: explorer, dependsOn: [mark] }
          - { id: b, agent: explorer, dependsOn: [a] }";
        let project = Project::planned(&provider, json!({}), yaml).with_repositories(4);
        let batch = project.command(&Project::batch_line("folders", "--jobs 2")).spawn().unwrap();
        wait_until(|| provider.count() == 4);
        project.resume_batch("").exits(3).says(&["another process is working on batch-"]);
        let shown = project.zuno(&format!("runs show {} --format json", project.batch_id())).json();
        assert_eq!(shown["counts"], json!({ "queued": 2, "running": 2 }));

        let ran = signal(batch, stop);
        if stop == Signal::INT {
            assert_eq!(ran.exits(130).statuses(), "cancelled cancelled skipped skipped");
        }
        is_stuck.store(false, SeqCst);
        project.resume_batch("").exits(0);
        assert_eq!(provider.nodes().iter().filter(|node| *node == "a").count(), 4);
        assert_eq!(project.shell("cat repo-*/log").stdout, "once\n".repeat(4));
    }
}

#[test]
fn an_uncertain_command_is_made_again_only_when_a_person_says_so() {
    let project =
        offline("nodes: [{ id: push, run: 'echo once >> log; test -e go || sleep 100' }]", 2);
    let batch = project.command(&Project::batch_line("folders", "")).spawn().unwrap();
    wait_until(|| project.read("repo-01/log") + &project.read("repo-02/log") == "once\nonce\n");
    signal(batch, Signal::KILL);
    project.write("repo-01/go", "");

    let ran = project.resume_batch("").exits(1).says(&["--target 1 --retry push"]);
    assert_eq!(
        (ran.statuses().as_str(), &ran.items()[1]["uncertain"][0]["path"]),
        ("uncertain uncertain", &json!("push"))
    );
    assert_eq!(project.resume_batch("--target 1 --retry push").statuses(), "completed uncertain");
    project.resume_batch("--skip push").exits(0);
    assert_eq!(
        [project.read("repo-01/log"), project.read("repo-02/log")],
        ["once\nonce\n", "once\n"]
    );
}

#[test]
fn a_target_whose_unfinished_run_was_removed_is_not_begun_again() {
    let project = offline(PUBLISH, 2);
    project.batch("folders", "--jobs 1").exits(5);
    project.zuno("runs prune --keep 1").exits(0);
    let ran = project.resume_batch("").exits(1).says(&["was removed before it had completed"]);
    assert_eq!(
        (ran.statuses().as_str(), project.read("repo-01/log").as_str()),
        ("failed waiting", "changed\n")
    );
}

#[test]
fn each_target_gets_its_own_prompt_and_inputs_and_the_same_attachment() {
    let provider = Provider::echoing();
    let yaml = "{ inputs: { to: { type: string }, by: { type: string } }, nodes: [{ id: a, agent: explorer }] }";
    let project = Project::planned(&provider, json!({}), yaml).with_repositories(3);
    project.write("notes.md", "the shared notes").write("repo-01/notes.md", "another file");
    let lines = [
        json!({ "workspace": "repo-01", "inputs": { "to": "v-one" }, "prompt": "own prompt" }),
        json!({ "workspace": "repo-02", "inputs": { "to": "v-two", "by": "own-by" } }),
        json!({ "workspace": "repo-03" }),
    ];
    project.write("list", lines.map(|line| format!("{line}\n")).concat());
    let ran = project
        .batch("list", "common-prompt --input by=common-by --file notes.md --jobs 1 --limit 1")
        .exits(0);
    assert_has(
        &provider.last().prompt(),
        &["own prompt", "v-one", "common-by", "the shared notes"],
    );
    assert!(!provider.last().has("common-prompt") && ran.events("run_event").is_empty());

    project.shell("rm notes.md list plan.json").exits(0);
    let ran = project.resume_batch("--stream").exits(1).says(&["input `to`"]);
    assert_eq!(ran.statuses(), "completed completed failed");
    assert_has(
        &provider.last().prompt(),
        &["common-prompt", "v-two", "own-by", "the shared notes"],
    );
    assert!(
        ran.events("run_event")
            .iter()
            .any(|it| it["event"]["type"] == "delta" && it["number"] == 2)
    );
}

#[test]
fn a_dry_run_sends_clones_and_keeps_nothing_and_reuse_adopts_each_targets_own_run() {
    let provider = Provider::echoing();
    let project = Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(2);
    project.write("list", "repo-01\nhttps://git.example/a.git\nnowhere\n");
    let ran = project.zuno("batch plan.json --each list --workflow w --dry-run").exits(1);
    ran.says(&["The first target, repo-01", "request 1", "Dry run: 2 completed, 1 failed"]);
    assert!(provider.count() == 0 && !project.path("../home/.local/state/zuno").exists());

    project.batch("folders", "--limit 1").exits(0);
    project.batch("folders", &format!("--reuse {}", project.batch_id())).exits(0);
    assert_eq!(
        Vec::from_iter(provider.requests().iter().map(repository_of)),
        ["repo-01", "repo-02"]
    );
}

#[test]
fn a_terminal_gets_a_bar_and_a_table_and_foreign_text_stays_text() {
    let may_end = Arc::new(AtomicBool::new(false));
    let flag = may_end.clone();
    let provider = Provider::new(move |request| {
        wait_until(|| request.number == 0 || flag.load(SeqCst));
        Answer::text("<script>alert(1)</script>\u{1b}]0;title\u{7}")
    });
    let project = Project::planned(&provider, json!({}), ONE_AGENT).with_repositories(2);
    let line =
        format!("batch plan.json --each folders --workflow w --max-cost 5 --jobs 1 {ANY_KERNEL}");
    let terminal = Terminal::start(project.command(&line));
    terminal.wait_for("[########--------] 1/2, $0.0012 of $5, ").wait_for("s left, 1 running");
    may_end.store(true, SeqCst);
    let printed = terminal.exits(0);
    assert_has(
        &printed,
        &["TARGET", "repo-02  completed", "completed (2 completed)", "report.html"],
    );
    assert!(!printed.contains("\u{1b}]0;"));

    let batch = project.batch_id();
    let page = project.read(&format!("../home/.local/state/zuno/batches/{batch}/report.html"));
    assert_has(&page, &["repo-01", "repo-02", "&lt;script&gt;"]);
    assert!(!page.contains("<script"));
    assert_eq!(project.zuno(&format!("runs show {batch} --format html")).exits(0).stdout, page);
    project.zuno(&format!("runs diff {batch}")).exits(2).says(&["is a batch"]);
}

#[test]
fn a_running_batch_takes_a_decision_from_another_process_and_keeps_its_limits() {
    let provider = Provider::echoing();
    let yaml = "nodes:
      - { id: slow, run: 'while test -e hold; do sleep 0.05; done' }
      - { id: ok, approval: Go on?, dependsOn: [slow] }
      - { id: a, agent: explorer, dependsOn: [ok] }";
    let project = Project::planned(&provider, json!({}), yaml).with_repositories(4);
    project.write("repo-04/hold", "");
    let batch = project
        .command(&Project::batch_line("folders", "--jobs 2 --max-sessions 3"))
        .spawn()
        .unwrap();
    let has = |counts: Value| {
        wait_until(|| {
            project.zuno("runs batches --format json").json()["batches"][0]["counts"] == counts
        });
    };
    has(json!({ "running": 1, "waiting": 3 }));
    project.zuno("resume batch-last --approve no").exits(3).says(&["`--approve ok`"]);
    project.zuno("resume batch-last --approve ok").exits(0).says(&["goes on with 3 targets"]);
    has(json!({ "completed": 3, "running": 1 }));
    project.shell("rm repo-04/hold").exits(0);

    assert_eq!(Ran::of(batch).exits(5).statuses(), "completed completed completed waiting");
    project.zuno("resume batch-last --approve ok").exits(4);
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_decision_for_all_reaches_all_whatever_would_stop_the_batch() {
    let project = offline(PUBLISH, 3);
    project.batch("folders", "--jobs 1 --fail-fast").exits(5);
    let ran = project.resume_batch("--reject ok").exits(1).never_says("zuno resume");
    assert_eq!(ran.statuses(), "failed failed failed");

    let provider = Provider::echoing();
    let yaml = "nodes: [{ id: ok, approval: Go on? }, { id: a, agent: explorer, dependsOn: [ok] }]";
    let project = Project::planned(&provider, json!({}), yaml).with_repositories(4);
    project.batch("folders", "--jobs 1 --max-tokens 1").exits(5);
    project.resume_batch("--approve ok").exits(4);
    project.resume_batch("--max-tokens 9999").exits(0);
    assert_eq!(provider.count(), 4);
}

#[test]
fn a_run_that_was_finished_by_itself_and_then_removed_still_counts() {
    let project = offline(PUBLISH, 2);
    let items = project.batch("folders", "--jobs 1").exits(5).items();
    project.zuno(&format!("resume {} --approve ok", items[0]["run"].as_str().unwrap())).exits(0);
    project.zuno("runs prune --keep 1").exits(0);
    assert_eq!(project.resume_batch("").exits(5).statuses(), "completed waiting");
}

#[test]
fn a_decision_whose_sender_has_gone_decides_nothing() {
    let project = offline(
        &PUBLISH.replace("echo changed >> log", "'while test -e hold; do sleep 0.05; done'"),
        2,
    );
    project.write("repo-02/hold", "");
    let batch = project.command(&Project::batch_line("folders", "")).spawn().unwrap();
    wait_until(|| {
        project.zuno("runs batches --format json").json()["batches"][0]["counts"]["waiting"] == 1
    });
    let requests = || project.shell("ls ~/.local/state/zuno/batches/*/inbox/*.request").stdout;

    kill_process(Pid::from_child(&batch), Signal::STOP).unwrap();
    let sender = project.command("resume batch-last --approve ok").spawn().unwrap();
    wait_until(|| !requests().is_empty());
    signal(sender, Signal::KILL);
    kill_process(Pid::from_child(&batch), Signal::CONT).unwrap();
    wait_until(|| requests().is_empty());
    project.shell("rm repo-02/hold").exits(0);
    assert_eq!(Ran::of(batch).exits(5).statuses(), "waiting waiting");
}
