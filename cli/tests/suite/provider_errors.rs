//! What a provider's error is taken to mean, and what is done about it.

use std::net::TcpListener;
use std::sync::Arc;

use crate::support::*;

/// The kind of the run's failure, or `fallback`, and how many requests the first route got.
fn handled(surface: &str, answer: Answer) -> (String, usize) {
    let provider =
        Provider::new(
            move |request| {
                if request.model() == "big" { answer.clone() } else { Answer::text("x") }
            },
        );
    let route =
        json!({ "agents": { "orchestrator": { "model": "p/big", "fallback": ["p/small"] } } });
    let server = served_as(json!({ "transport": "openai", "surface": surface }), json!({}));
    let kind = Project::on(&provider, merged(server, route)).run("").failure();
    let requests = provider.requests().iter().filter(|request| request.model() == "big").count();
    (kind.as_str().unwrap_or("fallback").to_owned(), requests)
}

#[test]
fn a_policy_block_or_a_bad_image_inside_a_200_is_final() {
    for (code, kind, requests) in [
        ("bio_policy", "refused", 1),
        ("image_content_policy_violation", "refused", 1),
        ("data_residency_mismatch", "refused", 1),
        ("invalid_base64_image", "bad_image", 1),
        ("server_error", "fallback", 3),
    ] {
        let failed = json!({ "type": "response.failed", "response": { "error": { "code": code, "message": "m" } } });
        assert_eq!(
            handled("responses", Answer::events(&[failed])),
            (kind.to_owned(), requests),
            "{code}"
        );
    }
}

#[test]
fn overflow_quota_and_policy_are_known_in_each_vendors_words() {
    let says = |status, message: &str| Answer::error(status, "", message);
    let stops = |reason| {
        Answer::deltas(&[json!({ "content": "x" })])
            .then(json!({ "choices": [{ "finish_reason": reason }] }))
    };
    let too_large =
        "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 31538.";
    for (answer, kind) in [
        (
            Answer::http(
                400,
                json!({ "code": "Client specified an invalid argument", "error": "This model's maximum prompt length is 8 but the request contains 9 tokens." }),
            ),
            "context_overflow",
        ),
        (
            says(400, "The input (9 tokens) is longer than the model's context length (8 tokens)."),
            "context_overflow",
        ),
        (says(422, "`inputs` tokens + `max_new_tokens` must be <= 8"), "context_overflow"),
        (says(500, "the request exceeds the available context size"), "context_overflow"),
        (Answer::http(413, ""), "context_overflow"),
        (stops("model_length"), "context_overflow"),
        (Answer::error(429, "rate_limit_exceeded", too_large), "fallback"),
        (Answer::error(429, "exceeded_current_quota_error", "suspended"), "fallback"),
        (
            says(403, "Your team has either used all available credits or reached its limit."),
            "fallback",
        ),
        (
            says(403, "This model requires moderation. Your input was flagged for \"violence\"."),
            "refused",
        ),
        (Answer::error(400, "content_filter", "filtered"), "refused"),
        (stops("sensitive"), "refused"),
    ] {
        assert_eq!(handled("chat", answer), (kind.to_owned(), 1));
    }
    let provider = Provider::playing([says(429, "Too many tokens, please wait.")]);
    Project::on(&provider, json!({})).run("").exits(0);
}

#[test]
fn the_error_behind_a_gateways_own_is_shown_and_judged() {
    let inner = json!({ "error": { "message": "prompt is too long: 9 tokens" } }).to_string();
    let error = json!({ "error": { "code": 400, "message": "Provider returned error", "metadata": { "raw": inner } } });
    let provider = Provider::playing([Answer::http(400, error)]);
    let ran = Project::on(&provider, json!({}))
        .run("")
        .exits(1)
        .says(&["Provider returned error: prompt is too long"]);
    assert_eq!(ran.failure(), "context_overflow");
}

#[test]
fn a_refusal_of_tools_on_chat_suggests_the_other_surface() {
    let message = "Function tools with reasoning_effort are not supported for gpt-5.5 in /v1/chat/completions. Please use /v1/responses instead.";
    let provider = Provider::playing([Answer::error(400, "", message)]);
    let project = Project::on(
        &provider,
        served_as(json!({ "transport": "openai" }), json!({ "id": "gpt-5.5" })),
    );
    assert_eq!((project.rules(""), project.rules("--variant off")), (vec![], vec![]));
    project
        .run("--variant high")
        .exits(1)
        .says(&["warning[wrong-surface]", "`surface` to `responses`"]);
}

#[test]
fn what_a_provider_refuses_in_a_history_is_taken_out_once() {
    let read = Answer::call("read", json!({ "filePath": "a.png" }));
    for (refusal, refused) in [
        (Answer::error(400, "invalid_image", "m"), "image/png"),
        (Answer::error(400, "", "The block is bound to a different conversation"), "OPAQUE"),
    ] {
        let provider = Provider::playing([read.clone(), refusal.clone(), refusal]);
        let project = Project::on(&provider, json!({ "model": "p/eye" }));
        project.write("a.png", PNG).run("").exits(1);
        project.resume("").exits(0);
        let held = Vec::from_iter(provider.requests().iter().map(|request| request.has(refused)));
        assert_eq!(held, [false, true, false, false]);
    }
}

#[test]
fn an_image_that_is_too_wide_is_refused_before_it_is_sent() {
    let provider = Provider::echoing();
    let project = Project::on(
        &provider,
        served_as(json!({ "transport": "anthropic" }), json!({ "attachment": true })),
    );
    let png =
        |width: u32| [PNG, &width.to_be_bytes(), &10u32.to_be_bytes(), &[8, 2, 0, 0, 0]].concat();
    project.write("a.png", png(8001)).run("--file a.png").exits(3).says(&["8000 pixels"]);
    project.write("a.png", png(8000)).run("--file a.png").exits(0);
}

#[test]
fn the_sessions_model_writes_the_summary_if_the_small_one_fails() {
    let provider = Provider::playing([
        look(),
        Answer::http(413, ""),
        Answer::error(404, "", "no such model"),
        Answer::text("THE-SUMMARY"),
    ]);
    let ran = Project::on(&provider, json!({ "small_model": "p/small" })).run("").exits(0);
    assert_eq!(
        Vec::from_iter(provider.requests().iter().map(Request::model)),
        ["big", "big", "small", "big", "big"]
    );
    assert!(provider.last().has("THE-SUMMARY"));
    ran.says(&["no such model", "`p/big` writes the summary instead"]);
}

#[test]
fn an_error_names_the_proxy_that_it_came_from_but_not_its_password() {
    let target = Provider::echoing();
    for answer in [
        Answer::http(502, "<html>Bad Gateway</html>"),
        Answer::http(200, "<html>Sign in</html>").header("content-type", "text/html"),
        Answer::Stall { start: "not HTTP\r\n", beat: "" },
    ] {
        let proxy = Provider::new(move |_| answer.clone());
        let address = format!("127.0.0.1:{}", proxy.port());
        let project = Project::on(&target, json!({}))
            .with_env("HTTP_PROXY", &format!("http://me:hunter2@{address}"));
        project
            .run("")
            .exits(1)
            .says(&[&format!("through the proxy at {address}"), "NO_PROXY"])
            .never_says("hunter2");
        project.with_env("NO_PROXY", "127.0.0.1").run("").exits(0);
    }
}

#[test]
fn an_untrusted_certificate_is_named_and_not_tried_again() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key)
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::empty();
    project.configure(&format!("https://{}/v1", listener.local_addr().unwrap()), json!({}));
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        rustls::ServerConnection::new(Arc::new(config))
            .unwrap()
            .complete_io(&mut stream)
            .unwrap_err();
    });
    let ran = project.run("").exits(1).says(&["certificate is not trusted", "SSL_CERT_FILE"]);
    assert_eq!(ran.events("request_started").len(), 1);
    server.join().unwrap();
}

#[test]
fn a_passing_error_is_not_taken_for_a_final_one_by_its_words() {
    let in_stream = |error: Value| Answer::events(&[json!({ "error": error })]);
    for answer in [
        in_stream(json!({ "message": "Rate limit reached: too many tokens." })),
        in_stream(json!({ "code": "429", "message": "Too many tokens." })),
        Answer::error(503, "image_service_down", "m"),
    ] {
        let provider = Provider::playing([answer]);
        Project::on(&provider, json!({})).run("").exits(0);
    }
    assert_eq!(handled("chat", in_stream(json!({ "code": "400" }))), ("provider".to_owned(), 1));
}

#[test]
fn a_connection_that_was_closed_while_idle_costs_no_attempt() {
    let provider = Provider::playing([look(), Answer::HangUp]);
    let project =
        Project::on(&provider, served_as(json!({ "retry": { "max_attempts": 1 } }), json!({})));
    assert!(project.run("").exits(0).events("request_failed").is_empty() && provider.count() == 3);
}
