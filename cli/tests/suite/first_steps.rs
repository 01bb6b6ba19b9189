//! What a new user tries first: the starter config, one agent alone, and the list of agents.

use crate::support::*;

#[test]
fn the_starter_config_runs_a_workflow() {
    let provider = Provider::echoing();
    let project = Project::empty();
    let url = format!("http://127.0.0.1:{}/v1", provider.port());
    project.zuno(&format!("init llama.cpp/default --base-url {url}")).exits(0);
    project.write(".zuno/workflow/w.yaml", "nodes:\n  - { id: a, agent: explorer, prompt: Look. }");
    project.run_workflow("").exits(0);
    assert_eq!(provider.nodes(), ["a"]);
}

#[test]
fn a_subagent_can_be_tried_alone() {
    let provider = Provider::echoing();
    let project =
        Project::on(&provider, json!({ "agents": { "explorer": { "model": "p/small" } } }));
    project.run("--agent explorer").exits(0);
    let request = provider.last();
    assert_eq!(
        (request.model(), request.tools()),
        ("small", vec!["read", "glob", "grep", "skill"])
    );
}

#[test]
fn only_delegates_that_can_be_started_are_shown() {
    let config = json!({
        "permission": { "rules": { "task": { "deep": "deny" } } },
        "agents": { "lead": { "description": "d", "delegates": ["oracle"], "tools": ["read"] } },
    });
    let project = Project::offline(config);
    let delegates = |agent| {
        project.zuno(&format!("debug agent {agent} --format json")).json()["delegates"].clone()
    };
    assert_eq!(
        delegates("orchestrator"),
        json!(["explorer", "fixer", "general", "lead", "librarian", "oracle"])
    );
    assert_eq!(delegates("lead"), json!([]));
}

#[test]
fn a_sarif_result_without_a_place_still_has_a_location() {
    let uri = |project: &Project| {
        let log = project.zuno("check --format sarif").exits(1).json();
        log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            .clone()
    };
    let project = Project::empty();
    assert_eq!(uri(&project), "zuno.json");
    project.write("zuno.jsonc", "{}").write(".zuno/agent/x.md", [0xff, 0xfe]);
    assert_eq!(uri(&project), "zuno.jsonc");
}
