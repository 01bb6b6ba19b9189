//! No damaged config, plan or journal ends in a panic. `ZUNO_TEST_MUTATIONS` sets how many of each
//! are tried.

use std::fs;

use fastrand::Rng;
use zuno_schema::Digest;

use crate::support::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ZUNO_TEST_MUTATIONS").map_or(60, |count| count.parse().unwrap())
}

/// The JSON pointer of every value below the top.
fn pointers(value: &Value, above: &str, all: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten();
    let members = members.map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it));
    let items =
        value.as_array().into_iter().flatten().zip(0..).map(|(item, at)| (at.to_string(), item));
    for (step, inner) in members.chain(items) {
        let pointer = format!("{above}/{step}");
        pointers(inner, &pointer, all);
        all.push(pointer);
    }
}

/// Most changes keep a value's type, so that they get past the parser to the code behind it.
fn mutate(sound: &Value, seed: u64) -> Value {
    let extremes =
        json!([null, 0, 1, -1, 0.5, 1e308, u64::MAX, 1_000_000_000_000_u64, "", "é\0", [], {}]);
    let (mut rng, mut all, mut mutated) = (Rng::with_seed(seed), Vec::new(), sound.clone());
    pointers(sound, "", &mut all);
    // Picking a key first keeps the many alike values of a list from crowding out the rest.
    let key_of = |pointer: &String| pointer.rsplit('/').next().unwrap().to_owned();
    let keys = Vec::from_iter(std::collections::BTreeSet::from_iter(all.iter().map(key_of)));
    for _ in 0..rng.usize(1..4) {
        let key = rng.choice(&keys).unwrap();
        let namesakes = Vec::from_iter(all.iter().filter(|other| key_of(other) == *key));
        let Some(target) = mutated.pointer_mut(rng.choice(&namesakes).unwrap()) else { continue };
        let kind = std::mem::discriminant(&*target);
        let others = all.iter().map(|other| sound.pointer(other).unwrap());
        let alike = Vec::from_iter(others.filter(|value| std::mem::discriminant(*value) == kind));
        match (rng.u8(..4), target) {
            (0, Value::Array(items)) => items.extend(rng.choice(items.clone())),
            (1, Value::Array(items)) if !items.is_empty() => {
                _ = items.remove(rng.usize(..items.len()))
            }
            (0 | 1, Value::Object(members)) => {
                let key = rng.choice(Vec::from_iter(members.keys().cloned()));
                members.remove(&key.unwrap_or_default());
            }
            (0, target) => {
                *target = sound.pointer(rng.choice(&namesakes).unwrap()).unwrap().clone()
            }
            (2, target) => *target = rng.choice(alike).cloned().unwrap_or_default(),
            (_, target) => *target = rng.choice(extremes.as_array().unwrap()).unwrap().clone(),
        }
    }
    mutated
}

/// Returns whether the command succeeded.
#[track_caller]
fn survives(project: &Project, command: &str, seed: u64) -> bool {
    let ran = project.zuno(command).never_says("panicked");
    assert!(matches!(ran.code, Some(0 | 1 | 3 | 4)), "seed {seed}, `{command}`: {ran:#?}");
    ran.code == Some(0)
}

/// Guards against mutations that all fail at the first check, or never do.
fn assert_mixed(succeeded: impl Iterator<Item = bool>) {
    let (passed, refused): (Vec<_>, Vec<_>) = succeeded.partition(|passed| *passed);
    assert!(passed.len() > 3 && refused.len() > 3, "{} and {}", passed.len(), refused.len());
}

/// A config that uses most of the language.
fn team() -> Value {
    let route = json!({ "model": "p/big", "reasoning": "low", "fallback": ["p/small"] });
    let nodes = json!([
        { "id": "a", "agent": "mine", "timeoutMs": 60_000 },
        { "id": "b", "category": "cheap", "dependsOn": ["a"], "output": { "type": "object" } },
    ]);
    let rules = json!({ "edit": { "x/*": "deny" }, "task": "allow" });
    json!({
        "preset": "x",
        "presets": { "x": { "agents": { "deep": route }, "categories": { "cheap": "p/small" } } },
        "provider": { "p": { "concurrency": 4, "models": { "big": { "limit": { "context": 90_000 } } } } },
        "agents": { "mine": { "tools": ["read"], "requiredSkills": ["ui-design"], "steps": 9 } },
        "permission": { "mode": "standard", "rules": rules },
        "subagent_model_selection": { "enabled": true, "allowed_models": ["p/big"] },
        "budget": { "maxCost": 9.5, "maxTokens": 9_000_000 },
        "workflows": { "w": { "maxParallel": 2, "nodes": nodes } },
    })
}

/// Has the primary agent start every kind of child.
fn busy_provider() -> Provider {
    let report = json!({ "verdict": "v", "confidence": 1, "evidence": [], "risks": [], "recommendation": "r" });
    Provider::new(move |request| match request.turn() == 0 && request.tools().contains(&"task") {
        true => Answer::calls([
            ("write", json!({ "filePath": "note", "content": "x" })),
            ("task", task("explorer", json!({ "background": true }))),
            ("workflow", json!({ "workflow": "w", "prompt": "go" })),
            ("council_run", json!({ "question": "go" })),
        ]),
        false => Answer::text(&report.to_string()),
    })
}

#[test]
fn a_damaged_config_is_compiled_or_reported() {
    let (project, sound) =
        (Project::empty(), merged(base_config("https://llm.example/v1"), team()));
    assert_mixed(seeds().map(|seed| {
        project.write("zuno.json", format!("{:#}", mutate(&sound, seed)));
        project.zuno("check").never_says("anyOf");
        survives(&project, "agent list --format json", seed);
        let compiles = survives(&project, "plan -o plan.json", seed);
        if compiles {
            project.zuno("diff plan.json plan.json").exits(0);
        }
        compiles
    }));
}

#[test]
fn a_damaged_plan_with_the_right_digest_is_run_or_refused() {
    let provider = busy_provider();
    let project = Project::on(&provider, team());
    let mut sound = project.plan("-o sound.json");
    sound.as_object_mut().unwrap().remove("digest");
    assert_mixed(seeds().map(|seed| {
        let mut plan = mutate(&sound, seed);
        plan["digest"] = json!(Digest::of_json(&plan));
        project.write("plan.json", plan.to_string());
        survives(&project, "diff sound.json plan.json", seed);
        let _ = fs::remove_dir_all(project.path("../home/.local"));
        survives(&project, "exec plan.json go --timeout 20", seed)
    }));
}

#[test]
fn a_damaged_journal_is_resumed_or_refused() {
    let provider = busy_provider();
    let project = Project::on(&provider, team());
    project.run("").exits(0);
    let folder = project.run_folder().unwrap();
    let run = folder.file_name().unwrap().to_str().unwrap();
    let records =
        Vec::from_iter(project.journal().lines().map(|line| line.parse::<Value>().unwrap()));
    assert_mixed(seeds().map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let mut kept = records[..rng.usize(2..=records.len())].to_vec();
        let (one, other) = (rng.usize(1..kept.len()), rng.usize(1..kept.len()));
        match rng.u8(..6) {
            0 => kept.swap(one, other),
            1 => _ = kept.remove(one),
            2 => kept.insert(one, kept[other].clone()),
            _ => {}
        }
        kept.iter_mut().zip(1..).for_each(|(record, seq)| record["seq"] = seq.into());
        let damaged = mutate(&kept.into(), seed);
        let lines = damaged.as_array().unwrap().iter().map(|record| format!("{record}\n"));
        fs::write(folder.join("journal.jsonl"), String::from_iter(lines)).unwrap();
        for command in ["runs show", "runs show --format html", "debug prompt"] {
            survives(&project, &format!("{command} {run}"), seed);
        }
        let more = ["", "", "more", "more --session s1", "--skip main"][rng.usize(..5)];
        survives(&project, &format!("resume {run} --timeout 20 {more}"), seed)
    }));
}
