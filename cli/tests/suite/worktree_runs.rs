//! `--worktree`: a whole run beside its user's work, which leaves a branch.

use crate::support::*;

#[test]
fn the_run_leaves_a_branch_and_nothing_else() {
    let provider = Provider::playing([
        Answer::calls([edit("code", "old", "new"), shell("cat draft > copy; rm gone")]),
        Answer::text("done"),
        Answer::calls([write("later", "more\n")]),
    ]);
    let project = Project::on(&provider, json!({}));
    project.write("code", "old\n").write("gone", "").commit_all().write("draft", "uncommitted\n");
    let (files, status) = (project.files(), project.shell("git status --porcelain").stdout);
    let finished = project.run(&format!("--worktree {ANY_KERNEL}")).exits(0).finished();
    let branch = finished["branch"].as_str().unwrap();
    let history =
        || project.shell(&format!("git log --format=%an:%s --name-status main..{branch}")).stdout;
    let first = "Test:go\n\nM\tcode\nA\tcopy\nD\tgone\n\
        Test:Uncommitted changes from before the run\n\nA\tdraft\n";
    assert_eq!(history(), first);
    project.zuno("runs show last").exits(0).says(&[
        "M code",
        "uncommitted files",
        &format!("on the branch {branch}"),
    ]);
    project.zuno("runs diff last").exits(0).says(&["+new"]).never_says("b/draft");
    project.zuno("runs undo last").exits(1).says(&[&format!("git branch -D {branch}")]);

    project.resume("more").exits(0);
    assert_eq!(history(), format!("Test:go\n\nA\tlater\n{first}"));
    assert_eq!((project.files(), project.shell("git status --porcelain").stdout), (files, status));
    assert!(project.checkouts().is_empty());
    project.shell("git fsck --strict; [ $(git worktree list | wc -l) = 1 ]").exits(0);
}

#[test]
fn uncommitted_files_outlast_a_switch_of_branch_or_the_run_says_so() {
    let run = |line: &str| {
        let project = Project::offline_workflow(&format!("nodes: [{{ id: n, run: '{line}' }}]"));
        project
            .write("code", "old\n")
            .commit_all()
            .write("code", "mine\n")
            .write("draft", "mine\n");
        let ran = project.run_workflow("--worktree").exits(0);
        (project, ran)
    };
    for line in [
        "git checkout -q main; touch new",
        "git checkout -qb fix main; touch new; git add new; git commit -qm new",
    ] {
        let (project, ran) = run(line);
        let branch = ran.never_says("discard").finished()["branch"].take();
        let on_branch = project.shell(&format!("git diff --name-status main {branch}")).stdout;
        assert_eq!(on_branch, "M\tcode\nA\tdraft\nA\tnew\n");
        assert_eq!(project.changes(), ["n applied: added new"]);
    }
    let (project, ran) = run("git stash -qu");
    ran.says(&["your uncommitted changes to `code`, `draft`"]);
    project.zuno("runs show last").exits(0).says(&["would discard"]).never_says("git apply");
}

#[test]
fn a_file_that_is_committed_without_its_filter_is_named() {
    let project = Project::offline_workflow("nodes: [{ id: n, run: 'echo b | tee x.key plain' }]");
    project
        .write(".gitattributes", "*.key filter=crypt\n")
        .write("x.key", "a\n")
        .write("y.key", "");
    project
        .commit_all()
        .run_workflow("--worktree")
        .exits(0)
        .says(&["has `x.key` without the filter"]);
}

#[test]
fn a_commit_holds_what_git_would_store() {
    let project =
        Project::offline_workflow(r#"nodes: [{ id: n, run: "printf 'b\\r\\n' >> dos" }]"#);
    project.write(".gitattributes", "dos text eol=crlf\n").write("dos", "a\r\n").commit_all();
    let branch = project.run_workflow("--worktree").exits(0).finished()["branch"].take();
    let shown = project.shell(&format!("git show {branch}:dos; git rev-list --count {branch}"));
    assert_eq!(shown.exits(0).stdout, "a\nb\n2\n");
}

#[test]
fn a_run_that_changes_nothing_leaves_no_branch() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project.run("--worktree").exits(3).says(&["needs a repository"]);
    assert_eq!((provider.count(), project.run_folder()), (0, None));

    let before = project.commit_all().write("draft", "").git_state();
    assert_eq!(project.run("--worktree").exits(0).finished()["branch"], Value::Null);
    assert_eq!(project.git_state(), before);
}

#[test]
fn commits_outside_the_runs_branch_are_kept() {
    let project = Project::offline_workflow(
        "nodes:
          - id: n
            run: |
              set -e
              git switch -qc my/feature; touch a; git add a; git commit -qm feature; git switch -q -
              touch b; git stash -qu",
    );
    project.commit_all().shell("git branch older").exits(0);
    project.run_workflow("--worktree").exits(0).says(&["commits outside the run's branch"]);
    let branches = project.shell("git for-each-ref --format='%(refname)' | cut -d- -f4-").stdout;
    assert_eq!(branches, "refs/heads/main\nrefs/heads/older\nmy-feature\nstash\n");
    project.shell("git fsck --strict").exits(0);
}

#[test]
fn a_command_that_commits_in_a_sparse_checkout_deletes_nothing_outside_it() {
    let project = Project::offline_workflow(
        "nodes: [{ id: n, run: 'touch src/new; git add -A; git commit -qm x' }]",
    );
    project.write("src/a", "").write("other/b", "").commit_all();
    project.shell("git sparse-checkout set src .zuno; git branch zuno").exits(0);
    let branch = project.run_workflow("--worktree").exits(0).finished()["branch"].take();
    assert_eq!(
        project.shell(&format!("git diff --name-status main {branch}")).stdout,
        "A\tsrc/new\n"
    );
}

#[test]
fn failed_work_keeps_the_ignored_files_that_its_resume_needs() {
    for (isolation, flag) in [("isolation: worktree", ""), ("", "--worktree")] {
        let project = Project::offline_workflow(&format!(
            "nodes:
              - id: group
                {isolation}
                nodes:
                  - {{ id: install, run: mkdir deps; touch deps/a }}
                  - id: test
                    run: '[ -e deps/b ] || {{ mv deps/a deps/b; false; }}'
                    dependsOn: [install]"
        ));
        project.write(".gitignore", "deps\n").commit_all().run_workflow(flag).exits(1);
        project.resume("").exits(0).says(&["such as `deps`, are not kept"]);
        assert!(project.checkouts().is_empty());
    }
}

#[test]
fn prune_removes_the_worktree_of_a_run_that_never_began() {
    let project = Project::empty();
    let runs = "../home/.local/state/zuno/runs";
    for run in ["old", "new"] {
        project.write(&format!("{runs}/{run}/checkpoints/worktrees/run.draft/a"), "");
    }
    project
        .shell(&format!("touch -d '1 hour ago' {runs}/old; zuno runs prune --older-than 0"))
        .exits(0);
    assert_eq!(
        project.checkouts(),
        [project.path(&format!("{runs}/new/checkpoints/worktrees/run.draft"))]
    );
}
