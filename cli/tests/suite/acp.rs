//! `zuno acp` over its standard streams. `cli/tests/editor/test_acp.py` drives it with the protocol's own SDK.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::*;

struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    requests: u64,
    cwd: Value,
    session: Value,
    /// The `session/update` notifications so far.
    updates: Vec<Value>,
}

impl Client {
    fn start(project: &Project, flags: &str, capabilities: Value) -> Self {
        let mut child =
            project.command(&format!("acp {flags}")).stdin(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (cwd, session) = (json!(project.path("")), Value::Null);
        let mut client = Self { child, lines, requests: 0, cwd, session, updates: Vec::new() };
        let hello = client.call(
            "initialize",
            json!({ "protocolVersion": 7, "clientCapabilities": capabilities }),
        );
        assert_eq!(hello["result"]["protocolVersion"], 1);
        client
    }

    fn with_session(project: &Project) -> Self {
        let mut client = Self::start(project, ANY_KERNEL, json!({}));
        client.open(json!([]));
        client
    }

    fn open(&mut self, servers: Value) -> Value {
        let result = self.call("session/new", json!({ "mcpServers": servers }))["result"].take();
        self.session = result["sessionId"].clone();
        result
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.requests += 1;
        let params = merged(json!({ "sessionId": self.session, "cwd": self.cwd }), params);
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }),
        );
    }

    /// The next message that is no update.
    fn next(&mut self) -> Value {
        loop {
            let mut message: Value =
                serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
            if message["method"] != "session/update" {
                return message;
            }
            self.updates.push(message["params"]["update"].take());
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.next()
    }

    /// Returns the response, or the agent's first request.
    fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({ "prompt": [{ "type": "text", "text": text }] }))
    }

    fn respond(&mut self, request: &Value, result: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
        self.next()
    }

    fn of_kind(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn said(&self) -> String {
        self.of_kind("agent_message_chunk")
            .iter()
            .filter_map(|it| it["content"]["text"].as_str())
            .collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.stdin.take();
        let code = wait_for_exit(&mut self.child);
        assert!(code == Some(0) || std::thread::panicking(), "{code:?}");
    }
}

fn project(provider: &Provider, config: Value) -> Project {
    Project::on(provider, merged(json!({ "agents": { "title": { "disable": true } } }), config))
}

fn choose(option: &str) -> Value {
    json!({ "outcome": { "outcome": "selected", "optionId": option } })
}

#[test]
fn selectors_switch_the_agent_the_model_and_the_preset() {
    let provider = Provider::playing([]);
    let project =
        project(&provider, json!({ "presets": { "fast": { "agents": { "build": "p/small" } } } }));
    let mut client = Client::start(&project, "", json!({}));
    let opened = client.open(json!([]));
    let current = |options: &Value| {
        Vec::from_iter(
            options
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{}={}", it["id"], it["currentValue"])),
        )
        .join(" ")
        .replace('"', "")
    };
    assert_eq!(
        current(&opened["configOptions"]),
        "agent=orchestrator model=p/big reasoning=default preset=default"
    );
    let mut set = |id: &str, value: &str| {
        client.call("session/set_config_option", json!({ "configId": id, "value": value }))
    };
    set("agent", "build");
    set("reasoning", "high");
    assert_has(
        set("model", "p/nope")["error"]["message"].as_str().unwrap(),
        &["no model `p/nope`"],
    );
    assert_eq!(
        current(&set("preset", "fast")["result"]["configOptions"]),
        "agent=build model=p/small preset=fast"
    );
    assert_eq!(client.prompt("hello")["result"]["stopReason"], "end_turn");
    assert!(provider.last().model() == "small" && !provider.last().tools().contains(&"task"));

    client.call("session/set_mode", json!({ "modeId": "plan" }));
    client.prompt("/model p/eye");
    client.prompt("again");
    assert!(provider.last().model() == "eye" && !provider.last().tools().contains(&"edit"));
    assert_eq!(client.of_kind("current_mode_update").last().unwrap()["currentModeId"], "plan");
}

#[test]
fn a_child_asks_through_the_root_session_and_only_an_option_that_allows_does() {
    let provider = Provider::new(|request| match (request.is_child(), request.turn()) {
        (false, 0) => Answer::call("task", task("fixer", json!({}))),
        (true, turn @ ..4) => Answer::calls([write(&format!("{turn}.txt"), "new")]),
        _ => Answer::text("done"),
    });
    let project = project(&provider, json!({ "permission": { "rules": { "edit": "ask" } } }));
    let mut client = Client::with_session(&project);
    let ask = client.prompt("go");
    assert_eq!(ask["params"]["sessionId"], client.session);
    assert_eq!(ask["params"]["_meta"]["zuno"]["childSessionId"], "s1");
    let diff =
        json!({ "type": "diff", "path": project.path("0.txt"), "oldText": null, "newText": "new" });
    assert_eq!(ask["params"]["toolCall"]["content"], json!([diff]));
    assert_eq!(
        client.of_kind("tool_call")[1]["toolCallId"],
        ask["params"]["toolCall"]["toolCallId"]
    );

    let ask = client.respond(&ask, choose("made-up"));
    client.send(
        json!({ "jsonrpc": "2.0", "id": ask["id"], "error": { "code": -1, "message": "no" } }),
    );
    let ask = client.next();
    assert_eq!(client.respond(&ask, choose("always"))["result"]["stopReason"], "end_turn");
    assert_eq!(
        [0, 1, 2, 3].map(|turn| project.path(&format!("{turn}.txt")).exists()),
        [false, false, true, true]
    );
}

#[test]
fn a_question_is_a_form_and_is_offered_only_to_a_client_that_has_forms() {
    let question = json!({ "questions": [{ "question": "Which?", "options": [{ "label": "A" }, { "label": "B" }] }] });
    let provider = Provider::playing([Answer::call("question", question)]);
    let project = project(&provider, json!({}));
    let mut client = Client::start(&project, "", json!({ "elicitation": { "form": {} } }));
    client.open(json!([]));
    let form = client.prompt("go");
    assert_eq!(
        form["params"]["requestedSchema"]["properties"]["choice1"]["enum"],
        json!(["A", "B"])
    );
    client.respond(
        &form,
        json!({ "action": "accept", "content": { "choice1": "B", "text1": "for now" } }),
    );
    assert_eq!(provider.last().latest(), "Which?\n> B; for now");

    Client::with_session(&project).prompt("go");
    let request = provider.last();
    assert!(!request.tools().contains(&"question") && request.tools().contains(&"plan_update"));
}

#[test]
fn each_ending_has_its_stop_reason_and_a_cancel_is_never_an_error() {
    let ending = |reason| {
        Answer::deltas(&[json!({ "content": "so" })])
            .then(json!({ "choices": [{ "delta": {}, "finish_reason": reason }] }))
    };
    let provider = Provider::new(move |request| match request.latest() {
        "long" => ending("length"),
        "bad" => ending("content_filter"),
        "key" => Answer::error(401, "invalid_api_key", "bad key"),
        "hang" => Answer::silence(),
        "loop" => look(),
        _ => Answer::text("done"),
    });
    let project = project(&provider, json!({ "agents": { "orchestrator": { "steps": 1 } } }));
    let mut client = Client::with_session(&project);
    // The first cancel comes before the run has begun, and the later ones at any moment after.
    for _ in 0..5 {
        client.request("session/prompt", json!({ "prompt": [{ "type": "text", "text": "hang" }] }));
        client.send(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": client.session } }));
        assert_eq!(client.next()["result"]["stopReason"], "cancelled");
    }
    for (text, reason) in [
        ("fine", "end_turn"),
        ("long", "max_tokens"),
        ("bad", "refusal"),
        ("loop", "max_turn_requests"),
    ] {
        assert_eq!(client.prompt(text)["result"]["stopReason"], reason, "{text}");
    }
    assert_has(client.prompt("key")["error"]["message"].as_str().unwrap(), &["bad key"]);
}

#[test]
fn a_prompt_that_is_cancelled_at_once_is_not_answered_later() {
    let provider = Provider::playing([]);
    let project = project(&provider, json!({}));
    let mut client = Client::with_session(&project);
    for _ in 0..10 {
        assert_eq!(client.prompt("kept")["result"]["stopReason"], "end_turn");
        client.request(
            "session/prompt",
            json!({ "prompt": [{ "type": "text", "text": "dropped" }] }),
        );
        client.send(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": client.session } }));
        client.next();
        let before = project.journal().len();
        client.prompt("next");
        assert!(!project.journal()[before..].contains("dropped"));
    }
}

#[test]
fn embedded_context_is_attached_and_a_link_is_only_named() {
    let provider = Provider::playing([]);
    let project = project(&provider, json!({ "model": "p/eye" }));
    project.write("linked.rs", "not sent");
    let uri = |name: &str| format!("file://{}", project.path(name).display());
    let blocks = json!([
        { "type": "text", "text": "compare" },
        { "type": "resource_link", "uri": uri("linked.rs"), "name": "linked.rs" },
        { "type": "resource", "resource": { "uri": uri("open.rs"), "text": "unsaved text" } },
        { "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUg==" },
    ]);
    Client::with_session(&project).call("session/prompt", json!({ "prompt": blocks }));
    let body = provider.last().body.to_string();
    assert_has(&body, &["compare `linked.rs`", "open.rs", "unsaved text", "data:image/png"]);
    assert!(!body.contains("not sent"));
}

#[test]
fn a_clients_mcp_server_is_used_and_its_credential_stays_out_of_the_plan() {
    let provider = Provider::playing([Answer::call("db_query", json!({ "q": "x" }))]);
    let server = crate::mcp::server(false);
    let project = project(&provider, json!({}));
    let headers = json!([{ "name": "Authorization", "value": "Bearer tok-4f9a1c77e2b0" }]);
    let servers = json!([{ "type": "http", "name": "db", "url": server.url, "headers": headers }]);
    let mut client = Client::start(&project, "", json!({}));
    client.open(servers.clone());
    client.prompt("go");
    assert_each_has(&provider.last().results(), &["rows for"]);
    assert_eq!(server.last().headers["authorization"], "Bearer tok-4f9a1c77e2b0");
    let plan = std::fs::read_to_string(project.run_folder().unwrap().join("plan.json")).unwrap();
    assert!(!plan.contains("4f9a1c77e2b0") && !project.journal().contains("4f9a1c77e2b0"));

    client.updates.clear();
    assert!(client.call("session/resume", json!({ "mcpServers": servers }))["result"].is_object());
    assert!(client.said().is_empty(), "a resume replays nothing");
    assert_eq!(client.prompt("again")["result"]["stopReason"], "end_turn");
    assert!(provider.last().tools().contains(&"db_query") && provider.last().has("rows for"));
}

#[test]
fn bad_messages_get_errors_and_end_nothing() {
    let provider = Provider::playing([]);
    let project = project(&provider, json!({}));
    let mut client = Client::with_session(&project);
    for (line, code) in [("{", -32700), ("[]", -32600), (r#"{"jsonrpc":"2.0"}"#, -32600)] {
        client.send(line);
        assert_eq!(client.next()["error"]["code"], code);
    }
    for (method, params, code) in [
        ("session/fork", json!({}), -32601),
        ("session/prompt", json!({ "prompt": [{ "type": "audio" }] }), -32602),
        ("session/prompt", json!({ "prompt": [] }), -32602),
        ("session/prompt", json!({ "sessionId": "other", "prompt": [] }), -32002),
        ("session/load", json!({ "sessionId": "../../etc" }), -32002),
        ("session/new", json!({ "cwd": "relative" }), -32602),
    ] {
        assert_eq!(client.call(method, params)["error"]["code"], code, "{method}");
    }
    assert_eq!(client.prompt("hello")["result"]["stopReason"], "end_turn");
    assert_eq!(
        client.call("session/list", json!({}))["result"]["sessions"][0]["sessionId"],
        client.session
    );
    assert_eq!(client.call("session/close", json!({}))["result"], json!({}));
    project.zuno("resume last more").exits(0);

    project.write(".zuno/zuno.json", r#"{ "modle": 1 }"#);
    assert_has(
        client.call("session/new", json!({}))["error"]["message"].as_str().unwrap(),
        &["modle"],
    );
}
