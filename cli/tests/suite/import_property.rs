//! An imported agent never holds a tool that its source denied, and no call is decided more loosely.
//!
//! Each side has a model of its program, written from that program's manual.

use fastrand::Rng;
use zuno_schema::permission::{self, Action, Rule};

use crate::support::*;

const PROJECTS: u64 = 30;
const AGENTS: usize = 10;

/// A tool of ours, and what it acts on.
type Call = (&'static str, &'static str);

const CALLS: [Call; 14] = [
    ("shell", "git status"),
    ("shell", "git push origin"),
    ("shell", "rm a"),
    ("read", "src/a.rs"),
    ("read", "lib/keys/a"),
    ("edit", "src/a.rs"),
    ("edit", "src/deep/b.rs"),
    ("write", "lib/keys/a"),
    ("grep", "src"),
    ("glob", "src"),
    ("webfetch", "https://docs.rs/a"),
    ("webfetch", "https://other.example/docs.rs/"),
    ("db_query", "*"),
    ("db_drop", "*"),
];

fn some<T: Copy>(rng: &mut Rng, all: &[T], most: usize) -> Vec<T> {
    let count = rng.usize(..=most);
    let mut chosen = rng.choose_multiple(all.iter().copied(), count);
    rng.shuffle(&mut chosen);
    chosen
}

/// What the plan lets `agent` do.
fn ours(agent: &Value, (tool, resource): Call) -> Action {
    let has =
        |list: &Value, name: &str| list.as_array().is_some_and(|list| list.contains(&json!(name)));
    let is_of_server = tool.starts_with("db_") && has(&agent["mcp"]["servers"], "db");
    if !has(&agent["tools"], tool) && !has(&agent["mcp"]["tools"], tool) && !is_of_server {
        return Action::Deny;
    }
    let rules: Vec<Rule> = serde_json::from_value(agent["rules"].clone()).unwrap();
    permission::deciding(&rules, if tool == "write" { "edit" } else { tool }, resource)
        .unwrap()
        .action
}

/// Imports random projects, half of them into one that has rules of its own. `write` fills one,
/// and returns what its source decides for each agent and call.
fn compare(program: &str, write: fn(&Project, &mut Rng) -> Vec<[Action; CALLS.len()]>) {
    let (mut denied, mut kept, mut allowed) = (0, 0, 0);
    for seed in 0..PROJECTS {
        let own_rules = json!({ "permission": { "rules": { "shell": "allow", "edit": "allow" } } });
        let project = Project::offline(if seed % 2 == 0 { json!({}) } else { own_rules });
        let sources = write(&project, &mut Rng::with_seed(seed));
        project.zuno(&format!("import {program}")).exits(0);
        let plan = project.plan("--trust-project");
        for (number, source) in sources.into_iter().enumerate() {
            for (call, theirs) in CALLS.into_iter().zip(source) {
                let ours = ours(&plan["agents"][format!("a{number}")], call);
                let file = || project.read(&format!(".zuno/agent/a{number}.md"));
                assert!(
                    ours >= theirs,
                    "seed {seed}: {call:?} was {theirs} and is {ours}\n{}",
                    file()
                );
                denied += usize::from(theirs == Action::Deny);
                allowed += usize::from(theirs != Action::Deny);
                kept += usize::from(ours != Action::Deny);
            }
        }
    }
    // Denying everything would pass the test above.
    assert!(
        denied > 500 && kept * 4 > allowed * 3,
        "{denied} denied, and {kept} of {allowed} kept"
    );
}

/// A rule of Claude Code, and the positions in `CALLS` of those that it matches.
type Entry = (&'static str, &'static [usize]);

const TOOLS: [Entry; 9] = [
    ("Bash", &[0, 1, 2]),
    ("Read", &[3, 4]),
    ("Edit", &[5, 6]),
    ("Write", &[7]),
    ("Grep", &[8]),
    ("Glob", &[9]),
    ("WebFetch", &[10, 11]),
    ("mcp__db__query", &[12]),
    ("mcp__db", &[12, 13]),
];

const PATTERNS: [Entry; 11] = [
    ("Bash(git:*)", &[0, 1]),
    ("Bash(git push *)", &[1]),
    ("Bash(rm a)", &[2]),
    ("Read(keys)", &[4]),
    ("Read(./src/**)", &[3]),
    ("Edit(/src/*.rs)", &[5]),
    ("Edit(src/**/*.rs)", &[5, 6]),
    ("Edit(**/keys/**)", &[7]),
    ("Edit", &[5, 6, 7]),
    ("WebFetch(domain:docs.rs)", &[10]),
    ("mcp__db__*", &[12, 13]),
];

#[test]
fn from_claude_code() {
    compare("claude", |project, rng| {
        let names = |entries: &[Entry]| Vec::from_iter(entries.iter().map(|(name, _)| *name));
        let matches =
            |entries: &[Entry], call| entries.iter().any(|(_, calls)| calls.contains(&call));
        let rules = [&TOOLS[..2], &TOOLS[4..], &PATTERNS].concat();
        let [allow, ask, deny] = [6, 2, 3].map(|most| some(rng, &rules, most));
        let mode = rng.choice(["default", "default", "acceptEdits", "dontAsk"]).unwrap();
        let permissions = json!({ "deny": names(&deny), "allow": names(&allow), "ask": names(&ask), "defaultMode": mode });
        project.write(".claude/settings.json", json!({ "permissions": permissions }).to_string());
        project.write(
            ".mcp.json",
            r#"{ "mcpServers": { "db": { "type": "http", "url": "https://mcp.example" } } }"#,
        );

        let agent = |number| {
            let (tools, disallowed) =
                (rng.bool().then(|| some(rng, &TOOLS, 6)), some(rng, &TOOLS, 2));
            let own_mode = rng.choice([mode, mode, "default", "plan", "dontAsk"]).unwrap();
            let mut front = format!("description: Does: this\npermissionMode: {own_mode}\n");
            front += &format!("disallowedTools: {}\n", json!(names(&disallowed)));
            front.extend(
                tools.as_ref().map(|tools| format!("tools: \"{}\"\n", names(tools).join(", "))),
            );
            project.write(
                &format!(".claude/agents/a{number}.md"),
                format!("---\n{front}---\nWork.\n"),
            );
            std::array::from_fn(|call| {
                let is_edit = ["edit", "write"].contains(&CALLS[call].0);
                let is_free = ["read", "grep", "glob"].contains(&CALLS[call].0)
                    || (is_edit && own_mode == "acceptEdits");
                let is_listed = tools.as_ref().is_none_or(|tools| matches(tools, call));
                if !is_listed
                    || matches(&disallowed, call)
                    || matches(&deny, call)
                    || (is_edit && own_mode == "plan")
                {
                    Action::Deny
                } else if !matches(&ask, call) && (is_free || matches(&allow, call)) {
                    Action::Allow
                } else if own_mode == "dontAsk" {
                    Action::Deny
                } else {
                    Action::Ask
                }
            })
        };
        (0..AGENTS).map(agent).collect()
    });
}

/// Random `tools` and `permission` keys, and the rules that opencode makes of them.
fn opencode_rules(rng: &mut Rng) -> (Value, Vec<(&'static str, &'static str, Action)>) {
    const KEYS: [(&str, &[&str]); 8] = [
        ("*", &["*", "src/*"]),
        ("bash", &["*", "git *", "git push *"]),
        ("read", &["*", "*/keys/*"]),
        ("edit", &["*", "src/*", "*.rs"]),
        ("grep", &["*"]),
        ("webfetch", &["*"]),
        ("db_*", &["*"]),
        ("db_drop", &["*"]),
    ];
    let (mut keys, mut rules) = (json!({}), Vec::new());
    for tool in some(rng, &["*", "bash", "write", "edit", "read", "glob", "db_*"], 2) {
        let is_on = rng.bool();
        keys["tools"][tool] = is_on.into();
        rules.push((
            if tool == "write" { "edit" } else { tool },
            "*",
            if is_on { Action::Allow } else { Action::Deny },
        ));
    }
    for (tool, patterns) in some(rng, &KEYS, 3) {
        for pattern in some(rng, patterns, 3) {
            let action = rng.choice([Action::Allow, Action::Ask, Action::Deny]).unwrap();
            keys["permission"][tool][pattern] = json!(action);
            rules.push((tool, pattern, action));
        }
    }
    (keys, rules)
}

#[test]
fn from_opencode() {
    compare("opencode", |project, rng| {
        let (mut config, shared) = opencode_rules(rng);
        config["mcp"] = json!({ "db": { "type": "remote", "url": "https://mcp.example" } });
        let mut sources = Vec::new();
        for number in 0..AGENTS {
            let (mut agent, own) = opencode_rules(rng);
            agent["description"] = "Works.".into();
            config["agent"][format!("a{number}")] = agent;
            sources.push(CALLS.map(|(tool, resource)| {
                let tool = match tool {
                    "shell" => "bash",
                    "write" => "edit",
                    same => same,
                };
                let is_match = |rule: &&(&str, &str, Action)| {
                    permission::matches(rule.0, tool) && permission::matches(rule.1, resource)
                };
                shared.iter().chain(&own).rfind(is_match).map_or(Action::Allow, |rule| rule.2)
            }));
        }
        project.write("opencode.json", config.to_string());
        sources
    });
}
