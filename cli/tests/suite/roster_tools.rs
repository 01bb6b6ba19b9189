//! `apply_patch`, `bg`, the plan and to-do tools, the `review` agent, and who is offered which.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn switched_on(tools: &[&str]) -> Value {
    json!({ "tools": Value::from_iter(tools.iter().map(|tool| (*tool, true))) })
}

fn patch(sections: &str) -> (&'static str, Value) {
    ("apply_patch", json!({ "patchText": format!("*** Begin Patch\n{sections}\n*** End Patch") }))
}

fn in_background(line: &str) -> (&'static str, Value) {
    ("shell", json!({ "command": line, "background": true }))
}

fn bg(action: &str, id: &str) -> (&'static str, Value) {
    ("bg", json!({ "action": action, "taskID": id }))
}

/// The tools of the first request.
fn offered(config: Value, flags: &str) -> String {
    let provider = Provider::playing([]);
    Project::on(&provider, config).run(&format!("{ANY_KERNEL} {flags}")).exits(0);
    provider.keep(&format!("tools-{}", provider.last().tools().len()));
    provider.last().tools().join(" ")
}

#[test]
fn a_headless_run_is_offered_no_tool_that_its_config_does_not_name() {
    let usual = "read glob grep write edit shell webfetch skill task council_run job job_cancel";
    assert_eq!(offered(json!({}), ""), usual);
    assert_eq!(offered(switched_on(&["question", "lsp", "web_search"]), ""), usual);
    assert_eq!(
        offered(switched_on(&["apply_patch", "bg", "todo_get"]), ""),
        format!("{usual} apply_patch todo_get bg")
    );
    assert_eq!(offered(json!({ "tools": { "apply_patch": false } }), ""), usual);
    assert_has(&offered(json!({}), "--agent deep"), &["plan_get plan_update todo_get todo_update"]);
    assert_eq!(
        offered(switched_on(&["apply_patch", "bg"]), "--agent explorer"),
        "read glob grep skill"
    );

    let (_, seen) = make_calls(
        &Project::empty(),
        json!({}),
        ANY_KERNEL,
        &[("question", json!({})), in_background("true")],
    );
    assert_each_has(&seen, &["only while a person is there", "needs the `bg` tool"]);
}

#[test]
fn a_tool_that_one_child_names_reaches_it_through_its_parent() {
    let provider = Provider::playing([Answer::call("task", task("designer", json!({})))]);
    let rules = json!({ "*": "deny", "read": "allow", "plan_get": "allow" });
    let designer =
        json!({ "mode": "subagent", "description": "d", "permission": { "rules": rules } });
    let project = Project::on(&provider, json!({ "agents": { "designer": designer } }));
    project.zuno("check --deny-warnings --trust-project").exits(0);
    project.run("").exits(0);
    assert_eq!(provider.requests()[1].tools(), ["read", "plan_get"]);
}

#[test]
fn a_patch_adds_updates_moves_and_deletes_and_can_be_undone() {
    let project = Project::empty();
    project
        .write("a.txt", "\u{feff}one\r\ntwo\r\n")
        .write("old.sh", "echo old\n")
        .write("gone.txt", "x\n");
    std::fs::set_permissions(project.path("old.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    project.commit_all();
    let sections = "*** Update File: a.txt\n@@\n one\n-two\n+TWO\n*** Add File: new/b.txt\n+b\n\
        *** Update File: old.sh\n*** Move to: bin/new.sh\n@@\n-echo old\n+echo new\n*** Delete File: gone.txt";
    let calls = [
        read("a.txt"),
        read("old.sh"),
        read("gone.txt"),
        patch(sections),
        patch("*** Delete File: new/b.txt"),
    ];
    let (_, seen) = make_calls(&project, switched_on(&["apply_patch"]), "", &calls);
    assert_has(
        &seen[3],
        &["Updated `a.txt`", "Added `new/b.txt`", "Added `bin/new.sh`", "Deleted `gone.txt`"],
    );
    assert_has(&seen[4], &["Deleted `new/b.txt`"]);
    assert_eq!(
        [project.read("a.txt"), project.read("bin/new.sh")],
        ["\u{feff}one\r\nTWO\r\n", "echo new\n"]
    );
    assert_eq!(project.path("bin/new.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!project.path("old.sh").exists() && !project.path("gone.txt").exists());

    project.zuno("runs undo last").exits(0);
    assert_eq!([project.read("old.sh"), project.read("gone.txt")], ["echo old\n", "x\n"]);
}

#[test]
fn a_patch_changes_nothing_unless_every_part_fits_and_is_allowed() {
    let project = Project::empty();
    project
        .write("a.txt", "one\n")
        .write("unread.txt", "x\n")
        .write("file", "")
        .write("../home/target", "x");
    std::os::unix::fs::symlink(project.path("../home/target"), project.path("link")).unwrap();
    let config = merged(
        switched_on(&["apply_patch"]),
        json!({ "permission": { "rules": { "edit": { "locked/*": "deny" } } } }),
    );
    let cases = [
        ("*** Update File: unread.txt\n-x\n+y", "have not read it"),
        ("*** Update File: missing.txt\n+y", "does not exist"),
        ("*** Add File: unread.txt\n+y", "it exists"),
        ("*** Add File: locked/x\n+y", "Permission denied"),
        ("*** Add File: .zuno/zuno.json\n+{}", "protected"),
        ("*** Add File: ../outside\n+y", "external_directory"),
        ("*** Update File: unread.txt\n*** Move to: locked/x", "Permission denied"),
        ("*** Delete File: link", "is a link"),
        ("*** Delete File: ~/../work/link", "is a link"),
        ("*** Delete File: ./a.txt", "twice"),
        ("*** Add File: file/below\n+y", "file/below"),
        ("garbage", "line 5 is not a line of a hunk"),
    ];
    let mut calls = vec![read("a.txt")];
    calls.extend(
        cases.map(|(section, _)| patch(&format!("*** Update File: a.txt\n-one\n+ONE\n{section}"))),
    );
    let (_, seen) = make_calls(&project, config, "", &calls);
    assert_each_has(&seen[1..], &cases.map(|(_, expected)| expected));
    assert_eq!([project.read("a.txt"), project.read("unread.txt")], ["one\n", "x\n"]);
}

#[test]
fn a_background_command_runs_beside_later_calls_and_what_it_writes_late_can_be_undone() {
    let project = Project::empty();
    project.write("a.txt", "").commit_all();
    let calls = [
        in_background(
            "echo early; until [ -e go ]; do sleep 0.05; done; echo late | tee late.txt; exit 3",
        ),
        ("bg", json!({ "action": "list" })),
        write("go", ""),
        bg("wait", "b0"),
        ("bg", json!({ "action": "output", "taskID": "b0", "cursor": 2, "limit": 3 })),
        bg("output", "b9"),
    ];
    let (_, seen) = make_calls(&project, switched_on(&["bg"]), ANY_KERNEL, &calls);
    assert_each_has(
        &seen,
        &[
            "taskID: b0",
            "has run for",
            "Wrote",
            "early\nlate",
            "rly\n[6 more bytes",
            "names no command",
        ],
    );
    assert_has(&seen[3], &["exit code 3"]);
    project.zuno("runs undo last").exits(0);
    assert!(!project.path("late.txt").exists() && !project.path("go").exists());
}

#[test]
fn a_background_command_passes_the_gate_and_never_outlives_its_work() {
    let project = Project::empty();
    let config = merged(
        switched_on(&["bg"]),
        json!({ "permission": { "rules": { "shell": { "rm *": "deny" } } } }),
    );
    let calls = [
        in_background("rm -rf src"),
        in_background("sleep 100"),
        bg("cancel", "b1"),
        in_background(&format!("{HOLD_A_PIPE} touch held; sleep 100")),
        shell("until [ -e held ]; do sleep 0.05; done"),
    ];
    let (ran, seen) = make_calls(&project, config, ANY_KERNEL, &calls);
    assert_each_has(&seen[..4], &["Permission denied", "taskID: b1", "[cancelled]", "taskID: b3"]);
    assert_has(
        &ran.finished()["warnings"].to_string(),
        &["is killed, since the work of main has ended"],
    );
    wait_until(|| !project.holds_the_pipe());
}

#[test]
fn the_plan_and_the_list_change_whole_or_not_at_all_and_outlast_the_process() {
    let project = Project::empty();
    let config = switched_on(&["plan_get", "plan_update", "todo_get", "todo_update"]);
    let plan = |arguments| ("plan_update", arguments);
    let todo = |changes| ("todo_update", json!({ "changes": changes }));
    let cases = [
        (plan(json!({ "action": "append", "steps": [{ "title": "a" }] })), "`create` one"),
        (
            plan(
                json!({ "action": "create", "title": "Ship", "steps": [{ "title": "a" }, { "title": "b" }] }),
            ),
            r#""revision":1"#,
        ),
        (plan(json!({ "action": "patch", "expected_revision": 7, "steps": [] })), "at revision 1"),
        (
            plan(json!({ "action": "patch", "steps": [{ "id": "1", "status": "completed" }] })),
            r#""a","status":"completed""#,
        ),
        (plan(json!({ "action": "push", "title": "Detour" })), "Detour"),
        (plan(json!({ "action": "pop" })), "Ship"),
        (
            todo(
                json!([{ "action": "add", "subject": "first" }, { "action": "update", "id": "t9" }]),
            ),
            "needs the `id`",
        ),
        (
            todo(
                json!([{ "action": "add", "subject": "x" }, { "action": "add", "subject": "y", "dependencies": ["t1"] }]),
            ),
            r#""t2""#,
        ),
        (todo(json!([{ "action": "remove", "id": "t1" }])), "`t2` depends on `t1`"),
        (
            todo(json!([{ "action": "update", "id": "t1", "description": "x".repeat(40_000) }])),
            "32 KiB",
        ),
        (
            todo(
                json!([{ "action": "add", "id": "t4", "subject": "z" }, { "action": "add", "subject": "next" }]),
            ),
            r#""t5""#,
        ),
    ];
    let (_, seen) = make_calls(&project, config, "", &cases.clone().map(|(call, _)| call));
    assert_each_has(&seen, &cases.map(|(_, expected)| expected));
    assert!(!seen[7].contains("first"));
}

#[test]
fn a_change_of_the_plan_that_a_kill_cut_off_is_not_made_twice() {
    let steps = |action| {
        Answer::call("plan_update", json!({ "action": action, "steps": [{ "title": "step" }] }))
    };
    let provider = Provider::playing([steps("create"), steps("append")]);
    let project = Project::on(&provider, switched_on(&["plan_update"]));
    project.run("").exits(0);
    let journal = project.journal();
    let last_change = journal.rfind("agenda_changed").unwrap();
    let end = last_change + journal[last_change..].find('\n').unwrap();
    std::fs::write(project.run_folder().unwrap().join("journal.jsonl"), &journal[..=end]).unwrap();
    project.resume("").exits(0);
    assert_eq!(provider.last().latest().matches(r#""title":"step""#).count(), 2);
}

#[test]
fn review_convenes_the_council_and_starts_no_other_child() {
    let report = json!({ "verdict": "fine", "confidence": 1, "evidence": ["e"], "risks": ["r"], "recommendation": "go" });
    let provider = Provider::new(move |request| {
        match (request.tools().contains(&"council_run"), request.turn()) {
            (true, 0) => Answer::calls([
                ("task", task("explorer", json!({}))),
                ("council_run", json!({ "question": "Safe?" })),
            ]),
            (true, _) => Answer::text("done"),
            (false, _) => Answer::text(&report.to_string()),
        }
    });
    let project = Project::on(&provider, json!({ "agents": { "review": { "model": "p/small" } } }));
    project.zuno("check --deny-warnings").exits(0);
    project.run(&format!("--agent review {ANY_KERNEL}")).exits(0);
    let request = provider.last();
    assert_eq!(
        (request.model(), request.tools().join(" ").as_str()),
        ("small", "read glob grep shell webfetch skill council_run job")
    );
    assert_each_has(&request.results(), &["Permission denied", "3 of 3 reported"]);
}

#[test]
fn a_teams_own_review_agent_stays_as_it_was() {
    let as_a_node =
        json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "review" }] } } });
    for (entry, more) in
        [(json!({ "prompt": "Mine." }), json!({})), (json!({ "model": "p/small" }), as_a_node)]
    {
        let plan =
            Project::offline(merged(json!({ "agents": { "review": entry } }), more)).plan("");
        assert_eq!(plan["agents"]["review"]["mode"], "all");
        assert_has(&plan["agents"]["review"]["tools"].to_string(), &["edit"]);
    }
}

#[test]
fn a_skill_is_kept_from_an_agent_that_lacks_its_tools() {
    let project = Project::empty();
    project.write(
        ".zuno/skill/profile/SKILL.md",
        "---\nname: profile\ndescription: d\nrequiredTools: read, shell\n---\nThe method.",
    );
    let calls = [
        ("skill", json!({ "action": "list" })),
        ("skill", json!({ "action": "load", "name": "profile" })),
    ];
    let (_, seen) = make_calls(&project, json!({}), "--agent explorer", &calls);
    assert!(!seen[0].contains("profile") && seen[1].contains("needs `shell`"), "{seen:?}");
    project.run("--agent explorer --skill profile").exits(3).says(&["it needs `shell`"]);
    let (_, seen) =
        make_calls(&project, json!({}), &format!("--agent oracle {ANY_KERNEL}"), &calls);
    assert_each_has(&seen, &["profile", "The method."]);
}
