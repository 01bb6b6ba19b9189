//! The tests that the examples ship with: they pass, they can fail, and they touch nothing.

use crate::support::document::Document;
use crate::support::*;

const EXAMPLES: [&str; 6] = [
    "dependency-upgrade",
    "fix-tests",
    "mixed-team",
    "parallel-edits",
    "pr-review",
    "release-check",
];

fn test(project: &Project) -> Ran {
    project.zuno("test --trust-project --coverage --format json")
}

/// A config that no longer compiles would prove nothing about the tests.
#[track_caller]
fn assert_turns_red(project: &Project, change: &str) {
    project.zuno("plan --trust-project").exits(0);
    let ran = test(project);
    assert_ne!(ran.json()["failed"], 0, "no test notices {change}");
    ran.exits(1);
}

#[test]
fn each_example_passes_its_tests_and_they_reach_all_of_it() {
    for name in EXAMPLES {
        let report = test(&Project::example(name)).exits(0).json();
        assert_ne!(report["passed"], 0, "{name}");
        assert_eq!(report["coverage"]["unreached"], json!([]), "{name}");
    }
}

/// `document` with the condition at `path` reversed, or without the dependency there.
fn broken(document: &Document, path: &[String]) -> Option<Document> {
    let mut changed = document.clone();
    match path {
        [.., key] if ["when", "until", "assert"].contains(&key.as_str()) => {
            *changed.get_mut(path) = format!("!({})", document.get(path).as_str()?).into();
        }
        [.., key, position] if key == "dependsOn" => {
            let list = changed.get_mut(&path[..path.len() - 1]).as_array_mut()?;
            list.remove(position.parse().ok()?);
        }
        _ => return None,
    }
    Some(changed)
}

#[test]
fn every_reversed_condition_and_every_lost_dependency_turns_a_test_red() {
    let mut changes = 0;
    for name in EXAMPLES {
        let project = Project::example(name);
        for file in project.config_files() {
            let text = project.read(&file);
            let document = Document::parse(&file, &text);
            for path in document.paths() {
                let Some(changed) = broken(&document, &path) else { continue };
                project.write(&file, changed.print(&[]).0);
                assert_turns_red(&project, &format!("{path:?} of {file} in {name}"));
                changes += 1;
            }
            project.write(&file, text);
        }
    }
    assert_eq!(changes, 18);
}

#[test]
fn a_changed_permission_turns_a_test_red() {
    let rule = |tool: &str, rule: Value| json!({ "permission": { "rules": { tool: rule } } });
    let tools = |agent: &str, tools: &[&str]| json!({ "agents": { agent: { "tools": tools } } });
    let reviewer_with = |tool: &str, rule_name: &str| {
        merged(tools("reviewer", &["read", "glob", "grep", tool]), rule(rule_name, json!("allow")))
    };
    let changes = [
        ("dependency-upgrade", rule("shell", json!({ "git commit *": "allow" }))),
        ("dependency-upgrade", rule("shell", json!({ "git push *": "allow" }))),
        ("dependency-upgrade", rule("shell", json!({ "cargo publish *": "allow" }))),
        ("dependency-upgrade", rule("shell", json!({ "cargo *": "deny" }))),
        ("mixed-team", rule("task", json!("deny"))),
        ("parallel-edits", rule("edit", json!("deny"))),
        ("pr-review", reviewer_with("shell", "shell")),
        ("pr-review", reviewer_with("webfetch", "webfetch")),
        ("pr-review", rule("grep", json!("deny"))),
        (
            "release-check",
            json!({ "workflows": { "release-check": { "nodes": [
            { "id": "versions", "agent": "fixer" },
            { "id": "leftovers", "agent": "explorer" },
            { "id": "verdict", "agent": "oracle", "dependsOn": ["versions", "leftovers"] },
        ] } } }),
        ),
    ];
    for (name, layer) in changes {
        let project = Project::example(name);
        project.write(".zuno/zuno.json", layer.to_string());
        assert_turns_red(&project, &format!("{layer} in {name}"));
    }
    let (project, agent) = (Project::example("mixed-team"), ".zuno/agent/migration-reviewer.md");
    project.write(agent, project.read(agent).replace("grep]", "grep, write]"));
    assert_turns_red(&project, "a reviewer that can write");
}

#[test]
#[ignore = "needs strace"]
fn by_its_system_calls_no_test_opens_a_socket_starts_a_command_or_changes_a_file() {
    const READING: [&str; 11] = [
        "access",
        "faccessat",
        "faccessat2",
        "getcwd",
        "newfstatat",
        "readlink",
        "readlinkat",
        "statx",
        "stat",
        "exit",
        "exit_group",
    ];
    for name in EXAMPLES {
        let project = Project::example(name);
        project.commit_all();
        let trace = "strace -f -qq -o ../calls -e trace=%file,%network,%process,ftruncate";
        project.shell(&format!("{trace} zuno test --trust-project")).exits(0);
        let calls = project.read("../calls");
        assert_has(&calls, &[".zuno/test/"]);
        // The first call starts zuno itself.
        for line in calls.lines().skip(1).filter(|line| !line.contains(" resumed>")) {
            let call = line.split_whitespace().nth(1).unwrap().split('(').next().unwrap();
            let is_harmless = match call {
                "open" | "openat" => line.contains("O_RDONLY") && !line.contains("O_CREAT"),
                "clone" | "clone3" => line.contains("CLONE_THREAD"),
                _ => READING.contains(&call),
            };
            assert!(is_harmless, "{name}: {line}");
        }
    }
}
