//! How a fan-out grows with its items, with the journal on.

use serde_json::{Value, json};

use crate::measure::{in_turn, mib, ms};
use crate::mock::Mock;
use crate::{Bench, report, source};

pub(crate) fn against_langgraph_and_a_tenth(bench: &Bench, mock: &Mock) {
    let each = json!({ "id": "each", "agent": "reader", "prompt": "Review it.", "forEach": { "in": "inputs.files", "max": 10_000 } });
    let config = json!({
        "model": "mock/delay-0",
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": { "delay-0": {} } } },
        "agents": { "reader": { "tools": ["read", "glob", "grep"] } },
        "concurrency": { "delegations": 64 },
        "budget": { "maxSessions": 10_000 },
        "workflows": { "w": {
            "maxParallel": 64,
            "inputs": { "files": { "type": "array", "items": { "type": "string" } } },
            "nodes": [each],
        } },
    });
    bench.write("config.json", &config.to_string());
    bench.zuno("plan --config config.json --trust-project -o items.plan.json").wall_ms();
    let zuno = |count: usize| {
        let files = Value::from_iter((0..count).map(|number| format!("src/file{number}.rs")));
        bench.write(&format!("{count}.json"), &json!({ "files": files }).to_string());
        bench.zuno(&format!("exec items.plan.json --workflow w --inputs {count}.json"))
    };
    let mut peer =
        bench.job(bench.peers.join("python/bin/python"), &format!("{} 1000.json", mock.url));
    peer.arguments.insert(0, source("on_langgraph_send.py").into());

    let all = in_turn(7, Some(mock), [zuno(10_000), zuno(1000), peer]);
    assert_eq!(all.each_ref().map(|measured| measured.traffic.requests), [10_000, 1000, 1000]);
    let [large, tenth, peer] = all;
    let other = format!("LangGraph {}", ms(peer.wall_ms));
    report("`exec`, 1,000 items", ms(tenth.wall_ms), other, tenth.wall_ms / peer.wall_ms, 0.1, "×");
    let other = format!("1,000 items, {}", ms(tenth.wall_ms));
    report(
        "`exec`, 10,000 items",
        ms(large.wall_ms),
        other,
        large.wall_ms / tenth.wall_ms,
        12.0,
        "×",
    );
    let other = format!("1,000 items, {}", mib(tenth.peak_mib));
    report("… memory", mib(large.peak_mib), other, large.peak_mib, 150.0, " MiB");
}
