use std::sync::LazyLock;

use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::template::has_reference;

use crate::key_path::KeyPath;
use crate::nodes::Text;
use crate::secrets::Purpose;

pub(crate) static RULE: Rule = Rule {
    id: "unexpanded-reference",
    severity: Severity::Warning,
    summary: "A value looks like a reference, and is used as plain text.",
    explanation: "\
        zuno replaces only `{env:NAME}` and `{file:PATH}`. It uses each of these as plain text: \
        `$NAME` or `${NAME}` in a connection setting such as `apiKey`, a prompt that is only a \
        file path, and `{{node.output}}` or `${{ inputs.name }}` in a node. In a node's `run`, \
        zuno replaces nothing at all.",
};

static AGENT_PROMPT: LazyLock<KeyPath<String>> =
    LazyLock::new(|| KeyPath::ROOT.agents().any().prompt());

/// Checks the string `text` at `path`, before its references are filled in.
pub(crate) fn check(path: &[&str], purpose: Purpose, text: &str, span: Span) -> Option<Diagnostic> {
    // An argument may be a script, with variables of its own.
    let is_connection_value = !matches!(purpose, Purpose::Plain | Purpose::Argument);
    let in_node = Text::at(path);
    let is_node_prompt = in_node == Some(Text::Prompt);
    let help = if is_connection_value && has_shell_variable(text) {
        "write `{env:NAME}`, with no `$`"
    } else if (is_node_prompt || AGENT_PROMPT.matches(path)) && is_file_name(text) {
        "to use the file's text, write `{file:PATH}`"
    } else if is_node_prompt && names_an_output(text) {
        "remove it; a node receives the output of each node in its `dependsOn`"
    } else if is_node_prompt && names_a_value(text) {
        "remove it; values are shown beside the text, and `with` names more"
    } else if in_node == Some(Text::Command) && (names_a_value(text) || has_own_reference(text)) {
        "pass the value in `with`, and read it as a variable, as in `\"$NAME\"`"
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
    in_double_braces(text).any(|name| name.ends_with(".output"))
}

/// Whether `text` holds something like `${{ inputs.name }}` or `{{ item }}`.
fn names_a_value(text: &str) -> bool {
    let is_variable = |name: &str| ["inputs", "nodes", "item", "index", "previous"].contains(&name);
    in_double_braces(text).filter_map(|name| name.split('.').next()).any(is_variable)
}

fn in_double_braces(text: &str) -> impl Iterator<Item = &str> {
    text.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0.trim()))
}

/// Whether a command holds an `{env:}` or a `{file:}` that is not the shell's own `${env:-x}`.
fn has_own_reference(text: &str) -> bool {
    has_reference(&text.replace("${", ""))
}
