//! Input past a limit is refused by name, within a cap on memory and on processor time.

use crate::support::*;

fn capped(project: &Project, command: &str) -> Ran {
    project.shell(&format!("ulimit -d 1048576 -t 120; zuno {command}"))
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
fn a_small_config_that_stands_for_a_huge_plan_is_refused() {
    let long = "x".repeat(1 << 20);
    let wide = json!({ "wide": vec![0; 20_000] });
    let agents = |count| json!({ "agents": numbered(count, json!({})) });
    let provider = |entry: Value| json!({ "provider": { "p": entry } });
    let rules = |rules: Value| json!({ "permission": { "rules": rules } });
    let fallbacks = json!({ "model": "p/big", "fallback": vec!["p/small"; 300], "options": wide });
    let server = json!({ "type": "remote", "url": "https://mcp.example" });
    for (config, limit) in [
        (merged(agents(4000), rules(json!({ "shell": { &long: "allow" } }))), "256 MiB, and"),
        (merged(agents(300), provider(json!({ "options": { "extraBody": wide } }))), "4000000"),
        (json!({ "agents": { "a": fallbacks } }), "4000000 values"),
        (merged(agents(5000), json!({ "mcp": numbered(5000, server) })), "4000000 values"),
        (rules(json!({ &long: numbered(1000, json!("deny")) })), "256 MiB of keys"),
        (provider(json!({ "models": { &long: { "options": wide } } })), "256 MiB of keys"),
        (
            json!({ "agents": numbered(100, json!({ "prompt": "{env:LONG}".repeat(200) })) }),
            "160 MiB",
        ),
    ] {
        let project = Project::offline(config).with_env("LONG", &long[..100_000]);
        capped(&project, "plan -o plan.json").exits(1).says(&["too-large", limit]);
        assert!(!project.path("plan.json").exists());
    }
}

#[test]
fn every_command_refuses_a_plan_that_could_not_be_read_back() {
    let options = json!({ "extraBody": { "wide": vec![0; 20_000] } });
    let config =
        json!({ "agents": numbered(300, json!({})), "provider": { "p": { "options": options } } });
    let project = Project::offline(config);
    for (command, code) in
        [("check", 1), ("agent list --format json", 1), ("debug permissions", 1), ("run go", 3)]
    {
        capped(&project, command).exits(code).says(&["too-large"]);
    }
}

#[test]
fn checking_does_not_make_the_copies_that_a_plan_would_hold() {
    let options = json!({ "extraBody": { "wide": vec![json!({ "a": 0 }); 10_000] } });
    let config =
        json!({ "agents": numbered(80, json!({})), "provider": { "p": { "options": options } } });
    Project::offline(config).shell("ulimit -d 131072; zuno check").exits(0);
}

#[test]
fn a_long_name_that_every_agent_repeats_is_cut_in_findings_and_views() {
    let long = "x".repeat(1 << 20);
    let config = json!({ "model": format!("p/{long}"), "preset": long, "agents": numbered(1000, json!({})) });
    let project = Project::offline(config);
    let views =
        capped(&project, "agent list --format json").exits(1).says(&["unknown-model"]).json();
    assert_eq!(views["agents"].as_array().unwrap().len(), 1011);
}

#[test]
fn the_deepest_config_gives_a_plan_that_can_be_read_back() {
    // `provider.p.options.extraBody.deep` is five levels of the 64.
    let nested = |levels| (0..levels).fold(json!(0), |inner, _| json!([inner]));
    let config = |levels| {
        let route = json!({ "model": "p/big", "fallback": ["p/small"] });
        json!({
            "provider": { "p": { "options": { "extraBody": { "deep": nested(levels) } } } },
            "preset": "x",
            "presets": { "x": { "categories": { "council": route } } },
        })
    };
    Project::offline(config(60)).zuno("plan").exits(1).says(&["64 levels"]);
    let project = Project::offline(config(59));
    project.zuno("plan -o plan.json").exits(0);
    project.zuno("exec plan.json go --dry-run").exits(0);
}

#[test]
fn a_key_that_the_plans_reader_would_misread_is_refused() {
    let body = json!({ "a": { "b": 1, "$serde_json::private::RawValue": "1" } });
    let project =
        Project::offline(json!({ "provider": { "p": { "options": { "extraBody": body } } } }));
    assert_eq!(project.rules(""), ["error invalid-value"]);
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

const FAN_OUT: &str = "
inputs: { files: { type: array, items: { type: string }, default: [] } }
nodes: [{ id: each, agent: explorer, forEach: { in: inputs.files, max: 10000 } }]";

#[test]
fn a_huge_file_of_any_kind_is_refused() {
    for (file, command, code, limit) in [
        (".zuno/workflow/huge.yaml", "check", 1, "32 MiB"),
        (".zuno/command/huge.md", "check", 1, "32 MiB"),
        (".zuno/test/huge.yaml", "test", 1, "32 MiB"),
        ("huge.json", "run --workflow w --dry-run --inputs huge.json", 3, "32 MiB"),
        ("huge.txt", "batch plan.json --each huge.txt --workflow w --dry-run", 2, "64 MiB"),
        ("huge.tar", "runs import huge.tar", 1, "not an exported run"),
        ("opencode.json", "import opencode", 1, "32 MiB"),
        (".claude/settings.json", "import claude", 1, "32 MiB"),
        ("huge", "lsp <huge", 1, "does not begin with a header"),
    ] {
        let project = Project::offline_workflow(FAN_OUT);
        project.zuno("plan -o plan.json").exits(0);
        project.write(file, "").shell(&format!("truncate -s 2G {file}")).exits(0);
        capped(&project, command).exits(code).says(&[limit]);
    }
}

#[test]
fn the_language_server_refuses_a_message_by_the_length_that_it_claims() {
    for length in [(64 << 20) + 1, u64::MAX] {
        let project = Project::offline(json!({}));
        project.write("input", format!("Content-Length: {length}\r\n\r\n"));
        capped(&project, "lsp <input").exits(1).says(&["64 MiB"]).never_says("panicked");
    }
}

#[test]
fn a_project_of_ten_times_the_usual_size_is_checked_tested_and_imported() {
    let project = Project::offline_workflow(FAN_OUT);
    for number in 0..200 {
        let files = vec!["a.rs"; if number == 0 { 200 } else { 1 }];
        let expect = [format!("size(requests) == {}", files.len())];
        let test = json!({
            "workflow": format!("w{number}"),
            "inputs": { "files": files },
            "given": { "each": { "output": "Fine." } },
            "expect": expect,
        });
        let agent = format!("---\nname: a{number}\ndescription: d\ntools: Read\n---\nLook.");
        project
            .write(&format!(".zuno/workflow/w{number}.yaml"), FAN_OUT)
            .write(&format!(".zuno/test/{number}.json"), test.to_string())
            .write(&format!(".zuno/command/c{number}.md"), "Explain $ARGUMENTS.")
            .write(&format!(".claude/agents/a{number}.md"), agent);
    }
    capped(&project, "check").exits(0);
    capped(&project, "test").exits(0).says(&["200 passed"]);
    capped(&project, "import claude").exits(0).says(&["a199"]);
}
