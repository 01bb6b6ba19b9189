use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::tree::Node;

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-key",
    severity: Severity::Warning,
    summary: "An object has the same key twice.",
    explanation: "\
        Only the later value is used. The two values are not merged, so all of the earlier value \
        is lost. Join them into one entry. This finding is an error in a test file, or if the lost \
        value contains a `deny` or an `ask`.",
};

pub(crate) fn report(key: &str, later: &Node, earlier: &Node) -> Diagnostic {
    let is_lost = restricts(earlier) && earlier.to_json() != later.to_json();
    let (later, earlier) = (later.key_span, earlier.key_span);
    RULE.report(format!("key `{key}` is written twice"))
        .severity(if is_lost { Severity::Error } else { Severity::Warning })
        .at(later, "this one counts")
        .at(earlier, "this one is ignored")
        .help("join the two, or remove one")
}

fn restricts(value: &Node) -> bool {
    matches!(value.as_str(), Some("deny" | "ask")) || value.children().any(restricts)
}

/// Two files in one config folder define the workflow `name`.
pub(crate) fn of_workflow_file(name: &str, again: Span, first: Span) -> Diagnostic {
    let finding = RULE.report(format!("two files define workflow `{name}`"));
    finding.at(again, "again").at(first, "first here").help("remove or rename one")
}
