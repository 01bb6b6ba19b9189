//! Cost, budgets and context.

use crate::support::*;

#[test]
fn usage_adds_up_by_node_agent_and_run_and_unknown_is_not_zero() {
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 600 } });
    let cached = Answer::events(&[
        json!({ "choices": [{ "delta": { "content": "x" }, "finish_reason": "stop" }], "usage": usage }),
    ]);
    let provider = Provider::playing([cached, Answer::text("x"), Answer::text("x").using(None)]);
    let prices =
        json!({ "provider": { "p": { "models": { "big": { "cost": { "cache_read": 1 } } } } } });
    let project = Project::on(&provider, merged(workflow(&[("a", &[]), ("b", &["a"])]), prices));
    let finished =
        project.run("--workflow w").exits(0).says(&["1100 in, 110 out", "$0.0078"]).finished();
    assert_eq!(finished["nodes"][0]["usage"]["cost"], 0.0066);
    assert_eq!(finished["agents"]["explorer"], finished["usage"]);

    let unknown = project.run("").exits(0).says(&["cost: unknown"]).finished();
    assert_eq!(
        json!([unknown["usage"]["input_tokens"], unknown["usage"]["cost"]]),
        json!([null, null])
    );
}

#[test]
fn sixty_four_parallel_nodes_overshoot_by_one_request_at_most() {
    let ids: Vec<_> = (0..64).map(|n| format!("n{n}")).collect();
    let nodes: Vec<_> = ids.iter().map(|id| (id.as_str(), &[][..])).collect();
    let wide = json!({ "workflows": { "w": { "maxParallel": 64 } }, "concurrency": { "delegations": 64 }, "provider": { "p": { "options": { "maxTokens": 1000 } } } });
    // Each request takes 1,500 tokens and 2.5 cents.
    for (flag, allowed) in [("--max-tokens 10000", 7), ("--max-cost 0.11", 5)] {
        let provider = Provider::new(|_| Answer::text("ok").using(Some((500, 1000))));
        let ran = Project::on(&provider, merged(workflow(&nodes), wide.clone()))
            .run(&format!("--workflow w {flag}"))
            .exits(4);
        assert_eq!(
            (provider.count(), &ran.finished()["error"]["kind"]),
            (allowed, &json!("budget"))
        );
        assert_eq!(ran.nodes().iter().filter(|node| node.ends_with("completed")).count(), allowed);
    }
}

#[test]
fn a_flag_only_lowers_the_budget_and_unreported_usage_still_counts() {
    let provider = Provider::new(|request| {
        Answer::call("glob", json!({ "pattern": format!("{}", request.number) })).using(None)
    });
    Project::on(&provider, json!({ "budget": { "maxTokens": 100 } }))
        .run("--max-tokens 1000000")
        .exits(4)
        .says(&["can only lower"]);
    assert_eq!(provider.count(), 1);
}

#[test]
fn a_time_budget_stops_the_whole_tree() {
    let provider = Provider::new(|_| Answer::silence());
    let ran = Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"])]))
        .run(&format!("--workflow w {AMPLE_TIMEOUT}"))
        .exits(4);
    assert_eq!(ran.finished()["error"]["kind"], "budget");
    assert_eq!(provider.nodes(), ["a"]);
}

#[test]
fn a_cost_budget_over_an_unpriced_route_is_refused() {
    let provider = Provider::echoing();
    let project = Project::on(
        &provider,
        json!({ "provider": { "p": { "models": { "free": {} } } }, "agents": { "oracle": { "model": "p/free" } } }),
    );
    project.run("--max-cost 1").exits(3).says(&["`p/free`"]);
    assert_eq!(provider.count(), 0);
    project.run("--max-cost 1 --agent build").exits(0);
}

fn with_8k(more: Value) -> Value {
    merged(
        json!({ "default_agent": "build", "small_model": "p/small", "provider": { "p": { "models": { "big": { "limit": { "context": 8000 } } } } } }),
        more,
    )
}

#[test]
fn a_long_session_on_a_small_context_is_compacted_and_goes_on() {
    let provider = Provider::new(|request| match (request.model(), request.number) {
        ("small", _) => Answer::text("THE-SUMMARY"),
        (_, 20..) => Answer::text("done"),
        (_, number) => {
            Answer::call("read", json!({ "filePath": "big.txt", "offset": number * 100 + 1 }))
        }
    });
    let project = Project::on(&provider, with_8k(json!({})));
    project
        .write("big.txt", String::from_iter((0..9000).map(|n| format!("line {n} of the file\n"))));
    assert!(!project.zuno("run THE-TASK --format json").exits(0).events("compacted").is_empty());
    for request in provider.requests().iter().filter(|request| request.model() == "big") {
        assert!(request.body.to_string().len() < 8000 * 4 && request.has("THE-TASK"));
        assert!(
            request
                .results()
                .iter()
                .all(|result| result.len() < 4200 && result.contains("continue with offset"))
        );
    }
    assert!(provider.last().has("THE-SUMMARY"));
}

#[test]
fn an_overflow_error_compacts_once() {
    let (look, overflow) = (
        Answer::call("glob", json!({ "pattern": "*" })),
        Answer::error(400, "context_length_exceeded", "too long"),
    );
    let provider = Provider::playing([look.clone(), overflow.clone(), Answer::text("THE-SUMMARY")]);
    Project::on(&provider, json!({})).run("").exits(0);
    assert!(
        provider.requests()[2].tools().is_empty()
            && provider.last().has("THE-SUMMARY")
            && provider.last().results().is_empty()
    );

    let provider = Provider::playing([look, overflow.clone(), Answer::text("summary"), overflow]);
    assert_eq!(
        Project::on(&provider, json!({})).run("").exits(1).finished()["error"]["kind"],
        "context_overflow"
    );
}

#[test]
fn an_input_that_cannot_fit_is_not_sent_and_its_largest_part_is_named() {
    let provider = Provider::new(|_| Answer::text(&"long ".repeat(10_000)));
    let project = Project::on(&provider, with_8k(workflow(&[("a", &[]), ("b", &["a"])])));
    project
        .write("huge.diff", "x".repeat(100_000))
        .run("--file huge.diff")
        .exits(1)
        .says(&["largest parts are file huge.diff"]);
    assert_eq!(provider.count(), 0);
    project
        .run("--workflow w --agent orchestrator")
        .exits(1)
        .says(&["largest parts are output of node a"]);
    assert_eq!(provider.count(), 1);
}
