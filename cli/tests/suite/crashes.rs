//! A run that is cut off at any point resumes without paying or acting twice.

use std::fs;
use std::process::Child;

use rustix::process::Signal;

use crate::support::*;

/// A diamond in which each node has one side effect, and one of them through a child.
struct CrashRig {
    provider: Provider,
    project: Project,
}

const EFFECTS: [&str; 4] = ["a", "child", "c", "d"];

impl CrashRig {
    fn new() -> Self {
        let provider = Provider::new(|request| {
            let name = if request.is_child() { "child".to_owned() } else { request.node() };
            let effect = json!({ "filePath": name, "oldString": "end", "newString": "x end" });
            match (name.as_str(), request.turn()) {
                ("b", 0) => Answer::call("task", task("fixer", json!({}))),
                (_, 0) => Answer::calls([("glob", json!({ "pattern": "none" })), ("edit", effect)]),
                _ => Answer::text(&format!(
                    "{name}({})",
                    request.body.to_string().matches("</output>").count()
                )),
            }
        });
        let mut config = workflow(&[("a", &[]), ("b", &["a"]), ("c", &["a"]), ("d", &["b", "c"])]);
        config["workflows"]["w"]["nodes"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|node| node["agent"] = "worker".into());
        let config = merged(
            config,
            json!({ "subagent_depth": 2, "agents": { "worker": { "delegates": ["fixer"] } } }),
        );
        let rig = Self { project: Project::on(&provider, config), provider };
        rig.project.zuno("plan -o plan.json").exits(0);
        rig
    }

    fn start(&self) -> Child {
        let _ = fs::remove_dir_all(self.project.path("../home/.local"));
        for name in EFFECTS {
            self.project.write(name, "end");
        }
        self.project.command("exec plan.json --workflow w").spawn().unwrap()
    }

    /// Resumes, checks every promise, and returns whether the run completed.
    fn recovers(&self, case: &str) -> bool {
        let journal = self.project.journal();
        let whole = journal
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let finished: Vec<_> = whole
            .filter(|record| record["type"] == "node_finished")
            .map(|record| record["id"].clone())
            .collect();
        self.provider.forget();
        let resumed = self.project.zuno("resume last --format json");
        assert!(
            self.provider.nodes().iter().all(|node| !finished.contains(&json!(node))),
            "{case}: a node was paid for twice"
        );
        let effects = EFFECTS.map(|name| self.project.read(name).matches('x').count());
        assert!(effects.iter().all(|count| *count <= 1), "{case}: a side effect ran twice");
        let result = resumed.finished();
        if resumed.code == Some(0) {
            assert_eq!((&result["output"], effects), (&json!("d(2)"), [1; 4]), "{case}");
        } else {
            assert_eq!(result["status"], "uncertain", "{case}: {result}");
            assert_has(
                result["error"]["message"].as_str().unwrap(),
                &["the call `edit ", "--retry"],
            );
        }
        resumed.code == Some(0)
    }
}

#[test]
fn a_journal_cut_anywhere_resumes_safely() {
    let rig = CrashRig::new();
    Ran::of(rig.start()).exits(0);
    let journal = rig.project.journal();
    let mut cuts: Vec<usize> = journal.match_indices('\n').map(|(at, _)| at + 1).collect();
    let mut rng = fastrand::Rng::with_seed(7);
    cuts.extend(Vec::from_iter((0..20).map(|_| rng.usize(cuts[0]..journal.len()))));
    let outcomes = cuts.into_iter().map(|cut| {
        fs::write(rig.project.run_folder().unwrap().join("journal.jsonl"), &journal[..cut])
            .unwrap();
        // The worst case: every side effect that began took effect.
        for name in EFFECTS {
            let began = journal[..cut]
                .contains(&format!("\"subject\":\"{name}\",\"side_effect\":true}}\n"));
            rig.project.write(name, if began { "x end" } else { "end" });
        }
        rig.recovers(&format!("cut at {cut}"))
    });
    let (completed, uncertain): (Vec<_>, Vec<_>) = outcomes.partition(|completed| *completed);
    assert!(completed.len() > uncertain.len() && uncertain.len() >= EFFECTS.len());
}

/// `ZUNO_TEST_KILLS` sets the number of kills.
#[test]
fn a_process_killed_at_random_resumes_safely() {
    let kills = std::env::var("ZUNO_TEST_KILLS").map_or(25, |kills| kills.parse().unwrap());
    let rig = CrashRig::new();
    Ran::of(rig.start()).exits(0);
    let (full_size, mut rng) = (rig.project.journal().len(), fastrand::Rng::with_seed(11));
    let (mut completed, mut killed) = (0, 0);
    while killed < kills {
        let (child, size) = (rig.start(), rng.usize(1000..full_size * 9 / 10));
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
        while rig.project.journal().len() < size {
            assert!(std::time::Instant::now() < deadline, "the run stalled");
        }
        if signal(child, Signal::KILL).code.is_none() {
            killed += 1;
            rig.provider.settle();
            completed += usize::from(rig.recovers(&format!("kill at {size}")));
        }
    }
    println!("{kills} kills: {completed} completed, {} named an uncertain call", kills - completed);
}

/// A fan-out inside a loop, with an approval after it. Each command logs its path, and each answer
/// shows what its agent was told.
struct LoopRig {
    provider: Provider,
    project: Project,
    /// The output and the log of a run that nothing interrupted.
    whole: (Value, Vec<String>),
}

const LOOP: &str = r#"
nodes:
  - id: attempt
    repeat: { until: nodes.test.exitCode == 0, max: 3 }
    nodes:
      - id: list
        run: echo "attempt[$R].list" >> log; printf "$R-a\n$R-b\n"
        with: { R: index }
        output: lines
      - id: each
        forEach: { in: nodes.list.output, max: 2 }
        nodes:
          - { id: fix, agent: oracle }
          - id: note
            run: echo "attempt[${I%-*}].each[$N].note" >> log; cat
            with: { I: item, N: index }
            stdin: nodes.fix.output
      - id: test
        run: echo "attempt[$R].test" >> log; cat; [ $R = 1 ]
        with: { R: index }
        stdin: nodes.each.output
        continueOnError: true
  - { id: ok, approval: Publish?, dependsOn: [attempt] }
  - { id: publish, run: echo publish >> log; cat, stdin: nodes.attempt.output, dependsOn: [ok] }"#;

impl LoopRig {
    fn new() -> Self {
        let provider = Provider::new(|request| {
            let prompt = request.prompt();
            let previous = prompt
                .split_once("<previous>")
                .map(|(_, rest)| rest.replace(|letter: char| !letter.is_alphanumeric(), ""));
            Answer::text(&format!(
                "{} after {}",
                request.item(),
                &previous.unwrap_or_default().chars().take(20).collect::<String>()
            ))
        });
        let project = Project::with_workflow(&provider, LOOP);
        project.zuno("plan -o plan.json").exits(0);
        let mut rig = Self { provider, project, whole: Default::default() };
        Ran::of(rig.start()).exits(5);
        rig.whole =
            (rig.project.resume("--approve ok").exits(0).finished()["output"].take(), rig.log());
        assert_eq!(
            (&rig.whole.0, rig.whole.1.len()),
            (&json!(r#"["1-a after 0aafter0bafterprevio","1-b after 0aafter0bafterprevio"]"#), 9)
        );
        rig
    }

    fn start(&self) -> Child {
        let _ = fs::remove_dir_all(self.project.path("../home/.local"));
        self.project
            .write("log", "")
            .command(&format!("exec plan.json --workflow w {ANY_KERNEL}"))
            .spawn()
            .unwrap()
    }

    fn log(&self) -> Vec<String> {
        let mut log = Vec::from_iter(self.project.read("log").lines().map(str::to_owned));
        log.sort();
        log
    }

    fn records(&self, kind: &str) -> Vec<Value> {
        let journal = self.project.journal();
        let whole = journal.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|record| record["type"] == kind)
            .collect()
    }

    /// Goes on as a careful person would. Returns whether a command was uncertain.
    fn recovers(&self, case: &str) -> bool {
        let finished = Vec::from_iter(
            self.records("node_finished").into_iter().map(|mut node| node["id"].take()),
        );
        let started =
            self.records("command_started").into_iter().map(|mut step| step["node"].take());
        let open = Vec::from_iter(started.filter(|path| {
            !self
                .records("node_finished")
                .iter()
                .any(|node| node["id"] == *path && node["exit_code"].is_number())
        }));
        let answered = self.records("response").len();
        self.provider.forget();

        let mut resumed = self.project.resume("");
        assert_eq!(resumed.failure() == "uncertain", !open.is_empty(), "{case}: {resumed:#?}");
        assert!(
            self.log().windows(2).all(|pair| pair[0] != pair[1]),
            "{case}: a command ran twice"
        );
        if !open.is_empty() {
            // They undo what the uncertain commands did, and have them run again.
            let kept = self.log().into_iter().filter(|line| !open.contains(&json!(line)));
            self.project.write("log", String::from_iter(kept.map(|line| line + "\n")));
            resumed = self.project.resume(&String::from_iter(
                open.iter().map(|path| format!(" --retry {}", path.as_str().unwrap())),
            ));
        }
        if resumed.code == Some(5) {
            resumed = self.project.resume("--approve ok");
        }
        assert_eq!(
            (resumed.exits(0).finished()["output"].take(), self.log()),
            self.whole,
            "{case}"
        );
        assert_eq!(
            self.provider.count(),
            4 - answered,
            "{case}: an item was paid for twice, after {finished:?}"
        );
        !open.is_empty()
    }
}

#[test]
fn a_fan_out_in_a_loop_with_an_approval_resumes_from_any_record() {
    let rig = LoopRig::new();
    let journal = rig.project.journal();
    let mut uncertain = 0;
    for (end, _) in journal.match_indices('\n') {
        fs::write(rig.project.run_folder().unwrap().join("journal.jsonl"), &journal[..=end])
            .unwrap();
        // The worst case: every command that began took effect.
        let began = rig
            .records("command_started")
            .into_iter()
            .map(|step| format!("{}\n", step["node"].as_str().unwrap()));
        rig.project.write("log", String::from_iter(began));
        uncertain += usize::from(rig.recovers(&format!("cut at {end}")));
    }
    assert!((9..journal.lines().count() / 2).contains(&uncertain), "{uncertain}");
}

/// `ZUNO_TEST_KILLS` sets the number of kills.
#[test]
fn a_fan_out_in_a_loop_with_an_approval_survives_a_kill() {
    let kills = std::env::var("ZUNO_TEST_KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (rig, mut rng) = (LoopRig::new(), fastrand::Rng::with_seed(5));
    let size = rig.project.journal().find("\"type\":\"approval_requested\"").unwrap();
    let mut uncertain = 0;
    for _ in 0..kills {
        let (child, size) = (rig.start(), rng.usize(1000..size * 9 / 10));
        wait_until(|| rig.project.journal().len() >= size);
        signal(child, Signal::KILL);
        rig.provider.settle();
        // The killed run's commands end a moment after it.
        let folder = rig.project.path("");
        wait_until(|| {
            fs::read_dir("/proc").into_iter().flatten().flatten().all(|process| {
                fs::read_link(process.path().join("cwd")).ok().as_ref() != Some(&folder)
            })
        });
        uncertain += usize::from(rig.recovers(&format!("kill at {size}")));
    }
    println!("{kills} kills: {uncertain} named an uncertain command");
}
