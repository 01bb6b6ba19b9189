//! The file tools on files as people really save them, and on files that others change.

use std::fs;

use crate::support::*;

fn results(project: &Project, calls: &[(&'static str, Value)]) -> Vec<String> {
    make_calls(project, json!({}), "", calls).1
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

#[test]
fn a_file_keeps_its_encoding_mark_and_line_endings() {
    let forms: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        latin1,
    ];
    for save in forms {
        let (project, old) = (Project::empty(), save("size = 1\n# die Größe für alle\nend\n"));
        project.write("a", &old).write("b", &old);
        let seen = results(
            &project,
            &[
                edit("a", "1\n# die Größe", "2\n\n# die Höhe"),
                read("b"),
                write("b", "schön\nneu\n"),
                ("grep", json!({ "pattern": "^# die Höhe.*e$" })),
            ],
        );
        assert_has(&seen[1], &["1: size = 1\n2: # die Größe für alle\n3: end\n"]);
        assert_eq!(seen[3], "a:3: # die Höhe für alle\n");
        let saved = ["a", "b"].map(|name| fs::read(project.path(name)).unwrap());
        let wanted = ["size = 2\n\n# die Höhe für alle\nend\n", "schön\nneu\n"].map(save);
        assert_eq!(saved, wanted, "{seen:?}");
    }
}

#[test]
fn each_line_of_a_mixed_file_keeps_its_own_ending() {
    let project = Project::empty();
    project.write("a", "red\ngreen\r\nblue\nblack\r\n").write("b", "red\ngreen\r\nblue\n");
    results(
        &project,
        &[edit("a", "red\ngreen\nblue", "red\nteal\nblue"), read("b"), write("b", "green\nblue\n")],
    );
    assert_eq!(project.read("a"), "red\nteal\r\nblue\nblack\r\n");
    assert_eq!(project.read("b"), "green\r\nblue\n");
}

#[test]
fn what_cannot_be_saved_without_damage_is_refused_with_its_cause() {
    let project = Project::empty();
    let files: [(_, &[u8]); 3] = [
        ("old", &latin1("die Größe für alle\n")),
        ("stray", b"gr\xc3\xb6\xc3\x9fer \xff\n"),
        ("wide", b"a\0b\0\n\0"),
    ];
    for (name, bytes) in files {
        project.write(name, bytes);
    }
    let calls = [
        read("old"),
        edit("old", "alle", "→"),
        read("stray"),
        edit("stray", "er", "e"),
        read("wide"),
    ];
    assert_each_has(
        &results(&project, &calls),
        &[
            "not UTF-8; it seems to be windows-1252",
            "windows-1252, which has no `→`",
            "not wholly valid UTF-8; the other bytes are shown as \u{fffd}]\n1: größer",
            "would damage",
            "UTF-16 without a byte-order mark",
        ],
    );
    assert!(files.iter().all(|(name, bytes)| fs::read(project.path(name)).unwrap() == *bytes));
}

#[test]
fn write_replaces_only_what_the_session_has_seen_as_it_is_now() {
    let project = Project::empty();
    project.write("f", "one\ntwo\nthree\n");
    let part = |offset: usize| ("read", json!({ "filePath": "f", "offset": offset, "limit": 1 }));
    let calls = [
        (write("f", "a"), "you have not read it"),
        (part(1), "1: one"),
        (part(3), "3: three"),
        (write("f", "b"), "Read on from offset 2"),
        (read("./f"), "3: three"),
        (shell("echo four >> f"), "no output"),
        (write("f", "c"), "has changed since you read it"),
        (read("f"), "4: four"),
        (edit("f", "one", "1"), "Replaced 1"),
        (write("f", "d"), "Wrote"),
        (write("f", "e"), "Wrote"),
    ];
    let (calls, parts): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    assert_each_has(&make_calls(&project, json!({}), ANY_KERNEL, &calls).1, &parts);
    assert_eq!(project.read("f"), "e");
}

#[test]
fn what_a_session_has_seen_outlasts_its_process() {
    let call = |(tool, arguments)| Answer::call(tool, arguments);
    let provider =
        Provider::playing([call(read("f")), Answer::text("seen"), call(write("f", "new"))]);
    let project = Project::on(&provider, json!({}));
    project.write("f", "old").run("").exits(0);
    project.resume("more").exits(0);
    assert_eq!(project.read("f"), "new");
}

#[test]
fn a_missed_edit_shows_the_nearest_text_to_one_who_may_read_it() {
    let project = Project::empty();
    project.write("f", "start\na = 1 \nb = 2 \n\nlet total = price * count;\n");
    project.write("secret", "a = 1 \n");
    let calls = [
        edit("f", "a = 1\nb = 2", "x"),
        edit("f", "let total = prices * count;", "x"),
        edit("f", "nothing like it", "x"),
        edit("secret", "a = 1\n", "x"),
    ];
    let rules = json!({ "permission": { "rules": { "read": { "secret": "deny" } } } });
    assert_each_has(
        &make_calls(&project, rules, "", &calls).1,
        &[
            "only in spaces or tabs, which may be at a line's end:\n2: a = 1 \n3: b = 2 ",
            "The nearest text is:\n5: let total = price * count;",
            "was not found. Read the file",
            "was not found. Read the file",
        ],
    );
}
