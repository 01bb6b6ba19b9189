use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "constant-condition",
    severity: Severity::Warning,
    summary: "A condition has the same value in every run.",
    explanation: "\
        A condition that never changes decides nothing. One cause is a test for the status \
        `failed`. A node is skipped when a node that it reads has failed, so its condition sees \
        `failed` only if the failed node has `continueOnError`.",
};

pub(crate) fn report(key: &str, value: bool, reads_status: bool, span: Span) -> Diagnostic {
    let help = if reads_status {
        "a node can be seen as `failed` only with `continueOnError`, and as `omitted` only with `when`"
    } else {
        "make it depend on an input or an output, or remove it"
    };
    RULE.report(format!("`{key}` is always {value}")).at(span, "constant").help(help)
}
