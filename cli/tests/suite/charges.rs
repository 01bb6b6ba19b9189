//! What a request is charged, and how many may go in a minute.

use crate::support::*;

/// The run's usage, when the only answer reports `usage`.
fn charged(entry: Value, cost: Value, usage: Value) -> Value {
    let ends = json!({ "choices": [{ "finish_reason": "stop" }], "usage": usage });
    let provider = Provider::playing([Answer::deltas(&[json!({ "content": "x" })]).then(ends)]);
    let project = Project::on(&provider, served_as(entry, json!({ "cost": cost })));
    project.run("").exits(0).finished()["usage"].take()
}

fn counts(input: u64, output: u64, more: Value) -> Value {
    merged(json!({ "prompt_tokens": input, "completion_tokens": output }), more)
}

#[test]
fn a_tier_begins_at_its_own_threshold() {
    let tier = |size, input| json!({ "tier": { "type": "context", "size": size }, "input": input, "output": 0 });
    let cost = json!({ "input": 1, "output": 0, "context_over_200k": { "input": 9, "output": 0 }, "tiers": [tier(500_000, 4), tier(272_000, 2)] });
    for (input, dollars) in [(272_000, 0.272), (300_000, 0.6), (600_000, 2.4)] {
        assert_eq!(charged(json!({}), cost.clone(), counts(input, 0, json!({})))["cost"], dollars);
    }
}

#[test]
fn usage_is_read_as_each_server_counts_it() {
    let cost = json!({ "input": 1000, "output": 2000, "reasoning": 5000, "cache_read": 100 });
    let reasoning = |tokens| json!({ "completion_tokens_details": { "reasoning_tokens": tokens } });
    let byok =
        json!({ "cost": 0.25, "is_byok": true, "cost_details": { "upstream_inference_cost": 5 } });
    for (dialect, usage, expected) in [
        ("compatible", counts(1000, 300, reasoning(200)), json!([1000, 300, 2.2])),
        ("xai", counts(1000, 300, reasoning(200)), json!([1000, 500, 2.6])),
        ("compatible", counts(1000, 100, reasoning(200)), json!([1000, 300, 2.2])),
        ("compatible", counts(1000, 100, json!({ "total_tokens": 1500 })), json!([1000, 500, 2.0])),
        ("moonshot", counts(1000, 0, json!({ "cached_tokens": 500 })), json!([1000, 0, 0.55])),
        ("compatible", counts(1000, 0, json!({ "cost": 0.25 })), json!([1000, 0, 1.0])),
        ("openrouter", counts(1000, 0, json!({ "cost": 0.25 })), json!([1000, 0, 0.25])),
        ("openrouter", counts(1000, 0, byok), json!([1000, 0, 5.25])),
    ] {
        let used = charged(json!({ "dialect": dialect }), cost.clone(), usage.clone());
        assert_eq!(
            json!([used["input_tokens"], used["output_tokens"], used["cost"]]),
            expected,
            "{dialect} {usage}"
        );
        assert_eq!(used.get("estimated"), None);
    }
}

#[test]
fn usage_is_found_where_a_dialect_keeps_it() {
    let ends = json!({ "choices": [{ "finish_reason": "stop" }], "x_groq": { "usage": counts(7, 3, json!({})) } });
    let provider = Provider::playing([Answer::deltas(&[json!({ "content": "x" })]).then(ends)]);
    let project = Project::on(&provider, served_as(json!({ "dialect": "groq" }), json!({})));
    assert_eq!(project.run("").exits(0).finished()["usage"]["input_tokens"], 7);
}

#[test]
fn what_streamed_before_a_cut_or_an_error_is_charged_as_an_estimate() {
    let long = "word".repeat(1000);
    let call = json!({ "tool_calls": [{ "function": { "name": "write", "arguments": long } }] });
    let claude = Answer::events(&[
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 70, "output_tokens": 1 } } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": long } }),
    ]);
    let gpt = Answer::events(&[
        json!({ "type": "response.function_call_arguments.delta", "delta": long }),
    ]);
    for (surface, answer) in [
        ("chat", Answer::deltas(&[json!({ "content": long })])),
        (
            "chat",
            Answer::deltas(&[json!({ "reasoning": long })])
                .then(json!({ "error": { "code": 502 } })),
        ),
        ("chat", Answer::deltas(&[call])),
        ("messages", claude),
        ("responses", gpt),
    ] {
        let provider = Provider::playing([answer]);
        let project = Project::on(
            &provider,
            served_as(json!({ "transport": "openai", "surface": surface }), json!({})),
        );
        let usage = project.run("").exits(0).finished()["usage"].take();
        assert_eq!(
            json!([usage["output_tokens"], usage["estimated"]]),
            json!([1010, true]),
            "{surface}"
        );
        assert_eq!(usage["input_tokens"] == 170, surface == "messages");
        project.zuno("runs show last").says(&["~1010 out", "~$0.0", "estimated"]);
    }

    let provider = Provider::playing([Answer::error(503, "", "busy")]);
    let usage = Project::on(&provider, json!({})).run("").exits(0).finished()["usage"].take();
    assert_eq!((&usage["input_tokens"], usage.get("estimated")), (&json!(100), None));
}

#[test]
fn cut_streams_use_up_a_budget() {
    let provider =
        Provider::new(|_| Answer::deltas(&[json!({ "content": "word".repeat(10_000) })]));
    let project =
        Project::on(&provider, served_as(json!({ "retry": { "max_attempts": 50 } }), json!({})));
    project.run("--max-cost 0.3").exits(4);
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_cancelled_request_is_charged_and_a_resume_remembers() {
    let start = "HTTP/1.1 200 OK\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"Twenty bytes of text\"}}]}\n\n";
    let provider = Provider::playing([Answer::Stall { start, beat: "" }]);
    let project = Project::on(&provider, json!({}));
    let mut child = project.command("run go --format json --stream").spawn().unwrap();
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(child.stdout.as_mut().unwrap()));
    assert!(lines.any(|line| line.unwrap().contains("Twenty")));
    let usage = signal(child, rustix::process::Signal::INT).exits(130).finished()["usage"].take();
    assert_eq!(json!([usage["output_tokens"], usage["estimated"]]), json!([5, true]));
    assert_eq!(project.resume("").exits(0).finished()["usage"]["output_tokens"], 15);
}

#[test]
fn a_minute_holds_no_more_requests_or_tokens_than_the_provider_allows() {
    let nodes = workflow(&[("a", &[]), ("b", &["a"]), ("c", &["b"])]);
    for limit in [json!({ "requestsPerMinute": 2 }), json!({ "tokensPerMinute": 50_000 })] {
        let provider = Provider::new(|_| Answer::text("x").using(Some((20_000, 5000))));
        let project = Project::on(&provider, merged(served_as(limit, json!({})), nodes.clone()));
        project.run(&format!("--workflow w {AMPLE_TIMEOUT}")).exits(4).says(&["wait their turn"]);
        assert_eq!(provider.nodes(), ["a", "b"]);
    }
}

#[test]
fn no_request_is_larger_than_a_minutes_tokens() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, served_as(json!({ "tokensPerMinute": 8000 }), json!({})));
    project
        .write("big.txt", "word".repeat(9000))
        .run("--file big.txt")
        .exits(1)
        .says(&["`tokensPerMinute` of `p` is 8000", "big.txt"]);
    assert_eq!(provider.count(), 0);
    project.run("").exits(0);
    let body = provider.last().body;
    assert!(body["max_tokens"].as_u64().unwrap() + body.to_string().len() as u64 / 4 <= 8000);
}

#[test]
fn a_count_of_zero_or_from_the_start_of_an_answer_is_no_count() {
    let usage = |input| json!({ "choices": [], "usage": counts(input, 0, json!({})) });
    let (long, ends) = (
        json!({ "choices": [{ "delta": { "content": "word".repeat(10_000) } }] }),
        json!({ "choices": [{ "finish_reason": "stop" }] }),
    );
    for events in [[long.clone(), ends.clone(), usage(0)], [usage(5), long, ends]] {
        let provider = Provider::new(move |_| Answer::events(&events));
        let project = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]));
        let usage = project.run("--workflow w --max-cost 0.1").exits(4).finished()["usage"].take();
        assert_eq!(
            json!([usage["cost"], usage["estimated"], provider.count()]),
            json!([null, true, 1])
        );
    }
}
