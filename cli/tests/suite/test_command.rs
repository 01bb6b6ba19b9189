//! `zuno test`.

use crate::support::*;

const TEST: &str = ".zuno/test/t.yaml";

const REVIEW: &str = "\
inputs:
  base: { type: string, default: main }
nodes:
  - { id: files, run: touch ran, with: { BASE: inputs.base }, output: lines }
  - id: each
    agent: explorer
    forEach: { in: nodes.files.output, max: 200 }
    continueOnError: true
  - id: security
    agent: oracle
    when: nodes.files.output.exists(f, f.startsWith('auth/'))
  - id: verdict
    agent: oracle
    dependsOn: [each, security]
    output: { type: object, properties: { verdict: { enum: [approve, reject] } }, required: [verdict] }
    assert: output.verdict == 'approve'
";

const GIVEN: &str = "\
workflow: w
given:
  files: { output: [src/a.rs, src/b.rs] }
  each: { output: Looks fine. }
  each[1]: { fail: timed out }
  verdict: { output: { verdict: approve } }
";

fn expecting(given: &str, expectations: &[&str]) -> String {
    format!("{given}expect: {}\n", json!(expectations))
}

fn review(expectations: &[&str]) -> Project {
    let project = Project::offline_workflow(REVIEW);
    project.write(TEST, expecting(GIVEN, expectations));
    project
}

/// Each finding of the first test as `rule line`.
fn findings(project: &Project, flags: &str) -> Vec<String> {
    let report = project.zuno(&format!("test --format json {flags}")).json();
    let brief =
        |finding: &Value| format!("{} {}", finding["rule"].as_str().unwrap(), finding["line"]);
    report["tests"][0]["diagnostics"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_test_takes_the_way_of_its_stand_ins_and_touches_nothing() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, REVIEW);
    let expectations = [
        "status == 'completed' && output.verdict == 'approve'",
        "nodes.security.status == 'omitted'",
        "nodes.each.items.map(i, i.status) == ['completed', 'failed']",
        "requests.map(r, r.path) == ['each[0]', 'each[1]', 'verdict']",
        "requests[2].model == 'p/big' && requests[2].prompt.contains('Looks fine.')",
        "commands[0].env.BASE == 'main'",
    ];
    project.write(TEST, expecting(GIVEN, &expectations));
    let before = files_in(&project.path("../"));
    project.zuno("test").exits(0).says(&["running 1 test\ntest t ... ok\n", "1 passed; 0 failed"]);
    assert_eq!((provider.count(), files_in(&project.path("../"))), (0, before));
}

#[test]
fn a_test_sees_the_requests_that_a_provider_would() {
    let provider = Provider::new(|_| Answer::text("Found."));
    let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
    project.run_workflow("Look").exits(0);
    let given = "workflow: w\nprompt: Look\ngiven: { a: { output: Found. }, b: { output: x } }\n";
    let report =
        project.write(TEST, expecting(given, &["size(requests) == 2"])).zuno("test --format json");
    let (seen, sent) = (&report.exits(0).json()["tests"][0]["run"]["requests"][1], provider.last());
    assert_eq!((&seen["prompt"], &seen["tools"]), (&json!(sent.prompt()), &json!(sent.tools())));
}

#[test]
fn a_failed_expectation_is_shown_on_its_line_with_both_values() {
    let project = Project::offline_workflow(REVIEW);
    project.write(
        TEST,
        format!("{GIVEN}expect:\n  - status == 'completed'\n  - size(nodes.each.output) == 2\n"),
    );
    project.zuno("test").exits(1).says(&[
        "test t ... FAILED",
        "[.zuno/test/t.yaml:9:5]",
        "left: 1",
        "right: 2",
        "timed out",
        "0 passed; 1 failed",
    ]);
    project.zuno("test --format github").exits(1).says(&["::error file=.zuno/test/t.yaml,line=9"]);
}

#[test]
fn a_stand_in_that_is_missing_unused_or_against_its_schema_fails_the_test() {
    let project = review(&[]);
    for (old, new, finding) in [
        ("  verdict: { output: { verdict: approve } }\n", "", "missing-stand-in 2"),
        ("each[1]", "each[2]", "unused-stand-in 5"),
        ("each[1]: { fail", "security: { fail", "unused-stand-in 5"),
        ("verdict: approve", "verdict: maybe", "invalid-stand-in 6"),
        ("[src/a.rs, src/b.rs]", "src/a.rs", "invalid-stand-in 3"),
        ("fail: timed out", "exitCode: 1", "invalid-stand-in 5"),
        ("fail: timed out", "turns: [{ tool: read }]", "malformed-call 5"),
        ("each[1]", "eech[1]", "unknown-name 5"),
    ] {
        project.write(TEST, expecting(&GIVEN.replace(old, new), &["status == 'completed'"]));
        assert_eq!(findings(&project, ""), [finding], "{new}");
    }
}

#[test]
fn check_types_an_expectation_like_any_expression() {
    for (expectation, rule) in [
        ("status == 'complete'", "not-in-enum"),
        ("nodes.secruity.status == 'omitted'", "unknown-name"),
        ("output.verdict == 1", "wrong-type"),
        ("requests.all(r, r.modle == 'p/big')", "unknown-name"),
        ("!requests.exists(r, r.path == 'each')", "unknown-name"),
        ("requests.filter(r, r.prompt != '').all(r, 'securty' != r.path)", "unknown-name"),
        ("!calls.exists(c, c.path in ['each[0]', 'verdict/explorr'])", "unknown-name"),
        ("commands[0].path != 'nope'", "unknown-name"),
        ("!('eachh[0]' in instances)", "unknown-name"),
    ] {
        let project = review(&[expectation]);
        assert_eq!(project.rules(""), [format!("error {rule}")], "{expectation}");
        project.zuno("test").exits(1).says(&[rule]);
        // A faulty test does not stop a run.
        project.zuno("plan").exits(0);
    }
}

#[test]
fn an_expectation_that_yaml_would_drop_or_turn_round_fails_the_test() {
    let project = review(&[]);
    for (expect, finding) in [
        ("expect:\n  - ! (status == 'completed')", "syntax-error 8"),
        ("expect: [denials == 0, ! (status == 'completed')]", "syntax-error 7"),
        ("expect: [status == 'failed']\nexpect: [denials == 0]", "duplicate-key 8"),
        ("expect: [denials == 0]\n---\nexpect: [status == 'failed']", "syntax-error 9"),
    ] {
        project.write(TEST, format!("{GIVEN}{expect}\n")).zuno("test").exits(1);
        assert_eq!(findings(&project, ""), [finding], "{expect}");
    }
}

#[test]
fn a_test_that_is_too_large_fails_alone() {
    let project = review(&["status == 'completed'"]);
    project.write(".zuno/test/a.json", json!({ "expect": vec![0; 500_000] }).to_string());
    project.zuno("test").exits(1).says(&["past their limit", "1 passed; 1 failed"]);
}

#[test]
fn scripted_calls_pass_the_real_gate_and_are_not_carried_out() {
    let rules = json!({ "shell": { "git push *": "deny", "npm *": "ask" } });
    let project = Project::offline(json!({ "permission": { "rules": rules } }));
    let given = "\
prompt: Ship it
given:
  main:
    turns:
      - { tool: shell, arguments: { command: touch ran } }
      - { tool: shell, arguments: { command: true && git push origin } }
      - { tool: shell, arguments: { command: npm publish } }
      - { tool: write, arguments: { filePath: new.txt, content: x } }
      - { tool: write, arguments: { filePath: ../home/.ssh/config, content: x } }
";
    project.write(
        TEST,
        expecting(given, &["calls.map(c, c.denied) == [false, true, true, false, true]"]),
    );
    let before = project.files();
    project.zuno("test").exits(0);
    project.write(
        TEST,
        expecting(&format!("yes: true\n{given}"), &["!calls[2].denied && calls[1].denied"]),
    );
    project.zuno("test").exits(0);
    assert_eq!(project.files().len(), before.len());
}

#[test]
fn the_file_of_a_skill_is_judged_like_the_skill() {
    let project = Project::offline(json!({}));
    project.write(".zuno/skill/s/SKILL.md", "---\nname: s\ndescription: About\n---\nBody");
    project.write(".zuno/skill/s/a.md", "A");
    let call = |path| {
        let arguments = json!({ "action": "read_resource", "name": "s", "path": path });
        json!({ "tool": "skill", "arguments": arguments })
    };
    let turns = ["a.md", "../../../zuno.json"].map(call);
    let given = format!("prompt: Read\ngiven: {}\n", json!({ "main": { "turns": turns } }));
    project.write(TEST, expecting(&given, &["calls.map(c, c.denied) == [false, true]"]));
    project.zuno("test").exits(0);
}

#[test]
fn a_filter_picks_tests_by_name_and_must_match() {
    let project = review(&["status == 'completed'"]);
    project.write(
        ".zuno/test/slow/red.json",
        json!({ "workflow": "w", "expect": ["denials == 0"] }).to_string(),
    );
    project.zuno("test").exits(1).says(&["test slow/red ... FAILED\ntest t ... ok"]);
    project.zuno("test t").exits(0).says(&["1 passed; 0 failed; 1 filtered out"]);
    project.zuno("test typo").exits(1).says(&["no test has `typo` in its name"]);
    Project::offline(json!({})).zuno("test").exits(0).says(&["--scaffold"]);
}

#[test]
fn junit_keeps_foreign_text_as_text() {
    let project = review(&["status == 'completed'"]);
    let given = GIVEN.replace("timed out", r#""</failure>\e[2J&""#);
    project.write(".zuno/test/a<&>.yaml", expecting(&given, &["status == 'failed'"]));
    project.write("../report.xml", project.zuno("test --format junit").exits(1).stdout);
    let script = "import xml.etree.ElementTree as xml
for case in xml.parse('../report.xml').iter('testcase'):
    print(case.get('name'), [(fault.get('type'), '</failure>' in fault.text) for fault in case])";
    let read = project.write("../read.py", script).shell("python3 ../read.py").exits(0);
    assert_eq!(read.stdout, "a<&> [('failed-expectation', True)]\nt []\n");
}

#[test]
fn coverage_names_the_nodes_and_the_sides_that_no_test_reaches() {
    let project = review(&["status == 'completed'"]);
    let report = project.zuno("test --coverage --format json").exits(0).json();
    assert_eq!(
        report["coverage"]["unreached"],
        json!([
            { "workflow": "w", "node": "security" },
            { "workflow": "w", "node": "security", "condition": "when", "value": true },
            { "workflow": "w", "node": "verdict", "condition": "assert", "value": false },
        ])
    );
    let other = "workflow: w\ngiven:\n  files: { output: [auth/a.rs] }\n  each: { output: x }\n  \
        security: { output: x }\n  verdict: { output: { verdict: reject } }\n";
    project.write(".zuno/test/u.yaml", expecting(other, &["status == 'failed'"]));
    project.zuno("test --coverage").exits(0).says(&["4 of 4 nodes, 4 of 4 sides"]);
}

#[test]
fn a_committed_plan_is_tested_without_the_config() {
    let project = review(&["nodes.security.status == 'omitted'"]);
    project.zuno("plan -o plan.json").exits(0);
    project.write(WORKFLOW_FILE, REVIEW.replace("auth/", "src/")).zuno("test").exits(1);
    project.write("zuno.json", "{ broken").zuno("test --plan plan.json").exits(0);
    project.write("plan.json", project.read("plan.json").replace("auth/", "src/"));
    project.zuno("test --plan plan.json").exits(1).says(&["digest"]);
}

#[test]
fn with_the_flag_a_command_runs_sandboxed_in_a_copy() {
    if lacks_sandbox() {
        return;
    }
    let provider = Provider::echoing();
    let project = Project::empty().with_env("GH_TOKEN", "a-real-credential");
    project.configure(&provider.url, json!({}));
    let (original, port) = (project.path("notes.txt"), provider.port());
    let nodes = json!([
        { "id": "change", "run": "echo new >> notes.txt" },
        { "id": "see", "run": "cat notes.txt", "dependsOn": ["change"], "output": "lines" },
        { "id": "outside", "run": format!("echo x > {}", original.display()), "continueOnError": true },
        {
            "id": "publish",
            "run": ["bash", "-c", format!("echo \"[$GH_TOKEN]\"; echo > /dev/tcp/127.0.0.1/{port}")],
            "sandbox": { "mode": "danger-full-access", "network": "allow", "env": ["GH_TOKEN"] },
            "continueOnError": true,
        },
        { "id": "stood-in", "run": "exit 1" },
    ]);
    let expectations = [
        "status == 'completed' && nodes.see.output == ['old', 'new']",
        "nodes.outside.status == 'failed'",
        "nodes.publish.status == 'failed' && nodes.publish.output.startsWith('[]')",
    ];
    project.write(".zuno/workflow/w.json", json!({ "nodes": nodes }).to_string());
    project.write(
        TEST,
        expecting("workflow: w\ngiven: { stood-in: { exitCode: 0 } }\n", &expectations),
    );
    project.write("notes.txt", "old\n").write("../tmp/kept", "");
    let before = files_in(&project.path("../"));
    project
        .zuno("test --trust-project")
        .exits(1)
        .says(&["`change` has no stand-in", "--run-commands"]);
    project.shell("TMPDIR=$PWD/../tmp zuno test --trust-project --run-commands").exits(0);
    assert_eq!(files_in(&project.path("../")), before);
}

#[test]
fn with_all_commands_run_the_scripted_edits_decide_whether_a_test_passes() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::example("fix-tests");
    let script = project.read("slug.sh");
    let ran = project.zuno("test --run-commands=all --verbose").exits(0);
    ran.says(&["gave plans,-not-promises", "ok: Plans, not promises"]);
    assert_eq!(project.read("slug.sh"), script);

    let file = ".zuno/test/the-second-attempt-passes.yaml";
    project.write(file, project.read(file).replace("' ,' '--'", "' ' '-'"));
    project.zuno("test --run-commands").exits(0);
    project.zuno("test --run-commands=all").exits(1).says(&["`attempt[2].fix` has no stand-in"]);

    project.write("slug.sh", "echo another script");
    let ran = project.zuno("test --run-commands=all").exits(1);
    ran.says(&["failed-call", "slug.sh"]).never_says("missing-stand-in");
    project.zuno("test --run-commands all").exits(1).says(&["--run-commands=all"]);
}

#[test]
fn a_scripted_call_reaches_nothing_outside_the_copy() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::offline(json!({ "sandbox": { "mode": "danger-full-access" } }));
    let nodes = json!([
        { "id": "a", "agent": "fixer" },
        { "id": "see", "run": "ls *.txt", "dependsOn": ["a"], "output": "lines" },
    ]);
    let write =
        |path: &str| json!({ "tool": "write", "arguments": { "filePath": path, "content": "" } });
    let turns = json!([
        write("made.txt"),
        write(project.path("escaped.txt").to_str().unwrap()),
        write("link/escaped.txt"),
        merged(write("told.txt"), json!({ "result": "Written." })),
        { "tool": "shell", "arguments": { "command": "touch ran.txt" } },
    ]);
    let expect = [
        "nodes.see.output == ['made.txt']",
        "calls.map(c, c.denied) == [false, true, true, false, false]",
    ];
    let test = json!({ "workflow": "w", "yes": true, "given": { "a": { "turns": turns } }, "expect": expect });
    project.write(".zuno/workflow/w.json", json!({ "nodes": nodes }).to_string());
    std::os::unix::fs::symlink(project.path(""), project.path("link")).unwrap();
    project.write(".zuno/test/t.json", test.to_string());
    project.zuno("test --trust-project --run-commands").exits(0);
    assert!(!project.path("escaped.txt").exists() && !project.path("made.txt").exists());
}

#[test]
fn a_failed_run_becomes_a_test_without_its_credentials() {
    const KEY: &str = "key-of-the-provider-0123456789";
    const OTHER: &str = "known-only-to-the-environment";
    const FOREIGN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let provider = Provider::new(|request| match request.node().as_str() {
        "verdict" => Answer::text(r#"{"verdict": "reject"}"#),
        _ => Answer::text(&format!("It holds {KEY}, {OTHER} and {FOREIGN}.")),
    });
    let project = Project::on(&provider, served_as(json!({ "env": ["P_KEY"] }), json!({})));
    let project = project.with_env("P_KEY", KEY).with_env("DEPLOY_TOKEN", OTHER);
    project.write(WORKFLOW_FILE, REVIEW.replace("touch ran", "echo auth/a.rs"));
    project.run_workflow("--trust-project --input base=dev").exits(1);

    project.zuno(&format!("test --from last -o {TEST}")).exits(0).says(&["Masked"]);
    let written = project.read(TEST);
    assert_has(&written, &["base: dev", "It holds", "verdict: reject", "status == 'failed'"]);
    assert!([KEY, OTHER, FOREIGN].iter().all(|secret| !written.contains(secret)), "{written}");
    project.zuno("test --trust-project").exits(0);
    project.zuno(&format!("test --from last -o {TEST}")).exits(1).says(&["exists already"]);
    // It guards the way that the run took.
    project.write(WORKFLOW_FILE, REVIEW.replace("auth/", "src/"));
    project.zuno("test --trust-project").exits(1);
}

#[test]
fn a_test_from_a_run_keeps_what_a_person_allowed_and_refused() {
    let provider = Provider::playing([Answer::calls([read("zuno.json")])]);
    let rules = json!({ "permission": { "rules": { "workflow": "ask", "read": "ask" } } });
    let project = Project::on(&provider, merged(workflow(&[("a", &[])]), rules));
    let terminal = Terminal::start(project.command("run --workflow w"));
    terminal.wait_for("[y/N]").type_line("y");
    terminal.wait_for("to call `read").type_line("n");
    terminal.exits(0);
    project.zuno(&format!("test --from last -o {TEST}")).exits(0);
    assert_has(&project.read(TEST), &["nodes.a.denials == 1"]);
}

#[test]
fn a_test_from_an_agents_run_guards_its_denials() {
    let change = Answer::call("write", json!({ "filePath": "a.txt", "content": "" }));
    let provider = Provider::playing([change]);
    let project = Project::on(&provider, json!({}));
    project.run("--agent plan").exits(0);
    project.zuno(&format!("test --from last -o {TEST}")).exits(0);
    project.zuno("test").exits(0);
    project.write(TEST, project.read(TEST).replace("agent: plan", "agent: build"));
    project.zuno("test").exits(1).says(&["`denials == 1` is false"]);
}

#[test]
fn a_test_from_a_run_that_failed_fast_holds_what_had_ended() {
    let provider = Provider::new(|request| match request.node().as_str() {
        "slow" => Answer::silence(),
        "broken" => Answer::error(400, "invalid", "no"),
        _ => Answer::text("done"),
    });
    let nodes = workflow(&[("slow", &[]), ("a", &[]), ("broken", &["a"]), ("late", &["slow"])]);
    let project = Project::on(&provider, nodes);
    project.run_workflow("--fail-fast").exits(1);
    let written = project.zuno("test --from last -o -").exits(0).stdout;
    assert!(written.ends_with(
        "expect:\n  - status == 'failed'\n  - nodes.a.status == 'completed'\n  \
         - nodes.broken.status == 'failed'\n"
    ));
}

#[test]
fn a_scaffold_passes_for_each_workflow_of_the_examples() {
    for (example, workflow) in [
        ("dependency-upgrade", "upgrade"),
        ("dependency-upgrade", "ship"),
        ("parallel-edits", "sweep"),
        ("pr-review", "review"),
        ("release-check", "release-check"),
    ] {
        let project = Project::example(example);
        project.zuno(&format!("test --trust-project --scaffold {workflow}")).exits(0);
        assert_has(
            &project.read(&format!(".zuno/test/{workflow}.yaml")),
            &["status == 'completed'"],
        );
        assert_eq!(project.rules("--trust-project"), [""; 0]);
        project.zuno("test --trust-project").exits(0).says(&[&format!("test {workflow} ... ok")]);
    }
    review(&[]).zuno("test --scaffold ww").exits(2).says(&["did you mean `w`"]);
}
