//! A run that is killed during a checkpoint, a merge or an undo does each of them once, and whole.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// Two isolated agents and one that is not. Each edit would show if it were made twice.
struct Rig {
    _provider: Provider,
    project: Project,
}

impl Rig {
    fn new() -> Self {
        let provider = Provider::new(|request| match (request.node(), request.turn()) {
            (node, 0) => Answer::calls([
                edit("shared", &format!("{node} end"), &format!("{node} x\n{node} end")),
                write(&format!("{node}.new"), "new"),
            ]),
            _ => Answer::text("done"),
        });
        let project = Project::with_workflow(
            &provider,
            "nodes:
              - { id: a, agent: fixer, isolation: worktree }
              - { id: b, agent: fixer, isolation: worktree }
              - { id: c, agent: fixer, dependsOn: [a, b] }",
        );
        project.write("shared", "a end\n-\n-\nb end\n-\n-\nc end\n").commit_all();
        Self { _provider: provider, project }
    }

    /// Has the `number`th call of Git from now on kill zuno. `cat-file` first gives it all but the
    /// last file, so that a merge or an undo is cut off with only some of its files written.
    fn kill_at(&self, number: usize) {
        let git = self.project.shell("command -v git").exits(0).stdout;
        let (git, calls) = (git.trim(), self.project.path("../calls"));
        let calls = calls.display();
        // Only one call kills, so its parent is still zuno.
        let _ = fs::remove_dir(self.project.path("../calls.kill"));
        self.project.write("../calls", "").write_program(
            "../bin/git",
            &format!(
                r#"echo "$*" >> {calls}
                [ "$(wc -l < {calls})" -lt {number} ] && exec {git} "$@"
                mkdir {calls}.kill || exec {git} "$@"
                case "$*" in *cat-file*) sed '$d' | {git} "$@"; sleep 0.2;; esac
                kill -9 $PPID"#
            ),
        );
    }

    /// Returns the calls that were made.
    fn stop_killing(&self) -> Vec<String> {
        fs::remove_file(self.project.path("../bin/git")).unwrap();
        self.project.read("../calls").lines().map(str::to_owned).collect()
    }

    fn reset(&self) {
        self.project.shell("git reset -q --hard; git clean -qfd; rm -rf ../home/.local").exits(0);
    }

    fn files_after_a_whole_run(&self) -> (BTreeMap<PathBuf, OnDisk>, Vec<String>) {
        self.kill_at(usize::MAX >> 1);
        self.project.run_workflow("").exits(0);
        (self.project.files(), self.stop_killing())
    }
}

/// `ZUNO_TEST_EVERY_CALL` kills at every call of Git, and not only at a sample.
#[test]
fn a_run_killed_in_a_checkpoint_or_a_merge_merges_once_and_leaves_no_worktree() {
    let rig = Rig::new();
    let (project, before) = (&rig.project, rig.project.files());
    let (whole, calls) = rig.files_after_a_whole_run();
    assert_eq!(project.read("shared").matches('x').count(), 3);
    let stride = if std::env::var_os("ZUNO_TEST_EVERY_CALL").is_some() { 1 } else { 5 };
    let (mut in_checkpoints, mut in_merges) = (0, 0);
    for (number, call) in (1..).zip(&calls) {
        if number % stride != 0 && !call.contains("cat-file") {
            continue;
        }
        rig.reset();
        rig.kill_at(number);
        let killed = project.run_workflow("");
        rig.stop_killing();
        let journal = project.journal();
        if killed.code.is_some() || journal.is_empty() {
            continue;
        }
        if journal.matches("rewrite_started").count() > journal.matches("rewrite_finished").count()
        {
            in_merges += 1;
        } else {
            in_checkpoints += 1;
        }
        let resumed = project.resume("");
        // Another node's edit can be under way at the kill.
        if resumed.finished()["status"] == "uncertain" {
            continue;
        }
        resumed.exits(0);
        assert_eq!(project.files(), whole, "killed at call {number}: {call}");
        assert!(project.checkouts().is_empty(), "killed at call {number}: {call}");
        project.zuno("runs undo last").exits(0);
        assert_eq!(project.files(), before, "killed at call {number}: {call}");
    }
    println!("{in_merges} kills in a merge, {in_checkpoints} elsewhere");
    assert!(in_merges >= 2 && in_checkpoints >= 10);
}

#[test]
fn an_undo_that_is_killed_is_finished_by_the_next() {
    let rig = Rig::new();
    let (project, before) = (&rig.project, rig.project.files());
    let (whole, _) = rig.files_after_a_whole_run();
    let mut cut_in_half = 0;
    for number in 1.. {
        rig.kill_at(number);
        let killed = project.zuno("runs undo last");
        rig.stop_killing();
        if killed.code.is_some() {
            break;
        }
        cut_in_half += usize::from(![&before, &whole].contains(&&project.files()));
        for wanted in [&before, &whole] {
            project.zuno("runs undo last").exits(0);
            assert_eq!(project.files(), *wanted, "killed at call {number}");
        }
    }
    assert!(cut_in_half > 0);
}

/// A project whose run was killed in a command, after that had done `line`.
fn killed_after(line: &str, isolation: &str) -> Project {
    let command = json!(format!("{line}; touch $TMPDIR/ready; sleep 600"));
    let project =
        Project::offline_workflow(&format!("nodes: [{{ id: n, run: {command}, {isolation} }}]"));
    project.write("src/a", "old\n").write("src/b", "old\n").write("docs/c", "old\n").commit_all();
    project.write("../thesis/one", "mine").write("../drafts/one", "mine").write("../c/c", "mine");
    let running = project.command("run --workflow w").spawn().unwrap();
    wait_until(|| !project.shell("find .. -name ready").stdout.is_empty());
    signal(running, rustix::process::Signal::KILL);
    project
}

#[test]
fn what_is_written_or_moved_in_after_a_kill_is_named_and_left_alone() {
    let project = killed_after("echo run | tee -a src/a src/b; mkdir made; touch made/d", "");
    // What changes within half a second of the kill still counts as the command's.
    std::thread::sleep(std::time::Duration::from_secs(1));
    project.shell("mv ../thesis ../drafts .; touch drafts/two; rm -r docs; mv ../c docs").exits(0);
    project.shell("echo mine >> src/b; touch src/new").exits(0);
    project.zuno("runs undo last").exits(0).says(&["touched `docs/c`", "after the run was killed"]);
    assert_eq!(project.changes(), ["n undone: added made/d, modified src/a"]);
    assert_eq!(project.read("src/b"), "old\nrun\nmine\n");
    for moved in ["thesis/one", "drafts/one", "docs/c"] {
        assert_eq!(project.read(moved), "mine");
    }
}

#[test]
fn an_export_says_that_it_lacks_the_changes_of_a_killed_command() {
    for isolation in ["", "isolation: worktree"] {
        let project = killed_after("echo run >> src/a", isolation);
        project.zuno("runs export last -o ../run.tar").exits(0).says(&["lacks what `n` was"]);
        project
            .shell(
                "git clone -q . ../other; cd ../other; export ZUNO_STATE_DIR=$PWD/../state
            zuno runs import ../run.tar; zuno resume last --skip n",
            )
            .exits(0)
            .says(&["is not on this machine"]);
    }
}
