//! How fast `zuno test` is.

use std::fs;
use std::path::Path;

use crate::measure::{in_turn, ms};
use crate::{Bench, report};

const EXAMPLE: &str = "../testdata/examples/pr-review";

pub(crate) fn against_a_check(bench: &Bench) {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join(EXAMPLE);
    let tests = fs::read_dir(example.join(".zuno/test")).unwrap();
    let tests = Vec::from_iter(tests.map(|entry| entry.unwrap().path()));
    for (project, count) in [("tested", 100), ("untested", 0)] {
        let folder = bench.folder.path().join(project);
        for inner in [".git", ".zuno/workflow", ".zuno/test"] {
            fs::create_dir_all(folder.join(inner)).unwrap();
        }
        for file in ["zuno.jsonc", ".zuno/workflow/review.yaml"] {
            fs::copy(example.join(file), folder.join(file)).unwrap();
        }
        for (number, test) in tests.iter().cycle().take(count).enumerate() {
            fs::copy(test, folder.join(format!(".zuno/test/{number}.yaml"))).unwrap();
        }
    }
    let jobs = ["-C tested test", "-C tested check", "-C untested check"]
        .map(|arguments| bench.zuno(arguments));
    assert!(jobs[0].output().contains("100 passed"));
    let [test, check, bare] = in_turn(51, None, jobs).map(|measured| measured.wall_ms);
    report(
        "`test`, 100 tests",
        ms(test),
        format!("`check` {}", ms(check)),
        test / check,
        10.0,
        "×",
    );
    let other = format!("`check` {}", ms(bare));
    report("… beside a project without them", ms(test), other, test / bare, 10.0, "×");
}
