//! Decoding: recorded streams, the ways in which servers deviate, and errors.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use futures_util::stream::iter;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use zuno_schema::event::DeltaKind;
use zuno_schema::event::FailureKind::{self, *};
use zuno_schema::plan::{Api, Dialect};

use crate::{Fault, Meter, Recovery, Reply, Tokens, stream};

const IDLE: Duration = Duration::from_secs(600);

async fn decode_chunks(api: Api, chunks: Vec<&[u8]>) -> Result<Reply, Fault> {
    let body = iter(chunks.into_iter().map(|chunk| Ok(chunk.to_vec().into())));
    stream::read(api, &Dialect::plain(api), body, IDLE, None, &Meter::default()).await
}

async fn decode(api: Api, events: &[Value]) -> Result<Reply, Fault> {
    let text: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    decode_chunks(api, vec![text.as_bytes()]).await
}

fn recorded() -> Vec<(String, Api, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/streams");
    let stream = |entry: std::fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(".sse")?.to_owned();
        let api = serde_json::from_value(name.split('-').next()?.into()).unwrap();
        Some((name, api, std::fs::read_to_string(entry.path()).unwrap()))
    };
    let mut streams: Vec<_> = folder.read_dir().unwrap().flatten().filter_map(stream).collect();
    streams.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(streams.len() > 10);
    streams
}

fn calls(reply: &Reply) -> Value {
    reply
        .calls
        .iter()
        .map(|call| json!([call.name, serde_json::from_str::<Value>(&call.arguments).ok()]))
        .collect()
}

#[tokio::test]
async fn a_stream_decodes_alike_wherever_it_is_split() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (name, api, text) in recorded() {
        let whole = decode_chunks(api, vec![text.as_bytes()]).await;
        let reply = whole.as_ref().unwrap_or_else(|fault| panic!("{name}: {fault:?}"));
        let expected = if name.ends_with("calls") { 2 } else { usize::from(name.contains("tool")) };
        assert_eq!(reply.calls.len(), expected, "{name}");
        assert!(
            calls(reply).as_array().unwrap().iter().all(|call| call[1]["city"].is_string()),
            "{name}"
        );
        for text in [text.replace('\n', "\r\n"), text.trim_end().to_owned(), text] {
            for longest in [1, 3, 40, 700] {
                let (mut rest, mut chunks) = (text.as_bytes(), Vec::new());
                while !rest.is_empty() {
                    chunks.extend(rest.split_off(..rng.usize(1..=longest.min(rest.len()))));
                }
                assert_eq!(decode_chunks(api, chunks).await, whole, "{name}");
            }
        }
    }
}

#[tokio::test]
async fn the_deltas_of_a_stream_add_up_to_its_text() {
    let mut has_reasoning = false;
    for (name, api, text) in recorded() {
        let deltas = RefCell::new(Vec::new());
        let sink = |kind, text: &str| deltas.borrow_mut().push((kind, text.to_owned()));
        let body = iter(text.as_bytes().chunks(40).map(|chunk| Ok(chunk.to_vec().into())));
        let reply =
            stream::read(api, &Dialect::plain(api), body, IDLE, Some(&sink), &Meter::default())
                .await
                .unwrap();
        let (said, thought): (Vec<_>, Vec<_>) =
            deltas.take().into_iter().partition(|(kind, _)| *kind == DeltaKind::Text);
        assert_eq!(String::from_iter(said.into_iter().map(|(_, text)| text)), reply.text, "{name}");
        has_reasoning |= !thought.is_empty();
    }
    assert!(has_reasoning);
}

#[tokio::test]
async fn a_cut_stream_is_whole_or_a_fault_and_a_mutated_one_never_panics() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (name, api, text) in recorded() {
        let whole = decode_chunks(api, vec![text.as_bytes()]).await.unwrap();
        let tokens: Vec<&str> = text.split_inclusive([':', ',', '{', '[', '\n']).collect();
        for _ in 0..60 {
            match decode_chunks(api, vec![&text.as_bytes()[..rng.usize(..text.len())]]).await {
                Ok(reply) => {
                    assert_eq!((&reply.text, &reply.calls), (&whole.text, &whole.calls), "{name}")
                }
                Err(fault) => assert_eq!(fault.recovery, Recovery::Retry, "{name}"),
            }
            let mut mutated = tokens.clone();
            mutated[rng.usize(..tokens.len())] =
                rng.choice(["null,", "[],", "-1,", "\"\",", "{},", "1e99,"]).unwrap();
            let reply = decode_chunks(api, vec![mutated.concat().as_bytes()]).await;
            assert!(
                reply.is_err()
                    || reply.is_ok_and(|reply| !reply.text.is_empty() || !reply.calls.is_empty()),
                "{name}"
            );
        }
    }
}

async fn chat(deltas: Value, reason: &str) -> Result<Reply, Fault> {
    let deltas =
        deltas.as_array().unwrap().iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    decode(
        Api::Chat,
        &Vec::from_iter(deltas.chain([json!({ "choices": [{ "finish_reason": reason }] })])),
    )
    .await
}

fn fragment(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
}

#[tokio::test]
async fn calls_are_told_apart_however_a_server_numbers_them() {
    let (one, two) = (json!("{\"n\":1}"), json!("{\"n\":2}"));
    for (server, deltas) in [
        (
            "Ollama: every index is 0",
            json!([
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(0), Some("b"), Some("f"), two.clone())
            ]),
        ),
        (
            "llama.cpp: no ids",
            json!([
                fragment(Some(0), None, Some("f"), one.clone()),
                fragment(Some(1), None, Some("f"), two.clone())
            ]),
        ),
        (
            "neither ids nor indexes",
            json!([
                fragment(None, None, Some("f"), one.clone()),
                fragment(None, None, Some("f"), two)
            ]),
        ),
        (
            "one id and one index for all",
            json!([
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(0), Some("a"), Some("f"), json!("")),
                fragment(Some(0), None, None, json!("{\"n\":2}"))
            ]),
        ),
        (
            "one id for all",
            json!([
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(1), Some("a"), Some("f"), json!("{\"n\":2}"))
            ]),
        ),
        (
            "interleaved by id, without indexes",
            json!([
                fragment(None, Some("a"), Some("f"), json!("{\"n\"")),
                fragment(None, Some("b"), Some("f"), json!("{\"n\"")),
                fragment(None, Some("a"), None, json!(":1}")),
                fragment(None, Some("b"), None, json!(":2}"))
            ]),
        ),
        (
            "the head on every fragment, and each call once more",
            json!([
                fragment(Some(0), Some("a"), Some("f"), json!("{\"n\"")),
                fragment(Some(0), Some("a"), Some("f"), json!(":1}")),
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(1), Some("b"), Some("f"), json!("{\"n\":2}")),
                fragment(Some(1), Some("b"), Some("f"), json!(""))
            ]),
        ),
        (
            "the name again at the end, and a fresh id with the name on each fragment",
            json!([
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(0), None, Some("f"), json!("")),
                fragment(Some(1), Some("b"), Some("f"), json!("{\"n\"")),
                fragment(Some(1), Some("c"), Some("f"), json!(":2}"))
            ]),
        ),
        (
            "a gateway: arguments as an object",
            json!([
                fragment(Some(0), Some("a"), Some("f"), one.clone()),
                fragment(Some(1), Some("b"), Some("f"), json!({ "n": 2 }))
            ]),
        ),
        (
            "a gateway: a fresh id on each fragment",
            json!([
                fragment(Some(1), Some("a"), Some("f"), one),
                fragment(Some(2), Some("b"), Some("f"), json!("{\"n\"")),
                fragment(Some(2), Some("c"), None, json!(":2}"))
            ]),
        ),
    ] {
        // Gemini's OpenAI layer says `stop` after calls.
        let reply = chat(deltas, "stop").await.unwrap();
        assert_eq!(calls(&reply), json!([["f", { "n": 1 }], ["f", { "n": 2 }]]), "{server}");
        assert!(
            !reply.calls[0].id.is_empty() && reply.calls[0].id != reply.calls[1].id,
            "{server}"
        );
    }
}

#[tokio::test]
async fn malformed_arguments_reach_the_tool_but_are_not_replayed() {
    let reply =
        chat(json!([fragment(Some(0), Some("a"), Some("f"), json!("{oops"))]), "tool_calls")
            .await
            .unwrap();
    assert_eq!(
        (reply.calls[0].arguments.as_str(), &reply.raw["tool_calls"][0]["function"]["arguments"]),
        ("{oops", &json!("{}"))
    );
}

#[tokio::test]
async fn reasoning_is_kept_in_the_field_that_it_came_in() {
    for field in ["reasoning", "reasoning_content"] {
        let reply =
            chat(json!([{ field: "a" }, { field: "b", "content": "x" }]), "stop").await.unwrap();
        assert_eq!(reply.raw, json!({ "role": "assistant", "content": "x", field: "ab" }));
    }
    let detail = |text, signature: Option<&str>| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let deltas = json!([{ "reasoning_details": [detail("a", None)] }, { "reasoning_details": [detail("b", Some("s"))], "content": "x" }]);
    assert_eq!(
        chat(deltas, "stop").await.unwrap().raw["reasoning_details"],
        json!([detail("ab", Some("s"))])
    );

    let mut signed = fragment(Some(0), Some("a"), Some("f"), json!("{}"));
    signed["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": "s" } });
    assert_eq!(
        chat(json!([signed]), "stop").await.unwrap().raw["tool_calls"][0]["extra_content"]["google"]
            ["thought_signature"],
        "s"
    );
}

#[tokio::test]
async fn gemini_keeps_a_signature_on_its_own_part_and_counts_thinking() {
    let (.., text) = recorded().into_iter().find(|(name, ..)| name.starts_with("gemini")).unwrap();
    let reply = decode_chunks(Api::Gemini, vec![text.as_bytes()]).await.unwrap();
    assert_eq!(
        (
            reply.text.as_str(),
            &reply.raw[2]["thoughtSignature"],
            reply.raw[3].get("thoughtSignature")
        ),
        ("Voilà: 東京", &json!("c2lnbmF0dXJl"), None)
    );
    assert_eq!(
        reply.tokens,
        Some(Tokens { input: 50, output: 12, reasoning: 5, cache_read: 20, ..Tokens::default() })
    );
}

fn anthropic(usage: Value, reason: &str) -> [Value; 4] {
    [
        json!({ "type": "message_start", "message": { "usage": usage } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "redacted_thinking", "data": "d" } }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "text", "text": "x" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 9, "input_tokens": null } }),
    ]
}

#[tokio::test]
async fn cached_tokens_are_counted_as_each_api_counts_them() {
    let expected =
        Tokens { input: 100, output: 9, cache_read: 60, cache_write: 30, ..Tokens::default() };
    let usage = json!({ "input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30 });
    let reply = decode(Api::Messages, &anthropic(usage, "pause_turn")).await.unwrap();
    assert_eq!(
        (reply.tokens, reply.paused, &reply.raw[0]["data"]),
        (Some(expected), true, &json!("d"))
    );

    let usage = json!({ "input_tokens": 100, "output_tokens": 9, "input_tokens_details": { "cached_tokens": 60, "cache_write_tokens": 30 } });
    let events = [
        json!({ "type": "response.output_text.delta", "delta": "x" }),
        json!({ "type": "response.completed", "response": { "usage": usage } }),
    ];
    assert_eq!(decode(Api::Responses, &events).await.unwrap().tokens, Some(expected));

    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 9, "prompt_cache_hit_tokens": 60, "cost": 0.5 });
    let chunk = json!({ "choices": [{ "delta": { "content": "x" }, "finish_reason": "stop" }], "usage": usage });
    assert_eq!(
        decode(Api::Chat, &[chunk]).await.unwrap().tokens,
        Some(Tokens { cache_write: 0, reported_cost: Some(0.5), ..expected })
    );
}

#[tokio::test]
async fn a_fault_inside_a_200_is_classified() {
    let chat_end = |reason| {
        vec![json!({ "choices": [{ "delta": { "content": "x" }, "finish_reason": reason }] })]
    };
    let gemini_end = |reason| {
        vec![
            json!({ "candidates": [{ "content": { "parts": [{ "text": "x" }] }, "finishReason": reason }] }),
        ]
    };
    let response =
        |kind: &str, response: Value| vec![json!({ "type": kind, "response": response })];
    let cases: [(Api, Vec<Value>, FailureKind, Recovery); 14] = [
        (
            Api::Chat,
            vec![
                json!({ "error": { "code": 502, "message": "m" }, "choices": [{ "finish_reason": "error" }] }),
            ],
            Provider,
            Recovery::Retry,
        ),
        (Api::Chat, chat_end("insufficient_system_resource"), Provider, Recovery::Retry),
        (Api::Chat, chat_end("content_filter"), Refused, Recovery::Never),
        (
            Api::Responses,
            vec![json!({ "type": "error", "code": "rate_limit_exceeded", "message": "m" })],
            RateLimit,
            Recovery::Wait,
        ),
        (
            Api::Responses,
            vec![json!({ "type": "error", "error": { "code": "context_length_exceeded" } })],
            ContextOverflow,
            Recovery::Never,
        ),
        (
            Api::Responses,
            response("response.failed", json!({ "error": { "code": "server_error" } })),
            Provider,
            Recovery::Retry,
        ),
        (
            Api::Responses,
            response(
                "response.incomplete",
                json!({ "incomplete_details": { "reason": "max_output_tokens" } }),
            ),
            Truncated,
            Recovery::Never,
        ),
        (
            Api::Messages,
            vec![json!({ "type": "error", "error": { "type": "overloaded_error" } })],
            Provider,
            Recovery::Retry,
        ),
        (Api::Messages, anthropic(json!({}), "refusal").into(), Refused, Recovery::Never),
        (
            Api::Messages,
            anthropic(json!({}), "model_context_window_exceeded").into(),
            ContextOverflow,
            Recovery::Never,
        ),
        (
            Api::Messages,
            anthropic(json!({}), "schema_enforcement_failed").into(),
            Provider,
            Recovery::Retry,
        ),
        (
            Api::Gemini,
            vec![json!({ "promptFeedback": { "blockReason": "SAFETY" } })],
            Refused,
            Recovery::Never,
        ),
        (Api::Gemini, gemini_end("MAX_TOKENS"), Truncated, Recovery::Never),
        (Api::Gemini, gemini_end("MALFORMED_FUNCTION_CALL"), Provider, Recovery::Retry),
    ];
    for (api, events, kind, recovery) in cases {
        let fault = decode(api, &events).await.unwrap_err();
        assert_eq!((fault.kind, fault.recovery), (kind, recovery), "{events:?}");
    }
    let bare = format!(
        ": comment\n\ndata: {{}}\n\n{:#}\n",
        json!({ "error": { "code": 429, "message": "later" } })
    );
    let fault = decode_chunks(Api::Gemini, vec![bare.as_bytes()]).await.unwrap_err();
    assert_eq!((fault.kind, fault.message.as_str()), (RateLimit, "later"));
}

#[tokio::test]
async fn content_may_be_a_list_and_promised_calls_must_come() {
    let parts = json!([{ "type": "thinking", "thinking": [] }, { "type": "text", "text": "x" }]);
    assert_eq!(chat(json!([{ "content": parts }]), "stop").await.unwrap().text, "x");
    let fault = chat(json!([{ "content": "Let me look." }]), "tool_calls").await.unwrap_err();
    assert_eq!(fault.recovery, Recovery::Retry);
}

#[tokio::test]
async fn a_response_that_is_no_stream_is_named() {
    for (body, kind) in [("<!doctype html>", "a web page"), ("{\"choices\": []}", "not a stream")] {
        let fault = decode_chunks(Api::Chat, vec![body.as_bytes()]).await.unwrap_err();
        assert!(fault.message.contains(kind), "{fault:?}");
    }
}

#[tokio::test]
async fn an_endless_event_is_refused() {
    let mebibyte = vec![b'x'; 1 << 20];
    let fault = decode_chunks(Api::Chat, [vec![&b"data: "[..]], vec![&mebibyte[..]; 65]].concat())
        .await
        .unwrap_err();
    assert!(fault.message.contains("limit of 64 MiB"), "{fault:?}");
}

#[tokio::test]
async fn all_that_is_kept_of_an_answer_counts_towards_its_limit() {
    let long = "x".repeat(1 << 20);
    let done = |item| json!({ "type": "response.output_item.done", "item": item });
    let signed = |index| {
        let call =
            json!({ "index": index, "id": format!("c{index}"), "extra_content": { "x": long } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    };
    for (api, events) in [
        (Api::Responses, vec![done(json!({ "type": "function_call", "arguments": long })); 65]),
        (Api::Chat, (0..65).map(signed).collect()),
    ] {
        let texts = Vec::from_iter(events.iter().map(|event| format!("data: {event}\n\n")));
        let chunks = texts.iter().map(String::as_bytes).collect();
        let fault = decode_chunks(api, chunks).await.unwrap_err();
        assert!(fault.message.contains("the answer is larger"), "{fault:?}");
    }
}

#[test]
fn an_error_response_is_judged_by_its_fields() {
    let gemini = |quota| json!({ "message": "check your quota and billing", "details": [{ "violations": [{ "quotaId": quota }] }, { "retryDelay": "45.5s" }] });
    let classify = |status, error: Value| {
        Fault::from_response(
            status,
            &HeaderMap::new(),
            json!({ "error": error }).to_string().as_bytes(),
        )
    };
    for (status, error, kind) in [
        (500, json!({ "type": "exceed_context_size_error", "code": 400 }), ContextOverflow),
        (400, json!({ "message": "This model's maximum context length is 8" }), ContextOverflow),
        (400, json!({ "message": "prompt is too long: 9 tokens" }), ContextOverflow),
        (
            400,
            json!({ "message": "The input token count (9) exceeds the maximum" }),
            ContextOverflow,
        ),
        (400, json!("input length and `max_tokens` exceed context limit"), ContextOverflow),
        (402, json!("no balance"), Quota),
        (429, json!({ "code": "project_spend_limit_exceeded" }), Quota),
        (
            429,
            json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
            Quota,
        ),
        (429, gemini("RequestsPerDay"), Quota),
        (429, gemini("RequestsPerMinute"), RateLimit),
        (400, json!({ "details": [{ "reason": "API_KEY_INVALID" }] }), Auth),
    ] {
        assert_eq!(classify(status, error.clone()).kind, kind, "{error}");
    }
    assert_eq!(classify(429, gemini("PerMinute")).retry_after, Some(Duration::from_millis(45_500)));
    let dated = HeaderMap::from_iter([(
        reqwest::header::RETRY_AFTER,
        "Fri, 01 Jan 2100 00:00:00 GMT".try_into().unwrap(),
    )]);
    assert!(Fault::from_response(429, &dated, b"").retry_after > Some(Duration::from_secs(86_400)));
}
