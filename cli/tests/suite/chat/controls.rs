//! "TUI and CLI controls" in the Zuno orchestration guide, and "Switching teams at run time" in the
//! Zuno model routing guide, sentence by sentence.

use super::driver::*;
use crate::support::*;

fn teams() -> Value {
    json!({ "presets": {
        "fast": { "agents": { "orchestrator": "p/small", "explorer": "p/eye" } },
        "thorough": { "agents": { "orchestrator": { "model": "p/big", "reasoning": "high" }, "explorer": "p/big" } },
    } })
}

fn route(request: &Request) -> (String, Value) {
    (request.model().to_owned(), request.body["reasoning_effort"].clone())
}

fn on(model: &str, effort: impl Into<Value>) -> (String, Value) {
    (model.to_owned(), effort.into())
}

#[test]
fn agent_opens_a_picker_of_the_agents_that_can_lead_and_tab_cycles_them() {
    let provider = Provider::new(echo);
    let project =
        project(&provider, json!({ "agents": { "secret": { "hidden": true, "prompt": "s" } } }));
    let chat = Chat::open(&project, "");
    chat.turn("first", "heard first").say("/agent").sees("choose the agent").sees("▸ orchestrator");
    assert_has(&chat.shown(), &["  build ", "  deep ", "  plan ", "  review "]);
    assert!(!chat.shown().contains("explorer") && !chat.shown().contains("secret"));
    chat.press(DOWN).press("\r");
    chat.status_has("plan · p/big").turn("second", "heard second");
    let request = provider.last();
    assert!(request.has("heard first") && !request.tools().contains(&"edit"));
    assert_eq!(events(&project, "plan_changed")[0]["agent"], "plan");

    chat.press("\t");
    chat.status_has("review").press("\t\t");
    chat.status_has("deep").turn("third", "heard third");
    let request = provider.last();
    assert!(!request.tools().contains(&"task"), "choosing `deep` gives it no delegation");
    assert!(
        ["edit", "shell", "question", "todo_update"]
            .iter()
            .all(|tool| request.tools().contains(tool))
    );
}

#[test]
fn model_opens_a_picker_and_changes_only_the_primary_agent() {
    let provider = Provider::new(|request| match request.latest() {
        "go" => Answer::call("task", task("explorer", json!({}))),
        _ => echo(request),
    });
    let project = project(&provider, merged(teams(), json!({ "preset": "fast" })));
    let chat = Chat::open(&project, "");
    chat.say("/model").sees("choose the model").sees("▸ p/small").sees("  p/eye");
    chat.say("bi").status_has("orchestrator · p/big · preset fast").turn("go", "heard task_id");
    let models = Vec::from_iter(provider.requests().iter().map(|it| it.model().to_owned()));
    assert_eq!(models, ["big", "eye", "big"]);
    chat.say("/model p/bgi").sees("there is no model `p/bgi`; did you mean `p/big`?");
}

#[test]
fn the_reasoning_control_cycles_only_the_levels_that_the_model_declares() {
    let provider = Provider::new(echo);
    let variants =
        json!({ "low": { "reasoningEffort": "low" }, "careful": { "reasoningEffort": "high" } });
    let project = project(&provider, served_as(json!({}), json!({ "variants": variants })));
    let chat = Chat::open(&project, "");
    for (turn, (level, effort)) in
        [("low", "low"), ("careful", "high"), ("low", "low")].into_iter().enumerate()
    {
        chat.press("\x14");
        chat.status_has(&format!("p/big · {level}"))
            .turn(&format!("turn {turn}"), &format!("heard turn {turn}"));
        assert_eq!(route(&provider.last()), on("big", effort));
    }
    chat.say("/model p/small")
        .status_has("p/small")
        .press("\x14")
        .sees("`p/small` has no reasoning to choose");
    chat.turn("plain", "heard plain");
    assert_eq!(route(&provider.last()), on("small", ()));
}

#[test]
fn preset_opens_a_picker_and_with_a_name_applies_that_one() {
    let provider = Provider::new(echo);
    let project = project(&provider, teams());
    let chat = Chat::open(&project, "");
    chat.say("/preset").sees("choose the preset").sees("▸ fast").sees("  thorough");
    chat.say("").status_has("p/small · preset fast").turn("one", "heard one");
    assert_eq!(route(&provider.last()), on("small", ()));
    chat.say("/preset thorough")
        .status_has("p/big · high · preset thorough")
        .turn("two", "heard two");
    assert_eq!(route(&provider.last()), on("big", "high"));
    chat.sees("heard one");
    assert_eq!(
        chat.printed().matches("\x1b[?1049h").count(),
        1,
        "the screen is never set up again"
    );
}

#[test]
fn a_switch_waits_for_the_turn_in_flight_and_then_holds_for_what_was_typed_after_it() {
    let hold = Hold::default();
    let held = hold.clone();
    let provider = Provider::new(move |request| match request.latest() {
        "go" => {
            held.wait();
            Answer::call("task", task("explorer", json!({})))
        }
        _ => echo(request),
    });
    let project = project(&provider, merged(teams(), json!({ "preset": "thorough" })));
    let chat = Chat::open(&project, "");
    chat.say("go");
    wait_until(|| provider.count() == 1);
    chat.say("/preset fast")
        .status_has("next turn: orchestrator · p/small")
        .say("later")
        .sees("waiting: later");
    assert!(events(&project, "plan_changed").is_empty());

    hold.release();
    chat.sees("heard later").loses("next turn");
    let routes = Vec::from_iter(provider.requests().iter().map(route));
    assert_eq!(routes, [on("big", "high"), on("big", ()), on("big", "high"), on("small", ())]);
    let changed = events(&project, "plan_changed");
    assert!(
        changed.len() == 1
            && changed[0]["seq"].as_u64() > events(&project, "run_finished")[0]["seq"].as_u64()
    );
}

#[test]
fn a_preset_clears_the_manual_model_and_reasoning() {
    let provider = Provider::new(echo);
    let project = project(&provider, teams());
    let chat = Chat::open(&project, "--model p/big --variant low");
    chat.turn("one", "heard one");
    assert_eq!(route(&provider.last()), on("big", "low"));
    chat.say("/preset thorough").turn("two", "heard two");
    assert_eq!(route(&provider.last()), on("big", "high"));
    chat.say("/model p/eye").say("/preset fast").turn("three", "heard three");
    assert_eq!(route(&provider.last()), on("small", ()));
}

#[test]
fn a_switch_belongs_to_its_run_and_the_configured_preset_is_where_others_start() {
    let provider = Provider::new(echo);
    let project = project(&provider, merged(teams(), json!({ "preset": "fast" })));
    let config = project.read("zuno.json");
    project.write(".zuno/zuno.json", r#"{ "preset": null }"#);
    let chat = Chat::open(&project, "");
    chat.status_has("preset fast")
        .say("/preset thorough")
        .say("/model p/eye")
        .turn("one", "heard one");
    chat.quit();

    let chat = Chat::open(&project, "last");
    chat.status_has("p/eye · preset thorough").say("/agent build").turn("two", "heard two");
    assert_eq!(provider.last().model(), "eye");
    chat.say("/new").loses("heard two");
    chat.quit();
    Chat::open(&project, "").status_has("p/small · preset fast");
    project.run("").exits(0);
    assert_eq!((provider.last().model(), project.read("zuno.json")), ("small", config));
}

#[test]
fn the_inspection_commands_work_and_debug_prompt_shows_a_chat_only_when_asked() {
    let provider = Provider::new(echo);
    let project = project(&provider, json!({}));
    project.write("AGENTS.md", "Keep the launch date to yourself.");
    let chat = Chat::open(&project, "");
    chat.turn("hello", "heard hello");
    assert!(provider.last().has("launch date"));
    project.zuno("debug prompt").exits(0).says(&["AGENTS.md"]).never_says("launch date");
    project.zuno("debug prompt --show-sensitive").exits(0).says(&["launch date"]);
    for (command, expected) in [
        ("agent list", "orchestrator"),
        ("debug agent orchestrator --live", "live MCP tools"),
        ("debug config", "p/big"),
        ("models p --verbose", "p/eye"),
        ("debug permissions", "external_directory"),
    ] {
        project.zuno(command).exits(0).says(&[expected]);
    }
    if !lacks_sandbox() {
        project.zuno("debug sandbox --mode workspace-write --network deny --check").exits(0);
    }
}

#[test]
fn a_frozen_plan_offers_only_what_it_holds() {
    let provider = Provider::new(echo);
    let project =
        project(&provider, merged(teams(), json!({ "command": { "hi": { "template": "hi" } } })));
    project.zuno("plan -o plan.json").exits(0);
    project.write("zuno.json", "not even JSON");
    let chat = Chat::open(&project, "--plan plan.json");
    chat.turn("one", "heard one")
        .say("/model p/small")
        .sees("the plan is frozen, and has no other model");
    chat.say("/preset fast").sees("has no other preset");
    chat.say("/hi").sees("there is no command `/hi`");
    chat.say("/agent build").status_has("build").turn("two", "heard two");
    assert_eq!(provider.last().model(), "big");
    assert_eq!(
        events(&project, "plan_changed")[0]["digest"],
        events(&project, "run_started")[0]["digest"]
    );
}

#[test]
fn a_switch_that_cannot_work_leaves_the_team_and_reload_takes_an_edited_config() {
    let provider = Provider::new(echo);
    let keyed = json!({ "provider": { "q": { "options": { "baseURL": provider.url, "apiKey": "{env:Q_KEY}" }, "models": { "m": {} } } } });
    let project = project(&provider, keyed);
    let chat = Chat::open(&project, "");
    chat.turn("one", "heard one").say("/model q/m").sees("Q_KEY");
    chat.turn("two", "heard two").status_has("p/big");

    project.write(".zuno/zuno.json", r#"{ "modle": "p/small" }"#);
    chat.say("/reload").sees("the config has an error").sees("modle");
    project.write(".zuno/zuno.json", r#"{ "model": "p/small" }"#);
    chat.say("/reload").status_has("p/small").turn("three", "heard three");
    assert_eq!(provider.last().model(), "small");
}
