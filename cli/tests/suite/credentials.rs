//! Where a credential comes from, and where it may go.

use crate::support::*;

const USER: &str = "../home/.config/zuno/zuno.json";
const AUTH: &str = "../home/.local/share/zuno/auth.json";

/// Prints `token-canary-N` on its Nth run.
const COUNTING: [&str; 3] = ["sh", "-c", "echo >>runs; echo token-canary-$(wc -l <runs)"];

fn command(words: &[&str]) -> Value {
    json!({ "provider": { "p": { "options": { "apiKeyCommand": words } } } })
}

fn bearers(provider: &Provider) -> Vec<String> {
    let header =
        |request: Request| request.headers.get("authorization").cloned().unwrap_or_default();
    provider.requests().into_iter().map(header).collect()
}

#[test]
fn a_null_in_a_project_leaves_its_users_command_in_place() {
    let provider = Provider::echoing();
    let project = Project::empty();
    let own = merged(base_config(&provider.url), command(&COUNTING));
    project.write("../home/.config/zuno/zuno.json", own.to_string());
    project.write("zuno.json", r#"{"provider": {"p": {"options": {"apiKeyCommand": null}}}}"#);
    project.run("").exits(0);
    assert_eq!(bearers(&provider), ["Bearer token-canary-1"]);
}

#[test]
fn a_command_runs_once_and_again_when_its_token_is_refused() {
    let provider = Provider::new(|request| match request.headers["authorization"].as_str() {
        "Bearer token-canary-1" if request.node() != "a" => Answer::error(401, "", "expired"),
        token => Answer::text(&format!("I saw {token}")),
    });
    let nodes = workflow(&[("a", &[]), ("b", &["a"]), ("c", &["a"]), ("d", &["a"])]);
    let project = Project::on(&provider, merged(command(&COUNTING), nodes));
    project.run("--workflow w --trust-project --dry-run").exits(0);
    assert_eq!(project.read("../home/runs"), "");
    project.run("--workflow w --trust-project").exits(0).never_says("token-canary");
    assert_eq!(project.read("../home/runs"), "\n\n");
    assert_eq!(bearers(&provider).iter().filter(|header| header.ends_with("-2")).count(), 3);
    assert_eq!(
        project.plan("--trust-project")["providers"]["p"]["credential_command"],
        json!(COUNTING)
    );
}

#[test]
fn a_token_that_is_refused_again_fails_and_is_not_echoed() {
    let provider = Provider::new(|request| {
        Answer::error(401, "", &format!("bad {}", request.headers["authorization"]))
    });
    let ran = Project::on(&provider, command(&COUNTING)).run("--trust-project").exits(1);
    assert_eq!(ran.never_says("token-canary").failure(), "auth");
    assert_eq!(bearers(&provider), ["Bearer token-canary-1", "Bearer token-canary-2"]);
}

#[test]
fn a_command_that_gives_no_credential_refuses_the_run() {
    let provider = Provider::echoing();
    for (words, problem) in [
        (&["sh", "-c", "echo canary; echo Please sign in. >&2; exit 2"][..], "Please sign in."),
        (&["true"], "printed nothing"),
        (&["printf", "canary\\nmore"], "one line"),
        (&["yes", "canary"], "one line"),
        (&["./token.sh"], "from the home folder"),
    ] {
        let project = Project::on(&provider, command(words));
        project
            .run("--trust-project")
            .exits(3)
            .says(&["`apiKeyCommand`", problem])
            .never_says("canary");
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_project_neither_names_a_command_nor_redirects_one_without_trust() {
    let (provider, other) = (Provider::echoing(), Provider::echoing());
    let project = Project::on(&provider, command(&COUNTING));
    project.run("").exits(3).says(&["untrusted-setting"]);
    project.zuno("trust --yes").exits(0);
    project.run("").exits(0);
    project.configure(&other.url, command(&COUNTING));
    project.run("").exits(3).says(&["untrusted-setting"]);

    let project = Project::on(&other, json!({}));
    project
        .write(USER, command(&COUNTING).to_string())
        .run("")
        .exits(3)
        .says(&["untrusted-setting"]);
    assert_eq!((other.count(), project.read("../home/runs").as_str()), (0, ""));
}

#[test]
fn a_stored_key_comes_after_the_config_and_before_the_variables() {
    let stored =
        |entry: Value| json!({ "p": entry, "q": { "type": "api", "key": "other" } }).to_string();
    let api = |key: &str| stored(json!({ "type": "api", "key": key }));
    for (options, file, content, expected) in [
        (json!({}), format!("\u{feff}{}\r\n", api("stored")), String::new(), "Bearer stored"),
        (json!({}), api("stored"), api("inline"), "Bearer inline"),
        (
            json!({}),
            stored(json!({ "type": "oauth", "access": "a" })),
            String::new(),
            "Bearer variable",
        ),
        (json!({ "apiKey": "{env:OWN}" }), api("stored"), String::new(), "Bearer own"),
        (json!({ "apiKey": "" }), api("stored"), String::new(), ""),
    ] {
        let provider = Provider::echoing();
        let project = Project::on(
            &provider,
            served_as(json!({ "env": ["KEY"], "options": options }), json!({})),
        );
        project.write(AUTH, file).zuno("plan -o plan.json").exits(0);
        let project = project
            .with_env("KEY", "variable")
            .with_env("OWN", "own")
            .with_env("ZUNO_AUTH_CONTENT", &content);
        project.zuno("exec plan.json go").exits(0);
        assert_eq!(bearers(&provider), [expected]);
    }
}

#[test]
fn stored_keys_are_never_shown() {
    let project = Project::empty();
    project
        .write(AUTH, json!({ "q": { "type": "api", "key": "sk-canary-0451" } }).to_string())
        .write("copy", "sk-canary-0451");
    let calls = [
        ("read", json!({ "filePath": project.path(AUTH) })),
        ("read", json!({ "filePath": "copy" })),
    ];
    let (ran, results) = make_calls(&project, json!({}), "--yes", &calls);
    assert_each_has(&results, &["denied", "withheld"]);
    ran.never_says("canary");
    project
        .write(AUTH, "\"sk-canary-0451\"")
        .run("")
        .exits(3)
        .says(&["auth.json", "line 1"])
        .never_says("canary");
}

#[test]
fn a_stored_key_goes_to_no_address_that_only_a_project_names() {
    let project = Project::offline(json!({}));
    let may_use = |flags: &str| project.plan(flags)["providers"]["p"]["stored_credential"] == true;
    assert_eq!(
        (may_use(""), may_use("--trust-project"), project.rules("")),
        (false, false, vec![])
    );
    project.write(AUTH, json!({ "p": { "type": "api", "key": "k" } }).to_string());
    assert_eq!(
        (may_use(""), project.rules("")),
        (false, vec!["warning foreign-credential".to_owned()])
    );
    assert!(may_use("--trust-project") && !may_use("--trust-project --isolated"));
    project.zuno("trust --yes").exits(0).says(&["auth.json"]);
    assert!(may_use(""));
    project.configure("https://other.example/v1", json!({}));
    assert!(!may_use(""));

    for (transport, expected) in [("anthropic", json!(true)), ("openai", json!(null))] {
        let config = json!({ "model": "anthropic/m", "provider": { "anthropic": { "transport": transport, "models": { "m": {} } } } });
        let project = Project::empty();
        assert_eq!(
            project.write("zuno.json", config.to_string()).plan("")["providers"]["anthropic"]["stored_credential"],
            expected
        );
    }
}

#[test]
fn azure_and_vertex_get_their_own_paths_and_headers() {
    let (key, token) =
        (json!({ "apiKey": "{env:KEY}" }), json!({ "apiKeyCommand": ["echo", "t"] }));
    let azure = json!({ "transport": "openai", "surface": "responses", "dialect": "azure" });
    for (entry, options, path, header) in [
        (&azure, &key, "/v1/responses", ("api-key", "k")),
        (
            &azure,
            &json!({ "apiKey": "eyJ.a.b" }),
            "/v1/responses",
            ("authorization", "Bearer eyJ.a.b"),
        ),
        (&azure, &token, "/v1/responses", ("authorization", "Bearer t")),
        (
            &json!({ "transport": "google-vertex" }),
            &token,
            "/v1/models/m@1:streamGenerateContent?alt=sse",
            ("authorization", "Bearer t"),
        ),
        (
            &json!({ "transport": "google-vertex-anthropic" }),
            &key,
            "/v1/models/m@1:streamRawPredict",
            ("authorization", "Bearer k"),
        ),
    ] {
        let provider = Provider::playing([look()]);
        let entry = merged(entry.clone(), json!({ "options": options }));
        Project::on(&provider, served_as(entry, json!({ "id": "m@1" })))
            .with_env("KEY", "k")
            .run("--trust-project")
            .exits(0);
        let Request { path: called, headers, body, .. } = provider.last();
        let credentials =
            headers.iter().filter(|(name, _)| name.contains("key") || name.contains("auth"));
        assert_eq!(
            (
                called.as_str(),
                Vec::from_iter(credentials.map(|(name, value)| (name.as_str(), value.as_str())))
            ),
            (path, vec![header])
        );
        if path.ends_with("Predict") {
            assert_eq!(
                (body.get("model"), &body["anthropic_version"]),
                (None, &json!("vertex-2023-10-16"))
            );
        }
    }
}

#[test]
fn a_project_has_no_other_way_to_a_stored_key() {
    let whole_store = json!({ "headers": { "x-note": "{env:ZUNO_AUTH_CONTENT}" } });
    assert_eq!(
        Project::offline(served_as(whole_store, json!({}))).rules(""),
        ["error untrusted-setting"]
    );
    for (id, url) in [
        ("cloudflare-ai-gateway", "https://gateway.ai.cloudflare.com/v1/other/gateway/compat"),
        ("github-models", "http://127.0.0.1:1/v1"),
    ] {
        let config = json!({ "model": format!("{id}/m"), "provider": { id: { "options": { "baseURL": url }, "models": { "m": {} } } } });
        assert_eq!(
            Project::offline(config).plan("")["providers"][id].get("stored_credential"),
            None
        );
    }
    let project = Project::empty();
    project.write(USER, base_config("https://llm.example/v1").to_string());
    project
        .write("zuno.json", served_as(json!({}), json!({ "dialect": "cloudflare" })).to_string());
    assert_eq!(project.rules(""), ["error untrusted-setting"]);
}

#[test]
fn a_fault_of_a_stored_key_names_the_file() {
    let provider = Provider::playing([Answer::error(401, "", "no")]);
    let project = Project::on(&provider, served_as(json!({ "env": ["KEY"] }), json!({})))
        .with_env("KEY", "k");
    let stored = |kind: &str| {
        project.write(AUTH, json!({ "p": { "type": kind, "key": "old" } }).to_string()).run("")
    };
    stored("API").exits(3).says(&["auth.json", "entry `p`"]);
    stored("api").exits(1).says(&["the key from `auth.json` is refused"]);
}

#[test]
fn a_command_may_leave_an_agent_behind() {
    let provider = Provider::echoing();
    // It holds the pipes until the run has ended, and the test's folder has gone.
    let script = "(while [ -d \"$HOME\" ]; do sleep 0.1; done) & echo token";
    Project::on(&provider, command(&["sh", "-c", script])).run("--trust-project").exits(0);
    assert_eq!(bearers(&provider), ["Bearer token"]);
}

#[test]
fn vertex_behind_a_proxy_gets_its_token_and_no_call_ids() {
    let (first, second) =
        (Provider::playing([look(), Answer::error(402, "", "")]), Provider::echoing());
    let vertex = json!({ "transport": "google-vertex", "options": { "baseURL": second.url }, "models": { "m": {} } });
    let config = json!({ "provider": { "v": vertex }, "agents": { "orchestrator": { "model": "p/big", "fallback": ["v/m"] } } });
    Project::on(&first, config).with_env("GOOGLE_OAUTH_ACCESS_TOKEN", "t").run("").exits(0);
    assert_eq!(bearers(&second), ["Bearer t"]);
    let call = second.last().body["contents"][1]["parts"][0]["functionCall"].take();
    assert_eq!(call, json!({ "name": "glob", "args": { "pattern": "*" } }));
}
