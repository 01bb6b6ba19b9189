//! What is shown while a run goes on: deltas, the terminal, and the log.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::support::*;

/// The start of an answer that never ends.
const UNFINISHED: Answer = Answer::Stall {
    start: "HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n\
            data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"first \\u001b[2Jwords\"}}]}\n\n",
    beat: ": still here\n\n",
};

fn text_of(ran: &Ran, kind: &str) -> String {
    let deltas = ran.events("delta").into_iter().filter(|delta| delta["kind"] == kind);
    deltas.map(|delta| delta["text"].as_str().unwrap().to_owned()).collect()
}

fn in_pieces(pieces: &[&str]) -> Answer {
    let piece = |text| json!({ "choices": [{ "index": 0, "delta": { "content": text } }] });
    let end = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] });
    Answer::events(&Vec::from_iter(pieces.iter().map(piece).chain([end])))
}

#[test]
fn a_delta_is_printed_before_its_answer_ends() {
    let provider = Provider::playing([UNFINISHED]);
    let project = Project::on(&provider, json!({}));
    let mut child = project.command("run go --format json --stream").spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(
        events.find(|event| event["type"] == "delta").unwrap(),
        json!({ "type": "delta", "session": "main", "kind": "text", "text": "first \u{1b}[2Jwords" })
    );
    signal(child, Signal::INT).exits(130);
    assert!(!project.journal().contains("words"));
}

#[test]
fn deltas_add_up_to_the_answer_on_every_api_and_come_only_when_asked_for() {
    for (transport, surface) in
        [("openai", "chat"), ("openai", "responses"), ("anthropic", ""), ("google", "")]
    {
        let provider = Provider::new(|_| Answer::text("the answer"));
        let mut entry = json!({ "transport": transport });
        if !surface.is_empty() {
            entry["surface"] = surface.into();
        }
        let project = Project::on(&provider, json!({ "provider": { "p": entry } }));
        let ran = project.run("--stream").exits(0);
        assert_eq!(text_of(&ran, "text"), "the answer", "{transport} {surface}");
        let kinds = Vec::from_iter(ran.records().into_iter().map(|event| event["type"].clone()));
        assert_eq!(
            kinds[kinds.len() - 4..],
            ["delta", "response", "session_finished", "run_finished"]
        );
        assert_eq!(project.run("").exits(0).events("delta").len(), 0);
    }
}

#[test]
fn reasoning_and_a_commands_output_are_deltas_too() {
    let provider = Provider::playing([Answer::call("shell", json!({ "command": "echo built" }))]);
    let ran = Project::on(&provider, json!({})).run(&format!("--stream {ANY_KERNEL}")).exits(0);
    assert_eq!(
        (text_of(&ran, "output"), text_of(&ran, "reasoning")),
        ("built\n".into(), "OPAQUEOPAQUE".into())
    );
}

#[test]
fn text_that_is_split_between_deltas_is_still_masked_and_defused() {
    let provider =
        Provider::new(|_| in_pieces(&["key sk-CANA", "RY-0451-abcdef\r", "\n:", ":error::x"]));
    let project = Project::on(&provider, json!({ "provider": { "p": { "env": ["KEY"] } } }));
    let project =
        project.with_env("KEY", "sk-CANARY-0451-abcdef").with_env("GITHUB_ACTIONS", "true");
    let streamed = project.zuno("run go --stream").exits(0).never_says("CANA").stdout;
    assert_eq!(streamed, "key [credential withheld by zuno]\n\\::error::x\n");
    assert_eq!(streamed, project.zuno("run go").exits(0).stdout);
    project.run("--stream").exits(0).never_says("CANA");
}

#[test]
fn a_log_has_one_line_for_each_tool_call() {
    let calls = [
        ("glob", json!({ "pattern": "*.rs" })),
        ("read", json!({ "filePath": ".env" })),
        ("fly", json!({})),
    ];
    let provider = Provider::playing([Answer::calls(calls), Answer::call("read", json!({}))]);
    let ran = Project::on(&provider, json!({})).zuno("run go --agent build").exits(0);
    let mut lines =
        Vec::from_iter(ran.stderr.lines().filter_map(|line| line.strip_prefix("build: ")));
    lines[1..4].sort_unstable();
    let starts = [
        "started on",
        "fly: There is no tool",
        "glob *.rs",
        "read: Permission denied",
        "read: Invalid arguments",
        "completed",
    ];
    assert_eq!(lines.len(), starts.len(), "{lines:#?}");
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start), "{line:?} should start with {start:?}");
    }
}

#[test]
fn on_a_terminal_the_answer_appears_as_it_arrives_and_only_once() {
    let provider = Provider::playing([UNFINISHED]);
    let project = Project::on(&provider, json!({}));
    let terminal = Terminal::start(project.command("run go"));
    terminal.wait_for("first \\u{1b}[2Jwords").signal(Signal::INT);
    terminal.exits(130);
    assert_eq!(Terminal::start(project.command("resume last")).exits(0).matches("done").count(), 1);
    // Nothing arrives now, and the answer is printed all the same.
    assert_eq!(Terminal::start(project.command("resume last")).exits(0).matches("done").count(), 1);
}

#[test]
fn a_nodes_row_shows_what_it_is_doing() {
    let provider = Provider::new(|request| match request.node().as_str() {
        "talk" => UNFINISHED,
        _ => Answer::call("shell", json!({ "command": "echo compiling; sleep 600" })),
    });
    let nodes =
        json!([{ "id": "talk", "agent": "explorer" }, { "id": "build", "agent": "general" }]);
    let project = Project::on(&provider, json!({ "workflows": { "w": { "nodes": nodes } } }));
    let terminal = Terminal::start(project.command(&format!("run --workflow w {ANY_KERNEL}")));
    terminal.wait_for("answering: first").wait_for("sleep 600: compiling").signal(Signal::TERM);
    assert!(!terminal.exits(130).contains("\u{1b}[2J"));
}

#[test]
fn an_edit_is_asked_about_with_its_diff_and_the_answer_is_journaled() {
    let edit = Answer::call(
        "edit",
        json!({ "filePath": "a.txt", "oldString": "old", "newString": "new" }),
    );
    for (typed, content) in [("y", "new\n"), ("", "old\n")] {
        let provider = Provider::playing([edit.clone()]);
        let project =
            Project::on(&provider, json!({ "permission": { "rules": { "edit": "ask" } } }));
        project.write("a.txt", "old\n");
        let terminal = Terminal::start(project.command("run go --agent build"));
        terminal.wait_for("[y/N]").type_line(typed);
        assert_has(&terminal.exits(0), &["  -old", "  +new", "to call `edit a.txt`?"]);
        assert_eq!(project.read("a.txt"), content);
        assert_has(
            &project.journal(),
            &[&format!("\"resource\":\"a.txt\",\"granted\":{}", typed == "y")],
        );
    }
}

#[test]
fn there_is_no_tree_to_erase_what_a_pipe_prints() {
    let provider = Provider::playing([UNFINISHED]);
    let project = Project::on(&provider, json!({}));
    let mut command = project.program("bash");
    command.args(["-c", &format!("zuno run go --stream {AMPLE_TIMEOUT} | cat")]);
    let printed = Terminal::start(command).exits(0);
    assert!(printed.contains("started on") && !printed.contains("answering"), "{printed}");
}

#[test]
fn no_line_that_quotes_a_model_or_a_provider_is_a_command_to_a_ci_runner() {
    let markers = ["##[error]", "##vso[task.setvariable]", "##teamcity[x]"];
    let text = format!("a {}\n \t::error::b\r::error::c", markers.join(" "));
    let assert_harmless = |ran: &Ran| {
        let all = format!("{}\n{}", ran.stdout, ran.stderr);
        let is_command = |line: &str| {
            line.trim_start().starts_with("::")
                || markers.iter().any(|marker| line.contains(marker))
        };
        assert!(all.contains("task.setvariable"), "{all}");
        assert_eq!(all.split(['\n', '\r']).find(|line| is_command(line)), None);
    };
    let error = Answer::http(400, json!({ "error": { "message": text } }).to_string());
    for variable in ["GITHUB_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION"] {
        let call = Answer::call("glob", json!({ "pattern": text }));
        let answer = Answer::text(&text);
        let provider = Provider::playing([call, answer.clone(), answer, error.clone()]);
        let project = Project::on(&provider, json!({})).with_env(variable, "true");
        assert_harmless(&project.zuno("run go").exits(0));
        for format in ["text", "json", "html"] {
            assert_harmless(
                &project.zuno(&format!("runs show last --session main --format {format}")).exits(0),
            );
        }
        let events = project.run("").exits(0);
        assert_harmless(&events);
        assert_eq!(events.finished()["output"], text, "JSON keeps its value");
        assert_harmless(&project.zuno("run go").exits(1));
    }
    // A container may not be told that it is under a runner.
    assert_harmless(&Project::on(&Provider::playing([error]), json!({})).zuno("run go").exits(1));
}
