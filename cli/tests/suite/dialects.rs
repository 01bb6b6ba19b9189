//! Each vendor's ways, as they reach the wire.

use crate::support::*;

fn one_step() -> Value {
    json!({ "default_agent": "build", "agents": { "build": { "steps": 1 } } })
}

/// The body of the first request.
fn sent(provider_entry: Value, model: Value, more: Value, flags: &str) -> Value {
    let provider = Provider::echoing();
    Project::on(&provider, merged(served_as(provider_entry, model), more)).run(flags).exits(0);
    provider.last().body
}

fn roles(request: &Request) -> Vec<&str> {
    let messages = request.body["messages"].as_array().unwrap();
    messages.iter().map(|message| message["role"].as_str().unwrap()).collect()
}

#[test]
fn a_last_answer_keeps_the_tools_and_forbids_calls_where_that_is_obeyed() {
    let none = json!("none");
    for (name, entry, id, field, choice) in [
        ("messages", json!({ "transport": "anthropic" }), "big", "/tool_choice/type", &none),
        (
            "responses",
            json!({ "transport": "openai", "surface": "responses" }),
            "big",
            "/tool_choice",
            &none,
        ),
        (
            "gateway",
            json!({ "transport": "openrouter" }),
            "anthropic/claude-opus-5.5",
            "/tool_choice",
            &none,
        ),
        (
            "gemini",
            json!({ "transport": "google" }),
            "gemini-3.1-pro",
            "/toolConfig/functionCallingConfig/mode",
            &json!("NONE"),
        ),
    ] {
        let provider = Provider::playing([look()]);
        let model = json!({ "id": id, "options": { "toolChoice": "auto" } });
        Project::on(&provider, merged(served_as(entry, model), one_step())).run("").exits(0);
        let [first, last] = &provider.requests()[..] else { panic!("{name}") };
        assert_eq!(
            (&last.body["tools"], last.body.pointer(field)),
            (&first.body["tools"], Some(choice)),
            "{name}"
        );
        provider.keep(&format!("closing-{name}"));
    }
    let provider = Provider::playing([look()]);
    Project::on(&provider, one_step()).run("").exits(0);
    assert!(provider.last().tools().is_empty() && !provider.last().has("tool_choice"));
}

#[test]
fn a_repair_replays_thinking_under_the_same_prompt_and_tools() {
    let provider = Provider::playing(["no", "{\"ok\": true}"].map(Answer::text));
    let claude = served_as(json!({ "transport": "anthropic" }), json!({}));
    Project::on(&provider, merged(claude, answering(&verdict_schema())))
        .run("--workflow w")
        .exits(0);
    let [first, last] = &provider.requests()[..] else { panic!() };
    assert_eq!(
        [&last.body["tools"], &last.body["system"]],
        [&first.body["tools"], &first.body["system"]]
    );
    assert!(last.has("OPAQUE") && last.body["tool_choice"]["type"] == "none");
}

#[tokio::test]
async fn reasoning_is_not_replayed_under_another_plan() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, served_as(json!({ "transport": "anthropic" }), json!({})));
    let handle = project.engine().keep_open(true).start(project.start());
    next_ending(&handle).await;
    handle.change_plan(project.sealed_plan(), Some("plan".into())).await.unwrap();
    handle.prompt(None, "again").await.unwrap();
    next_ending(&handle).await;
    handle.finish().await.unwrap();
    assert!(provider.last().has("out-") && !provider.last().has("OPAQUE"));
}

#[test]
fn a_budget_is_not_asked_of_claude_in_calls_that_another_model_began() {
    let (first, second) =
        (Provider::playing([look(), Answer::error(402, "", "")]), Provider::echoing());
    let claude = json!({ "transport": "anthropic", "options": { "baseURL": second.url }, "models": { "claude-haiku-4-5": { "reasoning": true } } });
    let route = json!({ "model": "p/big", "fallback": [{ "model": "q/claude-haiku-4-5", "reasoning": "low" }] });
    let project = Project::on(
        &first,
        json!({ "provider": { "q": claude }, "agents": { "orchestrator": route } }),
    );
    project.run("").exits(0);
    project.zuno("resume last again").exits(0);
    let asked =
        second.requests().into_iter().map(|request| request.body["thinking"]["type"].clone());
    assert_eq!(Value::from_iter(asked), json!([null, "enabled"]));
}

#[test]
fn keep_alives_count_as_progress_only_while_the_model_thinks() {
    let data = |event: Value| format!("data: {event}\n\n");
    let block = |index, block| {
        data(json!({ "type": "content_block_start", "index": index, "content_block": block }))
    };
    let item =
        |kind, item| data(json!({ "type": format!("response.output_item.{kind}"), "item": item }));
    let claude_ends = block(1, json!({ "type": "text", "text": "done" }))
        + &data(json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }));
    let gpt_ends = item("done", json!({ "type": "message", "content": [{ "text": "done" }] }))
        + &data(json!({ "type": "response.completed", "response": {} }));
    let thinking = block(0, json!({ "type": "thinking", "thinking": "" }));
    let stopped = thinking.clone() + &data(json!({ "type": "content_block_stop", "index": 0 }));
    for (surface, start, end, code) in [
        ("messages", thinking, &claude_ends, 0),
        ("responses", item("added", json!({ "type": "reasoning" })), &gpt_ends, 0),
        ("messages", stopped, &claude_ends, 1),
    ] {
        let pings = vec![data(json!({ "type": "ping" })); 75];
        let provider =
            Provider::playing([Answer::Slowly([vec![start], pings, vec![end.clone()]].concat())]);
        let entry = json!({ "transport": "openai", "surface": surface, "options": { "chunkTimeout": 1000 }, "retry": { "max_attempts": 1 } });
        Project::on(&provider, served_as(entry, json!({}))).run("").exits(code);
    }
}

#[test]
fn a_schema_goes_beside_tools_only_where_both_work() {
    for (entry, id, with_tools, without) in [
        (json!({}), "big", None, Some("json_schema")),
        (json!({ "transport": "openai" }), "big", None, Some("json_schema")),
        (json!({ "dialect": "ollama" }), "big", None, Some("json_schema")),
        (json!({ "dialect": "groq" }), "big", None, None),
        (json!({ "dialect": "deepseek" }), "big", None, Some("json_object")),
        (json!({}), "deepseek-chat", None, Some("json_object")),
        (json!({ "dialect": "openai" }), "big", Some("json_schema"), Some("json_schema")),
        (json!({ "transport": "openai" }), "gpt-4.1", Some("json_schema"), Some("json_schema")),
    ] {
        let provider =
            Provider::playing([look(), Answer::text("Fine."), Answer::text("{\"ok\": true}")]);
        let config =
            merged(served_as(entry.clone(), json!({ "id": id })), answering(&verdict_schema()));
        Project::on(&provider, config).run("--workflow w").exits(0);
        let requests = provider.requests();
        let formats = Vec::from_iter(
            requests.iter().map(|request| request.body["response_format"]["type"].as_str()),
        );
        assert_eq!(formats, [with_tools, with_tools, without], "{entry} {id}");
    }
}

#[test]
fn a_schema_is_reduced_to_what_is_known_to_be_taken() {
    let asked = |entry: Value, schema: Value, field: &str| {
        let provider = Provider::playing([Answer::error(400, "", "")]);
        Project::on(&provider, merged(served_as(entry, json!({})), answering(&schema)))
            .run("--workflow w");
        provider.last().body.pointer(field).cloned().unwrap_or_default()
    };
    let of = |member: Value| json!({ "type": "object", "properties": { "x": member }, "required": ["x"], "additionalProperties": false });
    let drafted = |schema| {
        merged(schema, json!({ "$schema": "https://json-schema.org/draft/2020-12/schema" }))
    };

    let strict =
        |schema| asked(json!({ "dialect": "openai" }), schema, "/response_format/json_schema");
    let plain = of(json!({ "type": "string" }));
    assert_eq!(
        strict(drafted(plain.clone())),
        json!({ "name": "output", "schema": plain, "strict": true })
    );
    let open = of(json!({ "type": "array", "items": {} }));
    assert_eq!(
        strict(of(json!({ "type": "array" }))),
        json!({ "name": "output", "schema": open, "strict": false })
    );

    let closed =
        |schema| asked(json!({ "transport": "anthropic" }), schema, "/output_config/format/schema");
    let text = json!({ "type": "string", "format": "regex", "contentEncoding": "base64", "pattern": "a", "x-own": 1 });
    let date = json!({ "type": "string", "format": "date" });
    let choices = json!({ "type": "array", "minItems": 2, "items": { "oneOf": [text, date] } });
    let kept = json!({ "type": "array", "items": { "anyOf": [{ "type": "string" }, date] } });
    assert_eq!(closed(drafted(of(choices))), of(kept));
    for inexpressible in
        [json!({}), json!({ "type": "object" }), json!({ "type": "array", "items": true })]
    {
        assert_eq!(closed(of(inexpressible)), Value::Null);
    }
}

#[test]
fn commentary_is_not_the_answer() {
    let says = |texts: &[(&str, &str)]| {
        let item = |(phase, text): &(&str, &str)| json!({ "type": "response.output_item.done", "item": { "type": "message", "phase": phase, "content": [{ "text": text }] } });
        Answer::events(&Vec::from_iter(texts.iter().map(item)))
            .then(json!({ "type": "response.completed", "response": {} }))
    };
    let provider = Provider::playing([
        says(&[("commentary", "First a look.")]),
        says(&[("commentary", "Nearly."), ("final_answer", "Fine.")]),
    ]);
    let project = Project::on(
        &provider,
        served_as(json!({ "transport": "openai", "surface": "responses" }), json!({})),
    );
    assert_eq!(project.zuno("run go").exits(0).stdout, "Fine.\n");
    project.zuno("resume last again").exits(0);
    assert!(provider.last().has("Nearly.") && provider.last().has("\"phase\":\"commentary\""));
}

#[test]
fn only_the_sampling_that_was_asked_for_and_is_taken_is_sent() {
    let takes = |id: &str| json!({ "id": id, "temperature": true });
    assert!(sent(json!({}), takes("big"), json!({}), "").get("temperature").is_none());
    for (transport, model, expected) in [
        ("openai-compatible", takes("big"), json!([0.5, 0.9])),
        ("openai-compatible", takes("kimi-k2.6"), json!([null, null])),
        ("openai-compatible", json!({ "temperature": false }), json!([null, null])),
        ("openai", takes("gpt-5.5"), json!([null, null])),
        ("anthropic", takes("claude-sonnet-4-6"), json!([0.5, null])),
        ("anthropic", takes("claude-opus-4-7"), json!([null, null])),
    ] {
        let provider = Provider::echoing();
        let agent = json!({ "agents": { "orchestrator": { "temperature": 0.5, "top_p": 0.9 } } });
        let project = Project::on(
            &provider,
            merged(served_as(json!({ "transport": transport }), model.clone()), agent),
        );
        project.run("").exits(0);
        let body = provider.last().body;
        assert_eq!(json!([body["temperature"], body["top_p"]]), expected, "{model}");
        let left_out = expected.as_array().unwrap().iter().filter(|value| value.is_null()).count();
        assert_eq!(project.rules(""), vec!["warning ignored-setting"; left_out], "{model}");
    }
}

#[test]
fn the_cap_and_a_budget_are_lowered_until_they_fit_beside_the_prompt() {
    let provider = Provider::echoing();
    let claude =
        json!({ "id": "claude-haiku-4-5", "limit": { "context": 100_000, "output": 64_000 } });
    let project = Project::on(&provider, served_as(json!({ "transport": "anthropic" }), claude));
    let sizes = |flags| {
        project.run(flags).exits(0);
        let body = provider.last().body;
        (body["max_tokens"].as_u64().unwrap(), body["thinking"]["budget_tokens"].as_u64().unwrap())
    };
    assert_eq!(sizes("--variant max"), (64_000, 31_999));
    project.write("big.txt", "word word word word\n".repeat(12_000));
    let (cap, budget) = sizes("--variant max --file big.txt");
    let prompt = provider.last().body.to_string().len() as u64 / 4;
    assert!(
        cap > 10_000 && prompt + cap <= 100_000 && budget == cap / 2,
        "{prompt} {cap} {budget}"
    );
}

#[test]
fn claude_is_cached_behind_a_gateway() {
    let provider = Provider::playing([look()]);
    let claude = json!({ "id": "anthropic/claude-sonnet-4.6" });
    Project::on(&provider, served_as(json!({ "transport": "openrouter" }), claude))
        .run("")
        .exits(0);
    let messages = provider.last().body["messages"].take();
    let marks = messages
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"][0]["cache_control"]["type"].clone());
    assert_eq!(Value::from_iter(marks), json!(["ephemeral", null, null, "ephemeral"]));
}

#[test]
fn a_history_takes_the_shape_that_its_server_needs() {
    // The first turn is another model's, so it has no reasoning.
    let replayed = |entry: Value, model: Value| {
        let thought = Answer::deltas(&[
            json!({ "reasoning": "THOUGHT" }),
            json!({ "tool_calls": [{ "id": "functions.glob:0", "function": { "name": "glob", "arguments": "{\"pattern\":\"a\"}" } }] }),
        ]);
        let ends = json!({ "choices": [{ "finish_reason": "tool_calls" }] });
        let provider = Provider::playing([look(), Answer::error(402, "", ""), thought.then(ends)]);
        let agent = json!({ "agents": { "orchestrator": { "model": "p/small", "fallback": ["p/big"], "steps": 2 } } });
        Project::on(&provider, merged(served_as(entry, model), agent)).run("").exits(0);
        provider.last()
    };
    for (entry, model) in [
        (json!({ "dialect": "deepseek" }), json!({})),
        (json!({}), json!({ "id": "kimi-k2.6" })),
        (json!({}), json!({ "interleaved": { "field": "reasoning_content" } })),
    ] {
        let messages = replayed(entry, model).body["messages"].take();
        let fields =
            [2, 4].map(|turn| [&messages[turn]["reasoning_content"], &messages[turn]["reasoning"]]);
        assert_eq!(json!(fields), json!([[" ", null], ["THOUGHT", null]]));
    }
    for (entry, model) in [
        (json!({ "dialect": "mistral" }), json!({})),
        (json!({}), json!({ "id": "devstral-small" })),
    ] {
        let request = replayed(entry, model);
        assert_eq!(
            roles(&request),
            ["system", "user", "assistant", "tool", "assistant", "tool", "assistant", "user"]
        );
        for turn in [2, 4] {
            let id = request.body["messages"][turn]["tool_calls"][0]["id"].as_str().unwrap();
            assert!(id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{id}");
            assert_eq!(request.body["messages"][turn + 1]["tool_call_id"], id);
        }
    }
}

#[test]
fn a_model_of_unknown_age_is_asked_about_and_sent_no_guess() {
    for transport in ["anthropic", "google"] {
        let provider = Provider::echoing();
        let agent =
            json!({ "agents": { "orchestrator": { "model": "p/big", "reasoning": "high" } } });
        let project = Project::on(
            &provider,
            merged(served_as(json!({ "transport": transport }), json!({})), agent),
        );
        assert_eq!(project.rules(""), ["warning unknown-model-age"]);
        project.run("").exits(0).says(&["release_date"]);
        assert!(!provider.last().has("\"thinking"), "{transport}");
        project.run("--variant low").exits(3).says(&["unknown-model-age"]);
    }
}

#[test]
fn a_model_with_only_a_toggle_gets_its_servers_toggle() {
    let toggle = json!({ "reasoning_options": [{ "type": "toggle" }] });
    for (entry, model, field, expected) in [
        (json!({ "dialect": "zai" }), &toggle, "/thinking/type", json!(["enabled", "disabled"])),
        (
            json!({ "dialect": "deepseek" }),
            &json!({}),
            "/thinking/type",
            json!(["enabled", "disabled"]),
        ),
        (json!({ "dialect": "alibaba" }), &toggle, "/enable_thinking", json!([true, false])),
        (json!({ "transport": "openrouter" }), &toggle, "/reasoning/enabled", json!([true, false])),
        (json!({}), &json!({ "id": "glm-5" }), "/thinking/type", json!(["enabled", "disabled"])),
        (
            json!({ "dialect": "vllm" }),
            &json!({ "id": "Qwen/Qwen3-32B" }),
            "/chat_template_kwargs/enable_thinking",
            json!([true, false]),
        ),
    ] {
        let bodies = ["--variant high", "--variant off"]
            .map(|flags| sent(entry.clone(), model.clone(), json!({}), flags));
        assert_eq!(json!(bodies.each_ref().map(|body| body.pointer(field))), expected, "{entry}");
        assert!(bodies.iter().all(|body| body.get("reasoning_effort").is_none()), "{entry}");
    }
    Project::offline(served_as(json!({}), toggle))
        .zuno("plan --variant high")
        .exits(1)
        .says(&["`dialect`"]);
}

#[test]
fn a_variant_may_name_geminis_fields_directly() {
    let model =
        json!({ "variants": { "high": { "thinkingLevel": "high", "includeThoughts": true } } });
    let body = sent(json!({ "transport": "google" }), model, json!({}), "--variant high");
    assert_eq!(
        body["generationConfig"]["thinkingConfig"],
        json!({ "includeThoughts": true, "thinkingLevel": "high" })
    );
}

#[test]
fn the_dialect_is_frozen_explained_and_compared() {
    let at = |url: &str| json!({ "options": { "baseURL": url } });
    for (entry, name, clue) in [
        (json!({}), "compatible", "its transport"),
        (at("https://api.mistral.ai/v1"), "mistral", "its host"),
        (at("https://api.mistral.ai.example/v1"), "compatible", "its transport"),
        (at("http://gpu:11434/v1"), "ollama", "its host"),
        (json!({ "api": "https://api.x.ai/v1" }), "xai", "the host that is listed for it"),
        (merged(at("https://api.x.ai/v1"), json!({ "dialect": "vllm" })), "vllm", "its `dialect`"),
    ] {
        let project = Project::offline(served_as(entry, json!({})));
        assert_eq!(project.plan("")["models"]["p/big"]["dialect"]["name"], name);
        project
            .zuno("plan --why build")
            .exits(0)
            .says(&[&format!("dialect {name}, chosen by {clue}")]);
    }

    let project = Project::offline(json!({}));
    project.zuno("plan -o old.json").exits(0);
    project.configure(
        "https://llm.example/v1",
        served_as(json!({ "dialect": "cloudflare" }), json!({})),
    );
    let diff = project.zuno("plan --check old.json --format json").exits(1).json();
    assert!(diff["changes"][0]["wider"] == true && diff.to_string().contains("dialect.key_header"));

    let checked = |dialect| {
        Project::offline(served_as(json!({ "dialect": dialect }), json!({}))).zuno("check").exits(1)
    };
    checked("mistal").says(&["did you mean `mistral`"]);
    checked("google").says(&["unusable-provider", "no dialect `google`"]);
}

#[test]
fn a_familys_rules_hold_behind_a_gateway() {
    let gpt = sent(json!({}), json!({ "id": "openai/o3" }), json!({}), "");
    assert_eq!((gpt.get("max_tokens"), &gpt["max_completion_tokens"]), (None, &json!(32_000)));
    let claude = json!({ "id": "anthropic/claude-haiku-4.5", "temperature": true, "options": { "temperature": 0.5 } });
    let temperature = |flags| {
        sent(json!({ "transport": "openrouter" }), claude.clone(), json!({}), flags)["temperature"]
            .take()
    };
    assert_eq!(json!(["--variant off", "--variant high"].map(temperature)), json!([0.5, null]));
}

#[test]
fn geminis_budget_is_lowered_with_its_cap() {
    let entry = json!({ "transport": "google", "tokensPerMinute": 15_000 });
    let config = sent(entry, json!({ "id": "gemini-2.5-pro" }), json!({}), "--variant high")["generationConfig"].take();
    assert_eq!(
        config["thinkingConfig"]["thinkingBudget"],
        config["maxOutputTokens"].as_u64().unwrap() / 2
    );
}

#[test]
fn a_key_of_the_provider_among_its_options_is_pointed_out() {
    let project =
        Project::offline(served_as(json!({ "options": { "requestsPerMinute": 5 } }), json!({})));
    project.zuno("check --deny-warnings").exits(1).says(&["it goes under `provider.p`"]);
}
