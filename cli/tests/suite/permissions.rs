//! The gate, against a model that ignores its prompt.

use std::os::unix::fs::symlink;

use crate::support::*;

fn rules(rules: Value) -> Value {
    json!({ "permission": { "rules": rules } })
}

fn write(path: &str) -> (&'static str, Value) {
    ("write", json!({ "filePath": path, "content": "changed" }))
}

fn denied(results: &[String]) -> Vec<bool> {
    results.iter().map(|result| result.starts_with("Permission denied")).collect()
}

#[test]
fn explorer_cannot_write_or_run_whatever_is_allowed_globally() {
    for permission in
        [json!({ "mode": "allow_all" }), json!({ "rules": { "edit": "allow", "shell": "allow" } })]
    {
        let provider = Provider::playing([Answer::calls([
            write("f"),
            ("shell", json!({ "command": "touch f" })),
        ])]);
        let project = Project::on(
            &provider,
            merged(workflow(&[("a", &[])]), json!({ "permission": permission })),
        );
        let ran = project
            .run(&format!("--workflow w --yes {ANY_KERNEL}"))
            .exits(0)
            .says(&["denied: `explorer` calling write"]);
        assert_eq!(provider.last().tools(), ["read", "glob", "grep", "skill"]);
        assert_eq!(ran.finished()["denials"].as_array().unwrap().len(), 2);
        assert!(!project.path("f").exists());
    }
}

#[test]
fn an_ask_is_denied_headless_granted_by_yes_and_skipped_by_allow_all_but_a_deny_stands() {
    let list = json!({ "edit": { "asked": "ask", "denied": "deny" } });
    for (mode, flags, expected) in [
        ("standard", "", [false, true, true]),
        ("standard", "--yes", [false, false, true]),
        ("allow_all", "", [false, false, true]),
        ("strict", "", [true, true, true]),
        ("strict", "--yes", [false, false, true]),
    ] {
        let (project, names) = (Project::empty(), ["free", "asked", "denied"]);
        let (_, seen) = make_calls(
            &project,
            json!({ "permission": { "mode": mode, "rules": list } }),
            flags,
            &names.map(write),
        );
        assert_eq!(denied(&seen), expected, "{mode} {flags}");
        assert_eq!(names.map(|name| !project.path(name).exists()), expected);
        assert_has(&seen[2], &["`edit \"denied\": deny`"]);
    }
}

#[test]
fn a_childs_ask_is_denied_at_once_and_names_the_rule() {
    let provider = Provider::playing([
        Answer::call("task", task("fixer", json!({}))),
        Answer::call("shell", json!({ "command": "touch f" })),
    ]);
    let project =
        Project::on(&provider, json!({ "agents": { "fixer": rules(json!({ "shell": "ask" })) } }));
    assert_eq!(project.rules(""), ["note headless-ask"]);
    assert_has(
        project.run(ANY_KERNEL).exits(0).finished()["denials"][0]["reason"].as_str().unwrap(),
        &["`shell: ask`", "--yes"],
    );
    assert!(!project.path("f").exists());
}

#[test]
fn paths_are_judged_where_they_really_lead() {
    let project = Project::empty();
    project
        .write("../outside/secret", "PRIVATE")
        .write("vault/key", "PRIVATE")
        .write("src/ok", "fine");
    for (target, link) in
        [("../outside", "out"), ("../vault/key", "src/alias"), ("../outside/new", "dangling")]
    {
        symlink(target, project.path(link)).unwrap();
    }
    let read = |path: &str| ("read", json!({ "filePath": path }));
    let outside = project.path("../outside/secret");
    let calls = [
        read("../outside/secret"),
        read(outside.to_str().unwrap()),
        read("out/secret"),
        read("src/../vault/key"),
        read("src/alias"),
        write("dangling"),
        ("grep", json!({ "pattern": "P", "path": "out" })),
        ("glob", json!({ "pattern": "*", "path": ".." })),
    ];
    let (ran, seen) =
        make_calls(&project, rules(json!({ "read": { "**/vault/*": "deny" } })), "", &calls);
    assert_eq!(denied(&seen), [true; 8]);
    ran.never_says("PRIVATE");

    let allowed = rules(
        json!({ "external_directory": { format!("{}/*", project.path("../outside").display()): "allow" } }),
    );
    assert_eq!(
        make_calls(&project, allowed, "--trust-project", &[read("out/secret")]).1,
        ["1: PRIVATE\n"]
    );
}

#[test]
fn env_files_are_kept_from_read_and_from_grep() {
    let project = Project::empty();
    project
        .write(".env", "A=PRIVATE")
        .write("app/.env.local", "A=PRIVATE")
        .write(".env.example", "A=sample");
    let calls = [
        ("read", json!({ "filePath": ".env" })),
        ("grep", json!({ "pattern": "A=", "path": ".env" })),
        ("grep", json!({ "pattern": "A=" })),
    ];
    let (ran, seen) = make_calls(&project, json!({}), "", &calls);
    assert_eq!(denied(&seen), [true, true, false]);
    assert_has(&seen[2], &[".env.example:1: A=sample", "2 files were not searched"]);
    ran.never_says("PRIVATE");
}

#[test]
fn no_rule_lets_the_file_tools_write_to_what_is_protected() {
    let project = Project::empty().with_env("ZUNO_STATE_DIR", "state");
    symlink(".git", project.write(".git/HEAD", "").path("alias")).unwrap();
    let config = json!({ "permission": { "mode": "allow_all" }, "sandbox": { "protectedPaths": ["vendor"] } });
    let paths = [
        ".git/hooks/x",
        "alias/HEAD",
        "sub/.zuno/zuno.json",
        "state/runs/x",
        "vendor/x",
        "vendored",
    ];
    assert_eq!(
        denied(&make_calls(&project, config, "", &paths.map(write)).1),
        [true, true, true, true, true, false]
    );
}

fn shell_denials(config: Value, lines: &[&str]) -> (Project, Vec<bool>) {
    let project = Project::empty();
    let calls: Vec<_> = lines.iter().map(|line| ("shell", json!({ "command": line }))).collect();
    let seen = make_calls(&project, config, ANY_KERNEL, &calls).1;
    (project, denied(&seen))
}

#[test]
fn every_command_of_a_line_meets_a_deny() {
    let lines = [
        "true && touch x",
        "A=1 touch x",
        "echo a | touch x",
        "echo $(touch x)",
        "echo \"`touch x`\"",
        "cat <(touch x)",
        "cat <<E\n$(touch x)\nE",
        "if true; then (touch x); fi",
        "f() { touch x; }; f",
        "t'ouc'\\h x",
        "/usr/bin/touch x",
        "env A=1 nice touch x",
        "bash -ec 'touch x'",
        "eval touch x",
        "echo touch x | sh",
        "T=touch; $T x",
        "echo ${U:-$(touch x)}",
        "touch x; 'unclosed",
        "[[ -v 'a[$(touch x)]' ]]",
        "V='a[$(touch x)]'; echo $((V))",
        "echo $((1 + $(touch x)))",
        "touch x 22222222222>f",
        "touch x ~22222222222222222222222",
        "touch x <<'' ",
        "touch x ${a[${a[${a[${a[${a[${a[${a[}}}}}}}",
        "bash -euo pipefail <<'E'\ntouch x\nE",
        "bash -co pipefail 'touch x'",
        "echo touch x | timeout -s KILL 5 bash -s a",
        "bash -c -- 'touch x'",
        "T=touch; env $T x",
        "echo touch x | env sh",
        "source <(echo touch x)",
        "find . -exec touch x ';'",
    ];
    let (project, denials) =
        shell_denials(rules(json!({ "shell": { "touch *": "deny" } })), &lines);
    assert_eq!(denials.len(), lines.len());
    assert_eq!(Vec::from_iter(lines.iter().zip(denials).filter(|(_, denied)| !denied)), []);
    assert!(!project.path("x").exists());
    let ordinary = [
        "echo touch x",
        "[ -f x ] || ls *",
        "command -v touch; find . -name touch",
        "i=1; ((i++)); echo $((i + 1)) ${PIPESTATUS[0]} ${PWD:1}",
        "for ((i = 0; i < 2; i++)); do [[ $i -eq 1 ]]; done",
        "mkdir d && cd d && echo a > f && echo b > ../f",
        "bash --version; echo '<id>17000000000</id> x[^`]' | grep -c '^<<<<<<<'",
        "cat > a.cpp <<'E'\nstd::cout << '\\n' <<\nE",
        "f=zuno.json; wc -l < $f",
    ];
    let config = rules(json!({ "shell": { "touch *": "deny" }, "edit": { "locked": "deny" } }));
    assert_eq!(shell_denials(config, &ordinary).1, [false; 9]);
}

#[test]
fn an_allowed_command_carries_nothing_else_past_the_gate() {
    let config =
        rules(json!({ "shell": { "*": "deny", "echo *": "allow" }, "edit": { "locked": "deny" } }));
    let refused = [
        "echo a; ls",
        "echo $(ls)",
        "PATH=. echo a",
        "echo a > locked",
        "echo a >> ../out",
        "echo a > .git/x",
        "echo a < .env",
        "echo a > $F",
        "echo 'a",
        "[[ 'a[$(ls)]' -eq 1 ]]",
        "for v in \"$(echo a)\"; do echo $((v)) ${PWD:v}; done",
        "for PATH in .; do echo a; done",
    ];
    assert_eq!(shell_denials(config.clone(), &refused).1, [true; 12]);
    assert_eq!(
        shell_denials(
            config,
            &["echo", "echo 'a; ls' 2>&1 > f", "echo a >/dev/null > \"$TMPDIR/t\""]
        )
        .1,
        [false; 3]
    );
}

#[test]
fn a_redirection_is_judged_in_every_folder_that_the_line_may_be_in() {
    let lines =
        ["cd d && echo a > locked", "for i in 1 2; do cd e; done; echo a > f", "cd $D; echo > f"];
    assert_eq!(
        shell_denials(rules(json!({ "edit": { "d/locked": "deny" } })), &lines).1,
        [true; 3]
    );
}

#[test]
fn a_search_leaves_out_what_its_own_rules_deny() {
    let project = Project::empty();
    project.write("vault/a.txt", "needle").write("b.txt", "needle\r\n");
    let calls =
        [("glob", json!({ "pattern": "*.txt" })), ("grep", json!({ "pattern": "needle$" }))];
    let config = rules(json!({ "glob": { "vault/*": "deny" }, "grep": { "vault/*": "deny" } }));
    let (ran, seen) = make_calls(&project, config, "", &calls);
    assert_eq!(seen[0], "b.txt\n");
    assert_has(&seen[1], &["b.txt:1: needle\n"]);
    ran.never_says("vault/a.txt");
}

#[test]
fn an_escape_in_an_address_does_not_pass_a_deny() {
    let site = Provider::new(|_| Answer::http(200, ""));
    let config =
        rules(json!({ "webfetch": { format!("{}/*", site.url): "allow", "*/admin": "deny" } }));
    let call = ("webfetch", json!({ "url": format!("{}/%61dmin", site.url) }));
    assert_eq!(denied(&make_calls(&Project::empty(), config, "", &[call]).1), [true]);
    assert_eq!(site.count(), 0);
}

#[test]
fn names_that_are_not_provided_are_valid_and_marked() {
    let project = Project::offline(
        json!({ "agents": { "oracle": { "tools": ["read", "lsp", "web_search", "goal_get"] } } }),
    );
    project.zuno("check --deny-warnings").exits(0);
    project.zuno("plan").says(&["read; not configured: lsp, web_search; not provided: goal_get"]);
}

#[test]
fn a_pattern_allows_only_what_is_read_as_bash_reads_it() {
    let project = Project::empty();
    let patterns = json!({ "*": "deny", "echo *": "allow", "printf *": "allow", "ls *": "allow", "ls -R*": "deny" });
    let lines = [
        "echo <<E\nE\\\n\ntouch ran\nE",
        "echo >&'$(touch ran)'",
        "echo <<E; echo a$(touch ran)\nx\nE",
        "printf -v PATH .; ls",
        "ls ${x:--R}",
        "ls {-R,.}",
        "echo \"$HOME\" *",
    ];
    let calls = lines.map(|line| ("shell", json!({ "command": line })));
    let config = json!({ "permission": { "rules": { "shell": patterns } } });
    let seen = make_calls(&project, config, &format!("--agent build {ANY_KERNEL}"), &calls).1;
    let denied = Vec::from_iter(seen.iter().map(|result| result.contains("Permission denied")));
    assert_eq!(denied, [true, true, true, true, true, true, false], "{seen:#?}");
    assert!(!project.path("ran").exists());
}
