//! The manual, the examples and the committed schemas, held against the product.

use std::fs;
use std::path::{Path, PathBuf};

use zuno_schema::json_schema;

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

/// An example whose providers all lead to `provider`.
fn example_on(name: &str, provider: &Provider) -> Project {
    let moved = json!({ "options": { "baseURL": provider.url, "apiKey": "" } });
    let layer = json!({ "provider": { "openai": moved, "anthropic": moved, "google": moved, "local": moved } });
    let project = Project::example(name);
    project.write(".zuno/zuno.json", layer.to_string());
    project
}

#[test]
fn every_config_in_the_manual_is_quiet() {
    let base = &blocks(&repository().join("docs/config.md"), "jsonc")[0];
    let skill = repository().join("compiler/src/builtin/skills/develop-zuno.md");
    for page in pages().into_iter().chain([skill]) {
        for (language, file) in [
            ("jsonc", "zuno.jsonc"),
            ("markdown", ".zuno/agent/reviewer.md"),
            ("yaml", ".zuno/workflow/example.yaml"),
        ] {
            for block in blocks(&page, language) {
                let project = Project::empty();
                project.write("zuno.json", base).write(file, &block);
                assert_eq!(project.rules("--trust-project"), [""; 0], "{block}");
            }
        }
    }
}

/// A `yaml` block is a workflow, and a `yml` block a test of it.
#[test]
fn every_test_in_the_manual_passes() {
    let (page, project) = (repository().join("docs/testing.md"), Project::offline(json!({})));
    project.write(".zuno/workflow/review.yaml", &blocks(&page, "yaml")[0]);
    for (number, test) in blocks(&page, "yml").iter().enumerate() {
        project.write(&format!(".zuno/test/{number}.yaml"), test);
    }
    project.zuno("test").exits(0).says(&["3 passed"]);
}

/// A page's `sh` blocks run in order, in the release-check example. Those marked `bash` do not run.
#[test]
fn every_command_in_the_manual_succeeds() {
    const PRELUDE: &str = r#"cargo() { if [ "$1" = run ]; then zuno "${@:3}"; fi; }"#;
    let provider = Provider::echoing();
    for page in pages() {
        let project = example_on("release-check", &provider);
        let examples = repository().join("testdata/examples");
        let copy = format!("mkdir testdata; cp -R '{}' testdata", examples.display());
        project.shell(&copy).exits(0);
        for file in ["zuno.json", ".zuno/zuno.json"] {
            project.write(&format!("testdata/examples/release-check/{file}"), project.read(file));
        }
        for block in blocks(&page, "sh") {
            if block.contains("fix-tests") && lacks_sandbox() {
                continue;
            }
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
    let promises = page.split("\n## ").find(|part| part.starts_with("Six promises")).unwrap();
    let tests = Vec::from_iter(promises.split('`').filter_map(|name| name.split_once("::")));
    assert!(tests.len() >= 6);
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
    for (project, command) in [(faulty, "check"), (Project::example("release-check"), "plan")] {
        let ran = project.with_env("COLUMNS", "90").zuno(&format!("{command} --color always"));
        let screen = format!("$ zuno {command}\n{}{}", ran.stdout, ran.stderr);
        let picture =
            anstyle_svg::Term::new().render_svg(&screen).replace("opacity: 0.4", "opacity: 0.7");
        expect_file![repository().join(format!("docs/{command}.svg"))].assert_eq(&picture);
    }
}

#[test]
fn the_committed_schemas_are_current() {
    for (format, derived) in [
        ("config", json_schema::config()),
        ("plan", json_schema::plan()),
        ("event", json_schema::event()),
        ("test", json_schema::test()),
    ] {
        let text = format!("{derived:#}\n");
        expect_file![repository().join(format!("schema/json/{format}.schema.json"))]
            .assert_eq(&text);
        let printed = Project::empty().zuno(&format!("schema {format}")).exits(0).stdout;
        assert!(printed == text, "`zuno schema {format}` is stale until zuno is built again");
    }
}

#[test]
fn the_examples_are_quiet() {
    for (name, flags) in [
        ("release-check", ""),
        ("release-check", "--preset local"),
        ("pr-review", ""),
        ("dependency-upgrade", "--trust-project"),
        ("fix-tests", ""),
        ("parallel-edits", ""),
        ("mixed-team", ""),
        ("mixed-team", "--preset frugal"),
    ] {
        assert_eq!(Project::example(name).rules(flags), [""; 0], "{name} {flags}");
    }
}

const GIT_SETUP: &str =
    "git init -q -b main; git config user.name t; git config user.email t@example.com";

#[test]
fn the_parallel_example_merges_only_what_passes_its_check() {
    let provider = Provider::new(|request| {
        let file = if request.prompt().contains("good.txt") { "good.txt" } else { "bad.txt" };
        let new = if file == "good.txt" { "new" } else { "broken" };
        if request.turn() == 0 {
            Answer::calls([edit(file, "old", new)])
        } else {
            Answer::text("ok")
        }
    });
    let project = example_on("parallel-edits", &provider);
    project.write("good.txt", "old").write("bad.txt", "old").commit_all();
    let inputs = "--input 'files=*.txt' --input 'check=grep -q new'";
    project.shell(&format!("zuno run --workflow sweep {inputs} {ANY_KERNEL} Renew")).exits(1);
    assert_eq!([project.read("good.txt"), project.read("bad.txt")], ["new", "old"]);
    project.shell("git rm -qf bad.txt; git checkout -q good.txt").exits(0);
    let ran = project.shell(&format!("zuno run --workflow sweep {inputs} {ANY_KERNEL} Renew"));
    assert_eq!(ran.exits(0).stdout, "Files that were merged: 1\n");
}

#[test]
fn the_review_example_reviews_each_file_gates_on_its_verdict_and_only_reads() {
    for (verdict, code) in [("approve", 0), ("request_changes", 1)] {
        let answer = json!({ "verdict": verdict, "faults": [] });
        let said = answer.to_string();
        let provider = Provider::new(move |_| Answer::text(&said));
        let project = example_on("pr-review", &provider);
        project
            .shell(&format!("{GIT_SETUP}; git add .; git commit -qm base; git switch -qc change"))
            .exits(0);
        project
            .write("auth/log in.rs", "first change\n")
            .write("é*.md", format!("{0}second change\n{0}", "filler\n".repeat(3000)));
        project.shell("git add .; git commit -qm change").exits(0);

        let ran = project
            .zuno(&format!("run --workflow review --input base=main {ANY_KERNEL}"))
            .exits(code);
        assert_eq!(ran.json(), answer);
        let mut nodes = provider.nodes();
        nodes.sort();
        assert_eq!(nodes, ["review", "review", "security", "verdict"]);
        let requests = provider.requests();
        for change in ["+first change", "+second change"] {
            assert_eq!(requests.iter().filter(|request| request.has(change)).count(), 1);
        }
        assert!(requests.iter().all(|request| request.tools() == ["read", "glob", "grep"]));
    }
}

/// The `run` text of the step called `name` in one of the GitHub workflows.
fn github_step(file: &str, name: &str) -> String {
    let text = fs::read_to_string(repository().join("docs/github").join(file)).unwrap();
    let (_, step) = text.split_once(&format!("name: {name}\n        run: |\n")).unwrap();
    step.split("        env:").next().unwrap().to_owned()
}

#[test]
fn the_hook_runs_the_tests() {
    let hooks = fs::read_to_string(repository().join(".pre-commit-hooks.yaml")).unwrap();
    let hooks: Vec<Value> = serde_saphyr::from_str(&hooks).unwrap();
    let hook = hooks.iter().find(|hook| hook["id"] == "zuno-test").unwrap();
    let (project, file) = (Project::example("pr-review"), ".zuno/workflow/review.yaml");
    let script = hook["entry"].as_str().unwrap();
    project.shell(script).exits(0).says(&["4 passed"]);
    project.write(file, project.read(file).replace("auth/", "login/")).shell(script).exits(1);
}

#[test]
fn the_upgrade_example_loops_on_the_tests_and_ships_from_another_job() {
    let provider = Provider::new(|request| match (request.node().as_str(), request.turn()) {
        ("fix", 0) if request.has("clap is too old") => Answer::call(
            "edit",
            json!({ "filePath": "Cargo.toml", "oldString": "1", "newString": "2" }),
        ),
        ("fix", 0) => Answer::call("shell", json!({ "command": "git push" })),
        ("fix", 1) => Answer::call("write", json!({ "filePath": "new.rs", "content": "added" })),
        ("review", _) => Answer::text("The description."),
        _ => Answer::text("done"),
    });
    let job = || {
        let project = example_on("dependency-upgrade", &provider).with_env("CRATE", "clap");
        project.write("Cargo.toml", "clap = 1\n");
        project.write_program(
            "../bin/cargo",
            "grep -q 2 Cargo.toml || { echo clap is too old; exit 101; }",
        );
        project.write_program("../bin/gh", r#"echo "$* with $GH_TOKEN: $(cat)" > opened"#);
        // The remote is inside the workspace, since the sandbox lets the push write only there.
        let remote = "git init -q --bare remote; git remote add origin ./remote";
        let plan = "zuno plan --isolated --trust-project -o zuno.plan.json; echo remote > .gitignore; git add .";
        project.shell(&format!("{GIT_SETUP}; {remote}; {plan}; git commit -qm base")).exits(0);
        project
    };
    if lacks_namespaces() {
        return;
    }
    let artifacts = tempfile::tempdir().unwrap();
    let temporary = artifacts.path().to_str().unwrap();
    let first = job().with_env("RUNNER_TEMP", temporary);
    let waiting = first.shell(&github_step("ship.yml", "Run until the approval")).exits(0);
    waiting.says(&[
        "upgrade.attempt[1].test",
        "calling shell on `git push`",
        "| The description.",
        "--approve ok",
    ]);
    assert_eq!(
        (first.read("Cargo.toml"), first.read("opened")),
        ("clap = 2\n".into(), String::new())
    );

    provider.forget();
    let second =
        job().with_env("RUNNER_TEMP", temporary).with_env("GH_TOKEN", "token-of-the-second-job");
    let second = second.with_env("GITHUB_ACTOR", "actor").with_env("GITHUB_RUN_ID", "7");
    second.shell(&github_step("ship.yml", "Approve and go on")).exits(0);
    assert_has(
        &second.read("opened"),
        &["pr create --head upgrade-clap", "token-of-the-second-job: The description."],
    );
    second
        .shell("git -C remote show upgrade-clap:{Cargo.toml,new.rs}")
        .exits(0)
        .says(&["clap = 2", "added"]);
    assert_eq!(provider.count(), 0);
}

#[test]
fn the_mixed_team_delegates_to_its_markdown_agent_on_another_provider() {
    let provider = Provider::playing([Answer::call("task", task("migration-reviewer", json!({})))]);
    example_on("mixed-team", &provider).run("").exits(0);
    let requests = provider.requests();
    let models = Vec::from_iter(requests.iter().map(Request::model));
    assert_eq!(models, ["claude-sonnet-4-6", "gpt-5", "claude-sonnet-4-6"]);
}
