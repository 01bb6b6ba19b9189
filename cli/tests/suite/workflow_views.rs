//! How a workflow reads before, while and after it runs.

use crate::support::*;

const ALL_KINDS: &str = "
inputs:
  base: { type: string, default: main }
nodes:
  - { id: files, run: 'touch ran; seq 30', with: { BASE: inputs.base }, output: lines }
  - id: attempt
    repeat: { until: nodes.test.exitCode == 0, max: 3 }
    nodes:
      - { id: each, agent: oracle, forEach: { in: nodes.files.output, max: 40 }, prompt: Review it., continueOnError: true }
      - { id: test, run: [echo, <b>], dependsOn: [each], continueOnError: true }
  - { id: rare, agent: oracle, when: size(nodes.files.output) > 100, assert: size(output) < 0 }
  - { id: ok, approval: Ship <i>it</i>?, dependsOn: [attempt, rare] }
  - { id: ship, run: touch ran, dependsOn: [ok] }";

#[test]
fn the_plan_shows_inputs_commands_approvals_and_the_worst_case() {
    let project = Project::offline_workflow(ALL_KINDS);
    project.zuno("plan").exits(0).says(&[
        "base: a string, by default \"main\"",
        "touch ran; seq 30",
        "echo '<b>'",
        "Ship <i>it</i>?",
        "nodes.test.exitCode == 0, at most 3 rounds",
        "121 sessions, 5 commands, 1 approval",
    ]);
    project.zuno("plan --format mermaid").exits(0).never_says("<b>").says(&[
        "subgraph w0n1[\"attempt\"]",
        "w0n1u -.->|\"false, at most 3 rounds\"| w0n1",
        "w0n1u -->|true| w0n3",
        "w0n0 --> w0n2w",
        "w0n2w -->|true| w0n2",
    ]);
}

#[test]
fn diff_ranks_a_new_command_or_grant_and_a_removed_check_as_wider() {
    let project = Project::offline_workflow(ALL_KINDS);
    project.zuno("plan -o old.json").exits(0);
    for (old, new, is_wider) in [
        ("seq 30", "seq 31", true),
        ("  - { id: ship", "  - { id: more, run: ls }\n  - { id: ship", true),
        ("dependsOn: [ok]", "dependsOn: [ok], sandbox: { network: allow }", true),
        ("dependsOn: [ok]", "dependsOn: [attempt]", true),
        ("approval: Ship <i>it</i>?", "agent: oracle", true),
        ("approval: Ship <i>it</i>?", "approval: Ship <i>it</i>?, continueOnError: true", true),
        (", assert: size(output) < 0", "", true),
        ("max: 40", "max: 50", true),
        ("default: main", "default: other", true),
        ("default: main", "default: main, description: A branch.", false),
        ("when: size(nodes.files.output) > 100, ", "", true),
        ("max: 40", "max: 35", false),
        ("dependsOn: [ok]", "dependsOn: [ok], sandbox: { mode: read-only }", false),
        ("prompt: Review it.", "prompt: Review it., assert: size(output) > 0", false),
    ] {
        project
            .write(WORKFLOW_FILE, ALL_KINDS.replace(old, new))
            .zuno("plan --trust-project -o new.json")
            .exits(0);
        let diff = project.zuno("diff old.json new.json --format json").exits(1).json();
        assert_eq!(diff["changes"][0]["wider"], is_wider, "{new}: {diff:#}");
    }
}

#[test]
fn a_dry_run_takes_every_branch_once_and_runs_nothing() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, ALL_KINDS);
    let shown = [
        "command 1: files\n  touch ran; seq 30",
        "attempt[0].each[0] (oracle)",
        "rare (oracle)",
        "approval: ok",
        "2 requests shown, none sent; 3 commands shown, none run.",
    ];
    project.zuno("run --workflow w --dry-run").exits(0).says(&shown).never_says("Review it.");
    project.zuno("run --workflow w --dry-run --verbose --input base=dev").exits(0).says(&[
        "    Review it.",
        "    dev\n",
        "  system\n",
    ]);
    assert!(
        provider.count() == 0 && !project.path("ran").exists() && project.run_folder().is_none()
    );
}

#[test]
fn a_large_fan_out_is_a_progress_bar_and_each_instance_has_its_path() {
    let provider = Provider::new(|request| match request.item().as_str() {
        "8" => Answer::error(400, "", "no"),
        "30" => {
            std::thread::sleep(std::time::Duration::from_millis(500));
            Answer::text("late")
        }
        _ => Answer::text("fine"),
    });
    let project = Project::with_workflow(&provider, ALL_KINDS);
    let terminal = Terminal::start(project.command(&format!("run --workflow w {ANY_KERNEL}")));
    terminal.wait_for("-] 29/30, 1 failed").wait_for("Type y or n").type_line("");
    terminal.exits(5);

    let paths = ["attempt[0].each[7] (oracle)", "attempt[0].test (run)", "ok (approval)"];
    let bar = "[####################] 30/30, 1 failed";
    project
        .zuno("runs show last")
        .exits(0)
        .says(&paths)
        .says(&[bar, "rare: `size(", "Approve `ok`?"])
        .never_says("each[6]");
    project
        .zuno("runs show last --format html")
        .exits(0)
        .says(&paths)
        .says(&["each[6]", "&lt;b&gt;"])
        .never_says("<b>")
        .never_says("<i>");
    project.zuno("runs show last --session attempt[0].each[29]").exits(0).says(&["late"]);
    assert_eq!(project.zuno("runs show last --session attempt[0].test").exits(0).stdout, "<b>\n");
    let shown = project.zuno("runs show last --format json").json();
    assert_eq!(
        (&shown["status"], shown["instances"].as_array().unwrap().len()),
        (&json!("waiting"), 38)
    );
}

#[test]
fn the_events_of_a_workflow_match_their_schema() {
    let provider = Provider::echoing();
    let project = Project::with_workflow(&provider, ALL_KINDS);
    let schema = jsonschema::validator_for(&project.zuno("schema event").json()).unwrap();
    let records = [
        project.run_workflow("").exits(5).records(),
        project.resume("--approve ok").exits(0).records(),
    ]
    .concat();
    for kind in [
        "condition_evaluated",
        "items_listed",
        "command_started",
        "approval_requested",
        "approval_decided",
    ] {
        assert!(records.iter().any(|record| record["type"] == kind), "{kind}");
    }
    records.iter().for_each(|record| assert!(schema.is_valid(record), "{record}"));
    assert!(
        jsonschema::validator_for(&project.zuno("schema plan").json())
            .unwrap()
            .is_valid(&project.plan(""))
    );
}
