//! Where `check` points in an expression, and that what it accepts holds when the workflow runs.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn a_finding_is_at_its_column_however_the_string_is_written() {
    let json = |when: &str| {
        format!(
            "{{ \"inputs\": {{ \"base\": {{ \"type\": \"string\" }} }}, \"nodes\": [{{ \"id\": \"a\", \"agent\": \"oracle\", \"when\": {when} }}] }}"
        )
    };
    let yaml = |when: &str| {
        format!(
            "inputs: {{ base: {{ type: string }} }}\nnodes:\n  - id: a\n    agent: oracle\n    when: {when}\n"
        )
    };
    for (file, text) in [
        ("w.json", json(r#""'é😀' == inputs.bsae""#)),
        ("w.jsonc", json(r#""\"\u00e9\ud83d\ude00\\n\" ==\n\tinputs.bsae""#)),
        ("w.yaml", yaml("size('é😀') > 1 && inputs.bsae == ''")),
        ("w.yaml", yaml("'inputs.base != ''é'' && inputs.bsae == inputs.base'")),
        ("w.yaml", yaml(r#""\"\x41\u00e9\" == inputs.bsae""#)),
        ("w.yaml", yaml("size('a') > 1 &&\n      inputs.bsae == ''")),
        ("w.yml", yaml(">-\n      size('é') > 1 &&\n\n      inputs.bsae == ''")),
        (
            "w.yaml",
            yaml("| # a comment\n      size('a') > 1 &&\n        inputs.bsae == ''")
                .replace('\n', "\r\n"),
        ),
    ] {
        let project = Project::offline(json!({}));
        let findings = project.write(&format!(".zuno/workflow/{file}"), &text).findings("");
        let (line, before) = text
            .lines()
            .enumerate()
            .find_map(|(index, line)| Some((index + 1, line.split_once("bsae")?.0)))
            .unwrap();
        let [finding] = &findings[..] else { panic!("{text}: {findings:#?}") };
        let place = [&finding["line"], &finding["column"]];
        assert_eq!(place, [&json!(line), &json!(before.chars().count() + 1)], "{text}");
        assert_has(&finding.to_string(), &["unknown-name", "`base`"]);
    }
}

#[test]
fn a_mistake_gets_its_own_rule_and_a_suggestion() {
    for (when, rule, words) in [
        ("nodes.my-files.output == []", "unknown-name", "nodes['my-files']"),
        ("nodes.tset.exitCode == 0", "unknown-name", "`test`"),
        ("nodes.test.output.startswith('a')", "unknown-name", "startsWith"),
        ("item == 1", "unknown-name", "forEach"),
        ("${{ nodes.test.exitCode == 0 }}", "invalid-expression", "write the expression bare"),
        ("nodes.test.exitCode == '0'", "wrong-type", "a string"),
        ("nodes.test.exitCode + 0.5 > 1", "wrong-type", "double("),
        ("nodes.test.output", "wrong-type", "a boolean"),
        ("nodes.test.status == 'success'", "not-in-enum", "completed"),
        (
            "nodes.last.status == 'completed' && nodes.test.exitCode == 0",
            "dependency-cycle",
            "last",
        ),
        ("nodes.test.output.length > 0", "wrong-type", "size(nodes.test.output)"),
        ("1 < 2", "constant-condition", "true"),
    ] {
        let nodes = json!([
            { "id": "my-files", "run": "ls", "output": "lines" },
            { "id": "test", "run": "true" },
            { "id": "last", "agent": "oracle", "when": when },
        ]);
        let findings =
            Project::offline(json!({ "workflows": { "w": { "nodes": nodes } } })).findings("");
        assert_eq!(
            Vec::from_iter(findings.iter().map(|finding| &finding["rule"])),
            [rule],
            "{when}"
        );
        assert_has(&findings[0].to_string(), &[words]);
    }
}

/// A node of each kind under each key. The inputs decide which fail and which are omitted.
fn producers() -> Vec<Value> {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "number" }, "i": { "type": "integer" } }, "required": ["n"] });
    let text = json!({ "run": "[ $OK = true ]", "with": { "OK": "inputs.ok" } });
    let typed = merged(
        text.clone(),
        json!({ "run": "echo '{\"n\": 1, \"i\": 2.0}'; [ $OK = true ]", "output": schema }),
    );
    let inner = |keys: Value| json!({ "nodes": [merged(typed.clone(), merged(json!({ "id": "last" }), keys))] });
    let kinds = [
        text.clone(),
        merged(text, json!({ "with": { "OK": "inputs.ok || 1 / 0 > 0" } })),
        typed.clone(),
        inner(json!({})),
        inner(json!({ "when": "inputs.inner" })),
        inner(json!({ "continueOnError": true })),
        json!({ "workflow": "inner", "with": { "ok": "inputs.ok" } }),
    ];
    let keys = [
        json!({}),
        json!({ "when": "inputs.outer" }),
        json!({ "forEach": { "in": "[1]", "max": 1 } }),
        json!({ "forEach": { "in": "[1]", "max": 1 }, "when": "inputs.outer" }),
        json!({ "repeat": { "until": "inputs.inner", "max": 1 } }),
    ];
    let all =
        kinds.iter().flat_map(|kind| keys.iter().map(|keys| merged(kind.clone(), keys.clone())));
    all.enumerate()
        .map(|(number, node)| {
            merged(node, json!({ "id": format!("p{number}"), "continueOnError": true }))
        })
        .collect()
}

fn random_read(rng: &mut fastrand::Rng, producers: usize) -> String {
    let node = format!("nodes.p{}", rng.usize(..producers));
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let guard = pick(&[
        "",
        "has(@.output)",
        "has(@.output) && has(@.output.i)",
        "@.status == 'completed'",
        "@.status != 'omitted'",
        "@.status != 'failed'",
    ]);
    let read = pick(&[
        "@.output + ''",
        "@.output.n + 0.5",
        "@.output.i + 1",
        "@.exitCode + 1",
        "@.output.map(o, o.n + 0.5)",
        "@.items.map(i, i.item + 1)",
    ]);
    let guarded =
        if guard.is_empty() { read.to_owned() } else { format!("{guard} ? [{read}] : []") };
    if pick(&["node", "item"]) == "node" {
        return guarded.replace('@', &node);
    }
    format!("has({node}.items) ? {node}.items.map(each, {}) : []", guarded.replace('@', "each"))
}

/// The compiler gives `nodes.ID` its type and the executor its value, each with code of its own.
#[test]
fn what_check_accepts_of_a_node_is_there_however_the_node_ends() {
    let (producers, mut rng) = (producers(), fastrand::Rng::with_seed(3));
    let project = Project::offline(json!({}));
    let flag = json!({ "type": "boolean" });
    let last = merged(producers[10].clone(), json!({ "continueOnError": false }));
    project.write(
        ".zuno/workflow/inner.json",
        json!({ "inputs": { "ok": flag }, "nodes": [last] }).to_string(),
    );
    // Each read is on a line of its own, so that a finding tells which one is refused.
    let write = |reads: &[String]| {
        let head = json!({ "ok": flag, "inner": flag, "outer": flag });
        let nodes = String::from_iter(producers.iter().map(|node| format!("{node},")));
        let lines = String::from_iter(
            reads
                .iter()
                .enumerate()
                .map(|(number, read)| format!("\"v{number}\": {},\n", json!(read))),
        );
        let text = format!(
            "{{ \"inputs\": {head}, \"nodes\": [{nodes} {{ \"id\": \"ok\", \"approval\": \"?\", \"with\": {{\n{lines} }} }}] }}"
        );
        project.write(".zuno/workflow/w.json", text)
    };
    let mut accepted = Vec::new();
    for _ in 0..12 {
        let reads = Vec::from_iter((0..150).map(|_| random_read(&mut rng, producers.len())));
        let errors =
            write(&reads).findings("").into_iter().filter(|finding| finding["severity"] == "error");
        let refused = BTreeSet::from_iter(
            errors.map(|finding| finding["line"].as_u64().unwrap() as usize - 2),
        );
        accepted.extend(
            reads
                .into_iter()
                .enumerate()
                .filter(|(index, _)| !refused.contains(index))
                .map(|(_, read)| read),
        );
    }
    assert!((150..900).contains(&accepted.len()), "{}", accepted.len());
    write(&accepted);
    for [ok, inner, outer] in (0..8).map(|bits| [1, 2, 4].map(|bit| bits & bit != 0)) {
        let ran = project
            .run_workflow(&format!("--input ok={ok} --input inner={inner} --input outer={outer}"));
        assert_eq!(
            ran.instance("ok")["status"],
            "waiting",
            "{ok} {inner} {outer}: {}",
            ran.instance("ok")
        );
    }
}
