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
