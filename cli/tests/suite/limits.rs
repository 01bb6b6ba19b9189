//! Input past a limit is refused by name, within a cap on memory.

use crate::support::*;

fn capped(project: &Project, command: &str) -> Ran {
    project.shell(&format!("ulimit -d 1048576; zuno {command}"))
}

fn numbered(count: usize, value: Value) -> Value {
    (0..count).map(|number| (format!("n{number}"), value.clone())).collect()
}

fn numbers(count: usize) -> String {
    format!("[{}1]", "1,".repeat(count))
}

#[test]
fn a_config_that_is_too_large_is_refused() {
    let rules =
        |count| json!({ "permission": { "rules": { "shell": numbered(count, json!("deny")) } } });
    let agents = |count| json!({ "agents": numbered(count, json!({})) });
    let choices = json!({
        "provider": { "p": { "models": numbered(600, json!({})) } },
        "subagent_model_selection": {
            "enabled": true,
            "allowed_models": Vec::from_iter((0..600).map(|number| format!("p/n{number}"))),
        },
    });
    for (layer, limit) in [
        (format!("{{\"acp\": {{\"x\": {}}}}}", numbers(15_000_000)), "500000 values"),
        (agents(5001).to_string(), "5000 agents"),
        (rules(1001).to_string(), "1000 permission rules"),
        (merged(agents(600), rules(600)).to_string(), "agents times global rules"),
        (merged(agents(600), choices).to_string(), "agents times routes"),
    ] {
        let project = Project::offline(json!({}));
        capped(project.write("zuno.jsonc", layer), "plan").exits(1).says(&["too-large", limit]);
    }
}

#[test]
fn a_flood_of_warnings_hides_no_error() {
    let flood = "\"acp\": {},".repeat(600);
    for (fault, rule) in
        [("\"default_agent\": \"ghost\"", "unknown-agent"), ("\"zzz\": 1", "unknown-key")]
    {
        let project = Project::offline(json!({}));
        project.write("zuno.jsonc", format!("{{{flood}{fault}}}"));
        assert_eq!(project.rules("--allow duplicate-key"), [format!("error {rule}")]);
    }
}

#[test]
fn json_that_would_fill_memory_is_not_parsed() {
    let flood = numbers(15_000_000);
    let event = Answer::http(200, format!("data: {{\"x\": {flood}}}\n\n"));
    let provider = Provider::playing([event]);
    let project =
        Project::on(&provider, json!({ "provider": { "p": { "retry": { "max_attempts": 1 } } } }));
    project.write("flood.json", flood);
    for (command, code) in
        [("exec flood.json go", 3), ("check --catalog flood.json", 1), ("run go", 1)]
    {
        capped(&project, command).exits(code).says(&["more than the limit of", "values"]);
    }
}

#[test]
fn a_device_or_a_huge_file_is_no_plan_prompt_or_attachment() {
    let project = Project::offline(json!({}));
    project.shell("truncate -s 4G huge; mkfifo pipe").exits(0);
    for (command, code, cause) in [
        ("exec huge go", 3, "limit of 256 MiB"),
        ("exec pipe go", 3, "not a regular file"),
        ("run go --dry-run --file huge", 3, "limit of 32 MiB"),
        ("run go --dry-run --file /dev/zero", 3, "not a regular file"),
        ("run - --dry-run < /dev/zero", 2, "limit of 32 MiB"),
    ] {
        capped(&project, command).exits(code).says(&[cause]);
    }
}
