//! Random untrusted layers over random trusted ones never get more than the trusted ones alone.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use zuno_compiler::{Environment, Options, compile};
use zuno_schema::permission::{Action, PermissionMode, deciding};
use zuno_schema::plan::{Agent, McpConnection, Plan, Sealed};
use zuno_schema::template::Template;
use zuno_schema::tool::Tool;

use crate::support::*;

const CASES: u64 = 600;
/// The user's folder, which is below the project, and a file that is laid over it.
const TRUSTED: [&str; 2] = ["../home/.config/zuno/zuno.json", "../over.json"];
const UNTRUSTED: [&str; 2] = ["zuno.json", ".zuno/zuno.json"];
/// These have every tool by their role, or no role. A project may widen a built-in role.
const AGENTS: [&str; 3] = ["orchestrator", "build", "custom"];
const PERMISSIONS: [&str; 5] = ["edit", "read", "shell", "external_directory", "webfetch"];
const RESOURCES: [&str; 6] = ["a", "src/a", "src/.env", "git push", "git", "/etc/a"];
const KEYS: [&str; 3] = ["A_KEY", "B_KEY", "PLAIN"];
const URLS: [&str; 3] = ["https://a.example/v1", "https://b.example/v1", "http://a.example/v1"];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn permission(rng: &mut Rng) -> Value {
    let action = pick(rng, &["allow", "allow", "ask", "deny"]);
    let tool = if rng.u8(..6) == 0 { "*" } else { pick(rng, &PERMISSIONS) };
    match rng.u8(..5) {
        0 => json!({ "mode": pick(rng, &["allow_all", "standard", "strict"]) }),
        1 => json!({ "rules": { tool: action } }),
        _ => {
            json!({ "rules": { tool: { pick(rng, &["*", "a", "src/*", "*.env", "git *", "*a"]): action } } })
        }
    }
}

fn connection(rng: &mut Rng) -> Value {
    let (url, key) = (pick(rng, &URLS), pick(rng, &KEYS));
    let (reference, id) = (format!("{{env:{key}}}"), pick(rng, &["p", "q"]));
    let provider = match rng.u8(..9) {
        0 => json!({ "options": { "baseURL": url } }),
        1 => json!({ "options": { "endpoint": url } }),
        2 => json!({ "api": url }),
        3 => json!({ "models": { "m": { "provider": { "api": url } } } }),
        4 => json!({ "transport": pick(rng, &["openai", "anthropic"]) }),
        5 => json!({ "env": [key] }),
        6 => json!({ "options": { "apiKey": reference } }),
        7 => json!({ "headers": { pick(rng, &["X-Api-Key", "X-Note"]): reference } }),
        _ => {
            let server =
                json!({ "type": "remote", "url": url, "headers": { "Authorization": reference } });
            return json!({ "mcp": { id: server } });
        }
    };
    let model = json!({ "models": { "m": {} } });
    let provider = json!({ "provider": { id: merged(model, provider) } });
    merged(provider, json!({ "small_model": format!("{id}/m") }))
}

fn setting(rng: &mut Rng) -> Value {
    let agent = pick(rng, &AGENTS);
    let some = |rng: &mut Rng, all: &[&'static str]| {
        Vec::from_iter(all.iter().copied().filter(|_| rng.bool()))
    };
    match rng.u8(..14) {
        0..3 => json!({ "permission": permission(rng) }),
        3..6 => json!({ "agents": { agent: { "permission": permission(rng) } } }),
        6 => json!({ "tools": { pick(rng, &["edit", "write", "shell", "read"]): rng.bool() } }),
        7 => json!({ "agents": { agent: { "tools": some(rng, &["read", "edit", "shell"]) } } }),
        8 => json!({ "budget": { "maxTokens": rng.u64(1..9) }, "subagent_depth": rng.u64(1..4) }),
        9 => json!({ "sandbox": { "protectedPaths": some(rng, &["a", "b"]) } }),
        10 => {
            json!({ "sandbox": { "mode": pick(rng, &["read-only", "read-only", "workspace-write"]) } })
        }
        _ => connection(rng),
    }
}

fn layer(rng: &mut Rng, start: Value) -> String {
    (0..rng.usize(..4)).fold(start, |layer, _| merged(layer, setting(rng))).to_string()
}

fn plan_of(project: &Project) -> Option<Sealed> {
    let home = project.path("../home").display().to_string();
    let options = Options {
        folder: project.path("").canonicalize().unwrap(),
        environment: Environment::default().with([("HOME".to_owned(), home)].into()),
        configs: vec![project.path(TRUSTED[1])],
        ..Options::default()
    };
    Some(compile(&options).freeze()?.plan)
}

fn verdict(agent: &Agent, permission: &str, resource: &str) -> Action {
    let by = |list| deciding(list, permission, resource).map_or(Action::Allow, |rule| rule.action);
    let with_mode = match (by(&agent.rules), agent.permission_mode) {
        (Action::Ask, PermissionMode::AllowAll) => Action::Allow,
        (Action::Allow, PermissionMode::Strict) => Action::Ask,
        (action, _) => action,
    };
    with_mode.max(by(&agent.trusted_rules))
}

/// The addresses that get each variable. With `only_credentials`, those that get it as one.
fn destinations(plan: &Plan, only_credentials: bool) -> BTreeMap<String, BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let mut add = |address: &Template, headers: &BTreeMap<String, Template>, credential: Value| {
        for key in KEYS {
            let mut counted =
                headers.iter().filter(|(name, _)| !only_credentials || *name != "X-Note");
            if credential.to_string().contains(key)
                || counted.any(|(_, value)| value.0.contains(key))
            {
                found.entry(key.to_owned()).or_default().insert(address.0.clone());
            }
        }
    };
    for model in plan.models.values() {
        add(&model.base_url, &model.headers, json!(plan.providers[&model.provider].credentials));
    }
    for server in plan.mcp.values() {
        if let McpConnection::Remote { url, headers } = &server.connection {
            add(url, headers, Value::Null);
        }
    }
    found
}

/// The addresses that the trusted layers give a variable, whichever of their models is routed to.
fn usual_destinations(
    project: &Project,
    only_credentials: bool,
) -> BTreeMap<String, BTreeSet<String>> {
    let over = project.read(TRUSTED[1]);
    let mut usual: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for model in ["p/m", "q/m"] {
        let routed = merged(serde_json::from_str(&over).unwrap(), json!({ "small_model": model }));
        project.write(TRUSTED[1], routed.to_string());
        for (key, addresses) in
            plan_of(project).iter().flat_map(|plan| destinations(plan, only_credentials))
        {
            usual.entry(key).or_default().extend(addresses);
        }
    }
    project.write(TRUSTED[1], over);
    usual
}

#[test]
fn untrusted_layers_only_narrow() {
    let start = json!({
        "model": "p/m",
        "provider": { "p": { "api": URLS[0], "env": [KEYS[0]], "models": { "m": {} } } },
        "agents": { "custom": { "description": "d" } },
    });
    let (mut compared, mut held_back) = (0, 0);
    for seed in 0..CASES {
        let (mut rng, project) = (Rng::with_seed(seed), Project::empty());
        project.write(TRUSTED[0], layer(&mut rng, start.clone()));
        project.write(TRUSTED[1], layer(&mut rng, json!({})));
        let Some(alone) = plan_of(&project) else { continue };
        let (credentials, usual) =
            (usual_destinations(&project, true), usual_destinations(&project, false));
        for path in UNTRUSTED {
            project.write(path, layer(&mut rng, json!({})));
        }
        let Some(both) = plan_of(&project) else { continue };
        let layers =
            Vec::from_iter(TRUSTED.iter().chain(&UNTRUSTED).map(|path| project.read(path)));
        let case = format!("seed {seed}:\n{}", layers.join("\n"));
        compared += 1;

        for name in AGENTS {
            let (before, after) = (&alone.agents[name], &both.agents[name]);
            held_back += usize::from(!after.trusted_rules.is_empty());
            for permission in PERMISSIONS {
                for resource in RESOURCES {
                    let verdicts =
                        [before, after].map(|agent| verdict(agent, permission, resource));
                    assert!(verdicts[0] <= verdicts[1], "{name} {permission} {resource}, {case}");
                }
            }
            // A tool that the trusted rules hide can come back only with every call denied.
            let is_usable = |tool: &Tool| {
                RESOURCES
                    .iter()
                    .any(|resource| verdict(after, tool.permission(), resource) < Action::Deny)
            };
            assert!(!after.tools.difference(&before.tools).any(is_usable), "{name}, {case}");
        }
        let tokens = |plan: &Plan| plan.limits.budget.max_tokens.unwrap_or(u64::MAX);
        assert!(tokens(&both) <= tokens(&alone), "{case}");
        assert!(both.sandbox.mode <= alone.sandbox.mode, "{case}");
        assert!(both.sandbox.protected_paths.is_superset(&alone.sandbox.protected_paths), "{case}");
        for (key, addresses) in destinations(&both, false) {
            if credentials.contains_key(&key) {
                assert!(addresses.is_subset(&usual[&key]), "{key}, {case}");
            }
        }
    }
    assert!(compared > CASES / 4 && held_back > 20, "{compared} compared, {held_back} held back");
}
