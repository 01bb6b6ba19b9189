use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::secrets::Role;

pub(crate) static RULE: Rule = Rule {
    id: "unexpanded-reference",
    severity: Severity::Warning,
    summary: "A value looks like a reference, and is used as plain text.",
    explanation: "\
        Only `{env:NAME}` and `{file:PATH}` are replaced. `$NAME` or `${NAME}` in a connection \
        value, a prompt that is only a path, and `{{node.output}}` in a node's prompt are sent \
        as they are written.",
};

pub(crate) fn check_string(
    path: &[&str],
    role: Role,
    text: &str,
    span: Span,
) -> Option<Diagnostic> {
    let is_path =
        || !text.contains([' ', '\n', '{']) && [".md", ".txt"].iter().any(|it| text.ends_with(it));
    let names_output = || {
        let inside = text.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
        inside.map(str::trim).any(|name| name.ends_with(".output"))
    };
    let help = match path {
        // An argument may be a script, with variables of its own.
        _ if ![Role::Plain, Role::Argument].contains(&role) && has_shell_variable(text) => {
            "write `{env:NAME}`, with no `$`"
        }
        ["agents" | "workflows", .., "prompt"] if is_path() => {
            "to use the file's text, write `{file:PATH}`"
        }
        ["workflows", .., "prompt"] if names_output() => {
            "remove it; a node receives the output of each node in its `dependsOn`"
        }
        _ => return None,
    };
    let finding = RULE.report(format!("`{}` is used as it is written", path.join(".")));
    Some(finding.at(span, "not replaced").help(help))
}

pub(super) fn has_shell_variable(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_uppercase())
            && name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
    };
    text.contains("${") || text.split(' ').any(|word| word.strip_prefix('$').is_some_and(is_name))
}
