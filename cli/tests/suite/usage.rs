//! `zuno usage`, the filters of `zuno runs list`, and the index behind both.

use std::fs;

use rustix::process::Signal;

use crate::support::*;

const STATE: &str = "../home/.local/state/zuno";

/// Each request is for 100 tokens in and 10 out: $0.0012 on `big` and $0.00012 on `small`.
fn team(provider: &Provider) -> Project {
    let agents = json!({ "agents": { "explorer": { "model": "p/small" } } });
    Project::on(provider, merged(workflow(&[("a", &[]), ("b", &["a"])]), agents))
}

/// Each row as `name runs requests cost`, and then the total.
fn rows(project: &Project, flags: &str) -> Vec<String> {
    let report = project.zuno(&format!("usage --format json {flags}")).exits(0).json();
    let brief = |row: &Value| {
        let cost = row["cost"].as_f64().map_or("unknown".into(), |cost| format!("{cost:.5}"));
        format!(
            "{} {} {} {cost}",
            row["name"].as_str().unwrap_or("-"),
            row["runs"],
            row["requests"]
        )
    };
    report["rows"].as_array().unwrap().iter().chain([&report["total"]]).map(brief).collect()
}

/// Each run as `status target`.
fn listed(project: &Project, flags: &str) -> Vec<String> {
    let list = project.zuno(&format!("runs list --format json {flags}")).exits(0).json();
    let brief = |run: &Value| {
        let target = run["target"]["workflow"].as_str().unwrap_or("agent");
        format!("{} {target}", run["status"].as_str().unwrap())
    };
    list["runs"].as_array().unwrap().iter().map(brief).collect()
}

/// Moves the only run to this day.
fn backdate(project: &Project, day: &str) {
    let dated = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["time"] = format!("{day}T12:00:00Z").into();
        format!("{record}\n")
    };
    let journal = String::from_iter(project.journal().lines().map(dated));
    fs::write(project.run_folder().unwrap().join("journal.jsonl"), journal).unwrap();
}

#[test]
fn spend_is_grouped_in_each_way_and_adds_up() {
    let provider = Provider::playing([Answer::call("task", task("explorer", json!({})))]);
    let project = team(&provider);
    project.run("").exits(0);
    backdate(&project, "2020-02-29");
    project.run_workflow("").exits(0);
    project.run("--dry-run").exits(0);

    let total = "- 2 5 0.00276";
    assert_eq!(rows(&project, ""), ["p/big 1 2 0.00240", "p/small 2 3 0.00036", total]);
    assert_eq!(
        rows(&project, "--by agent"),
        ["orchestrator 1 2 0.00240", "explorer 2 3 0.00036", total]
    );
    assert_eq!(rows(&project, "--by workflow"), ["- 1 3 0.00252", "w 1 2 0.00024", total]);
    let workspace = project.path("").canonicalize().unwrap();
    assert_eq!(rows(&project, "--by workspace")[0], format!("{} 2 5 0.00276", workspace.display()));
    assert_eq!(rows(&project, "--by day")[0], "2020-02-29 1 3 0.00252");
    for since in ["7d", "90m", "2020-03-01", "2020-02-29T13:01+01:00"] {
        assert_eq!(rows(&project, &format!("--since {since}"))[1], "- 1 2 0.00024", "{since}");
    }
    assert_eq!(rows(&project, "--since 2020-02-29")[2], total);
    for since in ["7", "yesterday", "2020-02-30", "2020-02-29T13:00"] {
        project.zuno(&format!("usage --since {since}")).exits(2).says(&["`7d`"]);
    }
    assert_eq!(
        project.zuno("usage").exits(0).stdout,
        "MODEL    RUNS  INPUT  OUTPUT  CACHED     COST\n\
         p/big       1    200      20      0%  $0.0024  ████████████████\n\
         p/small     2    300      30      0%  $0.0004  ██▌\n\
         (total)     2    500      50      0%  $0.0028\n"
    );
}

#[test]
fn a_fallback_and_a_called_workflow_are_charged_to_their_own_names() {
    let provider = Provider::new(|request| match request.model() {
        "big" => Answer::error(500, "server_error", "down"),
        _ if request.node().is_empty() && request.turn() == 0 => {
            Answer::call("workflow", json!({ "workflow": "w", "prompt": "go" }))
        }
        _ => Answer::text("done"),
    });
    let presets = json!({ "preset": "x", "presets": { "x": { "agents": {
        "orchestrator": { "model": "p/big", "fallback": ["p/eye"] },
        "explorer": "p/small",
    } } } });
    let project = Project::on(&provider, merged(workflow(&[("a", &[])]), presets));
    project.run("--yes").exits(0);
    assert_eq!(rows(&project, ""), ["p/eye 1 2 0.00024", "p/small 1 1 0.00012", "- 1 3 0.00036"]);
    assert_eq!(rows(&project, "--by workflow")[1], "w 1 1 0.00012");
}

#[test]
fn unknown_and_estimated_costs_are_shown_as_such_beside_the_cache_hit_rate() {
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": { "cached_tokens": 750 } });
    let choice = json!({ "delta": { "content": "done" }, "finish_reason": "stop" });
    let cached = Answer::events(&[json!({ "choices": [choice], "usage": usage })]);
    let broken = Answer::deltas(&[json!({ "content": "half" })])
        .then(r#"{"error": {"code": 500, "message": "overloaded"}}"#);
    let provider = Provider::playing([cached, Answer::text("done").using(None), broken]);
    let project = team(&provider);
    project.run("").exits(0);
    let first = project.zuno("usage --format json").exits(0).json();
    assert_eq!(first["total"]["cache_hit_rate"], 0.75);
    project.zuno("usage").says(&["75%"]).never_says("+").never_says("~");

    project.run("").exits(0);
    project.zuno("usage").says(&["1,000+", "lacks the cost of 1 request"]).never_says("~");
    let total = project.zuno("usage --format json").json()["total"].take();
    assert_eq!((&total["cost"], &total["known_cost"]), (&Value::Null, &first["total"]["cost"]));

    project.run_workflow("").exits(0);
    let small = project.zuno("usage --format json").json()["rows"][1].take();
    assert_eq!((&small["estimated"], &small["estimated_requests"]), (&json!(true), &json!(1)));
    project.zuno("usage").says(&["~$", "~ holds an estimate"]);

    let unpriced = Project::on(
        &provider,
        json!({ "model": "p/odd", "provider": { "p": { "models": { "odd": {} } } } }),
    );
    unpriced.run("").exits(0);
    unpriced.zuno("usage").says(&["100", "unknown", "█"]).never_says("$");
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    let provider = Provider::echoing();
    let names = ["=HYPERLINK(\"x\",\"y\")", "+1", "@SUM(A1)", "007", "Jan-5", "TRUE", "a,b"];
    let nodes = json!({ "nodes": [{ "id": "a", "agent": "explorer" }] });
    let workflows = Value::from_iter(names.map(|name| (name, nodes.clone())));
    let project = Project::on(&provider, json!({ "workflows": workflows }));
    for name in names {
        project.zuno(&format!("run --workflow {name}")).exits(0);
    }
    let script = "import csv, sys\nfor row in csv.DictReader(sys.stdin): print(row['workflow'], row['input_tokens'])";
    let read = project
        .write("../read.py", script)
        .shell("zuno usage --by workflow --format csv | python3 ../read.py");
    assert_eq!(
        read.exits(0).stdout,
        "'+1 100\n'007 100\n'=HYPERLINK(\"x\",\"y\") 100\n'@SUM(A1) 100\n'Jan-5 100\n'TRUE 100\n\
         a,b 100\n(total) 700\n"
    );
}

#[test]
fn pruning_keeps_the_spend_and_nothing_of_the_prompt() {
    let provider = Provider::echoing();
    let project = team(&provider);
    project.zuno("run a-private-prompt").exits(0);
    project.run_workflow("").exits(0);
    let all = || {
        ["agent", "model", "workflow", "workspace", "day"]
            .map(|by| rows(&project, &format!("--by {by}")))
    };
    let before = all();
    project.zuno("runs export last -o ../run.tar").exits(0);

    // A run is kept if its spend cannot be.
    let spend = format!("{STATE}/ledger/spend.jsonl");
    fs::create_dir(project.path(&spend)).unwrap();
    project.zuno("runs prune --keep 0").exits(1).says(&["no run was removed"]);
    fs::remove_dir(project.path(&spend)).unwrap();
    assert_eq!(listed(&project, "").len(), 2);

    project.zuno("runs prune --keep 1").exits(0).says(&["Removed 1 run"]);
    project.shell(&format!("grep -r a-private-prompt {STATE}")).exits(1);
    fs::remove_file(project.path(&format!("{STATE}/ledger/index.jsonl"))).unwrap();
    project.zuno("runs prune --keep 0").exits(0);
    assert_eq!((listed(&project, "").len(), all()), (0, before.clone()));
    project.zuno("runs import ../run.tar").exits(0);
    assert_eq!(all(), before);

    project.write(&spend, project.read(&spend) + "\n{\"run\": ");
    project.zuno("usage").exits(0).says(&["spend.jsonl` is damaged", "$0.0014"]);
}

#[test]
fn a_damaged_journal_or_an_earlier_copy_of_a_run_does_not_shrink_its_spend() {
    let provider = Provider::playing([Answer::text("done"), Answer::error(400, "invalid", "no")]);
    let project = team(&provider);
    project.run_workflow("").exits(1);
    project.zuno("runs export last -o ../half.tar").exits(0);
    project.resume("").exits(0);
    let damaged = project.journal().replacen("\"node_finished\"", "nonsense", 1);
    fs::write(project.run_folder().unwrap().join("journal.jsonl"), damaged).unwrap();
    fs::remove_dir_all(project.path(&format!("{STATE}/ledger"))).unwrap();
    assert_eq!(project.zuno("usage --format json").json()["damaged"], 1);
    for command in ["runs list", "runs prune --keep 0", "runs import ../half.tar"] {
        project.zuno(command).exits(0);
        assert_eq!(rows(&project, "")[1], "- 1 2 0.00024", "{command}");
    }
    // Both copies have paid for the second node.
    project.resume("").exits(0);
    assert_eq!(rows(&project, "")[1], "- 1 3 0.00036");
}

#[test]
fn an_agent_cannot_reach_the_ledger_even_in_its_workspace() {
    let change = json!({ "filePath": "ledger/spend.jsonl", "content": "" });
    let calls = Answer::calls([read("ledger/index.jsonl"), ("write", change)]);
    let provider = Provider::playing([Answer::text("done"), calls]);
    let project = team(&provider).with_env("ZUNO_STATE_DIR", ".");
    project.run("").exits(0);
    assert_eq!(project.run("--yes").exits(0).events("permission_denied").len(), 2);
}

#[test]
fn a_listing_follows_the_journals_whatever_becomes_of_the_index() {
    let provider = Provider::playing([Answer::text("first"), Answer::silence()]);
    let project = team(&provider);
    let child = project.command("run --workflow w").spawn().unwrap();
    wait_until(|| provider.count() == 2 && project.journal().contains("node_finished"));
    assert_eq!(listed(&project, "--status running"), ["running w"]);
    signal(child, Signal::KILL);
    assert_eq!(listed(&project, ""), ["interrupted w"]);
    assert_eq!(rows(&project, "")[1], "- 1 1 0.00012");
    project.resume("").exits(0);

    let index = format!("{STATE}/ledger/index.jsonl");
    let show = || {
        ["runs list --format json", "usage --format json"]
            .map(|command| project.zuno(command).exits(0).stdout)
    };
    let (whole, expected) = (project.read(&index), show());
    assert_eq!(
        (project.read(&index), &rows(&project, "")[1][..]),
        (whole.clone(), "- 1 2 0.00024")
    );
    for damaged in ["", "\0\0 nonsense\n", &whole[..whole.len() - 9]] {
        project.write(&index, damaged);
        assert_eq!([show(), show()], [expected.clone(), expected.clone()]);
    }
}

#[test]
fn runs_are_picked_by_time_status_and_workflow() {
    let provider = Provider::playing([Answer::text("done"), Answer::error(400, "invalid", "no")]);
    let project = team(&provider);
    project.run("").exits(0);
    backdate(&project, "2020-02-29");
    project.run_workflow("").exits(1);
    project.run_workflow("").exits(0);
    assert_eq!(listed(&project, "--since 1d"), ["completed w", "failed w"]);
    assert_eq!(listed(&project, "--status completed"), ["completed w", "completed agent"]);
    assert_eq!(listed(&project, "--status failed,waiting --workflow w"), ["failed w"]);
    project.zuno("runs list --workflow other").exits(0).says(&["No run matches"]);
    project.zuno("runs list --status complete").exits(2).says(&["completed"]);
}
