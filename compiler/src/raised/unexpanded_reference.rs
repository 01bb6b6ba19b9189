use std::sync::LazyLock;

use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;

use crate::key_path::KeyPath;
use crate::secrets::Purpose;

pub(crate) static RULE: Rule = Rule {
    id: "unexpanded-reference",
    severity: Severity::Warning,
    summary: "A value looks like a reference, and is used as plain text.",
    explanation: "\
        Only `{env:NAME}` and `{file:PATH}` are replaced. `$NAME` or `${NAME}` in a connection \
        value, a prompt that is only a path, and `{{node.output}}` in a node's prompt are sent \
        as they are written.",
};

static AGENT_PROMPT: LazyLock<KeyPath<String>> =
    LazyLock::new(|| KeyPath::ROOT.agents().any().prompt());
static NODE_PROMPT: LazyLock<KeyPath<String>> =
    LazyLock::new(|| KeyPath::ROOT.workflows().any().nodes().item().prompt());

/// Checks the string `text` at `path`, before its references are filled in.
pub(crate) fn check(path: &[&str], purpose: Purpose, text: &str, span: Span) -> Option<Diagnostic> {
    // An argument may be a script, with variables of its own.
    let is_connection_value = !matches!(purpose, Purpose::Plain | Purpose::Argument);
    let is_node_prompt = NODE_PROMPT.matches(path);
    let help = if is_connection_value && has_shell_variable(text) {
        "write `{env:NAME}`, with no `$`"
    } else if (is_node_prompt || AGENT_PROMPT.matches(path)) && is_file_name(text) {
        "to use the file's text, write `{file:PATH}`"
    } else if is_node_prompt && names_an_output(text) {
        "remove it; a node receives the output of each node in its `dependsOn`"
    } else {
        return None;
    };
    let finding = RULE.report(format!("`{}` is used as it is written", path.join(".")));
    Some(finding.at(span, "not replaced").help(help))
}

/// Whether `text` holds `${NAME}` or `$NAME`.
pub(super) fn has_shell_variable(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && name.chars().all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'))
    };
    text.contains("${") || text.split(' ').any(|word| word.strip_prefix('$').is_some_and(is_name))
}

fn is_file_name(text: &str) -> bool {
    (text.ends_with(".md") || text.ends_with(".txt")) && !text.contains([' ', '\n', '{'])
}

/// Whether `text` holds something like `{{node.output}}`.
fn names_an_output(text: &str) -> bool {
    let in_braces = text.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    in_braces.map(str::trim).any(|name| name.ends_with(".output"))
}
