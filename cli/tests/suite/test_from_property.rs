//! For random workflows, the test that `--from` writes passes, and takes the way of its run.

use std::collections::BTreeMap;

use fastrand::Rng;
use zuno_schema::plan::path::is_inside;

use crate::support::*;

/// Nodes that read only those before them. A workflow `inner` can be run at the top.
fn nodes(random: &mut Rng, depth: usize) -> Value {
    let mut all: Vec<Value> = Vec::new();
    for position in 0..random.usize(1..=4) {
        let id = format!("n{depth}{position}");
        let mut node = merged(json!({ "id": id }), work(random, depth));
        if let Some(earlier) = random.choice(&all) {
            let earlier = earlier["id"].as_str().unwrap();
            match random.u8(0..4) {
                0 => node["dependsOn"] = json!([earlier]),
                1 => node["when"] = format!("nodes.{earlier}.status == 'completed'").into(),
                2 => node["when"] = format!("nodes.{earlier}.denials > 0 || inputs.flag").into(),
                _ => {}
            }
        }
        if random.u8(0..4) == 0 {
            node["forEach"] = json!({ "in": "inputs.items", "max": 3 });
        }
        node["continueOnError"] = random.bool().into();
        all.push(node);
    }
    all.into()
}

fn work(random: &mut Rng, depth: usize) -> Value {
    let judge = json!({ "agent": "explorer", "output": verdict_schema() });
    match random.u8(0..if depth < 2 { 11 } else { 8 }) {
        0 => json!({ "agent": "explorer" }),
        1 => json!({ "agent": "lead" }),
        2 => merged(judge, json!({ "assert": "output.ok" })),
        3 => merged(judge, json!({ "repeat": { "until": "output.ok", "max": 3 } })),
        4 => json!({ "run": format!("echo 'a: \"b\"'; exit {}", random.u8(0..2)) }),
        5 => {
            json!({ "run": "printf 'x\\n- y\\n'", "output": "lines", "assert": "size(output) == 2" })
        }
        6 => {
            json!({ "run": format!("echo '{}'", ["{\"ok\": true}", "no"][random.usize(0..2)]), "output": verdict_schema() })
        }
        7 => json!({ "approval": "Go on?" }),
        8 if depth == 0 => {
            json!({ "workflow": "inner", "with": { "flag": "!inputs.flag", "items": "inputs.items" } })
        }
        _ => json!({ "nodes": nodes(random, depth + 1) }),
    }
}

/// A model that fails, delegates, is denied and answers by chance.
fn answer(request: &Request, seed: u64) -> Answer {
    let mut random = Rng::with_seed(seed * 1000 + request.number as u64);
    match random.u8(0..10) {
        0 => Answer::error(400, "invalid", "it says: \"no\"\n# twice"),
        1 if request.turn() == 0 => Answer::calls([read("../home/.ssh/id_rsa"), read("zuno.json")]),
        2..=4 if request.turn() == 0 && request.tools().contains(&"task") => {
            Answer::call("task", task("explorer", json!({})))
        }
        _ => Answer::text(&json!({ "ok": random.bool() }).to_string()),
    }
}

/// The run's status, and the status, output, kind of failure and denials of each instance.
type Way = (Value, BTreeMap<String, [Value; 4]>);

fn facts(instance: &Value) -> [Value; 4] {
    let denials = instance["denials"].as_u64().unwrap_or(0).into();
    let output = if instance["status"] == "completed" { &instance["output"] } else { &Value::Null };
    [instance["status"].clone(), output.clone(), instance["error"]["kind"].clone(), denials]
}

fn way_of_run(project: &Project) -> Way {
    let journal = project.journal();
    let records = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut way = Way::default();
    for record in records {
        if record["type"] == "node_finished" {
            way.1.insert(record["id"].as_str().unwrap().to_owned(), facts(&record));
        } else if record["type"] == "run_finished" {
            way.0 = record["status"].clone();
        }
    }
    way
}

fn way_of_test(run: &Value) -> Way {
    let instances = run["instances"].as_object().unwrap().iter();
    (run["status"].clone(), instances.map(|(path, ended)| (path.clone(), facts(ended))).collect())
}

/// Leaves out what is a matter of timing under `--fail-fast`: the instances that were cut off, and
/// those that have parts.
fn without_timing((_, mut instances): Way) -> Way {
    let paths = Vec::from_iter(instances.keys().cloned());
    instances.retain(|path, [status, ..]| {
        status != "cancelled"
            && status != "uncertain"
            && !paths.iter().any(|other| is_inside(other, path))
    });
    ("failed".into(), instances)
}

#[test]
fn a_test_from_any_run_passes_and_takes_the_same_way() {
    let mut statuses = Vec::new();
    let count = std::env::var("ZUNO_TEST_WORKFLOWS").map_or(30, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut random = Rng::with_seed(seed);
        let inputs = json!({
            "flag": { "type": "boolean", "default": random.bool() },
            "items": { "type": "array", "items": { "type": "string" }, "default": ["a", "b"] },
        });
        let [outer, inner] =
            [0, 1].map(|depth| json!({ "inputs": inputs, "maxAgents": 64, "nodes": nodes(&mut random, depth) }));
        let provider = Provider::new(move |request| answer(request, seed));
        let config = json!({ "workflows": { "w": outer, "inner": inner }, "agents": { "lead": { "mode": "subagent", "prompt": "Lead.", "delegates": ["explorer"] } }, "budget": { "maxSessions": 1000 }, "subagent_depth": 3 });
        let project = Project::on(&provider, config);

        let flag = ["", "--input items=[]", "--input flag=true", "--fail-fast"][random.usize(0..4)];
        let mut ran = project.run_workflow(flag);
        while ran.code == Some(5) && random.u8(0..4) > 0 {
            let asked = ran.events("node_finished");
            let waiting = asked.iter().find(|node| node["status"] == "waiting").unwrap();
            let decision = if random.bool() { "approve" } else { "reject" };
            ran = project
                .resume(&format!("--{decision} {} {ANY_KERNEL}", waiting["id"].as_str().unwrap()));
        }
        let written = project.zuno("test --from last -o .zuno/test/t.yaml");
        let context =
            format!("seed {seed}: {outer}\n{inner}\n{}", project.read(".zuno/test/t.yaml"));
        assert_eq!(written.code, Some(0), "{context}\n{}\n{}", written.stderr, ran.stderr);

        let report = project.zuno("test --format json").exits(0).json();
        let (mut way, mut tested) = (way_of_run(&project), way_of_test(&report["tests"][0]["run"]));
        statuses.extend(way.1.values().map(|[status, ..]| status.clone()));
        if flag == "--fail-fast" && way.0 != "completed" && way.0 != "waiting" {
            way = without_timing(way);
            tested.1.retain(|path, _| way.1.contains_key(path));
        }
        assert_eq!(tested, way, "{context}");
    }
    for status in ["completed", "failed", "skipped", "omitted", "waiting"] {
        assert!(statuses.contains(&status.into()), "the workflows are too tame: none is {status}");
    }
}
