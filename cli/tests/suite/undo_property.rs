//! Whatever a run does to a random tree, its patch makes the same change, and undo takes it back.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::support::*;

const NAMES: [&[u8]; 14] = [
    b"a",
    b"b.txt",
    b"src",
    b"with space",
    b"-rf",
    b"line\nbreak",
    b"tab\t\"quote\"",
    b"back\\slash",
    b"*.[x]",
    b":(top)magic",
    b".hidden",
    "gr\u{f6}\u{df}e \u{1f600}".as_bytes(),
    b"not\xff\xfeutf8",
    b" end.",
];

/// `put` makes room for a file. `flip` changes whether one is executable for those who can read it.
const FUNCTIONS: &str = r#"
put() { rm -rf "$1"; mkdir -p "$(dirname "$1")"; }
flip() {
    if [ -L "$1" ] || [ ! -f "$1" ]; then return; fi
    if [ -x "$1" ]; then chmod a-x "$1"; return; fi
    chmod u+x "$1"
    find "$1" -perm -044 -exec chmod go+x {} +
}
"#;

fn random_path(rng: &mut Rng) -> PathBuf {
    (0..rng.usize(1..4)).map(|_| OsStr::from_bytes(NAMES[rng.usize(..NAMES.len())])).collect()
}

/// No link leads to itself, since `git apply` cannot put a folder in the place of one that does.
fn random_target(rng: &mut Rng) -> PathBuf {
    [".".into(), "plain".into(), Path::new("nowhere").join(random_path(rng))][rng.usize(..3)]
        .clone()
}

fn random_content(rng: &mut Rng) -> Vec<u8> {
    let ending = ["\n", "\r\n", " \n"][rng.usize(..3)];
    let lines = (0..rng.usize(..30)).map(|_| format!("line {}{ending}", rng.u8(..20)));
    match (String::from_iter(lines), rng.u8(..5)) {
        (_, 0) => (0..rng.usize(..3000)).map(|_| rng.u8(..)).collect(),
        (text, 1) => text.trim_end().into(),
        (text, _) => text.into(),
    }
}

/// Every byte as an escape, in the quotes that bash reads them in.
fn word(bytes: impl AsRef<OsStr>) -> String {
    let escapes = bytes.as_ref().as_bytes().iter().map(|byte| format!("\\x{byte:02x}"));
    format!("$'{}'", String::from_iter(escapes))
}

/// Adds files and links, as far as none is in the way of another.
fn plant(root: &Path, rng: &mut Rng, count: usize) {
    for _ in 0..count {
        let path = root.join(random_path(rng));
        if path.ancestors().any(Path::is_symlink)
            || fs::create_dir_all(path.parent().unwrap()).is_err()
            || path.is_dir()
        {
            continue;
        }
        if rng.u8(..6) == 0 {
            let _ = symlink(random_target(rng), &path);
        } else {
            fs::write(&path, random_content(rng)).unwrap();
            let mode = [0o644, 0o644, 0o755, 0o600, 0o700][rng.usize(..5)];
            fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        }
    }
}

/// A script of random edits to the files at `known`, and to new ones.
fn random_edits(rng: &mut Rng, known: &[PathBuf]) -> String {
    let mut script = FUNCTIONS.to_owned();
    for _ in 0..rng.usize(3..12) {
        let old = word(Path::new(".").join(&known[rng.usize(..known.len())]));
        let new = word(Path::new(".").join(random_path(rng)));
        let escapes = random_content(rng).into_iter().map(|byte| format!("\\x{byte:02x}"));
        let print = format!("printf '{}'", String::from_iter(escapes));
        script += &match rng.u8(..9) {
            0 => format!("rm -rf {old}"),
            1 => format!("put {new} && mv {old} {new}"),
            2 => format!("{print} >> {old}"),
            3 => format!("{print} > {old}"),
            4 => format!("flip {old}"),
            5 => format!("put {old} && ln -s {} {old}", word(random_target(rng))),
            6 => format!("put {old} && mkdir {old} && {print} > {old}/inner"),
            7 => format!("put {new} && cp -P {old} {new}"),
            _ => format!("put {new} && {print} > {new}"),
        };
        script.push('\n');
    }
    script + "exit 0\n"
}

/// Leaves committed, stashed, staged, changed and untracked files, in a repository that may convert
/// line endings. One case in five is no repository.
fn random_project(rng: &mut Rng) -> (Project, bool) {
    let project = Project::offline_workflow(
        "nodes:
          - { id: one, run: bash .zuno/one.sh }
          - { id: two, run: bash .zuno/two.sh, dependsOn: [one] }",
    );
    let (root, is_repository) = (project.path(""), rng.u8(..5) != 0);
    plant(&root, rng, 12);
    if is_repository {
        if rng.u8(..3) == 0 {
            project.write(".gitattributes", "* text=auto\n");
        }
        project.write("stashed", "old").commit_all().write("stashed", "new");
        project.shell("git stash -q -- stashed").exits(0);
        plant(&root, rng, 4);
        project.shell("git add -A 2> /dev/null").exits(0);
    }
    plant(&root, rng, 6);
    let mut known = Vec::from_iter(project.files().into_keys());
    known.retain(|path| !path.starts_with(".zuno") && path != Path::new("zuno.json"));
    for script in [".zuno/one.sh", ".zuno/two.sh"] {
        project.write(script, random_edits(rng, &known));
    }
    (project, is_repository)
}

/// A patch and a redo know only whether a file is executable.
fn as_git_sees(files: impl IntoIterator<Item = (PathBuf, OnDisk)>) -> Vec<(PathBuf, OnDisk)> {
    let simplify = |(path, file)| match file {
        OnDisk::File { permissions, content } => {
            (path, OnDisk::File { permissions: permissions & 0o100, content })
        }
        link => (path, link),
    };
    files.into_iter().map(simplify).collect()
}

/// `ZUNO_TEST_TREES` sets the number of cases.
#[test]
fn undo_gives_back_every_byte_and_leaves_git_alone() {
    let cases = std::env::var("ZUNO_TEST_TREES").map_or(25, |cases| cases.parse().unwrap());
    let mut changed = 0;
    for seed in 0..cases {
        println!("seed {seed}");
        let (project, is_repository) = random_project(&mut Rng::with_seed(seed));
        let git_state = || is_repository.then(|| project.git_state());
        let (before, git_before) = (project.files(), git_state());
        project.shell("cp -a . ../copy; rm -rf ../copy/.git").exits(0);
        project.run_workflow("").exits(0).never_says("no checkpoint");
        let after = as_git_sees(project.files());
        if before == project.files() {
            continue;
        }
        changed += 1;

        project.zuno("runs diff last -o ../patch").exits(0);
        project.shell("cd ../copy; git apply --whitespace=nowarn ../patch 2>&1 | cat -v").exits(0);
        assert_eq!(as_git_sees(files_in(&project.path("../copy"))), after);

        project.zuno("runs undo last").exits(0);
        assert_eq!((project.files(), git_state()), (before, git_before));
        let before = project.files();
        project.zuno("runs undo last").exits(0).says(&["Brought back"]);
        assert_eq!(as_git_sees(project.files()), after);
        for node in ["two", "one"] {
            project.zuno(&format!("runs undo last --node {node}")).exits(0);
        }
        assert_eq!(project.files(), before);
    }
    assert!(changed > cases * 9 / 10);
}
