//! `shell` and its sandbox.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

/// Says so where the kernel cannot confine. `.ci/run` does not accept that.
pub(crate) fn is_skipped() -> bool {
    let probe = Project::empty().zuno("debug sandbox");
    if probe.code != Some(0) {
        assert!(std::env::var_os("ZUNO_TEST_NEEDS_SANDBOX").is_none(), "{probe:#?}");
        // Written past the harness, which hides what a passing test prints.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            b"skipped: this kernel has no Landlock\n",
        )
        .unwrap();
    }
    probe.code != Some(0)
}

fn shell(line: &str) -> (&'static str, Value) {
    ("shell", json!({ "command": line }))
}

pub(crate) fn is_gone(pid: &str) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", pid.trim()])
        .output()
        .unwrap()
        .stdout;
    state.trim_ascii().first().is_none_or(|state| *state == b'Z')
}

#[test]
fn fixer_repairs_a_real_program() {
    if is_skipped() {
        return;
    }
    let provider = Provider::playing([
        Answer::call("shell", json!({ "command": "sh test.sh" })),
        Answer::call("read", json!({ "filePath": "add.sh" })),
        Answer::call(
            "edit",
            json!({ "filePath": "add.sh", "oldString": "$1 - $2", "newString": "$1 + $2" }),
        ),
        Answer::call("shell", json!({ "command": "sh test.sh" })),
    ]);
    let project = Project::on(
        &provider,
        json!({ "workflows": { "w": { "nodes": [{ "id": "fix", "agent": "fixer" }] } } }),
    );
    project
        .write("add.sh", "echo $(($1 - $2))\n")
        .write("test.sh", "[ \"$(sh add.sh 2 3)\" = 5 ] && echo PASS\n");
    assert_eq!(project.zuno("run --workflow w").exits(0).stdout, "done\n");
    let seen = provider.last().results();
    assert_has(&seen[0], &["exit code 1", "mode workspace-write, network deny"]);
    assert_eq!(seen[3], "PASS\n");
}

#[test]
fn workspace_write_confines_writing_and_the_network() {
    if is_skipped() {
        return;
    }
    let (project, listener) = (Project::empty(), Provider::new(|_| Answer::http(200, "")));
    project.write("../cache/.keep", "").write("../outside/old", "kept");
    let connect =
        format!("printf 'GET / HTTP/1.1\\r\\n\\r\\n' > /dev/tcp/127.0.0.1/{}", listener.port());
    let calls = [
        "touch in ../cache/in $TMPDIR/in",
        "touch ../outside/new",
        "truncate -s 0 ../outside/old",
        "ln -s ../outside l; touch l/new",
        &connect,
    ]
    .map(shell);
    let seen = make_calls(
        &project,
        json!({ "sandbox": { "writableRoots": ["../cache"] } }),
        "--trust-project",
        &calls,
    )
    .1;
    assert_eq!(
        Vec::from_iter(seen.iter().map(|result| result.contains("exit code"))),
        [false, true, true, true, true]
    );
    assert!(project.path("../cache/in").exists() && !project.path("../outside/new").exists());
    assert_eq!((project.read("../outside/old").as_str(), listener.count()), ("kept", 0));

    make_calls(
        &project,
        json!({ "sandbox": { "network": "allow" } }),
        "--trust-project",
        &[shell(&connect)],
    );
    wait_until(|| listener.count() == 1);
    make_calls(
        &project,
        json!({}),
        "--sandbox danger-full-access",
        &[shell("touch ../outside/new")],
    );
    assert!(project.path("../outside/new").exists());
}

#[test]
fn read_only_changes_nothing_and_is_what_an_agent_that_cannot_edit_gets() {
    if is_skipped() {
        return;
    }
    for flags in
        ["--sandbox read-only", "--agent plan", "--agent plan --sandbox danger-full-access"]
    {
        let project = Project::empty();
        let before = project.write("f", "kept").path("f").metadata().unwrap();
        let calls = [
            "touch new",
            "rm f",
            "sed -i s/k/x/ f",
            "chmod 777 f",
            "touch -d 2001-01-01 f",
            "touch $TMPDIR/t && cat f",
        ]
        .map(shell);
        let seen = make_calls(&project, json!({}), flags, &calls).1;
        seen[..5].iter().for_each(|result| assert_has(result, &["mode read-only"]));
        let after = project.path("f").metadata().unwrap();
        assert_eq!(
            (seen[5].as_str(), after.mode(), after.mtime()),
            ("kept", before.mode(), before.mtime())
        );
    }
}

#[test]
fn shell_is_withheld_where_the_sandbox_cannot_be_proved() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({ "sandbox": { "protectedPaths": ["vendor"] } }));
    assert_eq!(project.zuno("run go").exits(0).stderr.matches("`shell` is withheld").count(), 2);
    assert!(!provider.last().tools().contains(&"shell"));
    project.run("--sandbox-on-unavailable run-unconfined").exits(0).says(&["runs unconfined"]);
    assert!(provider.last().tools().contains(&"shell"));
}

#[test]
fn debug_sandbox_proves_each_mode() {
    if is_skipped() {
        return;
    }
    for (settings, blocked) in [
        ("--mode read-only --network deny", 4),
        ("--mode workspace-write --network allow", 1),
        ("--mode danger-full-access", 0),
    ] {
        let proof = Project::empty()
            .zuno(&format!("debug sandbox {settings} --check --format json"))
            .exits(0)
            .json();
        assert_eq!(
            proof["trials"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|trial| trial["worked"] == false)
                .count(),
            blocked
        );
    }
}

#[test]
fn a_command_gets_no_input_and_no_credential_and_leaves_nothing_running() {
    let project = Project::empty()
        .with_env("ODDLY_NAMED", "h1dden")
        .with_env("GH_TOKEN", "h1dden")
        .with_env("PLAIN", "shown");
    let calls = [
        shell("cat; echo $ODDLY_NAMED$GH_TOKEN$PLAIN"),
        ("shell", json!({ "command": "sleep 600 & echo $! > timed; wait", "timeout": 1000 })),
        shell("sleep 600 & echo $! > left"),
        shell("seq 1 200000"),
    ];
    let seen = make_calls(
        &project,
        json!({ "provider": { "p": { "env": ["ODDLY_NAMED"] } } }),
        "--sandbox-on-unavailable run-unconfined",
        &calls,
    )
    .1;
    assert_eq!(seen[0], "shown\n");
    assert_has(&seen[1], &["timed out after 1000 ms"]);
    wait_until(|| is_gone(&project.read("timed")) && is_gone(&project.read("left")));
    assert!(
        seen[3].starts_with("1\n2\n")
            && seen[3].contains("output truncated")
            && seen[3].ends_with("200000\n")
            && seen[3].len() < 52_000
    );
}

#[test]
fn a_command_cannot_read_zunos_own_environment() {
    if is_skipped() {
        return;
    }
    let project = Project::empty().with_env("OTHER_TOKEN", "h1dden");
    let (ran, seen) = make_calls(&project, json!({}), "", &[shell("cat /proc/$PPID/environ")]);
    assert_has(&seen[0], &["Permission denied"]);
    ran.never_says("h1dden");
}
