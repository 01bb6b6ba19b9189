use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "unset-variable",
    severity: Severity::Error,
    summary: "An `{env:NAME}` that is inlined names a variable that is not set.",
    explanation: "\
        Outside connection values, a variable's value becomes part of the plan, so it must be \
        there at compile time. An empty variable counts as unset. In `apiKey`, addresses, \
        headers and an MCP server's `environment`, the reference is kept and read by `zuno \
        exec`.",
};

pub(crate) fn report(name: &str, path: &[&str], span: Span) -> Diagnostic {
    RULE.report(format!("variable `{name}` is not set, and `{}` needs its value", path.join(".")))
        .at(span, "inlined here")
        .help(format!("set `{name}`, or write the value out"))
}
