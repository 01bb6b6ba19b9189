//! How a batch on one machine grows with its targets.

use std::fs;

use serde_json::json;

use crate::measure::{in_turn, mib, ms};
use crate::mock::Mock;
use crate::{Bench, report};

/// Writes `MODEL.plan.json`, whose agents are on that model of the mock.
pub(crate) fn write_plan(bench: &Bench, mock: &Mock, model: &str) {
    let models = json!({ model: { "cost": { "input": 1, "output": 2 } } });
    let node = |number: usize| {
        let before = Vec::from_iter(number.checked_sub(1).map(|before| format!("n{before}")));
        json!({ "id": format!("n{number}"), "agent": "explorer", "dependsOn": before })
    };
    let config = json!({
        "workflows": { "chain": { "maxAgents": 32, "nodes": Vec::from_iter((0..32).map(node)) } },
        "model": format!("mock/{model}"),
        "provider": { "mock": { "options": { "baseURL": mock.url }, "models": models } },
    });
    bench.write("batch.json", &config.to_string());
    bench.zuno(&format!("plan --config batch.json --trust-project -o {model}.plan.json")).wall_ms();
}

/// The arguments of a batch over `count` folders, which this makes.
pub(crate) fn arguments(bench: &Bench, model: &str, count: usize) -> String {
    let mut list = String::new();
    for number in 0..count {
        let folder = format!("targets/{number}");
        fs::create_dir_all(bench.folder.path().join(&folder)).unwrap();
        bench.write(&format!("{folder}/lines.txt"), &"a line of text\n".repeat(100));
        list += &format!("{folder}\n");
    }
    bench.write(&format!("{count}.txt"), &list);
    format!("batch {model}.plan.json --each {count}.txt Look")
}

pub(crate) fn against_a_tenth(bench: &Bench, mock: &Mock) {
    write_plan(bench, mock, "delay-0");
    let batch = |count| bench.zuno(&(arguments(bench, "delay-0", count) + " --max-cost 1000"));
    let all = in_turn(7, Some(mock), [batch(1000), batch(100)]);
    assert_eq!(all.each_ref().map(|measured| measured.traffic.requests), [1000, 100]);
    let [large, tenth] = all;
    let other = format!("100 targets, {}", ms(tenth.wall_ms));
    report(
        "`batch`, 1,000 targets",
        ms(large.wall_ms),
        other,
        large.wall_ms / tenth.wall_ms,
        12.0,
        "×",
    );
    let other = format!("100 targets, {}", mib(tenth.peak_mib));
    report("… memory", mib(large.peak_mib), other, large.peak_mib / tenth.peak_mib, 1.2, "×");
}
