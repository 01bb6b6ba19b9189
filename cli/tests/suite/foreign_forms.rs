//! `--fix` on config as Claude Code and opencode have it.

use crate::support::*;

/// The front matter after `--fix`, and the agent's tools.
fn fixed(front_matter: &str, line_end: &str) -> (String, Value) {
    let project = Project::offline(json!({}));
    let saved = format!("---\n{front_matter}\n---\nWork: well.\n").replace('\n', line_end);
    project.write(".zuno/agent/x.md", saved).zuno("check --fix").exits(0);
    let after = project.read(".zuno/agent/x.md");
    assert_eq!(after.matches('\n').count(), after.matches(line_end).count());
    let after = after.replace(line_end, "\n");
    let front_matter =
        after.strip_prefix("---\n").unwrap().strip_suffix("\n---\nWork: well.\n").unwrap();
    (front_matter.to_owned(), project.plan("")["agents"]["x"]["tools"].clone())
}

#[test]
fn fix_repairs_an_agent_and_gives_it_no_more() {
    let without = |denied: &[&str]| {
        let all = ["read", "glob", "grep", "write", "edit", "shell", "webfetch", "skill"];
        json!(Vec::from_iter(all.into_iter().filter(|tool| !denied.contains(tool))))
    };
    for (before, after, tools) in [
        ("tools: Read, Grep, Bash", "tools: [read, grep, shell]", json!(["read", "grep", "shell"])),
        ("tools: [Read, Edit, MultiEdit]", "tools: [read, edit]", json!(["read", "edit"])),
        ("tools:\n  - Read # only", "tools:\n  - read # only", json!(["read"])),
        ("tools:\n  \"*\": false\n  read: true", "tools: [read]", json!(["read"])),
        (
            "mode: all\ntools:\n  write: false\n  bash: false\n  read: true",
            "mode: all\npermission:\n  rules:\n    edit: deny\n    shell: deny",
            without(&["write", "edit", "shell"]),
        ),
        (
            "permission:\n  # Read only.\n  edit: deny\n  bash:\n    \"*\": deny",
            "permission:\n  rules:\n    # Read only.\n    edit: deny\n    shell:\n      \"*\": deny",
            without(&["write", "edit", "shell"]),
        ),
        (
            "description: Use it for: \"reviews\"\nmode: all",
            "description: \"Use it for: \\\"reviews\\\"\"\nmode: all",
            without(&[]),
        ),
    ] {
        for line_end in ["\n", "\r\n"] {
            assert_eq!(fixed(before, line_end), (after.to_owned(), tools.clone()));
        }
    }
}

#[test]
fn a_map_that_reads_like_a_list_of_few_tools_is_left_to_its_writer() {
    let project = Project::offline(json!({}));
    project.write(".zuno/agent/x.md", "---\ntools: { read: true, grep: true }\n---\n");
    project.zuno("check --fix").exits(1).says(&["list the tools"]);
}

#[test]
fn fix_puts_flat_rules_under_rules_in_their_order() {
    let project = Project::offline(json!({}));
    let flat = "{\n  \"permission\": {\n    // Careful.\n    \"bash\": { \"*\": \"deny\", \"ls *\": \"allow\" },\n    \"edit\": \"deny\"\n  }\n}\n";
    project.write("zuno.jsonc", flat).zuno("check --fix").exits(0);
    assert_eq!(
        project.read("zuno.jsonc"),
        flat.replace("bash", "shell")
            .replace(": {\n", ": { \"rules\": {\n")
            .replace("\n  }", "\n  } }")
    );
}
