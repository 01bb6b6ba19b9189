use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "constant-condition",
    severity: Severity::Warning,
    summary: "A condition has the same value in every run.",
    explanation: "\
        It then decides nothing. A node is skipped if one that it reads has failed, so it sees the \
        status `failed` only where that node has `continueOnError`.",
};

pub(crate) fn report(key: &str, value: bool, reads_status: bool, span: Span) -> Diagnostic {
    let help = if reads_status {
        "a node can be seen as `failed` only with `continueOnError`, and as `omitted` only with `when`"
    } else {
        "make it depend on an input or an output, or remove it"
    };
    RULE.report(format!("`{key}` is always {value}")).at(span, "constant").help(help)
}
