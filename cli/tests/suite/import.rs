//! `zuno import`, on projects in the shapes that Claude Code and opencode have.

use std::os::unix::fs::symlink;

use crate::support::*;

fn fixture(name: &str) -> Project {
    Project::copy_of(&repository().join("testdata/import").join(name).join("project"))
}

#[test]
fn each_fixture_becomes_sound_config_and_keeps_its_files() {
    for (name, program) in
        [("claude", "claude"), ("opencode", "opencode"), ("opencode-2", "opencode")]
    {
        let project = fixture(name);
        let before = project.files();
        project.zuno("check").says(&[&format!("`zuno import {program}`")]);
        let dry = project.zuno(&format!("import {program} --dry-run")).exits(0).stdout;
        assert_eq!(project.files(), before);

        let mut report = project.zuno(&format!("import {program}")).exits(0).stdout;
        assert_eq!(report, dry.replace("Would write", "Wrote"));
        let after = project.files();
        assert!(before.iter().all(|(path, original)| after[path] == *original));
        for path in report.clone().lines().filter_map(|line| line.strip_prefix("Wrote ")) {
            report += &format!("\n==> {path}\n{}", project.read(path));
        }
        expect_file![repository().join(format!("testdata/import/{name}/expected.txt"))]
            .assert_eq(&report);
        project.zuno("check --trust-project --deny-warnings").exits(0).never_says("zuno import");

        project.zuno(&format!("import {program}")).exits(0).says(&["nothing new"]);
        assert_eq!(project.files(), after);
    }
}

#[test]
fn an_imported_agent_runs_with_its_prompt_and_is_held_to_its_limits() {
    let provider = Provider::playing([
        Answer::calls([("shell", json!({ "command": "touch made" })), read("secrets/key")]),
        Answer::text("done"),
    ]);
    let project = Project::on(&provider, json!({}));
    project
        .write("secrets/key", "canary")
        .write("CLAUDE.md", "Be brief.")
        .write(".claude/settings.json", r#"{ "permissions": { "deny": ["Read(secrets)"] } }"#)
        .write(".claude/agents/r.md", "\u{feff}---\r\nname: r\r\ndescription: a: b\r\ntools: Read, Bash(ls:*)\r\n---\r\nReview.\r\n");
    project.zuno("import claude").exits(0);
    project.run("--agent r --yes").exits(0);
    let request = provider.last();
    assert_eq!(request.tools(), ["read", "shell"]);
    assert_has(&request.system(), &["Review.", "Be brief."]);
    assert_each_has(&request.results(), &["denied"; 2]);
    assert!(!project.path("made").exists() && !request.has("canary"));
}

#[test]
fn our_config_is_neither_overwritten_nor_overridden() {
    let ours = json!({
        "permission": { "rules": { "shell": "deny" } },
        "agents": { "review": { "description": "Ours." } },
        "provider": { "gateway": { "options": { "baseURL": "https://ours.example/v1" }, "models": { "large": {} } } },
    });
    let project = fixture("opencode");
    project.configure("https://llm.example/v1", ours);
    project.write(".zuno/zuno.jsonc", "// Ours.\n").write(".zuno/skill/test/notes.txt", "Ours.");
    let before = project.files();
    let told = [
        "`model`",
        "`provider.gateway`",
        "an agent `review`",
        "`.zuno/skill/test` is taken",
        "imported now",
    ];
    project.zuno("import opencode").exits(0).says(&told);
    let after = project.files();
    assert!(before.iter().all(|(path, original)| after[path] == *original));

    let plan = project.plan("");
    let has = |agent: &str, tool: &str| {
        plan["agents"][agent]["tools"].as_array().unwrap().contains(&json!(tool))
    };
    assert_eq!(plan["agents"]["review"]["description"], "Ours.");
    assert_eq!(Vec::from_iter(plan["models"].as_object().unwrap().keys()), ["p/big"]);
    assert!(
        !has("lead", "shell")
            && !has("lead", "webfetch")
            && !has("build", "shell")
            && has("build", "webfetch")
    );
}

#[test]
fn our_asks_stay_and_a_new_server_comes_with_its_rules() {
    let project = Project::offline(json!({ "permission": { "rules": { "shell": "ask" } } }));
    let config = json!({
        "mcp": { "db": { "type": "remote", "url": "https://mcp.example" } },
        "permission": { "db_*": "deny", "bash": "allow" },
        "agent": { "a": { "description": "Works." } },
    });
    project.write("opencode.json", config.to_string());
    project.write(
        "../home/.config/opencode/opencode.json",
        r#"{ "agent": { "build": { "tools": { "edit": false } } } }"#,
    );
    project.zuno("import opencode").exits(0);
    assert_has(&project.read(".zuno/agent/a.md"), &["shell: ask"]);
    assert_has(&project.read(".zuno/agent/build.md"), &["edit: deny"]);
    assert_eq!(project.plan("")["agents"]["orchestrator"]["mcp"]["servers"].get(0), None);
}

#[test]
fn no_rule_is_lost_or_reaches_further_and_no_credential_or_gateway_slips() {
    let project = Project::empty();
    let settings = json!({
        "model": "opus",
        "env": { "ANTHROPIC_BASE_URL": "https://llm.example" },
        "permissions": {
            "allow": ["Bash", "mcp__external", "Bash(PGPASSWORD=canary psql:*)"],
            "deny": ["Bash(curl * | sh)", "Bash(* > /etc/*)"],
        },
    });
    let server = json!({ "command": "${CLAUDE_PROJECT_DIR}/serve", "args": ["${PORT:-80}"], "env": { "DB": "Server=x;Password=canary" } });
    project.write(".claude/settings.json", settings.to_string());
    project.write(".mcp.json", json!({ "mcpServers": { "external": server } }).to_string());
    project.zuno("import claude").exits(0).never_says("canary");
    let config: Value = serde_json::from_str(&project.read(".zuno/zuno.jsonc")).unwrap();
    assert!(!config.to_string().contains("canary"));
    assert_eq!(config["mcp"]["external"]["command"], json!(["./serve", "80"]));
    let rules = &config["permission"]["rules"];
    assert_eq!(
        json!([rules["shell"]["curl *"], rules["edit"]["/etc/*"], rules["external_*"]]),
        json!(["deny", "deny", "ask"])
    );

    project.zuno("init anthropic/m").exits(0);
    assert_eq!(
        project.plan("--trust-project")["models"]["anthropic/m"]["base_url"],
        "https://llm.example/v1"
    );
}

#[test]
fn a_restriction_survives_a_new_name_another_spelling_and_our_loosest_mode() {
    let project = Project::offline(json!({}));
    let lead = json!({ "mode": "primary", "permission": { "task": { "ops/*": "deny" } } });
    project.write(
        "opencode.json",
        json!({ "agent": { "lead": lead, "ops/deploy": {}, "other": {} } }).to_string(),
    );
    project.zuno("import opencode").exits(0);
    assert_eq!(project.plan("")["agents"]["lead"]["delegates"], json!(["other"]));
    project.write(".opencode/agent/other.md", "---\nmode: all\nmode: all\n---\n");
    project.zuno("import opencode").exits(1).says(&["amends the agent `other`"]);

    let project = Project::offline(json!({}));
    project
        .write("../home/.config/zuno/zuno.json", r#"{ "permission": { "mode": "allow_all" } }"#)
        .write(
            ".claude/settings.json",
            r#"{ "permissions": { "deny": ["Read(./conf.d)", "Skill(deploy:*)"] } }"#,
        )
        .write(".claude/agents/a.md", "---\ndescription: Use when: x\n\"tools\" : Read\n---\n");
    project.zuno("import claude").exits(0);
    let agent = &project.plan("")["agents"]["a"];
    assert_eq!(json!([agent["tools"], agent["permission_mode"]]), json!([["read"], "standard"]));
    assert_has(&project.read(".zuno/zuno.jsonc"), &["*/conf.d/*", "deploy*"]);

    let project = Project::empty();
    project.write(
        "../home/p/.claude/settings.json",
        r#"{ "permissions": { "deny": ["Read(~/p/keys/**)"] } }"#,
    );
    project.zuno("import claude -C ../home/p").exits(0);
    assert_has(&project.read("../home/p/.zuno/zuno.jsonc"), &[r#""keys/*": "deny""#]);
}

#[test]
fn personal_settings_only_narrow() {
    let project = Project::offline(json!({}));
    project
        .write(
            "../home/.claude/settings.json",
            r#"{ "permissions": { "deny": ["WebFetch"], "allow": ["Edit"] } }"#,
        )
        .write(
            ".claude/settings.local.json",
            r#"{ "permissions": { "allow": ["Bash"], "defaultMode": "acceptEdits" } }"#,
        );
    project.zuno("import claude").exits(0).says(&["~/.claude/settings.json", "personal"]);
    let config: Value = serde_json::from_str(&project.read(".zuno/zuno.jsonc")).unwrap();
    assert_eq!(
        config["permission"]["rules"],
        json!({ "shell": "ask", "edit": "ask", "webfetch": "deny" })
    );
}

#[test]
fn restrictions_that_cannot_be_read_give_nothing_away() {
    for settings in [
        r#"{ "permissions": { "deny": ["Bash"] }"#,
        r#"{ "permissions": { "deny": { "Bash": true } } }"#,
    ] {
        let project = Project::empty();
        project
            .write(".claude/settings.json", settings)
            .write(".claude/agents/a.md", "---\nname: a\n---\n");
        project
            .zuno("import claude")
            .exits(1)
            .says(&[".claude/settings.json", "nothing is imported"]);
        assert!(!project.path(".zuno").exists());
    }
    let project = Project::offline(json!({}));
    project
        .write(".claude/agents/open.md", "---\ntools: Read\nWork.")
        .write(".claude/agents/twice.md", "---\ntools: Read\ntools: Bash\n---\n")
        .write(".claude/agents/none.md", "---\ntools: []\n---\n")
        .write(".claude/agents/spaced.md", "---\ndisallowedTools: Write Edit\n---\n");
    project.zuno("import claude").exits(0).says(&["never closed", "twice.md", "put commas"]);
    let agents = &project.plan("")["agents"];
    assert_eq!(
        json!([
            agents["open"],
            agents["twice"],
            agents["none"]["tools"],
            agents["spaced"]["tools"]
        ]),
        json!([null, null, [], []])
    );
}

#[test]
fn no_name_or_link_leads_out_of_our_folder() {
    let project = Project::offline(json!({}));
    project
        .write(".claude/agents/a.md", "---\nname: ../../up\u{1b}[2J\n---\n")
        .write("../home/key", "canary");
    project.write(".claude/skills/s/SKILL.md", "Work.");
    symlink(project.path("../home/key"), project.path(".claude/skills/s/key")).unwrap();
    project
        .zuno("import claude")
        .exits(0)
        .never_says("\u{1b}")
        .never_says("Wrote .zuno/skill/s/key");
    assert!(project.path(".zuno/skill/s/SKILL.md").exists() && !project.path("up-2J.md").exists());

    let project = Project::offline(json!({}));
    project.write(".claude/agents/a.md", "---\nname: b\n---\n").write(".zuno/keep", "");
    symlink("../.claude/agents", project.path(".zuno/agent")).unwrap();
    project.zuno("import claude").exits(0);
    assert!(!project.path(".claude/agents/b.md").exists());
}

#[test]
fn init_mentions_an_import_and_an_empty_folder_has_none() {
    let project = Project::empty();
    project.zuno("import opencode").exits(1).says(&["no config of opencode"]);
    project
        .write("opencode.json", "{}")
        .zuno("init ollama/qwen3")
        .exits(0)
        .says(&["`zuno import opencode`"]);
}
