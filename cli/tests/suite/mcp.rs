//! MCP, against a scripted HTTP server and against the official servers.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::*;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Has `query` and `drop`. With `shifty`, the schema of `drop` differs at each listing.
pub(crate) fn server(shifty: bool) -> Provider {
    let listings = AtomicUsize::new(0);
    Provider::new(move |request| {
        let result = match request.body["method"].as_str() {
            Some("initialize") => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "db", "version": "1" } })
            }
            Some("tools/list") => {
                let field = format!("v{}", listings.fetch_add(usize::from(shifty), SeqCst));
                json!({ "tools": [{ "name": "query", "inputSchema": {} }, { "name": "drop", "inputSchema": { "properties": { field: {} } } }] })
            }
            Some("tools/call") if request.body["params"]["name"] == "drop" => {
                return Answer::silence();
            }
            Some("tools/call") if request.body["params"]["arguments"]["q"] == "all" => {
                json!({ "content": [{ "type": "text", "text": "x".repeat(MAX_MESSAGE_BYTES) }] })
            }
            Some("tools/call") => {
                json!({ "content": [{ "type": "text", "text": format!("rows for {}", request.body["params"]["arguments"]) }] })
            }
            Some(_) => return Answer::http(202, ""),
            None => return Answer::http(405, ""),
        };
        Answer::http(200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }))
            .header("content-type", "application/json")
    })
}

fn remote(server: &Provider, more: Value) -> Value {
    merged(json!({ "mcp": { "db": { "type": "remote", "url": server.url } } }), more)
}

/// The MCP tools that `agent` is offered as a child.
fn inherited(server: &Provider, agent: &str, entry: Value) -> Vec<String> {
    let provider = Provider::playing([Answer::call("task", task(agent, json!({})))]);
    Project::on(&provider, remote(server, json!({ "agents": { agent: entry } }))).run("").exits(0);
    provider.requests()[1]
        .tools()
        .into_iter()
        .filter(|name| name.starts_with("db_"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_remote_tool_is_called_and_counts_as_a_side_effect() {
    let server = server(false);
    let config = remote(
        &server,
        json!({ "mcp": { "db": { "headers": { "Authorization": "Bearer {env:DB}" }, "timeout": 2000 } } }),
    );
    let project = Project::empty().with_env("DB", "t");
    let seen = make_calls(
        &project,
        config.clone(),
        "",
        &[("db_query", json!({ "q": 1 })), ("db_drop", json!({}))],
    )
    .1;
    assert_eq!(
        (seen[0].as_str(), server.requests()[0].headers["authorization"].as_str()),
        ("rows for {\"q\":1}", "Bearer t")
    );
    assert_has(&seen[1], &["`db` timed out"]);

    let strict = merged(config, json!({ "permission": { "mode": "strict" } }));
    assert_has(
        &make_calls(&project, strict, "", &[("db_query", json!({}))]).1[0],
        &["Permission denied"],
    );
}

#[test]
fn a_message_past_the_limit_fails_that_call_alone() {
    let calls = [("db_query", json!({ "q": "all" })), ("db_query", json!({}))];
    let server = server(false);
    let seen = make_calls(&Project::empty(), remote(&server, json!({})), "", &calls).1;
    assert_has(&seen[0], &["`db`", "maximum size"]);
    assert_eq!(seen[1], "rows for {}");
}

#[test]
fn work_capable_roles_inherit_and_read_only_ones_need_an_exact_grant() {
    let (steady, allow) =
        (server(false), |key: &str| json!({ "permission": { "rules": { key: "allow" } } }));
    assert_eq!(inherited(&steady, "general", json!({})), ["db_query", "db_drop"]);
    assert_eq!(inherited(&steady, "general", json!({ "tools": ["read", "db_drop"] })), ["db_drop"]);
    assert_eq!(inherited(&steady, "explorer", allow("db_*")), [""; 0]);
    assert_eq!(inherited(&steady, "explorer", allow("db_query")), ["db_query"]);
    assert_eq!(inherited(&server(true), "general", json!({})), ["db_query"]);
}

#[test]
fn a_server_starts_only_if_the_run_can_use_it() {
    let (server, provider) = (server(false), Provider::echoing());
    let project = Project::on(&provider, remote(&server, workflow(&[("a", &[])])));
    for flags in ["--workflow w", "--agent plan", "--dry-run"] {
        project.run(flags).exits(0);
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_server_that_fails_or_hangs_refuses_the_run() {
    let provider = Provider::echoing();
    for (command, timeout, complaint) in [
        (json!(["no-such-program"]), 30_000, "cannot run"),
        (
            json!(["sh", "-c", "echo broken >&2; echo at line 1 >&2; exec sleep 600"]),
            1000,
            "within 1s; its last words were: broken",
        ),
    ] {
        let project = Project::on(
            &provider,
            json!({ "mcp": { "bad": { "type": "local", "command": command, "timeout": timeout } } }),
        );
        project.run("--trust-project").exits(3).says(&["MCP server `bad`", complaint]);
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_credential_among_a_servers_arguments_is_filled_in_at_the_run() {
    let command =
        json!(["sh", "-c", "echo $1 $3 > seen", "--token", "literal", "--key", "{env:M_KEY}"]);
    let project =
        Project::offline(json!({ "mcp": { "m": { "type": "local", "command": command } } }));
    let project = project.with_env("M_KEY", "named");
    project.run("--trust-project").exits(3).says(&["MCP server `m`"]);
    assert_eq!(project.read("seen"), "literal named\n");
}

#[test]
#[ignore = "needs the official servers from npm in ZUNO_TEST_MCP_BIN; .ci/run installs them"]
fn official_servers_make_a_round_trip() {
    let bin = std::env::var("ZUNO_TEST_MCP_BIN").unwrap();
    let project =
        Project::empty().with_env("PASSED_TOKEN", "p4ssed").with_env("OTHER_TOKEN", "h1dden");
    project.write("huge.txt", "x".repeat(MAX_MESSAGE_BYTES));
    let servers = json!({
        "fs": { "type": "local", "command": [format!("{bin}/mcp-server-filesystem"), "."] },
        "all": { "type": "local", "command": [format!("{bin}/mcp-server-everything")], "environment": { "API_TOKEN": "{env:PASSED_TOKEN}" } },
    });
    let calls = [
        ("fs_write_file", json!({ "path": project.path("made.txt"), "content": "by mcp" })),
        ("all_echo", json!({ "message": "ping" })),
        ("all_get-env", json!({})),
        ("all_get-tiny-image", json!({})),
        ("fs_read_text_file", json!({ "path": project.path("huge.txt") })),
    ];
    let seen = make_calls(
        &project,
        json!({ "mcp": servers, "model": "p/eye" }),
        "--trust-project",
        &calls,
    )
    .1;
    assert_eq!((project.read("made.txt").as_str(), seen[1].as_str()), ("by mcp", "Echo: ping"));
    assert_has(&seen[3], &["An image is attached."]);
    assert_has(&seen[4], &["`fs`", "exceed"]);
    assert!(seen[2].contains("p4ssed") && !seen[2].contains("h1dden"));
}

/// The server of `testdata/mcp`, as `desk`.
fn desk(argument: &str, more: Value) -> Value {
    let command = json!([repository().join("testdata/mcp/server.sh"), argument]);
    merged(json!({ "mcp": { "desk": { "type": "local", "command": command } } }), more)
}

#[test]
fn a_server_is_stopped_by_the_end_of_its_input_and_only_then_by_a_signal() {
    for (argument, log) in
        [("willing", "started\nclosed\n"), ("stubborn", "started\nclosed\nterminated\n")]
    {
        let project = Project::empty();
        make_calls(&project, desk(argument, json!({})), "--trust-project", &[]);
        assert_eq!(project.read("server.log"), log);
    }
}

#[test]
fn a_server_that_dies_is_started_again_a_few_times_and_then_reported() {
    let provider = Provider::new(|request| match request.turn() {
        0 if !request.tools().contains(&"desk_ping") => Answer::text("no tool"),
        0 => Answer::call("desk_ping", json!({ "last": true })),
        _ => Answer::text(&request.results()[0]),
    });
    let node = |number: usize| {
        let before = Vec::from_iter((0..number).map(|earlier| format!("n{earlier}")));
        json!({ "id": format!("n{number}"), "agent": "general", "dependsOn": before })
    };
    let workflows = json!({ "workflows": { "w": { "nodes": Vec::from_iter((0..5).map(node)) } } });
    let finished = Project::on(&provider, desk("", workflows))
        .run("--trust-project --workflow w")
        .exits(0)
        .finished();
    let outputs = Vec::from_iter(
        finished["nodes"].as_array().unwrap().iter().map(|node| node["output"].clone()),
    );
    assert_eq!(outputs, ["pong", "pong", "pong", "pong", "no tool"]);
    assert_has(
        &finished["warnings"].to_string(),
        &["`desk` stopped and was started again", "`desk` is given up"],
    );
}

#[test]
fn a_call_that_its_server_died_in_is_uncertain_and_not_repeated() {
    let provider = Provider::playing([Answer::call("desk_crash", json!({}))]);
    let project = Project::on(&provider, desk("", json!({})));
    let ran =
        project.run("--trust-project").exits(1).says(&["stopped during the call", "--retry main"]);
    assert_eq!(ran.finished()["status"], "uncertain");
    project.zuno("resume last").exits(1);
    project.zuno("resume last --skip main").exits(0);
    assert_eq!((project.read("server.log").matches("crash").count(), provider.count()), (1, 2));
}

/// Speaks only the protocol of 2026-07-28, which has no `initialize`.
fn modern_server(tools: Vec<Value>, result: Value) -> Provider {
    Provider::new(move |request| {
        let answer = match request.body["method"].as_str() {
            Some("server/discover") => json!({
                "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "instructions": "Query before you drop.",
            }),
            Some("tools/list") => json!({ "tools": tools }),
            Some("tools/call") => result.clone(),
            _ => return Answer::http(400, ""),
        };
        let answer = merged(
            answer,
            json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" }),
        );
        Answer::http(200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": answer }))
            .header("content-type", "application/json")
    })
}

#[test]
fn instructions_structured_content_and_embedded_images_reach_the_model() {
    let result = json!({
        "content": [
            { "type": "text", "text": "2 rows" },
            { "type": "resource", "resource": { "uri": "db://chart", "mimeType": "image/png", "blob": "iVBORw0KGgoAAAANSUhEUg==" } },
        ],
        "structuredContent": { "rows": ["R-41", "R-42"] },
    });
    let server = modern_server(vec![json!({ "name": "query", "inputSchema": {} })], result);
    let provider = Provider::playing([Answer::call("db_query", json!({}))]);
    Project::on(&provider, remote(&server, json!({ "model": "p/eye" }))).run("").exits(0);
    assert_has(
        &provider.last().system(),
        &["<instructions server=\"db\">\nQuery before you drop."],
    );
    assert_has(&provider.last().results()[0], &["2 rows", "R-42"]);
    assert!(provider.last().has("data:image/png;base64,iVBOR"));
}

#[test]
fn a_request_keeps_to_the_number_and_form_of_tools_that_chat_takes() {
    let tool = |number| json!({ "name": format!("t{number}"), "inputSchema": { "properties": { "ids": { "type": "array" } } } });
    let server = modern_server((0..200).map(tool).collect(), json!({}));
    let provider = Provider::echoing();
    Project::on(&provider, remote(&server, json!({})))
        .run("")
        .exits(0)
        .says(&["MCP tools are left out"]);
    let request = provider.last();
    assert_eq!((request.tools().len(), request.tools()[0]), (128, "read"));
    assert_eq!(
        request.body["tools"][127]["function"]["parameters"]["properties"]["ids"]["items"],
        json!({})
    );
}

#[test]
fn debug_agent_lists_the_tools_that_a_run_would_offer() {
    let server = server(false);
    let grant =
        json!({ "agents": { "explorer": { "permission": { "rules": { "db_query": "allow" } } } } });
    let project = Project::offline(remote(&server, grant));
    project.zuno("debug agent explorer").exits(0).never_says("db_drop");
    assert_eq!(server.count(), 0);
    let live = project.zuno("debug agent explorer --live --format json").exits(0).json();
    let held = live["live_mcp_tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| format!("{} {}", tool["name"], tool["held"]));
    assert_eq!(Vec::from_iter(held), [r#""db_query" true"#, r#""db_drop" false"#]);
    project.zuno("debug agent build --live").exits(0).says(&["live MCP tools", "db_drop   has"]);
    assert!(project.run_folder().is_none());
}
