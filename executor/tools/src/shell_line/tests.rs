//! Runs generated lines under real bash, and compares what it did with what the gate was told.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;

use super::{Line, read};
use crate::gate::Resource;

/// `ZUNO_TEST_SHELL_LINES` asks for more.
const CASES: u64 = 6_000;

/// No program is on the path, so each one that bash would start is recorded instead. A function may
/// call itself, so their depth is limited. A record has no line break, so that it is one write.
const STAND_IN: &str = r#"
exec 19>&1 >/dev/null 2>&1
PATH=/nonexistent FUNCNEST=3
command_not_found_handle() { local all="$*"; printf '%s\0' "${all//$'\n'/$'\1'}" >&19; }
"#;

/// `C` is a command, `W` a word and `R` a redirection. No line loops, or names a path with a slash.
const COMMANDS: &[&str] = &[
    "a",
    "b W",
    "a W W",
    "b W R",
    "R a",
    "C; C",
    "C && C",
    "C | C",
    "C\nC",
    "C & C",
    "(C)",
    "{ C; }",
    "! C",
    "time C",
    "C # W\nC",
    "if C; then C; fi",
    "case W in W) C;; esac",
    "for v in W; do C; done",
    "[[ W == W ]]",
    "[[ W =~ W ]]",
    "a <<E\nW\nE\nC",
    "a <<'E'\nW\nE\nC",
    "a <<-E\n\tW\n\tE\nC",
    "a <<E; C\nW\nE",
    "a <<E && C\nW\nE\nC",
    "a <<E R | C\nW\nE",
    "a <<W\nx\nC\nE",
    "a <<E\nE\\\n\nC\nE",
    "v=W",
    "v=(W)",
    "f() { C; }; f",
    "f(){ C; }; f",
    "a \\\n W",
];
const WORDS: &[&str] = &[
    "x",
    "y",
    "E",
    "WW",
    "'W'",
    "\"W\"",
    "'C'",
    "\"C\"",
    "$(C)",
    "`C`",
    "\"$(C\n)\"",
    "$'W'",
    "$\"W\"",
    "$v",
    "${v:-W}",
    "${v#W}",
    "${v/W/W}",
    "<(C)",
    "\\W",
    "{x,W}",
    "#W",
    "x*",
    "$_",
];
const REDIRECTIONS: &[&str] =
    &[">W", ">>W", "<W", "2>&1", ">&W", "<&W", "&>W", "<<<W", "{v}>W", "<>W", ">|W"];
/// What parsers are known to disagree about.
const SPLINTERS: &[&str] = &[
    "\\\n", "\\", "'", "\"", "`", "$", "(", ")", "{", "}", "#", "\n", ";", " ", "\t", "\r", "$(",
    "${", "<<", "\\'", "\\\"", "\\`", "\\$", "\\\\", "&", "|", "E", "-", "=", "[", "]", "!", "@(",
    "\u{a0}", "; c ;", "$(c)",
];

fn expand(rng: &mut Rng, forms: &[&str], depth: usize) -> String {
    let form = if depth == 0 { forms[0] } else { forms[rng.usize(..forms.len())] };
    let mut text = String::new();
    for letter in form.chars() {
        let depth = depth.saturating_sub(rng.usize(1..3));
        match letter {
            'C' => text += &expand(rng, COMMANDS, depth),
            'W' => text += &expand(rng, WORDS, depth),
            'R' => text += &expand(rng, REDIRECTIONS, depth.max(1)),
            _ => text.push(letter),
        }
    }
    text
}

fn generate(rng: &mut Rng) -> String {
    let mut line = expand(rng, COMMANDS, 5);
    for _ in 0..rng.usize(..4) {
        let at = line.floor_char_boundary(rng.usize(..=line.len()));
        line.insert_str(at, SPLINTERS[rng.usize(..SPLINTERS.len())]);
    }
    line
}

/// The commands that bash started, and the files that it made.
fn run(line: &str, scratch: &Path) -> (Vec<String>, BTreeSet<String>) {
    let folder = tempfile::tempdir_in(scratch).expect("a folder is made");
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("{STAND_IN}{line}")]).current_dir(&folder).stdin(Stdio::null());
    bash.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let log = String::from_utf8_lossy(&bash.output().expect("bash runs").stdout).into_owned();
    let made = folder.path().read_dir().expect("the folder is there").flatten();
    let made = made.map(|entry| entry.file_name().to_string_lossy().into_owned());
    (log.split_terminator('\0').map(|ran| ran.replace('\u{1}', "\n")).collect(), made.collect())
}

/// No pattern allows such a line.
fn is_unknown(line: &Line) -> bool {
    line.commands
        .iter()
        .any(|command| matches!(command, Resource::Opaque(_) | Resource::Dynamic(_)))
}

fn is_judged(line: &Line, ran: &str) -> bool {
    line.commands.iter().any(|command| match command {
        Resource::Text(text) => text == ran,
        Resource::Partial { start, .. } => {
            ran.starts_with(start) || start.strip_suffix(' ') == Some(ran)
        }
        _ => false,
    })
}

#[test]
fn bash_runs_and_writes_nothing_that_the_gate_did_not_judge() {
    let scratch = tempfile::tempdir().expect("a folder is made");
    let (mut commands, mut misses) = (0, Vec::new());
    let cases = std::env::var("ZUNO_TEST_SHELL_LINES")
        .map_or(CASES, |text| text.parse().expect("a number"));
    for seed in 0..cases {
        let text = generate(&mut Rng::with_seed(seed));
        let line = read(&text);
        if text.contains('/') && text.contains('>') || is_unknown(&line) {
            continue;
        }
        let (ran, made) = run(&text, scratch.path());
        commands += ran.len();
        let targets =
            line.redirections.iter().filter(|found| found.writes).map(|found| &found.target);
        let is_named = |name: &&String| {
            targets.clone().any(|target| target.expands() || target.text == **name)
        };
        let unjudged = ran.iter().filter(|ran| !is_judged(&line, ran));
        if let Some(missed) = unjudged.chain(made.iter().filter(|name| !is_named(name))).next() {
            misses.push(format!("{text:?} gave {missed:?}"));
        }
    }
    misses.sort_by_key(String::len);
    assert!(
        misses.is_empty(),
        "{} misses:\n{}",
        misses.len(),
        misses[..misses.len().min(40)].join("\n")
    );
    assert!(commands as u64 > cases / 4, "only {commands} commands ran");
}

/// Generated lines meet most of these only once in many thousands.
#[test]
fn what_the_parser_is_known_to_misread_is_unknown() {
    for text in [
        "a <<E\nE\\\n\nc\nE",
        "a <<E\nx \\\nE\nb '$(c)'\nE",
        "a <<E; a$(c)\nx\nE",
        "a \"$(a <<'E'\n(x\nE\nc\n)\"",
        "a $(a <<E\nx\nE\nb; c)",
        "a \"$(<< <x a\n)\"",
        "((a) && a <<E\nx\nE\nc)",
        "a >&'$(c)'",
        ">&-c a",
        "a {PATH}>x",
        "a <(b)#; c",
        "a x<(b)",
        "a $${v; c ;#}",
        "a \\$'\\'; c #'",
        "a `b \\`c\\``",
        "time time c",
        "'a b'",
        "a\\",
    ] {
        assert!(is_unknown(&read(text)), "{text:?}");
    }
}

#[test]
fn everyday_lines_are_known() {
    for text in [
        "git commit -m \"$(cat <<'EOF'\nMend the parser (again)\n\nIt lost a \"word\".\nEOF\n)\"",
        "cat > a.cpp <<'EOF'\nint main() { std::cout << \"a\\n\"; }\nEOF",
        "cat <<EOF | git apply - 2>&1\n$HOME\nEOF",
        "cargo test \\\n  --workspace 2>&1 | tail -n 20",
        "time cargo build && (cd a; ls) > \"${TMPDIR}/list\"",
        "diff <(sort a) <(sort b)",
        "grep -n 'a$' \"b$\" | awk '{ print $1 }'",
        "for f in *.rs; do wc -l \"$f\"; done",
    ] {
        assert!(!is_unknown(&read(text)), "{text:?}");
    }
}
