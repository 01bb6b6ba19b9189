//! No provider fault hangs, and none ends as an empty success.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::*;

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

/// The kind of the final error, and how many requests it took.
fn outcome(answer: &Answer, provider_entry: Value) -> (String, usize) {
    let answer = answer.clone();
    let provider = Provider::new(move |_| answer.clone());
    let project = Project::on(
        &provider,
        merged(
            workflow(&[("a", &[]), ("b", &["a"])]),
            json!({ "provider": { "p": provider_entry } }),
        ),
    );
    let ran = project.run("--workflow w").exits(1);
    assert_eq!(ran.nodes(), ["a failed", "b skipped"]);
    (
        ran.finished()["error"]["kind"].as_str().unwrap().to_owned(),
        ran.events("request_started").len(),
    )
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": finish_reason }] })
}

#[test]
fn a_stalled_stream_times_out_whatever_keeps_it_alive() {
    let stalls = [
        ("", "", "headerTimeout"),
        (OK, "", "chunkTimeout"),
        (OK, ": ping\n\n", "chunkTimeout"),
        (OK, "data: {\"choices\":[{\"delta\":{}}]}\n\n", "chunkTimeout"),
        ("HTTP/1.1 200 OK\r\n\r\n", " ", "chunkTimeout"),
        (OK, "data: {\"choices\":[{\"delta\":{\"content\":\"x\"}}]}\n\n", "timeout"),
    ];
    for (start, beat, limit) in stalls {
        assert_eq!(
            outcome(&Answer::Stall { start, beat }, json!({ "options": { limit: 80 } })),
            ("timeout".into(), 3),
            "{beat:?}"
        );
    }
}

#[test]
fn each_fault_is_typed_and_retried_only_if_that_can_help() {
    let said = json!({ "content": "half" });
    for (answer, kind, requests) in [
        (Answer::events(&[chunk(said.clone(), None)]), "provider", 3),
        (
            Answer::events(&[
                chunk(said.clone(), None),
                json!({ "error": { "message": "overloaded" } }),
            ]),
            "provider",
            3,
        ),
        (Answer::http(200, "<html>"), "provider", 3),
        (Answer::http(502, "<html>"), "provider", 3),
        (Answer::events(&[chunk(json!({}), Some("stop"))]), "empty_answer", 3),
        (Answer::events(&[chunk(said.clone(), Some("brand_new"))]), "provider", 3),
        (Answer::events(&[chunk(said, Some("length"))]), "truncated", 1),
        (Answer::events(&[chunk(json!({ "refusal": "no" }), Some("stop"))]), "refused", 1),
        (Answer::error(500, "", "x").header("x-should-retry", "false"), "provider", 1),
        (Answer::error(401, "invalid_api_key", "x"), "auth", 1),
        (Answer::error(404, "model_not_found", "x"), "provider", 1),
        (Answer::error(429, "insufficient_quota", "x"), "quota", 1),
        (Answer::error(429, "", "x").header("retry-after", "864000"), "rate_limit", 1),
        (Answer::error(400, "context_length_exceeded", "x"), "context_overflow", 1),
    ] {
        assert_eq!(outcome(&answer, json!({})), (kind.into(), requests));
    }
    assert_eq!(
        outcome(&Answer::error(429, "", "x"), json!({ "retry": { "recovery_window_ms": 200 } })).0,
        "rate_limit"
    );
}

#[test]
fn a_final_error_says_who_failed_why_and_what_to_do() {
    let provider = Provider::new(|_| Answer::error(401, "invalid_api_key", "Key is revoked."));
    let project = Project::on(
        &provider,
        json!({ "agents": { "orchestrator": { "model": "p/big", "fallback": ["p/small"] } } }),
    );
    project.zuno("run go").exits(1).says(&[
        "provider `p`, model `p/big`: HTTP 401: Key is revoked; check the provider's credential",
    ]);
    assert_eq!(provider.count(), 1);
}

#[test]
fn a_fallback_is_taken_once_the_retries_are_spent() {
    let provider = Provider::new(|request| {
        if request.model() == "big" { Answer::error(500, "", "down") } else { Answer::text("ok") }
    });
    Project::on(
        &provider,
        json!({ "agents": { "orchestrator": { "model": "p/big", "fallback": ["p/small"] } } }),
    )
    .run("")
    .exits(0);
    assert_eq!(
        Vec::from_iter(provider.requests().iter().map(Request::model)),
        ["big", "big", "big", "small"]
    );
}

#[test]
fn the_request_is_retried_and_never_the_tool() {
    let append = json!({ "filePath": "log", "oldString": "end", "newString": "line\nend" });
    let cut = json!({ "tool_calls": [{ "index": 0, "id": "c", "function": { "name": "edit", "arguments": append.to_string() } }] });
    let provider = Provider::playing([
        Answer::events(&[chunk(cut, None)]),
        Answer::call("edit", append),
        Answer::error(500, "", "x").header("retry-after-ms", "40"),
    ]);
    let project = Project::on(&provider, json!({}));
    let waits = project.write("log", "end").run("").exits(0).events("request_failed");
    assert_eq!(project.read("log"), "line\nend");
    assert!((40..=48).contains(&waits[1]["retry_in_ms"].as_u64().unwrap()));
}

const SIX: &[(&str, &[&str])] =
    &[("a", &[]), ("b", &[]), ("c", &[]), ("d", &[]), ("e", &[]), ("f", &[])];

#[test]
fn a_throttled_provider_is_waited_for_without_using_up_attempts() {
    let throttled = AtomicUsize::new(0);
    let provider =
        Provider::new(move |request| match request.in_flight > 1 || throttled.load(SeqCst) < 6 {
            true => {
                throttled.fetch_add(1, SeqCst);
                Answer::error(429, "rate_limit_exceeded", "slow down")
                    .header("retry-after-ms", "20")
            }
            false => Answer::text("ok"),
        });
    let config = json!({ "workflows": { "w": { "maxParallel": 6 } }, "provider": { "p": { "retry": { "max_attempts": 1 } } } });
    let ran = Project::on(&provider, merged(workflow(SIX), config)).run("--workflow w").exits(0);
    assert!(ran.events("request_failed").len() >= 6);
}

#[test]
fn a_providers_concurrency_holds_and_queueing_counts_against_no_timeout() {
    let provider = Provider::new(|request| match request.node().as_str() {
        "a" => Answer::silence(),
        _ => Answer::text("ok"),
    });
    let entry = json!({ "concurrency": 1, "options": { "headerTimeout": 3000 }, "retry": { "max_attempts": 1 } });
    let mut config = merged(workflow(&SIX[..2]), json!({ "provider": { "p": entry } }));
    config["workflows"]["w"]["nodes"][1]["timeoutMs"] = 2500.into();
    let ran = Project::on(&provider, config).run("--workflow w").exits(1);
    assert_eq!(ran.nodes(), ["a failed", "b completed"]);
    assert!(
        ran.events("request_failed")[0]["seq"].as_u64()
            < ran.events("request_started")[1]["seq"].as_u64()
    );
}
