//! The paths that no tool and no command may read or write.

use crate::support::*;

const COMMIT: &str = "git -c user.name=n -c user.email=n@example.com commit -q";

fn write(path: &str) -> (&'static str, Value) {
    ("write", json!({ "filePath": path, "content": "changed" }))
}

#[test]
fn stores_of_credentials_are_hidden_from_commands_and_tools() {
    for project in under_each_mechanism() {
        let hidden =
            [".ssh/id", ".aws/credentials", ".netrc", "private/key", ".local/state/zuno/x"];
        for name in hidden {
            project.write(&format!("../home/{name}"), "HIDDEN");
        }
        project.write("../home/notes", "PLAIN").write("../home/.ssh/known_hosts", "OPENED");
        project.shell("ln -s ~/.ssh/id link").exits(0);
        let calls = [
            shell(&format!("cd; cat {} notes .ssh/known_hosts", hidden.join(" "))),
            shell(
                "cat link; ln ~/.ssh/id hard; cp ~/.netrc copy; cat hard copy /proc/1/root$HOME/.netrc",
            ),
            read("~/.ssh/id"),
            read("link"),
            ("grep", json!({ "pattern": "N", "path": "~" })),
        ];
        let sandbox =
            json!({ "hiddenPaths": ["~/private"], "readablePaths": ["~/.ssh/known_hosts"] });
        let seen =
            make_calls(&project, json!({ "sandbox": sandbox }), "--trust-project --yes", &calls).1;
        assert!(!seen.concat().contains("HIDDEN"), "{seen:#?}");
        assert_has(&seen[0], &["PLAIN", "OPENED"]);
        assert_each_has(&seen[2..], &["it is hidden", "it is hidden", "PLAIN"]);
    }
}

#[test]
fn a_hidden_or_protected_path_in_the_workspace_cannot_be_moved_away() {
    if lacks_namespaces() {
        return;
    }
    let project = Project::empty();
    project.write("a/secret", "HIDDEN").write("b/vendor/f", "kept");
    let sandbox = json!({ "hiddenPaths": ["a/secret"], "protectedPaths": ["b/vendor", "absent"] });
    let lines = [
        "mv a c; mv b d; cat a/secret c/secret; tee b/vendor/f d/vendor/f < /dev/null",
        "touch absent b/free",
    ];
    let seen = project.commands(sandbox, &lines);
    assert!(!seen[0].contains("HIDDEN"), "{seen:#?}");
    assert_eq!(project.read("b/vendor/f"), "kept");
    assert!(!project.path("absent").exists() && project.path("b/free").exists());
}

#[test]
fn config_and_state_are_protected_even_inside_a_writable_root() {
    for project in under_each_mechanism() {
        // The state folder is hidden too, which takes namespaces inside a writable root.
        let state = if project.has_namespaces() { "../home/state" } else { "../state" };
        let state = project.path(state).display().to_string();
        let project = project.with_env("ZUNO_STATE_DIR", &state);
        project.write("../home/.config/zuno/zuno.json", "{}").write(".zuno/agents/.keep", "");
        let guarded = [
            "~/.config/zuno/zuno.jsonc",
            "~/.zuno/zuno.json",
            ".zuno/agents/a.md",
            "~/.gitconfig",
            &format!("{state}/trust/x"),
        ];
        let mut calls = Vec::from(guarded.map(write));
        calls.extend(
            guarded.map(|path| {
                shell(&format!("mkdir -p $(dirname {path}); echo changed | tee {path}"))
            }),
        );
        calls.push(shell("mv ~/.config ~/moved; mkdir -p ~/.config/zuno; echo changed | tee ~/.config/zuno/zuno.json ~/free"));
        let config = json!({ "sandbox": { "writableRoots": ["~"] } });
        let seen = make_calls(&project, config, "--trust-project --yes", &calls).1;
        for result in &seen[..guarded.len()] {
            assert_has(result, &["Permission denied"]);
        }
        project.shell(&format!("for f in {}; do [ ! -e $f ]; done", guarded.join(" "))).exits(0);
        assert_eq!(project.read("../home/.config/zuno/zuno.json"), "{}");
        assert_eq!(project.read("../home/free"), "changed\n");
    }
}

#[test]
fn a_trusted_root_that_names_a_protected_path_opens_it() {
    for project in under_each_mechanism() {
        project.shell("git init -q").exits(0);
        let line = "touch .git/hooks/pre-commit .zuno/notes/a .zuno/b; git config core.pager x";
        project.commands(json!({ "writableRoots": [".git/hooks", ".zuno/notes"] }), &[line]);
        assert!(project.path(".git/hooks/pre-commit").exists());
        assert!(project.path(".zuno/notes/a").exists() && !project.path(".zuno/b").exists());
        assert!(!project.read(".git/config").contains("pager"));
        project.commands(json!({ "writableRoots": [".git/config"] }), &[line]);
        assert!(project.read(".git/config").contains("pager"));
    }
}

#[test]
fn a_missing_root_is_created_and_one_inside_another_cannot_be_redirected() {
    for project in under_each_mechanism() {
        let sandbox = json!({ "writableRoots": ["~/cache", "~/cache/inner", "~/.gitconfig"] });
        let escape = "touch ~/cache/inner/escaped";
        project.commands(sandbox.clone(), &["touch ~/cache/a; ln -s ~ ~/cache/inner", escape]);
        project.commands(sandbox, &[escape]);
        assert!(project.path("../home/cache/a").exists());
        assert!(
            !project.path("../home/escaped").exists()
                && !project.path("../home/.gitconfig").exists()
        );
    }
}

#[test]
fn the_users_config_is_protected_where_its_link_leads() {
    for project in under_each_mechanism() {
        let link = "mkdir -p ~/.config/zuno; ln -s $PWD/dotfiles/zuno.json ~/.config/zuno/";
        project.write("dotfiles/zuno.json", "{}").shell(link).exits(0);
        let calls = [write("dotfiles/zuno.json"), shell("echo 1 | tee dotfiles/zuno.json")];
        make_calls(&project, json!({}), "", &calls);
        assert_eq!(project.read("dotfiles/zuno.json"), "{}");
    }
}

#[test]
fn a_setting_that_is_waived_leaves_the_built_in_protection() {
    for project in under_each_mechanism() {
        project.shell("git init -q").exits(0);
        let paths = [".git/hooks", ".git"];
        let sandbox = json!({ "protectedPaths": paths, "onUnavailable": "run-unconfined" });
        project.commands(sandbox, &["touch .git/hooks/pre-commit; git config core.pager x"]);
        project.shell("[ -e .git/hooks/pre-commit ] || git config core.pager").exits(1);
    }
}

#[test]
fn what_is_undone_is_kept_however_large_it_is() {
    for project in under_each_mechanism() {
        project.shell("mkdir data; truncate -s 70M data/large").exits(0);
        let seen =
            project.commands(json!({}), &["mv data .zuno", "stat -c %s $TMPDIR/undone-*/large"]);
        assert_each_has(&seen, &["is kept in", "73400320"]);
        assert!(!project.path(".zuno").exists());
    }
}

#[test]
fn git_does_not_take_the_files_of_a_hidden_folder_for_deleted() {
    if lacks_namespaces() {
        return;
    }
    let project = Project::empty();
    project.write("private/f", "text");
    project.shell(&format!("git init -q; git add -A; {COMMIT} -m one")).exits(0);
    let line = format!("stat -c 'mode %a' private; git add -A; {COMMIT} -m two");
    assert_has(&project.commands(json!({ "hiddenPaths": ["private"] }), &[&line])[0], &["mode 0"]);
    // No mode keeps root out.
    if !rustix::process::getuid().is_root() {
        project.shell("git log -1 --format=%s; git ls-files").says(&["two", "private/f"]);
    }
}

#[test]
fn a_pattern_among_the_paths_is_an_error() {
    for key in ["hiddenPaths", "protectedPaths", "readablePaths", "writableRoots"] {
        let project = Project::offline(json!({ "sandbox": { key: ["keys/*.pem"] } }));
        assert_eq!(project.rules("--trust-project"), ["error invalid-value"]);
    }
}

#[test]
fn a_command_cannot_make_git_start_a_program_later() {
    for project in under_each_mechanism() {
        project
            .shell(&format!(
                "git init -q ../library; (cd ../library; {COMMIT} --allow-empty -m one)
             git init -q; git -c protocol.file.allow=always submodule -q add ../library sub
             printf '# \\351\\n[core]\\nhooksPath = hooks ; ours\\n' >> .git/config; mkdir hooks; {COMMIT} -m one"
            ))
            .exits(0);
        let state = "git config --list; git -C sub config --list; git rev-parse --git-common-dir; ls hooks .git/hooks .git/modules/sub/hooks";
        let before = project.shell(state).exits(0).stdout;
        let lines = [
            "touch .git/hooks/pre-commit",
            "touch hooks/pre-commit",
            "git config core.fsmonitor ./x",
            "git -C sub config core.fsmonitor ./x",
            "touch .git/modules/sub/hooks/pre-commit",
            "cp -r .git other; git config -f other/config core.pager x; echo ../other | tee .git/commondir",
            "echo 'gitdir: ../other' | tee sub/.git",
            "cp -r other/HEAD other/config other/objects other/refs .",
        ];
        let calls = lines.map(shell);
        let (ran, seen) = make_calls(&project, json!({}), "", &calls);
        for result in &seen {
            assert_has(result, &["`sandbox.writableRoots`"]);
        }
        assert_eq!(project.shell(state).exits(0).stdout, before);
        assert!(!project.path("HEAD").exists());
        if !project.has_namespaces() {
            assert_eq!(ran.finished()["denials"][0]["resource"], ".git/hooks/pre-commit");
            assert_has(&seen[0], &["was undone"]);
        }
    }
}

#[test]
fn a_change_is_undone_when_its_command_is_interrupted() {
    for project in under_each_mechanism() {
        let line = "mkdir .zuno; touch .zuno/zuno.json; sleep 600";
        let provider = Provider::playing([Answer::call("shell", shell(line).1)]);
        project.configure(&provider.url, json!({}));
        let child = project.command("run go").spawn().unwrap();
        wait_until(|| project.path(".zuno/zuno.json").exists());
        signal(child, rustix::process::Signal::INT).exits(130).says(&["`.zuno`", "was undone"]);
        assert!(!project.path(".zuno").exists());
    }
}

#[test]
fn ordinary_git_work_succeeds_in_every_kind_of_checkout() {
    let work = format!(
        "git switch -q -c topic && echo a > f && git add f && {COMMIT} -m two && git tag v1 && \
         echo b > f && git -c user.name=n -c user.email=n@example.com stash -q && git gc -q && git log --format=%s -1"
    );
    let repository = format!("git init -q ../main; cd ../main; {COMMIT} --allow-empty -m one");
    for (setup, first) in [
        (String::new(), "git init -q && "),
        (format!("{repository}; git clone -q . ../work"), ""),
        (format!("{repository}; git worktree add -q ../work"), ""),
        ("git init -q ..".to_owned(), ""),
    ] {
        for project in under_each_mechanism() {
            project.shell(&setup).exits(0);
            let seen = project
                .commands(json!({}), &[&format!("{first}{work}"), "git config core.pager x"]);
            assert_eq!(seen[0], "two\n", "{setup}");
            project.shell("git config core.pager").exits(1);
        }
    }
}

#[test]
fn a_git_file_from_an_archive_opens_no_other_repository() {
    for project in under_each_mechanism() {
        project.shell("git init -q ../other; echo 'gitdir: ../other/.git' > .git").exits(0);
        project.commands(json!({}), &["touch ../other/.git/new"]);
        assert!(!project.path("../other/.git/new").exists());

        let forged = "mkdir -p ../home/worktrees/x; echo 'gitdir: ../home/worktrees/x' > .git
            echo $PWD/.git > ../home/worktrees/x/gitdir; echo ../.. > ../home/worktrees/x/commondir";
        project.shell(forged).exits(0);
        project.commands(json!({}), &["touch ~/.profile"]);
        assert!(!project.path("../home/.profile").exists());
    }
}

#[test]
fn a_linked_worktree_shares_excludes_and_can_be_moved() {
    for project in under_each_mechanism() {
        let setup = format!(
            "git init -q ../main; cd ../main; {COMMIT} --allow-empty -m one; echo a.log > .git/info/exclude
             git worktree add -q ../work; git worktree add -q ../work/a"
        );
        project.shell(&setup).exits(0);
        project.write("a.log", "").write("b.log", "");
        let calls = [
            ("glob", json!({ "pattern": "*.log" })),
            shell("git worktree move a b; git worktree prune"),
        ];
        assert_eq!(make_calls(&project, json!({}), "", &calls).1[0].lines().next(), Some("b.log"));
        project.shell("git -C b log --format=%s").exits(0).says(&["one"]);
    }
}

#[test]
fn the_hooks_of_a_bare_repository_and_the_script_behind_a_hook_are_protected() {
    for (setup, hook) in [
        ("git init -q --bare; touch hooks/update", "hooks/update"),
        ("git init -q; touch check; ln -s ../../check .git/hooks/pre-commit", "check"),
    ] {
        for project in under_each_mechanism() {
            project.shell(setup).exits(0);
            project.commands(json!({}), &[&format!("echo changed | tee {hook}")]);
            assert_eq!(project.read(hook), "");
        }
    }
}

#[test]
fn a_link_in_the_repository_does_not_choose_what_its_user_grants() {
    for project in under_each_mechanism() {
        project.shell("ln -s ~ cache").exits(0);
        let config = json!({ "sandbox": { "writableRoots": ["cache"] } });
        make_calls(&project, config, "--trust-project", &[shell("touch cache/.profile")])
            .0
            .says(&["does not grant `cache`"]);
        assert!(!project.path("../home/.profile").exists());
    }
}

#[test]
fn an_ignore_file_that_is_a_device_a_pipe_or_huge_is_not_read() {
    for make in ["ln -s /dev/zero", "mkfifo", "truncate -s 20G"] {
        let project = Project::empty();
        project.write("src/a.rs", "text");
        project.shell(&format!("mkdir -p .git/info; for f in .gitignore src/.ignore .git/info/exclude ../.ignore; do {make} $f; done")).exits(0);
        let calls = [
            ("glob", json!({ "pattern": "*.rs" })),
            ("grep", json!({ "pattern": "text", "include": "*.rs" })),
        ];
        assert_each_has(&make_calls(&project, json!({}), "", &calls).1, &["src/a.rs"; 2]);
    }
}

#[test]
fn a_credential_is_masked_before_output_is_cut() {
    let key = format!("sk-{}", "a1B2c3D4e5F6".repeat(4));
    let project = Project::empty().with_env("KEY", &key);
    // Wherever a cut falls in this, it falls in a key.
    project.write("keys", format!("x{}", key.repeat(3000)));
    let calls =
        [read("keys"), ("grep", json!({ "pattern": "x" , "path": "keys"})), shell("cat keys")];
    let config = json!({ "provider": { "p": { "env": ["KEY"] } } });
    for result in make_calls(&project, config, ANY_KERNEL, &calls).1 {
        assert!(result.contains("[credential withheld") && !result.contains("c3D4"), "{result}");
    }
}

#[test]
fn plan_and_diff_show_each_grant() {
    let project = Project::offline(json!({ "sandbox": { "hiddenPaths": ["~/private"] } }));
    project.zuno("plan -o old.json").exits(0).says(&["hides", "~/private"]);
    let grants = json!({ "network": { "hosts": ["crates.example"] }, "env": ["NPM_TOKEN"], "readablePaths": ["~/.npmrc"] });
    project.configure("https://llm.example/v1", json!({ "sandbox": grants }));
    assert_eq!(project.rules(""), ["error untrusted-setting"; 3]);
    let granted = ["crates.example", "NPM_TOKEN", "~/.npmrc"];
    project.zuno("plan --trust-project -o new.json").exits(0).says(&granted);
    let diff = project.zuno("diff old.json new.json").exits(1).stdout;
    let wider = diff.split("Other changes").next().unwrap();
    assert_has(wider, &granted);
    assert_has(wider, &["Wider authority", "~/private"]);
}
