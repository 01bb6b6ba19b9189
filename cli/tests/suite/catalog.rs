//! The providers of the models.dev catalog, and its leading models.

use crate::support::*;

/// Vendor, transport, model, and what each of the levels off, low, medium, high, xhigh and max is
/// sent as. A dash is a level that the model refuses, which must not be sent.
const LEADING: [(&str, &str, &str, &str); 25] = [
    ("anthropic", "anthropic", "claude-opus-5-5", "- low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-sonnet-5-5", "between_tools low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-fable-5", "- low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-sonnet-5", "disabled low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-opus-4-8", "disabled low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-opus-4-7", "disabled low medium high xhigh max"),
    ("anthropic", "anthropic", "claude-sonnet-4-6", "disabled low medium high - max"),
    ("anthropic", "anthropic", "claude-haiku-4-5", "disabled 1024 4096 16000 24000 27904"),
    ("openai", "openai", "gpt-5.5", "none low medium high xhigh xhigh"),
    ("openai", "openai", "gpt-5.5-pro", "- - medium high xhigh xhigh"),
    ("openai", "openai", "gpt-5.4-mini", "none low medium high xhigh xhigh"),
    ("openai", "openai", "gpt-5.3-codex", "none low medium high xhigh xhigh"),
    ("openai", "openai", "gpt-5", "- low medium high - -"),
    ("openai", "openai", "o3", "- low medium high - -"),
    ("google", "google", "gemini-3.5-flash", "- low medium high high high"),
    ("google", "google", "gemini-3.1-pro-preview", "- low medium high high high"),
    ("google", "google", "gemini-2.5-pro", "- 1024 4096 16000 24000 27904"),
    ("google", "google", "gemini-2.5-flash", "0 1024 4096 16000 24000 24576"),
    ("xai", "openai-compatible", "grok-4.3", "none low medium high - -"),
    ("deepseek", "openai-compatible", "deepseek-v4-pro", "disabled low - high - max"),
    (
        "moonshot",
        "openai-compatible",
        "kimi-k2.6",
        "disabled enabled enabled enabled enabled enabled",
    ),
    ("zai", "openai-compatible", "glm-5.1", "disabled enabled enabled enabled enabled enabled"),
    ("alibaba", "openai-compatible", "qwen3.7-max", "false true true true true true"),
    ("mistral", "openai-compatible", "mistral-medium-2604", "none - - high - -"),
    ("groq", "openai-compatible", "openai/gpt-oss-120b", "- low medium high - -"),
];

/// The most telling of a body's reasoning fields.
fn reasoning_in(body: &Value) -> String {
    let fields = [
        "/output_config/effort",
        "/reasoning/effort",
        "/reasoning_effort",
        "/thinking/budget_tokens",
        "/thinking/type",
        "/generationConfig/thinkingConfig/thinkingLevel",
        "/generationConfig/thinkingConfig/thinkingBudget",
        "/enable_thinking",
    ];
    let value = fields.iter().find_map(|field| body.pointer(field));
    value.map_or("-".to_owned(), |value| value.to_string().replace('"', ""))
}

#[test]
fn each_level_of_each_leading_model_is_sent_as_its_vendor_takes_it() {
    for (dialect, transport, id, expected) in LEADING {
        let provider =
            Provider::new(|request| if request.has("OPAQUE") { Answer::text("x") } else { look() });
        let (mut agents, mut nodes) = (json!({}), Vec::new());
        for level in ["off", "low", "medium", "high", "xhigh", "max"] {
            agents[level] = json!({ "description": "d", "tools": ["glob"], "model": "p/big", "reasoning": level });
            nodes.push(json!({ "id": level, "agent": level }));
        }
        let mut entry = json!({ "transport": transport, "dialect": dialect });
        if transport == "openai" {
            entry["surface"] = "responses".into();
        }
        let team = json!({ "agents": agents, "workflows": { "w": { "maxAgents": 6, "maxParallel": 1, "nodes": nodes } } });
        let project = Project::on(&provider, merged(served_as(entry, json!({ "id": id })), team));
        let ran = project.run("--workflow w").exits(0);

        let requests = provider.requests();
        let sent =
            Vec::from_iter(requests.iter().step_by(2).map(|request| reasoning_in(&request.body)));
        assert_eq!(sent.join(" "), expected, "{id}");
        assert_eq!(
            ran.stderr.matches("[unsupported-reasoning]").count(),
            expected.matches('-').count(),
            "{id}"
        );
        for thinking in requests.iter().map(|request| &request.body["thinking"]) {
            assert_eq!(thinking["type"] == "adaptive", thinking["display"] == "summarized");
        }
        provider.keep(&format!("{dialect}+{id}"));
    }
}

/// A project whose catalog has the one provider `v`, with the model `id`.
fn with_catalog(entry: Value, id: &str, model: Value) -> Project {
    let catalog = json!({ "v": merged(entry, json!({ "models": { id: model } })) });
    let project = Project::empty();
    project
        .write("catalog.json", catalog.to_string())
        .write("zuno.json", json!({ "model": format!("v/{id}") }).to_string());
    project
}

/// The address and the dialect, without sending anything.
fn reached(project: &Project) -> String {
    let url = project.run("--catalog catalog.json --dry-run").exits(0).events("request_started")[0]
        ["url"]
        .take();
    let plan = project.plan("--catalog catalog.json");
    let model = plan["models"].as_object().unwrap().values().next().unwrap();
    format!("{url} {}", model["dialect"]["name"]).replace('"', "")
}

#[test]
fn a_package_with_a_fixed_address_is_routable() {
    for (package, expected) in [
        ("xai", "https://api.x.ai/v1/chat/completions xai"),
        ("mistral", "https://api.mistral.ai/v1/chat/completions mistral"),
        ("groq", "https://api.groq.com/openai/v1/chat/completions groq"),
        ("togetherai", "https://api.together.xyz/v1/chat/completions together"),
        ("cerebras", "https://api.cerebras.ai/v1/chat/completions cerebras"),
        ("deepinfra", "https://api.deepinfra.com/v1/openai/chat/completions compatible"),
        ("gateway", "https://ai-gateway.vercel.sh/v1/chat/completions vercel"),
    ] {
        assert_eq!(
            reached(&with_catalog(json!({ "npm": format!("@ai-sdk/{package}") }), "m", json!({}))),
            expected
        );
    }
}

#[test]
fn a_catalog_provider_keeps_its_dialect_behind_a_proxy() {
    let provider = Provider::echoing();
    let project =
        with_catalog(json!({ "npm": "@ai-sdk/mistral", "env": ["V_KEY"] }), "m", json!({}));
    project.write(
        "zuno.jsonc",
        json!({ "provider": { "v": { "options": { "baseURL": provider.url } } } }).to_string(),
    );
    project.with_env("V_KEY", "k").run("--catalog catalog.json").exits(0);
    assert!(
        !provider.last().has("stream_options")
            && provider.last().headers["authorization"] == "Bearer k"
    );
}

#[test]
fn azure_and_vertex_are_addressed_by_their_variables_or_options() {
    let options = |project: &Project, options: Value| {
        project.write(
            "zuno.jsonc",
            json!({ "provider": { "v": { "options": options } } }).to_string(),
        );
    };
    let azure = json!({ "npm": "@ai-sdk/azure", "env": ["AZURE_RESOURCE_NAME", "AZURE_API_KEY"] });
    let project = with_catalog(azure.clone(), "gpt-5.5", json!({}));
    assert_eq!(
        reached(&project),
        "https://{env:AZURE_RESOURCE_NAME}.openai.azure.com/openai/v1/responses azure"
    );
    options(&project, json!({ "baseURL": "https://acme.openai.azure.com/" }));
    assert_eq!(reached(&project), "https://acme.openai.azure.com/openai/v1/chat/completions azure");
    let project = with_catalog(azure, "phi-4", json!({}));
    options(&project, json!({ "resourceName": "acme" }));
    assert_eq!(
        reached(&project),
        "https://acme.openai.azure.com/openai/v1/chat/completions compatible"
    );

    let vertex = json!({ "npm": "@ai-sdk/google-vertex", "env": ["GOOGLE_VERTEX_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"] });
    let project = with_catalog(
        vertex,
        "c@1",
        json!({ "provider": { "npm": "@ai-sdk/google-vertex/anthropic" } }),
    );
    project
        .run("--catalog catalog.json")
        .exits(3)
        .says(&["GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_VERTEX_LOCATION"])
        .never_says("APPLICATION");
    for (location, host) in
        [("us-east5", "us-east5-aiplatform"), ("global", "aiplatform"), ("eu", "aiplatform.eu.rep")]
    {
        options(&project, json!({ "project": "x", "location": location }));
        let path = format!(
            "v1/projects/x/locations/{location}/publishers/anthropic/models/c@1:streamRawPredict"
        );
        assert_eq!(reached(&project), format!("https://{host}.googleapis.com/{path} vertex"));
        assert_eq!(project.rules("--catalog catalog.json"), [""; 0]);
    }
    options(&project, json!({ "location": "other.example/" }));
    project.zuno("check --catalog catalog.json").exits(1).says(&["invalid-value"]);
}
