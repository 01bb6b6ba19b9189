//! The manual, the examples and the committed schemas, held against the product.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// The address that the manual gives for a local server.
const LOCAL_SERVER: &str = "http://127.0.0.1:8080/v1";

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([repository().join("README.md")]).collect()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split("\n```").next().unwrap().into()).collect()
}

fn example(name: &str) -> Project {
    Project::copy_of(&repository().join("testdata/examples").join(name))
}

/// An example whose providers all lead to `provider`.
fn example_on(name: &str, provider: &Provider) -> Project {
    let moved = json!({ "options": { "baseURL": provider.url, "apiKey": "" } });
    let layer = json!({ "provider": { "openai": moved, "anthropic": moved, "google": moved, "local": moved } });
    let project = example(name);
    project.write(".zuno/zuno.json", layer.to_string());
    project
}

#[test]
fn every_config_in_the_manual_is_quiet() {
    let base = &blocks(&repository().join("docs/config.md"), "jsonc")[0];
    for page in pages() {
        for (language, file) in [("jsonc", "zuno.jsonc"), ("markdown", ".zuno/agent/reviewer.md")] {
            for block in blocks(&page, language) {
                let project = Project::empty();
                project.write("zuno.json", base).write(file, &block);
                assert_eq!(project.rules("--trust-project"), [""; 0], "{block}");
            }
        }
    }
}

/// A page's `sh` blocks run in order, in the release-check example. Those marked `bash` do not run.
#[test]
fn every_command_in_the_manual_succeeds() {
    const PRELUDE: &str = r#"cargo() { if [ "$1" = run ]; then zuno "${@:3}"; fi; }"#;
    let provider = Provider::echoing();
    for page in pages() {
        let project = example_on("release-check", &provider);
        for file in ["zuno.json", ".zuno/zuno.json"] {
            project.write(&format!("testdata/examples/release-check/{file}"), project.read(file));
        }
        for block in blocks(&page, "sh") {
            let script = block.replace(LOCAL_SERVER, &provider.url);
            project.shell(&format!("{PRELUDE}\n{script}")).exits(0);
        }
    }
    assert!(provider.nodes().contains(&"verdict".to_owned()));
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor =
        |heading: &str| heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section =
                || fs::read_to_string(&target).unwrap().lines().any(|line| anchor(line) == section);
            assert!(target.exists() && (section.is_empty() || has_section()), "{page:?}: {link}");
        }
    }
}

#[test]
fn every_test_that_holds_a_promise_exists() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let promises = page.split("\n## ").find(|part| part.starts_with("Five promises")).unwrap();
    let tests = Vec::from_iter(promises.split('`').filter_map(|name| name.split_once("::")));
    assert!(tests.len() >= 5);
    for (module, test) in tests {
        let source = fs::read_to_string(repository().join(format!("cli/tests/suite/{module}.rs")));
        assert_has(&source.unwrap(), &[&format!("fn {test}()")]);
    }
}

#[test]
fn the_pictures_are_real_output() {
    let faulty = Project::offline(json!({}));
    faulty.write(
        "zuno.jsonc",
        r#"{
  "workflows": {
    "review": {
      "maxParalel": 2,
      "nodes": [
        { "id": "scan", "agent": "explorerr" },
        { "id": "judge", "agent": "oracle", "dependsOn": ["fix"] },
        { "id": "fix", "agent": "fixer", "dependsOn": ["judge"] }
      ]
    }
  }
}
"#,
    );
    for (project, command) in [(faulty, "check"), (example("release-check"), "plan")] {
        let ran = project.with_env("COLUMNS", "90").zuno(&format!("{command} --color always"));
        let screen = format!("$ zuno {command}\n{}{}", ran.stdout, ran.stderr);
        let picture =
            anstyle_svg::Term::new().render_svg(&screen).replace("opacity: 0.4", "opacity: 0.7");
        assert_golden(&repository().join(format!("docs/{command}.svg")), &picture);
    }
}

#[test]
fn the_committed_schemas_are_current() {
    for format in ["config", "plan", "event"] {
        let printed = Project::empty().zuno(&format!("schema {format}")).exits(0).stdout;
        assert_golden(&repository().join(format!("schema/json/{format}.schema.json")), &printed);
    }
}

#[test]
fn the_examples_are_quiet() {
    for (name, flags) in [
        ("release-check", ""),
        ("release-check", "--preset local"),
        ("pr-review", ""),
        ("dependency-upgrade", "--trust-project"),
        ("mixed-team", ""),
        ("mixed-team", "--preset frugal"),
    ] {
        assert_eq!(example(name).rules(flags), [""; 0], "{name} {flags}");
    }
}

#[test]
fn the_review_example_gates_on_its_verdict_and_only_reads() {
    for verdict in ["approve", "request_changes"] {
        let answer = json!({ "verdict": verdict, "faults": [] });
        let said = answer.to_string();
        let provider = Provider::new(move |_| Answer::text(&said));
        let project = example_on("pr-review", &provider);
        project.write("pr.diff", "+the change");
        assert_eq!(project.zuno("run --workflow review --file pr.diff").exits(0).json(), answer);
        assert_eq!(provider.count(), 3);
        for request in provider.requests() {
            assert!(request.has("+the change") && request.tools() == ["read", "glob", "grep"]);
        }
    }
}

#[test]
fn the_upgrade_example_edits_runs_a_command_and_cannot_push() {
    let provider = Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("upgrade", 0) => Answer::call(
            "edit",
            json!({ "filePath": "Cargo.toml", "oldString": "1", "newString": "2" }),
        ),
        ("upgrade", 1) => Answer::call("shell", json!({ "command": "cp Cargo.toml tested" })),
        ("upgrade", 2) => Answer::call("shell", json!({ "command": "git push" })),
        _ => Answer::text("done"),
    });
    let project = example_on("dependency-upgrade", &provider);
    project.write("Cargo.toml", "clap = 1");
    let flags = "--trust-project --workflow upgrade --sandbox-on-unavailable run-unconfined";
    let denials = &project.run(flags).exits(0).finished()["denials"];
    assert_eq!(project.read("tested"), "clap = 2");
    assert_eq!(denials[0]["resource"], "git push");
}

#[test]
fn the_mixed_team_delegates_to_its_markdown_agent_on_another_provider() {
    let provider = Provider::playing([Answer::call("task", task("migration-reviewer", json!({})))]);
    example_on("mixed-team", &provider).run("").exits(0);
    let requests = provider.requests();
    let models = Vec::from_iter(requests.iter().map(Request::model));
    assert_eq!(models, ["claude-sonnet-4-6", "gpt-5", "claude-sonnet-4-6"]);
}
