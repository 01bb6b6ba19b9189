//! Follows the tutorial in an empty folder, and holds its output against the product's.

use std::fs;

use crate::support::*;

/// Runs each command of a `console` block, and returns the block with their real output.
fn replay(project: &Project, block: &str) -> String {
    let mut shown = String::new();
    for command in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let script = format!("[ ! -d slugs ] || cd slugs; {{ {command}; }} 2>&1");
        shown += &format!("$ {command}\n");
        for line in project.shell(&script).stdout.lines() {
            shown += &match line.split_once("finished in ") {
                Some((result, _)) => format!("{result}finished in 0.01s\n"),
                None => format!("{}\n", line.trim_end()),
            };
        }
    }
    shown
}

#[test]
fn the_tutorial_shows_real_output() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::empty().with_env("COLUMNS", "100");
    project.write("../home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n");
    let path = repository().join("docs/tutorial.md");
    let mut parts =
        Vec::from_iter(fs::read_to_string(&path).unwrap().split("```").map(String::from));
    for block in parts.iter_mut().skip(1).step_by(2) {
        let (kind, content) = block.split_once('\n').unwrap();
        if let Some((_, file)) = kind.split_once(" file=") {
            project.write(&format!("slugs/{file}"), content);
        } else if kind == "console" {
            *block = format!("console\n{}", replay(&project, content));
        }
    }
    expect_file![path].assert_eq(&parts.join("```"));
    project.zuno("-C slugs test --run-commands=all").exits(0).says(&["1 passed"]);
}
