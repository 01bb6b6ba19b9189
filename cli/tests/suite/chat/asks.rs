//! The one ask, in a chat and in a plain run.

use vt100::Color;

use super::driver::*;
use crate::support::*;

fn asking() -> Value {
    json!({ "permission": { "rules": { "edit": "ask", "shell": "ask" } } })
}

/// Has `check` answer the asks of `calls`, first in a chat and then in a plain run.
fn in_both(
    calls: &[(&'static str, Value)],
    check: impl Fn(&Terminal, &Project, &dyn Fn(&str), &Provider),
) {
    for is_chat in [true, false] {
        let provider = Provider::playing(calls.iter().map(|call| Answer::calls([call.clone()])));
        let project = project(&provider, asking());
        project.write("a.txt", "one\ntwo\n");
        let terminal = if is_chat {
            let chat = Chat::open(&project, ANY_KERNEL);
            chat.say("go");
            chat.into_terminal()
        } else {
            Terminal::in_colour(project.command(&format!("run go {ANY_KERNEL}")), 120, 40)
        };
        check(&terminal, &project, &|line| _ = terminal.press(&format!("{line}\r")), &provider);
    }
}

#[test]
fn an_edit_is_a_coloured_diff_and_the_reason_for_a_no_reaches_the_model() {
    in_both(
        &[edit("a.txt", "two", "TWO"), edit("a.txt", "two", "2")],
        |terminal, project, answer, provider| {
            terminal.sees("@@ -1,2 +1,2 @@").sees("y once");
            assert_eq!(
                [terminal.colour_of("-two"), terminal.colour_of("+TWO")],
                [Color::Idx(1), Color::Idx(2)]
            );
            answer("yes, but use a digit");
            terminal.until("asked again", |shown| {
                shown
                    .rsplit("@@")
                    .next()
                    .is_some_and(|it| it.contains("+2") && it.contains("y once"))
            });
            assert_eq!(project.read("a.txt"), "one\ntwo\n");
            answer("y");
            terminal.sees("done");
            assert_each_has(
                &provider.last().results(),
                &["which was refused: yes, but use a digit", "Replaced 1"],
            );
            assert_eq!(project.read("a.txt"), "one\n2\n");
        },
    );
}

#[test]
fn a_long_command_is_shown_whole() {
    let lines = Vec::from_iter((1..=300).map(|number| format!("echo line-{number}")));
    in_both(&[shell(&lines.join("\n"))], |terminal, _, answer, provider| {
        terminal.sees("y once");
        if terminal.screen().alternate_screen() {
            terminal.sees("rows 1 to").sees("of 301").press(&"\x1b[6~".repeat(100));
        } else {
            assert!(
                lines.iter().all(|line| terminal.printed().contains(&format!("  | {line}\r\n")))
            );
        }
        terminal.sees("| echo line-300");
        answer("n");
        terminal.sees("done");
        assert_each_has(&provider.last().results(), &["which was refused."]);
    });
}

#[test]
fn always_covers_edits_or_one_command_and_lifts_no_other_ask() {
    let calls = [
        write("b.txt", "b"),
        write("c.txt", "c"),
        shell("echo one"),
        shell("echo one"),
        shell("echo two"),
        ("shell", json!({ "command": "echo one", "workdir": "sub" })),
        write("../outside.txt", "x"),
    ];
    in_both(&calls, |terminal, project, answer, provider| {
        project.write("sub/file", "");
        for (subject, scope, line) in [
            ("write b.txt", "(edits)", "a"),
            ("shell echo one", "(this exact command)", "always"),
            ("shell echo two", "(this exact command)", "n"),
            ("shell echo one", "(this exact command)", "n"),
            ("write ../outside.txt", "always", "n"),
        ] {
            let question = format!("to call `{subject}`");
            terminal.until(&question, |shown| {
                let latest = shown.rsplit_once("Allow `").unwrap_or_default().1;
                latest.contains(&question) && latest.contains(scope)
            });
            answer(line);
        }
        terminal.sees("done");
        assert_each_has(
            &provider.last().results(),
            &["Wrote", "Wrote", "one", "one", "refused", "refused", "refused"],
        );
        assert_eq!(events(project, "ask_answered").len(), 5);
    });
}

#[test]
fn always_outlasts_the_process_and_never_lifts_a_deny_or_holds_for_another_run() {
    let provider = Provider::new(|request| match request.latest().strip_prefix("write ") {
        Some(name) => Answer::calls([write(name, "x")]),
        None => echo(request),
    });
    let rules = json!({ "edit": { "*": "ask", "prod/*": "ask", "locked/*": "deny" } });
    let project = project(&provider, json!({ "permission": { "rules": rules } }));
    let chat = Chat::open(&project, "");
    chat.say("write a").sees("y once");
    chat.turn("a", "heard Wrote");
    chat.quit();

    let chat = Chat::open(&project, "last");
    chat.turn("write b", "bytes to b").turn("write locked/c", "heard Permission denied");
    chat.say("write prod/d")
        .sees("(edits of `prod/*`)")
        .press("\x1b")
        .sees("which was refused")
        .loses("── working");
    chat.say("/new").loses("write prod/d");
    chat.say("write e").sees("y once");
}

#[test]
fn a_question_takes_numbers_or_words() {
    let options =
        json!([{ "label": "Postgres", "description": "the usual" }, { "label": "SQLite" }]);
    let questions = json!({ "questions": [
        { "question": "Which stores?", "header": "Store", "options": options, "multiple": true },
        { "question": "Which first?", "options": options },
    ] });
    in_both(&[("question", questions)], |terminal, _, answer, provider| {
        terminal.sees("| Which stores?").sees("1. Postgres: the usual").sees("Type numbers");
        answer("2, 1");
        terminal.sees("| Which first?").sees("Type a number");
        answer("neither");
        terminal.sees("done");
        assert_eq!(
            provider.last().latest(),
            "Which stores?\n> SQLite; Postgres\n\nWhich first?\n> neither"
        );
    });
}

#[test]
fn a_draft_that_is_being_typed_is_never_taken_for_an_answer() {
    let hold = Hold::default();
    let held = hold.clone();
    let provider = Provider::new(move |request| match request.latest() {
        "go" => {
            held.wait();
            Answer::calls([write("b.txt", "b")])
        }
        _ => echo(request),
    });
    let project = project(&provider, asking());
    let chat = Chat::open(&project, "");
    chat.say("go").press("y").sees("› y");
    hold.release();
    chat.sees("y once").press("\r");
    chat.say("not that file").sees("heard Permission denied").sees("› y");
    assert!(!project.path("b.txt").exists());
}

#[test]
fn a_typed_line_leaves_no_stale_row_in_the_live_tree() {
    let provider = Provider::new(|request| match request.latest() {
        "go" => Answer::calls([
            ("task", task("oracle", json!({}))),
            ("task", task("explorer", json!({}))),
        ]),
        latest if latest.contains("work of oracle") => Answer::silence(),
        _ => Answer::text("found"),
    });
    let project = project(&provider, json!({}));
    let terminal = Terminal::start(project.command("run go"));
    terminal.sees("completed").sees("task oracle");
    let frames = terminal.press("\r\r").printed().matches("orchestrator").count();
    wait_until(|| terminal.printed().matches("orchestrator").count() > frames + 2);
    terminal.until("drawn whole", |shown| shown.contains("completed"));
    let shown = terminal.shown();
    assert!(
        shown.matches("orchestrator").count() == 1 && !shown.contains("task explorer"),
        "{shown}"
    );
    terminal.signal(rustix::process::Signal::INT);
    assert!(terminal.sees("To go on").is_cooked());
}
