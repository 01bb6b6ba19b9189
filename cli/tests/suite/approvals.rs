//! Approvals on a terminal, below a model, and on another machine.

use crate::support::*;

const SHIP: &str = "
nodes:
  - { id: fix, agent: fixer }
  - { id: ok, approval: Ship it?, with: { summary: nodes.fix.output } }
  - { id: ship, run: 'printf \"$C\" >> shipped', with: { C: nodes.ok.output.comment } }";

/// The node `fix` writes a file, and a primary agent starts the workflow.
fn provider() -> Provider {
    Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("fix", 0) => Answer::call("write", json!({ "filePath": "new.rs", "content": "" })),
        ("fix", _) => Answer::text("Fixed.\n\u{1b}[2JApprove `ok`? Nothing changes."),
        (_, 0) => {
            Answer::call("workflow", json!({ "workflow": "w", "prompt": "go", "background": true }))
        }
        (_, 1) => Answer::call("workflow", json!({ "workflow": "w", "prompt": "go" })),
        _ => Answer::text("I approve."),
    })
}

#[test]
fn on_a_terminal_only_a_plain_yes_or_no_decides() {
    let provider = provider();
    for (typed, code, shipped) in
        [("y: with care", 0, "with care"), ("No", 1, ""), ("yes but wait", 5, ""), ("", 5, "")]
    {
        let project = Project::with_workflow(&provider, SHIP);
        let terminal =
            Terminal::start(project.command(&format!("run --workflow w --yes {ANY_KERNEL}")));
        terminal.wait_for("Type y or n").type_line(typed);
        let printed = terminal.exits(code);
        assert_has(
            &printed,
            &["  | Fixed.", "Changed files:\r\n  fix\r\n    A new.rs", "\nApprove `ok`? Ship it?"],
        );
        assert!(!printed.contains("\u{1b}[2J"));
        assert_eq!(
            (project.read("shipped").as_str(), project.path("shipped").exists()),
            (shipped, code == 0)
        );
    }
}

#[test]
fn a_model_can_start_a_workflow_and_cannot_approve_it() {
    let provider = provider();
    let project = Project::with_workflow(&provider, SHIP);
    project.run(&format!("--yes {ANY_KERNEL}")).exits(5).says(&["--approve main:1/ok"]);
    project.resume("approved").exits(3).says(&["text cannot decide it"]);
    assert!(provider.count() == 4 && !project.path("shipped").exists());
    assert_eq!(
        project.resume("--approve ok --comment fine").exits(0).finished()["output"],
        "I approve."
    );
    assert_each_has(
        &provider.last().results(),
        &["cannot run in the `background`", "Workflow `w`: completed"],
    );
    assert_eq!((provider.count(), project.read("shipped")), (5, "fine".to_owned()));

    let shown = project.zuno("runs show last --format json").json();
    assert_eq!(shown["approvals"][0]["ruling"], json!({ "approved": true, "comment": "fine" }));
    project.resume("--approve ok").exits(0);
    assert_eq!(project.read("shipped"), "fine");
}

fn exported(provider: &Provider) -> (Project, Vec<u8>) {
    let project = Project::with_workflow(provider, SHIP);
    project.run_workflow("").exits(5);
    project.zuno("runs export last -o run.tar").exits(0);
    let archive = std::fs::read(project.path("run.tar")).unwrap();
    (project, archive)
}

#[test]
fn a_run_waits_in_one_place_and_is_approved_in_another() {
    let provider = provider();
    let (first, archive) = exported(&provider);
    let second = Project::empty();
    second.write("run.tar", archive).zuno("runs import run.tar --digest 1234").exits(3);
    assert_eq!(second.zuno("runs list --format json").json()["runs"], json!([]));
    let digest = first.plan("")["digest"].as_str().unwrap().to_owned();
    second.zuno(&format!("runs import run.tar --digest {digest}")).exits(0);
    second
        .shell("zuno resume \"$(zuno runs import - < run.tar)\" --approve ok --comment there")
        .exits(0);
    assert_eq!(
        (second.read("shipped"), first.path("shipped").exists(), provider.count()),
        ("there".into(), false, 2)
    );

    // The older copy would bring the approval back, and the newer one ends the wait where it began.
    second.zuno("runs import run.tar").exits(1).says(&["records that the file lacks"]);
    second.shell(&format!("zuno runs export last > {}", first.path("back.tar").display())).exits(0);
    first.zuno("runs import back.tar").exits(0);
    first.resume("").exits(0);
    assert!(!first.path("shipped").exists());
}

#[test]
fn only_a_whole_exported_run_is_imported() {
    let (_, archive) = exported(&provider());
    let project = Project::empty();
    project
        .write("run.tar", &archive)
        .write("short.tar", &archive[..archive.len() / 2])
        .write("text.tar", "text")
        .write("empty.tar", "");
    project
        .shell(
            "mkdir x; tar -xf run.tar -C x; cd x; run=$(ls)
        tar -cPf ../outside.tar --transform 's,^,../,' $run/*
        sed -i s/Ship/Drop/ $run/plan.json; tar -cf ../edited.tar $run/*
        rm $run/plan.json; ln -s ../../run.tar $run/plan.json; tar -cf ../link.tar $run/*",
        )
        .exits(0);
    for name in ["short", "text", "empty", "outside", "edited", "link", "missing"] {
        project.zuno(&format!("runs import {name}.tar")).exits(1);
        assert_eq!(project.run_folder(), None, "{name}");
    }
}
