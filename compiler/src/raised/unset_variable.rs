use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "unset-variable",
    severity: Severity::Error,
    summary: "An `{env:NAME}` that is inlined names a variable that is not set.",
    explanation: "\
        In most settings, a variable's value becomes part of the plan, so the variable must be set \
        when you compile. An empty variable counts as not set. The exceptions are `apiKey`, \
        addresses, headers and an MCP server's `environment`. For those settings the plan keeps \
        the reference, and `zuno exec` reads the variable.",
};

pub(crate) fn report(name: &str, path: &[&str], span: Span) -> Diagnostic {
    RULE.report(format!("variable `{name}` is not set, and `{}` needs its value", path.join(".")))
        .at(span, "inlined here")
        .help(format!("set `{name}`, or write the value out"))
}
