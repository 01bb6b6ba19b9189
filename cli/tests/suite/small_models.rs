//! What small models and local servers get wrong, and must not cost a run.

use crate::support::*;

const WRITTEN_CALL: &str = "<tool_call>\n<function=write>\n<parameter=filePath>x</parameter>";

#[test]
fn a_think_block_is_reasoning_on_every_api() {
    for surface in ["chat", "responses", "messages"] {
        let provider =
            Provider::new(|_| Answer::text("<think>\nMUSING\n</think>\n\n{\"ok\": true}"));
        let server = served_as(json!({ "transport": "openai", "surface": surface }), json!({}));
        let project = Project::on(&provider, merged(server, answering(&verdict_schema())));
        let ran = project.run("--workflow w --stream").exits(0);
        assert_eq!((&ran.finished()["output"], provider.count()), (&json!({ "ok": true }), 1));
        let answer = ran.events("delta").into_iter().filter(|delta| delta["kind"] == "text");
        assert_eq!(
            String::from_iter(answer.map(|delta| delta["text"].as_str().unwrap().to_owned())),
            "{\"ok\": true}"
        );
    }
}

#[test]
fn quoted_numbers_and_booleans_are_read_as_what_the_tool_wants() {
    let project = Project::empty();
    project.write("f", "one\ntwo\nthree\n").write("7", "seven");
    let graph = json!({ "workflows": { "w": { "inputs": { "sizes": { "type": "array", "items": { "type": "integer" } } }, "nodes": [{ "id": "a", "agent": "explorer" }] } } });
    let calls = [
        ("read", json!({ "filePath": "f", "offset": "2", "limit": " 1" })),
        ("read", json!({ "filePath": "7" })),
        (
            "edit",
            json!({ "filePath": "f", "oldString": "o", "newString": "0", "replaceAll": "True" }),
        ),
        ("read", json!({ "filePath": "f", "offset": "two" })),
    ];
    let (_, results) = make_calls(&project, json!({}), "", &calls);
    assert_each_has(&results, &["2: two", "seven", "f", "Invalid arguments"]);
    assert_eq!(
        (results[0].contains("three"), project.read("f").as_str()),
        (false, "0ne\ntw0\nthree\n")
    );

    let provider = Provider::playing([Answer::call(
        "workflow",
        json!({ "workflow": "w", "prompt": "p", "inputs": { "sizes": "[\"1\", 2]" } }),
    )]);
    Project::on(&provider, graph).run("").exits(0);
    assert_has(&provider.prompt_of("a").replace([' ', '\n'], ""), &["[1,2]"]);
}

#[test]
fn a_call_written_as_text_is_pointed_out_and_is_never_the_answer() {
    let provider = Provider::playing([Answer::text(WRITTEN_CALL), look()]);
    let finished = Project::on(&provider, json!({})).run("").exits(0).finished();
    assert_eq!((&finished["output"], provider.count()), (&json!("done"), 3));
    assert_has(&finished["warnings"].to_string(), &["as text"]);
    assert_has(&provider.requests()[1].prompt(), &["written as text, so nothing was run"]);

    let provider = Provider::playing(vec![Answer::text(WRITTEN_CALL); 3]);
    let project = Project::on(&provider, json!({}));
    assert_eq!(project.run("").exits(1).says(&["tool-call parser"]).failure(), "invalid_output");
    assert_eq!(provider.count(), 3);
    assert_eq!(project.resume("").exits(0).finished()["output"], "done");

    let provider = Provider::playing([look(), Answer::text(WRITTEN_CALL)]);
    let limited = Project::on(&provider, json!({ "agents": { "orchestrator": { "steps": 1 } } }));
    limited.run("").exits(1).says(&["at its step limit"]);
}

#[test]
fn parallel_calls_with_one_id_each_get_their_own_result() {
    let call = |path: &str| json!({ "tool_calls": [{ "index": 0, "id": "same", "function": { "name": "read", "arguments": json!({ "filePath": path }).to_string() } }] });
    let calls = Answer::deltas(&[call("a"), call("b")])
        .then(json!({ "choices": [{ "finish_reason": "tool_calls" }] }));
    let provider = Provider::playing([calls]);
    Project::on(&provider, json!({})).write("a", "AAA").write("b", "BBB").run("").exits(0);
    assert_each_has(&provider.last().results(), &["AAA", "BBB"]);
    let messages = provider.last().body["messages"].take();
    let ids = [0, 1].map(|call| &messages[2]["tool_calls"][call]["id"]);
    assert!(
        ids[0] != ids[1] && ids == [&messages[3]["tool_call_id"], &messages[4]["tool_call_id"]]
    );
}

#[test]
fn a_stream_without_a_finish_reason_is_whole_only_with_its_usage_and_done() {
    let said = || Answer::deltas(&[json!({ "content": "Whole." })]);
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 9, "completion_tokens": 1 } });
    for (answer, output) in [
        (said().then(&usage).then("[DONE]"), "Whole."),
        (said().then(json!({ "choices": [{ "finish_reason": "eos" }] })), "Whole."),
        (said().then("[DONE]"), "done"),
        (said().then(&usage), "done"),
    ] {
        let provider = Provider::playing([answer]);
        assert_eq!(Project::on(&provider, json!({})).run("").exits(0).finished()["output"], output);
    }
}

#[test]
fn only_an_open_reasoning_model_may_begin_inside_a_think_block() {
    let said = "Hm.\n</think>\n\nYes.";
    let provider = Provider::new(move |_| {
        Answer::deltas(&[json!({ "content": said })])
            .then(json!({ "choices": [{ "finish_reason": "stop" }] }))
    });
    for (model, output) in [
        (json!({}), "Yes."),
        (json!({ "reasoning": false }), said),
        (json!({ "id": "gpt-5" }), said),
    ] {
        assert_eq!(
            Project::on(&provider, served_as(json!({}), model)).run("").exits(0).finished()["output"],
            output
        );
    }
}

#[test]
fn an_answer_that_matches_its_schema_is_not_taken_for_a_call() {
    let provider = Provider::playing([Answer::text("{\"name\": \"read\", \"parameters\": {}}")]);
    let project =
        Project::on(&provider, answering(&json!({ "type": "object", "required": ["name"] })));
    assert_eq!(project.run("--workflow w").exits(0).finished()["output"]["name"], "read");
}
