//! Discovery, merging, substitution, and files as people save them.

use std::os::unix::fs::symlink;

use crate::support::*;

fn prompt_of(plan: &Value, agent: &str) -> String {
    plan["agents"][agent]["prompt"][0]["text"].as_str().unwrap().to_owned()
}

fn says(prompt: &str) -> String {
    json!({ "agents": { "build": { "prompt": prompt } } }).to_string()
}

#[test]
fn each_layer_beats_those_before_it() {
    let mut project = Project::empty();
    project.write(".git/HEAD", "").write("app/.keep", "");
    project
        .write("../home/.config/zuno/zuno.json", base_config("https://llm.example/v1").to_string());
    for file in [
        "../home/.config/zuno/zuno.jsonc",
        "../home/.config/zuno/agent/build.md",
        "../home/.zuno/zuno.json",
        "zuno.json",
        "app/zuno.json",
        ".zuno/zuno.json",
        "app/.zuno/zuno.json",
        "app/.zuno/agents/build.md",
    ] {
        project.write(file, if file.ends_with(".md") { file.to_owned() } else { says(file) });
        assert_eq!(prompt_of(&project.plan("-C app"), "build"), file);
    }
    project
        .write("app/named.json", says("ZUNO_CONFIG"))
        .write("app/dir/zuno.json", says("ZUNO_CONFIG_DIR"));
    let inline = says("ZUNO_CONFIG_CONTENT");
    for (variable, value) in [
        ("ZUNO_CONFIG", "named.json"),
        ("ZUNO_CONFIG_DIR", "dir"),
        ("ZUNO_CONFIG_CONTENT", &inline),
    ] {
        project = project.with_env(variable, value);
        assert_eq!(prompt_of(&project.plan("-C app"), "build"), variable);
    }
    project.write("app/flag.json", says("flag"));
    assert_eq!(prompt_of(&project.plan("-C app --config flag.json"), "build"), "flag");
    project
        .zuno("debug config -C app")
        .exits(0)
        .says(&["ZUNO_CONFIG_CONTENT:1, shadows", "../.zuno/zuno.json:1"]);
}

#[test]
fn without_git_only_the_working_folder_counts() {
    let project = Project::offline(json!({}));
    project.write("app/.keep", "").zuno("check -C app").exits(1).says(&["no-config", "zuno init"]);
}

#[test]
fn isolated_uses_only_the_project_and_its_flags() {
    let project = Project::offline(json!({}));
    let clean = project.write("AGENTS.md", "shared").plan("");
    project.write("../home/.zuno/zuno.json", says("mine")).write("AGENTS.local.md", "mine");
    project.write("../home/.agents/skills/s/SKILL.md", "---\nname: s\n---\nx");
    let project = project.with_env("ZUNO_CONFIG_CONTENT", &says("inline"));
    project.zuno("plan -o plan.json").exits(0).says(&[
        "~/.zuno/zuno.json",
        "AGENTS.local.md",
        "--isolated",
    ]);
    assert_eq!(project.plan("--isolated")["digest"], clean["digest"]);
    project.zuno("plan --isolated -o plan.json").exits(0).never_says("outside the project");
}

#[test]
fn layers_merge_as_the_format_says() {
    let lower = json!({
        "instructions": ["a.md"],
        "permission": { "mode": "strict", "rules": { "shell": "deny", "edit": "deny" } },
        "agents": { "oracle": { "model": "p/big", "steps": 7, "tools": ["read", "grep"], "options": { "seed": 1, "user": "u" } } },
    });
    let higher = json!({
        "model": null,
        "instructions": ["b.md", "a.md"],
        "permission": { "rules": { "shell": { "ls *": "allow" } } },
        "agents": { "oracle": { "reasoning": "low", "steps": null, "tools": ["glob"], "options": { "seed": null } } },
    });
    let project = Project::offline(lower);
    let plan = project
        .write(".zuno/zuno.json", higher.to_string())
        .write("a.md", "A")
        .write("b.md", "B")
        .plan("");
    let oracle = &plan["agents"]["oracle"];
    assert_eq!(
        (&oracle["steps"], &oracle["tools"], &oracle["permission_mode"]),
        (&json!(7), &json!(["glob"]), &json!("strict"))
    );
    assert_eq!(
        oracle["routes"]["child"]["parameters"],
        json!({ "max_tokens": 32000, "reasoning_effort": "low", "user": "u" })
    );
    assert_eq!(
        plan["instructions"],
        json!([{ "origin": "a.md", "text": "A" }, { "origin": "b.md", "text": "B" }])
    );
    let global = oracle["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["origin"] == "permission.rules");
    let global: Vec<_> = global
        .map(|rule| format!("{} {}", rule["permission"], rule["pattern"]).replace('"', ""))
        .collect();
    assert_eq!(global, ["shell *", "edit *", "shell ls *"]);
}

#[test]
fn substitution_happens_once_inside_strings() {
    let project = Project::offline(
        json!({ "agents": { "build": { "prompt": "{env:WHO} / {file:prompts/p.md}" } } }),
    );
    let project = project.with_env("WHO", "\"quoted\" {file:prompts/p.md}");
    project
        .write("prompts/p.md", "\n{env:WHO}\r\nline\r\n")
        .write(".zuno/zuno.json", "// {file:absent.md}\n{}");
    assert_eq!(
        prompt_of(&project.plan(""), "build"),
        "\"quoted\" {file:prompts/p.md} / {env:WHO}\nline"
    );

    project.write(".zuno/zuno.json", says("{file:absent.md}"));
    project.zuno("check").exits(1).says(&["`.zuno/absent.md`", "agents.build.prompt"]);
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_digest() {
    let files = [
        (
            "zuno.json",
            format!(
                "{:#}\n",
                merged(
                    base_config("https://llm.example/v1"),
                    json!({ "agents": { "build": { "prompt": "{file:p.md}" } } })
                )
            ),
        ),
        ("p.md", "über\n日本語\n".to_owned()),
        ("AGENTS.md", "one\ntwo\n".to_owned()),
        (
            ".zuno/agent/评审.md",
            "---\ndescription: |\n  two\n  lines\nmodel: p/big\nreasoning: off\n---\nbody\nmore\n"
                .to_owned(),
        ),
        (".zuno/skill/s/SKILL.md", "---\nname: s\ndescription: d\n---\na\nb\n".to_owned()),
    ];
    let digest = |save: &dyn Fn(&str, &str) -> String| {
        let project = Project::empty();
        for (name, text) in &files {
            project.write(name, save(name, text));
        }
        let digest = project.plan("")["digest"].clone();
        project.zuno("check").exits(0);
        for (name, text) in &files {
            assert_eq!(project.read(name), save(name, text));
        }
        digest
    };
    let clean = digest(&|_, text| text.to_owned());
    assert_eq!(digest(&|_, text| format!("\u{feff}{text}")), clean);
    assert_eq!(digest(&|_, text| text.replace('\n', "\r\n")), clean);
    assert_eq!(
        digest(&|_, text| format!("\n{}", text.replace("---\n", "--- \n").trim_end())),
        clean
    );
    let loosened = |text: &str| {
        text.replace("\"p/big\",", "\"p/big\", // 模型\n/* é */")
            .replace("\"output\": 20", "\"output\": 20.0,")
    };
    assert_eq!(digest(&|_, text| loosened(text)), clean);
}

#[test]
fn columns_count_characters() {
    let project = Project::offline(json!({}));
    project.write(
        ".zuno/zuno.json",
        "\u{feff}{\r\n  \"shell\": null, /* 日本語 */ \"modle\": \"p/big\"\r\n}",
    );
    project.write(".zuno/agent/x.md", "---\ndescription: 日本語\ntools: [日本_x, raed]\n---\n");
    let places: Vec<_> = project
        .findings("")
        .iter()
        .map(|found| (found["line"].as_u64().unwrap(), found["column"].as_u64().unwrap()))
        .collect();
    assert_eq!(places, [(2, 28), (3, 9), (3, 15)]);
    project.zuno("check").says(&[".zuno/zuno.json:2:28"]);
    project.zuno("check --format short").says(&[".zuno/zuno.json:2:28"]);
}

#[test]
fn a_file_that_cannot_be_read_is_an_error_that_names_the_cause() {
    let check = |make: &dyn Fn(&Project), cause: &str| {
        let project = Project::offline(json!({}));
        project.write(".zuno/agent/.keep", "");
        make(&project);
        project.zuno("check").exits(1).says(&[cause]);
        project.zuno("run go").exits(3);
    };
    let pipe =
        |path| assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
    check(&|project| _ = project.write("zuno.jsonc", b"\xff\xfe{\0}\0"), "not UTF-8");
    check(&|project| _ = project.write(".zuno/agent/x.md", b"caf\xe9"), "not UTF-8");
    check(&|project| _ = project.write("zuno.jsonc/x", ""), "not a regular file");
    check(&|project| pipe(project.path("AGENTS.md")), "not a regular file");
    check(&|project| symlink("gone", project.path(".zuno/agent/x.md")).unwrap(), "does not exist");
    check(&|project| symlink("zuno.jsonc", project.path("zuno.jsonc")).unwrap(), "symbolic links");
    check(&|project| symlink(".", project.path(".zuno/agent/loop")).unwrap(), "loop");
    check(
        &|project| {
            std::fs::File::create(project.path("zuno.jsonc")).unwrap().set_len(1 << 30).unwrap()
        },
        "limit of 32 MiB",
    );
    check(&|project| _ = project.write("zuno.jsonc", "[".repeat(100_000)), "limit of 64");
    check(
        &|project| _ = project.write("zuno.jsonc", format!("{}{}", "[".repeat(99), "]".repeat(99))),
        "limit of 64",
    );
    let bomb: String =
        (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    check(
        &|project| _ = project.write(".zuno/agent/x.md", format!("---\nk0: &k0 x\n{bomb}---\n")),
        "too-large",
    );

    let project = Project::offline(json!({}));
    project.zuno("check --config gone.json").exits(1).says(&["gone.json"]);
    project.zuno("check --config /dev/zero").exits(1).says(&["not a regular file"]);
    project.with_env("ZUNO_CONFIG_DIR", "gone").zuno("check").exits(1).says(&["ZUNO_CONFIG_DIR"]);
}

#[test]
fn a_project_stays_inside_its_worktree_until_it_is_trusted() {
    for config in [
        json!({ "instructions": ["../private/*.md"] }),
        json!({ "skills": { "paths": ["../private"] } }),
        json!({ "agents": { "build": { "prompt": "{file:link}" } } }),
    ] {
        let project = Project::offline(config);
        symlink("../private/x.md", project.write("../private/x.md", "PRIVATE").path("link"))
            .unwrap();
        assert_eq!(project.rules(""), ["error outside-worktree"]);
        project.zuno("check --trust-project").exits(0);
    }
    let project = Project::offline(json!({ "shell": "zsh" }));
    assert_eq!(project.rules(""), ["error untrusted-setting"]);
    let trust = json!({ "trust": { "project_host_commands": [project.path("")] } });
    project.write("../home/.zuno/zuno.json", trust.to_string()).zuno("check").exits(0);
}

#[test]
fn a_credential_appears_in_no_output() {
    const CANARY: &str = "sk-CANARY-0123456789";
    let server = json!({ "type": "remote", "url": format!("https://mcp.example/?token={CANARY}"), "headers": { "Authorization": format!("Bearer {CANARY}") } });
    for key in [CANARY, "{env:P_KEY}"] {
        let config = json!({ "provider": { "p": { "options": { "apiKey": key }, "headers": { "X-Api-Key": key } } }, "mcp": { "m": server } });
        let project = Project::offline(config).with_env("P_KEY", CANARY);
        let sound = project.read("zuno.json");
        let on_one_line = sound.replace('\n', "");
        for text in [
            sound.clone(),
            on_one_line.replace("\"apiKey\"", "oops \"apiKey\""),
            sound.replace("\"apiKey\":", "\"apiKey\""),
            sound.replace("apiKey", "apikey"),
        ] {
            project.write("zuno.json", text);
            for command in [
                "check",
                "check --format json",
                "check --format sarif",
                "plan",
                "plan --format json",
                "debug config",
                "debug config --format json",
                "debug agent build",
                "run go --dry-run --format json",
            ] {
                project.zuno(command).never_says("CANARY");
            }
        }
    }
}

#[test]
fn a_credential_in_an_unusual_place_stays_out_of_the_plan() {
    let server =
        |arguments: Value| json!({ "mcp": { "m": { "type": "local", "command": arguments } } });
    let provider = |entry: Value| json!({ "provider": { "p": entry } });
    for (config, code) in [
        (server(json!(["m", "--token", "{env:M_TOKEN}"])), 0),
        (server(json!(["m", "--api-key", "CANARY"])), 0),
        (server(json!(["m", "--api-key=CANARY"])), 0),
        (server(json!(["m", "postgres://me:CANARY@db/x"])), 0),
        (provider(json!({ "headers": { "X-Gateway": "Bearer CANARY" } })), 0),
        (provider(json!({ "options": { "baseURL": "https://CANARY@llm.example/v1" } })), 0),
        (provider(json!({ "env": ["sk-CANARY-0123"] })), 1),
        (json!({ "agents": { "oracle": { "prompt": "Use {env:M_TOKEN}." } } }), 1),
    ] {
        let project = Project::offline(config).with_env("M_TOKEN", "CANARY");
        for command in ["plan -o -", "debug config --format json"] {
            project.zuno(&format!("{command} --trust-project")).exits(code).never_says("CANARY");
        }
    }
}

#[test]
fn what_only_resembles_a_credential_is_left_alone() {
    let command = "m --no-auth data --auth oauth --auth-provider keycloak --token-limit 1000 --ssh-key /id \
        CREDENTIALS=/c.json https://a.example/auth/mcp?x=1 https://me@host/x.git mcp-sk-learning-server";
    let server = json!({ "type": "local", "command": Vec::from_iter(command.split(' ')), "environment": { "SET": "Basic tools" } });
    let config = json!({ "mcp": { "m": server }, "agents": { "oracle": { "prompt": "{env:JIRA_PROJECT_KEY}" } } });
    let project = Project::offline(config).with_env("JIRA_PROJECT_KEY", "ABC");
    assert_eq!(project.rules("--trust-project"), [""; 0]);
}

#[test]
fn a_literal_credential_reaches_only_its_provider() {
    let provider = Provider::echoing();
    let project = Project::on(
        &provider,
        json!({ "provider": { "p": { "options": { "apiKey": "literal-1" } } } }),
    );
    project.zuno("run go").exits(0);
    assert_eq!(provider.last().headers["authorization"], "Bearer literal-1");

    project.zuno("plan -o plan.json").exits(0);
    project.zuno("exec plan.json go").exits(3).says(&["ZUNO_SECRET_PROVIDER_P_OPTIONS_APIKEY"]);
    project
        .with_env("ZUNO_SECRET_PROVIDER_P_OPTIONS_APIKEY", "later-2")
        .zuno("exec plan.json go")
        .exits(0);
    assert_eq!(provider.last().headers["authorization"], "Bearer later-2");
}

#[test]
fn skills_and_instructions_are_frozen_into_the_plan() {
    let provider = Provider::echoing();
    let project = Project::on(
        &provider,
        json!({ "agents": { "orchestrator": { "requiredSkills": ["s"] } }, "instructions": ["docs/**/*.md"] }),
    );
    project.write(".agents/skills/s/SKILL.md", "---\nname: s\ndescription: d\n---\nSKILL-BODY");
    project
        .write("AGENTS.md", "HOUSE-RULES")
        .write("docs/a/b.md", "DEEP-DOC")
        .zuno("plan -o plan.json")
        .exits(0);
    project.write("AGENTS.md", "changed").write(".agents/skills/s/SKILL.md", "changed");
    project.zuno("exec plan.json go --skill s --skill ui-design").exits(0);
    let system = provider.last().system();
    assert_has(
        &system,
        &["HOUSE-RULES", "DEEP-DOC", "# Designing an interface", "- develop-zuno:"],
    );
    assert_eq!(system.matches("SKILL-BODY").count(), 1);
    project.zuno("exec plan.json go --skill nothing").exits(3);
}

#[test]
fn skill_budgets_follow_the_context() {
    for (context, index, loaded) in
        [(8000, 160, 2000), (200_000, 4000, 20_000), (1_000_000, 10_000, 32_000)]
    {
        let plan = Project::offline(json!({ "provider": { "p": { "models": { "big": { "limit": { "context": context } } } } } })).plan("");
        assert_eq!(
            plan["models"]["p/big"]["skill_budget"],
            json!({ "index_tokens": index, "loaded_tokens": loaded })
        );
    }
}
