//! Loops, assertions, fan-outs, groups, inner workflows and inputs.

use crate::support::*;

const REPAIR: &str = "
nodes:
  - id: attempt
    repeat: { until: nodes.test.exitCode == 0, max: 3 }
    nodes:
      - { id: fix, agent: fixer, prompt: Make the tests pass. }
      - { id: test, run: [python3, -B, -m, unittest], dependsOn: [fix], continueOnError: true }
  - { id: done, run: touch done, dependsOn: [attempt] }";

fn broken_program(provider: &Provider) -> Project {
    let project = Project::with_workflow(provider, REPAIR)
        .with_env("PYENV_ROOT", &std::env::var("PYENV_ROOT").unwrap_or_default());
    project.write("calc.py", "def add(a, b):\n    return a - b\n").write(
        "test_calc.py",
        "import unittest, calc\nclass Test(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n",
    );
    project
}

#[test]
fn a_real_program_is_repaired_in_the_second_round() {
    let provider = Provider::new(|request| match request.turn() {
        0 if request.has("AssertionError: -1 != 5") => Answer::call(
            "edit",
            json!({ "filePath": "calc.py", "oldString": "a - b", "newString": "a + b" }),
        ),
        _ => Answer::text("All tests pass."),
    });
    let project = broken_program(&provider);
    let ran = project.run_workflow("").exits(0);
    let exit_codes =
        ["attempt[0].test", "attempt[1].test"].map(|path| ran.instance(path)["exit_code"].take());
    assert_eq!((exit_codes, provider.count()), ([json!(1), json!(0)], 3));
    assert!(project.path("done").exists() && !provider.requests()[0].has("<previous>"));
}

#[test]
fn a_program_that_is_never_repaired_ends_exhausted() {
    let provider = Provider::new(|_| Answer::text("All tests pass."));
    let project = broken_program(&provider);
    let ran = project.run_workflow("").exits(1).says(&["-1 != 5", "Start a new run"]);
    assert_eq!(
        (ran.failure(), ran.nodes()),
        (json!("exhausted"), vec!["attempt failed".into(), "done skipped".into()])
    );
    assert_eq!((project.resume("").exits(1).failure(), provider.count()), (json!("exhausted"), 3));
}

const VERDICT: &str = "
nodes:
  - id: verdict
    agent: oracle
    output: { type: object, properties: { safe: { type: boolean } }, required: [safe] }
    assert: output.safe && 'hidden' != ''";

#[test]
fn a_false_assert_fails_without_a_repair_and_keeps_the_output() {
    let provider = Provider::new(|_| Answer::text(r#"{"safe": false}"#));
    let project = Project::with_workflow(&provider, VERDICT);
    let ran = project
        .zuno("run --workflow w")
        .exits(1)
        .says(&["its `assert` is false; it is `output.safe"]);
    assert_eq!(ran.json(), json!({ "safe": false }));
    assert_eq!((project.resume("").exits(1).failure(), provider.count()), (json!("assertion"), 1));
}

#[test]
fn no_model_sees_an_assert() {
    let provider = Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("", 0) => Answer::call("workflow", json!({ "workflow": "w", "prompt": "go" })),
        _ => Answer::text(r#"{"safe": false}"#),
    });
    let workflow = format!(
        "{VERDICT}\n    continueOnError: true\n  - {{ id: next, agent: oracle, dependsOn: [verdict] }}"
    );
    Project::with_workflow(&provider, &workflow).run("").exits(0);
    assert_has(&provider.prompt_of("next"), &["its `assert` is false"]);
    assert_has(&provider.last().results()[0], &["its `assert` is false"]);
    assert!(provider.requests().iter().all(|request| !request.has("hidden")));
}

#[test]
fn an_until_that_reads_the_exit_code_goes_on_after_a_bad_one() {
    let project = Project::offline_workflow(
        "
inputs: { last: { type: integer } }
nodes:
  - id: poll
    run: printf \"$P$N\"; [ $N = 2 ] && exit $LAST; exit 75
    with: { N: index, LAST: inputs.last, P: \"has(previous) ? previous : ''\" }
    repeat: { until: exitCode != 75, max: 5 }",
    );
    assert_eq!(project.run_workflow("--input last=0").exits(0).finished()["output"], "012");
    assert_eq!(
        project.run_workflow("--input last=1").exits(1).says(&["node `poll[2]`"]).failure(),
        "command"
    );
}

#[test]
fn values_reach_an_agent_as_labelled_parts_and_reading_a_node_passes_nothing() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
inputs: { base: { type: string }, depth: { type: integer, default: 2 } }
nodes:
  - { id: count, run: 'echo 3.0', output: { type: integer } }
  - { id: unseen, agent: oracle }
  - id: each
    agent: oracle
    attachments: false
    when: size(nodes.unseen.output) > 0
    forEach: { in: \"[{'path': 'a', 'n': nodes.count.output + inputs.depth}]\", max: 1 }
    with: { next: item.n + index + 1 }
    prompt: Review ${{ item }}.",
    );
    project
        .write("notes.txt", "attached words")
        .run_workflow("go --input base=1.10 --file notes.txt")
        .exits(0);
    assert_eq!(
        provider.prompt_of("each"),
        "go\n\n<input name=\"base\">\n1.10\n</input>\n\n<input name=\"depth\">\n2\n</input>\n\n\
         <item>\n{\"n\":5,\"path\":\"a\"}\n</item>\n\n<value name=\"next\">\n6\n</value>\n\n\
         Your step, `each`:\nReview ${{ item }}."
    );
    assert_has(&provider.prompt_of("unseen"), &["attached words"]);
}

#[test]
fn an_item_is_not_sent_the_list_that_it_comes_from() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
inputs: { files: { type: array }, topics: { type: array, default: [style] } }
nodes: [{ id: each, agent: oracle, forEach: { in: inputs.files, max: 9 } }]",
    );
    project.run_workflow(r#"--input files=["first.rs"]"#).exits(0);
    project.run_workflow(r#"--input files=["second.rs","first.rs"] --reuse last"#).exits(0);
    assert!(
        provider.count() == 2 && provider.last().has("style") && !provider.last().has("first.rs")
    );
}

#[test]
fn bad_inputs_refuse_the_run_and_a_flag_overrides_a_file() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
inputs:
  level: { enum: [low, high] }
  files: { type: array, items: { type: string }, default: [] }
nodes: [{ id: a, agent: oracle }]
output: inputs",
    );
    for (flags, words) in [
        ("", "input `level` is missing"),
        ("--input level=mid", "input `level` does not match"),
        ("--input levl=low", "did you mean `level`?"),
        ("--input level=low --input files=a.rs", "is not of type \"array\""),
        ("--input level=low --input level=high", "given twice"),
        ("--inputs missing.json", "missing.json"),
        ("--inputs list.json", "not an object"),
    ] {
        project.write("list.json", "[]").run_workflow(flags).exits(3).says(&[words]);
    }
    assert_eq!(provider.count(), 0);
    project
        .write("in.YAML", "\u{feff}level: low\r\nfiles: [a]\r\n")
        .write("in.json", r#"{"level": "low", "files": ["a"],}"#);
    for file in ["in.YAML", "in.json"] {
        let ran = project.run_workflow(&format!("--inputs {file} --input level=high")).exits(0);
        assert_eq!(ran.finished()["output"], json!({ "files": ["a"], "level": "high" }));
    }
}

#[test]
fn an_inner_workflow_sees_only_its_inputs_and_its_instances_have_paths() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, "
inputs: { secret: { type: string, default: outer } }
nodes:
  - { id: each, workflow: half, forEach: { in: '[3, 0]', max: 2 }, with: { of: item }, continueOnError: true }
output: \"[nodes.each.output, [inputs.secret]]\"");
    project.write(
        ".zuno/workflow/half.yml",
        "
inputs: { of: { type: number, minimum: 1 } }
nodes: [{ id: look, agent: oracle }]
output: inputs.of / 2.0",
    );
    let ran = project.run_workflow("").exits(0);
    assert_eq!(ran.finished()["output"], json!([[1.5], ["outer"]]));
    assert_eq!(ran.instance("each[0].look")["status"], "completed");
    assert_has(&ran.instance("each[1]")["error"].to_string(), &["input `of` does not match"]);
    assert!(provider.count() == 1 && !provider.last().has("outer"));
}

#[test]
fn max_parallel_bounds_all_the_work_of_a_workflow() {
    let provider = Provider::new(|_| {
        std::thread::sleep(std::time::Duration::from_millis(30));
        Answer::text("ok")
    });
    let project = Project::with_workflow(
        &provider,
        "
maxParallel: 3
maxAgents: 2
nodes:
  - id: outer
    forEach: { in: '[1, 2, 3]', max: 3 }
    nodes: [{ id: inner, agent: oracle, forEach: { in: '[1, 2, 3, 4]', max: 4 } }]
  - { id: beside, agent: oracle }",
    );
    assert_eq!(project.run_workflow("").exits(0).instance("outer[2].inner[3]")["output"], "ok");
    assert!(provider.count() == 13 && (2..=3).contains(&provider.peak()), "{}", provider.peak());
}

#[test]
fn continue_on_error_does_not_cover_a_spent_budget() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
maxParallel: 1
nodes:
  - id: group
    continueOnError: true
    nodes:
      - { id: broken, run: exit 1 }
      - { id: each, agent: oracle, forEach: { in: '[1, 2, 3]', max: 3 }, continueOnError: true }
  - { id: after, run: touch after, dependsOn: [group] }",
    );
    project.run_workflow("--max-sessions 2").exits(4);
    assert!(!project.path("after").exists());
    assert_eq!(
        project.resume("--max-sessions 3").exits(0).nodes(),
        ["group failed", "after completed"]
    );
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_groups_timeout_and_fail_fast_stop_its_work() {
    let workflow = |group: &str, beside: &str| {
        format!(
            "
nodes:
  - {{ id: group, nodes: [{{ id: slow, run: touch began; sleep 600, idempotent: true }}]{group} }}
  - {{ id: beside, run: '{beside}' }}"
        )
    };
    let project =
        Project::offline_workflow(&workflow("", "until [ -e began ]; do sleep 0.01; done; exit 1"));
    assert_eq!(
        project.run_workflow("--fail-fast").exits(1).nodes(),
        ["group cancelled", "beside failed"]
    );
    let ran = project
        .write(
            WORKFLOW_FILE,
            workflow(", timeoutMs: 200", "true").replace(", idempotent: true", ""),
        )
        .run_workflow("")
        .exits(1);
    assert_eq!(
        (ran.failure(), ran.nodes()),
        (json!("timeout"), vec!["group failed".into(), "beside completed".into()])
    );
}

#[test]
fn only_runs_one_instance_and_what_it_needs() {
    let provider =
        Provider::new(|request| Answer::text(&format!("{}{}", request.node(), request.item())));
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - { id: files, run: seq 3, output: lines }
  - { id: unrelated, agent: oracle }
  - id: each
    forEach: { in: nodes.files.output, max: 5 }
    assert: size(output) > 100
    nodes:
      - { id: first, agent: oracle }
      - { id: second, agent: oracle, dependsOn: [first] }
      - { id: third, agent: oracle, dependsOn: [second] }
  - { id: last, run: touch last, dependsOn: [each] }",
    );
    let ran = project.run_workflow("--only each[1].second").exits(0);
    assert_eq!(
        ran.nodes(),
        ["files completed", "unrelated omitted", "each completed", "last omitted"]
    );
    assert_eq!(
        (ran.finished()["output"].take(), provider.nodes()),
        (json!(["second2"]), vec!["first".into(), "second".into()])
    );
    assert_eq!(project.run_workflow("--only each[0]").exits(1).failure(), "assertion");
    project.run_workflow("--only each[4]").exits(1).says(&["no item 4"]);
    project
        .run_workflow("--only each[0].secnod")
        .exits(3)
        .says(&["did you mean `each[0].second`?"]);
    project.run_workflow("--only files[0]").exits(3);
}

#[test]
fn a_denial_can_fail_a_node_or_the_run() {
    let provider = Provider::new(|request| match request.turn() {
        0 => Answer::call("shell", json!({ "command": "git push" })),
        _ => Answer::text("Pushed."),
    });
    let project = Project::on(
        &provider,
        json!({ "permission": { "rules": { "shell": { "git push*": "deny" } } } }),
    );
    project.write(WORKFLOW_FILE, "nodes: [{ id: push, agent: fixer }]").run_workflow("").exits(0);
    let ran = project
        .run_workflow("--fail-on-denial")
        .exits(1)
        .says(&["`fixer` was denied `shell git push`"]);
    assert_eq!(
        (ran.failure(), ran.finished()["output"].take()),
        (json!("denied"), json!("Pushed."))
    );
    project.resume("").exits(1);
    project.run_workflow("--fail-on-denial --reuse last").exits(1).says(&["reused node `push`"]);
    project.run(&format!("--fail-on-denial {ANY_KERNEL}")).exits(1);
    project.write(WORKFLOW_FILE, "nodes: [{ id: push, agent: fixer, assert: denials == 0 }]");
    assert_eq!(project.run_workflow("").exits(1).failure(), "assertion");
}

#[test]
fn standard_output_has_one_shape_whether_or_not_a_node_failed() {
    let project = Project::offline_workflow("
inputs: { side: { type: integer, default: 0 }, main: { type: integer, default: 0 } }
nodes:
  - { id: side, run: exit $C, with: { C: inputs.side } }
  - { id: main, run: 'echo [1]; echo oops >&2; exit $C', with: { C: inputs.main }, output: { type: array } }");
    let run = |flags: &str| project.zuno(&format!("run --workflow w {ANY_KERNEL} {flags}"));
    assert_eq!(run("").exits(0).stdout, "[1]\n");
    assert_eq!(run("--input side=1").exits(1).stdout, "[1]\n");
    assert_eq!(run("--input main=1").exits(1).says(&["  | oops"]).stdout, "");
}

#[test]
fn a_model_gives_a_workflow_typed_inputs() {
    let call = |inputs| {
        Answer::call("workflow", json!({ "workflow": "w", "prompt": "", "inputs": inputs }))
    };
    let provider = Provider::playing([
        call(json!({ "n": "two" })),
        call(json!({ "n": 2, "nodes": [] })),
        call(json!({ "n": 2 })),
    ]);
    let project = Project::with_workflow(
        &provider,
        "
inputs: { n: { type: integer } }
nodes: [{ id: count, run: seq $N, with: { N: inputs.n }, output: lines }]
output: size(nodes.count.output) * 21",
    );
    let ran = project.run(ANY_KERNEL).exits(0);
    assert!(provider.last().has(r#"{\"n\":{\"type\":\"integer\"}}"#));
    assert_each_has(
        &provider.last().results(),
        &["input `n` does not match", "there is no input `nodes`", "42"],
    );
    assert_eq!(ran.events("command_started").len(), 1);
}

#[test]
fn large_values_survive_the_journal() {
    let project = Project::offline_workflow(
        "
inputs: { text: { type: string } }
nodes:
  - { id: lines, run: seq 100000, output: lines }
  - { id: ok, approval: Go?, with: { all: nodes.lines.output } }
  - id: each
    dependsOn: [ok]
    forEach: { in: \"[inputs.text, nodes.lines.output.join('')]\", max: 2 }
    nodes:
      - { id: wait, approval: And this? }
      - { id: count, run: wc -c, stdin: item, dependsOn: [wait], output: { type: integer } }",
    );
    project
        .write("in.json", json!({ "text": "x".repeat(200_000) }).to_string())
        .run_workflow("--inputs in.json")
        .exits(5);
    project.resume("--approve ok").exits(5);
    let ran = project.resume("--approve each[0].wait --approve each[1].wait").exits(0);
    assert_eq!(ran.finished()["output"], json!([200_000, 488_895]));
    assert!(project.journal().len() < 50_000, "{}", project.journal().len());
}

#[test]
fn reuse_pays_again_only_for_the_item_that_failed_its_check() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - id: group
    nodes: [{ id: each, agent: oracle, forEach: { in: '[1, 2, 3]', max: 3 }, assert: item != 2 }]",
    );
    project.run_workflow("").exits(1);
    project.run_workflow("--reuse last").exits(1);
    assert_eq!((provider.count(), provider.last().item()), (4, "2".to_owned()));
}

#[test]
fn a_covered_failure_stops_nothing_and_is_not_tried_again() {
    let project = Project::offline_workflow(
        "
nodes:
  - id: group
    continueOnError: true
    nodes:
      - { id: broken, run: echo x >> log; exit 1 }
      - { id: slow, run: 'until [ -s log ]; do sleep 0.01; done; sleep 0.3' }
      - { id: ok, approval: Go?, dependsOn: [slow] }
  - { id: check, run: 'true', assert: exitCode == 1, continueOnError: true }
  - { id: last, run: test -e fixed, dependsOn: [group] }
  - { id: other, run: test -e fixed, dependsOn: [check] }",
    );
    project.run_workflow("--fail-fast --only last").exits(5);
    project.run_workflow("").exits(1).never_says("Start a new run");
    project.write("fixed", "").resume("--approve group.ok").exits(0);
    assert_eq!(project.read("log"), "x\nx\n");
}

#[test]
fn a_budget_that_is_spent_beside_it_does_not_uncover_a_failure() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - { id: broken, run: echo x >> log; sleep 1; exit 1, continueOnError: true }
  - { id: begun, run: 'until [ -s log ]; do sleep 0.01; done' }
  - { id: each, agent: oracle, forEach: { in: '[1, 2]', max: 2 }, dependsOn: [begun] }",
    );
    project.run_workflow("--max-sessions 1").exits(4);
    project.resume("--max-sessions 2").exits(0);
    assert_eq!(project.read("log"), "x\n");
}

#[test]
fn a_round_that_succeeds_with_the_wrong_output_ends_its_loop() {
    let project = Project::offline_workflow(
        "
nodes:
  - id: poll
    run: echo oops
    output: { type: object, properties: { ok: { type: boolean } }, required: [ok] }
    repeat: { until: exitCode == 0 && output.ok, max: 3 }",
    );
    assert_eq!(project.run_workflow("").exits(1).failure(), "invalid_output");
}
