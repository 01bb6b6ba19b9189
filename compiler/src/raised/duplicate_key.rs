use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-key",
    severity: Severity::Warning,
    summary: "An object has the same key twice.",
    explanation: "\
        Only the later value counts, and the earlier one is lost whole: the two are not merged. \
        Join them into one entry.",
};

pub(crate) fn report(key: &str, later: Span, earlier: Span) -> Diagnostic {
    RULE.report(format!("key `{key}` is written twice"))
        .at(later, "this one counts")
        .at(earlier, "this one is ignored")
        .help("join the two, or remove one")
}

/// Two files in one config folder define the workflow `name`.
pub(crate) fn of_workflow_file(name: &str, again: Span, first: Span) -> Diagnostic {
    let finding = RULE.report(format!("two files define workflow `{name}`"));
    finding.at(again, "again").at(first, "first here").help("remove or rename one")
}
