//! Mistakes that would leave an agent more than it seems to have, or send a key elsewhere.

use crate::support::*;

const AGENT: &str = ".zuno/agent/x.md";

fn with_agent(front_matter: &str) -> Project {
    let project = Project::offline(json!({}));
    project.write(AGENT, format!("---\ndescription: d\n{front_matter}\n---\nWork.\n"));
    project
}

#[test]
fn what_reads_as_a_restriction_and_is_none_is_one_error() {
    for (front_matter, rule) in [
        ("permission:\n  rules:\n    “*”: deny", "look-alike"),
        ("permission:\n  rules:\n    shell:\n      \"rm –rf *\": deny", "look-alike"),
        ("permission:\n  rules:\n    еdit: deny", "look-alike"),
        ("shell: deny", "misplaced-key"),
        ("rules:\n  edit: deny", "misplaced-key"),
        ("permission:\n  rules:\n    shell:\n      edit: deny", "misplaced-key"),
        ("permissions:\n  rules:\n    edit: deny", "near-miss-key"),
        ("tool: [read]", "near-miss-key"),
        ("disallowedTools: Write, Edit", "near-miss-key"),
        ("permissionMode: plan", "near-miss-key"),
        ("readonly: true", "near-miss-key"),
        ("permission:\n  rules:\n    read:\n      ~/notes/*: deny", "unmatchable-pattern"),
        ("permission:\n  rules:\n    webfetch:\n      evil.example: deny", "unmatchable-pattern"),
        ("permission:\n  rules:\n    shell:\n      curl * | sh: deny", "unmatchable-pattern"),
        ("permission:\n  rules:\n    shell:\n      rm  -r *: deny", "unmatchable-pattern"),
        ("permission:\n  rules: { edit: deny }\npermission:\n  mode: standard", "duplicate-key"),
        ("permission:\n  permission:\n    rules: { edit: deny }", "misplaced-key"),
        ("options:\n  permission: { edit: deny }", "near-miss-key"),
        ("---\ntools: [read]", "misplaced-key"),
        ("bash: false", "unknown-option"),
        ("writing: deny", "unknown-option"),
        ("permission:\n  rules:\n    terminal: deny", "unknown-tool"),
        ("permission:\n  rules:\n    task:\n      fixr: deny", "unmatchable-pattern"),
        ("permission:\n  rules:\n    shell:\n      \"git push:*\": deny", "unmatchable-pattern"),
        ("permission:\n  rules:\n    edit: deny\n    \"*\": allow", "overridden-rule"),
    ] {
        assert_eq!(
            with_agent(front_matter).rules("--trust-project"),
            [format!("error {rule}")],
            "{front_matter}"
        );
    }
}

#[test]
fn a_flood_of_warnings_hides_no_error() {
    let notes = String::from_iter((0..600).map(|number| format!("note{number}: 1\n")));
    assert!(
        with_agent(&format!("{notes}shell: deny"))
            .rules("")
            .contains(&"error misplaced-key".to_owned())
    );
}

#[test]
fn fix_moves_a_key_to_the_one_place_that_takes_it() {
    let project = with_agent("shell: deny # never");
    project.zuno("check --fix").exits(0);
    assert!(!project.plan("")["agents"]["x"]["tools"].to_string().contains("shell"));

    let project = Project::empty();
    project.write(
        "zuno.jsonc",
        r#"{
  "model": "gateway/big",
  "provider": {
    "gateway": {
      "transport": "openai",
      "models": {
        "big": {
          "limit": { "context": 9000 },
          "output": 4000
        },
        // Ours.
        "options": { "baseURL": "https://llm.example/v1" }
      }
    }
  }
}"#,
    );
    assert_eq!(project.rules(""), ["error misplaced-key"; 2]);
    project.zuno("check --fix").exits(0);
    assert_eq!(project.plan("")["models"]["gateway/big"]["base_url"], "https://llm.example/v1");
    assert_has(
        &project.read("zuno.jsonc"),
        &[r#"{ "context": 9000, "output": 4000 }"#, "// Ours."],
    );
}

#[test]
fn an_address_that_would_not_be_used_is_an_error_and_no_fix_hides_it() {
    let address = json!({ "baseURL": "https://llm.example/v1" });
    let gateway = |entry: Value| json!({ "gateway": merged(json!({ "transport": "openai", "models": { "m": {} } }), entry) });
    for (providers, is_fixed) in [
        (gateway(json!({ "options": { "options": address } })), true),
        (gateway(json!({ "options": { "extraBody": address } })), true),
        (gateway(json!({ "models": { "m": { "options": address } } })), true),
        (gateway(json!({ "models": { "m": address } })), false),
        (gateway(json!({ "options": { "apiBase": "https://llm.example/v1" } })), false),
        (merged(gateway(json!({})), json!({ "gatewya": { "options": address } })), false),
    ] {
        let project = Project::empty();
        project
            .write("zuno.json", json!({ "model": "gateway/m", "provider": providers }).to_string());
        project.zuno("check").exits(1);
        project.zuno("check --fix").exits(i32::from(!is_fixed));
        if is_fixed {
            assert_eq!(
                project.plan("")["models"]["gateway/m"]["base_url"],
                address["baseURL"],
                "{providers}"
            );
        }
    }
}

#[test]
fn what_only_resembles_a_mistake_is_quiet() {
    let branch =
        json!({ "properties": { "kind": { "enum": ["a", "b"] } }, "required": ["kind", "size"] });
    let schema = json!({ "type": "object", "properties": { "size": { "type": "integer" } }, "oneOf": [branch] });
    for config in [
        json!({ "permission": { "rules": { "edit": { "docs/с/*": "deny" } } } }),
        json!({ "permission": { "rules": { "shell": { "find * -exec * ;": "deny", "grep *a|b*": "deny" } } } }),
        json!({ "permission": { "rules": { "webfetch": { "*.example.com/*": "deny", "http*://x/*": "deny" } } } }),
        served_as(json!({}), json!({ "variants": { "limit": { "reasoningEffort": "low" } } })),
        answering(&schema),
        answering(&json!({ "type": "object", "properties": { "description": true } })),
        json!({ "permission": { "rules": { "edit": { "./src/*": "deny", "reports/2023–2024/*": "deny" } } } }),
        json!({ "agents": { "edit": { "description": "d" } }, "permission": { "rules": { "task": { "edit": "deny" } } } }),
        json!({ "agents": { "deep": { "options": { "name": "n", "color": "red", "steps": 4, "description": "d" } } } }),
        json!({ "presets": { "x": { "categories": { "reasoning": "p/big", "model": "p/big" } } } }),
    ] {
        assert_eq!(Project::offline(config.clone()).rules(""), [""; 0], "{config}");
    }
}

#[test]
fn another_programs_keys_are_named_and_not_sent() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    let front_matter = "color: blue\nmemory: project\nhooks:\n  Stop: [lint]\nowner: me\nseed: 7";
    project.write(AGENT, format!("---\ndescription: d\n{front_matter}\n---\nWork.\n"));
    project.run("--agent x").exits(0).says(&["`memory`", "`hooks`", "`owner`"]);
    let request = provider.last();
    assert!(!request.has("hooks") && !request.has("\"memory\"") && request.has("\"seed\":7"));
}

#[test]
fn a_key_without_effect_does_not_block_a_run() {
    let provider = Provider::echoing();
    let config =
        json!({ "theme": "dark", "autoupdate": true, "agents": { "deep": { "color": 7 } } });
    Project::on(&provider, config).run("").exits(0).says(&["`theme`"]);
}

#[test]
fn a_negation_without_quotes_is_not_dropped() {
    let workflow =
        |node: &str| format!("inputs:\n  dry: {{ type: boolean }}\nnodes:\n  - {node}\n");
    for condition in ["!inputs.dry", "! inputs.dry", "!inputs.dry && inputs.dry", "!!inputs.dry"] {
        let project = Project::offline_workflow(&workflow(&format!(
            "id: a\n    when: {condition}\n    agent: oracle"
        )));
        assert_eq!(project.rules(""), ["error syntax-error"], "{condition}");
        project.zuno("check --fix").exits(0);
        assert_eq!(project.plan("")["workflows"]["w"]["nodes"][0]["when"], condition);
    }
    let project =
        Project::offline_workflow(&workflow("{ id: a, when: !inputs.dry , agent: oracle }"));
    project.zuno("check --fix").exits(1).says(&["needs quotes"]);
    let project = Project::offline_workflow(&workflow(
        "id: a\n    agent: oracle\n    when: # Really.\n      !inputs.dry",
    ));
    project.zuno("check --fix").exits(1).says(&["needs quotes"]);
}

#[test]
fn a_readme_among_the_agents_is_no_agent() {
    let project = Project::offline(json!({}));
    project
        .write(".zuno/agent/README.md", "# Ours\n")
        .write(".zuno/agents/db/Readme.md", "# More\n");
    let agents = project.zuno("agent list").exits(0).stdout;
    assert!(!agents.to_lowercase().contains("readme"), "{agents}");
}

#[test]
fn misspelt_words_in_schemas_efforts_and_categories_are_found() {
    let output = |rest: &str| {
        let schema = format!("type: object, properties: {{ ok: {{ type: boolean }} }}, {rest}");
        Project::offline_workflow(&format!(
            "nodes:\n  - {{ id: a, agent: oracle, output: {{ {schema} }} }}"
        ))
    };
    output("requierd: [ok]").zuno("check").exits(1).says(&["did you mean `required`?"]);
    output("required: [okk]").zuno("check").exits(1).says(&["did you mean `ok`?"]);
    output("items: { type: string }").zuno("check --deny-warnings").exits(1).says(&["`items`"]);
    assert_eq!(output("required: [ok], x-note: mine").rules(""), [""; 0]);

    let presets = json!({ "presets": { "x": { "categories": { "councl": "p/small" } } } });
    assert_eq!(Project::offline(presets).rules(""), ["warning missing-category"]);
}

#[test]
fn a_typo_in_a_definition_is_one_finding_at_the_definition() {
    let nodes = "nodes:
  - { id: reveiw, agent: oracle }
  - { id: a, agent: oracle, dependsOn: [review] }
  - { id: b, agent: oracle, with: { text: nodes.review.output } }
";
    let project = Project::offline_workflow(nodes);
    let found = project.findings("");
    assert_eq!(json!([found.len(), found[0]["line"]]), json!([1, 2]), "{found:#?}");
    project.zuno("check --fix").exits(0);
    assert_eq!(project.read(".zuno/workflow/w.yaml"), nodes.replace("reveiw", "review"));

    // With one use, either may be wrong, and both are shown.
    let project = Project::offline_workflow(nodes.rsplit_once("  - ").unwrap().0);
    let found = project.findings("");
    assert_eq!(json!([found[0]["line"], found[0]["related"][0]["line"]]), json!([3, 2]));

    let routes = json!({ "model": "p/tiny", "small_model": "p/tiny" });
    let project = Project::offline(merged(
        routes,
        json!({ "provider": { "p": { "models": { "tniy": {} } } } }),
    ));
    let before = project.read("zuno.json");
    project.zuno("check --fix").exits(1).says(&["model `tniy` is called `tiny` in 2 other places"]);
    assert_eq!(project.read("zuno.json"), before);
}
