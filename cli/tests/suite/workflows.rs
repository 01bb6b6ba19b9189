//! From config to a frozen plan to a finished workflow.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use zuno_schema::Digest;

use crate::support::*;

const DIAMOND: &[(&str, &[&str])] = &[("a", &[]), ("b", &[]), ("join", &["a", "b"])];

#[test]
fn a_copied_plan_runs_without_config_on_the_models_that_plan_showed() {
    let provider = Provider::echoing();
    let mut config = merged(
        workflow(DIAMOND),
        json!({ "preset": "x", "presets": { "x": { "agents": { "explorer": "p/small" } } } }),
    );
    config["workflows"]["w"]["nodes"][2]["agent"] = "oracle".into();
    let author = Project::on(&provider, config);
    let table = author
        .zuno("plan -o plan.json")
        .exits(0)
        .says(&["effective parallelism 2", "sha256:"])
        .stdout;
    assert_has(
        table.lines().find(|line| line.starts_with("explorer")).unwrap(),
        &["p/small", "zuno.json:"],
    );

    let elsewhere = Project::empty();
    elsewhere.write("plan.json", author.read("plan.json")).write("zuno.json", "not config");
    drop(author);
    assert_eq!(elsewhere.zuno("exec plan.json release --workflow w").exits(0).stdout, "out-join\n");
    for request in provider.requests() {
        assert_eq!(request.model(), if request.node() == "join" { "big" } else { "small" });
        assert!(request.has("release"));
    }
    assert!(provider.last().has("out-a") && provider.last().has("out-b"));
}

#[test]
fn a_node_gets_only_its_direct_dependencies() {
    let provider = Provider::echoing();
    Project::on(&provider, workflow(&[("a", &[]), ("b", &["a"]), ("c", &["b"])]))
        .run("--workflow w")
        .exits(0);
    assert!(provider.last().has("out-b") && !provider.last().has("out-a"));
}

#[test]
fn a_plan_that_is_altered_newer_or_unsound_is_refused_before_any_request() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, workflow(DIAMOND));
    project.zuno("plan -o plan.json").exits(0);
    let text = project.read("plan.json");
    let resealed = |change: fn(&mut Value)| {
        let mut plan: Value = serde_json::from_str(&text).unwrap();
        change(&mut plan);
        plan.as_object_mut().unwrap().remove("digest");
        plan["digest"] = json!(Digest::of_json(&plan));
        plan.to_string()
    };
    for (plan, complaint) in [
        (text.replace("do a", "do A"), "changed after it was written"),
        (resealed(|plan| plan["format"] = 3.into()), "upgrade zuno"),
        (resealed(|plan| plan["sandbox"]["guard"] = json!([])), "the field `sandbox.guard`"),
        (resealed(|plan| plan["skills"][0]["guard"] = json!(null)), "the field `skills.0.guard`"),
        (
            resealed(|plan| plan["workflows"]["w"]["nodes"][0]["depends_on"] = json!(["join"])),
            "cycle",
        ),
        (resealed(|plan| plan["workflows"]["w"]["max_parallel"] = 0.into()), "malformed"),
        (resealed(|plan| plan["models"] = json!({})), "unknown model"),
        (project.read("zuno.json"), "not a plan"),
    ] {
        project
            .write("bad.json", plan)
            .zuno("exec bad.json go --workflow w")
            .exits(3)
            .says(&[complaint]);
    }
    project
        .zuno("exec plan.json go --digest sha256:00")
        .exits(3)
        .says(&["not the plan that was reviewed"]);
    project.zuno("exec plan.json go --workflow W").exits(3).says(&["did you mean `w`?"]);
    project
        .zuno("exec plan.json go --workflow w --agent build")
        .exits(3)
        .says(&["cannot run workflow"]);
    project.zuno("exec plan.json").exits(2);
    assert_eq!(provider.count(), 0);

    project.write("saved.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    project
        .zuno(&format!(
            "exec saved.json go --digest {}",
            project.plan("")["digest"].as_str().unwrap()
        ))
        .exits(0);
}

#[test]
fn there_is_no_barrier_between_levels() {
    let chain_ended = Arc::new(AtomicBool::new(false));
    let provider = Provider::new(move |request| {
        match request.node().as_str() {
            "slow" => wait_until(|| chain_ended.load(SeqCst)),
            "third" => chain_ended.store(true, SeqCst),
            _ => {}
        }
        Answer::text("ok")
    });
    let graph =
        workflow(&[("slow", &[]), ("first", &[]), ("second", &["first"]), ("third", &["second"])]);
    let ran = Project::on(&provider, graph).run("--workflow w").exits(0);
    assert_eq!(
        ran.nodes(),
        ["slow completed", "first completed", "second completed", "third completed"]
    );
}

#[test]
fn max_parallel_is_reached_and_never_exceeded() {
    let arrived = AtomicUsize::new(0);
    let provider = Provider::new(move |_| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) >= 3);
        Answer::text("ok")
    });
    let nodes = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|id| (id, &[][..]));
    Project::on(
        &provider,
        merged(workflow(&nodes), json!({ "workflows": { "w": { "maxParallel": 3 } } })),
    )
    .run("--workflow w")
    .exits(0);
    assert_eq!(provider.peak(), 3);
}

#[test]
fn random_graphs_and_outcomes_are_published_in_template_order() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let ids: Vec<String> = (0..rng.usize(2..10))
            .map(|n| format!("n{n}{}", if rng.u8(..5) == 0 { "-bad" } else { "" }))
            .collect();
        let mut nodes: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut expected = std::collections::HashMap::new();
        for (index, id) in ids.iter().enumerate() {
            let after: Vec<&str> =
                ids[..index].iter().filter(|_| rng.u8(..3) == 0).map(String::as_str).collect();
            let status = match after.iter().all(|id| expected[id] == "completed") {
                false => "skipped",
                true if id.ends_with("bad") => "failed",
                true => "completed",
            };
            expected.insert(id.as_str(), status);
            nodes.push((id, after));
        }
        rng.shuffle(&mut nodes);
        let provider = Provider::new(|request| {
            if request.node().ends_with("bad") {
                Answer::error(400, "", "no")
            } else {
                Answer::text("ok")
            }
        });
        let graph =
            workflow(&Vec::from_iter(nodes.iter().map(|(id, after)| (*id, after.as_slice()))));
        let ran = Project::on(&provider, graph).run("--workflow w");
        assert_eq!(
            ran.nodes(),
            Vec::from_iter(nodes.iter().map(|(id, _)| format!("{id} {}", expected[id]))),
            "seed {seed}"
        );
        assert_eq!(
            provider.count(),
            expected.values().filter(|status| **status != "skipped").count(),
            "seed {seed}"
        );
        ran.exits(i32::from(expected.values().any(|status| *status != "completed")));
    }
}

#[test]
fn fail_fast_cancels_the_other_branches() {
    let provider = Provider::new(|request| {
        if request.node() == "a" { Answer::error(400, "", "no") } else { Answer::silence() }
    });
    let graph = workflow(&[("b", &[]), ("a", &[]), ("after-a", &["a"]), ("after-b", &["b"])]);
    let ran = Project::on(&provider, graph).run("--workflow w --fail-fast").exits(1);
    assert_eq!(ran.nodes(), ["b cancelled", "a failed", "after-a skipped", "after-b cancelled"]);
    assert_eq!(ran.finished()["error"]["kind"], "provider");
}

#[test]
fn a_failed_workflow_still_prints_what_was_finished() {
    let provider = Provider::new(|request| {
        if request.node() == "b" { Answer::error(400, "", "no") } else { Answer::text("kept") }
    });
    let ran = Project::on(&provider, workflow(DIAMOND))
        .zuno("run --workflow w")
        .exits(1)
        .says(&["zuno resume 2"]);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, &["The output of `a`:\n  | kept\n"]);
}

#[test]
fn the_events_are_the_journal_and_match_their_schema() {
    let provider = Provider::playing([Answer::call("glob", json!({ "pattern": "*" }))]);
    let project = Project::on(&provider, workflow(DIAMOND));
    let ran = project.run("--workflow w").exits(0);
    assert_eq!(ran.stdout, project.journal());
    let (first, plan) = (&ran.records()[0], project.plan(""));
    assert_eq!(
        (&first["type"], &first["format"], &first["digest"]),
        (&json!("run_started"), &json!(2), &plan["digest"])
    );
    assert!(project.run_folder().unwrap().ends_with(first["run"].as_str().unwrap()));
    assert_eq!(ran.finished()["usage"]["input_tokens"], 400);

    let validator = |name: &str| {
        jsonschema::validator_for(&project.zuno(&format!("schema {name}")).json()).unwrap()
    };
    let events = validator("event");
    ran.records().iter().for_each(|record| events.validate(record).unwrap());
    validator("plan").validate(&plan).unwrap();
    let mode =
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(project.run_folder().unwrap()).unwrap());
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_dry_run_shows_the_real_requests_and_sends_none() {
    let provider = Provider::echoing();
    let project = Project::on(
        &provider,
        merged(workflow(DIAMOND), json!({ "provider": { "p": { "env": ["P_KEY"] } } })),
    );
    project.zuno("run go --workflow w --dry-run").exits(0).says(&[
        "request 3: join",
        "p/big",
        "max_tokens",
        "read, glob",
        "tokens",
    ]);
    let shown = project.run("--workflow w --dry-run").exits(0).events("request_started");
    assert!(
        shown[2]["body"].to_string().contains("[dry run: placeholder for the answer of node `a`]")
    );
    assert_eq!((provider.count(), project.run_folder()), (0, None));

    project.with_env("P_KEY", "k").run("--workflow w").exits(0);
    assert_eq!(
        provider.requests().into_iter().find(|request| request.node() == "a").unwrap().body,
        shown[0]["body"]
    );
}

#[test]
fn only_a_dash_reads_standard_input() {
    let provider = Provider::echoing();
    let project = Project::on(&provider, json!({}));
    project.zuno_with_input("run -", "piped {env:HOME}").exits(0);
    assert!(provider.last().has("piped {env:HOME}"));
    let mut waiting =
        project.command("run typed").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _held_open = waiting.stdin.take();
    Ran::of(waiting).exits(0);
}

#[test]
fn a_session_stops_at_its_steps_or_when_it_repeats_itself() {
    let provider = Provider::new(|request| {
        if request.tools().is_empty() {
            Answer::text("closing")
        } else {
            Answer::call("glob", json!({ "pattern": "*" }))
        }
    });
    let limited = Project::on(&provider, json!({ "agents": { "orchestrator": { "steps": 2 } } }));
    assert_eq!(limited.run("").exits(0).says(&["step limit"]).finished()["output"], "closing");
    assert_eq!(provider.count(), 3);

    assert_eq!(
        Project::on(&provider, json!({})).run("").exits(1).finished()["error"]["kind"],
        "repetition"
    );
    assert_eq!(provider.count(), 3 + 5);
}

fn with_node(node: Value) -> Value {
    json!({ "workflows": { "w": { "nodes": [merged(json!({ "id": "a", "agent": "explorer" }), node)] } } })
}

#[test]
fn an_output_schema_is_requested_checked_and_repaired_once() {
    let schema = json!({ "type": "object", "properties": { "ok": { "type": "boolean" } }, "required": ["ok"], "additionalProperties": false });
    let provider = Provider::playing(
        ["{\"ok\": 1}", "```json\n{\"ok\": true}\n```", "no", "still no"].map(Answer::text),
    );
    let project = Project::on(&provider, with_node(json!({ "output": schema })));
    assert_eq!(project.run("--workflow w").exits(0).finished()["output"], json!({ "ok": true }));
    assert_eq!(
        provider.last().body["response_format"]["json_schema"],
        json!({ "name": "output", "schema": schema, "strict": true })
    );
    assert!(provider.last().has("/ok is not of type"));

    assert_eq!(project.run("--workflow w").exits(1).finished()["error"]["kind"], "invalid_output");
    assert_eq!(provider.count(), 4);
}

#[test]
fn a_node_has_a_time_limit() {
    let provider = Provider::new(|_| Answer::silence());
    let ran =
        Project::on(&provider, with_node(json!({ "timeoutMs": 50 }))).run("--workflow w").exits(1);
    assert_eq!(ran.finished()["nodes"][0]["error"]["kind"], "timeout");
}

#[test]
fn model_text_cannot_act_on_a_terminal_or_a_ci_log() {
    let provider = Provider::new(|_| Answer::text("\u{1b}]0;title\u{7}a\n::error::b"));
    let ran = Project::on(&provider, json!({}))
        .with_env("GITHUB_ACTIONS", "true")
        .zuno("run go")
        .exits(0);
    assert_eq!(ran.stdout, "\\u{1b}]0;title\\u{7}a\n\\::error::b\n");
}

#[test]
fn check_the_flag_and_the_tool_agree_on_who_may_start_a_workflow() {
    for rules in [
        json!({ "workflow": { "w": "deny" } }),
        json!({ "task": { "workflow:w": "deny" } }),
        json!({ "task": { "explorer": "deny" } }),
    ] {
        let call = Answer::call("workflow", json!({ "workflow": "w", "prompt": "go" }));
        let provider = Provider::playing([call]);
        let denied = json!({ "permission": { "rules": rules } });
        let project = Project::on(&provider, merged(workflow(&[("a", &[])]), denied));
        assert!(project.rules("").contains(&"warning unrunnable-workflow".to_owned()), "{rules}");
        project.run("--workflow w").exits(3).says(&["cannot run workflow `w`"]);
        assert_eq!(project.run("").exits(0).finished()["denials"][0]["tool"], "workflow");
        assert_eq!(provider.nodes(), ["", ""], "{rules}");
    }
}

#[test]
fn the_words_around_a_prompt_are_the_plans_and_not_the_binarys() {
    let provider = Provider::new(|request| match request.turn() {
        _ if !request.has("THE-PARENT") => Answer::text("{}"),
        0 => Answer::calls([
            ("task", task("explorer", json!({}))),
            ("workflow", json!({ "workflow": "w", "prompt": "p" })),
        ]),
        _ => Answer::text("done"),
    });
    let nodes = json!([{ "id": "a", "agent": "explorer" }, { "id": "b", "agent": "explorer", "dependsOn": ["a"], "output": { "type": "object" } }]);
    let project = Project::on(&provider, json!({ "workflows": { "w": { "nodes": nodes } } }));
    project.write("AGENTS.md", "Be brief.").write("notes.txt", "n");

    let mut plan = json!(*project.sealed_plan());
    for (name, sentence) in plan["wording"]["sentences"].as_object_mut().unwrap() {
        *sentence = format!("<{name}>{}", sentence.as_str().unwrap()).into();
    }
    plan["wording"]["tools"]["read"]["description"] = "<read>".into();
    project.write(
        "plan.json",
        zuno_schema::plan::Sealed::new(serde_json::from_value(plan).unwrap()).to_text(),
    );
    project.zuno("exec plan.json THE-PARENT --file notes.txt").exits(0);

    let sent =
        String::from_iter(provider.requests().iter().map(|request| request.body.to_string()));
    let names = "read instructions text_file task_example list_entry task task_result node_output node_step \
                 node_without_prompt output_schema workflow_result node_result";
    for name in names.split(' ') {
        assert!(sent.contains(&format!("<{name}>")), "{name}");
    }
}

#[test]
fn a_format_is_enforced_under_every_draft() {
    for draft in [json!({}), json!({ "$schema": "http://json-schema.org/draft-07/schema#" })] {
        let provider = Provider::playing(["\"soon\"", "\"2026-01-31\""].map(Answer::text));
        let schema = merged(draft, json!({ "type": "string", "format": "date" }));
        let ran = Project::on(&provider, answering(&schema)).run("--workflow w").exits(0);
        assert_eq!(ran.finished()["output"], "2026-01-31");
    }
}
