//! The slash commands that are no switch, and titles.

use super::driver::*;
use crate::support::*;

#[test]
fn council_adds_an_instruction_for_one_turn() {
    let provider = Provider::new(echo);
    let project = project(&provider, json!({}));
    let chat = Chat::open(&project, "");
    chat.turn("/council Is it safe?", "heard Is it safe?").sees("+ /council");
    assert_has(provider.last().latest(), &["`council_run` once", "`background` true", "nextStep"]);
    chat.turn("thanks", "heard thanks");
    assert_eq!(provider.last().latest(), "thanks");
    chat.say("/agent build")
        .say("/council why")
        .sees("`build` does not have the `council_run` tool");
}

#[test]
fn a_skill_takes_a_free_name_and_an_ambiguous_one_is_picked() {
    let provider = Provider::new(echo);
    let project = project(&provider, json!({}));
    for (folder, name, more) in [
        (".zuno/skill/tidy", "tidy", ""),
        (".zuno/skill/diff", "diff", ""),
        (".zuno/skill/graph", "graph", ""),
        (".agents/skills/graph", "graph", ""),
        (".zuno/skill/hand", "hand", "requiredTools: [task]\n"),
    ] {
        let text = format!("---\nname: {name}\ndescription: d\n{more}---\nbody of {folder}");
        project.write(&format!("{folder}/SKILL.md"), text);
    }
    let chat = Chat::open(&project, "--agent build");
    chat.turn("/tidy the parser", "heard the parser");
    assert_has(provider.last().latest(), &["body of .zuno/skill/tidy"]);
    assert!(!provider.last().system().contains("- hand"));
    chat.say("/hand x").sees("skill `hand` needs `task`");
    chat.say("/graph x").sees("several skills are called `graph`");
    chat.say("/skill").sees("graph#2").press("graph#2\t");
    chat.turn("draw it", "heard draw it");
    assert_has(provider.last().latest(), &["body of .zuno/skill/graph"]);
    chat.say("/diff").sees("No change is on the record");
}

#[test]
fn a_configured_command_is_expanded_and_its_switches_last_one_turn() {
    let provider = Provider::new(echo);
    let commands = json!({
        "fix": { "template": "Fix $1 by $2 for $$0" },
        "diff": { "template": "mine" },
        "look": { "template": "Find $ARGUMENTS.", "agent": "explorer" },
    });
    let project = project(&provider, json!({ "command": commands }));
    project.write(
        ".zuno/command/team/think.md",
        "---\nagent: plan\nmodel: p/small\n---\nThink about @a.txt",
    );
    project.write("a.txt", "not attached");
    let chat = Chat::open(&project, "");
    chat.turn("/fix #7 using $1 twice", "heard Fix #7");
    assert_eq!(provider.last().latest(), "Fix #7 by using $1 twice for $$0");
    chat.turn("/diff", "heard mine").turn("/team/think hard", "heard Think");
    let request = provider.last();
    assert_eq!((request.latest(), request.model()), ("Think about @a.txt\n\nhard", "small"));
    assert!(!request.tools().contains(&"edit"));
    chat.turn("/look the parser", "heard Find the parser.");
    let request = provider.last();
    assert_has(request.latest(), &["Call `task` once", "`explorer`"]);
    assert!(request.model() == "big" && request.tools().contains(&"edit"));

    chat.say("/fxi x").sees("did you mean `/fix`?");
    chat.turn("/etc/hosts is odd", "heard /etc/hosts is odd");
}

#[test]
fn compact_replaces_the_history_and_the_conversation_goes_on() {
    let provider = Provider::new(|request| match request.latest() {
        _ if request.tools().is_empty() => Answer::text("the gist"),
        "hang" => Answer::calls([shell("sleep 100")]),
        _ => echo(request),
    });
    let project = project(&provider, json!({ "small_model": "p/small" }));
    let chat = Chat::open(&project, ANY_KERNEL);
    chat.say("/compact").sees("has not begun");
    chat.turn("remember plums", "heard remember plums").say("hang").sees("● shell sleep 100");
    chat.interrupt().sees("took effect is unknown").loses("── working");
    chat.turn("/compact", "now a summary");
    assert_eq!(provider.last().model(), "small");
    assert_has(provider.last().latest(), &["plums", "whether it took effect is unknown"]);
    chat.turn("and now?", "heard and now?");
    let request = provider.last();
    assert!(request.has("the gist") && !request.has("plums") && request.results().is_empty());
}

#[test]
fn undo_takes_back_one_turn_at_a_time_and_the_model_is_told() {
    let provider = Provider::new(|request| match request.latest().strip_prefix("write ") {
        Some(name) => Answer::calls([write(name, "written\n")]),
        None => echo(request),
    });
    let project = project(&provider, json!({}));
    project.commit_all();
    let chat = Chat::open(&project, "");
    chat.turn("write a.txt", "to a.txt").turn("write b.txt", "to b.txt");
    chat.say("/diff").sees("+++ b/a.txt").sees("+++ b/b.txt");
    assert_eq!(chat.colour_of("+written"), vt100::Color::Idx(2));
    let exist = || ["a.txt", "b.txt"].map(|name| project.path(name).exists());
    chat.say("/undo").sees("Undid the changes");
    assert_eq!(exist(), [true, false]);
    chat.say("/undo");
    wait_until(|| exist() == [false, false]);
    chat.say("/redo").sees("Brought back");
    assert_eq!(exist(), [true, false]);

    project.write("a.txt", "mine now\n");
    chat.say("/undo").sees("would lose later edits");
    chat.turn("go on", "heard go on");
    assert_has(provider.last().latest(), &["undone or restored", "a.txt, b.txt"]);
}

#[test]
fn a_chat_gets_one_title_from_the_small_model_and_a_headless_run_pays_for_none() {
    let provider = Provider::new(|request| match request.model() {
        "small" => Answer::text("\n\"Plum \u{1b}[2J harvest\"\nAnd more."),
        _ => echo(request),
    });
    let project = Project::on(&provider, json!({ "small_model": "p/small" }));
    project.run("").exits(0);
    assert_eq!(provider.count(), 1);

    let chat = Chat::open(&project, "");
    chat.turn("when are plums ripe?", "heard when")
        .turn("thanks", "heard thanks")
        .sees("harvest ──");
    chat.quit();
    let asked = Vec::from_iter(provider.requests().into_iter().filter(|it| it.model() == "small"));
    assert!(
        asked.len() == 1
            && asked[0].tools().is_empty()
            && asked[0].latest() == "when are plums ripe?"
    );
    project.zuno("runs list").exits(0).says(&["Plum \\u{1b}[2J harvest"]);
    project.zuno("usage --by model").exits(0).says(&["p/small"]);
}

#[test]
fn a_title_that_fails_is_not_tried_again_and_fails_nothing() {
    let provider = Provider::new(|request| match request.model() {
        "small" => Answer::error(500, "server_error", "overloaded"),
        _ => echo(request),
    });
    let project = Project::on(&provider, json!({ "small_model": "p/small" }));
    let chat = Chat::open(&project, "");
    chat.turn("hello", "heard hello");
    chat.quit();
    assert_eq!(provider.count(), 2);
    project.zuno("runs list").exits(0).says(&["completed", "orchestrator: hello"]);
}
