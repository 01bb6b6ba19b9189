//! `isolation: worktree`: work in private checkouts, which is merged whole or not at all.

use crate::support::*;

/// Eight parts, far enough apart to be merged.
fn parts() -> String {
    (0..8).map(|part| format!("part {part}\n-\n-\n-\n")).collect()
}

/// Each item is `old>new`. None edits before all have their checkouts.
fn editors(items: &'static [&str]) -> (Provider, Project) {
    let all_began = std::sync::Barrier::new(items.len());
    let waited = std::sync::atomic::AtomicUsize::new(0);
    let provider = Provider::new(move |request| {
        if request.turn() > 0 {
            return Answer::text("done");
        }
        if waited.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < items.len() {
            all_began.wait();
        }
        let item = request.item();
        let (old, new) = item.trim_matches('"').split_once('=').unwrap();
        Answer::calls([edit("shared", old, &format!("{old} {new}")), write(new, "")])
    });
    let project = Project::with_workflow(
        &provider,
        &format!(
            "maxParallel: 8\nnodes: [{{ id: each, agent: fixer, isolation: worktree, forEach: {} }}]",
            json!({ "in": json!(items).to_string(), "max": 8 })
        ),
    );
    project.write("shared", parts());
    (provider, project)
}

#[test]
fn eight_items_that_edit_one_file_all_land() {
    let items = &["t 0=a", "t 1=b", "t 2=c", "t 3=d", "t 4=e", "t 5=f", "t 6=g", "t 7=h"];
    for is_repository in [true, false] {
        let (_provider, project) = editors(items);
        assert_eq!(project.rules(""), [""; 0]);
        if is_repository {
            project.commit_all();
        }
        project.run_workflow("").exits(0);
        let wanted =
            ('a'..='h').zip(0..).map(|(mark, part)| format!("part {part} {mark}\n-\n-\n-\n"));
        assert_eq!(project.read("shared"), String::from_iter(wanted));
        assert_eq!(project.changes()[3], "each[3] applied: added d, modified shared");
        assert_eq!(project.checkouts(), [""; 0].map(std::path::PathBuf::from));

        project.zuno("runs undo last --node each[3]").exits(0);
        assert_has(&project.read("shared"), &["part 2 c\n", "part 3\n", "part 4 e\n"]);
        project.zuno("runs undo last --node each").exits(0);
        assert_eq!(project.read("shared"), parts());
    }
}

#[test]
fn of_two_that_collide_one_is_a_conflict_and_keeps_its_patch() {
    let (provider, project) = editors(&["t 1=a", "t 1=b"]);
    let ran = project.commit_all().run_workflow("").exits(1);
    let kinds = [0, 1].map(|item| ran.instance(&format!("each[{item}]"))["error"]["kind"].take());
    let lost = kinds.iter().position(|kind| kind == "conflict").unwrap();
    assert_eq!(kinds[1 - lost], Value::Null);
    let (kept, other) = (["a", "b"][1 - lost], ["a", "b"][lost]);
    assert_eq!(project.read("shared"), parts().replace("t 1", &format!("t 1 {kept}")));
    assert!(!project.path(other).exists() && project.checkouts().is_empty());
    ran.says(&["collide with what is now at `shared`", "runs diff"]);

    let node = format!("--node each[{lost}]");
    for whole in ["", "--node each"] {
        project.zuno(&format!("runs diff last {whole}")).exits(0).says(&["were not merged"]);
    }
    let patch = project.zuno(&format!("runs diff last {node}")).exits(0);
    patch.says(&[&format!("+part 1 {other}")]).never_says("were not merged");
    project.zuno(&format!("runs undo last {node}")).exits(1).says(&["never merged"]);
    project.zuno("runs show last").says(&[&format!("each[{lost}] (not merged)")]);

    provider.forget();
    assert_eq!(project.resume("").exits(1).failure(), "conflict");
    assert_eq!(provider.count(), 0);
    project.run_workflow("--reuse last").exits(0);
    assert_has(&project.read("shared"), &[&format!("part 1 {other} {kept}\n")]);
    assert_eq!(provider.count(), 2);
}

#[test]
fn work_on_a_runs_branch_is_reused_once_that_is_merged() {
    let (provider, project) = editors(&["t 1=a", "t 1=b"]);
    let ran = project.commit_all().run_workflow("--worktree").exits(1);
    let branch = ran.says(&["Once you have merged the branch"]).finished()["branch"].take();
    project.shell(&format!("git merge -q {branch}")).exits(0);
    provider.forget();
    project.run_workflow("--worktree --reuse last").exits(0);
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_conflict_is_merged_by_a_resume_once_the_other_edit_is_gone() {
    let (_provider, project) = editors(&["t 1=a", "t 1=b"]);
    project.run_workflow("").exits(1);
    let first = project.read("shared");
    project.write("shared", parts()).resume("").exits(0);
    assert!(![first, parts()].contains(&project.read("shared")));
    assert!(project.path("a").exists() && project.path("b").exists());
}

#[test]
fn a_group_shares_one_checkout_of_the_current_files() {
    let project = Project::offline_workflow(
        "nodes:
          - { id: before, run: echo b >> log }
          - id: group
            isolation: worktree
            dependsOn: [before]
            nodes:
              - { id: one, run: 'echo c >> log; git status --porcelain; git log --format=%s' }
              - { id: inner, run: 'echo d >> log', isolation: worktree, dependsOn: [one] }
              - { id: two, run: 'cat log untracked', dependsOn: [inner] }
          - { id: failing, run: 'echo e > lost; false', isolation: worktree, continueOnError: true }",
    );
    project.write("log", "a\n").commit_all().write("untracked", "mine\n");
    let refs = project.shell("git for-each-ref; git worktree list; cksum .git/index").stdout;
    let ran = project.run_workflow("").exits(0);
    assert_eq!(ran.instance("group.one")["output"], " M log\n?? untracked\nfirst\n");
    assert_eq!(ran.instance("group.two")["output"], "a\nb\nc\nd\nmine\n");
    assert_eq!(project.read("log"), "a\nb\nc\nd\n");
    assert_eq!(
        project.changes(),
        [
            "before applied: modified log",
            "failing not_merged: added lost",
            "group applied: modified log"
        ]
    );
    project.zuno("runs diff last --node group.inner").exits(0).says(&[" c\n+d\n"]);
    project.zuno("runs undo last --node group.one").exits(1).says(&["--node group"]);
    assert!(project.checkouts().is_empty() && !project.path("lost").exists());
    assert_eq!(project.shell("git for-each-ref; git worktree list; cksum .git/index").stdout, refs);
}

#[test]
fn an_isolated_node_has_its_own_sandbox_roots_and_the_same_guards() {
    for project in under_each_mechanism() {
        let (home, folder) = (project.path(""), project.path("../home/.local/state/zuno/runs"));
        let (home, folder) = (home.display(), folder.display());
        let calls = [
            shell("echo x > inside"),
            shell(&format!("echo x > {home}/escaped")),
            write(&format!("{home}/written"), "x"),
            shell(&format!("cat {folder}/*/journal.jsonl")),
            shell("echo x | tee .zuno/workflow/w.yaml"),
            write(".zuno/agent/new.md", "x"),
            edit("locked/a", "old", "new"),
            read("inside"),
        ];
        let provider = Provider::playing(calls.map(|call| Answer::calls([call])));
        project.configure(
            &provider.url,
            json!({ "permission": { "rules": { "edit": { "locked/*": "deny" } } } }),
        );
        project.write(WORKFLOW_FILE, "nodes: [{ id: n, agent: fixer, isolation: worktree }]");
        project.write("locked/a", "old").commit_all().zuno("run --workflow w").exits(0);
        let results = provider.last().results();
        assert_eq!(project.changes(), ["n applied: added inside"], "{results:#?}");
        assert_eq!(project.shell("git status --porcelain").stdout, "?? inside\n");
        assert!(!results[3].contains("run_started") && results[7].contains("1: x"), "{results:#?}");
    }
}

#[test]
fn a_checkout_that_waits_for_an_approval_goes_on_on_another_machine() {
    let project = Project::offline_workflow(
        "nodes:
          - id: group
            isolation: worktree
            nodes:
              - { id: change, run: echo b >> log }
              - { id: ok, approval: Merge?, dependsOn: [change] }
              - { id: more, run: cat untracked >> log, dependsOn: [ok] }",
    );
    project.write("log", "a\n").commit_all().write("untracked", "c\n");
    let waiting = project.zuno(&format!("run --workflow w {ANY_KERNEL}")).exits(5);
    waiting.says(&["group.change (not merged)\n    M log\n", " --node group\n"]);
    assert_eq!((project.read("log").as_str(), project.checkouts().len()), ("a\n", 1));
    project.zuno("runs export last -o ../run.tar").exits(0);

    let other = Project::empty();
    let (origin, archive) = (project.path(""), project.path("../run.tar"));
    let clone =
        format!("git clone -q {} .; zuno runs import {}", origin.display(), archive.display());
    other.shell(&clone).exits(0);
    for project in [project, other] {
        project.resume("--approve group.ok").exits(0);
        assert_eq!((project.read("log").as_str(), project.checkouts().len()), ("a\nb\nc\n", 0));
    }
}

#[test]
fn a_merge_loses_nothing_that_is_written_while_it_is_made() {
    let project = Project::offline_workflow(
        "nodes: [{ id: n, run: 'sed -i 1s/0/zero/ shared; echo new > a', isolation: worktree }]",
    );
    // The merge's files are read from the store after the workspace's have been.
    let (git, home) = (project.shell("command -v git").stdout, project.path(""));
    let script = format!(
        "case \"$*\" in *cat-file*) mkdir {0}/../once && echo late >> {0}/shared;; esac; exec {1} \"$@\"",
        home.display(),
        git.trim()
    );
    project.write("shared", parts()).write_program("../bin/git", &script);
    let ran = project.run_workflow("").exits(0);
    assert_eq!(project.read("shared"), parts().replace('0', "zero") + "late\n");
    assert_eq!((project.read("a").as_str(), ran.events("rewrite_started").len()), ("new\n", 2));
}

#[test]
fn a_checkout_has_no_hooks_shows_no_hidden_file_and_keeps_a_new_one_private() {
    let project = Project::offline_workflow(
        "nodes:
          - id: n
            isolation: worktree
            run: umask 077; touch private; git commit --allow-empty -qm x && cat .git/info/*",
    );
    project.write("../home/.ssh/id", "SECRET").write_program("hooks/pre-commit", "exit 1");
    let set_up =
        "git config core.hooksPath hooks; git config user.name a; git config user.email a@b
        mkdir -p .git/info; echo '# own' > .git/info/exclude; ln -s ~/.ssh/id .git/info/attributes";
    project.commit_all().shell(set_up).exits(0);
    assert_eq!(project.run_workflow("").exits(0).instance("n")["output"], "# own\n");
    let private = OnDisk::File { permissions: 0o600, content: Vec::new() };
    assert_eq!(project.files()[std::path::Path::new("private")], private);
}

#[test]
fn a_checkout_can_be_cloned_and_its_private_files_stay_so() {
    let project = Project::offline_workflow(
        "nodes: [{ id: n, isolation: worktree, run: 'mv key moved && git clone -q . $TMPDIR/copy' }]",
    );
    project.commit_all().write("key", "secret").shell("chmod 600 key").exits(0);
    project.run_workflow("").exits(0);
    assert_eq!(project.shell("find moved -perm 600").stdout, "moved\n");
}

#[test]
fn a_root_that_defeats_isolation_is_named() {
    let project = Project::offline(json!({ "sandbox": { "writableRoots": [".."] } }));
    project.write(WORKFLOW_FILE, "nodes: [{ id: n, run: 'true', isolation: worktree }]");
    let project = project.without_namespaces();
    project.shell("mkdir sub; mv .zuno zuno.json sub").exits(0);
    project.run_workflow("-C sub --trust-project").exits(0).says(&["holds the workspace"]);
}
