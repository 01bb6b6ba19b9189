//! Twelve faults that users have reported of other workflow tools.

use std::fs;

use crate::support::*;

#[test]
fn an_omitted_branch_does_not_spread_past_a_join_and_says_why() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
inputs: { deep: { type: boolean, default: false } }
nodes:
  - { id: maybe, agent: oracle, when: inputs.deep }
  - { id: follower, agent: oracle, dependsOn: [maybe] }
  - { id: always, agent: oracle }
  - { id: join, agent: oracle, dependsOn: [follower, always] }
  - { id: after, agent: oracle, dependsOn: [join] }
  - { id: broken, run: exit 1 }
  - { id: lost, agent: oracle, dependsOn: [always, broken] }",
    );
    let ran = project.run_workflow("").exits(1);
    assert_eq!(
        ran.nodes(),
        [
            "maybe omitted",
            "follower omitted",
            "always completed",
            "join completed",
            "after completed",
            "broken failed",
            "lost skipped"
        ]
    );
    assert_eq!(ran.instance("maybe")["reason"], "`inputs.deep` is false");
    assert_has(&ran.instance("lost")["error"].to_string(), &["`broken`"]);
    assert!(!provider.prompt_of("join").contains("follower"));
}

#[test]
fn an_output_that_may_be_absent_needs_a_guard_and_a_default_hides_no_failure() {
    let workflow = |value: &str| {
        format!(
            "
inputs: {{ code: {{ type: integer }} }}
nodes:
  - {{ id: maybe, run: 'printf ran; exit $C', with: {{ C: inputs.code }}, when: inputs.code >= 0 }}
  - {{ id: reader, run: 'printf %s \"$V\"', with: {{ V: \"{value}\" }} }}"
        )
    };
    let project = Project::offline_workflow(&workflow("nodes.maybe.output"));
    assert_eq!(project.rules(""), ["error maybe-absent"]);
    project
        .write(WORKFLOW_FILE, workflow("has(nodes.maybe.output) ? nodes.maybe.output : 'default'"));
    assert_eq!(project.run_workflow("--input code=-1").exits(0).finished()["output"], "default");
    assert_eq!(project.run_workflow("--input code=0").exits(0).finished()["output"], "ran");
    assert_eq!(
        project.run_workflow("--input code=1").exits(1).nodes(),
        ["maybe failed", "reader skipped"]
    );
}

#[test]
fn a_value_never_becomes_shell_code() {
    const HOSTILE: &str = "'; touch a; \"$(touch b)\" `touch c` ${{ x }} {env:HOME} *\n-n \\";
    let provider = Provider::new(|_| Answer::text(HOSTILE));
    let project = Project::with_workflow(
        &provider,
        r#"
nodes:
  - { id: model, agent: oracle }
  - { id: variable, run: 'printf %s "$V"', with: { V: nodes.model.output } }
  - { id: input, run: [cat], stdin: nodes.model.output }
  - { id: words, run: [printf, '%s|', $V, '; touch d', '{env:HOME}'], with: { V: nodes.model.output } }"#,
    );
    let ran = project.run_workflow("").exits(0);
    assert_eq!(
        [&ran.instance("variable")["output"], &ran.instance("input")["output"]],
        [HOSTILE; 2]
    );
    assert_eq!(ran.instance("words")["output"], "$V|; touch d|{env:HOME}|");
    assert!(["a", "b", "c", "d"].iter().all(|name| !project.path(name).exists()));
}

#[test]
fn an_empty_list_completes_and_what_is_no_list_is_an_error() {
    let workflow = |output: &str| {
        format!(
            "
nodes:
  - {{ id: files, run: echo{output} }}
  - {{ id: each, agent: oracle, forEach: {{ in: nodes.files.output, max: 5 }} }}
  - {{ id: after, run: [cat], dependsOn: [each], stdin: nodes.each.output }}"
        )
    };
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, &workflow(", output: lines"));
    let ran = project.run_workflow("").exits(0);
    assert_eq!(
        (&ran.instance("each")["output"], &ran.finished()["output"]),
        (&json!([]), &json!("[]"))
    );
    assert_eq!(provider.count(), 0);
    assert_eq!(project.write(WORKFLOW_FILE, workflow("")).rules(""), ["error wrong-type"]);
}

#[test]
fn a_list_is_not_evaluated_where_the_condition_is_false() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, "
inputs: { parts: { type: integer } }
nodes:
  - { id: each, agent: oracle, when: inputs.parts != 0, forEach: { in: '[6 / inputs.parts]', max: 1 } }");
    let ran = project.run_workflow("--input parts=0").exits(0);
    assert_eq!(
        (ran.nodes(), ran.events("items_listed").len()),
        (vec!["each omitted".to_owned()], 0)
    );
    assert_eq!(
        project.run_workflow("--input parts=2").exits(0).events("items_listed")[0]["items"],
        json!([3])
    );
}

#[test]
fn each_item_has_its_own_slot_in_order_and_a_failed_one_stays_in_sight() {
    let provider = Provider::echoing();
    // The first item ends last.
    let project = Project::with_workflow(
        &provider,
        r#"
nodes:
  - id: each
    forEach: { in: "['a', 'b', 'c']", max: 3 }
    run: |
      if [ $I = a ]; then until [ -e c ]; do sleep 0.01; done; fi
      touch $I; printf out-$I; [ $I != b ]
    with: { I: item }
    continueOnError: true
  - { id: judge, agent: oracle, dependsOn: [each] }
output: "{'outputs': nodes.each.output, 'items': nodes.each.items.map(i, [i.item, i.status, string(i.exitCode)])}""#,
    );
    let items = json!([["a", "completed", "0"], ["b", "failed", "1"], ["c", "completed", "0"]]);
    let ran = project.run_workflow("").exits(0);
    assert_eq!(ran.finished()["output"], json!({ "outputs": ["out-a", "out-c"], "items": items }));
    assert_has(
        &provider.prompt_of("judge"),
        &["\"each[0]\">\n<item>a</item>\nout-a", "<item>b</item>", "exited with code 1"],
    );
}

#[test]
fn a_fan_out_needs_a_maximum_and_fails_before_its_first_item() {
    let workflow = |max: &str| {
        format!("
nodes:
  - {{ id: files, run: seq 4, output: lines }}
  - {{ id: each, agent: oracle, continueOnError: true, forEach: {{ in: nodes.files.output{max} }} }}")
    };
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, &workflow(", max: 3"));
    assert_eq!(
        project.run_workflow("").exits(1).says(&["has 4 items, and its `max` is 3"]).failure(),
        "too_many_items"
    );
    assert_eq!(provider.count(), 0);
    assert_eq!(project.write(WORKFLOW_FILE, workflow("")).rules(""), ["error missing-key"]);
    assert_eq!(
        project.write(WORKFLOW_FILE, workflow(", max: 10001")).rules(""),
        ["error invalid-value"]
    );
}

#[test]
fn a_resume_keeps_the_previous_round_the_list_and_the_finished_items() {
    let provider = Provider::new(|request| match request.number {
        3 => Answer::error(400, "", "down"),
        _ => Answer::text(&format!("{} in request {}", request.item(), request.number)),
    });
    let project = Project::with_workflow(
        &provider,
        "
maxParallel: 1
nodes:
  - { id: list, run: cat list, output: lines }
  - id: loop
    repeat: { until: index == 1, max: 2 }
    nodes: [{ id: each, agent: oracle, forEach: { in: nodes.list.output, max: 9 } }]",
    );
    project.write("list", "a\nb\n").run_workflow("").exits(1);
    let ran = project.write("list", "x\ny\nz\n").resume("").exits(0);
    assert_eq!(ran.finished()["output"], json!(["a in request 2", "b in request 4"]));
    assert_eq!(provider.count(), 5);
    assert_has(&provider.last().prompt(), &["<previous>\n[\"a in request 0\",\"b in request 1\"]"]);
}

#[test]
fn rounds_keep_their_own_outputs_and_a_bad_one_is_not_cached_for_ever() {
    let provider = Provider::new(|request| Answer::text(&format!("answer {}", request.number)));
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - id: loop
    repeat: { until: nodes.test.exitCode == 0, max: 2 }
    nodes:
      - { id: fix, agent: oracle }
      - { id: test, run: test -e good, dependsOn: [fix], continueOnError: true }
  - { id: version, run: cat good, dependsOn: [loop] }
  - { id: report, agent: oracle, dependsOn: [version] }",
    );
    let ran = project.run_workflow("").exits(1);
    assert_eq!(
        [&ran.instance("loop[0].fix")["output"], &ran.instance("loop[1].fix")["output"]],
        ["answer 0", "answer 1"]
    );
    // What never passed the tests is not offered again.
    project.write("good", "1").run_workflow("--reuse last").exits(0);
    assert_eq!(provider.nodes()[2..], ["fix", "report"]);
    let ran = project.run_workflow("--reuse last").exits(0);
    assert_eq!((provider.count(), ran.events("command_started").len()), (4, 2));
    project.write("good", "2").run_workflow("--reuse last").exits(0);
    assert_eq!(provider.nodes()[4..], ["report"]);
}

#[test]
fn a_word_in_prose_does_not_end_a_loop_and_running_out_of_rounds_fails() {
    let provider = Provider::new(|_| Answer::text(r#"{"done": false, "note": "I am not DONE"}"#));
    let project = Project::with_workflow(&provider, "");
    for until in ["output == 'DONE'", "output.contains('DONE')"] {
        let node =
            json!({ "id": "work", "agent": "oracle", "repeat": { "until": until, "max": 3 } });
        project
            .write(WORKFLOW_FILE, format!("nodes: [{node}]"))
            .zuno("check --deny-warnings")
            .exits(1)
            .says(&["prose-comparison"]);
    }
    project.write(
        WORKFLOW_FILE,
        "
nodes:
  - id: work
    agent: oracle
    output: { type: object, properties: { done: { type: boolean } }, required: [done] }
    repeat: { until: output.done, max: 3 }",
    );
    assert_eq!(project.run_workflow("").exits(1).failure(), "exhausted");
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_condition_without_a_value_fails_its_node() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(
        &provider,
        "
nodes:
  - { id: files, run: 'true', output: lines }
  - { id: gate, agent: oracle, when: \"nodes.files.output[0] == 'a'\" }",
    );
    let ran = project
        .run_workflow("")
        .exits(1)
        .says(&["its `when` has no value: an index is outside its list"]);
    assert_eq!((ran.failure(), provider.count()), (json!("expression"), 0));
    assert_eq!(
        project.write(WORKFLOW_FILE, "nodes: [{ id: a, agent: oracle, when: '1 <' }]").rules(""),
        ["error invalid-expression"]
    );
}

#[test]
fn an_approval_waits_without_a_terminal_and_is_decided_for_each_instance() {
    let project = Project::offline_workflow(
        "
nodes:
  - id: each
    forEach: { in: \"['a', 'b']\", max: 2 }
    nodes:
      - { id: ok, approval: Ship it?, with: { what: item } }
      - { id: ship, run: touch shipped-$I, with: { I: item }, dependsOn: [ok] }
  - { id: other, run: touch other }",
    );
    let shipped = || {
        fs::read_dir(project.path(""))
            .unwrap()
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().starts_with("shipped"))
            .count()
    };
    assert_eq!(project.run_workflow("--yes").exits(5).nodes(), ["each waiting", "other completed"]);
    project.resume("--yes").exits(5);
    project.resume("--approve each").exits(3).says(&["each[0].ok"]);
    project.resume("--comment looks-fine").exits(2);
    assert_eq!(shipped(), 0);

    project.resume("--approve each[1].ok").exits(5);
    assert!(project.path("shipped-b").exists());
    assert_eq!(
        project.resume("--reject each[0].ok --comment yes-but-no").exits(1).failure(),
        "rejected"
    );
    project.resume("--approve each[0].ok").exits(3).says(&["rejected already"]);
    assert_eq!((project.resume("").exits(1).failure(), shipped()), (json!("rejected"), 1));
}
