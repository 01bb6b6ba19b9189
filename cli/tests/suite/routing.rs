//! Which model and which parameters each agent gets. Precedence is asserted on the wire.

use crate::support::*;

/// Every candidate gets a model named after it, and those in `absent` are left out.
fn candidates(absent: &[&str], agent: &str) -> Value {
    let route = |name: &str| (!absent.contains(&name)).then(|| format!("p/{name}"));
    let model = json!({ "reasoning": true, "variants": { "high": { "reasoningEffort": "high" } } });
    let mut config = json!({
        "provider": { "p": { "models": { "flag": model, "own": model, "preset": model, "category": model } } },
        "agents": { agent: { "model": route("own") } },
        "preset": "x",
        "presets": { "x": { "agents": {}, "categories": {} } },
        "subagent_model_selection": { "enabled": true, "allowed_models": ["p/flag"] },
    });
    if let Some(route) = route("preset") {
        config["presets"]["x"]["agents"][agent] = route.into();
    }
    if let Some(route) = route("category") {
        config["presets"]["x"]["categories"]["tier"] = route.into();
    }
    config
}

#[test]
fn the_primary_agent_is_the_flag_then_the_default_then_the_orchestrator() {
    for (default, flags, expected) in [
        (Some("plan"), "--agent build", "builder"),
        (Some("plan"), "", "planner"),
        (None, "", "orchestrator"),
    ] {
        let provider = Provider::echoing();
        Project::on(&provider, json!({ "default_agent": default })).run(flags).exits(0);
        assert!(provider.last().system().starts_with(&format!("You are the {expected}.")));
    }
}

#[test]
fn a_primary_route_is_the_flag_the_agent_the_preset_then_the_top_level_model() {
    for (absent, flags, expected) in [
        (&[][..], "--model p/flag", "flag"),
        (&[], "", "own"),
        (&["own"], "", "preset"),
        (&["own", "preset"], "", "big"),
    ] {
        let provider = Provider::echoing();
        Project::on(&provider, candidates(absent, "orchestrator")).run(flags).exits(0);
        assert_eq!(provider.last().model(), expected);
    }
}

#[test]
fn a_task_route_is_the_chosen_model_the_agent_the_preset_then_the_parent() {
    for (absent, chosen, expected) in [
        (&[][..], Some("p/flag"), "flag"),
        (&[], None, "own"),
        (&["own"], None, "preset"),
        (&["own", "preset"], None, "small"),
    ] {
        let provider =
            Provider::playing([Answer::call("task", task("explorer", json!({ "model": chosen })))]);
        Project::on(&provider, candidates(absent, "explorer")).run("--model p/small").exits(0);
        assert_eq!(provider.requests()[1].model(), expected);
    }
}

#[test]
fn a_node_is_routed_by_its_agent_or_by_its_category_and_never_by_both() {
    for (node, absent, expected) in [
        (json!({ "agent": "general" }), &[][..], "own"),
        (json!({ "agent": "general" }), &["own"], "preset"),
        (json!({ "agent": "general" }), &["own", "preset"], "big"),
        (json!({ "category": "tier" }), &[], "category"),
        (json!({ "category": "tier" }), &["category"], "big"),
    ] {
        let provider = Provider::echoing();
        let graph =
            json!({ "workflows": { "w": { "nodes": [merged(json!({ "id": "a" }), node)] } } });
        Project::on(&provider, merged(candidates(absent, "general"), graph))
            .run("--workflow w")
            .exits(0);
        assert_eq!(provider.last().model(), expected);
        assert!(provider.last().system().starts_with("You are a general worker"));
    }
}

#[test]
fn an_unusable_candidate_is_reported_and_the_next_is_used() {
    let config = json!({ "agents": { "orchestrator": { "model": "small" } }, "preset": "x", "presets": { "x": { "agents": { "orchestrator": "p/gone" } } } });
    let provider = Provider::echoing();
    let project = Project::on(&provider, config);
    project.run("").exits(0).says(&["did you mean `p/small`?", "unknown model `p/gone`"]);
    assert_eq!(provider.last().model(), "big");
    project.run("--model p/gone").exits(3);
}

#[test]
fn reasoning_follows_the_winning_route_and_is_not_inherited() {
    let routes = json!({ "orchestrator": { "model": "p/big", "reasoning": "xhigh" }, "oracle": { "model": "p/big", "reasoning": "low" } });
    let provider = Provider::playing([
        Answer::call("task", task("oracle", json!({}))),
        Answer::text("a"),
        Answer::call("task", task("fixer", json!({}))),
    ]);
    Project::on(&provider, json!({ "preset": "x", "presets": { "x": { "agents": routes } } }))
        .run("")
        .exits(0);
    let efforts: Value = provider
        .requests()
        .iter()
        .map(|request| request.body["reasoning_effort"].clone())
        .collect();
    assert_eq!(efforts, json!(["xhigh", "low", "xhigh", null, "xhigh"]));
}

#[test]
fn exec_agent_takes_that_agents_own_frozen_route() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project.zuno("plan --model p/small -o plan.json").exits(0);
    project.zuno("exec plan.json go --agent deep").exits(0);
    assert_eq!(provider.last().model(), "big");
    project.zuno("exec plan.json go --agent explorer").exits(3).says(&["subagent"]);
}

/// Plans with the primary agent on a model that is declared like this.
fn plan_on(model: &Value, flags: &str) -> Ran {
    Project::offline(json!({ "model": "p/m", "provider": { "p": { "models": { "m": model } } } }))
        .zuno(&format!("plan --format json {flags}"))
}

fn parameters(model: &Value, flags: &str) -> Value {
    plan_on(model, flags).exits(0).json()["agents"]["orchestrator"]["routes"]["primary"]["parameters"].take()
}

#[test]
fn variant_and_thinking_choose_only_what_the_model_declares() {
    let variant = |effort| json!({ "reasoningEffort": effort });
    let generic = json!({ "reasoning": true });
    let custom = json!({ "reasoning": true, "variants": { "deliberate": variant("d") } });
    let named = json!({ "variants": { "low": variant("l"), "xhigh": variant("x"), "max": { "disabled": true }, "off": variant("o") } });
    let listed = json!({ "reasoning": true, "reasoning_options": [{ "type": "effort", "values": ["low", "max"] }] });
    for (model, flags, expected) in [
        (&generic, "--thinking", "high"),
        (&generic, "--variant max", "xhigh"),
        (&custom, "--variant deliberate", "d"),
        (&named, "--thinking", "x"),
        (&listed, "--variant max", "max"),
    ] {
        assert_eq!(parameters(model, flags)["reasoning_effort"], expected, "{model} {flags}");
    }
    for (model, flags, complaint) in [
        (&json!({}), "--thinking", "does not reason"),
        (&json!({}), "--variant off", "does not reason"),
        (&custom, "--thinking", "it has `deliberate`"),
        (&custom, "--variant high", "it has `deliberate`"),
        (&custom, "--variant delibrate", "did you mean `deliberate`?"),
        (&named, "--variant max", "no reasoning level `max`"),
        (&listed, "--variant off", "it has `low`, `max`"),
        (&generic, "--variant low --thinking", "cannot be used with"),
    ] {
        let refused = plan_on(model, flags).says(&[complaint]);
        assert_ne!(refused.code, Some(0), "{model} {flags}");
    }
}

#[test]
fn the_output_cap_is_the_agent_the_provider_the_model_then_32000() {
    for (agent, provider, limit, expected) in [
        (Some(1), Some(2), Some(3), 1),
        (None, Some(2), Some(3), 2),
        (None, None, Some(3), 3),
        (None, None, None, 32_000),
    ] {
        let plan = Project::offline(json!({
            "agents": { "orchestrator": { "maxTokens": agent } },
            "provider": { "p": { "options": { "maxTokens": provider }, "models": { "big": { "limit": { "output": limit } } } } },
        }))
        .plan("");
        assert_eq!(
            plan["agents"]["orchestrator"]["routes"]["primary"]["parameters"],
            json!({ "max_tokens": expected })
        );
    }
}

#[test]
fn the_default_cap_fits_a_small_context_and_a_schema_keeps_its_required_order() {
    let output = json!({ "properties": { "z": {}, "a": {}, "why": {} }, "required": ["why", "a"] });
    let plan = Project::offline(json!({
        "provider": { "p": { "models": { "big": { "limit": { "context": 8000 } } } } },
        "workflows": { "w": { "nodes": [{ "id": "a", "agent": "oracle", "output": output }] } },
    }))
    .plan("");
    assert_eq!(plan["agents"]["build"]["routes"]["primary"]["parameters"]["max_tokens"], 2000);
    let properties = &plan["workflows"]["w"]["nodes"][0]["output"]["properties"];
    assert_eq!(properties.to_string(), r#"{"why":{},"a":{},"z":{}}"#);
}

#[test]
fn a_thinking_budget_leaves_room_for_the_answer_and_excludes_temperature() {
    let claude = json!({ "reasoning": true, "temperature": true, "options": { "temperature": 0.1 }, "release_date": "2025-09-29", "limit": { "output": 8000 }, "provider": { "transport": "anthropic" } });
    assert_eq!(
        parameters(&claude, "--variant max"),
        json!({ "max_tokens": 8000, "thinking": { "type": "enabled", "budget_tokens": 6000 } })
    );
    assert_eq!(parameters(&claude, ""), json!({ "max_tokens": 8000, "temperature": 0.1 }));
}

#[test]
fn declared_providers_lie_over_the_catalog() {
    let model = |limit: Value| json!({ "limit": limit, "cost": { "input": 1, "output": 2, "tiers": [] }, "experimental": {}, "status": "new" });
    let catalog = json!({
        "known": { "npm": "@ai-sdk/anthropic", "api": "https://${HOST}/v1", "env": ["HOST", "KNOWN_KEY"], "models": {
            "whole": model(json!({ "context": 8000, "output": 8000 })),
            "zero": model(json!({ "context": 0, "output": 0 })),
        } },
        "odd": { "npm": "unheard-of", "models": { "m": {} } },
    });
    let project = Project::offline(
        json!({ "provider": { "known": { "models": { "whole": { "cost": { "output": 9 } } } } } }),
    );
    project.write("catalog.json", catalog.to_string());
    let plan = project.plan("--catalog catalog.json --model known/whole");
    assert_eq!(
        plan["agents"]["orchestrator"]["routes"]["primary"]["parameters"]["max_tokens"],
        2000
    );
    let frozen = &plan["models"]["known/whole"];
    assert_eq!(
        json!([
            frozen["api"],
            frozen["base_url"],
            frozen["price"]["input"],
            frozen["price"]["output"]
        ]),
        json!(["messages", "https://{env:HOST}/v1", 1.0, 9.0])
    );
    assert_eq!(plan["providers"]["known"]["credentials"], json!(["{env:KNOWN_KEY}"]));
    assert!(plan["models"].get("known/zero").is_none());
    assert_eq!(
        project.plan("--catalog catalog.json --model known/zero")["models"]["known/zero"]["context"],
        Value::Null
    );
    assert_eq!(project.rules("--catalog catalog.json --model odd/m"), ["error unusable-provider"]);

    let server = Provider::playing([Answer::http(200, catalog), Answer::http(200, "<html>")]);
    let project = project.with_env("ZUNO_MODELS_URL", &server.url);
    project
        .zuno("models known --refresh --verbose")
        .exits(0)
        .says(&["Cached 3 models", "known/zero"]);
    project.zuno("models --refresh").exits(1).says(&["cache is unchanged"]);
    project.zuno("check --model known/zero").exits(0);
    project.zuno("check --model known/zero --isolated").exits(1);
}

#[test]
fn lists_exclude_providers_and_models() {
    for (config, list) in [
        (json!({ "disabled_providers": ["p"] }), "disabled_providers"),
        (json!({ "enabled_providers": ["q"] }), "enabled_providers"),
        (json!({ "provider": { "p": { "whitelist": ["small"] } } }), "whitelist"),
        (json!({ "provider": { "p": { "blacklist": ["big"] } } }), "blacklist"),
    ] {
        Project::offline(config).zuno("check").exits(1).says(&[&format!("excluded by `{list}`")]);
    }
}

#[test]
fn the_roster_follows_mode_disable_rename_and_vision() {
    let delegates =
        |config| Project::offline(config).plan("")["agents"]["orchestrator"]["delegates"].take();
    assert_eq!(
        delegates(json!({})),
        json!(["deep", "explorer", "fixer", "general", "librarian", "oracle"])
    );
    let agents = json!({ "looker": { "model": "p/eye" }, "fixer": { "disable": true }, "deep": { "mode": "primary" }, "general": { "name": "helper" }, "new": {} });
    assert_eq!(
        delegates(json!({ "agents": agents })),
        json!(["explorer", "helper", "librarian", "looker", "new", "oracle"])
    );
    assert_eq!(
        delegates(
            json!({ "model": "p/eye", "agents": { "orchestrator": { "delegates": ["looker"] } } })
        ),
        json!(["looker"])
    );
}

#[test]
fn attachment_false_rules_out_images_whatever_the_modalities_list() {
    let provider = Provider::echoing();
    let modalities = json!({ "input": ["text", "audio", "image", "pdf"] });
    let model = json!({ "attachment": false, "modalities": modalities });
    let project =
        Project::on(&provider, json!({ "provider": { "p": { "models": { "big": model } } } }));
    project.write("x.png", PNG).write("x.pdf", "%PDF-1.4");
    for file in ["x.png", "x.pdf"] {
        project.run(&format!("--file {file}")).exits(3).says(&[file, "p/big"]);
    }
    assert_eq!(provider.count(), 0);

    let plan = project.plan("");
    assert_eq!(plan["models"]["p/big"]["inputs"], json!(["text", "audio"]));
    let delegates = plan["agents"]["orchestrator"]["delegates"].as_array().unwrap();
    assert!(!delegates.contains(&json!("looker")));
    let needs_looker = json!({ "agents": { "orchestrator": { "delegates": ["looker"] } } });
    project.write("zuno.jsonc", needs_looker.to_string());
    project.zuno("check").exits(1).says(&["looker-without-vision", "`\"attachment\": false`"]);

    let allowed = json!({ "provider": { "p": { "models": { "big": { "attachment": true } } } } });
    project.write(".zuno/zuno.json", allowed.to_string()).run("--file x.png").exits(0);
    assert!(provider.last().has("data:image/png"));
}

#[test]
fn what_the_config_says_of_attachments_wins_over_the_catalog() {
    let images = json!({ "input": ["text", "image"] });
    for (published, declared, expected) in [
        (false, json!({}), json!(["text"])),
        (false, json!({ "modalities": { "output": ["text"] } }), json!(["text"])),
        (false, json!({ "modalities": images }), json!(["text", "image"])),
        (false, json!({ "attachment": true }), json!(["text", "image"])),
        (true, json!({}), json!(["text", "image"])),
        (true, json!({ "attachment": false }), json!(["text"])),
        (true, json!({ "attachment": false, "modalities": images }), json!(["text"])),
    ] {
        let entry = json!({ "attachment": published, "modalities": images });
        let catalog = json!({ "known": { "npm": "@ai-sdk/openai", "models": { "m": entry } } });
        let config = json!({ "provider": { "known": { "models": { "m": declared } } } });
        let plan = Project::offline(config)
            .write("catalog.json", catalog.to_string())
            .plan("--catalog catalog.json --model known/m");
        assert_eq!(plan["models"]["known/m"]["inputs"], expected, "{published} under {declared}");
    }
}

#[test]
fn the_model_allowlist_is_sorted_and_digested() {
    let policy = |list: Value| {
        Project::offline(
            json!({ "subagent_model_selection": { "enabled": true, "allowed_models": list } }),
        )
        .plan("")["model_selection"]
            .take()
    };
    assert_eq!(policy(json!(["p/small", "p/big"])), policy(json!(["p/big", "p/small"])));
    assert_ne!(policy(json!(["p/small"]))["digest"], policy(json!(["p/big"]))["digest"]);
}
