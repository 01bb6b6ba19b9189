//! The file tools, `webfetch` and `skill`, as a model sees them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::*;

fn results(project: &Project, calls: &[(&'static str, Value)]) -> Vec<String> {
    make_calls(project, json!({}), "", calls).1
}

#[test]
fn read_pages_through_text_and_says_what_else_it_met() {
    let project = Project::empty();
    project
        .write("a.txt", "\u{feff}one\r\ntwo\r\nthree")
        .write("d/bin", b"\0\x01")
        .write("d/long", "é".repeat(50_000))
        .write("d/a.png", PNG);
    let read = |path: &str| ("read", json!({ "filePath": path }));
    let seen = results(
        &project,
        &[
            read("a.txt"),
            ("read", json!({ "filePath": "a.txt", "offset": 2, "limit": 1 })),
            read("d"),
            read("d/bin"),
            read("d/long"),
            read("d/a.png"),
        ],
    );
    assert_eq!(
        seen[..3],
        [
            "1: one\n2: two\n3: three\n",
            "2: two\n[output truncated: there is more; continue with offset 3]",
            "a.png\nbin\nlong\n"
        ]
    );
    assert_has(&seen[3], &["binary"]);
    assert!(seen[4].len() < 2100 && seen[4].contains("line truncated"));
    assert_has(&seen[5], &["takes no image"]);
}

#[test]
fn glob_and_grep_honour_ignore_files_and_say_when_they_cut() {
    let project = Project::empty();
    project
        .write(".gitignore", "out/\n")
        .write("out/a.rs", "needle")
        .write("src/a.rs", "x\nneedle\n")
        .write(".ci/b.rs", "")
        .write("bin.rs", b"\0needle");
    project.write("many.txt", "hay\n".repeat(1000));
    let seen = results(
        &project,
        &[
            ("glob", json!({ "pattern": "*.rs" })),
            ("glob", json!({ "pattern": "src/*.rs" })),
            ("grep", json!({ "pattern": "ne+dle", "include": "*.rs" })),
            ("grep", json!({ "pattern": "hay" })),
            ("grep", json!({ "pattern": "(" })),
        ],
    );
    let hidden = "[ignore rules hide a match in `out/a.rs`; to search an ignored file or folder, \
        name it in `path`]\n";
    assert_eq!(seen[0], format!(".ci/b.rs\nbin.rs\nsrc/a.rs\n{hidden}"));
    assert_eq!(seen[1..3], ["src/a.rs\n".to_owned(), format!("src/a.rs:2: needle\n{hidden}")]);
    assert_has(&seen[3], &["many.txt:200:", "truncated"]);
    assert_has(&seen[4], &["Invalid pattern"]);
}

#[test]
fn glob_lists_what_git_does_and_an_ignored_folder_when_it_is_named() {
    let project = Project::empty();
    project
        .write("../.gitignore", "*\n")
        .write("../home/mine", "*.bak\n")
        .write(".ignore", "src\n")
        .write(".gitignore", "*.log\n!keep.log\nout/\n{a,b}.txt\n/top\n")
        .write("src/.gitignore", "!*.log\ngen*\n")
        .write("zuno.json", "");
    let names = "a.txt {a,b}.txt x.log keep.log forced.log top src/top src/y.log src/gen.rs \
        out/tracked out/other out/deep/z.log old.bak excluded";
    for name in names.split_whitespace() {
        project.write(name, "");
    }
    let listed = project.shell(
        "git init -q; git config core.excludesFile '~/mine'; echo excluded > .git/info/exclude
         git add -f forced.log out/tracked; git ls-files -co --exclude-standard | sort",
    );
    let calls = [json!({ "pattern": "*" }), json!({ "pattern": "*", "path": "out" })];
    let seen = results(&project, &calls.map(|arguments| ("glob", arguments)));
    let mut files = Vec::from_iter(seen[0].lines());
    assert_has(files.pop().unwrap(), &["ignore rules hide a match"]);
    files.sort_unstable();
    assert_eq!(files, Vec::from_iter(listed.exits(0).stdout.lines()));
    assert_eq!(seen[1], "out/deep/z.log\nout/other\nout/tracked\n");
}

#[test]
fn outside_a_repository_no_ignore_file_above_the_workspace_counts() {
    let project = Project::empty();
    project.write("../.gitignore", "*.py\n").write("app.py", "");
    assert_eq!(results(&project, &[("glob", json!({ "pattern": "*.py" }))]), ["app.py\n"]);
}

#[test]
fn edit_is_exact_and_keeps_line_endings_and_mode() {
    let project = Project::empty();
    project.write("run.sh", "a\r\nb\r\na\r\n");
    fs::set_permissions(project.path("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    let edit = |old: &str, new: &str, all: bool| {
        (
            "edit",
            json!({ "filePath": "run.sh", "oldString": old, "newString": new, "replaceAll": all }),
        )
    };
    let seen = results(
        &project,
        &[
            edit("a", "x", false),
            edit("q", "x", false),
            edit("a\nb", "a\nB\nc", false),
            edit("a", "z", true),
            ("write", json!({ "filePath": "new/f", "content": "made" })),
        ],
    );
    assert_has(&seen.concat(), &["occurs 2 times", "was not found"]);
    assert_eq!(
        (project.read("run.sh"), project.read("new/f")),
        ("z\r\nB\r\nc\r\nz\r\n".into(), "made".into())
    );
    assert_eq!(fs::metadata(project.path("run.sh")).unwrap().mode() & 0o777, 0o750);
}

#[test]
fn a_bad_call_goes_back_as_a_message_that_the_model_can_act_on() {
    let seen = results(
        &Project::empty(),
        &[
            ("read", json!({ "path": "a" })),
            ("read", json!({ "filePath": "a", "limit": "ten" })),
            ("read", json!("{oops")),
            ("peek", json!({})),
        ],
    );
    assert_has(&seen[0], &["unknown field `path`", "`filePath` is required: The path"]);
    assert_has(&seen[1], &["limit: invalid type"]);
    assert_has(&seen[2], &["one JSON object"]);
    assert_has(&seen[3], &["no tool `peek`", "read, glob"]);
}

fn naming(site: &Provider) -> Value {
    json!({ "permission": { "rules": { "webfetch": { format!("http://127.0.0.1:{}/*", site.port()): "allow" } } } })
}

#[test]
fn reads_of_one_turn_run_together_up_to_the_limit_and_keep_their_order() {
    let arrived = std::sync::atomic::AtomicUsize::new(0);
    let site = Provider::new(move |request| {
        arrived.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        // The first page is held back until the others have been asked for.
        wait_until(|| {
            !request.path.ends_with('0') || arrived.load(std::sync::atomic::Ordering::SeqCst) == 4
        });
        Answer::http(200, &request.path)
    });
    let provider = Provider::playing([Answer::calls(
        (0..4).map(|n| ("webfetch", json!({ "url": format!("{}/{n}", site.url) }))),
    )]);
    Project::on(&provider, merged(naming(&site), json!({ "concurrency": { "tool_calls": 2 } })))
        .run("")
        .exits(0);
    assert_eq!(provider.last().results(), ["/v1/0", "/v1/1", "/v1/2", "/v1/3"]);
    assert!(site.peak() <= 2);
}

#[test]
fn webfetch_converts_pages_and_refuses_private_addresses_that_no_rule_names() {
    let private = Provider::new(|_| Answer::http(200, "PRIVATE"));
    let elsewhere = private.url.clone();
    let site = Provider::new(move |request| match request.path.as_str() {
        "/v1/page" => Answer::http(200, "<h1>Title</h1><script>x()</script><a href='/b'>link</a>")
            .header("content-type", "text/html"),
        "/v1/moved" => Answer::http(302, "").header("location", &elsewhere),
        "/v1/huge" => Answer::http(200, "x".repeat(6 << 20)),
        _ => Answer::silence(),
    });
    let fetch = |url: String| {
        ("webfetch", json!({ "url": url, "timeout": if url.ends_with("slow") { 1 } else { 60 } }))
    };
    let mut calls = Vec::from(
        ["page", "moved", "huge", "slow"].map(|path| fetch(format!("{}/{path}", site.url))),
    );
    calls.extend([
        fetch(private.url.replace("127.0.0.1", "localhost")),
        fetch("file:///etc/hostname".into()),
    ]);
    let (ran, seen) = make_calls(&Project::empty(), naming(&site), "--yes", &calls);
    assert_eq!(seen[0], "# Title\n\n[link](/b)");
    assert_each_has(
        &seen[1..],
        &["private address", "limit of 5 MiB", "timed out", "private address", "Only http"],
    );
    assert_eq!((private.count(), ran.events("permission_denied").len()), (0, 2));
}

#[test]
fn skill_lists_loads_and_reads_resources_inside_its_folder() {
    let project = Project::empty();
    project
        .write("../home/.agents/skills/s/SKILL.md", "---\nname: s\ndescription: ABOUT\n---\nBODY")
        .write("../home/.agents/skills/s/ref/a.md", "RESOURCE");
    project.write("../home/.agents/skills/secret", "PRIVATE");
    let resource =
        |path| ("skill", json!({ "action": "read_resource", "name": "s", "path": path }));
    let seen = results(
        &project,
        &[
            ("skill", json!({ "action": "list" })),
            ("skill", json!({ "action": "load", "name": "s" })),
            resource("ref/a.md"),
            resource("../secret"),
        ],
    );
    assert_each_has(&seen, &["ABOUT", "BODY", "RESOURCE", "outside the skill's folder"]);
}
