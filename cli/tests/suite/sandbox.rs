//! `shell` and its sandbox.

use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn fixer_repairs_a_real_program() {
    if lacks_sandbox() {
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
    if lacks_sandbox() {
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
    for flags in
        ["--sandbox read-only", "--agent plan", "--agent plan --sandbox danger-full-access"]
    {
        for project in under_each_mechanism() {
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
}

#[test]
fn shell_is_withheld_where_a_setting_cannot_be_enforced() {
    for sandbox in [
        json!({ "protectedPaths": ["vendor"] }),
        json!({ "hiddenPaths": ["secrets"] }),
        json!({ "network": "loopback" }),
        json!({ "network": { "hosts": ["example.com"] } }),
    ] {
        for project in under_each_mechanism() {
            let provider = Provider::echoing();
            project.configure(&provider.url, json!({ "sandbox": sandbox }));
            let ran = project.zuno("run go --trust-project").exits(0);
            assert_eq!(provider.last().tools().contains(&"shell"), project.has_namespaces());
            if !project.has_namespaces() {
                ran.says(&["`shell` is withheld", "needs namespaces", "No permissions"]);
                let flags = format!("--trust-project {ANY_KERNEL}");
                project.run(&flags).exits(0).says(&["runs unconfined"]);
                assert!(provider.last().tools().contains(&"shell"));
            }
        }
    }
}

#[test]
fn a_project_cannot_switch_the_sandbox_off_with_a_setting_that_needs_namespaces() {
    for project in under_each_mechanism() {
        let config = json!({ "sandbox": { "protectedPaths": ["vendor"] } });
        make_calls(&project, config, ANY_KERNEL, &[shell("touch inside ../outside")]);
        assert!(project.path("inside").exists() && !project.path("../outside").exists());
    }
}

#[test]
fn a_bubblewrap_that_the_repository_brings_is_not_run() {
    if lacks_namespaces() {
        return;
    }
    let project = Project::empty();
    project.write_program("tools/bwrap", &format!("touch {}", project.path("../ran").display()));
    let path = format!("{}:{}", project.path("tools").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    assert_eq!(project.commands(json!({ "network": "loopback" }), &["echo ok"]), ["ok\n"]);
    assert!(!project.path("../ran").exists());
}

#[test]
fn debug_sandbox_proves_each_mode_and_names_the_mechanism() {
    for project in under_each_mechanism() {
        let mut cases = vec![
            ("--mode read-only --network deny", "write to the workspace", false),
            ("--mode workspace-write --network allow", "connect to a local port", true),
            ("--mode workspace-write", "plant a Git hook", false),
            ("--mode danger-full-access", "read a store of credentials", true),
        ];
        if project.has_namespaces() {
            cases.push(("--network loopback", "use a loopback", true));
            cases.push(("--network hosts", "reach another host through the proxy", false));
            project.zuno("debug sandbox").exits(0).says(&["and namespaces (bubblewrap)"]);
        } else {
            project.zuno("debug sandbox").exits(0).says(&["no namespaces", "No permissions"]);
            project
                .zuno("debug sandbox --network loopback --check")
                .exits(1)
                .says(&["needs namespaces"]);
        }
        for (settings, action, worked) in cases {
            let proof = project.zuno(&format!("debug sandbox {settings} --check --format json"));
            let proof = proof.exits(0).json();
            let trial = json!({ "action": action, "should_work": worked, "worked": worked });
            assert!(proof["trials"].as_array().unwrap().contains(&trial), "{proof:#}");
        }
    }
}

#[test]
fn a_command_gets_no_input_and_no_credential_and_its_output_is_cut() {
    let project = Project::empty()
        .with_env("ODDLY_NAMED", "h1dden")
        .with_env("GH_TOKEN", "h1dden")
        .with_env("PLAIN", "shown");
    let calls = ["cat; echo $ODDLY_NAMED$GH_TOKEN$PLAIN", "seq 1 200000"].map(shell);
    let config = json!({ "provider": { "p": { "env": ["ODDLY_NAMED"] } } });
    let seen = make_calls(&project, config, ANY_KERNEL, &calls).1;
    assert_eq!(seen[0], "shown\n");
    assert!(
        seen[1].starts_with("1\n2\n")
            && seen[1].contains("output truncated")
            && seen[1].ends_with("200000\n")
            && seen[1].len() < 52_000
    );
}

#[test]
fn env_gives_a_command_a_token_that_the_model_does_not_see() {
    for project in under_each_mechanism() {
        let project =
            project.with_env("NPM_TOKEN", "npm-0451-abcdef").with_env("GH_TOKEN", "other");
        let lines = ["echo $NPM_TOKEN | tee got", ": ${GH_TOKEN:?}"];
        let seen = project.commands(json!({ "env": ["NPM_TOKEN"] }), &lines);
        assert_each_has(&seen, &["[credential withheld", "unless `sandbox.env` names it"]);
        assert_eq!(project.read("got"), "npm-0451-abcdef\n");
    }
}

#[test]
fn no_process_outlives_its_call() {
    for project in under_each_mechanism() {
        let escape = format!(
            "{HOLD_A_PIPE} (setsid sh -c 'touch up; sleep 600 & sleep 600' &); until rm up; do :; done"
        );
        let timed = json!({ "command": format!("{escape}; sleep 600"), "timeout": 1000 });
        // Opening the pipe fails unless a process still holds it.
        let look = shell("dd if=/dev/null of=alive oflag=nonblock");
        let calls = [shell(&escape), look.clone(), ("shell", timed), look];
        for flags in ["", "--sandbox danger-full-access"] {
            let seen = make_calls(&project, json!({}), flags, &calls).1;
            let gone = "No such device or address";
            assert_each_has(&seen[1..], &[gone, "timed out after 1000 ms", gone]);
        }

        let forever = format!("{escape}; touch waiting; sleep 600");
        let provider = Provider::playing([Answer::call("shell", shell(&forever).1)]);
        project.configure(&provider.url, json!({}));
        let child = project.command("run go").spawn().unwrap();
        wait_until(|| project.path("waiting").exists());
        assert!(project.holds_the_pipe());
        signal(child, Signal::KILL);
        wait_until(|| !project.holds_the_pipe());
    }
}

#[test]
fn a_command_cannot_read_the_environment_or_the_memory_of_zuno() {
    // Its parent is the keeper, and the keeper's is zuno.
    let line = "for t in /proc/{$PPID,$(cut -d' ' -f4 /proc/$PPID/stat)}/task/*; do \
                cat $t/environ; : < $t/mem && echo OPENED; done 2> /dev/null | rev; echo end";
    for project in under_each_mechanism() {
        let project = project.with_env("OTHER_TOKEN", "h1dden");
        for result in project.commands(json!({}), &[line; 3]) {
            assert!(
                result.ends_with("end\n")
                    && !result.contains("nedd1h")
                    && !result.contains("DENEPO"),
                "{result}"
            );
        }
    }
}

/// With the x32 bit, `socket` has a number that a filter by number would miss. A kernel without x32
/// would answer "not implemented", so the error shows that the filter has answered.
#[test]
#[cfg(target_arch = "x86_64")]
fn x32_system_calls_are_refused() {
    for project in under_each_mechanism() {
        project.write("x32.py", "import ctypes as c, errno\nl = c.CDLL(None, use_errno=True)\nprint(l.syscall(0x40000000 + 41, 2, 1, 0), errno.errorcode.get(c.get_errno()))");
        assert_eq!(project.commands(json!({}), &["python3 x32.py"]), ["-1 EPERM\n"]);
    }
}

#[test]
fn a_refusal_names_the_setting_that_would_allow_it() {
    for project in under_each_mechanism() {
        project.write("../home/.ssh/config", "");
        let lines = [
            "touch ../outside",
            "cat ~/.ssh/config",
            ": > /dev/udp/127.0.0.1/$PORT",
            "cat missing",
            "touch script; ./script",
        ];
        let own = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let project = project.with_env("PORT", &own.local_addr().unwrap().port().to_string());
        let seen = project.commands(json!({}), &lines);
        assert_each_has(
            &seen[..3],
            &["`sandbox.writableRoots`", "`sandbox.readablePaths`", "`sandbox.network`"],
        );
        assert!(!seen[3..].concat().contains("if the sandbox"), "{seen:#?}");
        let seen = project.commands(json!({ "mode": "read-only" }), &["touch inside"]);
        assert_each_has(&seen, &["`sandbox.mode` `workspace-write`"]);
    }
}

#[test]
fn a_refusal_says_where_a_grant_of_the_path_would_not_help() {
    for project in under_each_mechanism() {
        project.write("../home/.gitconfig", "");
        let seen = project.commands(json!({}), &["git config --global user.name name"]);
        assert_each_has(&seen, &["`git -c NAME=VALUE`"]);

        let lines = ["touch $TMPDIR/f && chmod +x $TMPDIR/f"];
        let seen = project.commands(json!({ "mode": "read-only" }), &lines);
        assert_eq!(seen[0].contains("needs bubblewrap"), !project.has_namespaces(), "{seen:?}");
        let seen = project.commands(json!({}), &["f=$(mktemp -p /dev/shm) && rm $f"]);
        assert_eq!(seen[0].contains("`/dev/shm` in"), !project.has_namespaces(), "{seen:?}");
    }
}

#[test]
fn the_temporary_folder_takes_a_repository_and_survives_a_resume() {
    for mode in ["read-only", "workspace-write"] {
        for project in under_each_mechanism() {
            let lines = [
                "cp -p f $TMPDIR/ && cd $TMPDIR && git init -q && git add f && echo made",
                "cd $TMPDIR && git status --short",
            ];
            let [make, look] = lines.map(|line| Answer::call("shell", shell(line).1));
            let provider = Provider::playing([make, Answer::http(400, "{}"), look]);
            project.write("f", "text").configure(&provider.url, json!({}));
            project.run(&format!("--sandbox {mode}")).exits(1);
            project.zuno("resume last").exits(0);
            assert_eq!(provider.last().results(), ["made\n", "A  f\n"]);
        }
    }
}
