//! The list of a batch's targets, as people save it.

use crate::support::*;

fn project() -> Project {
    let project = Project::planned(&Provider::echoing(), json!({}), "nodes: [{ id: a, run: ls }]");
    project.write("a/x", "").write("b c/x", "").write("d #1/x", "").write("../home/e/x", "");
    project
}

fn workspaces(ran: &Ran) -> Vec<String> {
    Vec::from_iter(ran.items().iter().map(|item| item["workspace"].as_str().unwrap().to_owned()))
}

#[test]
fn every_usual_form_gives_the_same_targets() {
    let clean = "a\nb c\nd #1\n~/e\n";
    let utf16 = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 8] = [
        clean.into(),
        clean.trim_end().into(),
        clean.replace('\n', "\r").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "\u{feff}# ours\r\n\r\na\r\n  \t\r\n\u{feff}b c \r\n  // theirs\r\nd #1\r\n~/e".into(),
        "a  # the first\n\"b c\"\t# the second\nd #1\n'~/e'\n".into(),
        "{\"workspace\": \"a\", \"ref\": null} # one\r\n{\"workspace\": \"b c\"}\nd #1\n~/e\n"
            .into(),
        "\u{a0}a\u{a0}\nb c\nd #1\n~/e\n\n\n".into(),
    ];
    let project = project();
    for form in forms {
        project.write("list", &form);
        let ran = project.batch("list", "--dry-run").exits(0);
        assert_eq!(
            workspaces(&ran),
            ["a", "b c", "d #1", "~/e"],
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
    let ran = project.zuno_with_input(&Project::batch_line("-", ""), "a\r\n").exits(0);
    assert_eq!(ran.items()[0]["output"], "x\n");
}

#[test]
fn a_duplicate_is_named_and_runs_once() {
    let project = project();
    project.shell("ln -s a link").exits(0);
    let urls = "git@git.example:o/r.git\ngit@git.example:o/r/\ngit@git.example:o/r#v1";
    project.write(
        "list",
        format!("a\n./a/\nlink\n{urls}\n{}", json!({ "workspace": "a", "prompt": "other" })),
    );
    let ran = project.batch("list", "--dry-run").exits(0).says(&[
        "`./a/` on line 2 of `list` is a duplicate of line 1",
        "`link` on line 3",
        "on line 5 of `list` is a duplicate of line 4",
        "lines 1 and 7 of the list work in `a` at the same time",
    ]);
    assert_eq!(workspaces(&ran), ["a", "git@git.example:o/r.git", "git@git.example:o/r", "a"]);
}

#[test]
fn a_folder_inside_another_target_earns_a_warning() {
    let project = project();
    project.write("a/inner/x", "").write("list", "a/inner\nb c\na\n");
    project
        .batch("list", "--dry-run")
        .exits(0)
        .says(&["lines 3 and 1 of the list work in `a/inner`"]);
    project.batch("list", "--dry-run --jobs 1").exits(0).never_says("warning:");
}

#[test]
fn a_line_that_cannot_be_read_refuses_the_whole_list_and_says_why() {
    let project = project();
    for (line, said) in [
        (r#"{"workspace": "a", "promt": "x"}"#, "did you mean `prompt`?"),
        (r#"{"workspace": "a", "inputs": []}"#, "`inputs` must be an object"),
        (r#"{"workspace": "a", "ref": 1.10}"#, "`ref` must be a string"),
        (r#"{"workspace": "a"},"#, "something follows it"),
        (r#"{"prompt": "x"}"#, "it has no `workspace`"),
        ("{workspace: a}", "not a JSON object"),
        (r#"["a", "b"]"#, "one target on each line"),
        ("https://git.example/r#--upload-pack=x", "is not a branch, a tag or a commit"),
        ("https://git.example/r #v1", "could be a ref or a comment"),
        ("acme/web\tThe site\tpublic", "several columns"),
        ("https://git.example/r,main", "several columns"),
        ("https://me:hunter2@git.example/r", "holds a credential"),
        ("https://ghp_hunter2@git.example/r", "holds a credential"),
    ] {
        project.write("list", format!("a\n{line}\n"));
        project.batch("list", "").exits(2).says(&["line 2 of `list`", said]).never_says("hunter2");
    }
    for (content, said) in [(&b"# none\n"[..], "has no target"), (b"caf\xe9\n", "not UTF-8")] {
        project.write("list", content).batch("list", "").exits(2).says(&[said]);
    }
    project.batch("absent", "").exits(2).says(&["cannot read the list of targets from `absent`"]);
    project.batch("/dev/zero", "").exits(2).says(&["larger than 64 MiB"]);
    assert!(!project.path("../home/.local/state/zuno").exists());
}

#[test]
fn a_url_cannot_name_a_program() {
    let project = project();
    project.write("../home/.gitconfig", "[protocol \"ext\"]\nallow = always\n");
    project.write("list", format!("ext::touch {}\n", project.path("ran").display()));
    project.batch("list", "").exits(1).says(&["cannot clone", "not allowed"]);
    assert!(!project.path("ran").exists());
}

#[test]
fn the_examples_list_can_be_run() {
    let project = Project::example("dependency-upgrade");
    project.zuno("plan --trust-project -o plan.json").exits(0);
    let ran = project.zuno("batch plan.json --each repos.txt --workflow ship --input crate=serde --dry-run --format json");
    assert_eq!(ran.exits(0).statuses(), "completed completed completed");
}
