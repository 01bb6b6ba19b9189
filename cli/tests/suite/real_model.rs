//! Against a real model on llama.cpp, and LiteLLM's proxy in front of it.
//! `testdata/local-model/test.sh` runs these.
//!
//! The model is tiny: its chat template nudges it to call the first tool, so this proves the wire
//! and the loop, not the quality of an answer.

use std::io::{BufRead, BufReader};

use crate::support::*;

fn project(surface: &str, more: Value) -> Project {
    let transport = if surface == "messages" { "anthropic" } else { "openai" };
    let config = json!({
        "model": "local/smol",
        "provider": { "local": {
            "transport": transport,
            "surface": surface,
            "options": { "baseURL": std::env::var("ZUNO_TEST_MODEL_URL").unwrap(), "temperature": 0 },
            "models": { "smol": { "temperature": true, "limit": { "context": 8192, "output": 300 } } },
        } },
        "agents": {
            "talker": { "prompt": "Answer in one short sentence.", "permission": { "rules": { "*": "deny" } } },
            "finder": { "prompt": "Answer in one short sentence.", "tools": ["glob"], "steps": 1 },
        },
    });
    let project = Project::empty();
    project.write("zuno.json", merged(config, more).to_string()).write("paris.txt", "");
    project
}

#[test]
#[ignore = "needs the local model"]
fn text_and_a_tool_round_trip_work_on_three_surfaces() {
    for surface in ["chat", "responses", "messages"] {
        let project = project(surface, json!({}));
        let said = project
            .zuno_with_input("run - --agent talker --format json", "What is the capital of France?")
            .exits(0)
            .finished();
        assert_has(said["output"].as_str().unwrap(), &["Paris"]);
        assert!(said["usage"]["input_tokens"].as_u64() > Some(0), "{surface}");
        find_files(&project);
    }
}

/// Whether the tiny model then answers, or repeats its call as text, differs between machines.
fn find_files(project: &Project) {
    let ran = project
        .zuno_with_input("run - --agent finder --format json", "Find the files that match *.txt");
    assert_round_trip(&ran);
    if ran.finished()["status"] != "completed" {
        ran.says(&["at its step limit", "wrote a tool call as text"]);
    }
}

fn assert_round_trip(ran: &Ran) {
    let result = &ran.events("tool_finished")[0];
    let is_later_answer = |event: &Value| {
        event["session"] == result["session"] && event["seq"].as_u64() > result["seq"].as_u64()
    };
    assert!(ran.events("response").iter().any(is_later_answer), "{ran:#?}");
}

#[test]
#[ignore = "needs the local model"]
fn a_three_node_workflow_completes() {
    let nodes = json!([
        { "id": "capital", "agent": "talker", "prompt": "What is the capital of France?" },
        { "id": "files", "agent": "finder", "prompt": "Find the files that match *.txt" },
        { "id": "sum", "agent": "talker", "prompt": "Which city was named?", "dependsOn": ["capital", "files"],
          "output": { "type": "object", "properties": { "city": { "type": "string", "maxLength": 20 } }, "required": ["city"], "additionalProperties": false } },
    ]);
    let project = project("chat", json!({ "workflows": { "w": { "nodes": nodes } } }));
    project.zuno("plan -o plan.json").exits(0);
    let ran = project.zuno("exec plan.json --workflow w --format json --stream").exits(0);
    assert_eq!(ran.nodes(), ["capital completed", "files completed", "sum completed"]);
    assert!(ran.finished()["output"]["city"].is_string());
    assert_round_trip(&ran);
}

#[test]
#[ignore = "needs the local model"]
fn a_nodes_delta_is_seen_before_its_answer_ends() {
    let nodes = json!([{ "id": "tale", "agent": "talker", "prompt": "Name the capitals of France, Spain and Italy." }]);
    for surface in ["chat", "responses", "messages"] {
        let project = project(surface, json!({ "workflows": { "w": { "nodes": nodes } } }));
        let mut child = project.command("run --workflow w --format json --stream").spawn().unwrap();
        let mut pieces = Vec::new();
        let mut answer = None;
        for line in BufReader::new(child.stdout.take().unwrap()).lines() {
            let event: Value = serde_json::from_str(&line.unwrap()).unwrap();
            if event["type"] == "delta" {
                // A piece that is read while the journal has no answer was printed before its end.
                let is_early = !project.journal().contains("\"type\":\"response\"");
                pieces.push((event["text"].as_str().unwrap().to_owned(), is_early));
            } else if event["type"] == "run_finished" {
                answer = Some(event["output"].clone());
            }
        }
        Ran::of(child).exits(0);
        assert!(pieces.len() > 1 && pieces[0].1, "{surface}: {pieces:?}");
        assert_eq!(
            answer.unwrap(),
            String::from_iter(pieces.into_iter().map(|(text, _)| text)),
            "{surface}"
        );
    }
}

#[test]
#[ignore = "needs the local model"]
fn a_workflow_with_a_command_a_fan_out_and_a_condition_completes() {
    let project = project("chat", json!({}));
    project.write("countries", "France\nItaly\n").write(
        WORKFLOW_FILE,
        "
nodes:
  - { id: countries, run: cat countries, output: lines }
  - id: capitals
    agent: talker
    forEach: { in: nodes.countries.output, max: 5 }
    prompt: What is the capital of this country?
  - { id: spanish, agent: talker, when: \"'Spain' in nodes.countries.output\" }
  - id: count
    run: wc -l
    when: size(nodes.capitals.output) == 2
    stdin: nodes.capitals.output.join('\\n') + '\\n'
    output: { type: integer }
    assert: output >= 2",
    );
    let ran = project.run_workflow("").exits(0);
    assert_eq!(
        ran.nodes(),
        ["countries completed", "capitals completed", "spanish omitted", "count completed"]
    );
    assert!(ran.instance("capitals[1]")["usage"]["output_tokens"].as_u64() > Some(0));
}

/// A project whose one route is `entry`, and is used with a schema if `has_schema`.
fn probed(entry: Value, has_schema: bool) -> Project {
    let schema = merged(verdict_schema(), json!({ "additionalProperties": false }));
    let graph = if has_schema { answering(&schema) } else { json!({}) };
    project("chat", merged(json!({ "provider": { "local": entry } }), graph))
}

#[test]
#[ignore = "needs the local model"]
fn probe_passes_on_llama_cpp() {
    for surface in ["chat", "responses", "messages"] {
        // It enforces a schema on the first alone, and the model keeps to none by itself.
        let entry = json!({ "surface": surface, "dialect": "llama.cpp" });
        let checks = if surface == "chat" { "3 of 3" } else { "2 of 2" };
        probed(entry, surface == "chat").zuno("probe").exits(0).says(&[checks]);
    }
}

fn through_litellm(transport: &str, surface: &str, path: &str, has_schema: bool) -> Project {
    let url = std::env::var("ZUNO_TEST_PROXY_URL").unwrap() + path;
    // What is behind the proxy cannot call a tool once it has a schema.
    let dialect = if transport == "google" { "google" } else { "llama.cpp" };
    let entry = json!({ "transport": transport, "surface": surface, "dialect": dialect, "env": ["KEY"], "options": { "baseURL": url } });
    probed(entry, has_schema).with_env("KEY", &std::env::var("ZUNO_TEST_PROXY_KEY").unwrap())
}

#[test]
#[ignore = "needs the local model and LiteLLM"]
fn probe_passes_on_litellm_with_all_four_apis() {
    for (transport, surface, path, has_schema) in [
        ("openai-compatible", "chat", "/v1", true),
        ("openai", "responses", "/v1", false),
        ("anthropic", "chat", "", true),
        ("google", "chat", "", true),
    ] {
        let checks = if has_schema { "3 of 3" } else { "2 of 2" };
        through_litellm(transport, surface, path, has_schema)
            .zuno("probe")
            .exits(0)
            .says(&[checks]);
    }
}

#[test]
#[ignore = "needs the local model and LiteLLM"]
fn the_gemini_client_runs_a_tool_loop_through_litellm() {
    let project = through_litellm("google", "chat", "", false);
    find_files(&project);
    project.with_env("KEY", "sk-wrong").zuno("probe").exits(1).says(&["HTTP 40"]);
}
