//! Batches are in flight while their workers are upgraded, so recorded histories must always replay.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn histories() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/formats/temporal");
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn replay(files: &[PathBuf]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_zuno-temporal")).arg("replay").args(files).output().unwrap()
}

#[test]
fn every_recorded_history_replays() {
    let output = replay(&histories());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_history_with_other_commands_does_not() {
    let folder = tempfile::tempdir().unwrap();
    for recorded in histories() {
        let text = fs::read_to_string(&recorded).unwrap();
        let file = folder.path().join("history.json");
        fs::write(&file, text.replace("/round-", "/other-").replace("zuno-run", "other")).unwrap();
        let said = String::from_utf8(replay(&[file]).stderr).unwrap();
        assert!(said.contains("cannot replay"), "{}: {said}", recorded.display());
    }
}
