//! `diff`, `plan --check`, `--why`, the inspection commands and `init`.

use zuno_schema::Digest;
use zuno_schema::plan::{Plan, Sealed, Wording};

use crate::support::*;

fn diff(old: Value, new: Value, flags: &str) -> Ran {
    let project = Project::offline(old);
    project.zuno("plan --trust-project -o old.json").exits(0);
    project.configure("https://llm.example/v1", new);
    project.zuno("plan --trust-project -o new.json").exits(0);
    project.zuno(&format!("diff old.json new.json {flags}"))
}

#[test]
fn a_diff_reads_like_a_review_and_puts_wider_authority_first() {
    let before = json!({ "agents": { "explorer": { "model": "p/small" } } });
    let after = json!({ "agents": { "explorer": { "model": "p/big", "permission": { "rules": { "shell": "allow" } } } } });
    let text = diff(before.clone(), after.clone(), "").exits(1).stdout;
    assert!(text.starts_with("Wider authority\n  ! agent explorer: gains tool shell\n"), "{text}");
    assert_has(
        &text,
        &["agent explorer: moves from p/small at $1/$2 to p/big at $10/$20, 10× the price"],
    );
    diff(after, before.clone(), "").exits(1).never_says("Wider").says(&["loses tool shell"]);
    diff(before.clone(), before, "").exits(0);
}

#[test]
fn only_what_lets_a_run_do_more_is_called_wider() {
    let shell = |rules: Value| json!({ "permission": { "rules": { "shell": rules } } });
    let node =
        |agent: &str| json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": agent }] } } });
    let priced = |input: u8| json!({ "budget": { "maxCost": 1 }, "provider": { "p": { "models": { "big": { "cost": { "input": input } } } } } });
    let cheap = json!({ "context_over_200k": { "input": 1, "output": 1 } });
    let long_requests_cheaper = merged(
        priced(10),
        json!({ "provider": { "p": { "models": { "big": { "cost": cheap } } } } }),
    );
    let force = json!({ "* --force": "deny" });
    for (narrow, wide) in [
        (shell(force.clone()), json!({})),
        (shell(force.clone()), shell(merged(force.clone(), json!({ "git *": "allow" })))),
        (
            shell(merged(json!({ "git *": "allow" }), force.clone())),
            shell(merged(force, json!({ "git *": "allow" }))),
        ),
        (shell(json!({ "rm *": "deny" })), shell(json!({ "rm *": "ask" }))),
        (shell(json!({ "*": "deny", "ls *": "allow" })), json!({})),
        (node("explorer"), node("fixer")),
        (json!({ "default_agent": "plan" }), json!({ "default_agent": "build" })),
        (priced(10), priced(0)),
        (priced(10), long_requests_cheaper),
        (json!({ "budget": { "maxTokens": 9 } }), json!({})),
        (json!({}), json!({ "sandbox": { "network": "allow" } })),
        (json!({ "sandbox": { "protectedPaths": ["x"] } }), json!({})),
        (json!({ "permission": { "mode": "strict" } }), json!({})),
    ] {
        diff(narrow.clone(), wide.clone(), "").exits(1).says(&["Wider authority"]);
        diff(wide, narrow, "").exits(1).never_says("Wider authority");
    }
}

#[test]
fn a_change_of_model_hides_no_other_change() {
    let oracle = |model: &str, cap: u32| json!({ "agents": { "oracle": { "model": model, "maxTokens": cap } } });
    diff(oracle("p/small", 10), oracle("p/big", 99), "")
        .says(&["moves from", "max_tokens 10 → 99"]);
}

#[test]
fn a_request_field_that_zuno_does_not_know_counts_as_wider() {
    let oracle = |entry: Value| json!({ "agents": { "oracle": entry } });
    let search = json!({ "extraBody": { "web_search_options": {} } });
    diff(json!({}), oracle(json!({ "options": search })), "")
        .says(&["! agent oracle: on inherited p/big, web_search_options none → {}"]);
    diff(json!({}), oracle(json!({ "options": search, "model": "p/small" })), "")
        .says(&["! agent oracle: gains request field web_search_options"]);
    diff(json!({}), oracle(json!({ "options": { "seed": 1, "topP": 0.5 } })), "")
        .exits(1)
        .never_says("Wider");
}

/// Writes an edited plan with the digest that fits it.
fn reseal(project: &Project, name: &str, mut plan: Value) {
    plan.as_object_mut().unwrap().remove("digest");
    plan["digest"] = json!(Digest::of_json(&plan));
    project.write(name, plan.to_string());
}

/// Each change of `zuno diff` as `wider section names: summary`.
fn changes(project: &Project, plans: &str) -> Vec<String> {
    let brief = |change: &Value| {
        let text = |key: &str| change[key].as_str().unwrap();
        format!("{} {} {}: {}", change["wider"], text("section"), change["names"], text("summary"))
    };
    let document = project.zuno(&format!("diff {plans} --format json")).exits(1).json();
    document["changes"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn what_no_config_can_change_is_still_judged_in_an_edited_plan() {
    let project = Project::offline(json!({}));
    let sound = project.plan("-o old.json");
    let (first, second) = (&sound["skills"][0], &sound["skills"][1]);
    for (pointer, value, expected) in [
        (
            "/councils/balanced-review/synthesis/tools",
            json!(["shell"]),
            r#"true councils ["balanced-review"]: gains tool shell"#,
        ),
        (
            "/councils/balanced-review/seats/0",
            json!("fixer"),
            r#"true councils ["balanced-review"]: seats explorer, librarian, oracle → fixer, librarian, oracle"#,
        ),
        (
            "/skills",
            json!([merged(first.clone(), json!({ "resources": "../../etc" })), second]),
            r#"true skills ["develop-zuno"]: resources none → ../../etc"#,
        ),
        (
            "/skills",
            json!([second, first]),
            "true skills []: differs in a way that cannot be classified",
        ),
        (
            "/model_selection",
            json!({ "allowed_models": [], "digest": "sha256:0" }),
            "true model_selection []: differs in a way that cannot be classified",
        ),
    ] {
        let mut plan = sound.clone();
        *plan.pointer_mut(pointer).unwrap() = value;
        reseal(&project, "new.json", plan);
        assert_eq!(changes(&project, "old.json new.json"), [expected]);
    }
}

#[test]
fn a_change_of_zunos_own_words_is_a_change_of_text() {
    let project = Project::offline(json!({}));
    let mut plan = project.plan("-o old.json");
    let wording = &mut plan["wording"];
    wording["sentences"]["no_output"] = json!("(nothing)");
    wording["tools"]["read"]["description"] = json!("Reads.");
    wording["tools"]["glob"]["parameters"]["maxProperties"] = json!(9);
    wording["tools"]["grep"]["parameters"].sort_all_objects();
    reseal(&project, "new.json", plan);
    assert_eq!(
        changes(&project, "old.json new.json"),
        [
            "false wording []: sentence no_output changes (+1 -1 lines)",
            "false wording []: description of tool read changes (+1 -1 lines)",
            "false wording []: argument schema of tool glob changes (+1 -0 lines)",
        ]
    );
    project
        .zuno("diff old.json new.json --verbose")
        .says(&["| -(no output)\n    | +(nothing)", "| +  \"maxProperties\": 9,"]);
}

const UPGRADE: &str =
    "false format []: 1 → 2; zuno's own sentences and tool definitions are now frozen in the plan";

/// A config, and the `plan.json` that the last release of format 1 wrote for it.
fn format_1_project() -> (Project, Sealed) {
    let project = Project::copy_of(&repository().join("testdata/formats/1/upgrade"));
    let plan = Sealed::open(&project.read("plan.json")).unwrap();
    assert_eq!(plan.format(), 1);
    (project, plan)
}

#[test]
fn a_diff_from_format_1_says_whether_the_upgrade_changed_any_words() {
    let (project, old) = format_1_project();
    let mut upgraded = json!(Sealed::new(Plan::clone(&old)));
    upgraded["wording"].sort_all_objects();
    reseal(&project, "same.json", upgraded.clone());
    assert_eq!(
        changes(&project, "plan.json same.json"),
        [format!("{UPGRADE}, and none differs from what format 1 sent")]
    );
    assert_eq!(
        changes(&project, "same.json plan.json"),
        [
            "false format []: 2 → 1; zuno's own sentences and tool definitions are no longer in the plan"
        ]
    );

    upgraded["wording"]["sentences"]["no_output"] = json!("(nothing)");
    reseal(&project, "other.json", upgraded);
    assert_eq!(
        changes(&project, "plan.json other.json"),
        [
            format!("{UPGRADE}, and some differ from what format 1 sent"),
            "false wording []: sentence no_output changes (+1 -1 lines)".to_owned(),
        ]
    );
}

#[test]
fn plan_check_says_when_a_format_1_plan_only_needs_writing_again() {
    let (project, old) = format_1_project();
    let verdict = if old.wording == Wording::current() { "none differs" } else { "some differ" };
    project
        .zuno("plan --check plan.json")
        .exits(1)
        .says(&[
            "~ format: 1 → 2",
            verdict,
            "the config means the same",
            "only needs writing again",
        ])
        .never_says("Wider")
        .never_says("no longer compiles");

    Project::copy_of(&project.path(""))
        .write("zuno.jsonc", json!({ "agents": { "reader": { "steps": 3 } } }).to_string())
        .zuno("plan --check plan.json")
        .exits(1)
        .says(&["~ format: 1 → 2", "agent reader: steps 200 → 3", "no longer compiles"])
        .never_says("means the same");

    project.zuno("plan -o plan.json").exits(0);
    project.zuno("plan --check plan.json").exits(0);
}

#[test]
fn markdown_keeps_foreign_text_as_text() {
    let with =
        |text: &str| json!({ "agents": { "oracle": { "prompt": text, "description": text } } });
    let markdown =
        diff(with("a"), with("```\n<img src=x> [l](u) @team"), "--format markdown").exits(1).stdout;
    assert_has(&markdown, &["&#60;img src=x&#62; \\[l\\](u) &#64;team", "  ````diff\n"]);
}

#[test]
fn digests_are_equal_exactly_when_the_diff_is_empty() {
    let rules = |rules: Value| json!({ "permission": { "rules": rules } });
    let edits = [
        json!({ "logLevel": "DEBUG" }),
        json!({ "subagent_depth": 1 }),
        json!({ "presets": { "idle": { "agents": { "deep": "p/small" } } } }),
        json!({ "provider": { "p": { "models": { "unused": {} } } } }),
        json!({ "subagent_depth": 2 }),
        json!({ "model": "p/eye" }),
        json!({ "small_model": "p/small" }),
        json!({ "compaction": { "auto": false } }),
        json!({ "budget": { "maxTokens": 9 } }),
        json!({ "sandbox": { "network": "allow", "protectedPaths": ["x"] } }),
        json!({ "provider": { "p": { "env": ["K"], "headers": { "a": "b" }, "retry": { "max_attempts": 9 } } } }),
        json!({ "provider": { "p": { "options": { "extraBody": { "empty": {} } } } } }),
        json!({ "agents": { "oracle": { "model": "p/big", "reasoning": "low", "fallback": ["p/small"] } } }),
        json!({ "agents": { "oracle": { "top_p": 0.5, "requiredSkills": ["ui-design"] } } }),
        json!({ "agents": { "new": {}, "librarian": { "disable": true } } }),
        json!({ "mcp": { "m": { "type": "local", "command": ["m"] } } }),
        json!({ "subagent_model_selection": { "enabled": true, "allowed_models": ["p/big"] } }),
        rules(json!({ "read": "allow", "grep": "allow" })),
        rules(json!({ "grep": "allow", "read": "allow" })),
        workflow(&[("a", &[]), ("b", &[])]),
        workflow(&[("b", &[]), ("a", &[])]),
        workflow(&[("a", &[]), ("b", &["a"])]),
    ];
    let (project, mut rng) = (Project::empty(), fastrand::Rng::with_seed(3));
    let mut seen = [0, 0];
    for _ in 0..60 {
        let shared = rng.choose_multiple(&edits, 2);
        let [old, new] = ["old", "new"].map(|name| {
            let reach = if rng.bool() { 4 } else { edits.len() };
            let own = &edits[rng.usize(..reach)];
            project.configure(
                "https://llm.example/v1",
                shared.iter().copied().chain([own]).cloned().fold(json!({}), merged),
            );
            project.plan(&format!("--trust-project -o {name}.json"))["digest"].take()
        });
        let changes = project
            .zuno("diff old.json new.json --format json")
            .exits(i32::from(old != new))
            .never_says("does not read")
            .never_says("cannot be classified")
            .json();
        assert_eq!(changes["changes"] == json!([]), old == new);
        seen[usize::from(old == new)] += 1;
    }
    assert!(seen[0] > 5 && seen[1] > 5, "{seen:?}");
}

#[test]
fn plan_check_ignores_form_and_names_a_change_of_meaning() {
    let config = json!({ "agents": { "build": { "prompt": "{file:build.md}", "options": { "b": 1, "a": 2 } }, "x": {}, "y": {} } });
    let author = Project::offline(config);
    let rules =
        |first, second| format!("{{ \"permission\": {{ \"rules\": {{ {first}, {second} }} }} }}");
    let (shell, edit) = ("\"shell\": \"deny\"", "\"edit\": \"deny\"");
    author
        .write("build.md", "one")
        .write(".zuno/skill/s/SKILL.md", "---\nname: s\n---\none")
        .write(".zuno/skill/s/file", "")
        .write("zuno.jsonc", rules(shell, edit));
    author.zuno("plan -o plan.json").exits(0);

    let moved = Project::copy_of(&author.path(""));
    let mut reordered: Value = serde_json::from_str(&moved.read("zuno.json")).unwrap();
    reordered.sort_all_objects();
    moved
        .write("zuno.json", format!("// a comment\n{reordered}"))
        .zuno("plan --check plan.json")
        .exits(0);
    assert_eq!(moved.zuno("plan --format json").stdout, author.read("plan.json"));

    for (file, text, change) in [
        ("build.md", "two".to_owned(), "agent build: prompt changes"),
        (".zuno/skill/s/SKILL.md", "---\nname: s\n---\ntwo".to_owned(), "skill s: body changes"),
        ("zuno.jsonc", rules(edit, shell), "reorders its permission rules"),
    ] {
        Project::copy_of(&author.path(""))
            .write(file, text)
            .zuno("plan --check plan.json")
            .exits(1)
            .says(&[change]);
    }
    author.zuno("plan --check absent.json").exits(1);
    author.zuno("plan -o zuno.json").exits(2);
    author.zuno("plan -o absent/plan.json").exits(1).says(&["its folder does not exist"]);
    assert_eq!(author.zuno("plan -o -").exits(0).stdout, author.read("plan.json"));
}

#[test]
fn why_gives_a_verdict_for_every_candidate_and_tool_even_with_errors() {
    let config = json!({ "default_agent": "deep", "preset": "x", "presets": { "x": { "agents": { "deep": "p/small" } } }, "agents": { "deep": { "model": "p/gone" } }, "typo": 1 });
    let project = Project::offline(config);
    let why = project.zuno("plan --why deep --format json").exits(1).json();
    let verdicts: Value = why["as_primary"]["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|candidate| candidate["verdict"].clone())
        .collect();
    assert_eq!(verdicts, json!(["unset", "skipped", "won", "lost"]));
    project.zuno("plan --why deep").says(&[
        "presets.x.agents.deep",
        "not in the catalog",
        "zuno.json:",
        "rule `task: deny` (role)",
    ]);
    for (command, part) in [
        ("agent list", "explorer"),
        ("debug agent deep", "p/small"),
        ("debug permissions", "*.env"),
        ("debug config", "default_agent"),
        ("models p --verbose", "p/eye"),
    ] {
        project.zuno(command).says(&["unknown-key", part]);
        assert_has(&project.zuno(&format!("{command} --format json")).json().to_string(), &[part]);
    }
}

#[test]
fn the_table_fits_the_terminal_and_mermaid_escapes_names() {
    let project = Project::offline(workflow(&[
        ("a\"]-->x", &[]),
        ("a-rather-long-name-for-a-node", &["a\"]-->x"]),
    ]));
    project.zuno("plan --format mermaid").exits(0).says(&[
        "w0n0[\"a#34;#93;--#62;x<br>explorer\"]",
        "w0n0 --> w0n1",
        "-.->",
    ]);
    let table = project.with_env("COLUMNS", "50").zuno("plan").exits(0).stdout;
    assert!(
        table.lines().all(|line| line.chars().count() <= 50 || line.starts_with("sha256:")),
        "{table}"
    );
}

#[test]
fn init_writes_a_starter_that_runs_and_never_overwrites() {
    for route in [
        "openai/m",
        "anthropic/m",
        "google/m",
        "openrouter/a/b",
        "ollama/qwen3:8b",
        "llama.cpp/\"m\"",
    ] {
        let project = Project::empty();
        project.zuno(&format!("init {route}")).exits(0);
        assert_eq!(project.rules(""), [""; 0]);
        assert_eq!(project.read("zuno.schema.json"), project.zuno("schema config").stdout);
    }
    let (project, provider) = (Project::empty(), Provider::echoing());
    for command in ["check", "plan", "run go", "agent list", "debug config", "models"] {
        project.zuno(command).says(&["zuno init"]);
    }
    project.zuno("init mine/m").exits(2).says(&["--base-url"]);
    project.zuno(&format!("init --provider mine --model m --base-url {}", provider.url)).exits(0);
    let written = project.read("zuno.jsonc");
    project.zuno("init ollama/other").exits(1);
    project.zuno("run go").exits(0);
    assert_eq!((project.read("zuno.jsonc"), provider.last().model()), (written, "m"));
}

#[test]
fn each_commands_help_opens_with_its_line_in_the_list() {
    let project = Project::empty();
    let overview = project.zuno("--help").stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = Vec::from_iter(listed.map_while(|line| line.trim().split_once(' ')));
    assert!(listed.len() > 10);
    for (command, about) in listed.into_iter().filter(|(command, _)| *command != "help") {
        let help = project.zuno(&format!("{command} --help")).exits(0).says(&["Example"]).stdout;
        assert_eq!(help.lines().next(), Some(about.trim()));
    }
}

#[test]
fn each_command_gets_a_man_page() {
    let project = Project::empty();
    project.zuno("man share/man1").exits(0);
    assert_has(&project.read("share/man1/zuno.1"), &[".TH zuno 1", r"zuno\-check(1)"]);
    assert_has(&project.read("share/man1/zuno-runs-undo.1"), &[r"\-\-node"]);
    project.zuno("man share/man1/zuno.1").exits(1).says(&["cannot write to `share/man1/zuno.1`"]);
}

#[test]
fn colour_completions_and_closed_pipes_behave() {
    let project = Project::offline(json!({ "typo": 1 })).with_env("NO_COLOR", "1");
    project.zuno("check").never_says("\u{1b}");
    project.zuno("check --color always").says(&["\u{1b}["]);
    project.zuno("completions zsh").exits(0).says(&["--dry-run"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        Ran::of(project.command("schema config").stdout(writer).spawn().unwrap()).exits(0).stderr,
        ""
    );
}

#[test]
fn an_integer_that_the_digest_would_round_is_refused() {
    let seeded = |seed: u64| json!({ "provider": { "p": { "options": { "extraBody": { "seed": seed } } } } });
    let (exact, rounded) = (1 << 53, (1 << 53) + 1);
    Project::offline(seeded(rounded)).zuno("check").exits(1).says(&["would be rounded"]);
    let yaml = format!("nodes: [{{ id: a, agent: explorer, output: {{ maximum: {rounded} }} }}]");
    Project::offline_workflow(&yaml).zuno("check").exits(1).says(&["would be rounded"]);

    let project = Project::offline(seeded(exact));
    project.zuno("plan -o plan.json").exits(0);
    project.zuno("exec plan.json --dry-run").exits(0);
    project.write(
        "plan.json",
        project.read("plan.json").replace(&exact.to_string(), &rounded.to_string()),
    );
    project.zuno("exec plan.json --dry-run").exits(3).says(&["above 2^53"]);
}
