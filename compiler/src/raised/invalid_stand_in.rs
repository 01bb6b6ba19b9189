use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "invalid-stand-in",
    severity: Severity::Error,
    summary: "A test's stand-in does not fit its node.",
    explanation: "\
        A key of `given` is the path of an agent, a command or an approval. An agent takes \
        `turns`, and `output` or `fail`. A command takes `output`, `exitCode` and `fail`. An \
        approval takes `approve` or `wait`. An `output` must match the node's schema, so that no \
        test passes on a value that a real run would refuse.",
};

pub(crate) fn report(message: String, span: Span, help: impl Into<String>) -> Diagnostic {
    RULE.report(message).at(span, "here").help(help)
}
