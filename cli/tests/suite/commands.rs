//! `run` nodes: their output, their sandbox, and what becomes of one that is cut off.

use rustix::process::Signal;

use crate::support::*;

fn one_command(project: &Project, node: Value) -> Value {
    let node = merged(json!({ "id": "c" }), node);
    project
        .configure("https://llm.example/v1", json!({ "workflows": { "w": { "nodes": [node] } } }));
    project.run_workflow("--trust-project").instance("c")
}

#[test]
fn a_command_ends_with_its_output_and_its_exit_code() {
    let lines = json!("lines");
    for project in under_each_mechanism() {
        for (node, exit_code, kind, output) in [
            (
                json!({ "run": "echo out; echo err >&2; exit 3" }),
                3,
                json!("command"),
                json!("out\nerr\n"),
            ),
            (json!({ "run": "exit 137" }), 137, json!("command"), json!("")),
            (json!({ "run": "echo a; kill -9 $$" }), -1, json!("command"), json!("a\n")),
            (json!({ "run": "sleep 600", "timeoutMs": 100 }), -1, json!("timeout"), json!("")),
            (json!({ "run": ["no-such-program"] }), -1, json!("command"), json!("")),
            (
                json!({ "run": "printf 'a\\r\\n\\n b\\n'; echo noise >&2", "output": lines }),
                0,
                json!(null),
                json!(["a", " b"]),
            ),
            (
                json!({ "run": "echo noise >&2; echo {}", "output": { "type": "object" } }),
                0,
                json!(null),
                json!({}),
            ),
            (
                json!({ "run": "echo 1", "output": { "type": "object" } }),
                0,
                json!("invalid_output"),
                json!("1\n"),
            ),
            (
                json!({ "run": "cat; echo \"$A $B\"", "with": { "A": "[1, 'a']", "B": "1.5" } }),
                0,
                json!(null),
                json!("[1,\"a\"] 1.5\n"),
            ),
            (json!({ "run": "sleep 600 & echo left" }), 0, json!(null), json!("left\n")),
        ] {
            let ended = one_command(&project, node.clone());
            let actual = (&ended["exit_code"], &ended["error"]["kind"], &ended["output"]);
            assert_eq!(actual, (&json!(exit_code), &kind, &output), "{node}: {ended}");
        }
    }
}

#[test]
fn long_output_is_cut_as_text_and_whole_as_lines() {
    let project = Project::empty();
    let text = one_command(&project, json!({ "run": "seq 200000" }))["output"].to_string();
    assert!(text.len() < 100_000);
    assert_has(&text, &["1\\n2\\n", "truncated", "200000\\n"]);
    let lines = one_command(&project, json!({ "run": "seq 200000", "output": "lines" }));
    assert_eq!(lines["output"].as_array().unwrap().len(), 200_000);
    let endless = one_command(&project, json!({ "run": "cat /dev/zero", "output": "lines" }));
    assert_has(&endless["error"].to_string(), &["more than 32 MiB"]);
}

#[test]
fn a_large_value_goes_by_stdin_and_not_by_a_variable() {
    let project = Project::offline_workflow(
        "
nodes:
  - { id: big, run: seq 100000, output: lines }
  - { id: echoed, run: cat, stdin: nodes.big.output, output: { type: array } }
  - { id: unread, run: 'true', stdin: nodes.big.output }
  - { id: variable, run: 'true', with: { V: nodes.big.output } }",
    );
    let ran = project.run_workflow("").exits(1).says(&["pass it as `stdin`"]);
    assert_eq!(
        ran.nodes(),
        ["big completed", "echoed completed", "unread completed", "variable failed"]
    );
    assert_eq!(ran.instance("echoed")["output"], ran.instance("big")["output"]);
}

#[test]
fn a_nodes_sandbox_is_its_own_and_needs_trust_to_widen() {
    for project in under_each_mechanism() {
        let project = project.with_env("GH_TOKEN", "token-CANARY-123456");
        project.write("../outside/file", "").configure("https://llm.example/v1", json!({}));
        let line = "echo \"[$GH_TOKEN]\"; touch ../outside/$N; touch $N";
        project.write(WORKFLOW_FILE, json!({ "nodes": [
            { "id": "granted", "run": line, "with": { "N": "'granted'" }, "sandbox": { "env": ["GH_TOKEN"], "writableRoots": [project.path("../outside")] } },
            { "id": "plain", "run": line, "with": { "N": "'plain'" } },
            { "id": "narrow", "run": line, "with": { "N": "'narrow'" }, "sandbox": { "mode": "read-only" } },
        ] }).to_string());
        project.run_workflow("").exits(3).says(&["untrusted-setting"]);
        let ran = project.run_workflow("--trust-project").exits(1).never_says("CANARY");
        assert_eq!(ran.nodes(), ["granted completed", "plain completed", "narrow failed"]);
        let has_token = |id| !ran.instance(id)["output"].as_str().unwrap().starts_with("[]");
        let written = |prefix: &str| {
            ["granted", "plain", "narrow"]
                .map(|name| project.path(&format!("{prefix}{name}")).exists())
        };
        assert_eq!(["granted", "plain"].map(has_token), [true, false]);
        assert_eq!(
            (written("../outside/"), written("")),
            ([true, false, false], [true, true, false])
        );
    }
}

#[test]
fn a_command_that_cannot_be_confined_refuses_the_run() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - { id: paid, agent: oracle }
  - { id: c, run: touch ran, dependsOn: [paid], sandbox: { network: loopback } }",
    )
    .without_namespaces();
    project
        .zuno("run --workflow w --trust-project")
        .exits(3)
        .says(&["cannot run `touch ran`", "run-unconfined"]);
    assert!(provider.count() == 0 && !project.path("ran").exists());
}

#[test]
fn only_an_untrusted_command_must_pass_the_trusted_rules() {
    let project = Project::offline_workflow(
        "
nodes:
  - { id: hidden, run: true && touch denied }
  - { id: asked, run: [mkdir, asked] }
  - { id: fine, run: echo fine }",
    );
    let rules =
        json!({ "permission": { "rules": { "shell": { "touch *": "deny", "mkdir *": "ask" } } } });
    project.write("../home/.config/zuno/zuno.json", rules.to_string());
    let ran = project.run_workflow("").exits(1).says(&["`--yes` grants it"]);
    assert_eq!(
        (ran.nodes(), ran.failure()),
        (
            vec!["hidden failed".into(), "asked failed".into(), "fine completed".into()],
            json!("denied")
        )
    );
    assert_eq!(ran.finished()["denials"].as_array().unwrap().len(), 2);
    assert_eq!(
        project.resume("--yes").exits(1).nodes(),
        ["hidden failed", "asked completed", "fine completed"]
    );
    assert!(!project.path("denied").exists());
    assert_eq!(project.run_workflow("--trust-project").instance("hidden")["status"], "completed");
}

#[test]
fn a_variable_does_not_get_an_untrusted_command_past_a_list_of_allowed_ones() {
    let project = Project::offline_workflow(
        "nodes: [{ id: c, run: git diff, with: { SOME_PLUGIN: \"'evil.sh'\" } }]",
    );
    let rules =
        json!({ "permission": { "rules": { "shell": { "*": "deny", "git diff*": "allow" } } } });
    project.write("../home/.config/zuno/zuno.json", rules.to_string());
    assert_eq!(project.run_workflow("").exits(1).failure(), "denied");
    let plain = project.write(WORKFLOW_FILE, "nodes: [{ id: c, run: git diff }]").run_workflow("");
    assert_eq!(plain.events("command_started").len(), 1);
}

/// Starts a run whose command `each[0].push` hangs until the file `go` exists, and stops it there.
fn cut_off(keys: &str, stop: Signal) -> Project {
    let project = Project::offline_workflow(&format!("
nodes:
  - id: each
    forEach: {{ in: '[0]', max: 1 }}
    continueOnError: true
    nodes: [{{ id: push, run: 'echo x >> pushes; [ -e go ] || sleep 600', continueOnError: true{keys} }}]
  - {{ id: after, run: touch after, dependsOn: [each] }}"));
    let child = project.command(&format!("run --workflow w {ANY_KERNEL}")).spawn().unwrap();
    wait_until(|| project.read("pushes") == "x\n");
    signal(child, stop);
    project.write("go", "");
    project
}

#[test]
fn a_command_that_is_cut_off_is_uncertain_until_a_person_decides() {
    for stop in [Signal::KILL, Signal::INT] {
        for (flag, pushes) in
            [("--retry each[0].push", 2), ("--retry each", 2), ("--skip each[0].push", 1)]
        {
            let project = cut_off("", stop);
            project.zuno("runs show last").exits(0).says(&["uncertain"]);
            assert_eq!(
                project.resume("").exits(1).says(&["--retry 'each[0].push'"]).failure(),
                "uncertain"
            );
            assert!(!project.path("after").exists());
            project.resume(flag).exits(0);
            assert_eq!(
                (project.read("pushes").lines().count(), project.path("after").exists()),
                (pushes, true),
                "{flag}"
            );
        }
        let project = cut_off(", repeat: { until: exitCode == 0, max: 2 }", stop);
        project.resume("--skip each").exits(0).says(&["a person skipped it"]);
        assert_eq!(project.read("pushes"), "x\n");
        let project = cut_off(", idempotent: true", stop);
        project.resume("").exits(0);
        assert_eq!(project.read("pushes"), "x\nx\n");
    }
}

#[test]
fn a_resume_runs_a_failed_command_again_and_no_other() {
    let project = Project::offline_workflow(
        "
nodes:
  - { id: once, run: echo x >> once }
  - { id: test, run: test -e fixed, dependsOn: [once] }",
    );
    project.run_workflow("").exits(1).says(&["To go on: zuno resume"]);
    project.write("fixed", "").resume("").exits(0);
    assert_eq!(project.read("once"), "x\n");
}

#[test]
fn an_expression_that_reads_a_text_with_its_middle_cut_out_is_warned_of() {
    let project = Project::offline_workflow(
        "
nodes:
  - { id: own, run: seq 50000, assert: \"!output.contains('ERROR')\" }
  - { id: group, nodes: [{ id: inner, run: seq 50000 }] }
  - { id: code, run: seq 50000, assert: exitCode == 0 }
  - { id: short, run: seq 5 }
  - { id: reader, run: cat, stdin: nodes.group.output + nodes.short.output + nodes.code.status }",
    );
    let warnings = project.run_workflow("").exits(0).events("warning");
    let mut cut = Vec::from_iter(
        warnings.iter().map(Value::to_string).filter(|warning| warning.contains("cut out")),
    );
    cut.sort_by_key(|warning| warning.contains("`own`"));
    assert_each_has(&cut, &["`group`", "`own`"]);
}

#[test]
fn a_rejection_runs_no_failed_command_again() {
    let project = Project::offline_workflow(
        "nodes: [{ id: ok, approval: Go? }, { id: push, run: echo x >> pushes; exit 1 }]",
    );
    project.run_workflow("").exits(1);
    project.resume("--reject ok").exits(1).never_says("To go on");
    assert_eq!(project.read("pushes"), "x\n");
}
