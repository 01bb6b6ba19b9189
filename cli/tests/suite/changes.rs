//! What a run changed can be listed, shown, undone and carried to another machine.

use std::fs;

use crate::support::*;

const TWO_COMMANDS: &str = "
nodes:
  - { id: first, run: 'sed -i s/one/ONE/ notes; echo new > added' }
  - { id: second, run: 'sed -i s/nine/NINE/ notes; rm gone', dependsOn: [first] }";
const NOTES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n";

fn two_commands() -> Project {
    let project = Project::offline_workflow(TWO_COMMANDS);
    project.write("notes", NOTES).write("gone", "old\n");
    project
}

fn one_command(line: &str) -> Project {
    Project::offline_workflow(&format!("nodes: [{{ id: n, run: {} }}]", json!(line)))
}

#[test]
fn changes_are_listed_by_node_in_and_outside_a_repository() {
    for is_repository in [true, false] {
        let project = two_commands();
        if is_repository {
            project.commit_all();
        }
        let listed = "Changed files:\n  first\n    A added\n    M notes\n  second\n    D gone\n    M notes\n";
        let ran = project.zuno(&format!("run --workflow w {ANY_KERNEL}")).exits(0);
        ran.says(&[listed, "zuno runs undo 20"]);
        project.zuno("runs show last").exits(0).says(&[listed]);
        let of_second = project.zuno("runs diff last --node second").exits(0);
        of_second.says(&["-nine\n+NINE\n", "deleted file"]).never_says("ONE");
        project.zuno("runs diff last --node secnd").exits(2).says(&["did you mean `second`"]);
        assert_eq!(project.path(".git").exists(), is_repository);
    }
}

#[test]
fn a_run_that_only_reads_takes_no_checkpoint() {
    let project = Project::empty();
    project.write("a", "text").commit_all();
    let (ran, _) = make_calls(&project, json!({}), "", &[read("a")]);
    assert!(ran.events("checkpoint").is_empty());
    assert!(!project.run_folder().unwrap().join("checkpoints").exists());
    assert_eq!(project.zuno("runs diff last").exits(0).stdout, "");
    project.zuno("runs undo last").exits(0).says(&["nothing to undo"]);
}

#[test]
fn without_checkpoints_no_change_is_claimed_to_be_none() {
    let project = Project::empty();
    make_calls(&project, json!({ "snapshot": false }), "", &[write("a", "new")]);
    project.zuno("plan").exits(0).says(&["cannot be listed or undone"]);
    for command in ["diff", "undo"] {
        project.zuno(&format!("runs {command} last")).exits(1).says(&["\"snapshot\": false"]);
    }

    let project = Project::empty();
    project.write_program("../bin/git", "echo 'fatal: broken' >&2; exit 128");
    let (ran, _) = make_calls(&project, json!({}), "", &[write("a", "new")]);
    ran.says(&["no checkpoint can be taken", "broken"]);
    assert_eq!(project.read("a"), "new");
    project.zuno("runs diff last").exits(1).says(&["no checkpoint could be taken"]);
}

#[test]
fn undo_keeps_later_edits_or_changes_nothing() {
    let project = two_commands();
    project.commit_all().run_workflow("").exits(0);
    project.write("added", "new\nand mine\n");
    let before = project.files();
    project.zuno("runs undo last").exits(1).says(&["later edits of `added`"]);
    assert_eq!(project.files(), before);

    project.write("added", "new\n").write("notes", project.read("notes").replace("five", "mine"));
    project.zuno("runs undo last --node first").exits(0).says(&["D added\nM notes\n"]);
    assert_eq!(project.read("notes"), NOTES.replace("five", "mine").replace("nine", "NINE"));
    assert_eq!(
        project.changes(),
        [
            "first undone: added added, modified notes",
            "second applied: deleted gone, modified notes"
        ]
    );
    project.zuno("runs undo last").exits(0);
    assert_eq!(project.read("notes"), NOTES.replace("five", "mine"));
    assert_eq!(project.read("gone"), "old\n");
}

#[test]
fn what_a_person_edits_during_a_run_is_not_the_runs() {
    let project = Project::empty();
    let notes = project.write("notes", NOTES).commit_all().path("notes");
    let provider = Provider::new(move |request| match request.turn() {
        0 => Answer::calls([edit("notes", "one", "ONE")]),
        1 => {
            fs::write(&notes, fs::read_to_string(&notes).unwrap().replace("five", "mine")).unwrap();
            fs::write(notes.with_file_name("own"), "mine").unwrap();
            Answer::calls([shell("sed -i s/nine/NINE/ notes")])
        }
        _ => Answer::text("done"),
    });
    project.configure(&provider.url, json!({}));
    project.run(ANY_KERNEL).exits(0);
    assert_eq!(project.changes(), ["main applied: modified notes"]);
    project.zuno("runs diff last").exits(0).says(&["+ONE", "+NINE"]).never_says("mine");
    project.zuno("runs undo last").exits(0);
    assert_eq!(
        [project.read("notes"), project.read("own")],
        [&NOTES.replace("five", "mine"), "mine"]
    );
}

#[test]
fn commands_that_overlap_share_their_changes() {
    let project = Project::offline_workflow(
        "nodes:
          - { id: a, run: 'touch a; until [ -e b ]; do sleep 0.01; done' }
          - { id: b, run: 'touch b; until [ -e a ]; do sleep 0.01; done' }",
    );
    project.run_workflow("").exits(0);
    let refusals = ["a", "b"].map(|node| project.zuno(&format!("runs undo last --node {node}")));
    assert!(refusals.iter().all(|ran| ran.code == Some(1)), "{refusals:#?}");
    assert_has(&refusals[0].stderr, &["cannot be told apart"]);
    project.zuno("runs undo last").exits(0);
    assert!(!project.path("a").exists() && !project.path("b").exists());
}

#[test]
fn nothing_that_a_repository_configures_is_run() {
    let project = Project::offline_workflow(
        "nodes:
          - { id: own, run: echo more >> a.dat }
          - { id: apart, run: echo again >> a.dat, isolation: worktree, dependsOn: [own] }",
    );
    project
        .write("a.dat", "one\r\n")
        .write(".gitattributes", "*.dat filter=f diff=f merge=f text\n");
    project.commit_all().write_program(
        "../trap",
        "echo \"$0 $*\" >> \"$(dirname \"$(readlink -f \"$0\")\")/sprung\"; cat",
    );
    let arm = "trap=$(dirname $PWD)/trap
        for scope in --local --global; do
          for key in filter.f.clean filter.f.smudge diff.f.textconv diff.f.command diff.external \
              merge.f.driver core.fsmonitor core.pager gpg.program; do
            git config $scope $key $trap
          done
          git config $scope commit.gpgSign true
        done
        for hook in post-checkout post-index-change reference-transaction pre-commit post-commit; do
          ln -s $trap .git/hooks/$hook
        done
        touch a.dat";
    project.shell(arm).exits(0);
    project.run_workflow("").exits(0);
    assert_eq!(project.read("a.dat"), "one\r\nmore\nagain\n");
    project.zuno("runs diff last").exits(0).says(&[" one\r\n+more\n"]);
    for command in ["show last --format html", "export last -o ../run.tar", "undo last"] {
        project.zuno(&format!("runs {command}")).exits(0);
    }
    assert_eq!(project.read("a.dat"), "one\r\n");
    project.run_workflow("--worktree").exits(0);
    assert_eq!(project.read("../sprung"), "");
    project.shell("git status < /dev/null").exits(0);
    assert_ne!(project.read("../sprung"), "", "the trap does not work");
}

#[test]
fn files_that_are_not_covered_are_left_alone() {
    let project = one_command(
        "echo x >> build/out; echo x > build/new; rm .gitignore; truncate -s 65M huge; echo x > small",
    );
    project.write(".gitignore", "build/\n.env\n").write("build/out", "").write(".env", "KEY=1");
    project
        .commit_all()
        .run_workflow("")
        .exits(0)
        .says(&["no change to `huge` can be", "larger than 64 MiB"]);
    assert_eq!(project.changes(), ["n applied: deleted .gitignore, added small"]);
    project.zuno("runs undo last").exits(0);
    assert_eq!([project.read(".env"), project.read("build/out")], ["KEY=1", "x\n"]);

    let (ran, _) = make_calls(&project, json!({}), "", &[write("build/page", "x")]);
    ran.says(&["no change to `build/page` can be", "it is ignored"]);
}

#[test]
fn undo_outlasts_the_repository() {
    let project = two_commands();
    let before = project.commit_all().files();
    project.run_workflow("").exits(0);
    fs::remove_dir_all(project.path(".git")).unwrap();
    project.zuno("runs undo last").exits(0);
    assert_eq!(project.files(), before);
}

#[test]
fn a_workspace_in_a_subfolder_gives_a_patch_for_its_repository() {
    let project = two_commands();
    project.shell("mkdir sub; mv .zuno zuno.json notes gone sub; echo top > top").exits(0);
    project.commit_all().write("top", "mine");
    project.zuno(&format!("-C sub run --workflow w {ANY_KERNEL}")).exits(0).says(&["M notes"]);
    let after = project.files();
    project.shell("zuno -C sub runs diff last > ../patch; zuno -C sub runs undo last").exits(0);
    assert_eq!(project.shell("git status --porcelain").stdout, " M top\n");
    project.shell("git apply ../patch").exits(0);
    assert_eq!(project.files(), after);
}

#[test]
fn an_export_carries_the_checkpoints_and_prune_frees_them() {
    let project = two_commands();
    let before = project.commit_all().write("notes", format!("{NOTES}uncommitted\n")).files();
    project.run_workflow("").exits(0);
    let patch = project.zuno("runs diff last").exits(0).stdout;
    project.zuno("runs export last -o ../run.tar").exits(0).says(&["They are not masked"]);

    let other = Project::copy_of(&project.path(""));
    fs::remove_dir_all(other.path(".git")).unwrap();
    other.zuno(&format!("runs import {}", project.path("../run.tar").display())).exits(0);
    assert_eq!(other.zuno("runs diff last").exits(0).stdout, patch);
    other.zuno("runs undo last").exits(0);
    assert_eq!(other.files(), before);

    project.zuno("runs prune --keep 0").exits(0);
    assert_eq!(project.run_folder(), None);
    project.shell("git fsck --strict").exits(0);
}

#[test]
fn a_patch_is_exact_or_is_not_given_to_a_ci_runner() {
    let project =
        one_command("printf '##[error]x\\n\\033[2J\\n' > a").with_env("GITHUB_ACTIONS", "true");
    project.run_workflow("").exits(0);
    project.zuno("runs diff last").exits(1).says(&["-o FILE"]).never_says("##[");
    project.zuno("runs diff last -o ../patch").exits(0);
    assert_has(&project.read("../patch"), &["+##[error]x\n+\u{1b}[2J\n"]);
    let shown = Terminal::start(project.command("runs diff last")).exits(0);
    assert!(shown.contains("\\u{1b}[2J") && !shown.contains("\u{1b}[2J"), "{shown}");
}

#[test]
fn the_report_shows_diffs_and_markdown_and_runs_nothing() {
    let answer = "# Done\n\n**Bold** <script>alert(1)</script> &#27; [docs](https://example.com/a?b&c)\n\
        [x](javascript:alert(1)) ![pixel](http://example.com/p.png)\n\n<img src=x onerror=y>\n\n\
        ```\"><b>\n<i>\n```\n\n| a |\n|---|\n| 1 |\n";
    let provider = Provider::playing([
        Answer::calls([
            write("<b>.html", "</pre><script>\n"),
            shell("echo end >> key.txt; cp ../key copy"),
        ]),
        Answer::text(answer),
    ]);
    let config = json!({ "provider": { "p": { "options": { "apiKey": "{env:KEY}" } } } });
    let key = &format!("sk-{}", "0123456789".repeat(10));
    let project = Project::on(&provider, config).with_env("KEY", key);
    project.write("key.txt", format!("KEY={key}\n{}", "-\n".repeat(9)));
    project.write("../key", key).run(&format!("{ANY_KERNEL} --trust-project --yes")).exits(0);
    assert_eq!(project.read("copy"), *key);
    let page = project.zuno("runs show last --format html").exits(0).says(&[
        "A &lt;b&gt;.html",
        "<span class=\"added\">+&lt;/pre&gt;&lt;script&gt;</span>",
        "<h1>Done</h1>",
        "<strong>Bold</strong> &lt;script&gt;",
        "docs (<a href=\"https://example.com/a?b&amp;c\"",
        "x (javascript:alert(1))",
        "<td>1</td>",
    ]);
    for part in ["<script", "<img", "<b>", "<i>", "href=\"javascript", "\u{1b}", &key[..20]] {
        assert!(!page.stdout.contains(part), "{part} is in {}", page.stdout);
    }
}

#[test]
fn reuse_knows_what_has_changed_since() {
    let provider = Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("fix", 0) => Answer::calls([edit("notes", "one", "ONE")]),
        _ => Answer::text("done"),
    });
    let project = Project::with_workflow(
        &provider,
        "nodes: [{ id: look, agent: explorer }, { id: fix, agent: fixer }]",
    );
    project.write("notes", NOTES).write("other", "").commit_all().run_workflow("").exits(0);
    let first = project.run_folder().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    let again = || {
        provider.forget();
        (project.run_workflow(&format!("--reuse {first}")).exits(0), provider.nodes())
    };

    // Neither a newer time nor a new commit is a change.
    project.shell("touch other; git commit -qam second").exits(0);
    let (ran, asked) = again();
    assert_eq!((ran.events("warning"), asked), (vec![], vec![]));

    project.shell("echo more > other; touch -d 2001-01-01 other; echo ten >> notes").exits(0);
    let (ran, asked) = again();
    ran.says(&["(in `notes` and 1 more)"]);
    assert!(asked.is_empty());

    project.zuno(&format!("runs undo {first}")).exits(0);
    let (ran, asked) = again();
    ran.says(&["lacks the edits of `fix`"]);
    assert_eq!(asked, ["fix", "fix"]);
    assert!(project.read("notes").starts_with("ONE"));
}

#[test]
fn reuse_does_not_adopt_an_edit_of_a_file_that_is_back_as_it_was() {
    let provider = Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("a", 0) => Answer::calls([edit("notes", "one", "first")]),
        ("b", 0) => Answer::calls([edit("notes", "first", "second")]),
        _ => Answer::text("done"),
    });
    let workflow = "nodes: [{ id: a, agent: fixer }, { id: b, agent: fixer, dependsOn: [a] }]";
    let project = Project::with_workflow(&provider, workflow);
    project.write("notes", NOTES).commit_all().run_workflow("").exits(0);
    project.write("notes", NOTES).run_workflow("--reuse last").exits(0);
    assert!(project.read("notes").starts_with("second"));
}

#[test]
fn reuse_tells_an_edit_that_is_gone_from_one_that_was_reworked() {
    for (since, is_gone) in [
        (NOTES.replace("three", "mine"), true),
        (NOTES.replace("two\nthree", "TWO\nmine"), false),
        (NOTES.replace("two", "TWO, reworked"), false),
    ] {
        let provider = Provider::new(|request| match request.turn() {
            0 => Answer::calls([edit("notes", "two", "TWO")]),
            _ => Answer::text("done"),
        });
        let project = Project::with_workflow(&provider, "nodes: [{ id: fix, agent: fixer }]");
        project.write("notes", NOTES).commit_all().run_workflow("").exits(0);
        provider.forget();
        project.write("notes", &since).run_workflow("--reuse last").exits(0);
        assert_eq!(provider.count() > 0, is_gone, "{since}");
        assert!(project.read("notes").contains("TWO"));
    }
}

#[test]
fn no_undo_writes_what_the_sandbox_would_not_have() {
    if lacks_sandbox() {
        return;
    }
    let line = "touch plain; echo x | tee .zuno/planted; sleep 600";
    let project = one_command(line).without_namespaces();
    let running = project.command("run --workflow w").spawn().unwrap();
    wait_until(|| project.read(".zuno/planted") == "x\n");
    signal(running, rustix::process::Signal::INT).exits(130);
    assert_eq!(project.changes(), ["n applied: added plain"]);

    let granted = one_command("echo x > .zuno/planted");
    granted
        .configure("https://llm.example/v1", json!({ "sandbox": { "writableRoots": [".zuno"] } }));
    granted.run_workflow("--trust-project").exits(0);
    granted.shell("zuno runs undo last; zuno runs export last -o ../run.tar").exits(0);
    let other = Project::empty();
    other.zuno(&format!("runs import {}", granted.path("../run.tar").display())).exits(0);
    other.zuno("runs undo last").exits(1).says(&["`.zuno/planted`, which is guarded"]);
    assert!(other.files().is_empty());
}

#[test]
fn a_failed_checkpoint_does_not_make_later_edits_the_runs() {
    let project = Project::offline_workflow(
        "nodes: [{ id: a, run: touch first }, { id: b, run: touch break, dependsOn: [a] }]",
    );
    let git = project.shell("command -v git").stdout;
    let script =
        format!("[ -e {} ] && exit 1; exec {} \"$@\"", project.path("break").display(), git.trim());
    project.write_program("../bin/git", &script);
    project.run_workflow("").exits(0).says(&["no checkpoint can be taken"]);
    project.shell("rm ../bin/git; touch mine").exits(0);
    project.zuno("runs undo last").exits(0).says(&["may have changed other files"]);
    assert!(project.path("mine").exists() && !project.path("first").exists());
}

#[test]
fn an_ignored_file_that_is_moved_into_view_is_named() {
    let project = one_command("mv app.log app.txt");
    project.write(".gitignore", "*.log\n").write("app.log", "precious");
    project.run_workflow("").exits(0).says(&["removed `app.log`, which Git ignores"]);
    for _ in 0..2 {
        project.zuno("runs undo last").exits(0).says(&["also removed `app.log`"]);
        project.zuno("runs undo last").exits(0).never_says("warning");
    }
    assert_eq!(project.read("app.txt"), "precious");
}

#[test]
fn a_patch_that_holds_another_edit_says_so() {
    let project = Project::offline_workflow(
        "nodes:
          - { id: a, run: sed -i s/two/TWO/ notes }
          - { id: ok, approval: Go on?, dependsOn: [a] }
          - { id: b, run: sed -i s/four/FOUR/ notes, dependsOn: [ok] }",
    );
    project.write("notes", NOTES).run_workflow("").exits(5);
    project.shell("sed -i s/three/mine/ notes; zuno resume last --approve ok").exits(0);
    project.zuno("runs diff last").exits(0).says(&["+mine", "`notes` also has edits"]);
}
