//! `task`, background jobs, the `workflow` tool and the council.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

const REPORT: &str = r#"{"verdict": "ship it", "confidence": 0.8, "evidence": ["e"], "risks": [], "recommendation": "go"}"#;

fn delegate(agent: &str, more: Value) -> Answer {
    Answer::call("task", task(agent, more))
}

/// The primary agent gives `turns` in order and then says "done"; `child` answers everyone else.
fn team(
    turns: Vec<Answer>,
    child: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> Provider {
    Provider::new(move |request| match request.system().starts_with("You are the orchestrator") {
        true => turns.get(request.turn()).cloned().unwrap_or_else(|| Answer::text("done")),
        false => child(request),
    })
}

#[test]
fn three_children_run_on_three_transports_as_the_plan_says() {
    let agents = [("explorer", "google"), ("oracle", "anthropic"), ("fixer", "openai")];
    let servers =
        agents.map(|(agent, _)| Provider::new(move |_| Answer::text(&format!("from {agent}"))));
    let lead = Provider::playing([Answer::calls(agents.map(|(agent, _)| {
        ("task", task(agent, json!({ "constraints": { "must_not": ["NEVER"] } })))
    }))]);
    let mut config = json!({ "preset": "x" });
    for ((agent, transport), server) in agents.iter().zip(&servers) {
        config["provider"][transport] = json!({ "transport": transport, "api": server.url, "models": { *agent: { "reasoning": true } } });
        config["presets"]["x"]["agents"][agent] =
            json!({ "model": format!("{transport}/{agent}"), "reasoning": "low" });
    }
    let project = Project::on(&lead, config);
    let plan = project.plan("-o plan.json");
    project.zuno("exec plan.json go --sandbox-on-unavailable run-unconfined").exits(0);
    assert_eq!(lead.last().results().len(), agents.len());
    for ((agent, _), (server, result)) in
        agents.iter().zip(servers.iter().zip(lead.last().results()))
    {
        let (request, frozen) = (server.last(), &plan["agents"][agent]);
        assert_eq!((request.model(), json!(request.tools())), (*agent, frozen["tools"].clone()));
        frozen["routes"]["child"]["parameters"]
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&request.body[key], value));
        assert!(request.has("NEVER") && result.contains(&format!("from {agent}")));
    }
}

#[test]
fn the_task_schema_fits_the_caller_and_no_child_starts_from_a_bad_call() {
    let mut incomplete = task("explorer", json!({ "intent": "label" }));
    incomplete.as_object_mut().unwrap().remove("objective");
    let cases = [
        (incomplete, "`objective` is required: The outcome"),
        (task("explorer", json!({ "deliverable": " " })), "`deliverable` must not be empty"),
        (task("explorer", json!({ "subagent_type": "x" })), "unknown field `subagent_type`"),
        (json!({ "contract": task("explorer", json!({})) }), "unknown field `contract`"),
        (task("explorer", json!({ "model": "p/small" })), "unknown fields"),
        (task("explorer", json!({ "reportDelivery": "quiet" })), "only for `background`"),
        (task("explorer", json!({ "task_id": "main" })), "not a task that you started"),
        (task("fixer", json!({})), "not one of the agent's delegates"),
        (task("oracle", json!({})), "`task \"oracle\": deny`"),
    ];
    let provider = Provider::playing([Answer::calls(
        cases.iter().map(|(arguments, _)| ("task", arguments.clone())),
    )]);
    let lead = json!({ "delegates": ["explorer", "oracle"], "permission": { "rules": { "task": { "oracle": "deny" } } } });
    Project::on(&provider, json!({ "agents": { "orchestrator": lead } })).run("").exits(0);
    assert_eq!(provider.count(), 2);
    assert_each_has(&provider.last().results(), &cases.map(|(_, part)| part));

    let tools = provider.last().body["tools"].take();
    let tool =
        &tools.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "task").unwrap()
            ["function"];
    assert_eq!(
        tool["parameters"]["required"],
        json!(["agent", "objective", "deliverable", "instructions", "success_evidence"])
    );
    assert_eq!(
        json!([
            tool["parameters"]["properties"]["agent"]["enum"],
            tool["parameters"]["properties"]["model"]
        ]),
        json!([["explorer"], null])
    );
    assert_has(tool["description"].as_str().unwrap(), &["Example: {\"agent\":\"explorer\""]);
}

#[test]
fn a_chosen_model_and_effort_are_checked_and_then_frozen() {
    let choose = |model: Option<&str>, effort: Option<&str>, id: Option<&str>| {
        delegate("explorer", json!({ "model": model, "effort": effort, "task_id": id }))
    };
    let turns = vec![
        choose(Some("p/big"), None, None),
        choose(None, Some("deep"), None),
        choose(Some("p/small"), Some("high"), None),
        choose(Some("p/small"), Some("deep"), None),
        choose(Some("p/small"), None, Some("s1")),
        choose(None, None, Some("s1")),
    ];
    let provider = team(turns, |request| Answer::text(&format!("answer {}", request.turn())));
    let config = json!({
        "subagent_model_selection": { "enabled": true, "allowed_models": ["p/small"] },
        "provider": { "p": { "models": { "small": { "variants": { "deep": { "reasoningEffort": "d" } } } } } },
    });
    let project = Project::on(&provider, config);
    let (ran, policy) =
        (project.run("").exits(0), project.plan("")["model_selection"]["digest"].take());
    let expected = [
        "not allowed",
        "needs an explicit `model`",
        "declares (deep)",
        "task_id: s1\n\nanswer 0",
        "frozen",
        "task_id: s1\n\nanswer 1",
    ];
    assert_each_has(&provider.last().results(), &expected);
    let children: Value = provider
        .requests()
        .iter()
        .filter(|request| request.model() == "small")
        .map(|request| request.body["reasoning_effort"].clone())
        .collect();
    assert_eq!(children, json!(["d", "d"]));
    assert!(ran.events("request_started").iter().all(|event| event["policy"] == policy));
}

#[test]
fn no_child_ever_has_a_tool_that_its_parent_lacked() {
    const TOOLS: [&str; 8] = ["read", "glob", "grep", "edit", "shell", "webfetch", "skill", "job"];
    let mut narrowed = 0;
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut config = json!({ "default_agent": "a0", "subagent_depth": 3 });
        for depth in 0..4 {
            let rules: Value = rng
                .choose_multiple(TOOLS, 3)
                .into_iter()
                .map(|tool| (tool, ["allow", "ask", "deny"][rng.usize(..3)]))
                .collect();
            let tools = rng.bool().then(|| [rng.choose_multiple(TOOLS, 5), vec!["task"]].concat());
            let mode = ["standard", "allow_all"][rng.usize(..2)];
            let delegates = (depth < 3).then(|| [format!("a{}", depth + 1)]);
            config["agents"][format!("a{depth}")] = json!({ "tools": tools, "delegates": delegates, "permission": { "mode": mode, "rules": rules } });
        }
        let provider =
            Provider::playing((1..4).map(|depth| delegate(&format!("a{depth}"), json!({}))));
        let project = Project::on(&provider, config);
        let plan = project.plan("");
        project.run("").exits(0);
        for (depth, pair) in provider.requests()[..4].windows(2).enumerate() {
            assert!(
                pair[1].is_child()
                    && pair[1].tools().iter().all(|tool| pair[0].tools().contains(tool)),
                "seed {seed}"
            );
            narrowed += usize::from(
                json!(pair[1].tools()) != plan["agents"][format!("a{}", depth + 1)]["tools"],
            );
        }
    }
    assert!(narrowed > 20, "the ceiling was hardly ever needed");
}

#[test]
fn an_ancestors_deny_binds_its_grandchild_and_check_warns_of_dead_grants() {
    let write = |path| ("write", json!({ "filePath": path, "content": "x" }));
    let provider = Provider::playing([
        delegate("middle", json!({})),
        delegate("worker", json!({})),
        Answer::calls([write("locked/f"), write("open")]),
    ]);
    let agents = |edit: Value| {
        json!({ "subagent_depth": 2, "agents": {
            "orchestrator": { "delegates": ["middle", "worker"], "permission": { "rules": { "edit": edit } } },
            "middle": { "delegates": ["worker"] },
            "worker": { "permission": { "mode": "allow_all", "rules": { "edit": "allow" } } },
        } })
    };
    let project = Project::on(&provider, agents(json!({ "locked/*": "deny" })));
    project.run("").exits(0).says(&["of `orchestrator`"]);
    assert!(project.path("open").exists() && !project.path("locked").exists());

    let project = Project::offline(merged(
        agents(json!("deny")),
        json!({ "agents": { "middle": { "delegates": ["explorer"] } } }),
    ));
    assert_eq!(project.rules("--trust-project"), ["warning dead-grant"]);
    project.zuno("plan").says(&["no parent has: write, edit"]);
}

#[test]
fn with_one_slot_nested_tasks_a_workflow_and_a_council_all_finish() {
    let fan_out = [
        ("task", task("explorer", json!({}))),
        ("workflow", json!({ "workflow": "w", "prompt": "p" })),
        ("council_run", json!({ "question": "q" })),
    ];
    let provider = team(
        vec![Answer::calls([("task", task("lead", json!({}))), ("task", task("lead", json!({})))])],
        move |request| match request.system().contains("agent `lead`") && request.turn() == 0 {
            true => Answer::calls(fan_out.clone()),
            false => Answer::text(REPORT),
        },
    );
    let config = json!({ "subagent_depth": 2, "concurrency": { "delegations": 1 }, "agents": { "lead": { "delegates": ["explorer", "librarian", "oracle"] } } });
    let ran = Project::on(&provider, merged(workflow(&[("a", &[]), ("b", &[])]), config))
        .run("")
        .exits(0);
    let ended = ran.events("session_finished");
    assert!(ended.iter().all(|session| session["status"] == "completed"));
    assert_eq!((ended.len(), provider.peak()), (1 + 2 * (1 + 1 + 2 + 4), 1));
}

#[test]
fn a_model_that_delegates_forever_is_stopped_by_depth_and_by_max_sessions() {
    let provider =
        Provider::new(|request| match request.is_child() && !request.results().is_empty() {
            true => Answer::text("back"),
            false => delegate("loop", json!({})),
        });
    let config = json!({ "subagent_depth": 2, "budget": { "maxSessions": 9 }, "permission": { "rules": { "task": "allow" } }, "agents": { "loop": { "delegates": ["loop"] } } });
    let ran = Project::on(&provider, config)
        .run("")
        .exits(4)
        .says(&["`subagent_depth` is used up", "session budget"]);
    assert_eq!(ran.events("session_started").len(), 9);
}

#[test]
fn a_failed_child_is_reported_to_its_parent_and_not_replayed() {
    let provider =
        team(vec![delegate("explorer", json!({}))], |_| Answer::error(400, "", "bad day"));
    Project::on(&provider, json!({})).run("").exits(0);
    assert_has(&provider.last().results()[0], &["Status: failed", "bad day", "task_id: s1"]);
    assert_eq!(provider.count(), 3);
}

fn background(objective: &str, delivery: &str) -> (&'static str, Value) {
    (
        "task",
        task(
            "explorer",
            json!({ "objective": objective, "background": true, "reportDelivery": delivery }),
        ),
    )
}

#[test]
fn next_step_wakes_the_parent_quiet_does_not_and_the_run_waits_for_both() {
    let parent_answered = AtomicBool::new(false);
    let provider = Provider::new(move |request| match (request.is_child(), request.turn()) {
        (true, _) => {
            wait_until(|| parent_answered.load(SeqCst));
            Answer::text(if request.has("FIRST") { "QUIET-REPORT" } else { "LOUD-REPORT" })
        }
        (false, 0) => {
            Answer::calls([background("FIRST", "quiet"), background("second", "nextStep")])
        }
        (false, _) => {
            parent_answered.store(true, SeqCst);
            Answer::text(if request.has("LOUD-REPORT") { "final" } else { "interim" })
        }
    });
    let ran =
        Project::on(&provider, json!({ "concurrency": { "delegations": 1 } })).run("").exits(0);
    assert_eq!(ran.finished()["output"], "final");
    assert!(!provider.last().has("QUIET-REPORT"));
    assert_eq!(
        Value::from_iter(ran.events("job_finished").iter().map(|job| job["job"].clone())),
        json!(["j1", "j2"])
    );
    assert!(
        ran.events("job_queued")[0]["seq"].as_u64()
            < ran.events("session_started")[1]["seq"].as_u64()
    );
}

#[test]
fn a_job_can_be_watched_cancelled_and_awaited() {
    let job = |tool, id, action: Option<&str>| {
        Answer::call(
            tool,
            merged(
                json!({ "jobID": id }),
                action.map_or(json!({}), |name| json!({ "action": name })),
            ),
        )
    };
    let turns = vec![
        Answer::calls([background("stuck", "nextStep"), background("later", "nextStep")]),
        job("job", "j1", Some("status")),
        job("job", "j2", Some("result")),
        job("job_cancel", "j1", None),
        job("job", "j2", Some("wait")),
        job("job", "j9", None),
    ];
    let provider =
        team(
            turns,
            |request| if request.has("stuck") { Answer::silence() } else { Answer::text("REPORT") },
        );
    Project::on(&provider, json!({ "concurrency": { "delegations": 1 } })).run("").exits(0);
    let expected = [
        "jobID: j1",
        "jobID: j2",
        "is running",
        "is queued",
        "is cancelled",
        "REPORT",
        "no job `j9`",
    ];
    assert_each_has(&provider.last().results(), &expected);
}

#[test]
fn the_workflow_tool_takes_a_template_and_a_prompt_and_nothing_else() {
    let run =
        |more| Answer::call("workflow", merged(json!({ "workflow": "w", "prompt": "ROOT" }), more));
    let provider = team(
        vec![run(json!({ "maxParallel": 9 })), run(json!({ "workflow": "x" })), run(json!({}))],
        |request| Answer::text(&format!("out-{}", request.node())),
    );
    Project::on(&provider, workflow(&[("b", &["a"]), ("a", &[])])).run("").exits(0);
    let seen = provider.last().results();
    assert_has(&seen[..2].concat(), &["unknown field `maxParallel`", "choose from w"]);
    assert_eq!(
        seen[2],
        "Workflow `w`: completed.\n\n### b (explorer)\nout-b\n\n### a (explorer)\nout-a"
    );
    assert!(provider.requests()[3].has("ROOT"));
}

#[test]
fn a_council_shows_dissent_and_missing_seats_and_needs_its_quorum() {
    let seats = |absent: &'static [&'static str]| {
        Provider::new(move |request| match request.system() {
            system if absent.iter().any(|seat| system.contains(seat)) => {
                Answer::error(400, "", "away")
            }
            system if system.starts_with("You chair") => Answer::text("THE ANSWER"),
            system if system.contains("oracle") => {
                Answer::text(&REPORT.replace("ship it", "hold it"))
            }
            _ => Answer::text(REPORT),
        })
    };
    let provider = seats(&["librarian"]);
    let config =
        json!({ "preset": "x", "presets": { "x": { "categories": { "council": "p/small" } } } });
    let finished =
        Project::on(&provider, config).run("--council balanced-review").exits(0).finished();
    assert_has(
        finished["output"].as_str().unwrap(),
        &["THE ANSWER", "oracle: hold it", "librarian: no report"],
    );
    let council = &finished["council"];
    assert_eq!(
        json!([
            council["deadlineMs"],
            council["seatPhaseMs"],
            council["synthesisTimeoutMs"],
            council["seats"][0]["sessionId"]
        ]),
        json!([600_000, 540_000, 60_000, "s1"])
    );
    assert_eq!((provider.count(), provider.last().model()), (4, "small"));

    let provider = seats(&["librarian", "explorer"]);
    let failed =
        Project::on(&provider, json!({})).run("--council balanced-review").exits(1).finished();
    assert_eq!((provider.count(), &failed["error"]["kind"]), (3, &json!("quorum")));
}

#[test]
fn a_parents_ask_binds_the_seats_of_its_council() {
    for (flags, is_read) in [("", false), ("--yes", true)] {
        let provider = Provider::new(|request| match request.turn() {
            _ if request.system().starts_with("You chair") => Answer::text("THE ANSWER"),
            0 => Answer::call("read", json!({ "filePath": "notes" })),
            _ => Answer::text(REPORT),
        });
        let parent = json!({ "permission": { "rules": { "read": "ask" } } });
        let project = Project::on(&provider, json!({ "agents": { "orchestrator": parent } }));
        project.write("notes", "CANARY");
        let finished =
            project.run(&format!("--council balanced-review {flags}")).exits(0).finished();
        assert_eq!(provider.requests().iter().any(|request| request.has("CANARY")), is_read);
        if !is_read {
            assert_has(&finished["denials"][0].to_string(), &["`orchestrator`"]);
        }
    }
}

#[test]
fn intent_is_only_a_label_and_cannot_fail_a_call() {
    for (intent, label) in
        [(json!(7), Value::Null), (json!({ "a": [] }), Value::Null), (json!("look"), json!("look"))]
    {
        let provider = Provider::playing([Answer::call(
            "task",
            task("explorer", json!({ "intent": intent })),
        )]);
        let ran = Project::on(&provider, json!({})).run("").exits(0);
        assert_eq!(ran.events("session_started")[1]["intent"], label);
    }
}

#[test]
fn whatever_children_hand_back_keeps_to_tool_output() {
    const REPORT: &str =
        r#"{"verdict":"v","confidence":1,"evidence":[],"risks":[],"recommendation":"r"}"#;
    let in_background = task("explorer", json!({ "background": true }));
    for (calls, parts) in [
        (vec![("task", task("explorer", json!({})))], &["task_id: s1"][..]),
        (vec![("task", in_background.clone())], &["Background job j1 has ended"]),
        (
            vec![("task", in_background), ("job", json!({ "jobID": "j1", "action": "wait" }))],
            &["Job j1 is completed"],
        ),
        (
            vec![("workflow", json!({ "workflow": "w", "prompt": "p" }))],
            &["### a", "### b", "### c"],
        ),
        (vec![("council_run", json!({ "question": "q" }))], &["Seats (3 of 3"]),
    ] {
        let provider = Provider::new(move |request| match request.turn() {
            _ if request.has("seconds left") => Answer::text(REPORT),
            _ if !request.has("THE-PARENT") => Answer::text(&"y".repeat(50_000)),
            0 => Answer::calls(calls.clone()),
            _ => Answer::text("done"),
        });
        let limits = json!({ "tool_output": { "max_bytes": 1000 }, "agents": { "orchestrator": { "permission": { "rules": { "council_run": "allow" } } } } });
        let project =
            Project::on(&provider, merged(workflow(&[("a", &[]), ("b", &[]), ("c", &[])]), limits));
        project.zuno("run THE-PARENT").exits(0);
        let told = provider.last().body["messages"].to_string();
        assert_has(&told, parts);
        assert!(
            told.contains("output truncated") && told.matches("yyyyyyyyyy").count() <= 100,
            "{parts:?}"
        );
    }
}

#[test]
fn a_small_tool_output_loses_no_node_of_a_workflow() {
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    for limit in [json!({ "max_bytes": 1000 }), json!({ "max_lines": 50 })] {
        let provider = Provider::new(|request| match request.turn() {
            _ if !request.node().is_empty() => Answer::text(&"a line\n".repeat(500)),
            0 => Answer::call("workflow", json!({ "workflow": "w", "prompt": "p" })),
            _ => Answer::text("done"),
        });
        let config =
            merged(workflow(&ids.map(|id| (id, &[][..]))), json!({ "tool_output": limit }));
        Project::on(&provider, config).run("").exits(0);
        let result = provider.last().results().concat();
        assert!(
            ids.iter().all(|id| result.contains(&format!("### {id} (explorer)\na line"))),
            "{result}"
        );
    }
}
