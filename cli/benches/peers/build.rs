//! How long a cold release build takes, and how large its binary is.

use std::path::Path;
use std::process::Command;

use crate::{Bench, report};

struct Built {
    wall_s: f64,
    cpu_s: f64,
    megabytes: f64,
}

/// Builds the workspace at `source` into an empty folder. Its crates are downloaded already.
fn build(bench: &Bench, source: &Path) -> Built {
    let target = tempfile::tempdir_in(bench.folder.path()).unwrap();
    let output = Command::new(bench.peers.join("conda/bin/time"))
        .args(["-f", "%e %U %S", env!("CARGO")])
        .args(["build", "--release", "--locked", "--quiet", "--package", "zuno", "--target-dir"])
        .arg(target.path())
        .current_dir(source)
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    let times = stderr.lines().last().unwrap().split(' ');
    let seconds: Vec<f64> = times.map(|time| time.parse().unwrap()).collect();
    let bytes = target.path().join("release/zuno").metadata().unwrap().len();
    Built { wall_s: seconds[0], cpu_s: seconds[1] + seconds[2], megabytes: bytes as f64 / 1e6 }
}

pub(crate) fn against_the_first_release(bench: &Bench) {
    let first = build(bench, &bench.peers.join("released"));
    let now = build(bench, Path::new(env!("CARGO_MANIFEST_DIR")));
    for (work, unit, now, first) in [
        ("The `zuno` binary", "MB", now.megabytes, first.megabytes),
        ("A cold release build, processor time", "s", now.cpu_s, first.cpu_s),
        ("… wall time", "s", now.wall_s, first.wall_s),
    ] {
        let other = format!("at 9abf8c6, {first:.1} {unit}");
        report(work, format!("{now:.1} {unit}"), other, now / first, 1.0, "×");
    }
}
