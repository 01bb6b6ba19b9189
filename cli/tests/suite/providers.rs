//! What each API receives.

use crate::support::*;

const TRANSPORTS: [&str; 6] =
    ["chat", "responses", "openai-compatible", "openrouter", "anthropic", "google"];

/// Model `big` over a transport; `chat` and `responses` are the surfaces of `openai`.
fn over(transport: &str, model: Value) -> Value {
    let protocol = match transport {
        "chat" | "responses" => json!({ "transport": "openai", "surface": transport }),
        _ => json!({ "transport": transport }),
    };
    json!({ "provider": { "p": merged(protocol, json!({ "models": { "big": model } })) } })
}

#[test]
fn each_level_on_each_transport_is_sent_as_it_was_frozen() {
    let efforts = json!(["none", "low", "medium", "high", "xhigh", "xhigh"]);
    let budgets = json!([null, 1024, 4096, 16000, 24000, 27904]);
    let cases = [
        ("chat", None, "/reasoning_effort", efforts.clone()),
        ("openai-compatible", None, "/reasoning_effort", efforts.clone()),
        ("responses", None, "/reasoning/effort", efforts.clone()),
        ("openrouter", None, "/reasoning/effort", efforts),
        ("anthropic", Some("2025-09-29"), "/thinking/budget_tokens", budgets),
        (
            "anthropic",
            Some("2026-02-05"),
            "/output_config/effort",
            json!([null, "low", "medium", "high", "xhigh", "max"]),
        ),
        (
            "google",
            Some("2025-11-18"),
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!([null, "low", "medium", "high", "high", "high"]),
        ),
        (
            "google",
            Some("2025-06-17"),
            "/generationConfig/thinkingConfig/thinkingBudget",
            json!([0, 1024, 4096, 16000, 24000, 24576]),
        ),
    ];
    for (number, (transport, released, field, expected)) in cases.into_iter().enumerate() {
        let provider = Provider::echoing();
        let project = Project::on(&provider, over(transport, json!({ "release_date": released })));
        for level in ["off", "low", "medium", "high", "xhigh", "max"] {
            let plan = project.plan(&format!("--variant {level} -o plan.json"));
            project.zuno("exec plan.json go").exits(0);
            for (key, frozen) in plan["agents"]["orchestrator"]["routes"]["primary"]["parameters"]
                .as_object()
                .unwrap()
            {
                assert_eq!(&provider.last().body[key], frozen, "{transport} {level}");
            }
        }
        let sent: Value = provider
            .requests()
            .iter()
            .map(|request| request.body.pointer(field).cloned())
            .collect();
        assert_eq!(sent, expected, "{transport}");
        provider.keep(&format!("levels-{number}"));
    }
}

#[test]
fn each_api_gets_its_address_credential_and_cap() {
    for (transport, path, header, value, cap) in [
        ("chat", "/v1/chat/completions", "authorization", "Bearer k2", "/max_completion_tokens"),
        ("openai-compatible", "/v1/chat/completions", "authorization", "Bearer k2", "/max_tokens"),
        ("responses", "/v1/responses", "authorization", "Bearer k2", "/max_output_tokens"),
        ("anthropic", "/v1/messages", "x-api-key", "k2", "/max_tokens"),
        (
            "google",
            "/v1/models/wire-id:streamGenerateContent?alt=sse",
            "x-goog-api-key",
            "k2",
            "/generationConfig/maxOutputTokens",
        ),
    ] {
        let provider = Provider::echoing();
        let model = json!({ "id": "wire-id", "limit": { "output": 77 }, "headers": { "X-Both": "model" }, "options": { "extraBody": { "more": { "b": 2 } } } });
        let entry = json!({ "env": ["K1", "K2", "K3"], "headers": { "x-both": "provider", "X-Team": "{env:TEAM}" }, "options": { "extraBody": { "more": { "a": 1 } } } });
        let project = Project::on(
            &provider,
            merged(over(transport, model), json!({ "provider": { "p": entry } })),
        );
        project
            .with_env("K1", "")
            .with_env("K2", "k2\n")
            .with_env("K3", "k3")
            .with_env("TEAM", "t")
            .run("")
            .exits(0);
        let request = provider.last();
        assert_eq!(
            [
                &request.path,
                &request.headers[header],
                &request.headers["x-both"],
                &request.headers["x-team"]
            ],
            [path, value, "model", "t"]
        );
        assert_eq!(
            (request.model(), request.body.pointer(cap), &request.body["more"]),
            ("wire-id", Some(&json!(77)), &json!({ "a": 1, "b": 2 }))
        );
        assert!(!request.has("temperature"), "{transport}");
    }
}

#[test]
fn each_api_carries_parallel_calls_attachments_and_replayed_reasoning() {
    for transport in TRANSPORTS {
        let provider = Provider::playing([Answer::calls(
            ["one.txt", "seen.png", "gone"].map(|path| ("read", json!({ "filePath": path }))),
        )]);
        let project = Project::on(
            &provider,
            over(
                transport,
                json!({ "attachment": true, "temperature": true, "options": { "temperature": 0.1 } }),
            ),
        );
        project
            .write("one.txt", "FIRST")
            .write("seen.png", [PNG, b"read"].concat())
            .write("a.png", PNG)
            .write("a.pdf", "%PDF-1.7")
            .write("a.txt", "NOTES");
        let finished = project.run("--file a.png --file a.pdf --file a.txt").exits(0).finished();
        assert_eq!(
            json!([
                finished["output"],
                finished["usage"]["input_tokens"],
                finished["usage"]["cost"]
            ]),
            json!(["done", 200, 0.0024]),
            "{transport}"
        );

        assert_has(
            &provider.requests()[0].body.to_string(),
            &["iVBORw0KGgoAAAANSUhEUg==", "JVBERi0xLjc=", "NOTES", "\"temperature\":0.1"],
        );
        let second = provider.last().body.to_string();
        assert_has(&second, &["OPAQUE", "iVBORw0KGgoAAAANSUhEUnJlYWQ="]);
        assert!(
            second.find("1: FIRST").unwrap() < second.find("Cannot read `gone`").unwrap(),
            "{transport}"
        );
        assert_eq!(second.contains("cache_control"), transport == "anthropic");
        provider.keep(&format!("tools-{transport}"));
    }
}

#[test]
fn each_api_is_asked_for_structured_output_natively() {
    let schema =
        json!({ "type": "object", "properties": { "n": { "type": "integer", "minimum": 1 } } });
    let closed = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "additionalProperties": false });
    for (transport, field, expected) in [
        ("chat", "/response_format/json_schema/schema", &schema),
        ("responses", "/text/format/schema", &schema),
        ("anthropic", "/output_config/format/schema", &closed),
        ("google", "/generationConfig/responseJsonSchema", &schema),
    ] {
        let provider = Provider::playing(["{\"n\": 0}", "{\"n\": 1}"].map(Answer::text));
        let graph = json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "explorer", "output": schema }] } } });
        let ran = Project::on(
            &provider,
            merged(over(transport, json!({ "release_date": "2026-01" })), graph),
        )
        .zuno("run --workflow w")
        .exits(0);
        assert_eq!(
            (ran.stdout.as_str(), provider.requests()[0].body.pointer(field)),
            ("{\"n\":1}\n", Some(expected)),
            "{transport}"
        );
        provider.keep(&format!("output-{transport}"));
    }
}

#[test]
fn a_fallback_on_another_api_gets_the_history_without_opaque_reasoning() {
    for transport in ["responses", "anthropic", "google"] {
        let first = Provider::playing([
            Answer::call("glob", json!({ "pattern": "*" })),
            Answer::error(429, "insufficient_quota", "empty"),
        ]);
        let second = Provider::playing([]);
        let spare = merged(
            over(transport, json!({}))["provider"]["p"].take(),
            json!({ "options": { "baseURL": second.url } }),
        );
        let project = Project::on(
            &first,
            json!({ "provider": { "q": spare }, "agents": { "orchestrator": { "model": "p/big", "fallback": ["q/big"] } } }),
        );
        project.zuno("plan").exits(0).says(&["fallback", "q/big"]);
        assert_eq!(project.run("").exits(0).events("fallback")[0]["to"], "q/big");
        assert!(
            first.count() == 2 && second.last().has("zuno.json") && !second.last().has("OPAQUE"),
            "{transport}"
        );
        second.keep(&format!("fallback-{transport}"));
    }
}

#[test]
fn the_impossible_is_refused_before_any_request() {
    let provider = Provider::echoing();
    let keyed = |variable| json!({ "env": [variable], "options": { "baseURL": provider.url }, "models": { "m": {} } });
    let config = json!({
        "provider": { "p": { "options": { "apiKey": "{env:P_KEY}" } }, "q": keyed("Q_KEY"), "r": keyed("R_KEY") },
        "agents": { "oracle": { "model": "p/big", "fallback": ["q/m"] }, "plan": { "model": "r/m" } },
    });
    let project = Project::on(&provider, config);
    project.zuno("check").exits(0);
    project.run("").exits(3).says(&["`P_KEY`", "`Q_KEY`"]).never_says("R_KEY");
    let project = project.with_env("P_KEY", "k");
    project
        .write("a.png", PNG)
        .write("a.bin", b"\0\xff")
        .run("--agent build --file a.png")
        .exits(3)
        .says(&["a.png", "p/big"]);
    project.run("--agent build --file a.bin").exits(3).says(&["not UTF-8"]);
    assert_eq!((provider.count(), project.run_folder()), (0, None));
    project.run("--agent build").exits(0);
}

#[test]
fn a_model_without_tool_calls_is_offered_none() {
    let provider = Provider::echoing();
    Project::on(
        &provider,
        over("chat", json!({ "tool_call": false, "options": { "toolChoice": "auto" } })),
    )
    .run("")
    .exits(0);
    assert!(!provider.last().has("\"tools\"") && !provider.last().has("tool_choice"));
}

#[test]
fn the_proxy_of_the_environment_is_used() {
    let (proxy, target) = (Provider::echoing(), Provider::echoing());
    Project::on(&target, json!({}))
        .with_env("HTTP_PROXY", &format!("http://127.0.0.1:{}", proxy.port()))
        .run("")
        .exits(0);
    assert_eq!(
        (proxy.last().path, target.count()),
        (format!("{}/chat/completions", target.url), 0)
    );
}

#[test]
fn a_credential_never_follows_a_redirect_to_another_host() {
    let other = Provider::echoing();
    let redirect = |to: &str| Answer::http(307, "").header("location", to);
    let provider = Provider::playing([
        redirect("/moved/messages"),
        redirect(&format!("{}/messages", other.url)),
    ]);
    let project = Project::on(
        &provider,
        merged(over("anthropic", json!({})), json!({ "provider": { "p": { "env": ["KEY"] } } })),
    );
    project.with_env("KEY", "k").run("").exits(1).says(&["HTTP 307", "another host"]);
    assert_eq!((provider.count(), other.count()), (2, 0));
}

#[test]
fn a_fallback_gets_no_image_that_it_cannot_take() {
    let provider = Provider::playing([
        Answer::call("read", json!({ "filePath": "a.png" })),
        Answer::error(402, "", "no balance"),
    ]);
    let route = json!({ "model": "p/eye", "fallback": ["p/small"] });
    let project = Project::on(&provider, json!({ "agents": { "orchestrator": route } }));
    project.write("a.png", PNG).run("").exits(0);
    assert!(provider.requests()[1].has("image/png") && !provider.last().has("image/png"));
}
