//! Every rule against its fixtures, and what `check` offers to CI.

use std::fs;

use crate::support::*;

/// A fixture is a project, laid over `testdata/rules/base.json`; `flags` holds extra flags.
fn check_fixture(rule: &str, kind: &str, format: &str) -> Ran {
    let fixtures = repository().join("testdata/rules");
    let project = Project::copy_of(&fixtures.join(rule).join(kind));
    if !project.path("standalone").exists() {
        project
            .write("../home/.config/zuno/zuno.json", fs::read(fixtures.join("base.json")).unwrap());
    }
    project.zuno(&format!("check --format {format} {}", project.read("flags")))
}

#[test]
fn each_rule_has_a_failing_fixture_and_a_near_miss() {
    let mut page = String::from(
        "# Rules\n\nEvery rule of `zuno check`, with its usual severity and what it prints. \
         `zuno explain RULE` shows the same text.\nThis page is generated from the rules and their fixtures.\n",
    );
    for rule in zuno_compiler::rules::all() {
        let id = rule.id;
        let file = |folder| format!("compiler/src/{folder}/{}.rs", id.replace('-', "_"));
        let exists = ["raised", "rules"].map(|folder| repository().join(file(folder)).exists());
        assert!(exists[0] != exists[1], "{id} must have exactly one file");
        page += &format!(
            "\n## {id}\n\n**{}:** {}\n\n{}\n",
            rule.severity.name(),
            rule.summary,
            rule.explanation
        );
        if id == "too-many-findings" {
            continue;
        }
        let found = check_fixture(id, "fail", "json").json();
        let found = found["diagnostics"].as_array().unwrap();
        assert!(
            !found.is_empty() && found.iter().all(|finding| finding["rule"] == id),
            "{id} is not alone: {found:#?}"
        );
        let report = check_fixture(id, "fail", "human").stdout;
        expect_file![repository().join(format!("testdata/rules/{id}/expected.txt"))]
            .assert_eq(&report);
        page += &format!("\n```text\n{}\n```\n", report.split("\n\n").next().unwrap());
        assert_eq!(check_fixture(id, "pass", "short").exits(0).stdout, "", "the near miss of {id}");
    }
    expect_file![repository().join("docs/rules.md")].assert_eq(&page);
}

#[test]
fn findings_are_capped() {
    let with_faults = |count| {
        Project::offline((0..count).map(|n| (format!("zzz{n}"), json!(1))).collect()).rules("")
    };
    assert_eq!(with_faults(500), vec!["error unknown-key"; 500]);
    assert_eq!(with_faults(5000)[499..], ["error unknown-key", "note too-many-findings"]);
}

#[test]
fn independent_faults_come_in_one_run_on_their_own_lines() {
    let project = Project::offline(json!({}));
    project.write(
        "zuno.jsonc",
        r#"{ "workflows": { "w": {
            "maxParalel": 2,
            "nodes": [
                { "id": "a", "agent": "explorerr" },
                { "id": "b", "agent": "oracle", "dependsOn": ["c"] },
                { "id": "c", "agent": "oracle", "dependsOn": ["b"] }
        ] } } }"#,
    );
    let found: Value = project
        .findings("")
        .iter()
        .map(|found| json!([found["rule"], found["file"], found["line"]]))
        .collect();
    assert_eq!(
        found,
        json!([
            ["unknown-key", "zuno.jsonc", 2],
            ["unknown-agent", "zuno.jsonc", 4],
            ["dependency-cycle", "zuno.jsonc", 5]
        ])
    );
    project.zuno("check").exits(1).says(&["`maxParallel`?", "`explorer`?", "b -> c -> b"]);
    assert_eq!(project.zuno("plan -o plan.json").exits(1).stdout, "");
    assert!(!project.path("plan.json").exists());
}

#[test]
fn a_fault_does_not_echo() {
    let config = merged(
        workflow(&[("a", &[]), ("b", &["a"])]),
        json!({ "preset": "x", "presets": { "x": {} }, "agents": { "mine": { "model": "p/big", "reasoning": "low" } } }),
    );
    let project = Project::offline(config);
    let sound = project
        .read("zuno.json")
        .replace("\"explorer\"", "\"mine\"")
        .replace("\"maxAgents\": 64", "\"maxParallel\": 1");
    for (right, wrong) in [
        ("\"model\": \"p/big\",\n  \"provider\"", "\"modle\": \"p/big\",\n  \"provider\""),
        ("\"model\": \"p/big\",\n  \"provider\"", "\"model\": 7,\n  \"provider\""),
        ("\"provider\"", "\"providers\""),
        ("\"models\"", "\"modles\""),
        ("\"agents\"", "\"agent\""),
        ("\"presets\"", "\"presetz\""),
        ("\"id\": \"a\"", "\"id\": 1"),
        ("\"id\": \"a\"", "\"ID\": \"a\""),
        ("\"reasoning\": true", "\"reasoning\": \"yes\""),
        ("\"https://llm.example/v1\"", "7"),
        ("\"mine\": {", "\"mine\": {{"),
    ] {
        assert!(sound.contains(right), "{right}");
        let found = project.write("zuno.json", sound.replace(right, wrong)).rules("");
        assert_eq!(found.len(), 1, "{wrong}: {found:?}");
    }
}

#[test]
fn every_legacy_spelling_names_its_replacement() {
    for (config, replacement) in [
        (json!({ "agent": {} }), "`agents`"),
        (json!({ "mode": {} }), "`agents`"),
        (json!({ "reference": {} }), "`references`"),
        (json!({ "theme": "x" }), "tui.json"),
        (json!({ "autoupdate": true }), "no replacement"),
        (json!({ "server": { "cors": [] } }), "no replacement"),
        (json!({ "agents": { "a": { "maxSteps": 3 } } }), "`steps`"),
        (json!({ "agents": { "a": { "tools": { "read": true } } } }), "list the tools"),
        (json!({ "permission": "allow" }), "\"rules\""),
        (json!({ "agents": { "a": { "permission": { "edit": "deny" } } } }), "\"rules\""),
        (json!({ "permission": { "rules": { "write": "deny" } } }), "`edit`"),
        (json!({ "permission": { "rules": { "read_mcp_resource": "deny" } } }), "`read`"),
        (json!({ "provider": { "p": { "npm": "x" } } }), "`transport`"),
        (json!({ "presets": { "x": { "deep": "p/big" } } }), "`agents` or `categories`"),
        (
            json!({ "presets": { "x": { "agents": { "deep": { "model": "p/big", "variant": "v" } } } } }),
            "`reasoning`",
        ),
        (json!({ "tools": { "memory_propose": true } }), "`memory_update`"),
    ] {
        let found = Project::offline(config.clone()).findings("");
        assert_eq!(json!([found.len(), found[0]["rule"]]), json!([1, "legacy-key"]), "{config}");
        assert_has(found[0]["help"].as_str().unwrap(), &[replacement]);
    }
}

#[test]
fn a_key_of_another_program_or_in_the_wrong_place_is_named() {
    let agent = |entry: Value| json!({ "agents": { "oracle": entry } });
    let provider = |entry: Value| json!({ "provider": { "p": entry } });
    for (config, advice) in [
        (agent(json!({ "disallowedTools": ["shell"] })), "`permission.rules`"),
        (agent(json!({ "rules": { "shell": "deny" } })), "under `permission`"),
        (agent(json!({ "max_turns": 3 })), "`steps`"),
        (json!({ "agents": { "orcale": { "model": "p/big" } } }), "did you mean `oracle`?"),
        (json!({ "mcpServers": {} }), "`mcp`"),
        (json!({ "mcp": { "m": { "type": "local", "command": ["m"], "args": [] } } }), "`command`"),
        (provider(json!({ "baseURL": "x" })), "under `options`"),
        (provider(json!({ "models": { "big": { "context_window": 9 } } })), "`limit.context`"),
        (provider(json!({ "blacklist": ["smal"] })), "did you mean `small`?"),
        (provider(json!({ "env": ["$KEY"] })), "bare name"),
        (provider(json!({ "options": { "apiKey": "${KEY}" } })), "`{env:NAME}`"),
        (provider(json!({ "options": { "apiKey": "{env: KEY}" } })), "no spaces"),
    ] {
        let found = Project::offline(config.clone()).findings("--trust-project");
        assert_eq!(found.len(), 1, "{config}: {found:#?}");
        assert_has(found[0]["help"].as_str().unwrap(), &[advice]);
    }
}

#[test]
fn front_matter_that_is_out_of_place_or_faulty_is_an_error_on_its_line() {
    for (text, line) in [
        ("# Reviewer\n---\ntools: [read]\n---\nReview.", 3),
        ("tools: [read]\n---\nReview.", 1),
        ("+++\ntools = ['read']\n+++\nReview.", 2),
        ("---\rtools: [read]\r---\rReview.", 1),
        ("---\ndescription: é\nmode: subagent\nprompt: a: b\n---\n", 4),
    ] {
        let found = Project::offline(json!({})).write(".zuno/agent/x.md", text).findings("");
        let found: Value =
            found.iter().map(|found| json!([found["rule"], found["line"]])).collect();
        assert_eq!(found, json!([["syntax-error", line]]), "{text}");
    }
    for prose in ["Review\n------\nmodel: see db/", "Write:\n```\n---\nname: x\n---\n```"] {
        assert_eq!(Project::offline(json!({})).write(".zuno/agent/x.md", prose).rules(""), [""; 0]);
    }
}

#[test]
fn fix_leaves_what_would_change_the_meaning() {
    for config in [
        json!({ "permission": { "rules": { "shell": "deny", "bash": "allow" } } }),
        json!({ "mode": "build" }),
        json!({ "permission": { "shell": "allow", "rules": { "*": "deny" } } }),
        workflow(&[("step1", &[]), ("last", &["step2"])]),
    ] {
        let project = Project::offline(config);
        let before = project.read("zuno.json");
        project.zuno("check --fix").exits(1);
        assert_eq!(project.read("zuno.json"), before);
    }
}

#[test]
fn misspelt_permission_keys_stop_a_run() {
    let project =
        Project::offline(json!({ "permission": { "rules": { "shel": "deny", "Edit": "deny" } } }));
    project.zuno("run go").exits(3).says(&["did you mean `shell`?", "did you mean `edit`?"]);
}

#[test]
fn a_warning_can_be_denied_or_allowed_but_an_error_cannot_be_allowed() {
    let project = Project::offline(json!({}));
    let preset = |comment| {
        format!(
            "{{ \"presets\": {{ \"x\": {{ \"agents\": {{\n{comment}\n\"ghost\": \"p/big\"\n}} }} }} }}"
        )
    };
    project.write("zuno.jsonc", preset("")).zuno("check").exits(0);
    project.zuno("check --deny-warnings").exits(1);
    project.zuno("check --deny-warnings --allow preset-unknown-agent").exits(0);
    project.zuno("check --allow preset-unknown-agnet").exits(2).says(&["did you mean"]);
    project
        .write("zuno.jsonc", preset("// zuno: allow(dead-grant)"))
        .zuno("check --deny-warnings")
        .exits(1);
    project
        .write("zuno.jsonc", preset("// zuno: allow(dead-grant, preset-unknown-agent) soon"))
        .zuno("check --deny-warnings")
        .exits(0);
    project
        .write("zuno.jsonc", "{ \"x\": 1 } // zuno: allow(unknown-key)")
        .zuno("check --allow unknown-key")
        .exits(1);
    project.zuno("explain dead-grant").exits(0).says(&["A child holds only"]);
}

#[test]
fn fix_repairs_what_is_certain_and_keeps_the_rest_of_the_file() {
    let saved = |key, agent| {
        format!(
            "\u{feff}{{\r\n\t// 注释\r\n\t\"small_model\": \"p/smal\",\r\n\t\"{key}\": {{ \"w\": {{ \"nodes\": [{{ \"id\": \"é\", \"agent\": \"{agent}\" }},] }} }},\r\n}}"
        )
    };
    let project = Project::offline(json!({}));
    project
        .write("zuno.jsonc", saved("workflws", "orcale"))
        .write(".zuno/agent/x.md", "---\nmaxSteps: 3 # few\nmode: subagnet\n---\nbody");
    project.zuno("check --fix").exits(0).says(&["did you mean `p/small`?"]);
    assert_eq!(project.read("zuno.jsonc"), saved("workflows", "oracle"));
    assert_eq!(project.read(".zuno/agent/x.md"), "---\nsteps: 3 # few\nmode: subagent\n---\nbody");
}

#[test]
fn user_text_stays_text_in_every_format() {
    let project = Project::offline(json!({}));
    project
        .write(".git/HEAD", "")
        .write("sub/a,b: c.json", "{\"x\\n::error::\\u001b[31m%0A{0}[l](u)\": 1} // \u{1b}[2J");
    let check = |format| {
        Ran::of(
            project
                .command("check -C sub --config")
                .args(["a,b: c.json", "--format", format])
                .spawn()
                .unwrap(),
        )
        .exits(1)
        .never_says("\u{1b}")
    };
    assert!(check("human").stdout.lines().all(|line| !line.trim_start().starts_with("::")));
    assert_eq!(check("short").stdout.lines().count(), 1);
    let github = check("github").stdout;
    assert!(github.starts_with("::error file=sub/a%2Cb%3A c.json,line=1,col=2,title=unknown-key::unknown key `x%0A::error::"), "{github}");
    assert!(github.contains("%250A") && github.lines().count() == 1);
    let sarif = check("sarif").json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "sub/a,b%3A%20c.json"
    );
    assert_has(result["message"]["text"].as_str().unwrap(), &["{{0}}\\[l\\](u)"]);
    assert_eq!(
        (&sarif["version"], &sarif["runs"][0]["tool"]["driver"]["rules"][0]["id"]),
        (&json!("2.1.0"), &result["ruleId"])
    );
}

#[test]
fn a_very_long_line_is_cropped() {
    let project = Project::offline(json!({}));
    project.write(
        "zuno.jsonc",
        format!(
            "{{\"agents\": {{\"a\": {{\"prompt\": \"{}\"}}}}, \"modle\": 1}}",
            "é".repeat(100_000)
        ),
    );
    assert!(
        project.zuno("check").exits(1).says(&["\"modle\"", "zuno.jsonc:1:100035"]).stdout.len()
            < 1000
    );
}
