//! The transcript, the composer, and the terminal itself.

use rustix::process::Signal;
use vt100::Color;

use super::driver::*;
use crate::support::*;

const MARKDOWN: &str = "# Plan\n\nUse **bold** and [docs](https://example.com).\n\n- 第一の項目\n\n\
    ```rust\nfn delay() -> u32 { 200 } // why\n```\n\n| a | b |\n|---|---|\n| 漢字 | 1 |\n";

#[test]
fn an_answer_is_markdown_with_coloured_code_and_its_reasoning_is_folded() {
    let thought = json!({ "reasoning_content": "first thought\nlast thought" });
    let answer = Answer::deltas(&[thought, json!({ "content": MARKDOWN })])
        .then(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }));
    let provider = Provider::playing([answer]);
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.turn("go", "漢字 │ 1");
    assert_has(
        &chat.shown(),
        &["\nPlan", "Use bold and docs (https://example.com).", "• 第一の項目", "a    │ b"],
    );
    let colours = ["fn ", "delay", "200"].map(|text| chat.colour_of(text));
    assert_eq!(colours, [Color::Idx(5), Color::Idx(4), Color::Idx(1)]);
    assert!(
        chat.shown().contains("▸ thinking: last thought")
            && !chat.shown().contains("first thought")
    );
    chat.press("\x0f").sees("first thought");
}

#[test]
fn text_is_shown_while_it_arrives_and_laid_out_again_when_the_window_changes() {
    const START: &str = "HTTP/1.1 200 OK\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"あいうえおかきくけこさしすせそたちつてと end\"}}]}\n\n";
    let provider = Provider::playing([Answer::Stall { start: START, beat: "" }]);
    let project = project(&provider, json!({}));
    let chat = Chat::sized(&project, "", 80, 24);
    chat.say("go").sees("あいうえおかきくけこさしすせそたちつてと end").sees("── working");
    chat.resize(21, 10).sees("あいうえおかきくけこ\nさしすせそたちつてと");
    for (columns, rows) in [(1, 1), (2, 3), (200, 50)] {
        chat.resize(columns, rows);
    }
    chat.sees("たちつてと end");
    chat.status_has("orchestrator").interrupt().sees("· interrupted").sees("たちつてと end");
    chat.turn("again", "done");
}

#[test]
fn a_command_shows_its_output_while_it_runs() {
    let line =
        r"printf '\033[31mbuilding\033[0m\n'; until [ -e go ]; do sleep 0.05; done; echo built";
    let provider = Provider::playing([Answer::calls([shell(line)])]);
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, ANY_KERNEL);
    chat.say("go").sees("● shell").sees("│ building");
    project.write("go", "");
    chat.sees("✓ shell").sees("│ built");
}

#[test]
fn no_text_of_a_model_or_a_file_can_send_the_terminal_a_sequence() {
    const HOSTILE: &str = "\u{1b}]52;c;eA==\u{7}\u{1b}[?1049l\u{9b}2J\u{202e}&#27;]0;x&#7;";
    let provider = Provider::new(|request| match (request.model(), request.turn()) {
        ("big", 0) => Answer::calls([
            (HOSTILE, json!({ HOSTILE: HOSTILE })),
            ("plan_update", json!({ "action": "create", "steps": [{ "title": HOSTILE }] })),
            (
                "question",
                json!({ "questions": [{ "question": HOSTILE, "header": HOSTILE, "options": [{ "label": HOSTILE }] }] }),
            ),
            write(&format!("{HOSTILE}.txt"), HOSTILE),
        ]),
        _ => {
            Answer::text(&format!("{HOSTILE}\n\n```sh\n{HOSTILE}\n```\n\n[a](<{HOSTILE}>) the end"))
        }
    });
    let project = Project::on(
        &provider,
        json!({ "small_model": "p/small", "permission": { "rules": { "edit": "ask" } } }),
    );
    project.commit_all();
    let chat = Chat::open(&project, "");
    chat.say("go").sees("Type a number");
    chat.say("1").sees("y once");
    chat.turn("y", "the end").say("/diff").sees("+++").press("\x0f@").sees("── files").sees(".txt");
    chat.press(&format!("\x1b[200~{}\x1b[201~", HOSTILE.replace('\u{9b}', ""))).loses("── files");
    let printed = chat.printed();
    for sequence in ["\u{1b}]", "\u{7}", "\u{1b}[?1049l", "\u{9b}", "\u{202e}"] {
        assert!(!printed.contains(sequence), "{sequence:?}");
    }
}

#[test]
fn the_terminal_is_given_back_after_each_signal_and_the_run_can_go_on() {
    let provider =
        Provider::new(
            |request| if request.latest() == "hang" { Answer::silence() } else { echo(request) },
        );
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT] {
        let project = project(&provider, json!({}));
        let chat = Chat::open(&project, "");
        chat.turn("hello", "heard hello").say("hang").sees("── working");
        let screen = chat.screen();
        assert!(!chat.is_cooked() && screen.alternate_screen() && screen.bracketed_paste());
        chat.signal(signal);
        let screen = chat.sees("To go on").screen();
        assert!(
            chat.is_cooked()
                && !screen.alternate_screen()
                && !screen.bracketed_paste()
                && !screen.hide_cursor()
        );
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        chat.into_terminal().exits(130);
        assert_eq!(events(&project, "run_finished")[1]["error"]["kind"], "interrupted");
    }
}

#[test]
fn the_composer_has_several_lines_paste_history_and_files() {
    let provider = Provider::new(echo);
    let project = project(&provider, json!({}));
    project
        .write("src/my notes.txt", "the notes")
        .write("src/main.rs", "the code")
        .write("../home/key", "a secret");
    let chat = Chat::open(&project, "");
    chat.press("one\ntwo \x1b[200~three\r/four\x1b[201~").sees("  /four");
    assert_eq!(provider.count(), 0, "a pasted line break sends nothing");
    chat.turn("", "heard one");
    assert_eq!(provider.last().latest(), "one\ntwo three\n/four");

    chat.press("see @notes").sees("▸ src/my notes.txt").press("\t").sees("@\"src/my notes.txt\"");
    chat.turn("and @src/main.rs, not @../home/key or me@src", "heard see")
        .sees("+ file src/main.rs");
    assert_has(provider.last().latest(), &["the notes", "the code"]);
    assert!(!provider.last().has("a secret"));

    chat.press("draft").press(UP).press(UP).loses("› draft").press(&DOWN.repeat(2)).sees("› draft");
    chat.press("\x03").loses("› draft").press(&UP.repeat(3)).press("\r");
    wait_until(|| provider.count() == 3);
    assert_eq!(provider.last().latest(), "one\ntwo three\n/four");
}

#[test]
fn enter_queues_a_message_behind_the_turn_and_the_leader_steers_it() {
    let hold = Hold::default();
    let held = hold.clone();
    let provider = Provider::new(move |request| {
        held.wait();
        echo(request)
    });
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("first");
    wait_until(|| provider.count() == 1);
    chat.say("afterwards")
        .sees("queued: afterwards")
        .press("at once\x18\r")
        .sees("steering: at once");
    hold.release();
    chat.sees("heard afterwards");
    assert_eq!(
        Vec::from_iter(provider.requests().iter().map(Request::latest)),
        ["first", "at once", "afterwards"]
    );
}

#[test]
fn a_queued_message_is_a_draft_again_after_an_interrupt_and_in_a_later_process() {
    let provider = Provider::new(|request| match request.latest() {
        "hang" => Answer::silence(),
        _ => echo(request),
    });
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.say("hang").sees("── working");
    chat.say("stale").sees("queued: stale");
    chat.interrupt().sees("in the draft again").sees("› stale").press("\x03");
    chat.turn("correction", "heard correction");

    chat.say("hang").sees("── working");
    chat.say("leftover").sees("queued: leftover");
    chat.say("/agent plan").say("held").sees("waiting: held");
    assert_has(&chat.quit(), &["This was not sent:\r\nheld"]);
    let chat = Chat::open(&project, "last");
    chat.sees("in the draft again").sees("› leftover").press("\x03");
    chat.turn("newer", "heard newer");
    assert!(provider.requests().iter().all(|it| !it.has("stale") && !it.has("leftover")));
}

#[test]
fn a_long_history_scrolls_and_stays_where_it_is_put() {
    let lines = Vec::from_iter((1..=200).map(|number| format!("row {number}.")));
    let provider = Provider::playing([Answer::text(&lines.join("\n"))]);
    let project = project(&provider, json!({}));
    let chat = Chat::sized(&project, "", 80, 24);
    chat.turn("go", "row 200.").press(&"\x1b[5~".repeat(20)).sees("› go").sees("more below");
    chat.press("\x1b[<65;1;1M").loses("› go").sees("row 2.");
    chat.press(&"\x1b[6~".repeat(20)).sees("row 200.").loses("more below");
}

#[test]
fn a_message_that_is_refused_is_a_draft_again_and_a_failed_turn_ends_no_chat() {
    let provider = Provider::playing([Answer::error(401, "invalid_api_key", "bad key")]);
    let project = project(&provider, json!({}));
    project.write("shot.png", PNG);
    let chat = Chat::open(&project, "");
    chat.say("look at @shot.png now").sees("shot.png").sees("· ").sees("› look at @shot.png now");
    chat.until("refused", |shown| shown.contains("image")).press("\x03").loses("› look");
    assert_eq!(provider.count(), 0);
    chat.turn("hello", "bad key").turn("again", "done");
    assert_eq!(chat.shown().matches("bad key").count(), 1);
}

#[test]
fn a_chat_needs_a_terminal_a_sound_config_and_a_run_that_nobody_else_has() {
    let provider = Provider::new(echo);
    let project = project(&provider, json!({}));
    project.zuno("chat").exits(2).says(&["needs a terminal", "zuno run"]);
    let first = Chat::open(&project, "");
    first.turn("hello", "heard hello");
    assert_has(
        &Terminal::start(project.command("chat last")).exits(3),
        &["in use by another process"],
    );
    project.write(".zuno/zuno.json", r#"{ "modle": 1 }"#);
    assert_has(&Terminal::start(project.command("chat")).exits(3), &["unknown-key", "modle"]);
}

#[test]
fn the_picture_in_the_readme_is_current() {
    let provider = Provider::new(|request| {
        let answer = "`delay` doubles without a limit, so the tenth retry waits over three minutes:\n\n\
            ```rust\nfn delay(attempt: u32) -> Duration {\n    BASE * 2u32.pow(attempt) // no cap\n}\n```";
        let turn = |thought: &str, text: &str, (name, arguments): (&str, Value)| {
            let call = json!({ "index": 0, "id": "c", "function": { "name": name, "arguments": arguments.to_string() } });
            let usage = json!({ "prompt_tokens": 9000, "completion_tokens": 150 });
            Answer::deltas(&[json!({ "reasoning_content": thought }), json!({ "content": text, "tool_calls": [call] })])
                .then(json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }], "usage": usage }))
        };
        let search = task("explorer", json!({ "objective": "Find where retries are timed" }));
        let cap =
            edit("src/retry.rs", "BASE * 2u32.pow(attempt)", "(BASE * 2u32.pow(attempt)).min(MAX)");
        match (request.is_child(), request.turn()) {
            (true, _) => Answer::text("src/retry.rs").using(Some((9000, 150))),
            (_, 0) => turn("I need to see where the delay comes from.", "", ("task", search)),
            _ => turn("A cap is the smallest change.", answer, cap),
        }
    });
    let model = json!({ "limit": { "context": 200_000, "output": 8000 }, "cost": { "input": 3, "output": 15 } });
    let config = json!({
        "model": "acme/large",
        "provider": { "acme": { "options": { "baseURL": provider.url }, "models": { "large": model } } },
        "permission": { "rules": { "edit": "ask" } },
    });
    let project = project(&provider, config);
    project.write(
        "src/retry.rs",
        "fn delay(attempt: u32) -> Duration {\n    BASE * 2u32.pow(attempt)\n}\n",
    );
    let chat = Chat::sized(&project, "", 90, 31);
    chat.say("Why do retries take so long? Fix it.").sees("Esc says no");
    chat.status_has("$0.0878");

    let screen = chat.screen();
    let mut text = String::new();
    for row in 0..screen.size().0.get() {
        let mut last = String::new();
        for cell in (0..screen.size().1.get()).filter_map(|column| screen.cell(row, column)) {
            let colour = if let Color::Idx(index) = cell.fgcolor() { 30 + index } else { 39 };
            let weight = if cell.bold() { 1 } else { 2 * u8::from(cell.dim()) };
            let style = format!("\x1b[0;{weight};{colour}m");
            if style != last {
                text += &style;
                last = style;
            }
            text += if cell.has_contents() { cell.contents() } else { " " };
        }
        text += "\x1b[0m\n";
    }
    let picture =
        anstyle_svg::Term::new().render_svg(&text).replace("opacity: 0.4", "opacity: 0.7");
    expect_file![repository().join("docs/chat.svg")].assert_eq(&picture);
}
