use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "invalid-stand-in",
    severity: Severity::Error,
    summary: "A test's stand-in does not fit its node.",
    explanation: "\
        A stand-in is an entry under a test's `given` that supplies a node's result. Its key must \
        be the path of an agent, command or approval node. A stand-in for an agent takes `turns`, \
        and either `output` or `fail`. A stand-in for a command takes `output`, `exitCode` and \
        `fail`. A stand-in for an approval takes `approve` or `wait`. An `output` must match the \
        node's schema, so that a test cannot pass with a value that a real run would refuse.",
};

pub(crate) fn report(message: String, span: Span, help: impl Into<String>) -> Diagnostic {
    RULE.report(message).at(span, "here").help(help)
}
