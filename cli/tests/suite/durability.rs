//! Interruption, resume, reuse and inspection.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;

use crate::support::*;

const CHAIN: &[(&str, &[&str])] = &[("a", &[]), ("b", &["a"]), ("c", &["b"])];

/// Gives `fault` to node `b` until the flag is set.
fn faulty_at_b(fault: Answer) -> (Provider, Arc<AtomicBool>) {
    let healed = Arc::new(AtomicBool::new(false));
    let flag = healed.clone();
    let script = move |request: &Request| {
        if request.node() == "b" && !flag.load(SeqCst) {
            fault.clone()
        } else {
            Answer::text(&format!("out-{}", request.node()))
        }
    };
    (Provider::new(script), healed)
}

#[test]
fn a_run_goes_on_after_a_signal_or_a_kill_without_paying_again() {
    for (sent, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)]
    {
        let (provider, healed) = faulty_at_b(Answer::silence());
        let project = Project::on(&provider, workflow(CHAIN));
        let child = project.command("run go --workflow w --format json").spawn().unwrap();
        wait_until(|| provider.count() == 2);
        project.zuno("resume last").exits(3).says(&["another process"]);
        assert_eq!(project.zuno("runs show last --format json").json()["status"], "running");
        project.zuno("runs prune --keep 0").says(&["Removed 0"]);

        let stopped = signal(child, sent);
        assert_eq!(stopped.code, code);
        let id = stopped.records()[0]["run"].as_str().unwrap().to_owned();
        if code.is_some() {
            assert_eq!(
                stopped.says(&[&format!("zuno resume {id}")]).nodes(),
                ["a completed", "b cancelled", "c cancelled"]
            );
        }
        healed.store(true, SeqCst);
        project.write("zuno.json", "gone");
        assert_eq!(project.zuno(&format!("resume {} -C ..", &id[..10])).exits(0).stdout, "out-c\n");
        assert_eq!(provider.nodes(), ["a", "b", "b", "c"]);
        assert_eq!(project.zuno("resume last").exits(0).stdout, "out-c\n");
        assert_eq!(provider.count(), 4);
    }
}

#[test]
fn budgets_count_across_resumes_and_may_be_raised_on_the_record() {
    let provider = Provider::echoing();
    let project =
        Project::on(&provider, merged(workflow(CHAIN), json!({ "budget": { "maxTokens": 200 } })));
    project.run("--workflow w").exits(4);
    project.zuno("resume last").exits(4);
    assert_eq!(provider.nodes(), ["a", "b"]);
    let resumed = project.zuno("resume last --max-tokens 1000 --format json").exits(0);
    assert_eq!(resumed.records()[0]["settings"]["budget"]["max_tokens"], 1000);
    assert_eq!(resumed.finished()["usage"]["input_tokens"], 300);
}

#[test]
fn a_failed_session_goes_on_from_its_last_turn_and_a_new_commit_is_noticed() {
    let provider = Provider::playing([
        Answer::call("glob", json!({ "pattern": "*.json" })),
        Answer::error(401, "", "no"),
    ]);
    let project = Project::on(&provider, json!({}));
    let git = |arguments: &str| {
        let identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ];
        assert!(
            std::process::Command::new("git")
                .args(identity)
                .args(arguments.split(' '))
                .current_dir(project.path(""))
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    git("init");
    git("commit --allow-empty -m one");
    project.run("").exits(1);
    git("commit --allow-empty -m two");
    project.zuno("resume last").exits(0).says(&["the run began at"]);
    assert_eq!(provider.last().body, provider.requests()[1].body);
}

#[test]
fn a_side_effect_that_was_cut_short_is_repeated_only_when_asked() {
    let command = format!("{HOLD_A_PIPE} echo once >> log; [ -e go-on ] || sleep 600");
    let provider = Provider::playing([Answer::call("shell", json!({ "command": command }))]);
    let project = Project::on(
        &provider,
        json!({ "workflows": { "w": { "nodes": [{ "id": "deploy", "agent": "fixer" }] } } }),
    );
    let child =
        project.command(&format!("run --workflow w --format json {ANY_KERNEL}")).spawn().unwrap();
    wait_until(|| project.read("log") == "once\n");
    assert_eq!(signal(child, Signal::INT).exits(130).nodes(), ["deploy uncertain"]);
    wait_until(|| !project.holds_the_pipe());

    let held = project
        .write("go-on", "")
        .zuno("resume last --format json")
        .exits(1)
        .says(&["echo once", "--retry deploy"]);
    assert_eq!(
        (&held.finished()["status"], provider.count(), project.read("log")),
        (&json!("uncertain"), 1, "once\n".to_owned())
    );
    project.zuno("resume last --retry deplyo").exits(3).says(&["did you mean `deploy`?"]);
    let retried = project.zuno("resume last --retry deploy").exits(0);
    assert!(!retried.stderr.contains("changes nothing"), "{}", retried.stderr);
    project.zuno("resume last --retry deploy").exits(0).says(&["`--retry deploy` changes nothing"]);
    assert_eq!(project.read("log"), "once\nonce\n");
}

/// A run that was killed while the `fixer` that its primary agent started was in a command.
fn killed_in_a_childs_command() -> (Provider, Project) {
    let provider = Provider::playing([
        Answer::call("task", task("fixer", json!({}))),
        Answer::call(
            "shell",
            json!({ "command": format!("{HOLD_A_PIPE} echo once >> log; sleep 600") }),
        ),
    ]);
    let project = Project::on(&provider, json!({}));
    let child = project.command(&format!("run go {ANY_KERNEL}")).spawn().unwrap();
    wait_until(|| project.read("log") == "once\n");
    signal(child, Signal::KILL);
    wait_until(|| !project.holds_the_pipe());
    (provider, project)
}

#[test]
fn an_uncertain_call_can_be_skipped() {
    let (provider, project) = killed_in_a_childs_command();
    project.zuno("resume last").exits(1).says(&["--retry s1 (or --skip s1)"]);
    project.zuno("resume last --skip s1").exits(0);
    assert_has(&provider.requests()[2].results()[0], &["whether it took effect is unknown"]);
    assert_eq!(project.read("log"), "once\n");
}

#[test]
fn more_text_does_not_bury_a_childs_uncertain_call() {
    let (provider, project) = killed_in_a_childs_command();
    project.zuno("resume last more").exits(3).says(&["session s1 is uncertain"]);
    project.zuno("resume last more --skip s1").exits(0);
    assert_has(&provider.last().results()[0], &["interrupted", "task_id s1", "unfinished"]);
    assert_eq!((provider.count(), project.read("log").as_str()), (3, "once\n"));
}

#[test]
fn a_question_to_a_failed_node_is_not_taken_for_its_output() {
    let provider = Provider::playing([Answer::error(401, "", "no"), Answer::text("ASIDE")]);
    let project = Project::on(&provider, workflow(&CHAIN[..1]));
    project.run("--workflow w").exits(1);
    assert_eq!(project.zuno("resume last --session a why").exits(0).stdout, "ASIDE\n");
    assert_eq!(project.zuno("runs show last --format json").json()["status"], "failed");
    assert_eq!(project.zuno("resume last").exits(0).stdout, "done\n");
}

#[test]
fn after_a_kill_a_running_job_is_uncertain_a_queued_one_cancelled_and_neither_replayed() {
    let job = ("task", task("explorer", json!({ "background": true })));
    let provider = Provider::new(move |request| match (request.is_child(), request.turn()) {
        (true, _) => Answer::silence(),
        (false, 0) => Answer::calls([job.clone(), job.clone()]),
        (false, _) => Answer::text("waiting"),
    });
    let project = Project::on(&provider, json!({ "concurrency": { "delegations": 1 } }));
    let child = project.command("run go").spawn().unwrap();
    wait_until(|| provider.count() == 3 && project.journal().contains("waiting"));
    signal(child, Signal::KILL);
    let ended = project
        .zuno("resume last --format json")
        .says(&["job j1 is uncertain"])
        .events("job_finished");
    assert_eq!(
        (json!([ended[0]["status"], ended[1]["status"]]), provider.count()),
        (json!(["uncertain", "cancelled"]), 4)
    );
    let told = provider.last();
    assert!(!told.is_child() && told.has("Status: uncertain") && told.has("Status: cancelled"));
}

#[test]
fn more_text_continues_the_primary_agent_or_a_child_as_it_was_frozen() {
    let provider = Provider::playing([
        Answer::call("task", task("explorer", json!({}))),
        Answer::text("FIRST-FINDING"),
    ]);
    let project =
        Project::on(&provider, json!({ "agents": { "explorer": { "model": "p/small" } } }));
    project.run("").exits(0);
    project.zuno("resume last --session s1 /help").exits(0);
    let request = provider.last();
    assert!(request.has("/help") && request.has("FIRST-FINDING"));
    assert_eq!((request.model(), request.tools()), ("small", provider.requests()[1].tools()));
    project.zuno("resume last more").exits(0);
    assert_eq!((provider.last().model(), provider.last().turn()), ("big", 2));
}

#[test]
fn reuse_pays_only_for_what_changed() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, workflow(CHAIN));
    project.run("--workflow w").exits(0);
    project.run("--workflow w --reuse last").exits(0).never_says("has changed");
    assert_eq!(provider.count(), 3);

    project.write("zuno.json", project.read("zuno.json").replace("do c", "do c better"));
    // File times come from a coarser clock than the journal's.
    fs::File::options()
        .append(true)
        .open(project.path("zuno.json"))
        .unwrap()
        .set_modified(std::time::SystemTime::now())
        .unwrap();
    project.run("--workflow w --reuse last").exits(0).says(&[": a, b.", "`zuno.json` is newer"]);
    assert_eq!(provider.nodes()[3..], ["c"]);
    assert!(provider.last().has("out-b"));
    project.run("--workflow w --reuse last").exits(0).says(&[": a, b, c.", "`zuno.json` is newer"]);
    project.run("--workflow w --reuse last --model p/small").exits(0);
    assert_eq!(provider.count(), 7);
}

#[test]
fn a_node_is_not_reused_where_it_might_now_do_more() {
    let provider = Provider::new(|request| match request.turn() {
        0 => Answer::call("read", json!({ "filePath": ".env" })),
        _ => Answer::text("done"),
    });
    let project = Project::on(&provider, workflow(&CHAIN[..1]));
    project.write(".env", "A=1").run("--workflow w").exits(0);
    project.run("--workflow w --reuse last --yes").exits(0);
    assert_eq!(provider.last().results(), ["1: A=1\n"]);

    project.run("--agent plan").exits(0);
    let before = provider.count();
    project.run("--workflow w --reuse last").exits(0);
    assert_eq!(provider.count(), before, "`last` is the last run of the same workflow");

    let rules = json!({ "permission": { "rules": { "read": { "x": "deny" } } } });
    project.write("zuno.jsonc", json!({ "agents": { "orchestrator": rules } }).to_string());
    project.run("--workflow w --reuse last").exits(0);
    assert_eq!(provider.count(), before + 2, "the parent's rules bind the node");
}

#[test]
fn a_credential_is_in_no_file_of_the_run_even_when_it_is_echoed() {
    const CANARY: &str = "sk-CANARY-0123456789";
    let provider = Provider::playing([
        Answer::call("read", json!({ "filePath": "notes" })),
        Answer::error(401, "", &format!("bad key {CANARY}")),
    ]);
    let project = Project::on(&provider, json!({ "provider": { "p": { "env": ["KEY"] } } }))
        .with_env("KEY", CANARY);
    project.write("notes", CANARY).run("").exits(1).says(&["bad key ***"]).never_says(CANARY);
    for file in fs::read_dir(project.run_folder().unwrap()).unwrap() {
        assert!(!fs::read_to_string(file.unwrap().path()).unwrap().contains(CANARY));
    }
}

#[test]
fn masking_never_changes_what_is_written() {
    for (key, expected) in [("sk-CANARY-0123456789", ""), ("lm-studio", "use lm-studio")] {
        let project = Project::empty().with_env("KEY", key);
        let call = ("write", json!({ "filePath": "f", "content": format!("use {key}") }));
        make_calls(&project, json!({ "provider": { "p": { "env": ["KEY"] } } }), "", &[call]);
        assert_eq!(project.read("f"), expected);
    }
}

#[test]
fn a_journal_grows_with_the_conversation_and_not_with_its_square() {
    let size = |turns: usize| {
        let provider = Provider::playing(
            (0..turns).map(|n| Answer::call("read", json!({ "filePath": "f", "limit": 900 + n }))),
        );
        let project = Project::on(&provider, json!({}));
        project.write("f", "some text\n".repeat(100)).run("").exits(0);
        project.journal().len()
    };
    assert!(size(40) < size(10) * 4);
}

#[test]
fn damage_before_the_last_line_is_reported_and_never_skipped() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project.run("").exits(0);
    let (path, journal) = (project.run_folder().unwrap().join("journal.jsonl"), project.journal());
    let third = journal.lines().nth(2).unwrap();
    for damaged in
        [journal.replace(third, &third[..20]), journal.replace(&format!("{third}\n"), "")]
    {
        fs::write(&path, &damaged).unwrap();
        project.zuno("resume last").exits(3).says(&["damaged at line 3"]);
        project.zuno("runs show last").exits(1).says(&["damaged at line 3"]);
        assert_eq!(project.journal(), damaged);
    }
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_run_and_keeps_the_outputs() {
    let provider = Provider::new(|request| {
        Answer::text(&format!("out-{} {}", request.node(), "x".repeat(200_000)))
    });
    let project = Project::on(&provider, workflow(CHAIN));
    let mut limited = std::process::Command::new("bash");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 150; exec \"$0\" run --workflow w",
        env!("CARGO_BIN_EXE_zuno"),
    ]);
    let output = limited
        .current_dir(project.path(""))
        .env_clear()
        .env("HOME", project.path("../home"))
        .output()
        .unwrap();
    assert_eq!((output.status.code(), provider.nodes()), (Some(1), vec!["a".to_owned()]));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["cannot write the journal", &format!("`a`:\n  | out-a {}\n", "x".repeat(200_000))],
    );
}

#[test]
fn a_run_can_be_inspected_and_its_text_stays_text() {
    const HOSTILE: &str = "<script>alert(1)</script>\u{1b}[2J";
    let provider = Provider::playing([
        Answer::call("write", json!({ "filePath": HOSTILE, "content": "" })),
        Answer::text(HOSTILE),
    ]);
    let project = Project::on(&provider, workflow(CHAIN));
    project.write("AGENTS.md", "HOUSE-RULES").run("--workflow w").exits(0);
    project.zuno("runs list").exits(0).says(&["completed", "workflow w"]);
    project
        .zuno("runs show last")
        .exits(0)
        .says(&["a (explorer)", "p/big", "200 in, 20 out", "$0.0024", "denied:"])
        .never_says("\u{1b}");
    project
        .zuno("runs show last --session a")
        .exits(0)
        .says(&["[call write #0]", "<script>"])
        .never_says("\u{1b}");
    project
        .zuno("runs show last --format html")
        .exits(0)
        .says(&["<svg", "&lt;script&gt;", "Cost by agent"])
        .never_says("<script")
        .never_says("\u{1b}");
    assert_eq!(project.zuno("runs show last --format json").json()["sessions"][2]["node"], "c");
    project
        .zuno("debug prompt last")
        .exits(0)
        .says(&["AGENTS.md", "output of node a"])
        .never_says("HOUSE-RULES");
    project.zuno("debug prompt last --show-sensitive").exits(0).says(&["HOUSE-RULES"]);
    project.zuno("runs show last -C ..").exits(1).says(&["in this workspace"]);
    project.zuno("runs prune").exits(0).says(&["Removed 0"]);
    project.zuno("runs prune --older-than 0").exits(0).says(&["Removed 1"]);
    assert_eq!(project.run_folder(), None);
}

#[test]
fn reuse_sees_the_skills_that_a_node_loaded_and_all_that_its_delegates_are() {
    let provider = Provider::new(|request| match request.turn() {
        0 if request.is_child() => {
            Answer::call("skill", json!({ "action": "load", "name": "used" }))
        }
        0 => Answer::call("task", task("helper", json!({}))),
        _ => Answer::text("done"),
    });
    let project = Project::empty();
    let write_skill = |name: &str, body: &str| {
        project.write(
            &format!(".zuno/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: d\n---\n{body}"),
        );
    };
    let mut config = json!({
        "subagent_depth": 2,
        "agents": { "lead": { "delegates": ["helper"] }, "helper": { "prompt": "Help." }, "bystander": {} },
        "workflows": { "w": { "nodes": [{ "id": "a", "agent": "lead" }] } },
    });
    write_skill("used", "first");
    write_skill("unused", "first");
    project.configure(&provider.url, config.clone());
    project.run("--workflow w").exits(0);

    let mut is_reused_after = |change: Value| {
        config = merged(config.take(), change);
        project.configure(&provider.url, config.clone());
        provider.forget();
        project.run("--workflow w --reuse last").exits(0);
        provider.count() == 0
    };
    write_skill("unused", "second");
    assert!(is_reused_after(json!({ "agents": { "bystander": { "prompt": "Changed." } } })));
    // What the node loaded is remembered through that reuse.
    write_skill("used", "second");
    assert!(!is_reused_after(json!({})));
    for change in [
        json!({ "prompt": "Help more." }),
        json!({ "model": "p/small" }),
        json!({ "steps": 7 }),
        json!({ "permission": { "rules": { "grep": "deny" } } }),
    ] {
        assert!(!is_reused_after(json!({ "agents": { "helper": change } })), "{change}");
    }
    assert!(is_reused_after(json!({})));
}

#[test]
fn debug_prompt_means_the_last_run_by_default() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project.zuno("debug prompt").exits(1).says(&["no run"]);
    project.write("AGENTS.md", "Be brief.").run("").exits(0);
    project.zuno("debug prompt").exits(0).says(&["AGENTS.md"]);
}
