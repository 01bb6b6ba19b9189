//! How fast `zuno exec` is, with its journal on.

use serde_json::{Value, json};

use crate::measure::{Job, Measured, in_turn, mib, ms};
use crate::mock::Mock;
use crate::{Bench, report, source};

/// The wait before each retry, which only a `ticks` model causes.
const TIMER_MS: usize = 5;

/// Each node's id, its model on the mock, and its dependencies.
type Shape = Vec<(String, String, Vec<String>)>;

fn chain(prefix: &str, length: usize, model: &str) -> Shape {
    let id = |node| format!("{prefix}{node}");
    (0..length)
        .map(|node| (id(node), model.into(), Vec::from_iter(node.checked_sub(1).map(id))))
        .collect()
}

fn fan_out() -> Shape {
    (0..64).map(|node| (format!("n{node}"), "delay-0".into(), Vec::new())).collect()
}

/// Ideally 1,000 ms. With a barrier after each level it takes 1,800.
fn uneven() -> Shape {
    let join = ("join".into(), "delay-0".into(), vec!["slow0".into(), "quick4".into()]);
    [chain("slow", 1, "delay-1000"), chain("quick", 5, "delay-200"), vec![join]].concat()
}

/// Every node is an agent with the three tools that read.
fn zuno<'a>(bench: &'a Bench, mock: &Mock, name: &str, shape: &Shape) -> Job<'a> {
    let models = || shape.iter().map(|(_, model, _)| model);
    let agent = |model| json!({ "model": format!("mock/{model}"), "tools": ["read", "glob", "grep"], "steps": 1000 });
    let nodes = shape
        .iter()
        .map(|(id, model, after)| json!({ "id": id, "agent": model, "dependsOn": after }));
    let config = json!({
        "model": format!("mock/{}", shape[0].1),
        "provider": { "mock": {
            "options": { "baseURL": mock.url },
            "retry": { "max_attempts": 100, "initial_delay_ms": TIMER_MS, "max_delay_ms": TIMER_MS, "jitter_percent": 0 },
            "models": Value::from_iter(models().map(|model| (model, json!({})))),
        } },
        "agents": Value::from_iter(models().map(|model| (model, agent(model)))),
        "concurrency": { "delegations": 64 },
        "workflows": { "w": { "maxParallel": 64, "maxAgents": 64, "nodes": Value::from_iter(nodes) } },
    });
    bench.write("config.json", &config.to_string());
    bench.zuno(&format!("plan --config config.json -o {name}.plan.json")).wall_ms();
    bench.zuno(&format!("exec {name}.plan.json --workflow w Go."))
}

fn langgraph<'a>(bench: &'a Bench, mock: &Mock, shape: &Shape) -> Job<'a> {
    let arguments =
        vec![source("on_langgraph.py").into(), (&mock.url).into(), json!(shape).to_string().into()];
    Job { bench, program: bench.peers.join("python/bin/python"), arguments }
}

fn side_by_side(bench: &Bench, mock: &Mock, shape: &Shape) -> [Measured; 2] {
    let both =
        in_turn(11, Some(mock), [zuno(bench, mock, "shape", shape), langgraph(bench, mock, shape)]);
    both.iter().for_each(|measured| assert_eq!(measured.traffic.requests, shape.len()));
    both
}

pub(crate) fn against_langgraph(bench: &Bench, mock: &Mock) {
    let long_chain = chain("n", 64, "delay-0");
    for (work, shape) in
        [("`exec`, chain of 64", &long_chain), ("`exec`, fan-out of 64", &fan_out())]
    {
        let [ours, peer] = side_by_side(bench, mock, shape);
        let other = format!("LangGraph {}", ms(peer.wall_ms));
        report(work, ms(ours.wall_ms), other, ours.wall_ms / peer.wall_ms, 1.0 / 25.0, "×");
        let other = format!("LangGraph {}", mib(peer.peak_mib));
        report("… memory", mib(ours.peak_mib), other, ours.peak_mib / peer.peak_mib, 0.25, "×");
    }

    let floor = bench.job(std::env::current_exe().unwrap(), &format!("floor {} 64", mock.url));
    let jobs = [zuno(bench, mock, "chain", &long_chain), floor];
    let [ours, floor] = in_turn(51, Some(mock), jobs).map(|measured| measured.traffic.span_ms);
    report(
        "`exec`, span of the chain",
        ms(ours),
        format!("the floor, {}", ms(floor)),
        ours / floor,
        1.5,
        "×",
    );

    let [ours, peer] =
        side_by_side(bench, mock, &uneven()).map(|measured| measured.traffic.span_ms);
    let other = format!("the ideal, 1000 ms (LangGraph {})", ms(peer));
    report("`exec`, span of an uneven graph", ms(ours), other, ours / 1000.0, 1.02, "×");
}

/// The goal is the growth of the bytes that pass, which neither time nor memory may outdo.
pub(crate) fn growth(bench: &Bench, mock: &Mock) {
    let line = |number| format!("Line {number} of a file that an agent reads in pages.\n");
    bench.write("lines.txt", &String::from_iter((0..300).map(line)));
    for (work, model, lesser, lesser_model) in [
        ("`exec`, 200 tool turns", "turns-200", "100 turns", "turns-100"),
        ("`exec`, a 10 MB answer", "stream-10000000", "1 MB", "stream-1000000"),
    ] {
        let jobs =
            [model, lesser_model].map(|model| zuno(bench, mock, model, &chain("n", 1, model)));
        let [large, small] = in_turn(11, Some(mock), jobs);
        let bytes = large.traffic.bytes as f64 / small.traffic.bytes as f64;
        let other = format!("{lesser}, {}", ms(small.wall_ms));
        report(work, ms(large.wall_ms), other, large.wall_ms / small.wall_ms, bytes, "×");
        let other = format!("{lesser}, {}", mib(small.peak_mib));
        report("… memory", mib(large.peak_mib), other, large.peak_mib / small.peak_mib, bytes, "×");
    }
}

/// A large answer may cost neither much memory nor its siblings' time.
pub(crate) fn large_answers(bench: &Bench, mock: &Mock) {
    let jobs = ["stream-10000000", "stream-20"]
        .map(|model| zuno(bench, mock, model, &chain("n", 1, model)));
    let [large, empty] = in_turn(1, Some(mock), jobs).map(|measured| measured.peak_mib);
    let other = format!("20 bytes, {}", mib(empty));
    report("`exec`, memory of a 10 MB answer", mib(large), other, large - empty, 40.0, " MiB more");

    // The timers go on until the answer has been journaled and sent on to the next node.
    let beside_timers = |model: &str| {
        let timers = chain("timers", 1, &format!("ticks-{TIMER_MS}"));
        let next = ("next".into(), "delay-0".into(), vec!["n0".into()]);
        zuno(bench, mock, model, &[timers, chain("n", 1, model), vec![next]].concat())
    };
    let jobs = [beside_timers(&format!("stream-{}", 30 << 20)), beside_timers("stream-1000000")];
    let [large, small] = in_turn(11, Some(mock), jobs).map(|measured| measured.traffic.late_ms);
    let work = "`exec`, a sibling's latest timer beside a 30 MiB answer";
    report(
        work,
        format!("{} late", ms(large)),
        format!("1 MB, {} late", ms(small)),
        large,
        20.0,
        " ms",
    );
}
