//! "Interacting with an attached child" in the Zuno orchestration guide, sentence by sentence.

use rustix::process::Signal;

use super::driver::*;
use crate::support::*;

/// At `go`, the primary agent gives a task to each of `agents`. `child` answers for those.
fn delegating(
    agents: &'static [&'static str],
    child: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> Provider {
    Provider::new(move |request| match request.latest() {
        _ if request.is_child() => child(request),
        "go" => Answer::calls(agents.iter().map(|agent| ("task", task(agent, json!({}))))),
        latest if latest.starts_with("task_id") || latest.starts_with("Status") => {
            Answer::text("all done")
        }
        _ => echo(request),
    })
}

fn is_first(request: &Request) -> bool {
    request.latest().starts_with("Objective")
}

/// Names its agent at first, and then repeats what it is told.
fn report(request: &Request) -> Answer {
    if is_first(request) {
        return Answer::text(&format!("report on {}", request.latest().lines().nth(1).unwrap()));
    }
    echo(request)
}

#[test]
fn a_child_is_a_whole_session_with_its_task_its_calls_and_its_figures() {
    let provider = delegating(&["explorer"], |request| {
        if is_first(request) {
            Answer::calls([read("notes.txt")])
        } else {
            Answer::text("The **notes** say so.")
        }
    });
    let project = project(&provider, json!({ "agents": { "explorer": { "model": "p/small" } } }));
    project.write("notes.txt", "a line of notes");
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD).loses("all done");
    chat.sees("work of explorer").sees("✓ read notes.txt").sees("The notes say so.");
    chat.status_has("s1 explorer (1 of 1) · p/small").status_has("110 tokens");
    chat.press("\x0f").sees("a line of notes");
    assert_eq!(request_for(&provider, "a line of notes").model(), "small");
}

#[test]
fn the_leader_and_the_arrows_enter_the_first_child_cycle_its_siblings_and_return() {
    let provider = delegating(&["explorer", "oracle", "librarian"], report);
    let project = project(&provider, json!({ "concurrency": { "delegations": 1 } }));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done");
    for (keys, agent) in [
        (TO_CHILD, "explorer"),
        (TO_NEXT, "oracle"),
        (TO_NEXT, "librarian"),
        (TO_NEXT, "explorer"),
        (TO_PREVIOUS, "librarian"),
    ] {
        chat.press(keys).sees(&format!("report on work of {agent}"));
        chat.status_has(agent);
    }
    chat.press(TO_PARENT).sees("all done");
    chat.status_has("orchestrator");
    assert_eq!(provider.count(), 5, "looking sends nothing");
}

#[test]
fn each_session_keeps_its_own_draft() {
    let provider = delegating(&["explorer", "oracle"], report);
    let project = project(&provider, json!({ "concurrency": { "delegations": 1 } }));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press("for the root").sees("› for the root");
    chat.press(TO_CHILD).loses("for the root").press("for the first").sees("› for the first");
    chat.press(TO_NEXT).loses("for the first").press("for the second").sees("› for the second");
    chat.press(TO_PARENT).sees("› for the root");
    chat.press(TO_CHILD).sees("› for the first");
    chat.turn("", "heard for the first").press(TO_NEXT).sees("› for the second");
    assert!(provider.last().has("work of explorer") && !provider.last().has("for the second"));
}

#[test]
fn enter_in_a_running_child_is_journaled_and_steers_its_turn() {
    let hold = Hold::default();
    let held = hold.clone();
    let provider = delegating(&["explorer"], move |request| {
        held.wait();
        report(request)
    });
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("go")
        .sees("↳ s1 explorer: waiting for the model")
        .press(TO_CHILD)
        .sees("Steer this child");
    chat.say("leave the tests out").sees("steering: leave the tests out");
    let queued = &events(&project, "input_queued")[0];
    assert_eq!((&queued["session"], &queued["mode"]), (&json!("s1"), &json!("steer")));

    hold.release();
    chat.sees("heard leave the tests out").press(TO_PARENT).sees("all done");
    assert_has(&provider.last().results()[0], &["heard leave the tests out"]);
}

fn settled_config() -> Value {
    json!({
        "agents": { "explorer": { "model": "p/big", "reasoning": "low" } },
        "model": "p/small",
        "presets": { "other": { "agents": { "orchestrator": "p/eye" } } },
    })
}

#[track_caller]
fn assert_same_child(provider: &Provider, text: &str) {
    let (first, later) = (&provider.requests()[1], request_for(provider, text));
    assert_eq!((later.model(), &later.body["reasoning_effort"]), ("big", &json!("low")));
    assert_eq!((later.system(), later.tools()), (first.system(), first.tools()));
    assert!(later.has("report on work of explorer"));
}

#[test]
fn enter_in_a_settled_child_continues_it_with_its_agent_model_effort_and_lineage() {
    let provider = delegating(&["explorer"], |request| match request.latest() {
        "read it" => Answer::calls([read("secret.txt")]),
        _ => report(request),
    });
    let binding = json!({ "agents": { "orchestrator": { "permission": { "rules": { "read": { "secret.txt": "deny" } } } } } });
    let project = project(&provider, merged(settled_config(), binding));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD).sees("Continue this child");
    chat.turn("and the tests?", "heard and the tests?");
    assert_same_child(&provider, "and the tests?");
    chat.turn("read it", "heard Permission denied").sees("of orchestrator");
    assert_eq!(events(&project, "session_started").len(), 2);
}

#[test]
fn a_later_process_rebuilds_the_tree_and_continues_a_child() {
    let provider = delegating(&["explorer"], report);
    let project = project(&provider, settled_config());
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done");
    assert_has(&chat.quit(), &["To go on: zuno chat 20"]);

    let chat = Chat::open(&project, "last");
    chat.sees("› go").sees("✓ task explorer").sees("all done");
    chat.press(TO_CHILD).sees("report on work of explorer");
    assert_eq!(provider.count(), 3, "opening sends nothing");
    chat.turn("one more thing", "heard one more thing");
    assert_same_child(&provider, "one more thing");
}

#[test]
fn a_child_that_a_kill_cut_off_is_restored_and_can_be_continued() {
    let provider = delegating(&["explorer"], |request| {
        if is_first(request) { Answer::silence() } else { echo(request) }
    });
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("go").sees("↳ s1 explorer: waiting for the model").signal(Signal::KILL);
    wait_until(|| !project.zuno("runs list").stdout.contains("running"));

    let chat = Chat::open(&project, "last");
    chat.press(TO_CHILD).sees("── interrupted");
    chat.turn("go on", "heard go on").press(TO_PARENT);
    chat.turn("where are we?", "heard where are we?");
    assert_has(&provider.last().results()[0], &["This call was interrupted"]);
}

#[test]
fn a_child_keeps_its_model_when_the_plan_no_longer_routes_to_it() {
    let provider = delegating(&["explorer"], report);
    let presets = json!({ "first": { "agents": { "explorer": "p/eye" } }, "second": { "agents": { "explorer": "p/small" } } });
    let project = project(&provider, json!({ "presets": presets, "preset": "first" }));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").say("/preset second").status_has("preset second").press(TO_CHILD);
    chat.turn("again", "heard again");
    assert_eq!(provider.last().model(), "eye");
}

#[test]
fn text_for_a_child_is_literal() {
    let provider = delegating(&["explorer"], report);
    let project = project(&provider, json!({}));
    project.write("a.txt", "its content");
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD);
    for text in ["/help", "/quit", "/preset x", "see @a.txt"] {
        chat.turn(text, &format!("heard {text}"));
        assert_eq!(provider.last().latest(), text);
    }
    assert!(!chat.shown().contains("Ctrl+J"));
}

#[test]
fn a_node_of_a_workflow_is_shown_and_takes_no_text() {
    let provider = Provider::playing([
        Answer::call("workflow", json!({ "workflow": "w", "prompt": "p" })),
        Answer::text("the node's answer"),
        Answer::text("all done"),
    ]);
    let project = project(&provider, workflow(&[("a", &[])]));
    let chat = Chat::open(&project, "");
    chat.turn("/workflow w check it", "all done")
        .press(TO_CHILD)
        .sees("the node's answer")
        .sees("only shown");
    assert_has(provider.requests()[0].latest(), &["check it", "Call `workflow` once to run `w`"]);
    chat.say("more").press(TO_PARENT);
    chat.turn("next", "› next").sees("done");
    wait_until(|| provider.count() == 4);
    assert!(!provider.requests().iter().any(|request| request.latest() == "more"));
}

#[test]
fn a_continued_child_has_tools_asks_questions_retries_usage_and_cancellation() {
    let provider = delegating(&["deep"], |request| match request.latest() {
        "write" => Answer::calls([write("new.txt", "from the child\n")]),
        "ask" => Answer::call("question", json!({ "questions": [{ "question": "Which one?" }] })),
        "retry" if request.number % 2 == 1 => Answer::error(500, "server_error", "overloaded"),
        "hang" => Answer::silence(),
        _ => report(request),
    });
    let project = project(&provider, json!({ "permission": { "rules": { "edit": "ask" } } }));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD);
    chat.turn("retry", "heard retry").sees("retrying in");
    chat.say("write").sees("Allow `deep` (s1)").sees("+from the child");
    chat.turn("y", "heard Wrote");
    assert_eq!(project.read("new.txt"), "from the child\n");
    chat.say("ask").sees("| Which one?");
    chat.turn("the blue one", "heard Which one?");
    assert_has(provider.last().latest(), &["the blue one"]);
    chat.status_has("$0.0096").say("hang").sees("── working");
    chat.interrupt().sees("a person cancelled it").loses("── working");
    chat.press(TO_PARENT).sees("all done");
}

#[test]
fn a_continued_child_is_compacted_when_its_history_overflows() {
    let provider = Provider::new(|request| match request.latest() {
        "go" => Answer::call("task", task("explorer", json!({}))),
        "more" => Answer::error(400, "context_length_exceeded", "too long"),
        _ if request.tools().is_empty() => Answer::text("the gist"),
        latest if latest.contains("the gist") => Answer::text("after the summary"),
        _ if request.is_child() => report(request),
        _ => Answer::text("all done"),
    });
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD);
    chat.turn("more", "after the summary").sees("now a summary");
}

#[test]
fn writing_to_a_child_gives_it_no_delegation() {
    let provider = delegating(&["deep"], |request| match request.latest() {
        "delegate" => Answer::call("task", task("explorer", json!({}))),
        _ => report(request),
    });
    let project = project(
        &provider,
        json!({ "agents": { "deep": { "delegates": ["explorer"], "permission": { "rules": { "task": "allow" } } } } }),
    );
    let chat = Chat::open(&project, "");
    chat.turn("go", "all done").press(TO_CHILD);
    chat.turn("delegate", "heard Permission denied").sees("subagent_depth is used up");
    assert!(!provider.last().tools().contains(&"task"));
    assert_eq!(events(&project, "session_started").len(), 2);
}

/// At `go`, the primary agent starts a background task, which ends once `hold` is released.
fn with_a_job(hold: Hold) -> Provider {
    Provider::new(move |request| match request.latest() {
        _ if request.is_child() => {
            hold.wait();
            Answer::text("what the child found")
        }
        "go" => Answer::call("task", task("explorer", json!({ "background": true }))),
        _ => echo(request),
    })
}

#[test]
fn a_background_report_wakes_the_parent_while_the_person_is_idle() {
    let hold = Hold::default();
    let provider = with_a_job(hold.clone());
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("go").sees("heard jobID: j1").sees("you can write");
    chat.say("meanwhile").sees("heard meanwhile").sees("you can write");
    hold.release();
    chat.sees("background job j1 has reported").sees("heard Background job j1 has ended");
    assert_has(provider.last().latest(), &["what the child found"]);
}

#[test]
fn a_message_after_a_switch_waits_for_the_background_job_and_goes_to_the_new_agent() {
    let hold = Hold::default();
    let provider = with_a_job(hold.clone());
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("go").sees("you can write");
    chat.say("/agent plan").status_has("next turn");
    chat.say("only look").sees("waiting: only look");
    chat.say("/diff").sees("No change");
    hold.release();
    chat.sees("heard only look");
    assert!(!request_for(&provider, "only look").tools().contains(&"edit"));
}
