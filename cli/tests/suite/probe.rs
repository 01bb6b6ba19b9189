//! `zuno probe`.

use crate::support::*;

/// Calls a tool when it may, and otherwise gives a verdict.
fn able(request: &Request) -> Answer {
    let may_call = !request.tools().is_empty() && !request.has("sunny") && !request.has("Make up");
    if may_call {
        Answer::call("get_weather", json!({ "city": "Paris" }))
    } else {
        Answer::text("{\"ok\": true}")
    }
}

/// Each check as `model check status`.
fn checks(report: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for route in report["routes"].as_array().unwrap() {
        for check in route["checks"].as_array().unwrap() {
            all.push(
                format!("{} {} {}", route["model"], check["check"], check["status"])
                    .replace('"', ""),
            );
        }
    }
    all
}

#[test]
fn each_distinct_route_is_tried_once_with_its_frozen_parameters() {
    for transport in ["openai-compatible", "anthropic", "google"] {
        let provider = Provider::new(able);
        let routes = json!({ "small_model": "p/small", "agents": { "explorer": { "model": "p/big", "reasoning": "low" } } });
        let server =
            served_as(json!({ "transport": transport }), json!({ "release_date": "2026-04-01" }));
        let project =
            Project::on(&provider, merged(merged(server, routes), answering(&verdict_schema())));
        project.zuno("plan -o plan.json").exits(0);
        project.write("zuno.json", "not config");
        let report = project.zuno("probe plan.json --format json").exits(0).json();
        assert_eq!(
            checks(&report),
            [
                "p/big text passed",
                "p/big tools passed",
                "p/big text passed",
                "p/big tools passed",
                "p/big schema passed",
                "p/small text passed"
            ]
        );
        let requests = provider.requests();
        assert_eq!(
            (requests.len(), requests.iter().filter(|request| request.has("\"low\"")).count()),
            (8, 4)
        );
        assert_eq!(
            requests.iter().filter(|request| request.has("sunny") && request.has("OPAQUE")).count(),
            2
        );
        assert_eq!(report["usage"]["output_tokens"], 80);
        provider.keep(&format!("probe-{transport}"));
    }
}

#[test]
fn what_it_says_first_is_never_passed() {
    // Every answer is as long as it may be, and is sent back as a part of the next prompt.
    let provider = Provider::new(|request| {
        let replayed = if request.has("sunny") { 32_000 } else { 0 };
        able(request).using(Some((request.body.to_string().len() as u64 + replayed, 32_000)))
    });
    let project = Project::on(&provider, json!({}));
    project.zuno("probe --dry-run").exits(0).says(&[
        "1 route with up to 3 requests",
        "at most",
        "$2.2",
        "not tried",
    ]);
    assert_eq!(provider.count(), 0);
    for (flags, code, requests) in [("", 0, 3), ("--max-cost 0.1", 1, 1)] {
        provider.forget();
        let report = project.zuno(&format!("probe --format json {flags}")).exits(code).json();
        let (spent, most) = (
            report["usage"]["cost"].as_f64().unwrap(),
            report["at_most"]["cost"].as_f64().unwrap(),
        );
        assert!(
            spent <= most && most < 2.0 * spent && provider.count() == requests,
            "{spent} of {most}"
        );
    }
}

#[test]
fn a_route_fails_alone_and_in_the_providers_own_words() {
    let provider = Provider::new(|request| match request.model() {
        "small" => Answer::error(500, "", "sk-canary-0451 may not \u{1b}[2Jdo that"),
        "eye" => Answer::text("<tool_call>get_weather"),
        _ => able(request),
    });
    let keyless =
        json!({ "env": ["Q_KEY"], "options": { "baseURL": provider.url }, "models": { "m": {} } });
    let route = json!({ "model": "p/big", "fallback": ["p/small", "p/eye", "q/m"] });
    let config = json!({ "provider": { "p": { "env": ["KEY"] }, "q": keyless }, "agents": { "oracle": route } });
    let project = Project::on(&provider, config).with_env("KEY", "sk-canary-0451");
    let ran = project.zuno("probe").exits(1).never_says("canary").never_says("\u{1b}");
    assert_has(
        &ran.stdout,
        &[
            "LATENCY",
            "p/small, text: HTTP 500: *** may not",
            "tool call as text",
            "`Q_KEY`",
            "3 of 8 checks passed",
        ],
    );
    assert_has(&ran.stderr, &["at most", "unpriced `q/m`"]);
    assert_eq!(provider.requests().iter().filter(|request| request.model() == "small").count(), 1);
    project.zuno("probe --only p/big").exits(0);
    project.zuno("probe --only p/bog").exits(2).says(&["p/big"]);
}

#[test]
fn a_schema_that_is_not_kept_fails_after_one_repair() {
    let provider =
        Provider::new(
            |request| if request.has("Make up") { Answer::text("No.") } else { able(request) },
        );
    let report = Project::on(&provider, answering(&verdict_schema()))
        .zuno("probe --format json")
        .exits(1)
        .json();
    assert_eq!(checks(&report), ["p/big text passed", "p/big tools passed", "p/big schema failed"]);
    assert_eq!(provider.last().body["response_format"]["json_schema"]["schema"], verdict_schema());
}

#[test]
fn a_server_that_cannot_call_a_tool_beside_a_schema_is_caught() {
    let provider = Provider::new(|request| {
        if request.has("response_format") { Answer::text("{\"ok\": true}") } else { able(request) }
    });
    let on = |dialect: &str| {
        Project::on(
            &provider,
            merged(
                served_as(json!({ "dialect": dialect }), json!({})),
                answering(&verdict_schema()),
            ),
        )
    };
    on("openai").zuno("probe").exits(1).says(&["called no tool", "schema beside tools"]);
    on("vllm").zuno("probe").exits(0);
}

#[test]
fn an_interruption_keeps_the_results_so_far() {
    let provider = Provider::playing([Answer::text("Paris."), Answer::silence()]);
    let project = Project::on(&provider, json!({}));
    let child = project.command("probe --format json").spawn().unwrap();
    wait_until(|| provider.count() == 2);
    let report = signal(child, rustix::process::Signal::INT).exits(130).json();
    assert_eq!(checks(&report), ["p/big text passed", "p/big tools null"]);
}
