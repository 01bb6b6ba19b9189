//! The steps of the GitHub Action, run by bash as a runner runs them.

use std::fs;

use crate::support::*;

fn script_of_step(number: usize) -> String {
    let text = fs::read_to_string(repository().join("action.yml")).unwrap();
    let action: Value = serde_saphyr::from_str(&text).unwrap();
    action["runs"]["steps"][number]["run"].as_str().unwrap().to_owned()
}

#[test]
fn a_release_is_installed_only_with_its_checksum() {
    let project = Project::empty().with_env("GITHUB_ACTION_PATH", repository().to_str().unwrap());
    project.write_program("zuno-1.2.3/zuno", "echo the release ran");
    let archive = "o/r/releases/download/v1.2.3/zuno-1.2.3-$(uname -m)-unknown-linux-gnu.tar.gz";
    let pack = format!("mkdir -p $(dirname {archive}); tar -czf {archive} zuno-1.2.3");
    let sum = project.shell(&format!("{pack}; sha256sum <{archive}")).exits(0).stdout;
    let install = |version: &str, sum: &str| {
        let runner = "GITHUB_SERVER_URL=file://$PWD GITHUB_PATH=path RUNNER_TEMP=$PWD";
        let inputs = format!("ZUNO_REPOSITORY=o/r ZUNO_VERSION='{version}' ZUNO_SHA256='{sum}'");
        project.shell(&format!("export {runner} {inputs}\n{}", script_of_step(0)))
    };
    let sum = &sum[..64];
    for (version, given, message) in [
        ("1.2.3", &*"0".repeat(64), sum),
        ("1.2.3", "", "64 hex digits"),
        ("1.2.4", sum, "cannot be downloaded"),
        ("../1.2.3", sum, "Set version"),
    ] {
        install(version, given).exits(1).says(&["::error", message]).never_says("the release ran");
        assert_eq!(project.read("path"), "");
    }
    install("v1.2.3", &sum.to_uppercase()).exits(0);
    project.shell("$(cat path)/zuno").exits(0).says(&["the release ran"]);
}

#[test]
fn a_finding_a_stale_plan_and_a_failed_test_each_fail_the_job() {
    let (workflow, test) =
        (".zuno/workflow/review.yaml", ".zuno/test/approves-a-clean-change.yaml");
    for (change, said) in [
        ("true".to_owned(), None),
        (r#"echo '{"theme2": 1}' >.zuno/zuno.json"#.to_owned(), Some("unknown-key")),
        (format!("echo 'description: New.' >>{workflow}"), Some("description")),
        (format!("echo \"  - status == 'failed'\" >>{test}"), Some("failed-expectation")),
    ] {
        let project = Project::example("pr-review").with_env("PLAN", "my plan.json");
        let project = project.with_env("FLAGS", "--config\nci.json");
        project.write("ci.json", r#"{"budget": {"maxCost": 0.5}}"#);
        project.shell(&format!("zuno plan --isolated $FLAGS -o \"$PLAN\"; {change}")).exits(0);
        let ran = project.shell(&script_of_step(1));
        match said {
            Some(words) => ran.exits(1).says(&[words]),
            None => ran.exits(0).says(&["4 passed"]),
        };
    }
}
