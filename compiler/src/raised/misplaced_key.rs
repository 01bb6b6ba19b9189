use zuno_diagnostics::{Change, Diagnostic, Rule, Severity, Span};

use crate::written::Written;

pub(crate) static RULE: Rule = Rule {
    id: "misplaced-key",
    severity: Severity::Error,
    summary: "A known key is written too deep, too high, or on the wrong kind of node.",
    explanation: "\
        The key would have no effect where it is. For example, a misplaced permission rule would \
        protect nothing, and a misplaced `baseURL` would leave requests going to the provider's \
        default host. `--fix` moves the key if only one place accepts it. The finding is a warning \
        for a key that affects no run, and for a key under `with`, where the name may be intended. \
        In a workflow, `prompt` and `attachments` belong on agent nodes. `stdin`, `idempotent`, \
        `sandbox` and `output: lines` belong on command nodes. An `output` schema can go on both \
        kinds. A group cannot have `with`, and an approval cannot have `timeoutMs` or `isolation`.",
};

/// The key at the end of `path` belongs at `home`.
pub(crate) fn report(path: &[String], span: Span, home: &[String], is_certain: bool) -> Diagnostic {
    let (key, object) = (path.last().map_or("", String::as_str), &path[..path.len() - 1]);
    let target = &home[..home.len() - 1];
    let help = match target.strip_prefix(object) {
        Some(below) => format!("it goes under `{}`", below.join(".")),
        None if target.is_empty() => "it goes at the top level of a JSON config".to_owned(),
        None => format!("it goes under `{}`", target.join(".")),
    };
    let place = match object {
        [] => "at the top level".to_owned(),
        _ => format!("directly in `{}`", object.join(".")),
    };
    let finding = RULE.report(format!("`{key}` does not belong {place}"));
    let finding = finding.at(span, "has no effect here").help(help);
    if is_certain {
        return finding.change(Change::Move { from: path.to_vec(), to: home.to_vec() });
    }
    finding
}

/// The object under `key` is directly in one of the same name. `moves` take its members there.
pub(crate) fn repeated(key: &str, span: Span, moves: &[(Vec<String>, Vec<String>)]) -> Diagnostic {
    let finding = RULE.report(format!("`{key}` does not belong inside `{key}`"));
    let finding =
        finding.at(span, "one level too deep").help("remove this level, and keep what is in it");
    let changes = moves.iter().cloned().map(|(from, to)| Change::Move { from, to });
    Diagnostic { changes: changes.collect(), ..finding }
}

/// The prompt of a Markdown agent starts with a line that sets `key`.
pub(crate) fn in_prompt(key: &str, span: Span) -> Diagnostic {
    let finding =
        RULE.report(format!("`{key}` is below the front matter, and so a part of the prompt"));
    finding.at(span, "restricts nothing").help("move it above the closing `---`")
}

pub(crate) fn check_nodes(written: &Written) -> Vec<Diagnostic> {
    let mut out = Vec::new();
    for node in written.nodes() {
        let Some(kind) = node.node_kind() else { continue };
        for (key, kinds) in node.keys_of_some_kinds(node.has_lines()) {
            if key.is_set() && !key.is_wholly_faulty() && !kinds.contains(&kind) {
                let owners = Vec::from_iter(kinds.iter().map(|kind| kind.noun())).join(" or ");
                let (id, kind) = (node.name(), kind.noun());
                out.push(
                    RULE.report(format!(
                        "node `{id}` is {kind}, and cannot have this `{}`",
                        key.key()
                    ))
                    .at(key.key_span(), format!("this is for {owners}"))
                    .help("remove it, or move it to the node that it is meant for"),
                );
            }
        }
    }
    out
}
