//! How fast `zuno check` is.

use serde_json::{Value, json};

use crate::measure::{in_turn, mib, ms};
use crate::{Bench, report};

/// Node `n` of 64 depends on the one before it, and on the one halfway back.
fn dependencies(node: usize) -> Vec<String> {
    let mut earlier =
        Vec::from_iter(node.checked_sub(1).into_iter().flat_map(|last| [last / 2, last]));
    earlier.dedup();
    earlier.iter().map(|node| format!("n{node}")).collect()
}

pub(crate) fn config(agents: usize, workflows: usize) -> String {
    let agent = |number| {
        let rules = json!({ "edit": "deny", "shell": { "*": "deny", "git *": "allow" } });
        let entry = json!({
            "description": format!("Reviews part {number}."),
            "prompt": format!("Review part {number}, and cite every finding."),
            "mode": "subagent",
            "model": "p0/m1",
            "permission": { "rules": rules },
        });
        (format!("a{number}"), entry)
    };
    let workflow = |number: usize| {
        let node = |node: usize| {
            let agent = (number * 64 + node).checked_rem(agents).map(|agent| format!("a{agent}"));
            json!({
                "id": format!("n{node}"),
                "agent": agent.as_deref().unwrap_or("explorer"),
                "prompt": format!("Step {node}."),
                "dependsOn": dependencies(node),
            })
        };
        (
            format!("w{number}"),
            json!({ "maxAgents": 64, "nodes": Value::from_iter((0..64).map(node)) }),
        )
    };
    let provider = json!({ "options": { "baseURL": "https://llm.example/v1" }, "models": { "m0": {}, "m1": {} } });
    let config = json!({
        "model": "p0/m0",
        "provider": { "p0": provider },
        "agents": Value::from_iter((0..agents).map(agent)),
        "workflows": Value::from_iter((0..workflows).map(workflow)),
    });
    format!("{config:#}")
}

/// About 2 MB in the shape of models.dev.
fn catalog() -> String {
    let model = |number| {
        let entry = json!({
            "id": format!("m{number}"), "name": format!("Model {number} of a large family"), "family": "model",
            "attachment": false, "reasoning": true, "tool_call": true, "temperature": true,
            "knowledge": "2025-01", "release_date": "2025-06-01", "last_updated": "2025-06-01",
            "modalities": { "input": ["text", "image"], "output": ["text"] }, "open_weights": false,
            "cost": { "input": 0.25, "output": 2, "cache_read": 0.025 },
            "limit": { "context": 200_000, "output": 32_000 },
        });
        (format!("m{number}"), entry)
    };
    let provider = |number| {
        let models = Value::from_iter((0..40).map(model));
        (format!("p{number}"), json!({ "npm": "@ai-sdk/openai-compatible", "models": models }))
    };
    Value::from_iter((0..130).map(provider)).to_string()
}

/// Times `check` of the config beside actionlint on the same graph, with each job's `more` keys.
fn beside_actionlint(
    bench: &Bench,
    work: &str,
    config: &str,
    more: fn(usize) -> String,
    goal: f64,
) {
    let job = |node| {
        let needs = Some(dependencies(node).join(", ")).filter(|list| !list.is_empty());
        let needs = needs.map(|list| format!("    needs: [{list}]\n")).unwrap_or_default();
        let steps = format!("    steps:\n      - run: echo Step {node}.\n");
        format!("  n{node}:\n    runs-on: ubuntu-latest\n{needs}{}{steps}", more(node))
    };
    bench.write("jobs.yml", &format!("on: push\njobs:\n{}", String::from_iter((0..64).map(job))));
    bench.write("dag.json", config);
    let actionlint = bench.peers.join("conda/bin/actionlint");
    let [ours, peer] = in_turn(
        201,
        None,
        [
            bench.zuno("check --deny-warnings --config dag.json"),
            bench.job(actionlint, "-shellcheck= -pyflakes= jobs.yml"),
        ],
    );
    let other = format!("actionlint {}", ms(peer.wall_ms));
    report(work, ms(ours.wall_ms), other, ours.wall_ms / peer.wall_ms, goal, "×");
}

pub(crate) fn against_actionlint(bench: &Bench) {
    beside_actionlint(bench, "`check`, 64 nodes", &config(0, 1), |_| String::new(), 0.6);
}

/// Each condition tests how the node before ended, and an input.
pub(crate) fn with_expressions(bench: &Bench) {
    let mut config: Value = serde_json::from_str(&config(0, 1)).unwrap();
    let workflow = &mut config["workflows"]["w0"];
    workflow["inputs"] = json!({ "ref": { "type": "string" } });
    for (number, node) in workflow["nodes"].as_array_mut().unwrap().iter_mut().enumerate() {
        let ran = number.checked_sub(1).map(|last| format!("nodes.n{last}.denials == 0 && "));
        node["when"] = format!("{}inputs.ref != 'skip-{number}'", ran.unwrap_or_default()).into();
    }
    let condition = |node: usize| {
        let ran = node.checked_sub(1).map(|last| format!("needs.n{last}.result == 'success' && "));
        format!("    if: {}github.ref != 'skip-{node}'\n", ran.unwrap_or_default())
    };
    beside_actionlint(bench, "… with an expression each", &format!("{config:#}"), condition, 1.0);
}

pub(crate) fn with_a_catalog(bench: &Bench) {
    let catalog = catalog();
    bench.write("catalog.json", &catalog);
    bench.write("dag.json", &config(0, 1));
    let [with, without] = in_turn(
        101,
        None,
        [
            bench.zuno("check --deny-warnings --config dag.json --catalog catalog.json"),
            bench.zuno("check --deny-warnings --config dag.json"),
        ],
    );
    let work = format!("`check` with a {:.1} MB catalog", catalog.len() as f64 / 1e6);
    let other = format!("without, {}", ms(without.wall_ms));
    report(&work, ms(with.wall_ms), other, with.wall_ms - without.wall_ms, 15.0, " ms more");
}

pub(crate) fn at_ten_times_the_size(bench: &Bench) {
    bench.write("large.json", &config(1000, 100));
    bench.write("tenth.json", &config(100, 10));
    let [large, tenth] = in_turn(
        31,
        None,
        [
            bench.zuno("check --deny-warnings --config large.json"),
            bench.zuno("check --deny-warnings --config tenth.json"),
        ],
    );
    let (work, other) = ("`check`, 1,000 agents and 100 workflows", ms(tenth.wall_ms));
    report(
        work,
        ms(large.wall_ms),
        format!("a tenth, {other}"),
        large.wall_ms / tenth.wall_ms,
        12.0,
        "×",
    );
    let other = format!("a tenth, {}", mib(tenth.peak_mib));
    report("… memory", mib(large.peak_mib), other, large.peak_mib / tenth.peak_mib, 12.0, "×");
}

/// The commit is the last one without `chat` and `acp`.
pub(crate) fn against_a_zuno_without_clients(bench: &Bench) {
    bench.write("small.json", &config(0, 0));
    let arguments = "check --config small.json";
    let earlier = bench.job(bench.peers.join("headless/target/release/zuno"), arguments);
    let [now, before] =
        in_turn(1001, None, [bench.zuno(arguments), earlier]).map(|measured| measured.wall_ms);
    let other = format!("at 5d59067, {before:.2} ms");
    report("`check`, a config of one model", format!("{now:.2} ms"), other, now / before, 1.0, "×");
}
